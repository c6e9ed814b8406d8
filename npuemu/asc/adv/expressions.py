"""Formulas over tensors. Arithmetic on a `Value` records vector instructions, and `evaluate` issues them.

Choices are made with bit masks rather than `compare` and `select`, which work on whole repeats and need 8 KiB of UB.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import count as counter
from typing import Any

from npuemu.asc import arithmetic, elementwise
from npuemu.asc.adv.scratch import Extent, Scratch, expansion
from npuemu.asc.enums import RoundMode
from npuemu.asc.program import Program
from npuemu.asc.tensors import LocalTensor
from npuemu.isa.dtypes import DataType, int32, uint16, uint32
from npuemu.isa.hardware import BLOCK, REPEAT, round_up

_SERIALS = counter()


@dataclass(eq=False, slots=True)
class _Step:
    """`call(result, *sources, *constants, count)`, where `result` is of `dtype`."""

    call: Callable[..., None]
    dtype: DataType
    sources: tuple["Value", ...]
    constants: tuple[Any, ...]
    serial: int = field(default_factory=_SERIALS.__next__)


class Value:
    """One element for each of the call's: those of a tensor, or the result of an instruction."""

    __slots__ = ("dtype", "origin")

    def __init__(self, origin: LocalTensor | _Step, dtype: DataType | None = None) -> None:
        self.origin = origin
        self.dtype = dtype or origin.dtype

    def view(self, dtype: DataType) -> "Value":
        """The same bits as another type of that width."""
        return Value(self.origin, dtype)

    def cast(self, dtype: DataType, mode: RoundMode = RoundMode.CAST_NONE) -> "Value":
        if dtype is self.dtype and mode is RoundMode.CAST_NONE:
            return self
        return Value(_Step(elementwise.cast, dtype, (self,), (mode,)))

    def __add__(self, other: "Value | float") -> "Value":
        return apply(arithmetic.add if isinstance(other, Value) else arithmetic.adds, self, other)

    def __mul__(self, other: "Value | float") -> "Value":
        return apply(arithmetic.mul if isinstance(other, Value) else arithmetic.muls, self, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __sub__(self, other: "Value | float") -> "Value":
        return apply(arithmetic.sub, self, other) if isinstance(other, Value) else self + (0 - other)

    def __rsub__(self, other: float) -> "Value":
        return -self + other

    def __neg__(self) -> "Value":
        return self * -1

    def __truediv__(self, other: "Value") -> "Value":
        return apply(arithmetic.div, self, other)

    def __rtruediv__(self, other: float) -> "Value":
        """By `div`, because `reciprocal` is coarse on a chip."""
        return Value(_Step(elementwise.duplicate, self.dtype, (), (other,))) / self

    def __abs__(self) -> "Value":
        return apply(arithmetic.abs, self)

    def __and__(self, other: "Value") -> "Value":
        return apply(_AND, self, other)

    def __or__(self, other: "Value") -> "Value":
        return apply(_OR, self, other)

    def __invert__(self) -> "Value":
        return apply(_NOT, self)

    def __lshift__(self, bits: int) -> "Value":
        return apply(arithmetic.shift_left, self.view(uint32), bits).view(int32)

    def __rshift__(self, bits: int) -> "Value":
        """It repeats the sign bit, unless the type is unsigned."""
        return apply(arithmetic.shift_right, self, bits)

    def __lt__(self, limit: float) -> "Value":
        """A mask: all ones where it holds, and zero where not. For NaN it may be either."""
        return (self - limit).view(int32) >> 31


def apply(call: Callable[..., None], first: Value, *others: Value | float) -> Value:
    """The result of an elementwise call whose destination has the type of its first source."""
    sources = (first, *(other for other in others if isinstance(other, Value)))
    return Value(_Step(call, first.dtype, sources, others[len(sources) - 1 :]))


def _on_bits(call: Callable[..., None]) -> Callable[..., None]:
    """The bitwise instructions take only 16-bit integers, so they see a wider element as two."""

    def issue(*arguments: Any) -> None:
        *tensors, count = arguments
        call(*(tensor.reinterpret_cast(uint16) for tensor in tensors), count * tensors[0].dtype.size // 2)

    return issue


_AND = _on_bits(arithmetic.bitwise_and)
_OR = _on_bits(arithmetic.bitwise_or)
_NOT = _on_bits(arithmetic.bitwise_not)


def exp(x: Value) -> Value:
    return apply(arithmetic.exp, x)


def ln(x: Value) -> Value:
    return apply(arithmetic.ln, x)


def sqrt(x: Value) -> Value:
    return apply(arithmetic.sqrt, x)


def at_most(x: Value, limit: float) -> Value:
    return apply(arithmetic.mins, x, limit)


def at_least(x: Value, limit: float) -> Value:
    return apply(arithmetic.maxs, x, limit)


def within(x: Value, limit: float) -> Value:
    return at_least(at_most(x, limit), -limit)


def rounded(x: Value, mode: RoundMode = RoundMode.CAST_RINT) -> Value:
    return x.cast(x.dtype, mode)


def nonzero(x: Value) -> Value:
    """A mask, which is set for NaN too."""
    return -abs(x).view(int32) >> 31


def where(mask: Value, chosen: Value, other: Value) -> Value:
    """Integer arithmetic on the bits wraps, so this is exact whatever they are."""
    bits = other.view(int32)
    return (bits + ((chosen.view(int32) - bits) & mask)).view(other.dtype)


def with_sign_of(x: Value, magnitude: Value) -> Value:
    return magnitude | (x.view(int32) >> 31 << 31)


def polynomial(x: Value, coefficients: tuple[float, ...]) -> Value:
    """By Horner's rule. There are two coefficients or more, and the constant is first."""
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total = total * x + coefficient
    return total


def evaluate(
    program: Program,
    call: str,
    dst: LocalTensor,
    result: Value,
    count: int,
    temp_buffer: LocalTensor | None,
    operands: Mapping[str, Extent],
) -> None:
    """Store `count` elements of `result` in `dst`, in chunks as long as the scratch allows.

    Only a chunk's last instruction writes `dst`, and none touches an element past `count`.
    """
    *steps, last = every = _steps_of(result)
    slot_of = _assign_slots(every)
    slots = len(set(slot_of.values()))
    size = max((step.dtype.size for step in steps), default=0)
    tensors = [
        dst,
        *(value.origin for step in every for value in step.sources if isinstance(value.origin, LocalTensor)),
    ]
    least = BLOCK // min(tensor.dtype.size for tensor in tensors)  # every chunk of an operand starts on a block
    scratch = Scratch(program, call, temp_buffer, slots * size * least, operands)
    chunk = round_up(count, least)
    if slots * size * chunk > scratch.nbytes:
        chunk = scratch.nbytes // (slots * size)
        chunk -= chunk % (REPEAT // size if chunk > REPEAT // size else least)
    homes = [scratch.take(uint16, chunk * size // 2) for _ in range(slots)]

    def place(value: Value, start: int) -> LocalTensor:
        origin = value.origin
        tensor = homes[slot_of[origin]] if isinstance(origin, _Step) else origin[start:]
        return tensor.reinterpret_cast(value.dtype)

    with expansion(program):
        for start in range(0, count, chunk or 1):
            for step in every:
                target = dst[start:].reinterpret_cast(step.dtype) if step is last else place(Value(step), start)
                sources = (place(source, start) for source in step.sources)
                step.call(target, *sources, *step.constants, min(chunk, count - start))


def _steps_of(result: Value) -> list[_Step]:
    """In the order in which the formula made them."""
    steps: set[_Step] = set()
    pending = [result]
    while pending:
        origin = pending.pop().origin
        if isinstance(origin, _Step) and origin not in steps:
            steps.add(origin)
            pending += origin.sources
    return sorted(steps, key=lambda step: step.serial)


def _assign_slots(steps: list[_Step]) -> dict[_Step, int]:
    """A slot of scratch for each step but the last. It is used again once its value has been read for the last time."""
    last_reader = {source.origin: step for step in steps for source in step.sources}
    slot_of: dict[_Step, int] = {}
    live: set[_Step] = set()
    for step in steps[:-1]:
        dying = {held for held in live if last_reader[held] is step}
        # An instruction may overwrite a source only lane for lane, and so only one of the same width.
        taken = {slot_of[held] for held in live if held not in dying or held.dtype.size != step.dtype.size}
        slot_of[step] = next(slot for slot in counter() if slot not in taken)
        live = live - dying | {step}
    return slot_of
