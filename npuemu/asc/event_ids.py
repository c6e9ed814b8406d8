"""The event ids that a TPipe hands out, to queues and to the kernel alike."""

from collections import Counter, defaultdict
from typing import TYPE_CHECKING, NoReturn

from npuemu.asc.enums import AnyPosition, HardEvent
from npuemu.errors import Fault
from npuemu.isa.instruction import FLAG_IDS

if TYPE_CHECKING:
    from npuemu.asc.queues import Slot


class EventIds:
    def __init__(self) -> None:
        self.holders: defaultdict[HardEvent, list[int | None]] = defaultdict(lambda: [None] * FLAG_IDS)
        """For each id of an event, the site that took it."""
        self.held: defaultdict[AnyPosition, dict[Slot, None]] = defaultdict(dict)
        """The buffers in use at each position. Each will need an id of the position's events."""

    def lowest(self, event: HardEvent) -> int:
        holders = self.holders[event]
        try:
            return holders.index(None)
        except ValueError:
            raise Fault(
                "out-of-events",
                f"all {FLAG_IDS} ids of {event.name} are taken",
                f"use at most {FLAG_IDS} queue buffers at one position, slicing larger ones if need be; "
                "free_all_event and release_event_id give ids back",
                related=tuple((site, f"holds id {i}") for i, site in enumerate(holders) if site is not None),
            ) from None

    def take(self, event: HardEvent, site: int) -> int:
        holders = self.holders[event]
        event_id = holders.index(None) if holders[-1] is None else self.lowest(event)
        holders[event_id] = site
        return event_id

    def release(self, event: HardEvent, event_id: int) -> None:
        self.holders[event][event_id] = None

    def refuse_buffer(self, position: AnyPosition) -> NoReturn:
        holders = Counter((other.allocated_at, other.owner._name) for other in self.held[position])
        raise Fault(
            "too-many-buffers",
            f"{FLAG_IDS + 1} tensors are held at {position.name}, and this chip's limit is {FLAG_IDS}",
            "use fewer, larger buffers, and slice them",
            related=tuple((site, f"holds {count} of {name}") for (site, name), count in holders.items()),
        )
