"""The check that every copy starts with: whether the chip has its path, and whether this core does."""

from collections.abc import Collection
from typing import Any, NoReturn

from npuemu.asc.arguments import bound, operand
from npuemu.asc.features import ON_950
from npuemu.asc.program import Program
from npuemu.chips import Chip
from npuemu.errors import Fault, UnsupportedError
from npuemu.isa.hardware import Space
from npuemu.isa.transfer import PATH_NAMES
from npuemu.timing.core import path_rates

UB_TO_L1 = (
    "on Atlas A2 a copy from UB to L1 goes through GM and is finished by the cube core; "
    "store to a GM workspace, signal with cross_core_set_flag, and load from there"
)
_DETOURS = {
    (Space.GM, Space.L0A): "copy to L1, and load from there",
    (Space.GM, Space.L0B): "copy to L1, and load from there",
    (Space.L1, Space.GM): "go through UB, with asc.ext.data_copy_l1_to_ub",
}
_OWN_CALLS = {(Space.L1, Space.UB): "data_copy_l1_to_ub", (Space.L0C, Space.UB): "fixpipe_to_ub"}


def runs_here(program: Program, call: str, dst: Any, src: Any, paths: Collection[tuple[Space, Space]]) -> bool:
    """Check the two ends of a copy against the `paths` that it has. False if it is for the other kind of core."""
    try:
        source, target = src.memory, dst.memory
    except AttributeError:
        source, target = bound(src, call, "src").memory, bound(dst, call, "dst").memory
    path = source.space, target.space
    if path not in paths or PATH_NAMES[path] not in program.chip.bytes_per_cycle:
        _refuse(program.chip, call, path, paths)
    kind = (target if source.is_global else source).core_kind
    if kind is not program.kind and program.skips(call, kind):
        return False
    if src.address % source.alignment or dst.address % target.alignment:
        operand(src, call, "src", source.space)
        operand(dst, call, "dst", target.space)
    return True


def _refuse(chip: Chip, call: str, path: tuple[Space, Space], paths: Collection[tuple[Space, Space]]) -> NoReturn:
    present, route = path_rates(chip), f"from {path[0]} to {path[1]}"
    if path == (Space.UB, Space.L1) and call.startswith("data_copy"):
        reason = "from UB to L1 it takes a count or DataCopyParams" if path in present else UB_TO_L1
        raise UnsupportedError(f"npuemu does not emulate this `{call}`: {reason}")
    if path in paths:
        raise UnsupportedError(f"{chip.name} has no path {route}; {_DETOURS.get(path, ON_950)}")
    fix = f"it goes {', '.join(sorted(f'from {a} to {b}' for a, b in paths if (a, b) in present))}"
    if path in present and path in _OWN_CALLS:
        fix = f"use asc.ext.{_OWN_CALLS[path]}"
    raise Fault("wrong-memory", f"this form of `{call}` has no path {route}", fix)
