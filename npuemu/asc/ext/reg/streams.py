"""Unaligned loads and stores, which go through a register that holds part of a block."""

from functools import partial

from npuemu.asc.arguments import field, typed
from npuemu.asc.ext.reg.operands import Pointer, RegTensor
from npuemu.asc.ext.reg.recording import Recording, Remark, lanes, line, pointer, recording, same_elements
from npuemu.isa.hardware import BLOCK, REPEAT, round_up
from npuemu.isa.register_accesses import Access, piece
from npuemu.isa.register_formulas import NUMBERS
from npuemu.isa.register_tape import EVERY, Fence, Line, Value, constant, to_flags


class UnalignRegForLoad:
    """Holds the block in which the next unaligned load starts."""

    def __init__(self) -> None:
        self._recording: Recording | None = None
        self._block = -1
        self._since = 0
        """The number of the instruction that read the block."""


class UnalignRegForStore:
    """Holds the bytes that unaligned stores have appended since the last block boundary."""

    def __init__(self) -> None:
        self._recording: Recording | None = None
        self._waiting: list[tuple[Pointer, RegTensor, Value, int, int]] = []
        """Of each piece: where it goes, its register and contents, its first byte of those, and its length."""
        self._end = 0
        self._line = Line("", 0)


def load_unalign_pre(stream: UnalignRegForLoad, src: Pointer) -> None:
    """Start a run of `load_unalign` at `src`."""
    tape, at = recording("load_unalign_pre"), pointer("load_unalign_pre", src, 0)
    _hold(tape, typed(stream, UnalignRegForLoad, "`stream`"), at, tape.add(constant("load", to_flags(0))))


