"""What a check may ask about the core on which it found something."""

from collections.abc import Callable
from dataclasses import dataclass, field

from npuemu.isa.hardware import Space
from npuemu.isa.span import Span
from npuemu.trace.record import Buffer, CoreRun


def _nowhere() -> int:
    return -1


def _unnamed(_: Span) -> str | None:
    return None


@dataclass(eq=False, slots=True)
class Scene:
    """The engine makes one for each core's run, and the front end keeps it up to date."""

    run: CoreRun
    buffers: dict[tuple[Space, int], Buffer] = field(default_factory=dict)
    passes: tuple[int, ...] = ()
    """Which pass of each enclosing loop is being issued, from 1, outermost first."""
    loops: list[tuple[int, int, int]] = field(default_factory=list)
    """For each of them that is sure to run to its end: its depth, the instructions issued before it, and its passes."""
    site: Callable[[], int] = _nowhere
    """The call that is running."""
    variable: Callable[[Span], str | None] = _unnamed
    """The name by which the running line knows the tensor that holds a span."""
    auto_sync: bool = False
    inserts_sync: bool = False
    orders_vector_work: bool = False
    """Whether the V pipe finishes each instruction before the next, as one made of register functions does."""
    has_queues: bool = False
    """Whether queues take event ids, with which a hand-picked id could collide."""
    exit_site: int = -1

    def release(self) -> None:
        """The body is over. A scene outlasts it, and must not keep the front end's state alive."""
        self.site, self.variable = _nowhere, _unnamed

    def buffer_at(self, space: Space, address: int) -> Buffer | None:
        within = (b for b in reversed(self.buffers.values()) if b.space is space and b.address <= address < b.end)
        return next(within, None)

    def owner(self, span: Span, address: int | None = None) -> str:
        """The array or the buffer that holds a span, for a message."""
        if span.memory.is_global:
            return f"`{span.memory.name}`"
        buffer = self.buffer_at(span.memory.space, span.start if address is None else address)
        return f"`{buffer.name}`" if buffer else span.memory.name


def in_pass(passes: tuple[int, ...], lead: str = ", ") -> str:
    """The loop passes as part of a phrase; those of nested loops are joined by dots."""
    return f"{lead}in loop pass {'.'.join(map(str, passes))}" if passes else ""


def where(span: Span, start: int, end: int) -> str:
    """A range of a span's memory: addresses on chip, and elements of the array in GM."""
    if not span.memory.is_global:
        return f"{span.memory.name} {start:#x}..{end:#x}"
    size = span.tensor.dtype.size or 1
    first, last = start // size, (end - 1) // size
    elements = f"element {first}" if first == last else f"elements {first}-{last}"
    return f"{elements} of `{span.memory.name}` (bytes {start}..{end})"
