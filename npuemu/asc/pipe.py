"""TPipe, which lays buffers out in on-chip memory and hands out event ids."""

from npuemu.asc.arguments import field, member, typed
from npuemu.asc.bounds import buffer_table, kib
from npuemu.asc.enums import HardEvent, TPosition
from npuemu.asc.event_ids import EventIds
from npuemu.asc.flags import checked_id, send_barrier, send_set, send_wait
from npuemu.asc.program import Program, running
from npuemu.asc.queues import TBuf, TQueBind
from npuemu.asc.scalars import PlainValue, Runtime
from npuemu.asc.tensors import LocalTensor, space_of
from npuemu.errors import Fault, UsageError
from npuemu.isa.dtypes import DataType, int32
from npuemu.isa.hardware import BLOCK, CoreKind, Pipe, Space, round_up

MAX_BUFFERS = 64
_MATMUL_IDS = range(3)
"""On a cube core, these ids of M_MTE1 are taken and set at the start, for the Matmul object."""


class TPipe:
    """A kernel has at most one. It is destroyed when the kernel ends."""

    def __init__(self) -> None:
        program = running.get()
        if program.pipe:
            raise UsageError("a kernel has only one TPipe; get_tpipe_ptr() gives it to device functions")
        program.pipe, self.site = self, program.site()
        self._queues: list[TQueBind] = []
        self._holds_matmul_ids = False
        program.registers.reset_modes()
        self.init()

    def init(self) -> None:
        program = running.get()
        self._empty(program)
        self._destroyed = False
        if program.kind is CoreKind.CUBE and not self._holds_matmul_ids:
            self._holds_matmul_ids = True
            for _ in _MATMUL_IDS:
                send_set(program, HardEvent.M_MTE1, self._ids.take(HardEvent.M_MTE1, self.site))

    def reset(self) -> None:
        """Wait on the queues' pending events, and take every buffer back."""
        program = running.get()
        for queue in self._queues:
            queue.free_all_event()
        program.registers.reset_modes()
        self._empty(program)

    def destroy(self) -> None:
        """Wait on all pending events, and then for every pipe."""
        program = running.get()
        if self._destroyed:
            return
        self._destroyed = True
        for queue in self._queues:
            queue.free_all_event()
        if self._holds_matmul_ids:
            self._holds_matmul_ids = False
            for event_id in _MATMUL_IDS:
                send_wait(program, HardEvent.M_MTE1, event_id)
        send_barrier(program, Pipe.S)

    def init_buffer(
        self,
        que: TQueBind | None = None,
        num: int | None = None,
        len: int | None = None,
        *,
        buf: TBuf | None = None,
    ) -> None:
        """Give a queue `num` buffers of `len` bytes. A TBuf takes just one number, its bytes."""
        program = running.get()
        queue = typed(que or buf, TQueBind, "the first argument of init_buffer")
        name = program.name_of(0, "buf" if buf else "que")
        if isinstance(queue, TBuf):
            if (num is None) == (len is None):
                raise UsageError("init_buffer takes one number for a TBuf, its length in bytes")
            num, len = 1, (num if len is None else len)
        elif num is None or len is None:
            raise UsageError("init_buffer takes two numbers for a queue: its buffers, and the bytes of each")
        count, size = field(num, "`num`", MAX_BUFFERS), round_up(field(len, "`len`"), BLOCK)
        address = self._reserve(program, queue._space, count, size, name)
        queue._give(program, self._ids, name, address, count, size)
        self._queues.append(queue)

    def alloc_event_id(self, event: HardEvent = HardEvent.V_S) -> Runtime:
        return PlainValue(self._ids.take(member(event, HardEvent, "`event`"), running.get().site()), int32)

    def fetch_event_id(self, event: HardEvent = HardEvent.V_S) -> Runtime:
        """The lowest unused id, without taking it."""
        return PlainValue(self._ids.lowest(member(event, HardEvent, "`event`")), int32)

    def release_event_id(self, id: int, event: HardEvent = HardEvent.V_S) -> None:
        self._ids.release(member(event, HardEvent, "`event`"), checked_id(id))

    def _reserve(self, program: Program, space: Space, count: int, size: int, name: str) -> int:
        address, capacity = self._tops[space], program.core.memories[space].size
        self._tops[space] += count * size
        self._count += count
        program.place(space, address, size, count, name)
        if self._tops[space] > capacity:
            raise Fault(
                "memory-full",
                f"{space} is full: `{name}` brings its buffers to {kib(self._tops[space])}, of {kib(capacity)}",
                f"free {self._tops[space] - capacity} bytes or more, with smaller tiles or fewer buffers",
                details=buffer_table(program, space),
            )
        if self._count > MAX_BUFFERS:
            raise Fault(
                "too-many-buffers",
                f"`{name}` brings the kernel to {self._count} buffers, and a TPipe has room for {MAX_BUFFERS}",
                "take several tensors from one TBuf, with get_with_offset",
            )
        return address

    def _empty(self, program: Program) -> None:
        for queue in self._queues:
            for slot in queue._slots:
                program.buffers.pop((queue._space, slot.address), None)
            queue._slots = []
        self._queues = []
        self._tops = dict.fromkeys(Space, 0)
        self._count = 0
        self._ids = EventIds()
        for _ in _MATMUL_IDS if self._holds_matmul_ids else ():
            self._ids.take(HardEvent.M_MTE1, self.site)


def pop_stack_buffer(dtype: DataType, position: TPosition = TPosition.VECCALC) -> LocalTensor:
    """All of a memory that the TPipe has not handed out. Library calls take their scratch from here."""
    program, space = running.get(), space_of(position)
    tensor = LocalTensor(dtype, position, program.pipe._tops[space] if program.pipe else 0)
    tensor.end = tensor.limit
    return tensor


def get_tpipe_ptr() -> TPipe:
    if pipe := running.get().pipe:
        return pipe
    raise UsageError("this kernel has not made a TPipe yet")
