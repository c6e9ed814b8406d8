"""Accesses that leave their tensor, and the table of buffers that explains a full memory."""

import math
import os
from functools import partial
from typing import TYPE_CHECKING

from npuemu.checks.findings import aligned
from npuemu.checks.scene import in_pass, where
from npuemu.errors import Fault
from npuemu.isa.hardware import Space, ceil_div
from npuemu.isa.instruction import Instruction
from npuemu.isa.rearrangement import BlockGather
from npuemu.isa.span import Span
from npuemu.isa.vector import Gather

if TYPE_CHECKING:
    from npuemu.asc.program import Program

_EARLY = "keep the offset from going negative, and treat the first tile on its own"


def report_overrun(program: "Program", work: Instruction, span: Span, verb: str) -> None:
    """A chip survives an access past an array or a buffer, but not one past a whole on-chip memory."""
    memory = span.memory
    if memory.is_global:
        _outside_array(program, work, span, verb)
    elif span.start < 0 or span.end > memory.size:
        wanted = "it starts before byte 0" if span.start < 0 else f"{kib(span.end)} wanted of {kib(memory.size)}"
        raise Fault(
            "out-of-bounds",
            f"`{work.name}` {verb} {memory.name} bytes {span.start}..{span.end}: {wanted}",
            _EARLY
            if span.start < 0
            else "work in smaller tiles, and check that counts are in elements and addresses in bytes",
            details=buffer_table(program, memory.space),
        )
    else:
        if checker := program.core.simulation.checker:
            checker.has_left_a_buffer = True
        _outside_buffer(program, work, span, verb)


def _outside_array(program: "Program", work: Instruction, span: Span, verb: str) -> None:
    memory, early = span.memory, span.start < 0
    excess = -span.start if early else span.end - memory.size
    elements = ceil_div(excess, span.tensor.dtype.size or 1)
    program.core.simulation.findings.report(
        "warning",
        "overrun",
        f"`{work.name}` {verb} {excess} bytes ({elements} element{'s' * (elements != 1)}) "
        f"{'before the start' if early else 'past the end'} of `{memory.name}`\n"
        f"{work.pipe.name} {verb} bytes {span.start}..{span.end}{_rows(program, span, excess)}, "
        f"and `{memory.name}` has {memory.size}",
        _EARLY if early else "shorten the last tile; data_copy_pad moves lengths that are not multiples of 32 bytes",
        [(work.site, in_pass(work.passes, ""))],
        program.core.run,
        key=(work.site, memory.name, early),
    )


def _rows(program: "Program", span: Span, excess: int) -> str:
    """The excess in bursts or, for one burst, in rows of the array."""
    if span.dims and span.start >= 0:
        return (
            f", with {min(ceil_div(excess, max(span.dims[-1][1], 1)), span.bursts)} of its {span.bursts} rows outside"
        )
    shape = getattr(program.kernel._given.arguments.get(span.memory.name), "shape", ())
    if span.dims or len(shape) < 2 or not span.memory.size:
        return ""
    rows, rest = divmod(excess, span.memory.size // math.prod(shape[:-1]))
    return "" if rest else f", with {rows} row{'s' * (rows != 1)} outside"


def _outside_buffer(program: "Program", work: Instruction, span: Span, verb: str) -> None:
    """A buffer that is too short fails every call that uses it, so they are all one finding."""
    scene, space, limit = program.core.scene, span.memory.space, span.tensor.limit
    first = getattr(span.tensor, "extent", (min(span.start, limit - 1),))[0]
    early = span.start < first
    own, neighbour = scene.buffer_at(space, first), scene.buffer_at(space, span.start if early else limit)
    name = f"`{own.name}`" if own else "its buffer"
    into = f", into `{neighbour.name}`" if neighbour and neighbour is not own else ""
    if early:
        message, fix = f"`{work.name}` {verb} {first - span.start} bytes before the start of {name}{into}", _EARLY
    else:
        message = f"`{work.name}` {verb} {span.end - limit} bytes past the end of {name}{into}\n"
        message += f"it needs {span.end - span.start} bytes from {span.memory.name} {span.start:#x}, "
        message += f"and owns {max(limit - span.start, 0)}"
        fix = "enlarge the buffer or shorten the count; bytes may have been confused with elements, "
        fix += "since init_buffer counts bytes and instructions count elements"
    marks = [(work.site, _deed(work, span, verb))]
    if own and own.site != work.site:
        marks.append((own.site, f"allocated here, with {own.size} bytes"))
    key = (own.site, own.name, early) if own else None
    program.core.simulation.findings.report("warning", "overrun", message, fix, marks, program.core.run, key=key)


def watch_offsets(program: "Program", work: Gather | BlockGather) -> None:
    """A gather's offsets are data, so whether they stay within its source is known only once it has run."""
    if work.source.end <= work.source.tensor.limit:  # or else the overrun has been reported at issue
        work.on_landing = (*work.on_landing, partial(_check_offsets, program, work))


def _check_offsets(program: "Program", work: Gather | BlockGather) -> None:
    source = work.source
    if (outside := work.addresses >= source.end).any():
        lane = int(outside.argmax())
        program.warn(
            "overrun",
            f"offset {lane} of `{work.name}` is {work.addresses[lane] - source.start}, "
            f"which leads past the end of {program.core.scene.owner(source)}\n"
            f"the source has {source.length} bytes from {source.memory.name} {source.start:#x}",
            "clamp the offsets to the source, or leave them out with the count; offsets count bytes",
            [(work.site, in_pass(work.passes, ""))],
        )


def report_use_after_free(program: "Program", work: Instruction, span: Span, verb: str) -> None:
    scene, slot = program.core.scene, span.tensor.slot
    if work.site not in slot.misused_at:
        slot.misused_at += (work.site,)
    name = scene.variable(span)
    program.core.simulation.findings.report(
        "error",
        "use-after-free",
        f"`{work.name}` {verb} {f'`{name}`' if name else 'a tensor'} after it went back to {scene.owner(span)}, "
        "so the buffer's next user will not wait for this",
        "call free_tensor after the last use",
        [(work.site, _deed(work, span, verb)), (slot.allocated_at, "allocated here"), (slot.freed_at, "freed here")],
        program.core.run,
        key=slot.freed_at,
    )


def _deed(work: Instruction, span: Span, verb: str) -> str:
    return f"{work.pipe.name} {verb} {where(span, span.start, span.end)}{in_pass(work.passes)}"


def buffer_table(program: "Program", space: Space) -> tuple[str, ...]:
    rows = []
    for buffer in sorted(buffer for buffer in program.buffers.values() if buffer.space is space):
        site = program.kernel.sites[buffer.site]
        rows.append(
            (
                buffer.name,
                f"{buffer.address:#x}",
                f"{buffer.copies} x {buffer.size}",
                kib(buffer.copies * buffer.size),
                f"{os.path.basename(site.file)}:{site.line}",
            )
        )
    return aligned([("buffer", "address", "bytes", "in all", "from"), *rows]) if rows else ()


def kib(nbytes: int) -> str:
    return f"{nbytes / 1024:.2f}".rstrip("0").rstrip(".") + " KiB"
