"""Pointers and tensors. A tensor is a typed place in a memory; it owns nothing and checks nothing."""

from typing import TYPE_CHECKING, Any, Self

from npuemu.asc.addresses import address_of
from npuemu.asc.arguments import bound, element_type, field, member, scalar, typed, whole
from npuemu.asc.dumps import print_blocks, save_bytes
from npuemu.asc.enums import AnyPosition, CacheMode, CacheRwMode, Position, TPosition
from npuemu.asc.program import running
from npuemu.asc.scalars import PlainValue, Runtime, converted
from npuemu.asc.shapes import ShapeInfo
from npuemu.asc.unsigned import note_unsigned
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.dtypes import DataType, int32, uint32, uint64
from npuemu.isa.hardware import BLOCK, Space, round_up
from npuemu.isa.memory import Memory, Tensor
from npuemu.isa.scalar import ScalarLoad, ScalarStore

if TYPE_CHECKING:
    from npuemu.asc.queues import Slot

SPACES: dict[AnyPosition, Space] = {
    TPosition.VECIN: Space.UB,
    TPosition.VECOUT: Space.UB,
    TPosition.VECCALC: Space.UB,
    TPosition.A1: Space.L1,
    TPosition.B1: Space.L1,
    TPosition.C1: Space.L1,
    TPosition.A2: Space.L0A,
    TPosition.B2: Space.L0B,
    TPosition.CO1: Space.L0C,
    TPosition.C2: Space.BIAS_TABLE,
    Position.TSCM: Space.L1,
    Position.C2PIPE2GM: Space.FIXPIPE_BUFFER,
}
_new = object.__new__


def checked_position(position: Any, what: str = "a position") -> AnyPosition:
    return position if type(position) is Position else member(position, TPosition, what)


def space_of(position: AnyPosition) -> Space:
    if checked_position(position) not in SPACES:
        raise UsageError(f"TPosition.{position.name} is not an on-chip memory of this chip")
    return SPACES[position]


def _bytes(elements: int, dtype: DataType) -> int:
    nbytes, odd = divmod(elements * dtype.bitwidth, 8)
    if odd:
        raise Fault("misaligned", f"{elements} elements of {dtype} end within a byte", "use an even number")
    return nbytes


def _offset(index: Any) -> int:
    if type(index) is PlainValue and index.dtype.kind == "uint":
        note_unsigned("an offset that is", index.dtype, depth=3)
    return whole(index, "an offset")


class GlobalAddress:
    """What an array becomes inside a kernel. Adding to it steps by elements."""

    __slots__ = ("_memory", "_offset", "dtype")

    def __init__(self, memory: Memory, offset: int, dtype: DataType) -> None:
        self._memory = memory
        self._offset = offset
        self.dtype = dtype

    def __add__(self, elements: int) -> "GlobalAddress":
        step = converted(whole(elements, "an offset"), int32)
        return GlobalAddress(self._memory, self._offset + step * self.dtype.size, self.dtype)

    def __repr__(self) -> str:
        return f"<GlobalAddress {self._memory.name} + {self._offset // self.dtype.size} ({self.dtype})>"


class BaseTensor(Tensor):
    __slots__ = ("end", "made_at", "shape", "shape_info")

    end: int | None
    """Where the tensor's own size says that it ends, which bounds nothing."""
    made_at: int
    """The site that gave it its memory or, on chip, took its address off that memory's alignment."""
    shape: tuple[int, ...] | None
    shape_info: ShapeInfo | None

    def __getitem__(self, index: int | slice) -> Self:
        """The view that starts `index` elements in. `t[i]` and `t[i:]` are the same."""
        offset: Any = index
        if type(index) is slice:
            if index.stop is not None or index.step is not None:
                raise UsageError("a tensor is sliced only as t[start:]; give the length to the call that uses it")
            offset = index.start
        try:
            view = self._view()
        except AttributeError:
            bound(self, "[]", "the tensor")
            raise
        if type(offset) is PlainValue and offset.plain is not None:
            offset = offset.plain
        elif type(offset) is not int:
            offset = 0 if offset is None and type(index) is slice else _offset(offset)
        view._move(offset * size if (size := view.dtype.size) else _bytes(offset, view.dtype))
        return view

    def __setitem__(self, index: object, value: object) -> None:
        raise UsageError("a tensor has no item assignment; use set_value(index, value)")

    __iter__ = None

    def __call__(self, index: int) -> Runtime:
        return self._load(index)

    def __repr__(self) -> str:
        if not hasattr(self, "memory"):
            return f"<{type(self).__name__} without memory>"
        return f"<{type(self).__name__} of {self.dtype} at {self.memory.name} byte {self.address}>"

    def set_shape_info(self, shape_info: ShapeInfo) -> None:
        self.shape_info = typed(shape_info, ShapeInfo, "`shape_info`")

    def get_shape_info(self) -> ShapeInfo:
        return self.shape_info or ShapeInfo()

    def _view(self) -> Self:
        """A copy without the shape. Each kind writes it out in full, which is a third quicker."""
        raise NotImplementedError

    def _move(self, nbytes: int) -> None:
        self.address += nbytes

    def _element(self, index: int) -> tuple[Tensor, int]:
        """A negative index goes through a view, which knows whether it has left its buffer."""
        index = whole(index, "an index")
        return (self, index) if index >= 0 else (self[index], 0)

    def _load(self, index: int) -> Runtime:
        if self._is_elsewhere("get_value"):
            return PlainValue(converted(0, self.dtype), self.dtype)
        load = ScalarLoad(*self._element(index))
        running.get().issue(load)
        return PlainValue(load.value, self.dtype, load.origin)

    def _store(self, index: int, value: float) -> None:
        program = running.get()
        if not self._is_elsewhere("set_value"):
            program.issue(ScalarStore(*self._element(index), scalar(program, value, self.dtype)))

    def _is_elsewhere(self, call: str) -> bool:
        memory = bound(self, call, "the tensor").memory
        if memory.is_global:
            return False
        if memory.space is not Space.UB:
            raise Fault("wrong-memory", f"`{call}` cannot reach {memory.space}", "the scalar unit sees UB and GM")
        return running.get().skips(call, memory.core_kind)


