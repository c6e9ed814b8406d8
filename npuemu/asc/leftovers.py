"""What a kernel leaves behind on its core, and what it assumes that the last one left."""

from npuemu.asc.automatic import note_cube_calls
from npuemu.asc.program import Program
from npuemu.asc.registers import FULL_MASK
from npuemu.isa.hardware import CoreKind

_RESTORE_MASK = "call set_mask_norm() and reset_mask() before the kernel ends"


def report_leftovers(program: Program) -> None:
    _report_flags(program)
    if program.kernel.inserts_sync and program.kind is CoreKind.CUBE and not program.core.run.block:
        note_cube_calls(program)
    registers, sites = program.registers, program.kernel.sites
    if registers.atomic:
        stores = registers.atomic_stores.items()
        program.warn(
            "atomics-left-on",
            f"atomic {registers.atomic} is still on when the kernel ends: every store since it was set has combined "
            "with GM instead of overwriting it",
            "call set_atomic_none() after the last store that should be atomic",
            [
                (registers.atomic_site, "switched on here"),
                *((site, f"this store to `{name}` was an atomic {registers.atomic}") for site, name in stores),
            ],
        )
    left = program.core.left_behind
    if registers.mask_site >= 0 or registers.is_reset:
        left.pop("mask", None)
    if registers.counter_mode:
        state = f"counter mode, with the value {registers.mask & 2**32 - 1}"
        left["mask"] = program.kernel.name, f"it in {state}", sites[registers.mode_site]
        program.warn(
            "mask-left-set",
            f"the mask register is left in {state}; "
            "the default, on which the next kernel may rely, is normal mode with every bit set",
            _RESTORE_MASK,
            [(registers.mode_site, "counter mode is set here")],
        )
    elif registers.mask != FULL_MASK and registers.mask_site >= 0:
        left["mask"] = program.kernel.name, f"{registers.mask:#x} there", sites[registers.mask_site]


def report_inherited_mask(program: Program) -> None:
    """The running call takes the mask as it is, and this kernel has neither set nor reset it."""
    if left := program.core.left_behind.get("mask"):
        kernel, state, site = left
        program.warn(
            "mask-left-set",
            f"this call uses the mask register without setting it, and `{kernel}` left {state}; "
            "npuemu goes on with the default, normal mode with every bit set",
            f"start this kernel with TPipe() or init_soc_state(), or in `{kernel}` {_RESTORE_MASK}",
            [(program.site(), ""), (program.kernel.sites.number(site), "left from here")],
        )


def _report_flags(program: Program) -> None:
    if any(tally.unmatched < 0 for tally in program.tallies.values()):
        return  # the core is about to hang, and the report of that covers these
    for flag, tally in program.tallies.items():
        if tally.unmatched and tally.site not in program.leaked_at:
            program.warn(
                "flag-left-set",
                f"{flag} is still set when the kernel ends, and can release a wait of the next kernel early",
                "wait for it before the kernel ends, or remove the set",
                [(tally.site, "")],
            )
