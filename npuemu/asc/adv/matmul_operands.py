"""The way of A, B and the bias through L1 to the cube, on MTE2 and MTE1."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from npuemu.asc.adv.matmul_buffers import Fence, Lease, Leases
from npuemu.asc.adv.matmul_callbacks import copy_in
from npuemu.asc.adv.matmul_job import Job, Matrix, Resident, Tile, global_view
from npuemu.asc.adv.matmul_loads import Block, load_block, load_chunk, load_sparse_block, load_sparse_chunk
from npuemu.asc.adv.matmul_plan import SCALE_BYTES, Feed
from npuemu.asc.copies import data_copy
from npuemu.asc.cube_loads import init_const_value
from npuemu.asc.enums import HardEvent, TPosition
from npuemu.asc.load_params import InitConstValueParams
from npuemu.asc.params import DataCopyParams, Nd2NzParams
from npuemu.asc.program import Program
from npuemu.asc.tensors import GlobalTensor, LocalTensor
from npuemu.isa.cube import ACCUMULATORS, SIDE
from npuemu.isa.dtypes import uint16, uint64
from npuemu.isa.hardware import BLOCK, ceil_div, round_up

_TABLE_UNIT = 64


class Stream(NamedTuple):
    """A or B, as one tile needs it: `length` from `start` along the outer axis, and all of K."""

    job: Job
    is_a: bool
    feed: Feed
    source: Matrix | Resident | float
    extent: int
    start: int
    length: int
    l1_start: int

    @classmethod
    def pair(cls, job: Job, tile: Tile) -> tuple["Stream", "Stream"]:
        plan = job.plan
        return (
            cls(job, True, plan.a, job.a, job.m, tile.top, tile.rows, job.l1_start),
            cls(job, False, plan.b, job.b, job.n, tile.left, tile.columns, job.l1_start + plan.a.l1_bytes),
        )

    @property
    def chunk_k(self) -> int:
        return self.job.k if isinstance(self.source, Resident) else self.feed.chunk[1] * self.feed.base_k

    def chunk(self, k_start: int) -> Block:
        span = self.extent if isinstance(self.source, Resident) else self.feed.chunk[0] * self.feed.base
        start = self.start - self.start % span
        return Block(start, min(span, self.extent - start), k_start, min(self.chunk_k, self.job.k - k_start))


class Chunk(NamedTuple):
    block: Block
    lease: Lease
    tensor: LocalTensor


class Operands:
    """L1 is a cache of chunks, replaced round robin. L0A, L0B and the bias table are rings."""

    def __init__(self, program: Program) -> None:
        self._program = program
        self._loaded = Fence(program, HardEvent.MTE2_MTE1, 5)
        self._l1 = Leases(Fence(program, HardEvent.MTE1_MTE2, 5))
        self._fed = Fence(program, HardEvent.MTE1_M, 1)
        self._consumed = Fence(program, HardEvent.M_MTE1, 3)
        self._l0 = {position: Leases(self._consumed) for position in (TPosition.A2, TPosition.B2, TPosition.C2)}
        self._in_use: list[Lease] = []
        self._scales_loaded = Fence(program, HardEvent.MTE2_FIX, 1)
        self._scales_read = Fence(program, HardEvent.FIX_MTE2, 1)
        self._scales = Lease(0, 0)
        self._tscm_start = program.chip.l1_bytes
        """Of the buffers filled so far. One vector core may have some before the other has laid any out."""

    def fetch(self, stream: Stream, k_start: int, keep: Chunk | None = None) -> Chunk:
        """Start loading the chunk at `k_start`, unless L1 has it, into any buffer but that of `keep`."""
        job, feed, source, block = stream.job, stream.feed, stream.source, stream.chunk(k_start)
        where = (source.tensor.memory, source.tensor.address) if isinstance(source, Matrix) else None
        content = job.epoch, stream.is_a, where, block
        position = TPosition.A1 if stream.is_a else TPosition.B1
        if isinstance(source, Resident):
            tensor = LocalTensor(job.dtype, position, source.address)
            tensor.limit, tensor.extent = source.limit, source
            return Chunk(block, Lease(*source), tensor)
        if lease := self._l1.holding.get(content):
            return Chunk(block, lease, LocalTensor(job.dtype, position, lease.start))
        self._program.core.clock += self._program.chip.matmul_fetch_cycles
        address = self._l1.next_address(stream.l1_start, feed.chunk_bytes, feed.slots)
        if keep and address == keep.lease.start:
            address = self._l1.next_address(stream.l1_start, feed.chunk_bytes, feed.slots)
        lease, tensor = self._take_l1(address, feed.chunk_bytes, content), LocalTensor(job.dtype, position, address)
        if isinstance(source, Matrix) and (job.callbacks.copy_a1 if stream.is_a else job.callbacks.copy_b1):
            copy_in(job, stream.is_a, tensor, source, block)
        elif isinstance(source, Matrix) and job.sparse_index and not stream.is_a:
            load_sparse_chunk(tensor, source, job.sparse_index, feed, block)
        elif isinstance(source, Matrix):
            load_chunk(tensor, source, feed, block)
        else:
            elements = round_up(block.length, feed.units[0]) * round_up(block.k_length, feed.units[1])
            init_const_value(tensor, InitConstValueParams(1, elements * feed.size // BLOCK, 0, source))
        lease.filled = self._loaded.mark()
        return Chunk(block, lease, tensor)

    def fill(self, copy: Callable[[], int]) -> None:
        """Make a copy into TSCM, after all loads out of L1 so far and before all later work."""
        self._l1.free.order()
        self._scales_read.drain()
        self._tscm_start = min(self._tscm_start, copy())
        self._loaded.order()
        self._scales_loaded.order()  # replies leave from FIX, and say that the source has been read

    def feed(self, pairs: list[tuple[Stream, Chunk]], k_start: int, k_length: int) -> list[LocalTensor]:
        """One step's blocks of A and B, into L0. Their chunks are waited for together, and given up together."""
        self._loaded.wait(max(chunk.lease.filled for _, chunk in pairs))
        blocks = [self._feed_block(stream, chunk, k_start, k_length) for stream, chunk in pairs]
        if spent := [chunk for _, chunk in pairs if k_start + k_length == chunk.block.k_start + chunk.block.k_length]:
            mark = self._l1.free.mark()
            for chunk in spent:
                chunk.lease.freed = mark
        return blocks

    def _feed_block(self, stream: Stream, chunk: Chunk, k_start: int, k_length: int) -> LocalTensor:
        feed = stream.feed
        position = TPosition.A2 if stream.is_a else TPosition.B2
        tensor = LocalTensor(stream.job.dtype, position, self._take_l0(position, feed.block_bytes, feed.db))
        load = load_sparse_block if stream.job.sparse_index and not stream.is_a else load_block
        load(tensor, chunk.tensor, feed, chunk.block, Block(stream.start, stream.length, k_start, k_length))
        return tensor

    def feed_bias(self, job: Job, bias: GlobalTensor, tile: Tile) -> LocalTensor:
        """The bias of a tile's columns, in the bias table. A sparse `mmad` reads it only from the table's start."""
        plan, source = job.plan, bias[tile.left :]
        content, address = (job.epoch, source.address), job.l1_start + plan.a.l1_bytes + plan.b.l1_bytes
        in_l1 = LocalTensor(bias.dtype, TPosition.C1, address)
        if not (lease := self._l1.holding.get(content)):
            lease = self._take_l1(address, plan.bias_bytes, content)
            _load_row(in_l1, source, tile.columns)
            lease.filled = self._loaded.mark()
        self._loaded.wait(lease.filled)
        slots = min(self._program.chip.bias_table_bytes // plan.bias_bytes, 1 if job.sparse_index else 2)
        table = LocalTensor(ACCUMULATORS[job.dtype], TPosition.C2, self._take_l0(TPosition.C2, plan.bias_bytes, slots))
        data_copy(table, in_l1, DataCopyParams(1, ceil_div(tile.columns * bias.dtype.size, _TABLE_UNIT), 0, 0))
        lease.freed = self._l1.free.mark()
        return table

    def hand_over(self) -> None:
        """Hold the cube until what has been fed is there."""
        self._fed.order()

    def release(self) -> None:
        """Let what has been fed be overwritten once the cube's work so far is done."""
        mark = self._consumed.mark()
        while self._in_use:
            self._in_use.pop().freed = mark

    def load_scales(self, job: Job, scales: GlobalTensor, tile: Tile) -> LocalTensor:
        """The scales of a tile's columns, at the end of its L1 and ready for Fixpipe. Call `release_scales` next."""
        size = round_up(tile.columns, SIDE) * SCALE_BYTES
        self._scales = self._take_l1(min(job.l1_end, self._tscm_start) - size, size, None)
        tensor = LocalTensor(uint64, TPosition.C1, self._scales.start)
        halves = SCALE_BYTES // uint16.size
        _load_row(tensor.reinterpret_cast(uint16), global_view(scales[tile.left :], uint16), tile.columns * halves)
        self._scales_loaded.order()
        return tensor

    def release_scales(self) -> None:
        self._scales_read.mark()

    def drain(self) -> None:
        for fence in (self._loaded, self._l1.free, self._consumed, self._scales_read):
            fence.drain()

    def _take_l1(self, address: int, size: int, content: Hashable) -> Lease:
        if self._scales.start < address + size and address < self._scales.end:
            self._scales_read.drain()
        return self._l1.take(address, size, content)

    def _take_l0(self, position: TPosition, size: int, slots: int) -> int:
        leases = self._l0[position]
        self._in_use.append(leases.take(leases.next_address(0, size, slots), size))
        return self._in_use[-1].start


def _load_row(dst: LocalTensor, src: GlobalTensor, count: int) -> None:
    """Exactly `count` elements. A plain copy would read on to the end of a block."""
    data_copy(dst, src, Nd2NzParams(1, 1, count, 0, count, 1, 1, 0))
