"""Filling L1, L0A and L0B for the cube: fractal loads, and constants."""

from functools import cached_property

import numpy as np

from npuemu.asc.arguments import bound, operand, require_types, same_type, scalar, typed
from npuemu.asc.cube_traps import note_3d_load
from npuemu.asc.features import require
from npuemu.asc.img2col import load_3d, load_3d_packed
from npuemu.asc.load_params import (
    InitConstValueParams,
    LoadData2DParamsV2,
    LoadData2dTransposeParamsV2,
    LoadData3DParamsV1,
    LoadData3DParamsV2,
    LoadData3DParamsV2Pro,
)
from npuemu.asc.params import LoadData2DParams, LoadData2dTransposeParams
from npuemu.asc.paths import runs_here
from npuemu.asc.program import Program, running
from npuemu.asc.tensors import BaseTensor, LocalTensor
from npuemu.asc.window_loads import check_run, check_squares, load_window
from npuemu.errors import Fault, UnsupportedError
from npuemu.isa.cube import SparseLoad
from npuemu.isa.dtypes import int4, int8, uint8
from npuemu.isa.hardware import BLOCK, FRACTAL, CoreKind, Space
from npuemu.isa.memory import POISON, Array, Tensor
from npuemu.isa.span import Span
from npuemu.isa.transfer import Fill, FractalLoad, square_bytes

__all__ = ["init_const_value", "load_data", "load_data_with_sparse", "load_data_with_transpose"]

_FROM_L1 = {(Space.L1, Space.L0A), (Space.L1, Space.L0B)}
_ANYWHERE = _FROM_L1 | {(Space.GM, Space.L1), (Space.GM, Space.L0A), (Space.GM, Space.L0B)}
_FILL_UNITS = {Space.L1: BLOCK, Space.L0A: FRACTAL, Space.L0B: FRACTAL}
_OF_OTHER_CHIPS: dict[type, type] = {
    LoadData2dTransposeParamsV2: LoadData2dTransposeParams,
    LoadData3DParamsV1: LoadData3DParamsV2,
}
"""Structs that npuemu has no load for, and what it takes in their place."""


def load_data(
    dst: BaseTensor,
    src: BaseTensor,
    params: LoadData2DParams | LoadData2DParamsV2 | LoadData3DParamsV1 | LoadData3DParamsV2 | LoadData3DParamsV2Pro,
) -> None:
    """Move 512-byte fractals, transposing each if asked; or, by a 3D struct, unfold a feature map into L0."""
    program = running.get()
    if type(params) is LoadData2DParams:
        _load_2d(program, dst, src, params)
    elif isinstance(params, LoadData2DParamsV2):
        require(program, "load_window", "`load_data` by LoadData2DParamsV2", "use LoadData2DParams")
        load_window(program, dst, src, params)
    elif not isinstance(params, LoadData3DParamsV2 | LoadData3DParamsV2Pro):
        _refuse_other_chips("load_data", params)
        _load_2d(program, dst, src, typed(params, LoadData2DParams, "`params` of load_data"))
    elif runs_here(program, "load_data", dst, src, _FROM_L1):
        same_type("load_data", dst, src)
        if isinstance(params, LoadData3DParamsV2):
            note_3d_load(program, params)
            load_3d(program, dst, src, params)
        else:
            load_3d_packed(program, dst, src, params)


def _load_2d(program: Program, dst: Tensor, src: Tensor, p: LoadData2DParams) -> None:
    if not runs_here(program, "load_data", dst, src, _FROM_L1 if p.if_transpose else _ANYWHERE):
        return
    if dst.dtype is not src.dtype:
        same_type("load_data", dst, src)
    if p.if_transpose and src.dtype.size != 2:
        raise Fault("dtype", f"`load_data` cannot transpose {src.dtype}", "use load_data_with_transpose")
    if "load_window" in program.chip.features:
        check_run(program, dst, src, p)
    if repeats := p.repeat_times:
        gap = p.dst_gap
        target = Span(dst, FRACTAL, ((repeats, (1 + gap) * FRACTAL),)) if gap else Span(dst, repeats * FRACTAL)
        source = _fractals(src, FRACTAL, p)
        program.issue(FractalLoad("load_data", target, source, p.if_transpose > 0, p.addr_mode > 0))


