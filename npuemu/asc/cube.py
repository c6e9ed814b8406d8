"""The cube's calls: loading fractals into L0A and L0B, `mmad`, and `fixpipe`."""

from typing import Any

from npuemu.asc.arguments import field, operand, overloaded, require_types, same_type, typed
from npuemu.asc.copies import runs_here
from npuemu.asc.enums import CO2Layout, QuantModes
from npuemu.asc.params import (
    FixpipeConfig,
    FixpipeParamsV220,
    LoadData2DParams,
    LoadData2dTransposeParams,
    MmadParams,
)
from npuemu.asc.program import Program, running
from npuemu.asc.tensors import BaseTensor, LocalTensor
from npuemu.errors import Fault, UnsupportedError
from npuemu.isa.cube import ACCUMULATORS, C_ROW, SIDE, Fixpipe, Mmad
from npuemu.isa.dtypes import float16, float32, int32
from npuemu.isa.hardware import BLOCK, FRACTAL, CoreKind, Space, ceil_div
from npuemu.isa.memory import Tensor
from npuemu.isa.span import Span
from npuemu.isa.transfer import FractalLoad, square_bytes

_FROM_L1 = {(Space.L1, Space.L0A), (Space.L1, Space.L0B)}
_FROM_GM = {(Space.GM, Space.L1), (Space.GM, Space.L0A), (Space.GM, Space.L0B)}
_CONVERSIONS = {
    QuantModes.NoQuant: {(float32, float32), (int32, int32)},
    QuantModes.F322F16: {(float32, float16)},
}


def load_data(dst: BaseTensor, src: BaseTensor, params: LoadData2DParams) -> None:
    """Move 512-byte fractals, transposing each if asked."""
    program, p = running.get(), typed(params, LoadData2DParams, "`params` of load_data")
    if not runs_here(program, "load_data", dst, src, _FROM_L1 if p.if_transpose else _FROM_L1 | _FROM_GM):
        return
    same_type("load_data", dst, src)
    if p.if_transpose and src.dtype.size != 2:
        raise Fault("dtype", f"`load_data` cannot transpose {src.dtype}", "use load_data_with_transpose")
    if p.repeat_times:
        target = Span(dst, FRACTAL, ((p.repeat_times, (1 + p.dst_gap) * FRACTAL),))
        source = _fractals(src, FRACTAL, p)
        program.issue(FractalLoad("load_data", target, source, bool(p.if_transpose), bool(p.addr_mode)))


