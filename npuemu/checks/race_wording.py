"""How a race is put to the user: both accesses, what they share, and what to add where."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from npuemu.checks.accesses import Access
from npuemu.checks.findings import Marks
from npuemu.checks.overlap import shared
from npuemu.checks.scene import in_pass, where
from npuemu.isa.hardware import CoreKind, Pipe
from npuemu.isa.instruction import EVENTS
from npuemu.isa.simt import ThreadBlock
from npuemu.trace.source import Site, Sites


class Circumstances(NamedTuple):
    """What can only be found out while the racing line is running."""

    name: str
    advice: str | None
    remarks: list[tuple[int, str]]


def circumstances(first: Access, later: Access) -> Circumstances:
    pipes = first.work.pipe, later.work.pipe
    if first.order is not later.order:
        waits = [(access, access.order.last_await) for access in (first, later)]
        remarks = [(wait.site, f"the last wait of {_core(by)} for another core") for by, wait in waits if wait]
        if (wait := later.order.last_await) and _has_heard(first, later):
            sites = {signal.site for signal in wait.signals if signal.pipe is not pipes[0]}
            remarks += [(site, f"this signal does not wait for {pipes[0].name}") for site in sorted(sites)]
        return Circumstances(later.order.scene.owner(later.span), None, remarks)
    remarks = [
        (barrier.site, f"this barrier orders only the work of {pipe.name}")
        for pipe, barrier in later.order.last_barrier.items()
        if first.issued < barrier.issued < later.issued and pipe in pipes and "auto-sync" not in barrier.name
    ]
    return Circumstances(_name(later), later.span.tensor.advice(*pipes), remarks)


def describe(
    earlier: Sequence[Access], later: Access, setting: Circumstances, sites: Sites, equal_bytes: bool
) -> tuple[str, str, Marks]:
    """The message, the fix and the marks."""
    first, scene = earlier[0], later.order.scene
    one_core, pipes = first.order is later.order, (first.work.pipe, later.work.pipe)
    a, b = (f"`{access.work.name}`" + ("" if one_core else f" on {_core(access)}") for access in (first, later))
    if first.writes and later.writes:
        headline = f"{a} and {b} write {setting.name} in no fixed order (write after write)"
    elif later.writes:
        headline = f"{b} may overwrite {setting.name} before {a} has read it (write after read)"
    else:
        headline = f"{b} may read {setting.name} before {a} has written it (read after write)"
    common = shared(later.span, first.span)
    scattered = f"{(common[:, 1] - common[:, 0]).sum()} bytes within " if len(common) > 1 else ""
    lines = [
        headline + (", though with equal bytes this time" if equal_bytes else ""),
        f"they share {scattered}{where(later.span, int(common[0, 0]), int(common[-1, 1]))}",
    ]
    if one_core and pipes[0] is pipes[1]:
        lines.append(f"{pipes[0].name} starts its instructions in order, but need not finish them in order")
    if one_core and scene.run.kind is CoreKind.VECTOR and not scene.auto_sync:
        helps = Pipe.S in pipes or pipes == (Pipe.V, Pipe.V)
        lines.append(
            f"this launch has auto_sync=False; the compiler's auto-sync would{' not' * (not helps)} order these"
        )
    elif one_core:
        lines.append("the compiler's auto-sync does not order these pipes")
    elif _has_heard(first, later):
        lines.append(f"{_core(later)} has waited for {_core(first)} since, but not for its {pipes[0].name}")
    elif not setting.remarks:
        lines.append("neither core has passed a barrier or a cross-core wait so far")
    listed = {access.work.site: access for access in sorted(earlier, key=lambda a: (a.issued, a.writes))}
    marks = [(access.work.site, _deed(access, sites)) for access in [*listed.values(), later]]
    if not one_core:
        marks = [mark for access in [*listed.values(), later] for mark in _own_lines(access, sites)]
        return "\n".join(lines), _mend_between_cores(first, later, sites), marks + setting.remarks
    if scene.inserts_sync and later.span.memory.is_global:
        fix = "store each byte once; insert_sync deletes the kernel's barriers, and adds none between stores to GM"
    else:
        fix = _mend(max(earlier, key=lambda access: access.issued), later, sites)
    return "\n".join(lines), f"{setting.advice}, {fix}" if setting.advice else fix, marks + setting.remarks


def _own_lines(access: Access, sites: Sites) -> Marks:
    """For a SIMT call, the lines inside its function. Of several that touch the memory, any may be the one."""
    work, deed = access.work, _deed(access, sites)
    inner = work.lines.get((access.span.memory, access.writes), set()) if isinstance(work, ThreadBlock) else set()
    return [(site, f"or here, {deed}" if k else deed) for k, site in enumerate(sorted(inner) or [work.site])]


def parted(first: Access, later: Access) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The sites that lead to each access, from the innermost function that holds both. The mend goes there."""
    a, b = ((*access.work.calls, access.work.site) for access in (first, later))
    while len(a) > 1 and len(b) > 1 and a[0] == b[0]:
        a, b = a[1:], b[1:]
    return a, b


