"""`select`, in the forms that load the compare register themselves and those that find it loaded."""

from typing import Any

import numpy as np

from npuemu.asc.arguments import operand, overloaded, require_types, same_type, scalar
from npuemu.asc.comparisons import FLOATS, CompareRegister
from npuemu.asc.elementwise import issue_elementwise, send_elementwise
from npuemu.asc.enums import SelMode
from npuemu.asc.flags import order
from npuemu.asc.masks import Mask, counted, masked
from npuemu.asc.params import BinaryRepeatParams
from npuemu.asc.program import Program, running
from npuemu.asc.reserved import reserved_scratch
from npuemu.asc.tails import Tail, binary_strides
from npuemu.asc.tensors import LocalTensor
from npuemu.errors import Fault
from npuemu.isa.comparison import REGISTER_BYTES, Select, SetCompareRegister, bytes_of_bits
from npuemu.isa.dtypes import DataType, uint32
from npuemu.isa.hardware import REPEAT, CoreKind, Pipe
from npuemu.isa.lanes import leading
from npuemu.isa.memory import Tensor

__all__ = ["select"]

_STAGED_ELEMENTS = 32


def select(dst: LocalTensor, *args: Any, **kwargs: Any) -> None:
    """dst[i] is `src0[i]` where bit i of `sel_mask` is 1, and otherwise `src1[i]`, or `src1` if that is a number.

    It takes `(dst, sel_mask, src0, src1, sel_mode)` and then `count` or `mask, repeat_times, repeat_params`.
    After `set_cmp_mask` and `set_vector_mask`, it also takes `(dst, sel_mask, src0, repeat_times, repeat_params)`
    and `(dst, src0, src1, repeat_times=, repeat_params=, sel_mode=)`.
    """
    program = running.get()
    if not program.skips("select", CoreKind.VECTOR):
        forms = (_by_count, _by_mask, _with_preset_scalar, _with_preset_bits)
        overloaded("select", forms, (program, operand(dst, "select", "dst")), args, kwargs)


def _by_count(
    program: Program,
    dst: Tensor,
    sel_mask: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor | float,
    sel_mode: SelMode,
    count: int,
) -> None:
    tensors = _operands(dst, src0, src1)
    _load_and_select(program, tensors, sel_mask, src1, sel_mode, (counted(program, _width(dst), count), None))


def _by_mask(
    program: Program,
    dst: Tensor,
    sel_mask: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor | float,
    sel_mode: SelMode,
    mask: Mask,
    repeat_times: int,
    repeat_params: BinaryRepeatParams,
    is_set_mask: bool = True,
) -> None:
    tensors = _operands(dst, src0, src1)
    if not is_set_mask:
        program.warn(
            "mask-ignored",
            "`select` uses its own `mask` argument even with is_set_mask=False",
            "pass the mask, or use a form of `select` that has no mask argument",
        )
    tail = masked(program, _width(dst), mask, repeat_times), binary_strides(repeat_params)[: len(tensors)]
    _load_and_select(program, tensors, sel_mask, src1, sel_mode, tail)


def _with_preset_scalar(
    program: Program,
    dst: Tensor,
    sel_mask: LocalTensor,
    src0: LocalTensor,
    repeat_times: int,
    repeat_params: BinaryRepeatParams,
) -> None:
    tensors = _operands(dst, src0, None)
    tail = masked(program, _width(dst), 0, repeat_times, False), binary_strides(repeat_params)[:2]
    _issue(program, tensors, _bits(sel_mask), SelMode.VSEL_TENSOR_SCALAR_MODE, tail)


def _with_preset_bits(
    program: Program,
    dst: Tensor,
    src0: LocalTensor,
    src1: LocalTensor,
    repeat_times: int,
    repeat_params: BinaryRepeatParams,
    sel_mode: SelMode,
) -> None:
    tensors = _operands(dst, src0, src1)
    _check_mode(sel_mode, src1)
    tail = masked(program, _width(dst), 0, repeat_times, False), binary_strides(repeat_params)
    _issue(program, tensors, None, sel_mode, tail)


def _width(dst: Tensor) -> int:
    return REPEAT // dst.dtype.size


def _operands(dst: Tensor, src0: Tensor, src1: object) -> list[Tensor]:
    require_types("select", (dst.dtype,), FLOATS)
    sources = [operand(src0, "select", "src0")]
    if isinstance(src1, Tensor):
        sources.append(operand(src1, "select", "src1"))
    for source in sources:
        same_type("select", dst, source)
    return [dst, *sources]


def _bits(sel_mask: Tensor) -> Tensor:
    if not operand(sel_mask, "select", "sel_mask").dtype.is_unsigned():
        raise Fault(
            "dtype",
            f"`sel_mask` of `select` is {sel_mask.dtype}, and must be unsigned: it holds a bit for each element",
            "pass sel_mask.reinterpret_cast(asc.uint8)",
        )
    return sel_mask


def _check_mode(mode: SelMode, src1: object) -> None:
    is_tensor = isinstance(src1, Tensor)
    if is_tensor == (mode is SelMode.VSEL_TENSOR_SCALAR_MODE):
        raise Fault(
            "bad-value",
            f"`src1` of `select` is a {'tensor' if is_tensor else 'number'}, which {mode.name} does not take",
            f"use {'VSEL_TENSOR_TENSOR_MODE' if is_tensor else 'VSEL_TENSOR_SCALAR_MODE'}",
        )


def _load_and_select(
    program: Program, tensors: list[Tensor], sel_mask: Tensor, src1: object, mode: SelMode, tail: Tail
) -> None:
    """The register takes the bits themselves, the scalar or the address of the bits. The last two pass through UB."""
    _check_mode(mode, src1)
    bits, lanes, dtype = _bits(sel_mask), tail[0], tensors[0].dtype
    if not lanes.elements:
        return
    if mode is SelMode.VSEL_CMPMASK_SPR:
        source, used = bits, bytes_of_bits(next(lanes.one_by_one()))
    elif mode is SelMode.VSEL_TENSOR_SCALAR_MODE:
        source, used = _stage(program, mode, scalar(program, src1, dtype), dtype), REGISTER_BYTES
    else:
        source, used = _stage(program, mode, bits.address, uint32), REGISTER_BYTES
    program.issue(SetCompareRegister(program.state(CompareRegister).renewed(), source, used))
    order(program, Pipe.V, Pipe.V)
    program.registers.mask_written = True
    _issue(program, tensors, bits, mode, tail)


def _stage(program: Program, mode: SelMode, value: float, dtype: DataType) -> Tensor:
    scratch = reserved_scratch(program, f"`select` in {mode.name}", dtype)
    lanes = leading(_STAGED_ELEMENTS, REPEAT // dtype.size)
    issue_elementwise(program, "duplicate", lambda: np.array(value, dtype.numpy), [scratch], (lanes, None))
    order(program, Pipe.V, Pipe.V)
    return scratch


def _issue(program: Program, tensors: list[Tensor], bits: Tensor | None, mode: SelMode, tail: Tail) -> None:
    lanes, strides = tail
    if lanes.elements:
        register = program.state(CompareRegister).read_by(program, "select")
        work = Select(lanes, tensors, strides, register, bits, mode is SelMode.VSEL_CMPMASK_SPR)
        send_elementwise(program, work, len(tensors) - 1)
