"""The parts of an AI core, by the hardware's names."""

from enum import IntEnum, StrEnum

BLOCK = 32
"""Bytes in a block, the unit of UB and L1 addressing."""
REPEAT = 256
"""Bytes that a vector instruction handles at a time."""
FRACTAL = 512
"""Bytes in a fractal of L0A or L0B."""


class Pipe(IntEnum):
    S = 0
    MTE2 = 1
    MTE1 = 2
    V = 3
    M = 4
    FIX = 5
    MTE3 = 6


class Space(StrEnum):
    GM = "GM"
    UB = "UB"
    L1 = "L1"
    L0A = "L0A"
    L0B = "L0B"
    L0C = "L0C"
    BIAS_TABLE = "bias table"
    FIXPIPE_BUFFER = "Fixpipe buffer"


class CoreKind(StrEnum):
    VECTOR = "vector"
    CUBE = "cube"


PIPES = {
    CoreKind.VECTOR: (Pipe.S, Pipe.MTE2, Pipe.V, Pipe.MTE3),
    CoreKind.CUBE: (Pipe.S, Pipe.MTE2, Pipe.MTE1, Pipe.M, Pipe.FIX, Pipe.MTE3),
}
"""The pipes of each kind of core, in the order in which data flows through them."""

ALIGNMENT = {
    Space.GM: 1,
    Space.UB: 32,
    Space.L1: 32,
    Space.L0A: 512,
    Space.L0B: 512,
    Space.L0C: 64,
    Space.BIAS_TABLE: 64,
    Space.FIXPIPE_BUFFER: 128,
}


def ceil_div(value: int, unit: int) -> int:
    return -(-value // unit)


def round_up(value: int, unit: int) -> int:
    return -(-value // unit) * unit
