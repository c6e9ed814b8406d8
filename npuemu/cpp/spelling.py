"""The kernel language words its messages for Python. These are the same words as C++ spells them."""

import re
from functools import cache

from npuemu import asc
from npuemu.cpp.rewrite import INCLUDE
from npuemu.cpp.syntax import NAME, blanked

_PHRASES = (
    (r"give @asc\.jit kernel_type=config\.KernelType\.(\w+)", r"give it KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_\1)"),
    (r"leave kernel_type out of @asc\.jit, or make it MIX_AIC_1_2", "declare the kernel __mix__(1, 2) or __cube__"),
    ("unwritten bytes reach control flow or an address", "unwritten bytes are read into a C++ variable"),
    (r"\b(?:asc\.)?PipeID\.", ""),
    (r"\basc\.", ""),
    (r"\b(HardEvent|TPosition|RoundMode|TPipe|\w+Params\w*)\.(?=\w)", r"\1::"),
    (r"\bTrue\b", "true"),
    (r"\bFalse\b", "false"),
)
_WORD = re.compile(r"\b[a-z][a-z0-9]*(?:_[a-z0-9]+)+\b|\b(?:enque|deque)\b|(?<=`)[a-z]+(?=`)")


def spelled(users_names: frozenset[str], text: str) -> str:
    """A name that the user's code has is left as it is."""
    for pattern, replacement in _PHRASES:
        text = re.sub(pattern, replacement, text)

    def respelled(found: re.Match[str]) -> str:
        word = found[0]
        is_call = "_" in word or word.endswith("que") or word in asc.__all__
        return _names().get(word.replace("_", ""), word) if is_call and word not in users_names else word

    return _WORD.sub(respelled, text)


@cache
def _names() -> dict[str, str]:
    """Of the headers, by their letters. A call wins over a field."""
    code = blanked("".join(header.read_text() for header in sorted((INCLUDE / "npuemu").glob("*.*"))))
    mixed = sorted({name for name in NAME.findall(code) if not (name.islower() or name.isupper() or "_" in name)})
    return {name.lower(): name for name in reversed(mixed)} | {f"bitwise{n.lower()}": n for n in ("And", "Or", "Not")}
