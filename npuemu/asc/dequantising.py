"""The vector calls that scale integers by what `set_deq_scale` left."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from npuemu.asc.arguments import operand, overloaded, require_types, same_type
from npuemu.asc.deq_scale import Form, scale_table, scale_word
from npuemu.asc.elementwise import issue_elementwise, send_elementwise
from npuemu.asc.flags import order
from npuemu.asc.program import running
from npuemu.asc.reserved import RESERVED_BYTES, reserved_scratch
from npuemu.asc.tails import BINARY_TAILS, UNARY_TAILS
from npuemu.asc.tensors import LocalTensor
from npuemu.isa.dequantisation import DequantiseToBytes, to_half
from npuemu.isa.dtypes import float16, int8, int16, int32, uint8
from npuemu.isa.formulas import FORMULAS
from npuemu.isa.hardware import BLOCK, REPEAT, CoreKind, Pipe
from npuemu.isa.lanes import Lanes, Strides
from npuemu.isa.memory import Tensor

__all__ = ["add_deq_relu", "cast_deq"]

_DENSE: Strides = (1, REPEAT // BLOCK)
_DENSE_HALF: Strides = (1, REPEAT // BLOCK // 2)


def cast_deq(dst: LocalTensor, src: LocalTensor, *args: Any, **kwargs: Any) -> None:
    """dst = src * scale, plus the offset for an 8-bit `dst`, over `count` or `mask, repeat_times, repeat_params`.

    An 8-bit result takes only the first 16 bytes of each block. Two keywords that pyasc lacks stand for the
    template arguments of C++: `half_block=True` takes the last 16, and `is_vec_deq=True` reads the table of scales.
    """
    program, name = running.get(), "cast_deq"
    if program.skips(name, CoreKind.VECTOR):
        return
    tensors = [operand(dst, name, "dst"), operand(src, name, "src")]
    require_types(name, (src.dtype, dst.dtype), {(int16, int8), (int16, uint8), (int32, float16)})
    if kwargs.keys() & {"is_vec_deq", "half_block"}:
        program.warn(
            "portability",
            "pyasc's `cast_deq` takes neither `is_vec_deq` nor `half_block`, and compiles both as false",
            "leave them out, or write this call in C++",
            severity="note",
        )
    by_table, second_half = bool(kwargs.pop("is_vec_deq", False)), bool(kwargs.pop("half_block", False))
    lanes, strides = tail = overloaded(name, UNARY_TAILS, (program, REPEAT // src.dtype.size), args, kwargs)
    if dst.dtype is float16:
        issue_elementwise(program, name, partial(to_half, scale_word(program, name, Form.HALF)), tensors, tail)
    elif lanes.elements:
        words = scale_table(program, name) if by_table else scale_word(program, name, Form.BYTE)
        send_elementwise(program, DequantiseToBytes(lanes, dst, src, strides, words, second_half), 1)


def add_deq_relu(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, *args: Any, **kwargs: Any) -> None:
    """dst = relu((src0 + src1) * scale), from int32 to half, over `count` or `mask, repeat_times, repeat_params`.

    It is three instructions for every 2048 elements, whose sums pass through the last 8 KiB of UB.
    """
    program, name = running.get(), "add_deq_relu"
    if program.skips(name, CoreKind.VECTOR):
        return
    tensors = [operand(dst, name, "dst"), operand(src0, name, "src0"), operand(src1, name, "src1")]
    same_type(name, src0, src1)
    require_types(name, (src0.dtype, dst.dtype), {(int32, float16)})
    lanes, strides = overloaded(name, BINARY_TAILS, (program, REPEAT // int32.size), args, kwargs)
    if not lanes.elements:
        return
    strides, sums = strides or [_DENSE_HALF, _DENSE, _DENSE], reserved_scratch(program, f"`{name}`", int32)
    for first, part in _parts(lanes, RESERVED_BYTES // REPEAT):
        out, a, b = (
            Tensor(tensor.memory, tensor.address + first * repeat_stride * BLOCK, tensor.dtype, tensor.limit)
            for tensor, (_, repeat_stride) in zip(tensors, strides, strict=True)
        )
        issue_elementwise(program, "add", FORMULAS["add"].compute, [sums, a, b], (part, [_DENSE, *strides[1:]]))
        order(program, Pipe.V, Pipe.V)
        scaled = partial(to_half, scale_word(program, name, Form.HALF))
        issue_elementwise(program, "cast_deq", scaled, [out, sums], (part, [strides[0], _DENSE]))
        order(program, Pipe.V, Pipe.V)
        issue_elementwise(program, "relu", FORMULAS["relu"].compute, [out, out], (part, [strides[0]] * 2))


def _parts(lanes: Lanes, most: int) -> Iterator[tuple[int, Lanes]]:
    """The first repeat and the lanes of each run of at most `most` repeats."""
    for first in range(0, lanes.total_repeats, most):
        left = lanes.repeats - first
        yield first, lanes._replace(repeats=min(left, most), tail=lanes.tail if left < most else 0)
