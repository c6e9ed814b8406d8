"""Taking results out of L0C: `fixpipe`, and the form of `data_copy` that is a fixpipe."""

from dataclasses import dataclass
from typing import Any

from npuemu.asc.arguments import field, member, operand, overloaded, require_types, typed
from npuemu.asc.atomics import issue_copy
from npuemu.asc.enums import CO2Layout, QuantModes
from npuemu.asc.fixpipe_buffer import column_scales, overwrite_scales
from npuemu.asc.params import DataCopyCO12DstParams, FixpipeConfig, FixpipeParamsV220
from npuemu.asc.paths import runs_here
from npuemu.asc.program import Program, running
from npuemu.asc.tensors import BaseTensor, LocalTensor
from npuemu.asc.unit_flag import UnitFlag
from npuemu.errors import Fault, UnsupportedError
from npuemu.isa.cube import C_ROW, SIDE, Fixpipe
from npuemu.isa.dtypes import bfloat16, float16, float32, int8, int32, uint8, uint64
from npuemu.isa.hardware import BLOCK, Pipe, Space, ceil_div, round_up
from npuemu.isa.memory import Tensor
from npuemu.isa.quantisation import SIGNED_BIT
from npuemu.isa.span import Span

__all__ = ["fixpipe", "set_fix_pipe_pre_quant_flag"]

_PATHS = {(Space.L0C, Space.GM), (Space.L0C, Space.L1)}
_CONVERSIONS = {
    QuantModes.NoQuant: {(float32, float32), (int32, int32)},
    QuantModes.F322F16: {(float32, float16)},
    QuantModes.F322BF16: {(float32, bfloat16)},
    QuantModes.DEQF16: {(int32, float16)},
    QuantModes.VDEQF16: {(int32, float16)},
    QuantModes.QF322B8_PRE: {(float32, int8), (float32, uint8)},
    QuantModes.VQF322B8_PRE: {(float32, int8), (float32, uint8)},
    QuantModes.REQ8: {(int32, int8), (int32, uint8)},
    QuantModes.VREQ8: {(int32, int8), (int32, uint8)},
}
_ONE_SCALE = {QuantModes.DEQF16, QuantModes.QF322B8_PRE, QuantModes.REQ8}
_PER_COLUMN = {QuantModes.VDEQF16, QuantModes.VQF322B8_PRE, QuantModes.VREQ8}


@dataclass
class _Quantisation:
    word: int | None = None


def fixpipe(dst: BaseTensor, src: LocalTensor, *args: Any, **kwargs: Any) -> None:
    """Take a result out of L0C by `params` and, optionally, `config`: row-major unless that says NZ.

    The modes whose names start with V take `cbuf_workspace` first: a uint64 in L1 for each column.
    """
    program = running.get()
    if runs_here(program, "fixpipe", dst, src, _PATHS):
        overloaded("fixpipe", (_plain, _with_scales), (program, dst, src), args, kwargs)


def set_fix_pipe_pre_quant_flag(config: int) -> None:
    """The quantisation word of later `data_copy` calls out of L0C. A `fixpipe` with one scale overwrites it."""
    running.get().state(_Quantisation).word = field(config, "`config`", uint64.high)


def _plain(
    program: Program, dst: Tensor, src: Tensor, params: FixpipeParamsV220, config: Any = FixpipeConfig.cfg_row_major
) -> None:
    if params.quant_pre in _ONE_SCALE:
        program.state(_Quantisation).word = params.deq_scalar
    _store(program, "fixpipe", dst, src, params, _is_row_major(config), None)


def _with_scales(
    program: Program,
    dst: Tensor,
    src: Tensor,
    cbuf_workspace: Tensor,
    params: FixpipeParamsV220,
    config: Any = FixpipeConfig.cfg_row_major,
) -> None:
    require_types("fixpipe", (operand(cbuf_workspace, "fixpipe", "cbuf_workspace", Space.L1).dtype,), {(uint64,)})
    _store(program, "fixpipe", dst, src, params, _is_row_major(config), cbuf_workspace)
    overwrite_scales(program)


