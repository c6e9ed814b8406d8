"""Calls that reduce a whole tensor to one result: passes of the vector unit, which the scalar unit finishes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from npuemu.asc.arguments import element_type, field, operand, overloaded, require_types, same_type
from npuemu.asc.enums import ReduceOrder
from npuemu.asc.flags import await_results, order
from npuemu.asc.masks import MAX_REPEATS, Mask, charge_mask, counted, masked
from npuemu.asc.program import Program, running
from npuemu.asc.reductions import FLOATS, MAX_STRIDE, issue_reduction, rule_of
from npuemu.asc.scalars import PlainValue, Runtime
from npuemu.asc.tensors import LocalTensor
from npuemu.errors import Fault
from npuemu.isa.dtypes import DataType
from npuemu.isa.hardware import BLOCK, REPEAT, CoreKind, Pipe, round_up
from npuemu.isa.lanes import Lanes, leading
from npuemu.isa.reduction import Reduction, RunningSum
from npuemu.isa.scalar import ScalarLoad, ScalarStore
from npuemu.isa.span import Span

__all__ = ["reduce_max", "reduce_min", "reduce_sum"]

Bits: TypeAlias = int | None
"""An element as an unsigned integer, or None where a timing-only launch does not know it."""

_EVEN_LANES = int("01" * 64, 2)
_DENSE = REPEAT // BLOCK


def reduce_sum(dst: LocalTensor, src: LocalTensor, shared_tmp_buffer: LocalTensor, *args: Any, **kwargs: Any) -> None:
    """dst[0] is the sum of `count` elements, or of those of `mask, repeat_time, src_rep_stride`.

    Each repeat is added as a tree. With a count, the repeats are then added in turn, and the scratch buffer
    is not used. With a mask they are added as a tree too, in one scratch element for each repeat.
    """
    if call := _checked("sum", dst, src, shared_tmp_buffer):
        overloaded("reduce_sum", (_sum_by_count, _sum_by_mask), (call,), args, kwargs)


def reduce_max(dst: LocalTensor, src: LocalTensor, shared_tmp_buffer: LocalTensor, *args: Any, **kwargs: Any) -> None:
    """dst[0] is the greatest of `count` elements, or of those of `mask, repeat_time, src_rep_stride`.

    With a last argument `cal_index`, dst[1] holds the bits of its first offset in `src`. The scratch buffer
    takes two elements for each repeat; with an index, each further pass takes blocks of its own.
    """
    if call := _checked("max", dst, src, shared_tmp_buffer):
        overloaded("reduce_max", (_extreme_by_count, _extreme_by_mask), (call,), args, kwargs)


def reduce_min(dst: LocalTensor, src: LocalTensor, shared_tmp_buffer: LocalTensor, *args: Any, **kwargs: Any) -> None:
    """As `reduce_max`, for the least element."""
    if call := _checked("min", dst, src, shared_tmp_buffer):
        overloaded("reduce_min", (_extreme_by_count, _extreme_by_mask), (call,), args, kwargs)


@dataclass
class _Accumulator:
    sum: RunningSum | None = None


def get_reduce_repeat_sum_spr(dtype: DataType) -> Runtime:
    """The result of the last `reduce_sum` by count, from the register in which it was added up."""
    program, name = running.get(), "get_reduce_repeat_sum_spr"
    require_types(name, (element_type(dtype, f"the argument of {name}"),), FLOATS)
    if program.skips(name, CoreKind.VECTOR):
        return PlainValue(0.0, dtype)
    if (work := program.state(_Accumulator).sum) is None:
        raise Fault(
            "bad-value", f"`{name}` reads a register that nothing has set", "call reduce_sum with a count first"
        )
    if work.src.dtype is not dtype:
        raise Fault("dtype", f"`{name}` reads a sum of {work.src.dtype} as {dtype}", "give it the type of the sum")
    program.core.clock += program.chip.issue_cycles
    if work.total is None:
        return PlainValue(None, dtype)
    return PlainValue(np.array(work.total, f"u{dtype.size}").view(dtype.numpy).item(), dtype)


class _Call(NamedTuple):
    """The operands of one call, and the steps that its forms are made of."""

    program: Program
    kind: str
    dst: LocalTensor
    src: LocalTensor
    scratch: LocalTensor

    @property
    def width(self) -> int:
        return REPEAT // self.src.dtype.size

    def selected(self, mask: Mask, repeats: int) -> Lanes:
        """The lanes of a mask form, which may have more repeats than an instruction."""
        lanes = masked(self.program, self.width, mask, 1)
        if self.program.registers.counter_mode:
            return lanes
        repeats = field(repeats, "`repeat_time`")
        if repeats > MAX_REPEATS:
            self.program.warn(
                "portability",
                f"pyasc narrows `repeat_time` of `reduce_{self.kind}` to 8 bits, so {repeats} would not reach a chip",
                "give a count instead of a mask, or reduce at most 255 repeats at a time",
                severity="note",
            )
        return lanes._replace(repeats=repeats)

    def reduce(self, dst: LocalTensor, src: LocalTensor, lanes: Lanes, stride: int = _DENSE) -> None:
        """One pass, which leaves a sum, or a value and its lane, for each repeat."""
        name, registers = f"whole_reduce_{self.kind}", self.program.registers
        rule = rule_of(name, src.dtype.size, ReduceOrder.ORDER_VALUE_INDEX)
        pieces: Iterable[Lanes] = [lanes]
        if not lanes.tail:
            firsts = range(lanes.first, lanes.first + lanes.repeats, MAX_REPEATS)
            pieces = (Lanes(lanes.width, lanes.mask, min(MAX_REPEATS, firsts.stop - i), 0, i) for i in firsts)
        for piece in pieces:
            registers.mask_written = True
            if not registers.counter_mode:
                registers.mask = piece.mask
            issue_reduction(self.program, Reduction(name, rule, piece, dst, 1, src, (1, stride)))

    def barrier(self) -> None:
        order(self.program, Pipe.V, Pipe.V)

    def load(self, tensor: LocalTensor, index: Bits, among: int = 0) -> Bits:
        """An index that depends on data lies `among` so many elements, and they are the footprint."""
        load = ScalarLoad(_as_bits(tensor), index or 0)
        if among:
            load.reads = (Span(tensor, among * tensor.dtype.size),)
        self.program.issue(load)
        return None if index is None or load.value is None else int(load.value)

    def store(self, tensor: LocalTensor, index: int, value: Bits) -> None:
        bits = _as_bits(tensor)
        self.program.has_unknown_operand = value is None
        self.program.issue(ScalarStore(bits, index, (value or 0) & bits.dtype.high))

    def deliver(self, *results: Bits) -> None:
        """Store the results from the scalar unit, ahead of later vector work and stores."""
        for index, value in enumerate(results):
            self.store(self.dst, index, value)
        order(self.program, Pipe.S, Pipe.V)
        order(self.program, Pipe.S, Pipe.MTE3)


def _checked(kind: str, dst: LocalTensor, src: LocalTensor, scratch: LocalTensor) -> _Call | None:
    program, name = running.get(), f"reduce_{kind}"
    if program.skips(name, CoreKind.VECTOR):
        return None
    require_types(name, (operand(src, name, "src").dtype,), FLOATS)
    same_type(name, operand(dst, name, "dst", alignment=src.dtype.size), src)
    same_type(name, operand(scratch, name, "shared_tmp_buffer", alignment=1), src)
    return _Call(program, kind, dst, src, scratch)


def _as_bits(tensor: LocalTensor) -> LocalTensor:
    return tensor.reinterpret_cast(DataType(f"uint{tensor.dtype.bitwidth}"))


def _sum_by_count(call: _Call, count: int, *, is_set_mask: bool = True) -> None:
    lanes = counted(call.program, call.width, count, is_set_mask)
    if lanes.elements:
        work = RunningSum(lanes, call.src)
        call.program.issue(charge_mask(call.program, work))
        await_results(call.program, Pipe.V)
        call.program.state(_Accumulator).sum = work
        call.deliver(work.total)


def _sum_by_mask(call: _Call, mask: Mask, repeat_time: int, src_rep_stride: int) -> None:
    scratch, stride = call.scratch, field(src_rep_stride, "`src_rep_stride`", MAX_STRIDE)
    operand(scratch, "reduce_sum", "shared_tmp_buffer")
    lanes = call.selected(mask, repeat_time)
    if not lanes.elements:
        return
    call.reduce(scratch, call.src, lanes, stride)
    sums, passes = lanes.total_repeats, 1
    while sums > 1:
        call.barrier()
        call.program.registers.counter_mode = False
        lanes = leading(sums, call.width)
        sums, passes = lanes.total_repeats, passes + 1
        if sums == 1 and passes > 2:  # a third pass writes the result itself
            call.reduce(call.dst, scratch, Lanes(call.width, (1 << lanes.elements) - 1, 1))
            return
        call.reduce(scratch, scratch, lanes)
    await_results(call.program, Pipe.V)
    call.deliver(call.load(scratch, 0))


def _extreme_by_mask(call: _Call, mask: Mask, repeat_time: int, src_rep_stride: int, cal_index: bool = False) -> None:
    stride = field(src_rep_stride, "`src_rep_stride`", MAX_STRIDE)
    _find_extreme(call, call.selected(mask, repeat_time), stride, bool(cal_index))


def _extreme_by_count(call: _Call, count: int, cal_index: bool = False) -> None:
    """The whole repeats and the short one are reduced apart, and a last pass chooses between the two."""
    program, scratch, width, indexed = call.program, call.scratch, call.width, bool(cal_index)
    lanes = counted(program, width, count)
    short = Lanes(width, (1 << lanes.tail) - 1, 1)
    if not (lanes.repeats and lanes.tail):
        _find_extreme(call, lanes if lanes.repeats else short, _DENSE, indexed)
        return
    _check_extreme(call, lanes, _DENSE, indexed)
    body = _search(call, call.src, lanes._replace(tail=0), _DENSE, indexed)
    order(program, Pipe.S, Pipe.V)
    rest = _search(call, call.src[lanes.repeats * width], short, _DENSE, indexed)
    call.store(scratch, 0, body[0])
    call.store(scratch, 1, rest[0])
    order(program, Pipe.S, Pipe.V)
    best = _search(call, scratch, Lanes(width, 0b11, 1), _DENSE, indexed)
    if indexed:
        indices: dict[Bits, Bits] = {0: body[1], 1: _scaled(program, lanes.repeats, width, rest[1])}
        best = best[0], indices.get(best[1])
    call.deliver(*best)


def _find_extreme(call: _Call, lanes: Lanes, stride: int, indexed: bool) -> None:
    if not lanes.elements:
        return
    _check_extreme(call, lanes, stride, indexed)
    if indexed and lanes.total_repeats == 1:
        call.reduce(call.dst, call.src, lanes, stride)
    else:
        call.deliver(*_search(call, call.src, lanes, stride, indexed))


def _check_extreme(call: _Call, lanes: Lanes, stride: int, indexed: bool) -> None:
    name, size = f"reduce_{call.kind}", call.src.dtype.size
    operand(call.scratch, name, "shared_tmp_buffer")
    if not indexed:
        return
    operand(call.dst, name, "dst", alignment=2 * size)
    reach = (lanes.total_repeats - 1) * stride * BLOCK // size + (lanes.tail or lanes.mask.bit_length())
    if reach > 1 << 8 * size:
        call.program.warn(
            "integer-overflow",
            f"`{name}` searches {reach} elements, but the index of a float16 has 16 bits and wraps beyond 65535",
            "search at most 65536 elements at a time",
        )


def _search(call: _Call, src: LocalTensor, lanes: Lanes, stride: int, indexed: bool) -> tuple[Bits, ...]:
    """Reduce pairs of a value and its lane until one is left. Gives the value, and its index if `indexed`."""
    width, per_block = call.width, BLOCK // src.dtype.size
    levels = [(call.scratch, lanes.total_repeats)]
    call.reduce(call.scratch, src, lanes, stride)
    while levels[-1][1] > 1:
        level, pairs = levels[-1]
        above = level[round_up(2 * pairs, per_block)] if indexed else level  # the way back needs every level
        full, rest = divmod(2 * pairs, width)
        for part in (
            Lanes(width, _EVEN_LANES & (1 << width) - 1, full),
            Lanes(width, _EVEN_LANES & (1 << rest) - 1, 1, 0, full),
        ):
            if part.elements:
                call.barrier()
                call.reduce(above, level, part)
        levels.append((above, full + (rest > 0)))
    await_results(call.program, Pipe.V)
    value = call.load(levels[-1][0], 0)
    if not indexed:
        return (value,)
    pair: Bits = 0
    for level, pairs in reversed(levels[1:]):
        lane = call.load(level, _scaled(call.program, pair, 2, 1), 2 * pairs)
        pair = _scaled(call.program, pair, width // 2, lane and lane // 2)
    lane = call.load(call.scratch, _scaled(call.program, pair, 2, 1), 2 * levels[0][1])
    return value, _scaled(call.program, pair, stride * per_block, lane)


def _scaled(program: Program, index: Bits, factor: int, offset: Bits) -> Bits:
    """`index * factor + offset` on the scalar unit."""
    program.core.clock += 2 * program.core.arithmetic_cycles
    return None if index is None or offset is None else index * factor + offset
