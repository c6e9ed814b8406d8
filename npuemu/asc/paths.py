"""The check that every copy starts with: whether the chip has its path, and whether this core does."""

from collections.abc import Collection
from typing import Any

from npuemu.asc.arguments import bound, operand
from npuemu.asc.program import Program
from npuemu.errors import Fault, UnsupportedError
from npuemu.isa.hardware import Space

UB_TO_L1 = (
    "on Atlas A2 a copy from UB to L1 goes through GM and is finished by the cube core; "
    "store to a GM workspace, signal with cross_core_set_flag, and load from there"
)


def runs_here(program: Program, call: str, dst: Any, src: Any, paths: Collection[tuple[Space, Space]]) -> bool:
    """Check the two ends of a copy against the `paths` that it has. False if it is for the other kind of core."""
    source, target = bound(src, call, "src").memory, bound(dst, call, "dst").memory
    path = source.space, target.space
    if path not in paths:
        if path == (Space.UB, Space.L1) and call.startswith("data_copy"):
            raise UnsupportedError(f"npuemu does not emulate this `{call}`: {UB_TO_L1}")
        raise Fault(
            "wrong-memory",
            f"this form of `{call}` has no path from {path[0]} to {path[1]}",
            f"it goes {', '.join(sorted(f'from {a} to {b}' for a, b in paths))}",
        )
    if program.skips(call, (target if source.is_global else source).core_kind):
        return False
    operand(src, call, "src", source.space)
    operand(dst, call, "dst", target.space)
    return True
