"""Running C++ from a test. These need a compiler, so their tests are oracles."""

import json
from pathlib import Path
from typing import NamedTuple

from npuemu import cpp
from npuemu.cli import main

EXAMPLES = Path(__file__).parents[1] / "examples" / "cpp"
PRELUDE = '#include "acl/acl.h"\n#include "kernel_operator.h"\nusing namespace AscendC;\n'


class Run(NamedTuple):
    status: int
    launches: list[dict]

    @property
    def findings(self):
        return [finding for launch in self.launches for finding in launch["findings"]]


def run_file(folder, source, *options):
    """`npuemu run`. The program's output goes to the descriptors, so read it with `capfd`."""
    document = folder / "run.json"
    document.unlink(missing_ok=True)
    status = main(["run", "--json", str(document), str(source), *map(str, options)])
    return Run(status, json.loads(document.read_text())["launches"] if document.exists() else [])


def written(folder, text, name="source.asc"):
    (folder / name).write_text(text)
    return folder / name


def run_source(folder, text, *options):
    return run_file(folder, written(folder, text), *options)


def load_source(folder, text, name=None, **options):
    """Each name is a build of its own. To share one, let a single kernel switch on an argument."""
    return cpp.load(written(folder, text), name, **options)


def line_of(text, marker):
    """The number of the one line that has `marker`."""
    (line,) = [number for number, content in enumerate(text.splitlines(), 1) if marker in content]
    return line
