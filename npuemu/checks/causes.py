"""Telling the conflicts that need a mend of their own from those that follow from another."""

from npuemu.checks.accesses import Access


def root_causes(conflicts: list[tuple[Access, Access]]) -> list[tuple[Access, Access]]:
    """`conflicts` pairs each unordered earlier access with an access of the instruction being issued."""
    kept = [(other, own) for other, own in conflicts if not (_is_signal(other, own) or _freed(other) or _freed(own))]
    certain = [other for other, own in kept if other.order is own.order and not (_is_bound(other) or _is_bound(own))]
    return [(other, own) for other, own in kept if not any(_precedes(other, last) for last in certain)]


def _precedes(access: Access, last: Access) -> bool:
    """Whether the flag that `last` lacks would order `access` too."""
    pipe = access.work.pipe
    return access.order is last.order and pipe is not last.work.pipe and access.issued <= last.clock[pipe]


def _is_signal(other: Access, own: Access) -> bool:
    """Whether it is a store that another core's poll has seen, and so is known to be complete."""
    return other.work.polls and other.writes and other.order is not own.order


def _freed(access: Access) -> bool:
    """Whether it has been reported as a use after free."""
    slot = access.span.tensor.slot
    return slot is not None and access.work.site in slot.misused_at


def _is_bound(access: Access) -> bool:
    return access.span is access.work.loose
