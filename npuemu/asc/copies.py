"""`data_copy` and `data_copy_pad`."""

from collections.abc import Collection
from typing import Any

import numpy as np

from npuemu.asc.arguments import bound, field, overloaded, require_types, same_type, scalar, typed
from npuemu.asc.atomics import issue_copy
from npuemu.asc.cube_stores import copy_result
from npuemu.asc.enums import Position, TPosition
from npuemu.asc.features import require
from npuemu.asc.fixpipe_buffer import copy_scales
from npuemu.asc.loop_mode import ONCE, check_passes, loops_of, refuse_in_loop_mode
from npuemu.asc.neighbours import in_cube_core
from npuemu.asc.params import (
    DataCopyEnhancedParams,
    DataCopyExtParams,
    DataCopyPadExtParams,
    DataCopyPadParams,
    DataCopyParams,
    Nd2NzParams,
)
from npuemu.asc.paths import UB_TO_L1
from npuemu.asc.paths import runs_here as runs_here
from npuemu.asc.piecewise import copy_slices, copy_to_nd
from npuemu.asc.program import Program, running
from npuemu.asc.scalars import PlainValue, materialised
from npuemu.asc.tensors import BaseTensor, LocalTensor
from npuemu.asc.tscm import request_copy
from npuemu.checks.scene import where
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.dtypes import float16, float32, int32
from npuemu.isa.hardware import BLOCK, CoreKind, Space, round_up
from npuemu.isa.memory import Tensor
from npuemu.isa.span import Dims, Span
from npuemu.isa.transfer import NdToNz, PaddedLoad, Transfer, Widening

GM, UB, L1, BIAS_TABLE = Space.GM, Space.UB, Space.L1, Space.BIAS_TABLE
_PLAIN = {(GM, UB), (UB, GM), (UB, UB), (GM, L1), (L1, GM)}
_LINEAR = _PLAIN | {(L1, Space.BIAS_TABLE), (UB, L1)}
_BIAS_TYPES = {(float32, float32), (int32, int32), (float16, float32)}
_BIAS_BLOCK = 64
_COUNTS = {int, PlainValue}
_TSCM, _FIXPIPE_BUFFER = Position.TSCM, Position.C2PIPE2GM


def data_copy(dst: BaseTensor, src: BaseTensor, *args: Any, **kwargs: Any) -> None:
    """Copy `count` elements, rounded down to 32-byte blocks; or as a parameter struct or two lists of slices say."""
    program, position = running.get(), getattr(dst, "position", None)
    if position is _FIXPIPE_BUFFER:
        copy_scales(program, dst, src, args, kwargs)
    elif position is _TSCM and program.kind is CoreKind.VECTOR:
        request_copy(program, typed(dst, LocalTensor, "`dst`"), src, args, kwargs)
    elif len(args) == 1 and not kwargs and type(args[0]) in _COUNTS:
        _by_count(program, dst, src, args[0])
    else:
        overloaded("data_copy", _FORMS, (program, dst, src), args, kwargs)


def data_copy_pad(dst: BaseTensor, src: BaseTensor, *args: Any, **kwargs: Any) -> None:
    """Copy bursts of any byte length: from GM by `data_copy_params, pad_params`, or to GM by the first alone."""
    overloaded("data_copy_pad", (_pad_in, _pad_out, _pad_to_l1), (running.get(), dst, src), args, kwargs)


def set_pad_value(padding_value: float, pos: TPosition = TPosition.MAX) -> None:
    """The padding of later loads whose `is_pad` is false. The register holds the value's bits."""
    program, value = running.get(), materialised(padding_value)
    program.registers.pad_value = np.array(value.known(), value.dtype.numpy).tobytes().ljust(8, b"\0")


def _copies(program: Program, call: str, dst: Tensor, src: Tensor, paths: Collection[tuple[Space, Space]]) -> bool:
    if not runs_here(program, call, dst, src, paths):
        return False
    if dst.dtype is not src.dtype:
        same_type(call, dst, src)
    if not src.dtype.size and paths is not _LINEAR:
        raise Fault("dtype", f"this form of `{call}` does not take {src.dtype}", "move pairs of elements as int8")
    return True


def _by_count(program: Program, dst: Tensor, src: Tensor, count: int) -> None:
    if runs_here(program, "data_copy", dst, src, _LINEAR):
        if dst.dtype is not src.dtype:
            same_type("data_copy", dst, src)
        _move_count(program, _reached(program, dst, src) if dst.memory.space is L1 else dst, src, count)


def _reached(program: Program, dst: Tensor, src: Tensor) -> Tensor:
    is_for_cube = src.memory.space is UB and dst.memory.space is L1
    return in_cube_core(program, "data_copy", dst) if is_for_cube else dst


def copy_plain(program: Program, dst: Tensor, src: Tensor, extent: int | DataCopyParams) -> None:
    """For a call that has checked its path."""
    same_type("data_copy", dst, src)
    if isinstance(extent, DataCopyParams):
        _move_bursts(program, dst, src, extent)
    else:
        _move_count(program, dst, src, extent)