def copy_result(program: Program, dst: Tensor, src: Tensor, intri_params: DataCopyCO12DstParams) -> None:
    """`data_copy` out of L0C. It moves one matrix, and its scales come from a register or the Fixpipe buffer."""
    if not runs_here(program, "data_copy", dst, src, _PATHS):
        return
    p, word = intri_params, program.state(_Quantisation).word
    scales = column_scales(program, p.quant_pre.name) if p.quant_pre in _PER_COLUMN else None
    if p.quant_pre in _ONE_SCALE and word is None:
        raise Fault("bad-value", f"{p.quant_pre.name} has no scale yet", "call set_fix_pipe_pre_quant_flag first")
    params = FixpipeParamsV220(
        p.n_size,
        p.m_size,
        p.src_stride,
        p.dst_stride,
        p.quant_pre,
        word or 0,
        relu_en=p.relu_pre,
        is_channel_split=p.channel_split,
    )
    _store(program, "data_copy", dst, src, params, bool(p.nz2nd_en), scales)


def _is_row_major(config: Any) -> bool:
    layout = typed(config() if callable(config) else config, FixpipeConfig, "`config`").layout
    if member(layout, CO2Layout, "the layout of `config`") is CO2Layout.COLUMN_MAJOR:
        raise UnsupportedError(
            "`fixpipe` has no column-major output on Atlas A2, and npuemu does not emulate the Ascend 950's; "
            "swap and transpose the operands"
        )
    return layout is CO2Layout.ROW_MAJOR


def _store(
    program: Program, call: str, dst: Tensor, src: Tensor, p: FixpipeParamsV220, row_major: bool, scales: Tensor | None
) -> None:
    store(program, call, [(dst, 0)], src, p, p, row_major, scales)


