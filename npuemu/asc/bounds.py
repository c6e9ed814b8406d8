"""Accesses that leave their tensor, and the table of buffers that explains a full memory."""

import os
from typing import TYPE_CHECKING

from npuemu.checks.findings import aligned
from npuemu.checks.scene import in_pass, where
from npuemu.errors import Fault
from npuemu.isa.hardware import Space
from npuemu.isa.instruction import Instruction
from npuemu.isa.span import Span

if TYPE_CHECKING:
    from npuemu.asc.program import Program


def report_overrun(program: "Program", work: Instruction, span: Span, verb: str) -> None:
    """A chip survives an access past an array or a buffer, but not one past a whole on-chip memory."""
    memory, size = span.memory, span.tensor.dtype.size or 1
    if memory.is_global:
        excess = -span.start if span.start < 0 else span.end - memory.size
        where = "before the start" if span.start < 0 else "past the end"
        program.warn(
            "overrun",
            f"`{work.name}` {verb} {excess} bytes ({-(-excess // size)} elements) {where} of `{memory.name}`\n"
            f"{work.pipe.name} {verb} bytes {span.start}..{span.end}{_bursts(span, excess)}, "
            f"and `{memory.name}` has {memory.size}",
            "shorten the last tile; data_copy_pad moves lengths that are not multiples of 32 bytes",
        )
    elif span.start < 0 or span.end > memory.size:
        raise Fault(
            "out-of-bounds",
            f"`{work.name}` {verb} {memory.name} bytes {span.start}..{span.end}: "
            f"{kib(span.end)} wanted of {kib(memory.size)}",
            "work in smaller tiles, and check that counts are in elements and addresses in bytes",
            details=buffer_table(program, memory.space),
        )
    else:
        limit = span.tensor.limit
        own, neighbour = (
            program.core.scene.buffer_at(memory.space, limit - 1),
            program.core.scene.buffer_at(memory.space, limit),
        )
        name = f"`{own.name}`" if own else "its buffer"
        program.warn(
            "overrun",
            f"`{work.name}` {verb} {span.end - limit} bytes past the end of {name}"
            + (f", into `{neighbour.name}`" if neighbour and neighbour is not own else "")
            + f"\nit needs {span.end - span.start} bytes from {memory.name} {span.start:#x}, "
            f"and owns {max(limit - span.start, 0)}",
            "enlarge the buffer or shorten the count; bytes may have been confused with elements, "
            "since init_buffer counts bytes and instructions count elements",
        )


def _bursts(span: Span, excess: int) -> str:
    if not span.dims or span.start < 0:
        return ""
    return f", with {min(-(-excess // max(span.dims[-1][1], 1)), span.bursts)} of its {span.bursts} rows outside"


def report_use_after_free(program: "Program", work: Instruction, span: Span, verb: str) -> None:
    scene, slot = program.core.scene, span.tensor.slot  # type: ignore[attr-defined]
    program.warn(
        "use-after-free",
        f"`{work.name}` {verb} `{scene.variable(span) or 'a tensor'}` after it went back to {scene.owner(span)}, "
        "so the buffer's next user will not wait for this",
        "call free_tensor after the last use",
        [
            (work.site, f"{work.pipe.name} {verb} {where(span, span.start, span.end)}{in_pass(scene.passes)}"),
            (slot.allocated_at, "allocated here"),
            (slot.freed_at, "freed here"),
        ],
        "error",
    )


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
