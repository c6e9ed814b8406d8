"""Comparisons, selection by their bits, and the 128-bit compare register that lies between them.

Bit strings hold element i in bit `i % 8` of byte `i // 8`.
"""

from collections.abc import Callable, Sequence

import numpy as np

from npuemu.errors import Fault
from npuemu.isa.hardware import REPEAT, ceil_div
from npuemu.isa.lanes import Lanes, Scattered, Strides
from npuemu.isa.memory import POISON, Array, Tensor
from npuemu.isa.span import Span
from npuemu.isa.vector import Elementwise, Streams, Vector

REGISTER_BYTES = 16


class Latched:
    """What one instruction leaves in the compare register. `bytes` is None until its effect has run."""

    def __init__(self, data: Array | None = None) -> None:
        self.bytes = data

    @classmethod
    def unwritten(cls) -> "Latched":
        return cls(np.full(REGISTER_BYTES, POISON, np.uint8))

    def read(self) -> Array:
        assert self.bytes is not None, "the vector pipe completes its instructions in order"
        return self.bytes


class _ReadsRegister(Vector):
    register: Latched
    _unknown = False

    @property
    def has_unknown_operand(self) -> bool:
        """No footprint covers the register, so a skipped effect on it is passed on here."""
        return self._unknown or self.register.bytes is None

    @has_unknown_operand.setter
    def has_unknown_operand(self, unknown: bool) -> None:
        self._unknown = unknown


class Compare(Vector):
    """A bit for each lane, to consecutive bytes of `dst` or to the register, where inactive lanes give 0."""

    def __init__(
        self,
        name: str,
        test: Callable[..., Array],
        lanes: Lanes,
        dst: Tensor | Latched,
        sources: Sequence[Tensor],
        strides: Sequence[Strides | None],
    ) -> None:
        self.name = name
        self.test = test
        self.lanes = lanes
        self.repeats = lanes.total_repeats
        self.dtype = sources[0].dtype
        self.element_size = self.dtype.size
        self.sources = tuple((t.address, t.dtype.size, steps) for t, steps in zip(sources, strides, strict=True))
        self.places = [lanes.of(*source) for source in zip(sources, strides, strict=True)]
        self.reads = tuple(span for place in self.places for span in place.spans)
        self.nbytes = self.repeats * lanes.width // 8
        self.target = dst if isinstance(dst, Latched) else Span(dst, self.nbytes)
        self.writes = () if isinstance(self.target, Latched) else (self.target,)

    def streams(self) -> Streams:
        return self.lanes, None, self.sources

    def execute(self) -> None:
        bits = self.test(*[place.read(self.dtype.numpy) for place in self.places])
        if isinstance(self.target, Latched):
            every = np.zeros(REGISTER_BYTES * 8, bool)
            every[self.lanes.positions()] = bits
            self.target.bytes = np.packbits(every, bitorder="little")
        else:
            self.target.write(np.packbits(bits, bitorder="little"))


class SetCompareRegister(Vector):
    """Loads the register. Only the first `nbytes` count as read, where it is known that no more will be used."""

    name = "set_cmp_mask"
    repeats = 1
    element_size = 4

    def __init__(self, register: Latched, src: Tensor, nbytes: int = REGISTER_BYTES) -> None:
        self.register = register
        self.source = Span(src, REGISTER_BYTES)
        self.reads = (Span(src, nbytes),)
        self.nbytes = REGISTER_BYTES

    def execute(self) -> None:
        self.register.bytes = self.source.read().copy()


class GetCompareRegister(_ReadsRegister):
    name = "get_cmp_mask"
    repeats = 1
    element_size = 4

    def __init__(self, dst: Tensor, register: Latched) -> None:
        self.register = register
        self.writes = (Span(dst, REGISTER_BYTES),)
        self.nbytes = REGISTER_BYTES

    def execute(self) -> None:
        self.writes[0].write(self.register.read())


class Select(_ReadsRegister, Elementwise):
    """The first source where a lane's bit is 1, and otherwise the second or, without one, the register's scalar.

    If `reuses_bits`, the register holds the bits of every repeat. Otherwise they run on through `bits` or,
    without that, from the address in the register, which no footprint can cover.
    """

    def __init__(
        self,
        lanes: Lanes,
        operands: Sequence[Tensor],
        strides: Sequence[Strides] | None,
        register: Latched,
        bits: Tensor | None,
        reuses_bits: bool,
    ) -> None:
        super().__init__("select", np.where, lanes, operands, strides)
        self.register = register
        self.reuses_bits = reuses_bits
        self.may_fault = bits is None
        self.bits = None if bits is None or reuses_bits else Span(bits, bytes_of_bits(lanes))
        if self.bits:
            self.reads += (self.bits,)

    def _apply(self, lanes: Lanes, places: list[Span | Scattered]) -> None:
        raw = np.dtype(f"u{REPEAT // lanes.width}")
        register, positions = self.register.read(), lanes.positions()
        if self.reuses_bits:
            packed, positions = register, positions % lanes.width
        else:
            packed = self.bits.read() if self.bits else self._bits_at(int(register.view(np.uint32)[0]))
        chosen = np.unpackbits(packed, bitorder="little")[positions]
        other = places[2].read(raw) if len(places) > 2 else register.view(raw)[0]
        places[0].write(self.formula(chosen, places[1].read(raw), other), raw)

    def _bits_at(self, address: int) -> Array:
        memory, end = self.operands[0].memory, address + bytes_of_bits(self.lanes)
        if end > memory.size or address % memory.alignment:
            raise Fault(
                "out-of-bounds" if end > memory.size else "misaligned",
                f"`select` finds {address:#x} in the compare register, which is not the address of its bits in UB",
                "in VSEL_TENSOR_TENSOR_MODE, give set_cmp_mask a tensor that holds the address, not the bits",
            )
        return memory.bytes[address:end]


def bytes_of_bits(lanes: Lanes) -> int:
    """The length of a bit string that reaches the last active lane."""
    last_repeat = lanes.tail or lanes.mask.bit_length()
    return ceil_div((lanes.total_repeats - 1) * lanes.width + last_repeat, 8)
