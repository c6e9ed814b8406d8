"""Explaining cores that wait for signals which will never come."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from npuemu.checks.findings import Findings
from npuemu.checks.scene import Scene, in_pass
from npuemu.isa.hardware import CoreKind
from npuemu.isa.instruction import Await, CoreKey, Route, Signal

_MAX_NAMED = 6
FEWER_BLOCKS = "launch no more blocks than there are cores when blocks wait for each other"


class Stranded(NamedTuple):
    """The whole chip, when nothing on it could move."""

    waiting: Mapping[CoreKey, Await]
    scenes: Mapping[CoreKey, Scene]
    """Every core that started; one that finished has an `exit_site`."""
    gathered: Mapping[Route, Mapping[CoreKey, Signal]]
    """The signals that wait for other senders to join them."""
    unconsumed: Mapping[CoreKey, Sequence[Signal]]
    late_blocks: int
    """Blocks that never started, because they wait for a core to become free."""


def report_stranded(findings: Findings, chip: Stranded) -> None:
    groups: dict[tuple[int, str], list[CoreKey]] = {}
    for key, wait in chip.waiting.items():
        groups.setdefault((wait.site, str(wait.counter)), []).append(key)
    marks = [
        (site, f"{_cores(chip, keys)} here, for {counter}{in_pass(chip.waiting[keys[0]].passes)}")
        for (site, counter), keys in groups.items()
    ]
    key = next((key for key in chip.waiting if _begun(chip, key)), next(iter(chip.waiting)))
    route = _begun(chip, key)

    left: dict[int, list[CoreKey]] = {}
    for other, scene in chip.scenes.items():
        if scene.exit_site >= 0 and other not in chip.waiting and _could_signal(other, key, route, chip):
            left.setdefault(scene.exit_site, []).append(other)
    marks += [(site, f"{_cores(chip, keys, 'left')} the kernel from here") for site, keys in left.items()]

    message = f"{_cores(chip, list(chip.waiting))} for a signal from another core that will never come"
    fix = "give every cross-core wait a set on the other side, and let no two cores wait for each other first"
    if route:
        message += f"\nonly {len(chip.gathered[route])} of the {route.senders} cores that must signal have done so"
        if held := [other for other in chip.waiting if _could_signal(other, key, route, chip)]:
            message += f"\n{_cores(chip, held)} without having raised {route.counter}"
            if route.mode == 2:
                fix = "make both vector cores of the block set the flag; in mode 2 the cube core waits for the pair"
    if chip.late_blocks and route and route.mode == 0:
        message += f"\n{later_round(chip.late_blocks)}"
        fix = FEWER_BLOCKS
    elif left and route:
        fix = "make every core reach the barrier or the set, including those with no work"
    elif unconsumed := chip.unconsumed.get(key):
        marks.append((unconsumed[0].site, f"raises {unconsumed[0].route.counter}, which no wait has taken"))
        fix = "make the set and the wait use the same flag id"
    elif len(groups) > 1 and not left:
        message += "\neach side waits before it sends what the other is waiting for"
    for waiter in chip.waiting:
        findings.report("fatal", "deadlock", message, fix, marks, chip.scenes[waiter].run)


def later_round(blocks: int) -> str:
    return f"{blocks} {'block runs' if blocks == 1 else 'blocks run'} in a later round, once a core is free"


def report_unconsumed(findings: Findings, chip: Stranded) -> None:
    """Every core has finished. Only the hardware's counters, which have a limit, outlast the kernel."""
    left = [(key, signal) for key, signals in chip.unconsumed.items() for signal in signals]
    for key, signal in left:
        if signal.route.limit and key in chip.scenes:
            findings.report(
                "warning",
                "flag-left-set",
                f"{signal.route.counter} is still raised when the kernel ends, "
                "and can release a wait of the next kernel early",
                "give each set a cross_core_wait_flag on the receiving core, or remove the set",
                [(signal.site, "")],
                chip.scenes[key].run,
            )


def _begun(chip: Stranded, waiter: CoreKey) -> Route | None:
    """The route that would end a core's wait, if some of its senders have signalled."""
    begun = (route for route, came in chip.gathered.items() if came and route.counter == chip.waiting[waiter].counter)
    return next((route for route in begun if waiter in route.receivers), None)


def _could_signal(other: CoreKey, waiter: CoreKey, route: Route | None, chip: Stranded) -> bool:
    if route is None:
        return other.block == waiter.block or sum(key.block == waiter.block for key in chip.scenes) == 1
    sender = next(iter(chip.gathered[route]))
    in_reach = route.mode == 0 or other.block == sender.block
    return other.kind is sender.kind and in_reach and other not in chip.gathered[route]


def _cores(chip: Stranded, keys: Sequence[CoreKey], verb: str = "") -> str:
    parts = []
    for kind in CoreKind:
        if numbers := sorted(chip.scenes[key].run.core for key in keys if key.kind is kind):
            more = f" and {len(numbers) - _MAX_NAMED} more" if len(numbers) > _MAX_NAMED else ""
            parts.append(f"{kind} core{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:_MAX_NAMED]))}{more}")
    return f"{' and '.join(parts)} {verb or ('waits' if len(keys) == 1 else 'wait')}"
