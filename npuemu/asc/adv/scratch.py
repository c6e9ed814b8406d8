"""What the calls of the vector library share: their scratch memory, and the ordering of their instructions."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeAlias, cast

from npuemu.asc.arguments import operand
from npuemu.asc.autosync import AutoSync
from npuemu.asc.bounds import buffer_table
from npuemu.asc.enums import TPosition
from npuemu.asc.flags import send_barrier
from npuemu.asc.pipe import pop_stack_buffer
from npuemu.asc.program import Program
from npuemu.asc.registers import FULL_MASK
from npuemu.asc.scalars import PlainValue, converted
from npuemu.asc.tensors import LocalTensor
from npuemu.errors import Fault
from npuemu.isa.dtypes import DataType, uint8
from npuemu.isa.hardware import BLOCK, Pipe, Space, round_up

Extent: TypeAlias = tuple[int, int]
"""The first byte of UB that something takes, and the byte after its last."""


def extent(tensor: LocalTensor, elements: int) -> Extent:
    return tensor.address, tensor.address + elements * tensor.dtype.size


def meet(first: Extent, second: Extent) -> bool:
    return max(first[0], second[0]) < min(first[1], second[1])


def passed_as(dtype: DataType, scalar: float) -> float:
    """A scalar argument once the call has given it a type. Its value may be one that a timing-only launch lacks."""
    return cast(float, PlainValue(converted(scalar, dtype), dtype))


@contextmanager
def expansion(program: Program) -> Iterator[None]:
    """Around the instructions of one call. It leaves the mask full and in normal mode, as the vendor's calls do.

    Without auto-sync, the call adds the V barriers that its own instructions need, and one after the last, which
    protects its scratch from the next call. What came before the call is still the kernel's to order.
    """
    registers, orders_itself = program.registers, program.auto_sync is None
    registers.counter_mode = False
    if orders_itself:
        program.auto_sync = AutoSync(program, [(Pipe.V, Pipe.V)])
    try:
        yield
    finally:
        if orders_itself:
            program.auto_sync = None
    if orders_itself:
        send_barrier(program, Pipe.V)
    registers.mask, registers.counter_mode, registers.mask_written = FULL_MASK, False, True


class Scratch:
    """At least `least` bytes for one call: `temp_buffer` if it has that many, and otherwise the free UB."""

    def __init__(
        self, program: Program, call: str, temp_buffer: LocalTensor | None, least: int, operands: Mapping[str, Extent]
    ) -> None:
        self._program, self._call, self._operands = program, call, dict(operands)
        given = 0
        if temp_buffer is not None:
            operand(temp_buffer, call, "temp_buffer")
            self._rest = temp_buffer.reinterpret_cast(uint8)
            given = max(temp_buffer.end - temp_buffer.address, 0) // BLOCK * BLOCK
        self.nbytes = given
        if given < least:
            start, end = _free_ub(program, operands.values())
            self._rest, self.nbytes = LocalTensor(uint8, TPosition.VECCALC, start), end - start
        if self.nbytes < least:
            offered = "" if temp_buffer is None else f"`temp_buffer` has {given} and "
            raise Fault(
                "memory-full",
                f"`{call}` needs at least {least} bytes of scratch, but {offered}{self.nbytes} bytes of UB are free",
                f"pass a temp_buffer of {least} bytes or more, or leave as much of UB unallocated; more is faster",
                details=buffer_table(program, Space.UB),
            )

    def take(self, dtype: DataType, elements: int) -> LocalTensor:
        """The next whole blocks."""
        tensor = self._rest.reinterpret_cast(dtype)
        self._rest = self._rest[round_up(elements * dtype.size, BLOCK) :]
        for role in [role for role, taken in self._operands.items() if meet(taken, extent(tensor, elements))]:
            del self._operands[role]
            self._program.warn(
                "overlap",
                f"`temp_buffer` of `{self._call}` overlaps `{role}`, which the call overwrites with partial results",
                "give it a buffer of its own, or shorten it with set_size",
            )
        return tensor


def _free_ub(program: Program, operands: Iterable[Extent]) -> Extent:
    """The longest stretch of what the TPipe has left that holds no tensor at a fixed address."""
    stack = pop_stack_buffer(uint8)
    buffers = [(buffer.address, buffer.end) for buffer in program.buffers.values() if buffer.space is Space.UB]
    start, gaps = stack.address, [(stack.address, stack.address)]
    for low, high in sorted([*buffers, *operands, (stack.end, stack.end)]):
        gaps.append((start, min(low, stack.end) // BLOCK * BLOCK))
        start = max(start, round_up(high, BLOCK))
    return max(gaps, key=lambda gap: gap[1] - gap[0])
