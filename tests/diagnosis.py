"""Runs a faulty kernel and its mended twin, and reads the diagnostic as a user would."""

from pathlib import Path

import numpy as np
from kernels import E, P, sync, tensor

import npuemu
from npuemu import asc
from npuemu.asc.runtime.config import KernelType

Bool = asc.ConstExpr[bool]
F16, F32, I32 = asc.float16, asc.float32, asc.int32
V, ALL, MTE3 = asc.PipeID.PIPE_V, asc.PipeID.PIPE_ALL, asc.PipeID.PIPE_MTE3
CUBE, VECTORS, MIXED = KernelType.AIC_ONLY, KernelType.MIX_AIV_1_0, KernelType.MIX_AIC_1_1


def ramp(length, dtype=np.float32):
    return (np.arange(length) % 251 + 1).astype(dtype)


def found(launching, *arguments, device=None, **options):
    """The findings of a launch without auto-sync, but for notes on how the test is written or run."""
    with npuemu.Device(**device or {}):
        try:
            launch = launching(*arguments, **{"auto_sync": False} | options)
        except npuemu.KernelError as error:
            launch = error.launch
    return [finding for finding in launch.findings if finding.code not in ("portability", "values-needed")]


def diagnose(kernel, x, wanted, blocks=1, extra=lambda: (), **options):
    """The findings of `kernel(x, y, *extra(), mended=False)`, once its twin has silently stored `wanted` in y."""
    y = np.zeros_like(wanted)
    twin = found(kernel[blocks], x.copy(), y, *extra(), True, **options)
    assert twin == [], "\n".join(map(str, twin))
    np.testing.assert_array_equal(y, wanted)
    faulty, timed = (
        found(kernel[blocks], x.copy(), np.zeros_like(y), *extra(), False, device={"timing_only": only}, **options)
        for only in (False, True)
    )
    assert timed == [finding for finding in faulty if finding.code != "unwritten"]
    return faulty


def says(findings, heading, lines, *facts):
    """There is one finding. It shows the user's `lines` in order, states the `facts`, and offers a mend."""
    text = "\n".join(map(str, findings))
    print(text)
    assert [f"{finding.severity}[{finding.code}]" for finding in findings] == [heading], text
    (finding,) = findings
    assert len(finding.locations) == len(lines), text
    for at, wanted in zip(finding.locations, lines, strict=True):
        assert Path(at.file).is_relative_to(Path(__file__).parent), text
        assert wanted in Path(at.file).read_text(encoding="utf-8").splitlines()[at.line - 1], text
    assert [fact for fact in facts if fact not in text] == [], text
    assert finding.fix and (finding.cores or finding.severity == "note"), text
    return finding


@asc.jit
def load(local, address, count):
    asc.data_copy(local, tensor(address), count)
    sync(E.MTE2_V)


@asc.jit
def store(address, local, count):
    sync(E.V_MTE3)
    asc.data_copy(tensor(address), local, count)


def cube_tiles():
    """One fractal each in L0A, L0B and L0C."""
    return (asc.LocalTensor(dtype, at, 0, 256) for dtype, at in ((F16, P.A2), (F16, P.B2), (F32, P.CO1)))


def fractals(count):
    return np.random.default_rng(count).integers(-4, 4, (count, 16, 16)).astype(np.float16)


def squares(tiles):
    """The sum of each tile times its transpose, which is what loading it to both L0A and L0B multiplies."""
    return sum(tile.astype(np.float32) @ tile.T for tile in tiles)


ONE_FRACTAL = asc.LoadData2DParams(0, 1, 1)
WHOLE_TILE = asc.FixpipeParamsV220(16, 16, 16, 16)