class GlobalTensor(BaseTensor):
    __slots__ = ("bypass_reads", "bypass_writes")

    bypass_reads: bool
    bypass_writes: bool
    """Whether reads, and writes, through this tensor go past L2."""

    def __init__(self) -> None:
        self.dtype = None  # type: ignore[assignment]
        self.shape = self.shape_info = None
        self.bypass_reads = self.bypass_writes = False

    def _view(self) -> Self:
        view = _new(type(self))
        view.memory, view.address, view.limit = self.memory, self.address, self.limit
        view.dtype, view.end, view.made_at = self.dtype, self.end, self.made_at
        view.shape = view.shape_info = None
        view.bypass_reads, view.bypass_writes = self.bypass_reads, self.bypass_writes
        return view

    def set_global_buffer(self, buffer: GlobalAddress | None = None, buffer_size: int | None = None) -> None:
        """Point the tensor at GM, through L2. `buffer_size`, in elements, is only what `get_size` reports."""
        buffer = typed(buffer, GlobalAddress, "`buffer` of set_global_buffer")
        self.memory, self.address, self.dtype = buffer._memory, buffer._offset, buffer.dtype
        self.limit, self.made_at = self.memory.size, running.get().site()
        size = None if buffer_size is None else whole(buffer_size, "`buffer_size`")
        self.end = None if size is None else self.address + size * self.dtype.size
        self.bypass_reads = self.bypass_writes = False

    def set_l2_cache_hint(
        self, mode: CacheMode = CacheMode.CACHE_MODE_NORMAL, rw_mode: CacheRwMode = CacheRwMode.RW
    ) -> None:
        """Send reads, writes or both past L2, or through it again. Views taken from now on do the same."""
        bound(self, "set_l2_cache_hint", "the tensor")
        if member(mode, CacheMode, "`mode`") not in (CacheMode.CACHE_MODE_NORMAL, CacheMode.CACHE_MODE_DISABLE):
            raise UnsupportedError(f"npuemu does not emulate {mode.name}: its L2 is either used or bypassed")
        if member(rw_mode, CacheRwMode, "`rw_mode`") is not CacheRwMode.WRITE:
            self.bypass_reads = mode is CacheMode.CACHE_MODE_DISABLE
        if rw_mode is not CacheRwMode.READ:
            self.bypass_writes = mode is CacheMode.CACHE_MODE_DISABLE
        running.get().warn(
            "portability",
            "pyasc 1.1.1 compiles CACHE_MODE_DISABLE as CACHE_MODE_NORMAL and the reverse; npuemu follows the name",
            "on a device, read the generated Ascend C, and swap the two modes if your pyasc does",
            severity="note",
        )

    def get_value(self, offset: Runtime) -> Runtime:
        if type(offset) is PlainValue and offset.dtype.kind == "uint":
            note_unsigned("an offset that is", offset.dtype)
        return self._load(offset)

    def set_value(self, offset: Runtime, value: float) -> None:
        if type(offset) is PlainValue and offset.dtype.kind == "uint":
            note_unsigned("an offset that is", offset.dtype)
        self._store(offset, value)

    def get_phy_addr(self, offset: int = 0) -> GlobalAddress:
        return GlobalAddress(bound(self, "get_phy_addr", "the tensor").memory, self.address, self.dtype) + offset

    def get_size(self) -> Runtime:
        bound(self, "get_size", "the tensor")
        if self.end is None:
            raise Fault(
                "undefined-size",
                f"the size of `{running.get().name_of(-1, 'the tensor')}` was never given, "
                "so it is undefined on a chip",
                "pass the number of elements to set_global_buffer",
                related=((self.made_at, f"bound to `{self.memory.name}` here, with no size"),),
            )
        return PlainValue(max(self.end - self.address, 0) // self.dtype.size, uint64)


class _Tags(dict["Slot", int]):
    """The user tag of each of a core's buffers."""


class LocalTensor(BaseTensor):
    """`tile_size` elements at byte `addr` of the memory at `pos`. Nothing is reserved.

    With only a type, it is a tensor that an in-place queue call will fill in.
    """

    __slots__ = ("extent", "position", "slot")

    end: int
    extent: tuple[int, int]
    """The first byte of its buffer, and the one after the last."""
    position: AnyPosition
    slot: "Slot | None"

    def __init__(self, dtype: DataType, pos: AnyPosition | None = None, addr: int = 0, tile_size: int = 0) -> None:
        self.dtype = element_type(dtype, "the first argument of LocalTensor")
        self.shape = self.shape_info = self.slot = None
        if pos is None:
            return
        program, space = running.get(), space_of(pos)
        self.memory, self.position = program.core.memories[space], pos
        self.address = field(addr, "`addr` of LocalTensor")
        size = _bytes(field(tile_size, "`tile_size` of LocalTensor"), dtype)
        self.end = self.address + size
        self.limit = min(round_up(self.end, BLOCK), self.memory.size) if size else self.memory.size
        self.extent, self.made_at = (self.address if size else 0, self.limit), program.site()
        if size:
            name = program.kernel.sites[program.site()].target() or "LocalTensor"
            program.place(space, self.address, size, 1, name)

    def _view(self) -> Self:
        view = _new(type(self))
        view.memory, view.address, view.limit = self.memory, self.address, self.limit
        view.dtype, view.end, view.made_at = self.dtype, self.end, self.made_at
        view.shape = view.shape_info = None
        view.position, view.slot, view.extent = self.position, self.slot, self.extent
        return view

    def _move(self, nbytes: int) -> None:
        """A view that starts before its buffer owns no bytes, so that any access through it is an overrun."""
        alignment, (first, limit) = self.memory.alignment, self.extent
        if nbytes % alignment and not self.address % alignment:
            self.made_at = running.get().site()
        self.address += nbytes
        self.limit = limit if self.address >= first else self.address

    def get_value(self, index: int) -> Runtime:
        return self._load(index)

    def set_value(self, index: int, value: float) -> None:
        self._store(index, value)

    def reinterpret_cast(self, dtype: DataType) -> "LocalTensor":
        bound(self, "reinterpret_cast", "the tensor")
        view = self._view()
        view.dtype = element_type(dtype, "the argument of reinterpret_cast")
        return view

    def get_phy_addr(self, offset: int = 0) -> Runtime:
        return PlainValue(address_of(self[offset]), uint64)

    def get_length(self) -> Runtime:
        """The size in bytes."""
        bound(self, "get_length", "the tensor")
        return PlainValue(max(self.end - self.address, 0), uint32)

    def get_size(self) -> Runtime:
        """The size in elements."""
        return PlainValue(self.get_length().value * 8 // self.dtype.bitwidth, int32)

    def set_size(self, size: int = 0) -> None:
        self.set_buffer_len(_bytes(field(size, "`size`"), self.dtype))

    def set_buffer_len(self, data_len: int) -> None:
        self.end = bound(self, "set_buffer_len", "the tensor").address + field(data_len, "`data_len`")

    def get_position(self) -> Runtime:
        bound(self, "get_position", "the tensor")
        return PlainValue(int(self.position), int32)

    def set_addr_with_offset(self, src: "LocalTensor", offset: int) -> None:
        """Move the tensor to `offset` of `src`'s elements into `src`. It keeps its type and takes `src`'s length."""
        view = typed(src, LocalTensor, "`src` of set_addr_with_offset")[field(offset, "`offset`")]
        self.memory, self.address, self.limit = view.memory, view.address, view.limit
        self.extent, self.made_at = view.extent, view.made_at
        self.position, self.slot, self.end = view.position, view.slot, src.end + view.address - src.address

    def set_user_tag(self, tag: int = 0) -> None:
        """Label the tensor's buffer. The label stays with the buffer through its queue."""
        running.get().state(_Tags)[self._buffer("set_user_tag")] = converted(tag, int32)

    def get_user_tag(self) -> Runtime:
        return PlainValue(running.get().state(_Tags).get(self._buffer("get_user_tag"), -1), int32)

    def _buffer(self, call: str) -> "Slot":
        if self.slot is None:
            raise Fault("null-pointer", f"`{call}` needs a tensor with a buffer", "take it from a TQue or a TBuf")
        return self.slot

    def print(self, data_len: int) -> None:
        """Print `data_len` elements once the core's pipes are idle."""
        print_blocks(bound(self, "print", "the tensor"), field(data_len, "`data_len`"))

    def to_file(self, file_name: str) -> None:
        """Write the tensor's bytes to a file once the core's pipes are idle."""
        save_bytes(self, self.get_size().value, typed(file_name, str, "`file_name`"))
