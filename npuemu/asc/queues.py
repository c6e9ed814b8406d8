"""TQue and TBuf. A queue is scalar bookkeeping and two events; it never blocks the scalar unit."""

import collections
from typing import Any, NoReturn

from npuemu.asc.arguments import element_type, field, typed, whole
from npuemu.asc.enums import AnyPosition, HardEvent, Position, TPosition
from npuemu.asc.event_ids import EventIds
from npuemu.asc.flags import send_set, send_wait
from npuemu.asc.program import Program, running
from npuemu.asc.scalars import PlainValue, Runtime
from npuemu.asc.tensors import SPACES, LocalTensor, checked_position, space_of
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.dtypes import DataType, int1, int32
from npuemu.isa.hardware import Pipe, Space
from npuemu.isa.instruction import FLAG_IDS
from npuemu.isa.memory import Memory

_PRODUCERS = {
    (Space.GM, Space.UB): ("MTE2", "V"),
    (Space.UB, Space.GM): ("V", "MTE3"),
    (Space.UB, Space.UB): ("MTE2", "MTE3"),
    (Space.GM, Space.L1): ("MTE2", "MTE1"),
    (Space.UB, Space.L1): ("MTE3", "MTE1"),
    (Space.L1, Space.L0A): ("MTE1", "M"),
    (Space.L1, Space.L0B): ("MTE1", "M"),
    (Space.L1, Space.BIAS_TABLE): ("MTE1", "M"),
    (Space.L1, Space.FIXPIPE_BUFFER): ("MTE1", "FIX"),
    (Space.GM, Space.L0A): ("MTE2", "M"),
    (Space.GM, Space.L0B): ("MTE2", "M"),
    (Space.L0C, Space.GM): ("M", "FIX"),
}
"""For data on its way from one memory to another, the pipe that fills the buffer and the one that drains it."""

_ROUTES: dict[AnyPosition, tuple[AnyPosition, AnyPosition]] = {
    TPosition.VECIN: (TPosition.GM, TPosition.VECIN),
    TPosition.VECOUT: (TPosition.VECOUT, TPosition.GM),
    TPosition.VECCALC: (TPosition.VECCALC, TPosition.VECCALC),
    TPosition.A1: (TPosition.GM, TPosition.A1),
    TPosition.B1: (TPosition.GM, TPosition.B1),
    TPosition.C1: (TPosition.GM, TPosition.C1),
    TPosition.A2: (TPosition.A1, TPosition.A2),
    TPosition.B2: (TPosition.B1, TPosition.B2),
    TPosition.C2: (TPosition.C1, TPosition.C2),
    TPosition.CO1: (TPosition.CO1, TPosition.GM),
    Position.TSCM: (TPosition.GM, Position.TSCM),
    Position.C2PIPE2GM: (TPosition.C1, Position.C2PIPE2GM),
}
_new = object.__new__
_NO_HANDLES = "npuemu does not emulate `{}`: it serves pools written in C++, and pyasc cannot make a buffer handle"


def _events(src: AnyPosition, dst: AnyPosition) -> tuple[HardEvent, HardEvent]:
    """The event that says a buffer is ready, and the one that says it is free."""
    route = tuple(SPACES.get(checked_position(end), Space.GM) for end in (src, dst))
    if dst is Position.TSCM and route[0] is Space.UB:  # the cube core loads it from the workspace
        route = Space.GM, Space.L1
    if route not in _PRODUCERS:
        raise UsageError(f"this chip has no queue from {src.name} to {dst.name}")
    producer, consumer = _PRODUCERS[route[0], route[1]]
    return HardEvent[f"{producer}_{consumer}"], HardEvent[f"{consumer}_{producer}"]


class Slot:
    """One buffer of a queue, from one allocation to the next. Tensors of earlier ones keep their own Slot."""

    __slots__ = (
        "allocated_at", "extent", "free_id", "freed_at", "is_free", "is_queued", "misused_at", "owner", "passed",
        "ready_id", "site",
    )  # fmt: skip

    def __init__(self, owner: "TQueBind", extent: tuple[int, int], site: int, is_free: bool) -> None:
        self.owner = owner
        self.extent = extent
        """Its first byte, and the one after its last."""
        self.is_free = is_free
        self.is_queued = self.passed = False
        self.ready_id = self.free_id = self.freed_at = -1
        self.allocated_at = self.site = site
        """`site` is where it last changed hands."""
        self.misused_at: tuple[int, ...] = ()
        """The sites that have used it after it was freed."""

    def advice(self, earlier: Pipe, later: Pipe) -> str | None:
        """Why the queue did not order these pipes, worded to lead into the flag that would."""
        queue = self.owner
        if isinstance(queue, TBuf) or earlier is later or Pipe.S in (earlier, later):
            return None
        producer, consumer = queue._ready.name.split("_")
        if {earlier.name, later.name} != {producer, consumer}:
            return f"{queue._name} orders only {producer} and {consumer}; so"
        if self.passed or earlier.name != producer:
            return None
        state = "was enqueued but not dequeued" if self.is_queued else "has not been through enque and deque"
        return f"the tensor {state}, which is what orders {earlier.name} before {later.name}: use {queue._name}; or"


