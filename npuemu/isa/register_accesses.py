"""The loads and stores of a register-vector function, and the routes that their bytes take."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from npuemu.isa.hardware import BLOCK, REPEAT
from npuemu.isa.memory import Array
from npuemu.isa.register_tape import EVERY, Inputs, Line, Value, lane_bytes, to_bits, to_flags

Runs: TypeAlias = tuple[tuple[int, int], ...]
"""Sorted, disjoint ranges of bytes, each a start and an end."""

_BYTES = np.arange(REPEAT)
_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


class Route:
    """Byte `lanes[i]` of a register comes from, or goes to, `offsets[i]` bytes after an address."""

    def __init__(self, offsets: Array, lanes: Array) -> None:
        self.offsets, self.lanes = offsets, lanes
        self.reach = int(offsets.max(initial=-1)) + 1
        self._runs: dict[int, Runs] = {}
        self._bits: int | None = None
        self._slices: tuple[int, int] | None = None
        """For one unbroken piece, its first offset and its first byte of the register."""

    @classmethod
    def piece(cls, offset: int, lane: int, length: int) -> "Route":
        route = cls(_BYTES[:length] + offset, _BYTES[lane : lane + length])
        route._slices = offset, lane
        return route

    @property
    def bits(self) -> int:
        """The bytes of the register that take part."""
        if self._bits is None:
            flags = np.zeros(REPEAT, np.uint8)
            flags[self.lanes] = 1
            self._bits = to_bits(flags)
        return self._bits

    def runs(self, wanted: int) -> Runs:
        """The offsets that belong to some bytes of the register."""
        if wanted not in self._runs:
            offsets = np.unique(self.offsets[to_flags(wanted)[self.lanes] != 0])
            breaks = np.flatnonzero(np.diff(offsets) != 1)
            starts, ends = [*offsets[:1], *offsets[breaks + 1]], [*offsets[breaks], *offsets[-1:]]
            self._runs[wanted] = tuple((int(a), int(b) + 1) for a, b in zip(starts, ends, strict=True))
        return self._runs[wanted]

    def only(self, kept: Array) -> "Route":
        offsets, lanes = self.offsets[kept], self.lanes[kept]
        if len(lanes) and (np.diff(offsets) == 1).all() and (np.diff(lanes) == 1).all():
            return Route.piece(int(offsets[0]), int(lanes[0]), len(lanes))
        return Route(offsets, lanes)

    def load(self, ub: Array, address: int) -> Array:
        """A byte beyond UB gets any value: the function's footprint is checked for those that matter."""
        if self._slices == (0, 0) and self.reach == REPEAT <= len(ub) - address:
            return ub[address : address + REPEAT].copy()
        data = np.zeros(REPEAT, np.uint8)
        data[self.lanes] = ub.take(self.offsets + address, mode="clip")
        return data

    def store(self, ub: Array, address: int, data: Array) -> None:
        if address + self.reach > len(ub):
            ub.put(self.offsets + address, data[self.lanes], mode="clip")
        elif self._slices:
            offset, lane = self._slices
            ub[address + offset : address + self.reach] = data[lane : lane + self.reach - offset]
        else:
            ub[address:][self.offsets] = data[self.lanes]


piece = lru_cache(maxsize=4096)(Route.piece)


class Layout:
    """A route, and for each of its bytes the bits of a mask of which any lets it through."""

    def __init__(self, route: Route, guards: Array) -> None:
        self.route = route
        self._guards = guards.reshape(len(route.lanes), -1)
        self.under_bits = lru_cache(maxsize=1024)(self._under_bits)

    def under(self, mask: Array) -> Route:
        return self.route.only(mask[self._guards].max(axis=1) != 0)

    def _under_bits(self, mask: int) -> Route:
        return self.under(to_flags(mask))