def load_data_with_transpose(dst: BaseTensor, src: BaseTensor, params: LoadData2dTransposeParams) -> None:
    """Move squares from L1 and transpose each: 16 x 16 elements, or 32 x 32 of an 8-bit type."""
    call = "load_data_with_transpose"
    program, p = running.get(), typed(params, LoadData2dTransposeParams, f"`params` of {call}")
    if not runs_here(program, call, dst, src, _FROM_L1):
        return
    same_type(call, dst, src)
    if src.dtype.size == 8:
        raise Fault("dtype", f"`{call}` has no form for {src.dtype}", "use a type of 8, 16 or 32 bits")
    if p.repeat_times:
        square = square_bytes(src.dtype.size)
        dims = (
            (p.repeat_times, (1 + p.dst_gap) * FRACTAL),
            (square // FRACTAL, (1 + p.dst_frac_gap) * FRACTAL),
        )
        program.issue(FractalLoad(call, Span(dst, FRACTAL, dims), _fractals(src, square, p), True, bool(p.addr_mode)))


def _fractals(src: Tensor, unit: int, p: LoadData2DParams | LoadData2dTransposeParams) -> Span:
    lowest = p.start_index - (p.repeat_times - 1) * p.src_stride * p.addr_mode
    return Span(src, unit, ((p.repeat_times, p.src_stride * unit),), lowest * unit)


def mmad(dst: LocalTensor, fm: LocalTensor, filter: LocalTensor, *args: Any, **kwargs: Any) -> None:
    """dst = fm x filter by `params`, added to dst unless `cmatrix_init_val`."""
    program = running.get()
    if not program.skips("mmad", CoreKind.CUBE):
        overloaded("mmad", (_mmad, _mmad_with_bias), (program, dst, fm, filter), args, kwargs)


def _mmad(program: Program, dst: Tensor, fm: Tensor, filter: Tensor, params: MmadParams) -> None:
    operand(dst, "mmad", "dst", Space.L0C, SIDE * C_ROW)
    same_type("mmad", operand(fm, "mmad", "fm", Space.L0A), operand(filter, "mmad", "filter", Space.L0B))
    require_types("mmad", (fm.dtype, dst.dtype), ACCUMULATORS.items())
    p = params
    starts_from_zero = not p.is_bias if p.cmatrix_init_val is None else p.cmatrix_init_val
    if p.unit_flag:
        raise UnsupportedError("npuemu does not emulate the unit flag of `mmad`")
    if p.cmatrix_source and not starts_from_zero:
        raise UnsupportedError("npuemu does not emulate `mmad` from the bias table")
    _note_dropped_arguments(program, p)
    if p.m and p.n and p.k:
        program.issue(Mmad(dst, fm, filter, p.m, p.n, p.k, not starts_from_zero))


def _mmad_with_bias(
    program: Program, dst: Tensor, fm: Tensor, filter: Tensor, bias: Tensor, params: MmadParams
) -> None:
    raise UnsupportedError("npuemu does not emulate `mmad` with a bias")


def _note_dropped_arguments(program: Program, p: MmadParams) -> None:
    new = (p.unit_flag, p.cmatrix_source, p.cmatrix_init_val)
    old = (p.is_bias, p.fm_offset, p.en_ssparse, p.en_winograd_a, p.en_winograd_b)
    if not ((None not in new and p.is_bias is None) or (None not in old and new == (None, None, None))):
        program.warn(
            "portability",
            "pyasc drops the arguments of an incomplete MmadParams, so on a chip this `mmad` would do nothing",
            "give MmadParams all of unit_flag, cmatrix_source and cmatrix_init_val",
            severity="note",
        )


def fixpipe(dst: BaseTensor, src: LocalTensor, *args: Any, **kwargs: Any) -> None:
    """Take a result out of L0C by `params` and, optionally, `config`: row-major unless that says NZ."""
    program = running.get()
    if runs_here(program, "fixpipe", dst, src, {(Space.L0C, Space.GM), (Space.L0C, Space.L1)}):
        overloaded("fixpipe", (_fixpipe, _fixpipe_with_scales), (program, dst, src), args, kwargs)


def _fixpipe(
    program: Program,
    dst: Tensor,
    src: Tensor,
    params: FixpipeParamsV220,
    config: Any = FixpipeConfig.cfg_row_major,
) -> None:
    p, layout = params, typed(config() if callable(config) else config, FixpipeConfig, "`config`").layout
    if p.quant_pre not in _CONVERSIONS or p.unit_flag or p.is_channel_split or layout is CO2Layout.COLUMN_MAJOR:
        raise UnsupportedError(
            "npuemu does not emulate `fixpipe` with quantisation, the unit flag, channel split or column-major output"
        )
    if (src.dtype, dst.dtype) not in _CONVERSIONS[p.quant_pre]:
        raise Fault(
            "dtype",
            f"`fixpipe` cannot turn {src.dtype} into {dst.dtype} with quant_pre={p.quant_pre.name}",
            "quant_pre is never deduced: use NoQuant to keep the type, and F322F16 for float32 to float16",
        )
    if not (p.m_size and p.n_size and p.nd_num):
        return
    size, groups, row_major = dst.dtype.size, ceil_div(p.n_size, SIDE), layout is CO2Layout.ROW_MAJOR
    matrices = p.nd_num if row_major else 1
    source = Span(src, p.m_size * C_ROW, ((matrices, p.src_nd_stride * SIDE * C_ROW), (groups, p.src_stride * C_ROW)))
    if row_major:
        field(p.m_size, "`m_size` for row-major output", 8192)
        target = Span(dst, p.n_size * size, ((matrices, p.dst_nd_stride * size), (p.m_size, p.dst_stride * size)))
    else:
        operand(dst, "fixpipe", "dst", dst.memory.space, BLOCK)
        target = Span(dst, p.m_size * SIDE * size, ((groups, p.dst_stride * BLOCK),))
    program.issue(Fixpipe(target, source, p.m_size, p.n_size, row_major, bool(p.relu_en)))


def _fixpipe_with_scales(
    program: Program,
    dst: Tensor,
    src: Tensor,
    cbuf_workspace: Tensor,
    params: FixpipeParamsV220,
    config: Any = None,
) -> None:
    raise UnsupportedError("npuemu does not emulate `fixpipe` with a tensor of scales")
