"""How a case's figures follow from launches: from one of the whole, or as a weighted sum of smaller ones."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

from npuemu import asc
from npuemu.engine.launch import Launch

Effort: TypeAlias = Literal["full", "short"]


class Term(NamedTuple):
    """A launch, with its weight in the figures that follow the slowest core and in those that are means."""

    launch: Callable[[], Launch]
    slowest: float = 1.0
    mean: float = 1.0


class Plan(NamedTuple):
    terms: list[Term]
    scaling: str = ""
    """In words, how it departs from one launch of the whole."""
    l2_share: float = 1.0
    """The part of L2 that the launches get, so that less data meets it as the whole would."""


def whole(launch: Callable[[], Launch]) -> Plan:
    return Plan([Term(launch)])


def line(launch: Callable[[int], Launch], low: int, high: int, slowest: float, mean: float = 0) -> list[Term]:
    """Extend the line through two lengths, so that what a launch pays once is counted once.

    `slowest` is the length of the longest core's work in the whole case, and `mean` that of the average core's.
    """
    far, far_mean = ((length - low) / (high - low) for length in (slowest, mean or slowest))
    return [Term(partial(launch, low), 1 - far, 1 - far_mean), Term(partial(launch, high), far, far_mean)]


def in_gm(address: asc.GlobalAddress) -> asc.GlobalTensor:
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address)
    return tensor