@lru_cache(maxsize=256)
def spread(size: int, kind: str, factor: int = 1, phase: int = 0) -> Route:
    """The route of a load whose lane i takes element `i * factor + phase` ("skip") or `i // factor` ("repeat").

    With "widen", element i goes to the low bytes of a lane `factor` times as wide. With "tile", it is `i % factor`.
    """
    lanes = np.arange(REPEAT // size)
    if kind == "widen":
        return Route(_BYTES[: REPEAT // factor], lane_bytes(lanes[::factor], size))
    elements = {"skip": lanes * factor + phase, "repeat": lanes // factor, "tile": lanes % factor}[kind]
    return Route(lane_bytes(elements, size), _BYTES)


@lru_cache(maxsize=16)
def packed(size: int, factor: int) -> Layout:
    """A store of the low `size // factor` bytes of each active lane, side by side."""
    route = spread(size // factor, "widen", factor)
    return Layout(route, route.lanes - route.lanes % size)


@lru_cache(maxsize=256)
def blocks(size: int, stride: int, is_store: bool) -> Layout:
    """Block j lies `j * stride` blocks on. A load takes a whole block for any active lane of it."""
    route = Route(_BYTES // BLOCK * stride * BLOCK + _BYTES % BLOCK, _BYTES)
    if is_store:
        return Layout(route, _BYTES - _BYTES % size)
    return Layout(route, (_BYTES - _BYTES % BLOCK)[:, None] + np.arange(0, BLOCK, size))


def indexed(size: int, lane_size: int, index_size: int, index: Array, mask: Array) -> Route:
    """The route of a gather or a scatter of elements of `size` bytes."""
    lanes = mask[::lane_size].nonzero()[0]
    elements = index.view(_UNSIGNED[index_size])[lanes]
    if index_size == 8:
        elements = elements.clip(0, 1 << 32)
    if size == 1:
        return Route(elements.astype(np.int64), lanes * lane_size)
    within = _BYTES[:size]
    offsets = elements.astype(np.int64)[:, None] * size + within
    return Route(offsets.ravel(), (lanes[:, None] * lane_size + within).ravel())


def gathered(size: int, index_size: int, ub: Array, address: int, index: Array, mask: Array) -> Array:
    """What a gather loads, without the cost of its route."""
    lane_size = max(size, 2)
    table = ub[min(address, len(ub) - size) :].view(_UNSIGNED[size])
    lanes = table.take(index.view(_UNSIGNED[index_size])[: REPEAT // lane_size].astype(np.intp), mode="clip")
    data: Array = np.multiply(lanes, mask[::lane_size], dtype=_UNSIGNED[lane_size]).view(np.uint8)
    return data


class Steering(NamedTuple):
    """How data decide a route."""

    find_route: Callable[..., Route]
    """Takes the indices, if there are any, and then the mask."""
    bound: Route | None
    """Holds every route that may come of it. None if that is anywhere in the rest of the tensor."""
    load: Callable[..., Array] | None = None
    """A short cut to a load's data, given UB, the address and what `find_route` takes."""


class Access(Value):
    """A load or a store at `address`, through the function's tensor number `tensor`.

    A store's first input is its data. The other inputs are indices and a mask, of which it `needs` some bytes. If
    `steering` is set, the route is found from them on each run.
    """

    __slots__ = ("address", "call", "is_store", "line", "register", "route", "steering", "tensor", "turns")

    address: int
    tensor: int
    register: object
    call: str
    line: Line

    def __init__(self, unit: str | None, inputs: Inputs, route: Route, is_store: bool, needs: tuple[int, ...]) -> None:
        needs = (route.bits, *needs) if is_store else needs
        super().__init__(unit, np.asarray, inputs, lambda _: needs)
        self.route = route
        self.is_store = is_store
        self.wanted = EVERY if is_store else 0
        self.steering: Steering | None = None
        self.turns = 1.0
        """How many times it needs UB's port."""

    def run(self, ub: Array, keeps_route: bool) -> None:
        if steering := self.steering:
            data = [value.data for value in self.inputs[self.is_store :]]
            if steering.load and not keeps_route:
                self.data = steering.load(ub, self.address, *data)
                return
            self.route = steering.find_route(*data)
        if self.is_store:
            self.route.store(ub, self.address, self.inputs[0].data)
        else:
            self.data = self.route.load(ub, self.address)
