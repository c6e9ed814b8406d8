"""The buffers that a tiling asks of a cube core, and whether they fit. The host's tilers use this too."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from npuemu.chips import Chip
from npuemu.errors import Fault
from npuemu.isa.cube import SIDE
from npuemu.isa.hardware import BLOCK, ceil_div, round_up

MAX_BASE = 4064
"""The longest side of an `mmad` that fits its 12-bit field when rounded up to a square."""
SUM_BYTES = 4
SCALE_BYTES = 8
_BIAS_UNIT = 128
"""What one 64-byte burst of a float16 bias fills in the table."""
_LONG_ROW_BYTES = 512
"""Rows of this length keep a copy into L1 at its full rate."""


class Room(NamedTuple):
    """The bytes of each memory that a Matmul may use."""

    l1: int
    l0a: int
    l0b: int
    l0c: int
    bias_table: int

    @classmethod
    def of(cls, chip: Chip) -> "Room":
        return cls(chip.l1_bytes, chip.l0a_bytes, chip.l0b_bytes, chip.l0c_bytes, chip.bias_table_bytes)


@dataclass(frozen=True)
class Feed:
    """How A or B reaches the cube. Its outer axis is M for A, and N for B.

    A base block is `base` x `base_k`. One copy brings a chunk of `step` x `step_k` blocks into L1, which has
    room for `depth` blocks; L0 has room for `db`.
    """

    size: int
    turned: bool
    """Whether its rows run along the outer axis, so that it is transposed on the way to L0."""
    base: int
    base_k: int
    step: int = 1
    step_k: int = 1
    depth: int = 1
    db: int = 1

    @cached_property
    def units(self) -> tuple[int, int]:
        """The elements along the outer axis and along K that move together: a square if turned, else a fractal."""
        k0 = BLOCK // self.size
        return (max(SIDE, k0),) * 2 if self.turned else (SIDE, k0)

    @cached_property
    def block_bytes(self) -> int:
        return round_up(self.base, self.units[0]) * round_up(self.base_k, self.units[1]) * self.size

    @cached_property
    def chunk(self) -> tuple[int, int]:
        """Blocks that are not whole units cannot share a chunk, and are copied one by one."""
        return 1 if self.base % self.units[0] else self.step, 1 if self.base_k % self.units[1] else self.step_k

    @cached_property
    def chunk_bytes(self) -> int:
        return self.chunk[0] * self.chunk[1] * self.block_bytes

    @cached_property
    def slots(self) -> int:
        """Chunks in L1."""
        return self.depth // (self.chunk[0] * self.chunk[1])

    @cached_property
    def l1_bytes(self) -> int:
        return self.slots * self.chunk_bytes


@dataclass(frozen=True)
class Plan:
    a: Feed
    b: Feed
    db_l0c: int = 1
    has_bias: bool = False
    has_scales: bool = False

    @cached_property
    def width(self) -> int:
        """Columns of a tile in L0C."""
        return round_up(self.b.base, SIDE)

    @cached_property
    def tile_bytes(self) -> int:
        return round_up(self.a.base, SIDE) * self.width * SUM_BYTES

    @cached_property
    def bias_bytes(self) -> int:
        return round_up(self.width * SUM_BYTES, _BIAS_UNIT) * self.has_bias

    @cached_property
    def scales_bytes(self) -> int:
        return self.width * SCALE_BYTES * self.has_scales

    def overflows(self, room: Room) -> Iterator[Fault]:
        a, b = self.a, self.b
        m, n, k = f"base_m={a.base}", f"base_n={b.base}", f"base_k={a.base_k}"
        in_l1 = a.l1_bytes + b.l1_bytes + self.bias_bytes + self.scales_bytes
        for memory, needed, present, fields in (
            ("L0A", a.db * a.block_bytes, room.l0a, f"{m}, {k} and db_l0a={a.db}"),
            ("L0B", b.db * b.block_bytes, room.l0b, f"{n}, {k} and db_l0b={b.db}"),
            ("L0C", self.db_l0c * self.tile_bytes, room.l0c, f"{m}, {n} and db_l0c={self.db_l0c}"),
            ("the bias table", self.bias_bytes, room.bias_table, f"{n} and a bias"),
            ("L1", in_l1, room.l1, f"{m}, {n}, {k}, depth_a1={a.depth} and depth_b1={b.depth}"),
        ):
            if needed > present:
                yield Fault(
                    "memory-full",
                    f"the Matmul tiling does not fit {memory}: {fields} need {needed} bytes, and {present} are free",
                    "lower one of these fields, or take the tiling from a tiler of asc.lib.host",
                )

    def fits(self, room: Room) -> bool:
        return not any(self.overflows(room))

    def fields(self) -> dict[str, int]:
        """The plan as fields of a TCubeTiling."""
        a, b = self.a, self.b
        return (
            {"base_m": a.base, "base_n": b.base, "base_k": a.base_k, "db_l0c": self.db_l0c}
            | {"step_m": a.step, "step_k_a": a.step_k, "depth_a1": a.depth, "db_l0a": a.db}
            | {"step_n": b.step, "step_k_b": b.step_k, "depth_b1": b.depth, "db_l0b": b.db}
        )


def plan_of(
    fields: Mapping[str, int],
    size: int,
    transposed: tuple[bool, bool],
    room: Room,
    bias: bool,
    scales: bool,
    resident: tuple[bool, bool] = (False, False),
) -> Plan:
    """The plan of a tiling. A step that is not set is 1; a depth or db that is not set doubles up if that fits.

    An operand that is `resident` is in L1 already, and needs no buffers there.
    """
    for name in ("base_m", "base_n", "base_k"):
        _check_base(fields, name, min(SIDE, BLOCK // size) if name == "base_k" else SIDE)
    for name in ("db_l0a", "db_l0b", "db_l0c"):
        if fields[name] > 2:
            raise Fault("bad-value", f"`{name}` of the Matmul tiling is {fields[name]}", "use 1, or 2 to double-buffer")
    a = _feed(fields, size, transposed[0], "m", "a")
    b = _feed(fields, size, not transposed[1], "n", "b")
    a, b = (replace(feed, depth=0) if is_there else feed for feed, is_there in zip((a, b), resident, strict=True))
    plan = Plan(a, b, max(fields["db_l0c"], 1), bias, scales)
    for fault in plan.overflows(room):
        raise fault
    return double_buffered(plan, room, {name for name, value in fields.items() if value <= 0})


def double_buffered(plan: Plan, room: Room, names: set[str]) -> Plan:
    """The plan with each of the named depth and db fields doubled, where that fits."""
    for name, doubled in (
        ("db_l0a", lambda p: replace(p, a=replace(p.a, db=2))),
        ("db_l0b", lambda p: replace(p, b=replace(p.b, db=2))),
        ("db_l0c", lambda p: replace(p, db_l0c=2)),
        ("depth_a1", lambda p: replace(p, a=replace(p.a, depth=2 * p.a.depth))),
        ("depth_b1", lambda p: replace(p, b=replace(p.b, depth=2 * p.b.depth))),
    ):
        if name in names and (wider := doubled(plan)).fits(room):  # type: ignore[no-untyped-call]
            plan = wider
    return plan


def deepened(plan: Plan, room: Room, m: int, n: int, k: int, n_first: bool) -> Plan:
    """The plan with steps and depths for a piece of m x n x k.

    Both operands get two chunks with long rows. Then the one that successive tiles share gets all of K, if it fits.
    """

    def stepped(feed: Feed, step_k: int) -> Feed:
        return replace(feed, step_k=step_k, depth=2 * step_k)

    blocks = ceil_div(k, plan.a.base_k)
    longest = min(ceil_div(blocks, 2), ceil_div(_LONG_ROW_BYTES, plan.a.base_k * plan.a.size))
    for step_k in range(longest, 0, -1):
        if (deeper := replace(plan, a=stepped(plan.a, step_k), b=stepped(plan.b, step_k))).fits(room):
            plan = deeper
            break
    down, across = m > plan.a.base, n > plan.b.base
    if across and (n_first or not down):
        resident = replace(plan, a=stepped(plan.a, ceil_div(blocks, 2)))
    elif down:
        resident = replace(plan, b=stepped(plan.b, ceil_div(blocks, 2)))
    else:
        return plan
    return resident if resident.fits(room) else plan


def _check_base(fields: Mapping[str, int], name: str, unit: int) -> None:
    base, piece = fields[name], fields[name.replace("base", "single_core")]
    if not 0 < base <= MAX_BASE:
        raise Fault(
            "bad-value",
            f"`{name}` of the Matmul tiling is {base}, and must be from 1 to {MAX_BASE}",
            "set it, or check that the tiler's get_tiling did not return -1",
        )
    if base % unit and base < piece:
        raise Fault(
            "misaligned",
            f"`{name}` of the Matmul tiling is {base}, which is not a whole number of fractals",
            f"make it a multiple of {unit}",
        )


def _feed(fields: Mapping[str, int], size: int, turned: bool, axis: str, operand: str) -> Feed:
    names = f"step_{axis}", f"step_k_{operand}", f"depth_{operand}1", f"db_l0{operand}"
    step, step_k, depth, db = (max(fields[name], 0) for name in names)
    blocks = (step or 1) * (step_k or 1)
    if 0 < depth < blocks:
        raise Fault(
            "bad-value",
            f"the Matmul tiling copies {blocks} blocks into L1 at a time, by {names[0]}={step} and "
            f"{names[1]}={step_k}, but {names[2]}={depth} leaves no room for so many",
            f"set {names[2]} to {blocks}, or to {2 * blocks} to double-buffer",
        )
    return Feed(
        size, turned, fields[f"base_{axis}"], fields["base_k"], step or 1, step_k or 1, depth or blocks, db or 1
    )