def store(
    program: Program,
    call: str,
    parts: list[tuple[Tensor, int]],
    src: Tensor,
    whole: FixpipeParamsV220,
    p: FixpipeParamsV220,
    row_major: bool,
    scales: Tensor | None,
) -> None:
    """Each of `parts` is a target, and the element of `src` from which it takes `p`. Together they take `whole`."""
    _check_conversion(program, call, parts[0][0], src, p, scales)
    if row_major and parts[0][0].memory.space is Space.L1:
        if program.chip.architecture != 2201:
            raise UnsupportedError(f"npuemu does not emulate row-major output from `{call}` into L1; ask for NZ")
        raise Fault("bad-value", f"`{call}` into L1 has no row-major output on Atlas A2", "ask for NZ output")
    if not (p.m_size and p.n_size and p.nd_num):
        return
    matrices = (p.nd_num if row_major else 1, p.src_nd_stride * SIDE * C_ROW)
    copies = []
    for dst, skipped in parts:
        for first, n, width, target in _row_major(dst, p) if row_major else _column_groups(call, dst, p):
            _check_target(program, call, target, not p.dst_stride and (p.m_size > 1 if row_major else p.n_size > width))
            groups = (ceil_div(n, SIDE), p.src_stride * C_ROW)
            source = Span(src, p.m_size * C_ROW, (matrices, groups), first // SIDE * groups[1] + skipped * 4)
            word = p.deq_scalar if p.quant_pre in _ONE_SCALE else None
            words = Span(scales, n * 8, (), first * 8) if scales else word
            copies.append(Fixpipe(target, source, p.m_size, n, row_major, bool(p.relu_en), words, width, call))
    if not p.unit_flag:
        for copy in copies:
            issue_copy(program, copy)
        return
    groups = (ceil_div(whole.n_size, SIDE), p.src_stride * C_ROW)
    with UnitFlag(program, Pipe.FIX, Span(src, round_up(whole.m_size, SIDE) * C_ROW, (matrices, groups)), p.unit_flag):
        for copy in copies:
            issue_copy(program, copy)


def _check_target(program: Program, call: str, target: Span, lacks_pitch: bool) -> None:
    if lacks_pitch:
        raise Fault("bad-value", "`dst_stride` is 0, so the output overlaps itself", "give the output's pitch")
    if any(stride < target.length for _, stride in target.dims):
        program.warn(
            "overlap",
            f"`{call}` writes some bytes twice, and a chip does not say which write is last",
            "make dst_stride and dst_nd_stride at least as long as what they step over",
        )


def _row_major(dst: Tensor, p: FixpipeParamsV220) -> list[tuple[int, int, int, Span]]:
    field(p.m_size, "`m_size` for row-major output", 8192)
    size = dst.dtype.size
    dims = ((p.nd_num, p.dst_nd_stride * size), (p.m_size, p.dst_stride * size))
    return [(0, p.n_size, p.n_size, Span(dst, p.n_size * size, dims))]


def _column_groups(call: str, dst: Tensor, p: FixpipeParamsV220) -> list[tuple[int, int, int, Span]]:
    """Runs of column groups of one width: the first column, the columns, the width and the target.

    8-bit groups merge in pairs, and an odd one stays as it is. Channel split halves the groups of float32.
    """
    operand(dst, call, "dst", dst.memory.space, BLOCK)
    size, pitch = dst.dtype.size, p.dst_stride * BLOCK
    if size == 1:
        pairs = ceil_div(p.n_size, SIDE) // 2
        runs = [
            (0, min(p.n_size, pairs * BLOCK), BLOCK, 0),
            (pairs * BLOCK, p.n_size - pairs * BLOCK, SIDE, pairs * pitch),
        ]
    elif p.is_channel_split and dst.dtype is float32:
        if p.unit_flag:
            raise Fault("bad-value", "channel split does not work with the unit flag", "use M_FIX and FIX_M flags")
        runs = [(0, p.n_size, SIDE // 2, 0)]
    else:
        runs = [(0, p.n_size, SIDE, 0)]
    return [
        (first, n, width, Span(dst, p.m_size * width * size, ((ceil_div(n, width), pitch),), offset))
        for first, n, width, offset in runs
        if n > 0
    ]


def _check_conversion(
    program: Program, call: str, dst: Tensor, src: Tensor, p: FixpipeParamsV220, scales: Tensor | None
) -> None:
    mode, types = member(p.quant_pre, QuantModes, "`quant_pre`"), (src.dtype, dst.dtype)
    if types not in _CONVERSIONS[mode]:
        modes = " or ".join(other.name for other, pairs in _CONVERSIONS.items() if types in pairs)
        raise Fault(
            "dtype",
            f"`{call}` cannot turn {src.dtype} into {dst.dtype} with quant_pre={mode.name}",
            f"quant_pre is never deduced: use {modes}" if modes else "no mode does; cast on a vector core",
        )
    if mode is QuantModes.NoQuant and dst.memory.space is Space.L1:
        raise Fault("dtype", f"`{call}` into L1 has no form for {dst.dtype}", "convert to a type of 8 or 16 bits")
    if (mode in _PER_COLUMN) != (scales is not None):
        raise Fault(
            "bad-value",
            f"`{call}` with quant_pre={mode.name} {'takes no' if scales else 'needs a'} `cbuf_workspace`",
            "the modes whose names start with V, and only they, take a scale for each column from L1",
        )
    if mode in _ONE_SCALE and dst.dtype.size == 1 and (p.deq_scalar >> SIGNED_BIT & 1) != dst.dtype.is_signed():
        program.warn(
            "dtype",
            f"`dst` is {dst.dtype}, but bit 46 of the scale clamps results as {uint8 if dst.dtype is int8 else int8}",
            "set bit 46 for int8, and clear it for uint8",
        )
