import json
import math
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

from npuemu.cli import main, progress

PRELUDE = """\
import sys
import asc
import numpy as np
import npuemu

@asc.jit
def fill(z, count: asc.ConstExpr[int]):
    z_gm = asc.GlobalTensor()
    z_gm.set_global_buffer(z)
    local = asc.LocalTensor(z.dtype, asc.TPosition.VECOUT, 0, 64)
    asc.duplicate(local, 7.0, 64)
    asc.set_flag(asc.HardEvent.V_MTE3, 0)
    asc.wait_flag(asc.HardEvent.V_MTE3, 0)
    asc.data_copy(z_gm, local, count)

@asc.jit
def hang():
    asc.wait_flag(asc.HardEvent.MTE2_V, 0)

z = np.zeros(64, np.float32)
"""


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    def is_refusal(self, *words):
        """Whether this is exit status 2, with one line that has all of `words`."""
        return self.status == 2 and len(self.err.splitlines()) == 1 and all(word in self.err for word in words)


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(progress, "LOG_SECONDS", math.inf)  # or a slow machine would add lines to standard error

    def call(*arguments):
        return Outcome(main(list(map(str, arguments))), *capsys.readouterr())

    return call


@pytest.fixture
def script(tmp_path):
    """Writes s.py, in which two small kernels are followed by the given code."""

    def write(code):
        (tmp_path / "s.py").write_text(PRELUDE + textwrap.dedent(code))
        return tmp_path / "s.py"

    return write


@pytest.fixture
def launches():
    return lambda path: json.loads(Path(path).read_text())["launches"]
