"""Calls of the C++ library that fill a tensor: with a progression in UB, or with one value in GM."""

from npuemu.asc import arithmetic
from npuemu.asc.adv.scratch import Scratch, expansion
from npuemu.asc.arguments import field, operand, require_types
from npuemu.asc.copies import data_copy_pad
from npuemu.asc.elementwise import duplicate
from npuemu.asc.flags import order
from npuemu.asc.masks import MAX_REPEATS
from npuemu.asc.params import DataCopyExtParams
from npuemu.asc.program import running
from npuemu.asc.scalars import PlainValue, converted
from npuemu.asc.tensors import GlobalTensor, LocalTensor
from npuemu.errors import Fault
from npuemu.isa.dtypes import float16, float32, int16, int32
from npuemu.isa.hardware import BLOCK, REPEAT, CoreKind, Pipe, Space, round_up

_PROGRESSIONS = frozenset({(int16,), (int32,), (float16,), (float32,)})


def arange(dst: LocalTensor, first_value: float, step: float, count: int) -> None:
    """dst[i] = first_value + i * step. Past one block, it writes whole blocks.

    The scalar unit stores the first block. Each further block of the first repeat, and each further repeat, is one
    `adds` on the one before, and is rounded as that is.
    """
    program, call = running.get(), "arange"
    if program.skips(call, CoreKind.VECTOR):
        return
    dtype = operand(dst, call, "dst").dtype
    require_types(call, (dtype,), _PROGRESSIONS)
    first, rise = (PlainValue(converted(number, dtype), dtype).known() for number in (first_value, step))
    total, per_block, per_repeat = field(count, "`count`"), BLOCK // dtype.size, REPEAT // dtype.size
    if rise < 0 or not total:
        raise Fault(
            "bad-value",
            f"`{call}` has a step of {rise} and a count of {total}",
            "give a step of 0 or more and a count of 1 or more; to count down, negate the result",
        )
    for index in range(min(total, per_block)):
        dst.set_value(index, converted(first + index * rise, dtype))
    order(program, Pipe.S, Pipe.V)
    end = round_up(total, per_block)
    with expansion(program):
        for length, stop in ((per_block, min(end, per_repeat)), (per_repeat, end)):
            for start in range(length, stop, length):
                amount = converted(rise * length, dtype)
                arithmetic.adds(dst[start:], dst[start - length :], amount, min(length, stop - start))


def fill_global(dst: GlobalTensor, count: int, value: float = 0) -> None:
    """Store `count` copies of `value`, from the UB that the TPipe has not handed out.

    Only later vector work of this core waits for the stores. Loads, and other cores, need a flag or a barrier.
    """
    program, call = running.get(), "fill_global"
    if program.skips(call, CoreKind.VECTOR):
        return
    size, total = operand(dst, call, "dst", Space.GM).dtype.size, field(count, "`count`", 2**63 - 1)
    if not total:
        return
    scratch = Scratch(program, call, None, BLOCK, {})
    chunk = min(total, min(scratch.nbytes, MAX_REPEATS * REPEAT) // size)
    values = scratch.take(dst.dtype, chunk)
    with expansion(program):
        duplicate(values, value, chunk)
    order(program, Pipe.V, Pipe.MTE3)
    for start in range(0, total, chunk):
        data_copy_pad(dst[start:], values, DataCopyExtParams(1, min(chunk, total - start) * size))
    order(program, Pipe.MTE3, Pipe.V)
