"""Refusing the calls that the chip of a launch has no instruction for."""

from npuemu.asc.program import Program
from npuemu.errors import UnsupportedError

ON_950 = "it needs an Ascend 950, so launch with --chip Ascend950"


def require(program: Program, feature: str, what: str, instead: str = ON_950) -> None:
    """`feature` is one of a chip's `features`, which its architecture's file lists."""
    if feature not in program.chip.features:
        raise UnsupportedError(f"{program.chip.name} has no {what}; {instead}")
