"""A cube core's work for Matmul objects: summing a tile along K in L0C, and writing it out."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import NamedTuple

from npuemu.asc.adv.matmul_buffers import Fence, Lease, Leases
from npuemu.asc.adv.matmul_callbacks import copy_out
from npuemu.asc.adv.matmul_job import Job, Output, Task, Tile
from npuemu.asc.adv.matmul_operands import Operands, Stream
from npuemu.asc.cube import mmad, mmad_with_sparse, set_hf32_mode, set_hf32_trans_mode
from npuemu.asc.cube_stores import fixpipe
from npuemu.asc.enums import HardEvent, TPosition
from npuemu.asc.flags import send_barrier
from npuemu.asc.params import FixpipeConfig, FixpipeParamsV220, MmadParams
from npuemu.asc.program import Program, running
from npuemu.asc.tensors import LocalTensor
from npuemu.errors import Fault
from npuemu.isa.cube import ACCUMULATORS, SIDE
from npuemu.isa.dtypes import DataType, float32
from npuemu.isa.hardware import BLOCK, Pipe, Space, round_up

_KEEP, _HAND_OVER = 2, 3
"""Values of the unit flag."""
_ORDERED_FRACTALS = 10
"""The cube itself orders successive `mmad`s on a tile that has this many fractals."""


class Owner(NamedTuple):
    """One Matmul object of one core."""

    sub_block: int
    number: int


@dataclass
class _Sum:
    """An object's latest tile in L0C. No other object may take its place until it has been written out or dropped."""

    lease: Lease
    tensor: LocalTensor
    job: Job
    tile: Tile
    is_held: bool = True


