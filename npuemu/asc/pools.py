"""Laying buffers out in on-chip memory: what TPipe and TBufPool have in common, and TBufPool."""

from npuemu.asc.arguments import field, typed
from npuemu.asc.bounds import buffer_table, kib
from npuemu.asc.enums import TPosition
from npuemu.asc.event_ids import EventIds
from npuemu.asc.program import Program, running
from npuemu.asc.queues import TBuf, TQueBind
from npuemu.asc.tensors import space_of
from npuemu.errors import Fault, UsageError
from npuemu.isa.hardware import BLOCK, Space, round_up

__all__ = ["TBufPool"]


class Arena:
    """Hands out the next addresses of a range of each memory, in the order of the calls."""

    _ids: EventIds

    def _open(self, name: str, ranges: dict[Space, tuple[int, int]], room: int) -> None:
        self._name, self._ranges, self._room = name, ranges, room
        self._tops = {space: start for space, (start, _) in ranges.items()}
        self._queues: list[TQueBind] = []
        self._pools: list[TBufPool] = []
        self._count = 0

    def init_buffer(
        self, que: TQueBind | None = None, num: int | None = None, len: int | None = None, *, buf: TBuf | None = None
    ) -> None:
        """Give a queue `num` buffers of `len` bytes. A TBuf takes just one number, its bytes."""
        program = running.get()
        queue = typed(que or buf, TQueBind, "the first argument of init_buffer")
        name = _named(program, "buf" if buf else "que")
        if isinstance(queue, TBuf):
            if (num is None) == (len is None):
                raise UsageError("init_buffer takes one number for a TBuf, its length in bytes")
            num, len = 1, (num if len is None else len)
        elif num is None or len is None:
            raise UsageError("init_buffer takes two numbers for a queue: its buffers, and the bytes of each")
        count, size = field(num, "`num`", 255), round_up(field(len, "`len`"), BLOCK)
        address = self._reserve(program, queue._space, count, size, name)
        queue._give(program, self._ids, name, address, count, size)
        self._queues.append(queue)

    def init_buf_pool(self, buf_pool: "TBufPool", len: int = 0, share_buf: "TBufPool | None" = None) -> None:
        """Give a pool `len` bytes: the next free ones, or those at the start of `share_buf`."""
        program, size = running.get(), round_up(field(len, "`len`"), BLOCK)
        space, name = typed(buf_pool, TBufPool, "`buf_pool`")._space, _named(program, "buf_pool")
        if share_buf is None:
            address = self._reserve(program, space, 1, size, name, counted=False)
        else:
            address, end = typed(share_buf, TBufPool, "`share_buf`")._range_in(space, is_receiver=False)
            if address + size > end:
                raise Fault(
                    "memory-full",
                    f"`{name}` wants {kib(size)} of {share_buf._name}, which has {kib(end - address)}",
                    "a pool is at most as long as the one that it shares",
                )
        buf_pool._ids = self._ids
        buf_pool._open(f"`{name}`", {space: (address, address + size)}, buf_pool._room)
        self._pools.append(buf_pool)

    def _range_in(self, space: Space, is_receiver: bool = True) -> tuple[int, int]:
        if not self._ranges:
            name = f"`{running.get().name_of(-1, 'the pool')}`" if is_receiver else "`share_buf`"
            raise Fault("no-buffer", f"{name} has not been given any memory", "pass it to init_buf_pool first")
        if space not in self._ranges:
            raise Fault(
                "no-buffer", f"{self._name} has no memory in {space}", "give a pool buffers of its own position only"
            )
        return self._ranges[space]

    def _reserve(self, program: Program, space: Space, count: int, size: int, name: str, counted: bool = True) -> int:
        (start, end), address = self._range_in(space), self._tops[space]
        top = self._tops[space] = address + count * size
        self._count += count * counted
        program.place(space, address, size, count, name)
        if top > end:
            full = f"the pool {self._name}" if isinstance(self, TBufPool) else space
            raise Fault(
                "memory-full",
                f"{full} is full: `{name}` brings its buffers to {kib(top - start)}, of {kib(end - start)}",
                f"free {top - end} bytes or more, with smaller tiles or fewer buffers",
                details=buffer_table(program, space),
            )
        if self._count > self._room:
            raise Fault(
                "too-many-buffers",
                f"`{name}` brings {self._name} to {self._count} buffers, and it has room for {self._room}",
                "take several tensors from one TBuf, with get_with_offset, or raise a pool's buf_id_size",
            )
        return address

    def _retire(self, program: Program) -> None:
        """Wait on the pending events of every queue."""
        for pool in self._pools:
            pool._retire(program)
        for queue in self._queues:
            queue._retire(program)

    def _empty(self, program: Program) -> None:
        for pool in self._pools:
            pool._empty(program)
        for queue in self._queues:
            for slot in queue._slots:
                program.buffers.pop((queue._space, slot.extent[0]), None)
            queue._slots = []
        self._open(self._name, self._ranges, self._room)


def _named(program: Program, keyword: str) -> str:
    """The first argument's name. If the running line calls a plain function, its arguments are not ours."""
    sites, key = program.kernel.sites, (program.site(), keyword)
    if key not in sites.names:
        site = sites[key[0]]
        sites.names[key] = (site.argument(0, keyword) if site.argument(-1, "") else site.target()) or keyword
    return sites.names[key]


class TBufPool(Arena):
    """A range of one memory for up to `buf_id_size` buffers, which `reset` takes back for others."""

    def __init__(self, pos: TPosition = TPosition.VECCALC, buf_id_size: int = 4) -> None:
        self._space = space_of(pos)
        self._open("the pool", {}, field(buf_id_size, "`buf_id_size`", 16))

    def reset(self) -> None:
        """Wait on the pending events of the pool's queues, and take every buffer back."""
        program = running.get()
        self._retire(program)
        self._empty(program)
