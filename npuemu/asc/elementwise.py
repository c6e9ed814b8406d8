"""How a call of an elementwise family becomes an instruction."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol, overload

import numpy as np

from npuemu.asc.arguments import field, member, operand, overloaded, require_types, same_type, scalar
from npuemu.asc.deq_scale import Form, scale_word
from npuemu.asc.enums import RoundMode
from npuemu.asc.masks import Mask, charge_mask
from npuemu.asc.params import BinaryRepeatParams, UnaryRepeatParams
from npuemu.asc.program import Program, running
from npuemu.asc.tails import BINARY_TAILS, FILL_TAILS, UNARY_TAILS, Tail
from npuemu.asc.tensors import LocalTensor
from npuemu.errors import Fault
from npuemu.isa.dequantisation import to_half
from npuemu.isa.dtypes import DataType, float16, float32, int4, int32, uint8, uint32
from npuemu.isa.formulas import FORMULAS
from npuemu.isa.hardware import REPEAT, CoreKind
from npuemu.isa.lanes import Lanes
from npuemu.isa.memory import Array, Tensor
from npuemu.isa.rounding import CASTS, convert, pack_int4, to_whole, unpack_int4
from npuemu.isa.vector import Elementwise, Overlap

_ACCUMULATING = (float16, float32, int32)
_NO_SCALAR = object()
_HARMLESS, _VECTOR = Overlap.HARMLESS, CoreKind.VECTOR


def issue_elementwise(
    program: Program,
    name: str,
    compute: Callable[..., Array],
    tensors: Sequence[Tensor],
    tail: Tail,
    reads_dst: bool = False,
    accumulates: bool = False,
) -> None:
    """Issue `tensors[0] = compute(*tensors[1:])`, with the old destination as a last argument if `reads_dst`."""
    lanes, strides = tail
    if not (lanes.tail or (lanes.repeats and lanes.mask)):
        program.has_unknown_operand = False
        return
    sources = len(tensors) - 1
    if reads_dst:
        tensors, strides = [*tensors, tensors[0]], strides and [*strides, strides[0]]
    send_elementwise(program, Elementwise(name, compute, lanes, tensors, strides), sources, accumulates)


def send_elementwise(program: Program, work: Elementwise, sources: int, accumulates: bool = False) -> None:
    """Issue an instruction with active lanes, warning if its destination meets its first `sources` sources badly."""
    if work.strides and work.strides[0][0] == 0:
        _check_block_stride(program, work.name, work.lanes, work.operands[0].dtype)
    program.admit(work)
    if (overlap := work.find_overlap(sources)) is not _HARMLESS:
        _check_overlap(program, work.name, overlap, accumulates and work.operands[0].dtype in _ACCUMULATING)
    program.send(charge_mask(program, work))


def _check_overlap(program: Program, name: str, overlap: Overlap, may_accumulate: bool) -> None:
    if overlap is Overlap.ACCUMULATES and not may_accumulate:
        overlap = Overlap.ACROSS_REPEATS
    if overlap is Overlap.WITHIN_REPEAT or overlap is Overlap.ACROSS_REPEATS:
        program.warn(
            "overlap",
            f"the operands of `{name}` overlap in a way that a chip does not define: {overlap.value}",
            "write to a separate tensor, or make the destination coincide with the source",
        )


def _check_block_stride(program: Program, name: str, lanes: Lanes, dtype: DataType) -> None:
    active = (lanes.mask if lanes.repeats else 0) | (1 << lanes.tail) - 1
    if active >> 32 // dtype.size:
        program.warn(
            "overlap",
            f"`{name}` has a destination block stride of 0, which a chip does not define",
            "give the destination a block stride of at least 1",
        )


def _by_formula(
    name: str, tails: tuple[Callable[..., Tail], ...], tensors: list[Tensor], value: Any, args: Any, kwargs: Any
) -> None:
    """Issue a row of FORMULAS. `value` is its scalar operand, if it has one."""
    program, row = running.get(), FORMULAS[name]
    if program.kind is not _VECTOR and program.skips(name, _VECTOR):
        return
    source, target = tensors[-1].dtype, tensors[0].dtype
    if (source, target) not in row.types:
        require_types(name, (source, target), row.types)
    compute = row.compute
    if value is not _NO_SCALAR:
        number = scalar(program, value, source)
        if name.startswith("shift"):
            field(number, f"the shift of {source} elements", source.bitwidth)
        compute = partial(_with_scalar, compute, np.array(number, source.numpy))
    if source is not target and target.is_int():
        compute = partial(_narrowed, compute, target)
    tail = overloaded(name, tails, (program, REPEAT // max(source.size, target.size)), args, kwargs)
    issue_elementwise(program, name, compute, tensors, tail, row.reads_dst, row.accumulates)


def _with_scalar(compute: Callable[..., Array], value: Array, *operands: Array) -> Array:
    return compute(*operands, value)


def _narrowed(compute: Callable[..., Array], target: DataType, *operands: Array) -> Array:
    return convert(compute(*operands), target)


class Binary(Protocol):
    @overload
    def __call__(
        self, dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, count: int, is_set_mask: bool = True
    ) -> None: ...
    @overload
    def __call__(
        self,
        dst: LocalTensor,
        src0: LocalTensor,
        src1: LocalTensor,
        mask: Mask,
        repeat_times: int,
        repeat_params: BinaryRepeatParams,
        is_set_mask: bool = True,
    ) -> None: ...


class WithScalar(Protocol):
    @overload
    def __call__(
        self, dst: LocalTensor, src: LocalTensor, scalar: float, count: int, is_set_mask: bool = True
    ) -> None: ...
    @overload
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        scalar: float,
        mask: Mask,
        repeat_times: int,
        repeat_params: UnaryRepeatParams,
        is_set_mask: bool = True,
    ) -> None: ...


class Unary(Protocol):
    @overload
    def __call__(self, dst: LocalTensor, src: LocalTensor, count: int) -> None: ...
    @overload
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        mask: Mask,
        repeat_times: int,
        repeat_params: UnaryRepeatParams,
        is_set_mask: bool = True,
    ) -> None: ...


def _named(call: Any, name: str, meaning: str) -> Any:
    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"dst = {meaning}, over `count` elements or over `mask, repeat_times, repeat_params`."
    return call


def binary(name: str, meaning: str) -> Binary:
    def call(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, *args: Any, **kwargs: Any) -> None:
        tensors = [operand(dst, name, "dst"), operand(src0, name, "src0"), operand(src1, name, "src1")]
        if src0.dtype is not src1.dtype:
            same_type(name, src0, src1)
        _by_formula(name, BINARY_TAILS, tensors, _NO_SCALAR, args, kwargs)

    return _named(call, name, meaning)  # type: ignore[no-any-return]


def with_scalar(name: str, meaning: str) -> WithScalar:
    def call(dst: LocalTensor, src: LocalTensor, scalar: float, *args: Any, **kwargs: Any) -> None:
        _by_formula(name, UNARY_TAILS, [operand(dst, name, "dst"), operand(src, name, "src")], scalar, args, kwargs)

    return _named(call, name, meaning)  # type: ignore[no-any-return]


def unary(name: str, meaning: str) -> Unary:
    def call(dst: LocalTensor, src: LocalTensor, *args: Any, **kwargs: Any) -> None:
        tensors = [operand(dst, name, "dst"), operand(src, name, "src")]
        _by_formula(name, UNARY_TAILS, tensors, _NO_SCALAR, args, kwargs)

    return _named(call, name, meaning)  # type: ignore[no-any-return]


def duplicate(dst: LocalTensor, scalar: float, *args: Any, **kwargs: Any) -> None:
    """Fill `count` elements, or those of `mask, repeat_times, dst_block_stride, dst_repeat_stride`."""
    _by_formula("duplicate", FILL_TAILS, [operand(dst, "duplicate", "dst")], scalar, args, kwargs)


def cast(dst: LocalTensor, src: LocalTensor, round_mode: RoundMode, *args: Any, **kwargs: Any) -> None:
    """Convert `count` elements, or those of `mask, repeat_times, repeat_params`. The wider type fills a repeat.

    From int32 to half, it multiplies by the scale of `set_deq_scale` and rounds to even in every mode.
    """
    program = running.get()
    if program.skips("cast", CoreKind.VECTOR):
        return
    tensors = [operand(dst, "cast", "dst"), operand(src, "cast", "src")]
    source, target, mode = src.dtype, dst.dtype, member(round_mode, RoundMode, "`round_mode`")
    require_types("cast", (source, target), CASTS)
    if mode not in CASTS[source, target]:
        raise Fault(
            "dtype",
            f"`cast` from {source} to {target} has no mode {mode.name}",
            f"use {' or '.join(allowed.name for allowed in sorted(CASTS[source, target]))}",
        )
    tail = overloaded("cast", UNARY_TAILS, (program, REPEAT // max(source.size, target.size)), args, kwargs)
    compute: Callable[[Array], Array]
    if int4 in (source, target):
        compute = unpack_int4 if source is int4 else partial(pack_int4, mode=mode)
        tensors = [Tensor(t.memory, t.address, uint8 if t.dtype is int4 else uint32, t.limit) for t in tensors]
        tail = _in_pairs(tail[0]), tail[1]
    elif source is int32 and target is float16:
        compute = partial(to_half, scale_word(program, "cast", Form.HALF))
    else:
        compute = partial(to_whole, mode=mode) if source is target else partial(convert, target=target, mode=mode)
    issue_elementwise(program, "cast", compute, tensors, tail)


def _in_pairs(lanes: Lanes) -> Lanes:
    """A lane for every two, since two int4 elements share a byte."""
    bits = f"{lanes.mask:0{lanes.width}b}"
    if lanes.tail % 2 or bits[::2] != bits[1::2]:
        raise Fault(
            "misaligned",
            "the count or mask of `cast` takes one int4 element of a byte without the other",
            "use an even count or mask, and set the bits of a bit mask in pairs",
        )
    return Lanes(lanes.width // 2, int(bits[::2], 2), lanes.repeats, lanes.tail // 2)