class TQueBind:
    """A queue for data on its way from `src` to `dst`, of which `depth` tensors may be enqueued at once.

    Depth 0 selects the in-place calls, which fill in a tensor that the caller made.
    """

    def __init__(
        self,
        src: AnyPosition = TPosition.VECIN,
        dst: AnyPosition = TPosition.VECIN,
        depth: int = 0,
        mask: int = 0,
    ) -> None:
        self._ready, self._free = _events(src, dst)
        if dst is Position.TSCM and mask:
            raise UnsupportedError("npuemu does not emulate a TSCM with a mask; leave it at 0")
        self._place(dst if dst in SPACES else src)
        self._depth = field(depth, "`depth`", 255)

    def _place(self, position: AnyPosition) -> None:
        self._position, self._space = position, space_of(position)
        self._name = "the queue"
        self._slots: list[Slot] = []
        self._queued: collections.deque[Slot] = collections.deque()
        self._enques, self._enqueued_at = 0, -1
        self._next = 0

    def _give(self, program: Program, ids: EventIds, name: str, address: int, count: int, size: int) -> None:
        """Take the buffers that `init_buffer` has laid out."""
        self._name, self._ids = f"`{name}`", ids
        self._sites = program.core.simulation.recorder.queues.setdefault(name, set())
        program.core.scene.has_queues = True
        self._memory: Memory = program.core.memories[self._space]
        self._held, site = ids.held[self._position], program.site()
        self._slots = [Slot(self, (address + i * size, address + (i + 1) * size), site, True) for i in range(count)]
        self._queued.clear()
        self._next = 0
        if not self._depth:
            for slot in self._slots:
                slot.ready_id, slot.free_id = ids.take(self._ready, site), ids.take(self._free, site)
                send_set(program, self._free, slot.free_id, site)

    def alloc_tensor(self, dtype: DataType | LocalTensor | None = None, *, tensor: LocalTensor | None = None) -> Any:
        """The next free buffer, in turn. Its producer waits until the consumer has finished with it."""
        program, slots, place = running.get(), self._slots, self._next
        site = self._enter(program, "alloc_tensor")
        if not (slot := slots[place]).is_free:
            slot = slots[place := self._first_free()]
        self._next = (place + 1) % len(slots)
        if len(self._held) == FLAG_IDS:
            self._ids.refuse_buffer(self._position)
        taken = slots[place] = Slot(self, slot.extent, site, False)
        self._held[taken] = None
        if (event_id := slot.free_id) >= 0:
            send_wait(program, self._free, event_id, site)
            if self._depth:
                self._ids.holders[self._free][event_id] = None
            else:
                taken.ready_id, taken.free_id = slot.ready_id, event_id
        return self._tensor(taken, tensor or dtype, "alloc_tensor")

    def _first_free(self) -> int:
        slots = self._slots
        for step in range(len(slots)):
            if slots[place := (self._next + step) % len(slots)].is_free:
                return place
        raise Fault(
            "out-of-buffers",
            f"{self._name} has no free buffer among its {len(slots)}, so a chip would spin here for ever",
            "call free_tensor on each tensor once it has been used, or give init_buffer more buffers",
            related=tuple((slot.site, f"holds buffer {i}") for i, slot in enumerate(slots)),
        )

    def enque(
        self,
        tensor: LocalTensor,
        src_user_pos: TPosition | None = None,
        dst_user_pos: TPosition | None = None,
    ) -> None:
        """Hand a tensor over to the consumer, once the producer has finished all its work so far."""
        program = running.get()
        site, slot = self._enter(program, "enque"), tensor.slot if type(tensor) is LocalTensor else None
        if slot is None or slot.owner is not self:
            slot = self._slot_of(tensor, "enque")
        if slot.is_free or slot.is_queued:
            self._misused(slot, "enqueued", "is free" if slot.is_free else "is enqueued already")
        if self._depth and len(self._queued) == self._depth:
            raise Fault(
                "queue-full",
                f"{self._name} has depth {self._depth}, and that many tensors are enqueued already, {self._history()}",
                "dequeue one first, or raise the depth",
                related=tuple((waiting.site, "enqueued, and not dequeued") for waiting in self._queued),
            )
        event = self._ready if src_user_pos is None else _events(src_user_pos, dst_user_pos)[0]  # type: ignore[arg-type]
        slot.is_queued = True
        self._enqueued_at = slot.site = site
        self._enques += 1
        if self._depth:
            slot.ready_id = self._ids.take(event, site)
        self._queued.append(slot)
        if not program.kernel.inserts_sync:
            send_set(program, event, slot.ready_id, site)

    def deque(
        self,
        dtype: DataType | LocalTensor | None = None,
        src_user_pos: TPosition | None = None,
        dst_user_pos: TPosition | None = None,
        *,
        tensor: LocalTensor | None = None,
    ) -> Any:
        """The tensor that was enqueued first. The consumer waits until it is ready."""
        program = running.get()
        site = self._enter(program, "deque")
        if not self._queued:
            raise Fault(
                "queue-empty",
                f"{self._name} (depth {self._depth}) has nothing enqueued, {self._history()}",
                "give every deque an enque before it",
                related=((self._enqueued_at, "the last enque"),),
            )
        wanted = tensor or dtype
        if (
            type(wanted) is not DataType
            and isinstance(wanted, LocalTensor)
            and wanted.slot
            and wanted.slot in self._queued
        ):
            self._queued.remove(slot := wanted.slot)
        else:
            slot = self._queued.popleft()
        event = self._ready if src_user_pos is None else _events(src_user_pos, dst_user_pos)[0]  # type: ignore[arg-type]
        slot.is_queued, slot.passed, slot.site = False, True, site
        if not program.kernel.inserts_sync:
            send_wait(program, event, slot.ready_id, site)
        if self._depth:
            self._ids.holders[event][slot.ready_id] = None
        return self._tensor(slot, wanted, "deque")

    def free_tensor(self, tensor: LocalTensor) -> None:
        """Give a buffer back, to be reused once the consumer has finished all its work so far."""
        program = running.get()
        site, slot = self._enter(program, "free_tensor"), tensor.slot if type(tensor) is LocalTensor else None
        if slot is None or slot.owner is not self:
            slot = self._slot_of(tensor, "free_tensor")
        if slot.is_free or slot.is_queued:
            self._misused(slot, "freed", "is free already" if slot.is_free else "is still enqueued")
        slot.is_free = True
        slot.freed_at = slot.site = site
        self._held.pop(slot, None)
        if self._depth:
            slot.free_id = self._ids.take(self._free, site)
        send_set(program, self._free, slot.free_id, site)

    def free_all_event(self) -> None:
        """Wait on the events of the freed buffers, and give their ids back."""
        program = running.get()
        for slot in self._slots:
            if slot.is_free and slot.free_id >= 0:
                send_wait(program, self._free, slot.free_id, program.site())
                if self._depth:
                    self._ids.release(self._free, slot.free_id)
                    slot.free_id = -1
                else:
                    slot.is_free, slot.allocated_at = False, -1

    def _retire(self, program: Program) -> None:
        """The TPipe or the pool is taking the buffers back."""
        self.free_all_event()
        for slot in self._slots:
            if not slot.is_free and slot.allocated_at >= 0:
                self._held.pop(slot, None)
                program.leaked_at.add(slot.site)
                program.warn(
                    "leak",
                    f"a tensor of {self._name} is {'still enqueued at the end' if slot.is_queued else 'never freed'}",
                    "call free_tensor after its last use; with more tiles, this code would run out of buffers",
                    [(slot.allocated_at, "allocated here")],
                )

    def init_buf_handle(self, buf_pool: Any, index: int, buf_handle: Any, cur_pool_addr: Any, len: int) -> NoReturn:
        raise UnsupportedError(_NO_HANDLES.format("init_buf_handle"))

    def init_start_buf_handle(self, start_buf_handle: Any, num: int, len: int) -> NoReturn:
        raise UnsupportedError(_NO_HANDLES.format("init_start_buf_handle"))

    def get_tensor_count_in_que(self) -> Runtime:
        return PlainValue(len(self._queued), int32)

    def has_tensor_in_que(self) -> Runtime:
        return PlainValue(int(bool(self._queued)), int1)

    def vacant_in_que(self) -> Runtime:
        return PlainValue(int(len(self._queued) < self._depth), int1)

    def has_idle_buffer(self) -> Runtime:
        return PlainValue(int(any(slot.is_free for slot in self._slots)), int1)

    def _history(self) -> str:
        enques, deques = self._enques, self._enques - len(self._queued)
        return f"after {enques} enque{'s' * (enques != 1)} and {deques} deque{'s' * (deques != 1)}"

    def _enter(self, program: Program, call: str) -> int:
        """Charge for a call, and return its site."""
        if not self._slots:
            raise Fault(
                "no-buffer",
                f"`{program.name_of(-1, 'the queue')}` has no buffers for `{call}`",
                "pass it to TPipe.init_buffer first, and again after TPipe.reset",
            )
        program.core.clock += program.chip.queue_call_cycles
        self._sites.add(site := program.site())
        return site

    def _tensor(self, slot: Slot, wanted: DataType | LocalTensor | None, call: str) -> LocalTensor:
        if type(wanted) is not DataType and isinstance(wanted, LocalTensor):
            tensor = wanted
        else:
            tensor = _new(LocalTensor)
            tensor.dtype = wanted if type(wanted) is DataType and wanted.size else element_type(wanted, call)
            tensor.shape = tensor.shape_info = None
        tensor.memory = self._memory
        tensor.position = self._position
        tensor.slot = slot
        tensor.made_at = slot.allocated_at
        tensor.extent = tensor.address, tensor.limit = slot.extent
        tensor.end = tensor.limit
        return tensor

    def _slot_of(self, tensor: LocalTensor, call: str) -> Slot:
        slot = typed(tensor, LocalTensor, call).slot
        if slot is None or slot.owner is not self:
            origin = f"belongs to {slot.owner._name}" if slot else "came from no queue"
            raise Fault(
                "wrong-queue",
                f"`{running.get().name_of(0, 'tensor')}` is given to {self._name}, but {origin}",
                f"call {call} on the queue that allocated the tensor",
                related=((slot.allocated_at, "allocated here"),) if slot else (),
            )
        return slot

    def _misused(self, slot: Slot, action: str, state: str) -> NoReturn:
        raise Fault(
            "double-free" if slot.is_free and action == "freed" else "queue-order",
            f"`{running.get().name_of(0, 'tensor')}` is {action}, but its buffer in {self._name} {state}",
            "take each tensor once through alloc_tensor, enque, deque and free_tensor, in that order",
            related=((slot.site, "freed here" if slot.is_free else "enqueued here"),),
        )