def load_data_with_transpose(
    dst: BaseTensor, src: BaseTensor, params: LoadData2dTransposeParams | LoadData2dTransposeParamsV2
) -> None:
    """Move squares from L1 and transpose each: 16 x 16 elements, 32 x 32 of an 8-bit type, or 64 x 64 of int4."""
    call = "load_data_with_transpose"
    _refuse_other_chips(call, params)
    program, p = running.get(), typed(params, LoadData2dTransposeParams, f"`params` of {call}")
    if not runs_here(program, call, dst, src, _FROM_L1):
        return
    same_type(call, dst, src)
    if dst.memory.space is Space.L0A:
        require(
            program, "l0a_transpose", f"`{call}` into L0A", "use load_data with LoadData2DParamsV2 and if_transpose"
        )
    if "load_window" in program.chip.features:
        check_squares(program, src, p)
    if src.dtype.size == 8 or (src.dtype is int4 and dst.memory.space is Space.L0A):
        raise Fault(
            "dtype",
            f"`{call}` into {dst.memory.space} has no form for {src.dtype}",
            "use a type of 8, 16 or 32 bits; int4 goes to L0B only",
        )
    if p.repeat_times:
        square = square_bytes(src.dtype.size)
        dims = (
            (p.repeat_times, (1 + p.dst_gap) * FRACTAL),
            (square // FRACTAL, (1 + p.dst_frac_gap) * FRACTAL),
        )
        program.issue(FractalLoad(call, Span(dst, FRACTAL, dims), _fractals(src, square, p), True, bool(p.addr_mode)))


def _fractals(src: Tensor, unit: int, p: LoadData2DParams | LoadData2dTransposeParams) -> Span:
    lowest = p.start_index - (p.repeat_times - 1) * p.src_stride if p.addr_mode else p.start_index
    return Span(src, unit, ((p.repeat_times, p.src_stride * unit),), lowest * unit)


def _refuse_other_chips(call: str, params: object) -> None:
    if instead := _OF_OTHER_CHIPS.get(type(params)):
        lacks = "Atlas A2 has no" if running.get().chip.architecture == 2201 else "npuemu does not emulate"
        raise UnsupportedError(f"{lacks} `{call}` by {type(params).__name__}; use {instead.__name__}")


class SparseIndices:
    """The cube's own buffer for sparse weights. It has two bits for each byte of L0B, and no address."""

    @cached_property
    def bytes(self) -> Array:
        return np.full(running.get().chip.l0b_bytes // 4, POISON, np.uint8)


def load_data_with_sparse(
    dst: LocalTensor, src: LocalTensor, idx: LocalTensor, load_data_params: LoadData2DParams
) -> None:
    """Move successive fractals of weights into L0B, each with 128 bytes of indices, for `mmad_with_sparse`.

    As on a chip, only `start_index` and `repeat_times` count.
    """
    call = "load_data_with_sparse"
    program, p = running.get(), typed(load_data_params, LoadData2DParams, f"`load_data_params` of {call}")
    if not runs_here(program, call, dst, src, {(Space.L1, Space.L0B)}):
        return
    require(program, "sparse_mmad", f"`{call}`", "expand the weights, and use `mmad`")
    require_types(call, (src.dtype, dst.dtype), {(int8, int8)})
    require_types(call, (operand(idx, call, "idx", Space.L1).dtype,), {(uint8,)})
    if length := p.repeat_times * FRACTAL:
        start = p.start_index * FRACTAL
        source, codes = Span(src, length, (), start), Span(idx, length // 4, (), start // 4)
        program.issue(SparseLoad(Span(dst, length), source, codes, program.state(SparseIndices).bytes))


def init_const_value(dst: LocalTensor, init_const_value_params: InitConstValueParams) -> None:
    """Fill runs of L1 (on MTE2), or of L0A or L0B (on MTE1), with one value."""
    call = "init_const_value"
    program, p = running.get(), typed(init_const_value_params, InitConstValueParams, f"the parameters of {call}")
    space = bound(dst, call, "dst").memory.space
    if space not in _FILL_UNITS:
        raise Fault("wrong-memory", f"`{call}` cannot reach {space}", "it fills L1, L0A and L0B; `duplicate` fills UB")
    if program.skips(call, CoreKind.CUBE):
        return
    if space is not Space.L1:
        require(program, "l0_fill", f"`{call}` into {space}", "fill L1, and load from there")
    if operand(dst, call, "dst", space).dtype.size not in (2, 4):
        raise Fault("dtype", f"`{call}` has no form for {dst.dtype}", "view it as a 16-bit type with reinterpret_cast")
    if p.repeat_times and p.block_num:
        unit = _FILL_UNITS[space]
        target = Span(dst, p.block_num * unit, ((p.repeat_times, (p.block_num + p.dst_gap) * unit),))
        program.issue(Fill(target, scalar(program, p.init_value, dst.dtype)))