def _move(program: Program, call: str, dst: Tensor, src: Tensor, length: int, target: Dims, source: Dims) -> None:
    if not program.registers.loops or (loops := loops_of(program, dst, src)) is ONCE:
        issue_copy(program, Transfer(call, Span(dst, length, target), Span(src, length, source)))
    elif loops.passes:
        copy = Transfer(call, Span(dst, length, loops.target + target), Span(src, length, loops.source + source))
        check_passes(program, call, copy.target)
        issue_copy(program, copy)


def _move_count(program: Program, dst: Tensor, src: Tensor, count: int) -> None:
    unit, bits = BLOCK, dst.dtype.bitwidth
    if dst.memory.space is BIAS_TABLE:
        require_types("data_copy", (src.dtype, dst.dtype), _BIAS_TYPES)
        unit = _BIAS_BLOCK
    wanted = field(count, "`count`")
    moved = wanted - wanted % (unit * 8 // bits)
    length = moved * bits // 8
    if moved != wanted:
        rest = Span(dst, wanted * bits // 8 - length, (), length)
        program.warn(
            "rounded-down",
            f"`data_copy` moves whole {unit}-byte blocks, so {wanted * bits // 8} bytes round down to {length}: "
            f"elements {moved} to {wanted - 1} are not copied, so nothing reaches {where(rest, rest.start, rest.end)}",
            f"{'use data_copy_pad, or ' * (unit == BLOCK)}make the count a multiple of {unit * 8 // bits}",
        )
    if length:
        _move(program, "data_copy", dst, src, length, (), ())


def _by_bursts(program: Program, dst: Tensor, src: Tensor, repeat_params: DataCopyParams) -> None:
    p = repeat_params
    if bound(dst, "data_copy", "dst").memory.space is Space.BIAS_TABLE:
        _to_bias_table(program, dst, src, p)
    elif _copies(program, "data_copy", dst, src, _LINEAR):
        _move_bursts(program, _reached(program, dst, src), src, p)


def _move_bursts(program: Program, dst: Tensor, src: Tensor, p: DataCopyParams) -> None:
    if p.block_count and p.block_len:
        length = p.block_len * BLOCK
        target = ((p.block_count, length + p.dst_stride * BLOCK),)
        _move(program, "data_copy", dst, src, length, target, ((p.block_count, length + p.src_stride * BLOCK),))


def _to_bias_table(program: Program, dst: Tensor, src: Tensor, p: DataCopyParams) -> None:
    """A burst counts 64 bytes of the source, and so does the table's gap; the source's gap counts 32."""
    if not runs_here(program, "data_copy", dst, src, _LINEAR):
        return
    require_types("data_copy", (src.dtype, dst.dtype), _BIAS_TYPES)
    if p.block_count and p.block_len:
        length = p.block_len * _BIAS_BLOCK
        widened = length * dst.dtype.size // src.dtype.size
        target = Span(dst, widened, ((p.block_count, widened + p.dst_stride * _BIAS_BLOCK),))
        source = Span(src, length, ((p.block_count, length + p.src_stride * BLOCK),))
        program.issue((Transfer if widened == length else Widening)("data_copy", target, source))


def _enhanced(
    program: Program, dst: Tensor, src: Tensor, repeat_params: DataCopyParams, enhanced_params: DataCopyEnhancedParams
) -> None:
    if bound(dst, "data_copy", "dst").memory.space is Space.L0C:
        raise UnsupportedError("npuemu does not emulate `data_copy` into L0C; start from a bias, or accumulate")
    _by_bursts(program, dst, src, repeat_params)
    if enhanced_params != DataCopyEnhancedParams():
        program.warn(
            "no-effect",
            "`enhanced_params` changes nothing: it serves copies between L0C and UB, which Atlas A2 lacks",
            "drop it; fixpipe has quantisation and ReLU",
        )


def _to_nz(program: Program, dst: Tensor, src: Tensor, intri_params: Nd2NzParams) -> None:
    p = intri_params
    if _copies(program, "data_copy", dst, src, {(GM, L1), (GM, UB)}) and p.nd_num and p.n_value and p.d_value:
        refuse_in_loop_mode(program, dst, src, "from ND to NZ")
        size = src.dtype.size
        source = ((p.nd_num, p.src_nd_matrix_stride * size), (p.n_value, p.src_d_value * size))
        target = ((p.nd_num, p.dst_nz_matrix_stride * size), (p.n_value, p.dst_nz_n_stride * BLOCK))
        program.issue(NdToNz(dst, src, p.d_value * size, source, target, p.dst_nz_c0_stride * BLOCK))


_FORMS = (_by_count, _by_bursts, _to_nz, copy_to_nd, copy_result, _enhanced, copy_slices)


def _pad_in(
    program: Program,
    dst: Tensor,
    src: Tensor,
    data_copy_params: DataCopyExtParams | DataCopyParams,
    pad_params: DataCopyPadExtParams | DataCopyPadParams,
) -> None:
    _load_padded(program, dst, src, data_copy_params, pad_params, False)


def _load_padded(
    program: Program,
    dst: Tensor,
    src: Tensor,
    p: DataCopyExtParams | DataCopyParams,
    pad: DataCopyPadExtParams | DataCopyPadParams,
    is_compact: bool,
) -> None:
    if not (_copies(program, "data_copy_pad", dst, src, {(GM, UB)}) and _moves_bytes(program, p, dst)):
        return
    dtype = dst.dtype
    left = field(pad.left_padding, f"`left_padding` in {dtype} elements", BLOCK // dtype.size) * dtype.size
    right = field(pad.right_padding, f"`right_padding` in {dtype} elements", BLOCK // dtype.size) * dtype.size
    if isinstance(pad, DataCopyPadExtParams) and pad.dtype is not dtype:
        raise Fault("dtype", f"the padding is {pad.dtype}, and the tensors are {dtype}", "make the types agree")
    if not pad.is_pad:
        bits = program.registers.pad_value
    elif isinstance(pad, DataCopyPadExtParams):
        bits = np.array(scalar(program, pad.padding_value, dtype), dtype.numpy).tobytes()
    else:
        bits = pad.padding_value.to_bytes(8, "little")
    if dtype.size == 8 and bits and any(bits) and program.chip.architecture != 2201:
        raise Fault("bad-value", f"{program.chip.name} pads {dtype} only with 0", "make the padding value 0")
    if not (loops := loops_of(program, dst, src)).passes:
        return
    source = Span(src, p.block_len, (*loops.source, (p.block_count, p.block_len + p.src_stride)))
    if is_compact:
        load = PaddedLoad(dst, source, 1, 0, 0, 0, bits, loops.target)
    else:
        load = PaddedLoad(dst, source, p.block_count, p.dst_stride * BLOCK, left, right, bits, loops.target)
    if loops is not ONCE:
        check_passes(program, "data_copy_pad", load.target)
    program.issue(load)


def _pad_out(program: Program, dst: Tensor, src: Tensor, data_copy_params: DataCopyExtParams | DataCopyParams) -> None:
    _store_padded(program, dst, src, data_copy_params, False)


def _store_padded(
    program: Program, dst: Tensor, src: Tensor, p: DataCopyExtParams | DataCopyParams, is_compact: bool
) -> None:
    if bound(src, "data_copy_pad", "src").memory.is_global:
        raise UsageError("`data_copy_pad` from GM also takes `pad_params`, such as DataCopyPadExtParams(dtype)")
    if _copies(program, "data_copy_pad", dst, src, {(UB, GM)}) and _moves_bytes(program, p, dst):
        length, gap = p.block_len, field(p.src_stride, "`src_stride` in UB", 2**32 - 1)
        source = ((p.block_count, length if is_compact else round_up(length, BLOCK) + gap * BLOCK),)
        _move(program, "data_copy_pad", dst, src, length, ((p.block_count, length + p.dst_stride),), source)


def copy_compact(dst: BaseTensor, src: BaseTensor, *args: Any) -> None:
    """`data_copy_pad` whose bursts lie back to back in UB."""
    overloaded("data_copy_pad", (_compact_in, _compact_out), (running.get(), dst, src), args, {})


def _compact_in(
    program: Program,
    dst: Tensor,
    src: Tensor,
    data_copy_params: DataCopyExtParams | DataCopyParams,
    pad_params: DataCopyPadExtParams | DataCopyPadParams,
) -> None:
    _load_padded(program, dst, src, data_copy_params, pad_params, True)


def _compact_out(
    program: Program, dst: Tensor, src: Tensor, data_copy_params: DataCopyExtParams | DataCopyParams
) -> None:
    _store_padded(program, dst, src, data_copy_params, True)


def _pad_to_l1(
    program: Program,
    dst: Tensor,
    src: Tensor,
    data_copy_params: DataCopyExtParams | DataCopyParams,
    nd2nz_params: Nd2NzParams,
) -> None:
    raise UnsupportedError(f"npuemu does not emulate `data_copy_pad` with Nd2NzParams: {UB_TO_L1}")


def _moves_bytes(program: Program, params: DataCopyExtParams | DataCopyParams, tensor: Tensor) -> bool:
    if (params.src_stride | params.dst_stride) >> 32:
        require(program, "signed_gaps", "negative or 40-bit gaps in a copy")
    if params.block_len % tensor.dtype.size:
        raise Fault(
            "misaligned",
            f"`block_len` is {params.block_len} bytes, which is not a whole number of {tensor.dtype} elements",
            f"data_copy_pad counts bytes: multiply the elements by {tensor.dtype.size}",
        )
    return bool(params.block_count and params.block_len)