def is_unawaited(cube: Access, asker: Access, sites: Sites) -> bool:
    """Whether `cube` serves an `iterate_all` with sync=False, and last heard from the core of `asker` before it."""
    if not 0 <= cube.order.horizon(cube.clock, asker.order, Pipe.S) < asker.issued:
        return False
    site = sites[cube.work.site]
    return ".iterate_all(" in site.text() and site.argument(2, "sync") not in (None, "True")


def _mend(first: Access, later: Access, sites: Sites) -> str:
    source, target = first.work.pipe, later.work.pipe
    if source is target:
        action = f"pipe_barrier(PipeID.PIPE_{source.name})"
    elif (source, target) in EVENTS:
        action = f"set_flag and wait_flag with HardEvent.{source.name}_{target.name}"
        if later.order.scene.has_queues:
            action += ", and an id from the TPipe's fetch_event_id"
    else:
        action = f"pipe_barrier(PipeID.PIPE_ALL), since no event leads from {source.name} to {target.name}"
    a, b = (sites[path[0]] for path in parted(first, later))
    wraps = first.work.passes != later.work.passes and a.file == b.file and a.line >= b.line
    return f"between {_line(a, b)} and {_line(b, a)}{' of a later pass' if wraps else ''}, {action}"


def _mend_between_cores(first: Access, later: Access, sites: Sites) -> str:
    if is_unawaited(first, later, sites):
        return (
            "give iterate_all wait_iterate_all=True, and call wait_iterate_all() between these lines; "
            "if the call was another vector core's, add sync_all after its wait"
        )
    if isinstance(later.work, ThreadBlock) and later.work.is_of_grid:
        return "blocks run in any order: give each elements of its own, use atomics alone, or launch twice"
    if _has_heard(first, later):
        pipe = _signalling(first).name
        return f"set the cross-core flag from PIPE_{pipe}; or, before the signal, pipe_barrier(PipeID.PIPE_ALL)"
    if first.writes and later.writes and (first.work.atomic or later.work.atomic):
        return "only atomic stores of one kind commute, so put sync_all between these"
    if first.writes and later.writes:
        return "give each core bytes of its own, with data_copy_pad for a tail; or use atomics, or sync_all between"
    return f"between these lines, sync_all, or a cross-core flag set from PIPE_{_signalling(first).name}"


def _has_heard(first: Access, later: Access) -> bool:
    """Whether the later core has waited for a signal that the first one issued after its access."""
    return later.order.horizon(later.clock, first.order, Pipe.S) >= first.issued


def _signalling(access: Access) -> Pipe:
    return Pipe.MTE3 if access.work.pipe is Pipe.S else access.work.pipe


def _name(access: Access) -> str:
    scene, span = access.order.scene, access.span
    variable, owner = scene.variable(span), scene.owner(span)
    buffer = None if span.memory.is_global else scene.buffer_at(span.memory.space, span.start)
    if buffer and buffer.copies > 1:
        owner = f"buffer {(span.start - buffer.address) // buffer.size} of {owner}"
        return f"`{variable}` ({owner})" if variable else owner
    return f"`{variable}`" if variable else owner


def _core(access: Access) -> str:
    run = access.order.scene.run
    return run.name if run.block <= run.core else f"{run.name} (block {run.block})"


def _line(site: Site, beside: Site) -> str:
    return f"line {site.line}" if site.file == beside.file else f"{os.path.basename(site.file)}:{site.line}"


def _deed(access: Access, sites: Sites) -> str:
    span, work = access.span, access.work
    verb = "reads" if not access.writes else f"stores with atomic {work.atomic} to" if work.atomic else "writes"
    caller = f", called from {_line(sites[work.calls[-1]], sites[work.site])}" if work.calls else ""
    return f"{work.pipe.name} {verb} {where(span, span.start, span.end)}{in_pass(work.passes)}{caller}"
