"""How what is wrong inside a function is put to the user: at its own lines, and then the kernel's."""

from collections.abc import Sequence

from npuemu.asc.ext.reg.recording import Remark
from npuemu.asc.program import Program
from npuemu.checks.scene import in_pass
from npuemu.errors import Fault
from npuemu.isa.instruction import Instruction
from npuemu.isa.register_accesses import Access
from npuemu.isa.register_order import Hazard
from npuemu.isa.register_tape import Line, Unset, Value
from npuemu.trace.source import Site


def report(program: Program, work: Instruction, remark: Remark) -> None:
    marks = [(_site(program, line), text) for line, text in remark.lines]
    program.core.simulation.findings.report(
        remark.severity,
        remark.code,
        remark.message,
        remark.fix,
        [*marks, (work.site, f"called here{in_pass(work.passes)}")],
        program.core.run,
        key=tuple(site for site, _ in marks),
    )


def report_hazards(program: Program, work: Instruction, hazards: Sequence[Hazard]) -> None:
    for earlier, later, start, end in hazards:
        a, b, place = f"`{earlier.call}`", f"`{later.call}`", f"UB {start:#x}..{end:#x}"
        if not later.is_store:
            headline = f"{b} may read {place} before {a} has written it (read after write)"
        elif earlier.is_store:
            headline = f"{a} and {b} write {place} in no fixed order (write after write)"
        else:
            headline = f"{b} may overwrite {place} before {a} has read it (write after read)"
        message = f"{headline}\na function's loads and stores run out of order, unless registers link them"
        kinds = ", ".join(f"MemType.VEC_{'STORE' if access.is_store else 'LOAD'}" for access in (earlier, later))
        again = " of a later pass" if earlier.line >= later.line and earlier.line.file == later.line.file else ""
        fix = f"between line {earlier.line.number} and line {later.line.number}{again}, local_mem_bar({kinds})"
        lines = tuple((access.line, "writes" if access.is_store else "reads") for access in (earlier, later))
        report(program, work, Remark("error", "race", message, fix, lines))


def unset_registers(values: Sequence[Value]) -> list[Remark]:
    """For registers of which something that was never written reaches a store."""
    return [
        Remark(
            "warning",
            "unset-register",
            f"a {'mask' if is_mask else 'register'} is read before this function has written it, and reaches a store",
            "give it a value first; registers keep nothing between functions, and MERGING keeps what was there",
            ((line, "read here"),),
        )
        for line, is_mask in dict.fromkeys((v.line, v.is_mask) for v in values if type(v) is Unset and v.wanted)
    ]


def leaves_ub(program: Program, access: Access, end: int) -> Fault:
    verb = "writes" if access.is_store else "reads"
    return Fault(
        "out-of-bounds",
        f"`{access.call}` {verb} up to UB byte {end}, and UB has {program.chip.ub_bytes}",
        "check the offsets and the mask; offsets and indices count elements",
        related=((_site(program, access.line), f"{verb} here"),),
    )


def _site(program: Program, line: Line) -> int:
    return program.kernel.sites.number(Site(*line))