def load_unalign(dst: RegTensor, stream: UnalignRegForLoad, src: Pointer, count: int | None = None) -> Pointer:
    """Load a register from any element. Returns where the run goes on: `count` elements further, or a register."""
    tape, at = recording("load_unalign"), pointer("load_unalign", src, 0)
    same_elements("load_unalign", at, lanes("load_unalign", NUMBERS, dst))
    is_ready = typed(stream, UnalignRegForLoad, "`stream`")._recording is tape and at.address // BLOCK == stream._block
    if not is_ready and at.address % BLOCK:
        tape.warn(
            "unaligned-stream",
            f"`load_unalign` starts at UB {at.address:#x}, and its stream does not hold that block, "
            "so a chip would take the first bytes from another",
            "call load_unalign_pre with this pointer before the first load, and after each jump",
            severity="error",
        )
    elif at.address % BLOCK and (late := _late_store(tape.values, stream._since, at.address)):
        tape.remarks.append(
            Remark(
                "error",
                "unaligned-stream",
                f"`load_unalign` takes its first bytes from a copy of the block at UB {stream._block * BLOCK:#x}, "
                f"which its stream may have read before `{late.call}` wrote them",
                "call load_unalign_pre after that store, and after its local_mem_bar",
                ((late.line, "writes"), (line(), "reads the old copy")),
            )
        )
    access = tape.access("load_unalign", Access("load", (), piece(0, 0, REPEAT), False, ()), at, dst)
    after = at + (REPEAT // at.dtype.size if count is None else field(count, "`count`", 2**32 - 1))
    _hold(tape, stream, after, access)
    return after


def _hold(tape: Recording, stream: UnalignRegForLoad, at: Pointer, read_by: Value) -> None:
    stream._recording, stream._block, stream._since = tape, at.address // BLOCK, read_by.index


def _late_store(values: list[Value], since: int, address: int) -> Access | None:
    """A store to the rest of a block that a barrier puts before a load, but not before instruction `since`."""
    end, is_fenced = round_up(address, BLOCK), False
    for value in reversed(values):
        if value.index < since and (not is_fenced or _orders_loads(value)):
            break
        is_fenced |= _orders_loads(value)
        if is_fenced and type(value) is Access and value.is_store and not value.steering:
            runs = value.route.runs(EVERY)
            if any(value.address + a < end and address < value.address + b for a, b in runs):
                return value
    return None


def _orders_loads(value: Value) -> bool:
    return type(value) is Fence and (True, False) in value.orders


def load(dst: RegTensor, src: Pointer) -> None:
    """`load_unalign_pre` and `load_unalign` in one."""
    recording("load")
    stream = UnalignRegForLoad()
    load_unalign_pre(stream, src)
    load_unalign(dst, stream, src)


def store_unalign(dst: Pointer, src: RegTensor, stream: UnalignRegForStore, count: int) -> Pointer:
    """Append the first `count` lanes at `dst`, and return their end. Bytes past the last block boundary wait."""
    tape, at = recording("store_unalign"), pointer("store_unalign", dst, 0)
    dtype = lanes("store_unalign", NUMBERS, src)
    same_elements("store_unalign", at, dtype)
    length = field(count, "`count` of store_unalign", REPEAT // dtype.size) * dtype.size
    _go_on(tape, "store_unalign", stream, at)
    end, value = at.address + length, tape.read(src)
    written = max(end - end % BLOCK - at.address, 0)
    if written:
        _flush(tape, "store_unalign", stream)
    tape.access("store_unalign", Access("store", (value,), piece(0, 0, written), True, ()), at, src)
    if written < length:
        stream._waiting.append((Pointer(at.tensor, at.address + written, dtype), src, value, written, length - written))
    stream._end, stream._line = end, line()
    return Pointer(at.tensor, end, dtype)


def store_unalign_post(dst: Pointer, stream: UnalignRegForStore) -> None:
    """Write the bytes that wait, which end at `dst`."""
    tape = recording("store_unalign_post")
    _go_on(tape, "store_unalign_post", stream, pointer("store_unalign_post", dst, 0))
    tape.add(constant("store", to_flags(0)))
    _flush(tape, "store_unalign_post", stream)


def store(dst: Pointer, src: RegTensor, count: int | None = None) -> None:
    """`store_unalign` and `store_unalign_post` in one: the first `count` lanes, or all."""
    recording("store")
    stream, lanes_in_all = UnalignRegForStore(), REPEAT // lanes("store", NUMBERS, src).size
    store_unalign_post(store_unalign(dst, src, stream, lanes_in_all if count is None else count), stream)


def _go_on(tape: Recording, call: str, stream: UnalignRegForStore, at: Pointer) -> None:
    if typed(stream, UnalignRegForStore, "`stream`")._recording is not tape:
        stream._recording, stream._waiting = tape, []
        tape.at_exit.append(partial(_require_flushed, tape, stream))
    if stream._waiting and at.address != stream._end:
        tape.remarks.append(
            Remark(
                "error",
                "unaligned-stream",
                f"`{call}` is given UB {at.address:#x}, but {_waiting(stream)}, and a chip would misplace them",
                "go on from the pointer that store_unalign returns, or call store_unalign_post with it before a jump",
                ((line(), "goes on elsewhere"), (stream._line, "left them waiting")),
            )
        )
        stream._waiting = []


def _flush(tape: Recording, call: str, stream: UnalignRegForStore) -> None:
    for at, register, value, lane, length in stream._waiting:
        tape.access(call, Access(None, (value,), piece(0, lane, length), True, ()), at, register)
    stream._waiting = []


def _require_flushed(tape: Recording, stream: UnalignRegForStore) -> None:
    if stream._waiting:
        tape.remarks.append(
            Remark(
                "error",
                "unaligned-stream",
                f"the function ends while {_waiting(stream)}, so they are never written",
                "after the last store_unalign, call store_unalign_post with the pointer that it returned",
                ((stream._line, "left them waiting"),),
            )
        )


def _waiting(stream: UnalignRegForStore) -> str:
    start = stream._waiting[0][0].address
    return f"{stream._end - start} bytes for UB {start:#x}..{stream._end:#x} wait in an unaligned register"
