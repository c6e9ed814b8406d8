"""TPipe, which owns the on-chip memories and the event ids."""

from npuemu.asc.arguments import field, member
from npuemu.asc.enums import HardEvent, Position, TPosition
from npuemu.asc.event_ids import EventIds
from npuemu.asc.flags import checked_id, send_barrier, send_set, send_wait
from npuemu.asc.pools import Arena, _named
from npuemu.asc.program import Program, running
from npuemu.asc.queues import TBuf, TQueBind
from npuemu.asc.scalars import PlainValue, Runtime
from npuemu.asc.tensors import LocalTensor, space_of
from npuemu.errors import Fault, UsageError
from npuemu.isa.dtypes import DataType, int32, uint64
from npuemu.isa.hardware import BLOCK, CoreKind, Pipe, Space, round_up

MAX_BUFFERS = 64
_MATMUL_IDS = range(3)
"""On a cube core, these ids of M_MTE1 are taken and set at the start, for the Matmul object."""


class TPipe(Arena):
    """A kernel has at most one. It is destroyed when the kernel ends."""

    def __init__(self) -> None:
        program = running.get()
        if program.pipe:
            if not program.pipe._is_implicit:
                raise UsageError("a kernel has only one TPipe; get_tpipe_ptr() gives it to device functions")
            self.__dict__, program.pipe._is_implicit = program.pipe.__dict__, False
            return
        program.pipe, self.site = self, program.site()
        self._is_implicit: bool = False
        self._holds_matmul_ids = False
        self._open("the TPipe", {space: (0, own.size) for space, own in program.core.memories.items()}, MAX_BUFFERS)
        program.registers.reset_modes()
        self.init()

    @classmethod
    def _implicit(cls) -> "TPipe":
        """The one that LocalTensorAuto brings. If the kernel makes its own later, they are the same."""
        pipe = cls()
        pipe._is_implicit = True
        return pipe

    def init(self) -> None:
        program = running.get()
        self._empty(program)
        self._destroyed = False
        if program.kind is CoreKind.CUBE and not self._holds_matmul_ids:
            self._holds_matmul_ids = True
            for _ in _MATMUL_IDS:
                send_set(program, HardEvent.M_MTE1, self._ids.take(HardEvent.M_MTE1, self.site), program.site())

    def init_buffer(
        self, que: TQueBind | None = None, num: int | None = None, len: int | None = None, *, buf: TBuf | None = None
    ) -> None:
        """Give a queue `num` buffers of `len` bytes. A TBuf takes just one number, its bytes."""
        queue = que or buf
        if not (isinstance(queue, TQueBind) and queue._position is Position.TSCM):
            super().init_buffer(que, num, len, buf=buf)
            return
        # TSCM grows down from the end of L1, with a share for each vector core of the block.
        program, (start, end), top = running.get(), self._ranges[Space.L1], self._tops[Space.L1]
        count, length = (1, len or num) if isinstance(queue, TBuf) else (num, len)
        share = field(count, "`num`", 255) * round_up(field(length, "`len`"), BLOCK)
        shares = program.kernel.mix.vector if program.kind is CoreKind.VECTOR else 1
        if (floor := end - shares * share) < top:
            raise Fault(
                "memory-full",
                f"L1 is full: `{_named(program, 'que')}` needs {shares} x {share} bytes, and {end - top} are free",
                "use smaller or fewer buffers; each vector core of a block has its own TSCM",
            )
        self._tops[Space.L1] = floor + program.core.sub_block * share * (shares > 1)
        super().init_buffer(que, num, len, buf=buf)
        self._tops[Space.L1], self._ranges[Space.L1] = top, (start, floor)

    def reset(self) -> None:
        """Wait on the queues' pending events, and take every buffer back."""
        program = running.get()
        self._retire(program)
        program.registers.reset_modes()
        self._empty(program)

    def destroy(self) -> None:
        """Wait on all pending events, and then for every pipe."""
        program = running.get()
        if self._destroyed:
            return
        self._destroyed = True
        self._retire(program)
        if self._holds_matmul_ids:
            self._holds_matmul_ids = False
            for event_id in _MATMUL_IDS:
                send_wait(program, HardEvent.M_MTE1, event_id, program.site())
        send_barrier(program, Pipe.S)

    def get_base_addr(self, logic_pos: TPosition | None = None) -> Runtime:
        """The address at which the TPipe's buffers at a position begin."""
        return PlainValue(self._range_in(space_of(logic_pos or TPosition.VECCALC))[0], uint64)

    def alloc_event_id(self, event: HardEvent = HardEvent.V_S) -> Runtime:
        return PlainValue(self._ids.take(member(event, HardEvent, "`event`"), running.get().site()), int32)

    def fetch_event_id(self, event: HardEvent = HardEvent.V_S) -> Runtime:
        """The lowest unused id, without taking it."""
        return PlainValue(self._ids.lowest(member(event, HardEvent, "`event`")), int32)

    def release_event_id(self, id: int, event: HardEvent = HardEvent.V_S) -> None:
        self._ids.release(member(event, HardEvent, "`event`"), checked_id(id))

    def _empty(self, program: Program) -> None:
        self._ranges = {space: (0, own.size) for space, own in program.core.memories.items()}
        super()._empty(program)
        self._ids = EventIds()
        for _ in _MATMUL_IDS if self._holds_matmul_ids else ():
            self._ids.take(HardEvent.M_MTE1, self.site)


def pop_stack_buffer(dtype: DataType, position: TPosition = TPosition.VECCALC) -> LocalTensor:
    """All of a memory that the TPipe has not handed out. Library calls take their scratch from here."""
    program, space = running.get(), space_of(position)
    tensor = LocalTensor(dtype, position, program.pipe._tops[space] if program.pipe else 0)
    tensor.end = tensor.limit
    return tensor


def tscm_start() -> int:
    """The end of L1, less what the TPipe has given to TSCM."""
    program = running.get()
    return program.pipe._ranges[Space.L1][1] if program.pipe else program.chip.l1_bytes


def get_tpipe_ptr() -> TPipe:
    if pipe := running.get().pipe:
        return pipe
    raise UsageError("this kernel has not made a TPipe yet")
