"""Which bits of an instruction's result depend on some bits of its operands.

The instruction is tried with two other patterns in their place, and the results are compared. So this follows
masks, layouts and data-dependent addresses for every instruction, while knowing none of them.
"""

import numpy as np

from npuemu.errors import Fault
from npuemu.isa.comparison import Compare
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import Array
from npuemu.isa.span import Span

_PATTERNS = (0x7B, 0x84)
"""Complements; as floats of any width, one is large and positive and the other small and negative."""


def dependent_bits(work: Instruction, suspects: list[tuple[Span, Array]]) -> list[Array]:
    """Run the instruction, and return the dependent bits of each span that it writes."""
    if isinstance(work, Compare):
        return [_compared_lanes(work, suspects)]
    trials = [_trial(work, suspects, pattern) for pattern in _PATTERNS]
    work.execute()
    changed = []
    for i, span in enumerate(work.writes):
        result, bits = span.read(), np.zeros(span.nbytes, np.uint8)
        for trial in trials:
            bits |= 0xFF if trial is None else trial[i] ^ result
        changed.append(bits)
    return changed


def _compared_lanes(work: Compare, suspects: list[tuple[Span, Array]]) -> Array:
    """No two patterns flip every comparison, so a result's bit depends on any suspect bit of its lane."""
    raw = np.dtype(f"u{work.element_size}")
    before = [(span, span.read().copy()) for span, _ in suspects]
    lanes = np.array([place.read(raw) for place in work.places])
    for (span, data), (_, bits) in zip(before, suspects, strict=True):
        span.write(data ^ bits)
    flipped = np.array([place.read(raw) for place in work.places])
    for span, data in before:
        span.write(data)
    work.execute()
    return np.packbits((lanes != flipped).any(axis=0), bitorder="little")


def _trial(work: Instruction, suspects: list[tuple[Span, Array]], pattern: int) -> list[Array] | None:
    """What the instruction writes, or None if it faults. Memory is restored."""
    before = [(span, span.read().copy()) for span in (*(span for span, _ in suspects), *work.writes)]
    try:
        for (span, data), (_, bits) in zip(before, suspects, strict=False):
            span.write(data & ~bits | pattern & bits)
        work.execute()
        return [span.read().copy() for span in work.writes]
    except Fault:
        return None
    finally:
        for span, data in before:
            span.write(data)