class TQue(TQueBind):
    """A queue at one position, whose events follow from what usually fills and drains that position."""

    def __init__(self, pos: AnyPosition = TPosition.VECIN, depth: int | None = None, mask: int = 0) -> None:
        if depth is None or isinstance(depth, PlainValue):
            raise UsageError("TQue needs a compile-time `depth`; 1 is usual, with double buffering too")
        space_of(pos)
        super().__init__(*_ROUTES[pos], depth, mask)


class TBuf(TQueBind):
    """Scratch memory. It sets no flags, so ordering its uses is up to the kernel."""

    def __init__(self, pos: AnyPosition = TPosition.VECCALC) -> None:
        self._place(pos)
        self._depth = 1

    def get(self, dtype: DataType, len: int | None = None, shape: tuple[int, ...] | None = None) -> LocalTensor:
        """The whole buffer, or its first `len` elements."""
        self._enter(running.get(), "get")
        tensor = self._tensor(self._slots[0], dtype, "get")
        if len is not None:
            tensor.set_size(len)
        tensor.shape = None if shape is None else tuple(whole(side, "`shape`") for side in shape)
        return tensor

    def get_with_offset(self, size: int, buf_offset: int, dtype: DataType) -> LocalTensor:
        """`size` elements, from `buf_offset` bytes into the buffer."""
        tensor = self.get(dtype)
        tensor._move(field(buf_offset, "`buf_offset`"))
        tensor.set_size(size)
        return tensor

    def alloc_tensor(self, dtype: Any = None, *_: Any, **__: Any) -> Any:
        return self.get(dtype)

    def enque(self, *_: Any, **__: Any) -> None:
        """Does nothing, as on a chip."""

    deque = alloc_tensor
    free_tensor = enque
