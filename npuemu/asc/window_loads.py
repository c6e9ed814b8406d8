"""The Ascend 950's 2D load, and what becomes there of the loads that were written for Atlas A2."""

from dataclasses import dataclass

from npuemu.asc.arguments import field, same_type
from npuemu.asc.load_params import LoadData2DParamsV2
from npuemu.asc.params import LoadData2DParams, LoadData2dTransposeParams
from npuemu.asc.paths import runs_here
from npuemu.asc.program import Program
from npuemu.errors import Fault, UnsupportedError
from npuemu.isa.cube import Mmad
from npuemu.isa.hardware import BLOCK, FRACTAL, Space
from npuemu.isa.memory import Tensor
from npuemu.isa.span import Span
from npuemu.isa.transfer import Transfer, TurnedWindow

_FROM_L1 = {(Space.L1, Space.L0A), (Space.L1, Space.L0B)}
_INSTEAD = {
    Space.L0A: "load the whole m x k operand, which stays in Nz, by LoadData2DParamsV2(m_step=m // 16, "
    "k_step=k // {c0}, src_stride=m // 16, dst_stride=m // 16)",
    Space.L0B: "load a whole k x n operand by LoadData2DParamsV2(m_step=k // 16, k_step=n // {c0}, "
    "src_stride=k // 16, dst_stride=n // 16, if_transpose=True), or an n x k one as into L0A",
    Space.L1: "use LoadData2DParamsV2, whose m_start_position is the first fractal",
}
"""For a matrix that lies in Nz, with `c0` elements in a fractal's row."""


@dataclass
class _Left:
    is_filled_by_runs: bool = False
    """Whether the last load into L0A was by LoadData2DParams, with which kernels for Atlas A2 lay out Zz."""


def load_window(program: Program, dst: Tensor, src: Tensor, p: LoadData2DParamsV2) -> None:
    """A window of a matrix in Nz becomes a matrix in Nz, whose column groups lie `dst_stride` fractals apart."""
    if not runs_here(program, "load_data", dst, src, _FROM_L1 if p.if_transpose else {*_FROM_L1, (Space.GM, Space.L1)}):
        return
    same_type("load_data", dst, src)
    down, across, size = field(p.m_step, "`m_step`", 255), field(p.k_step, "`k_step`", 255), src.dtype.size
    if size not in (1, 2, 4):
        raise Fault("dtype", f"`load_data` by LoadData2DParamsV2 has no form for {src.dtype}", "use 8 to 32 bits")
    if p.src_stride < 0:
        raise UnsupportedError("npuemu does not emulate a negative `src_stride` in LoadData2DParamsV2")
    if not (down and across):
        return
    pitch = field(p.src_stride, "`src_stride`") * FRACTAL
    source = Span(src, down * FRACTAL, ((across, pitch),), p.k_start_position * pitch + p.m_start_position * FRACTAL)
    height, groups = down, across
    if p.if_transpose:
        name, step = ("m_step", down) if size == 1 else ("k_step", across)
        if size != 2 and step % 2:
            raise Fault("bad-value", f"`{name}` is {step}, and {src.dtype} turns in pairs of fractals", "make it even")
        height, groups = across * 2 // size, down * size // 2
    if groups > 1 and p.dst_stride < height:
        program.warn(
            "overlap",
            f"`load_data` writes column groups of {height} fractals, {p.dst_stride} apart, so some bytes twice",
            f"make dst_stride at least {height}",
        )
    target = Span(dst, height * FRACTAL, ((groups, p.dst_stride * FRACTAL),))
    note_left(program, dst, False)
    program.issue(TurnedWindow(target, source, across) if p.if_transpose else Transfer("load_data", target, source))


def check_run(program: Program, dst: Tensor, src: Tensor, p: LoadData2DParams) -> None:
    """The vendor's library builds this load from the new one, in a way that departs from its manual in these cases."""
    is_shifted = p.start_index and (p.src_stride != 1 or (p.if_transpose and dst.memory.space is Space.L0B))
    if is_shifted or p.addr_mode or (src.memory.is_global and p.src_stride != 1):
        raise UnsupportedError(
            f"on {program.chip.name}, this LoadData2DParams does not pick the fractals that it picks on Atlas A2; "
            + _instead(dst)
        )
    note_left(program, dst, True)


def check_squares(program: Program, src: Tensor, p: LoadData2dTransposeParams) -> None:
    """There a square of 32 bits has four fractals, and the vendor's library steps upwards whatever `addr_mode` is."""
    if src.dtype.size == 4 or (p.addr_mode and p.repeat_times > 1):
        form = "of 32 bits" if src.dtype.size == 4 else "with `addr_mode`"
        raise UnsupportedError(
            f"npuemu does not emulate `load_data_with_transpose` {form} on {program.chip.name}; use LoadData2DParamsV2"
        )


def _instead(dst: Tensor) -> str:
    return _INSTEAD[dst.memory.space].format(c0=8 * BLOCK // dst.dtype.bitwidth)


def note_left(program: Program, dst: Tensor, by_runs: bool) -> None:
    if dst.memory.space is Space.L0A:
        program.state(_Left).is_filled_by_runs = by_runs


def check_left(program: Program, mmad: Mmad, left: Tensor) -> None:
    """Zz and Nz are the same only for one row or one column of fractals. Else a kernel for Atlas A2 would go wrong."""
    if min(mmad.m1, mmad.k1) > 1 and program.state(_Left).is_filled_by_runs:
        raise UnsupportedError(
            f"`mmad` reads L0A as Nz on {program.chip.name}, not as Zz, and L0A was filled by LoadData2DParams "
            f"as on Atlas A2; {_instead(left)}"
        )