class Cube:
    """One for each cube core, shared by all its objects, as its memories are."""

    def __init__(self) -> None:
        self._program = program = running.get()
        self._operands = Operands(program)
        self._summed = Fence(program, HardEvent.M_FIX, 1)
        self._l0c = Leases(Fence(program, HardEvent.FIX_M, 3))
        self._sums: dict[Owner, _Sum] = {}
        self._placed: set[object] = set()
        program.at_exit.append(self.drain)

    def run(self, owner: Owner, tasks: Iterable[Task], into: LocalTensor | None = None) -> Iterator[Task]:
        """Issue each task, and yield it. `into` is a tensor of the kernel's own in L0C."""
        self._after_earlier_writes()
        for task, following in pairwise(chain(tasks, [None])):
            assert task
            is_flagged = not into and _takes_unit_flag(task)
            total = self._own_sum(into) if into else self._sum(owner, task, is_flagged)
            self._multiply(task, total, following, is_flagged)
            if task.output:
                self._write(self._sums[owner], task.output, is_flagged)
            yield task

    def write(self, owner: Owner, output: Output) -> None:
        """Write the object's latest tile out."""
        self._after_earlier_writes()
        self._write(self._latest(owner, "write out"), output)

    def fill(self, copy: Callable[[], int]) -> None:
        self._operands.fill(copy)

    def drop(self, owner: Owner) -> None:
        if owner in self._sums:
            self._sums[owner].is_held = False

    def has_room(self, owner: Owner, job: Job) -> bool:
        return any(self._vacant(owner, job, self._addresses(job)))

    def drain(self) -> None:
        """Lower every flag."""
        self._operands.drain()
        self._l0c.free.drain()

    def _multiply(self, task: Task, total: LocalTensor, following: Task | None, is_flagged: bool) -> None:
        job, tile, operands = task.job, task.tile, self._operands
        self._place(job)
        streams = Stream.pair(job, tile)
        next_streams = Stream.pair(following.job, following.tile) if following else None
        rows, columns = max(tile.rows, 2), tile.columns  # one row would be read as a plain vector
        base_k, chunks = job.plan.a.base_k, {}
        with _hf32(job):
            for k_start in range(0, job.k, base_k):
                depth, is_fresh = min(base_k, job.k - k_start), not (k_start or task.accumulates)
                self._program.core.clock += self._program.chip.matmul_step_cycles
                entered = [i for i, stream in enumerate(streams) if not k_start % stream.chunk_k]
                for i in entered:
                    chunks[i] = operands.fetch(streams[i], k_start)
                bias = operands.feed_bias(job, job.bias, tile) if is_fresh and job.bias else None
                a, b = operands.feed([(stream, chunks[i]) for i, stream in enumerate(streams)], k_start, depth)
                operands.hand_over()
                unit, zeroed = is_flagged * (_KEEP if k_start + depth < job.k else _HAND_OVER), is_fresh and not bias
                params = MmadParams(
                    rows, columns, depth, unit_flag=unit, cmatrix_source=bool(bias), cmatrix_init_val=zeroed
                )
                if job.sparse_index:
                    mmad_with_sparse(total, a, b, params)
                else:
                    mmad(total, a, b, *([bias] if bias else []), params)
                if (rows // SIDE) * (columns // SIDE) < _ORDERED_FRACTALS:
                    send_barrier(self._program, Pipe.M)
                operands.release()
                for i in entered:  # the queue of MTE1 is too short for the scalar unit to get a whole chunk ahead
                    if streams[i].feed.slots > 1 and (k_next := k_start + streams[i].chunk_k) < job.k:
                        operands.fetch(streams[i], k_next, chunks[i])
                    elif streams[i].feed.slots > 1 and next_streams:
                        operands.fetch(next_streams[i], 0, chunks[i])
        if not is_flagged:
            self._summed.order()

    def _write(self, total: _Sum, output: Output, is_flagged: bool = False) -> None:
        matrix, (mode, scalar, scales), tile = output.matrix, output.conversion, total.tile
        dst = matrix.tensor
        params = FixpipeParamsV220(
            tile.columns,
            tile.rows,
            round_up(tile.rows, SIDE),
            matrix.pitch * matrix.group * dst.dtype.size // BLOCK if matrix.group else matrix.pitch,
            mode,
            scalar,
            unit_flag=is_flagged * _HAND_OVER,
            is_channel_split=0 < matrix.group < SIDE,
        )
        config = FixpipeConfig.cfg_nz() if matrix.group else FixpipeConfig.cfg_row_major()
        with atomically(self._program, output.atomic, dst.dtype):
            in_l1 = self._operands.load_scales(total.job, scales, tile) if scales else None
            if total.job.callbacks.copy_out:
                copy_out(total.job, tile, total.tensor, output, in_l1, is_flagged)
            else:
                fixpipe(dst, total.tensor, *([in_l1] if in_l1 else []), params, config)
            if scales:
                self._operands.release_scales()
        total.lease.freed, total.is_held = self._l0c.free.mark(), False
        total.lease.is_handed_back = is_flagged

    def _after_earlier_writes(self) -> None:
        """A request may write where an earlier one did."""
        if self._sums:
            send_barrier(self._program, Pipe.FIX)

    def _own_sum(self, tensor: LocalTensor) -> LocalTensor:
        send_barrier(self._program, Pipe.M)
        return tensor

    def _sum(self, owner: Owner, task: Task, is_flagged: bool) -> LocalTensor:
        job, tile = task.job, task.tile
        if task.accumulates:
            total = self._latest(owner, "add to")
            if total.tile[2:] != tile[2:]:
                raise Fault(
                    "bad-value",
                    f"a partial sum of {tile.rows} x {tile.columns} is added to one of {total.tile.rows} x "
                    f"{total.tile.columns}",
                    "change only K between the parts of a sum",
                )
            self._l0c.free.wait(total.lease.freed)
            total.job, total.is_held = job, True
            return total.tensor
        size, slots, addresses = job.plan.tile_bytes, job.plan.db_l0c, self._addresses(job)
        first = owner.sub_block * slots if len(addresses) >= 2 * slots else 0  # each vector core its own, if they fit
        preferred = self._l0c.next_address(addresses[first], size, slots)
        vacant = next(self._vacant(owner, job, (preferred, *addresses)), None)
        if vacant is None:
            raise Fault(
                "memory-full",
                f"L0C has no room for a tile of base_m={job.plan.a.base} and base_n={job.plan.b.base}, because the "
                "tiles of other Matmul objects are still there",
                "call get_tensor_c or end on those first, or use smaller tiles",
            )
        if any(not lease.freed for lease in self._l0c.overlapping(vacant.start, size)):
            send_barrier(self._program, Pipe.M)  # never written out, so no flag orders it
        tensor = LocalTensor(ACCUMULATORS[job.dtype], TPosition.CO1, vacant.start)
        self._sums[owner] = _Sum(self._l0c.take(vacant.start, size, owner, is_flagged), tensor, job, tile)
        return tensor

    def _latest(self, owner: Owner, verb: str) -> _Sum:
        if owner not in self._l0c.holding:
            raise Fault(
                "bad-value",
                f"L0C holds no result of this Matmul to {verb}"
                + (", because another tile has taken its place" if owner in self._sums else ""),
                "iterate without en_partial_sum first, and take the result out only after its last part",
            )
        return self._sums[owner]

    def _addresses(self, job: Job) -> range:
        size = job.plan.tile_bytes
        return range(job.l0c_start, self._program.chip.l0c_bytes - size + 1, size)

    def _vacant(self, owner: Owner, job: Job, addresses: Iterable[int]) -> Iterator[Lease]:
        held = [total.lease for other, total in self._sums.items() if total.is_held and other != owner]
        for place in (Lease(start, start + job.plan.tile_bytes) for start in addresses):
            if not any(lease.start < place.end and place.start < lease.end for lease in held):
                yield place

    def _place(self, job: Job) -> None:
        """Record the buffers, for the summary."""
        plan, place = job.plan, self._program.place
        if plan not in self._placed:
            self._placed.add(plan)
            for name, feed, offset in (("A", plan.a, 0), ("B", plan.b, plan.a.l1_bytes)):
                if feed.slots:
                    place(Space.L1, job.l1_start + offset, feed.chunk_bytes, feed.slots, f"Matmul {name}")
            place(Space.L0A, 0, plan.a.block_bytes, plan.a.db, "Matmul A")
            place(Space.L0B, 0, plan.b.block_bytes, plan.b.db, "Matmul B")
            place(Space.L0C, job.l0c_start, plan.tile_bytes, plan.db_l0c, "Matmul C")


def _takes_unit_flag(task: Task) -> bool:
    """If its object has the flag on, a tile that one task sums and writes out does, unless its channels are split."""
    if not (task.job.unit_flag and task.output) or task.accumulates:
        return False
    return not 0 < task.output.matrix.group < SIDE


@contextmanager
def atomically(program: Program, operation: str | None, dtype: DataType) -> Iterator[None]:
    """Stores within combine by `operation`, or overwrite for None, whatever the kernel has set."""
    registers = program.registers
    before = registers.atomic, registers.atomic_type
    registers.atomic, registers.atomic_type = operation, dtype
    yield
    registers.atomic, registers.atomic_type = before


@contextmanager
def _hf32(job: Job) -> Iterator[None]:
    if is_on := job.hf32 and job.dtype is float32:
        set_hf32_mode(True)
        set_hf32_trans_mode(bool(job.hf32_rounding))
    yield
    if is_on:
        set_hf32_mode(False)
