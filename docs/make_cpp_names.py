"""Write the lists of docs/cpp_names.md: the names that the C++ headers declare, read from the headers and their tables.

python docs/make_cpp_names.py
"""

import re
import textwrap
from collections.abc import Iterable
from pathlib import Path

from npuemu.cpp.rewrite import INCLUDE
from npuemu.cpp.syntax import blanked
from npuemu.files import atomic_write

PAGE = Path(__file__).resolve().with_name("cpp_names.md")
_START = "### Headers"
"""What comes before this heading is written in the page itself."""

TOPICS = {
    "Built in": "npuemu/builtins.h npuemu/floats.h npuemu/bridge.h",
    "Enums and constants": "npuemu/enums.h",
    "Cores and the workspace": "npuemu/system.h",
    "Tensors": "npuemu/tensors.h",
    "The pipe and its queues": "npuemu/queues.h",
    "Synchronisation": "npuemu/sync.h",
    "Copies": "npuemu/copies.h npuemu/memories.h",
    "Vector instructions": "npuemu/vector.h npuemu/families.def",
    "Reductions": "npuemu/reductions.h npuemu/reductions.def",
    "Comparing and selecting": "npuemu/selection.h",
    "Rearranging and dequantising": "npuemu/rearranging.h",
    "Sorting": "npuemu/sorting.h",
    "The vector library": "npuemu/maths.h npuemu/maths.def npuemu/normalising.h",
    "Cube instructions": "npuemu/cube.h",
    "Images": "npuemu/images.h",
    "Scalars and traits": "npuemu/scalars.h",
    "Debugging": "npuemu/debugging.h",
    "Matmul": "npuemu/matmul.h npuemu/matmul_callbacks.h npuemu/matmul_config.h",
    "Tiling data": "npuemu/tiling_data.h kernel_tiling/kernel_tiling.h register/tilingdata_base.h "
    "ascendc/host_api/tiling/template_argument.h",
    "The host's platform and tilers": "tiling/platform/platform_ascendc.h npuemu/matmul_tilers.h",
    "The host's scratch sizes": "npuemu/scratch_sizes.h",
    "ACL": "acl/acl.h",
}

_PLUMBING = {"Name", "Mask", "Count", "Object", "Queue", "Arena", "Place", "View", "Loop", "Identity", "Entry", "Tag"}
_PLUMBING |= {"Same", "Given", "Members", "Keyword", "Putting", "Element", "Float16", "Narrow", "NoTilingType", "Reply"}
_PLUMBING |= {"MatrixType", "MatmulObject", "Result", "ScratchRange", "Taken", "FIGURES", "USUAL", "UNSIZED", "NO_PADS"}
_PLUMBING |= {"BIAS", "INFINITE", "Params", "Target", "Tensor", "std", "type", "Bytes", "CopyIn", "CopyOut", "Numbers"}
_PLUMBING |= {"Form", "Argument", "Counted", "Kept", "Asked"}
_DECLARATIONS = (
    r"(?<![<,] )(?<!<)\b(?:struct|class|enum) (?!class\b)(\w+)(?= *[{:;])",
    r"\busing (\w+) =",
    r"^#define (\w+)",
    r"^NPUEMU_(?!FACTOR|FIXPIPE|DUMPS|LINEAR_COPY|PADDED_COPY)\w+\((\w+)",
    r"(?:\b(?!return\b|else\b|explicit\b|define\b|constexpr\b|new\b)\w+|[>*&]) "
    r"([A-Z]\w+|(?:get|set|wait|pipe|ffts)_\w+|acl\w+)\(",
)
_CONSTANT = re.compile(r"^(?:inline constexpr|static const) (.*?);", re.M | re.S)


def declared(files: str) -> list[str]:
    code = blanked("".join((INCLUDE / file).read_text() for file in files.split()))
    names = {name for pattern in _DECLARATIONS for name in re.findall(pattern, code, re.M)}
    names |= {
        name for line in _CONSTANT.findall(code) for name in re.findall(r"(?:^\S+ |, +|,\n *)(\w+)(?= =|\{|\[)", line)
    }
    return sorted(
        (n for n in names - _PLUMBING if len(n) > 1 and "npuemu" not in n.lower()), key=lambda n: (n.lower(), n)
    )


def headers() -> list[str]:
    """Those that a source may include."""
    paths = (path.relative_to(INCLUDE) for path in INCLUDE.rglob("*.h"))
    return sorted(path.as_posix() for path in paths if path.parts[0] != "npuemu")


def _listed(names: Iterable[str]) -> str:
    return textwrap.fill(", ".join(f"`{name}`" for name in names), 120)


def page() -> str:
    parts = [PAGE.read_text(encoding="utf-8").partition(f"\n\n{_START}")[0], _START, _listed(headers())]
    for title, files in TOPICS.items():
        parts += [f"### {title}", _listed(declared(files))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    text = page()
    with atomic_write(PAGE) as stream:
        stream.write(text.encode())
