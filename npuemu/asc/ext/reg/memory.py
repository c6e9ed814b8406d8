"""Aligned loads and stores, gathers and scatters, and the barrier between them."""

from functools import lru_cache, partial
from typing import Any

import numpy as np

from npuemu.asc.arguments import field, member
from npuemu.asc.ext.reg.enums import LoadDist, MaskDist, MemType, StoreDist
from npuemu.asc.ext.reg.operands import AddrReg, MaskReg, Pointer, RegTensor, lane_type
from npuemu.asc.ext.reg.rearranging import permute
from npuemu.asc.ext.reg.recording import Recording, lanes, pointer, recording, same_elements
from npuemu.errors import Fault, UsageError
from npuemu.isa.dtypes import DataType, uint16, uint32, uint64
from npuemu.isa.hardware import BLOCK, REPEAT
from npuemu.isa.register_accesses import (
    Access,
    Layout,
    Route,
    Steering,
    blocks,
    gathered,
    indexed,
    packed,
    piece,
    spread,
)
from npuemu.isa.register_formulas import NUMBERS
from npuemu.isa.register_tape import EVERY, Fence, Value, to_bits, to_flags
from npuemu.timing.registers import bank_turns

_WHOLE = piece(0, 0, REPEAT)
_INDEX_TYPES = {1: {uint16}, 2: {uint16}, 4: {uint32}, 8: {uint32, uint64}}
_IS_STORE = {MemType.VEC_STORE: (True,), MemType.VEC_LOAD: (False,), MemType.VEC_ALL: (False, True)}


def create_addr_reg(dtype: DataType, *indices_and_strides: int) -> AddrReg:
    """The sum of up to four products of an index and a stride in elements. Add it to a pointer."""
    recording("create_addr_reg")
    if len(indices_and_strides) not in (2, 4, 6, 8):
        raise UsageError("`create_addr_reg` takes a type, and then one to four pairs of an index and a stride")
    pairs = zip(indices_and_strides[::2], indices_and_strides[1::2], strict=True)
    elements = sum(field(index, "an index", 2**16 - 1) * field(step, "a stride", 2**32 - 1) for index, step in pairs)
    return AddrReg(elements * lane_type(dtype, "`dtype` of create_addr_reg").size)


def _parts(dist: LoadDist | StoreDist) -> tuple[str, int]:
    """The name of a distribution, and its width in bytes."""
    name, _, bits = dist.name.removeprefix("DIST_").rpartition("_B")
    return (name, int(bits) // 8) if bits.isdigit() else (dist.name.removeprefix("DIST_"), 0)


@lru_cache(maxsize=len(LoadDist))
def _load_routes(dist: LoadDist) -> tuple[tuple[Route, ...], int, int]:
    """The route into each register, the alignment, and the times that it needs UB's port."""
    name, size = _parts(dist)
    if name == "BRC":
        return (spread(size, "tile"),), size, 1
    if name == "E2B":
        return (spread(size, "repeat", BLOCK // size),), 8 * size, 1
    if name in ("DS", "DINTLV"):
        return tuple(spread(size, "skip", 2, phase) for phase in range(1 + (name == "DINTLV"))), BLOCK, 2
    if name.startswith("UNPACK"):
        return (spread(size, "widen", int(name[6:] or 2)),), BLOCK, 1
    return (_WHOLE if name == "NORM" else spread(size, "repeat", 2) if size else spread(BLOCK, "tile"),), BLOCK, 1


def load_align(
    dst: RegTensor | tuple[RegTensor, RegTensor] | MaskReg,
    src: Pointer,
    dist: LoadDist | MaskDist | None = None,
    *,
    block_stride: int | None = None,
    mask: MaskReg | None = None,
) -> None:
    """Fill a register from UB, as `dist` says; DINTLV fills a pair. There is no mask, so a tail reads past its data.

    With `block_stride` and `mask`, block j comes from `j * block_stride` blocks on, or is 0 if no lane of it is active.
    """
    tape = recording("load_align")
    if block_stride is not None or mask is not None:
        _by_blocks(tape, "load_align", dst, src, dist, block_stride, mask)
    elif isinstance(dst, MaskReg):
        _load_mask(tape, dst, src, member(dist or MaskDist.DIST_NORM, MaskDist, "`dist` of a mask's load"))
    else:
        dist = member(dist or LoadDist.DIST_NORM, LoadDist, "`dist` of load_align")
        routes, alignment, turns = _load_routes(dist)
        registers = _registers("load_align", dst, len(routes), dist)
        at = pointer("load_align", src, alignment)
        if dist is LoadDist.DIST_NORM:
            same_elements("load_align", at, registers[0].dtype)
        for register, route, unit in zip(registers, routes, ("load", None), strict=False):
            tape.access("load_align", Access(unit, (), route, False, ()), at, register).turns = turns


def store_align(
    dst: Pointer,
    src: RegTensor | tuple[RegTensor, RegTensor] | MaskReg,
    mask: MaskReg | None = None,
    dist: StoreDist | MaskDist | None = None,
    *,
    block_stride: int | None = None,
) -> None:
    """Store the active lanes, as `dist` says; INTLV takes a pair. A mask is stored without another."""
    tape, call = recording("store_align"), "store_align"
    if block_stride is not None:
        _by_blocks(tape, call, src, dst, dist, block_stride, mask)
        return
    if isinstance(src, MaskReg):
        if mask is not None:
            raise UsageError("`store_align` of a mask takes no other mask; give a MaskDist as `dist=`")
        _store_mask(tape, dst, src, member(dist or MaskDist.DIST_NORM, MaskDist, "`dist` of a mask's store"))
        return
    dist = member(dist or StoreDist.DIST_NORM, StoreDist, "`dist` of store_align")
    name, size = _STORES[dist]
    registers, active = _registers(call, src, 1 + (name == "INTLV"), dist), tape.mask(mask, call)
    at = pointer(call, dst, size if name == "FIRST_ELEMENT" else BLOCK)
    if name == "FIRST_ELEMENT":
        tape.access(call, Access("store", (tape.read(registers[0]),), piece(0, 0, size), True, ()), at, registers[0])
    elif name == "INTLV":
        for phase, register in enumerate(registers):
            store = Access("store", (tape.read(register),), spread(size, "skip", 2, phase), True, ())
            tape.access(call, store, at, register)
    else:
        if not size:
            same_elements(call, at, registers[0].dtype)
        layout = packed(size or at.dtype.size, 1 if name == "NORM" else int(name[4:] or 2))
        _under_mask(tape, call, layout, at, registers[0], active)


_STORES = {dist: _parts(dist) for dist in StoreDist}


def _registers(call: str, given: Any, count: int, dist: LoadDist | StoreDist) -> tuple[RegTensor, ...]:
    registers = given if type(given) is tuple else (given,)
    if len(registers) != count:
        raise UsageError(
            f"`{call}` with {dist.name} takes {'a tuple of two registers' if count > 1 else 'one register'}"
        )
    lanes(call, NUMBERS, *registers)
    return registers


def _under_mask(tape: Recording, call: str, layout: Layout, at: Pointer, register: RegTensor, mask: Value) -> Access:
    is_store, route = call == "store_align", layout.under_bits(mask.possible)
    inputs = (tape.read(register), mask) if is_store else (mask,)
    access = Access("store" if is_store else "load", inputs, route, is_store, (EVERY,))
    if not mask.is_constant:
        access.steering = Steering(layout.under, route)
    return tape.access(call, access, at, register)


def _by_blocks(tape: Recording, call: str, register: Any, place: Any, dist: object, stride: Any, mask: Any) -> None:
    if dist is not None or stride is None or mask is None:
        raise UsageError(f"`{call}` by blocks takes `block_stride` and `mask`, and no `dist`")
    at, dtype, is_store = pointer(call, place), lanes(call, NUMBERS, register), call == "store_align"
    same_elements(call, at, dtype)
    stride = field(stride, "`block_stride`", 2**16 - 1)
    access = _under_mask(tape, call, blocks(dtype.size, stride, is_store), at, register, tape.mask(mask, call))
    if is_store and not stride and len(set(access.route.offsets)) < len(access.route.offsets):
        tape.warn(
            "overlap",
            "`store_align` with a `block_stride` of 0 writes its blocks to one place, and a chip may keep any of them",
            "a `block_stride` of 1 stores them side by side",
        )
    access.turns = bank_turns(tape.target, at.address, stride, is_store)
    tape.conflict += access.turns - 1


def _load_mask(tape: Recording, dst: MaskReg, src: Pointer, dist: MaskDist) -> None:
    if dist is MaskDist.DIST_PACK:
        raise UsageError("a mask is loaded with DIST_NORM, DIST_US or DIST_DS")
    picked = np.arange(REPEAT) * {"DIST_NORM": 2, "DIST_US": 1, "DIST_DS": 4}[dist.name] // 2
    length, raw = int(picked[-1]) // 8 + 1, RegTensor(uint16)
    at = pointer("load_align", src, min(length, BLOCK))
    load = tape.access("load_align", Access("load", (), piece(0, 0, length), False, ()), at, raw)
    load.register = dst._cell

    def needs(wanted: int) -> list[int]:
        return [to_bits(np.isin(np.arange(REPEAT), picked[to_flags(wanted) != 0] // 8))]

    tape.write(dst, Value(None, lambda data: np.unpackbits(data, bitorder="little")[picked], (load,), needs))


def _store_mask(tape: Recording, dst: Pointer, src: MaskReg, dist: MaskDist) -> None:
    if dist not in (MaskDist.DIST_NORM, MaskDist.DIST_PACK):
        raise UsageError("a mask is stored with DIST_NORM or DIST_PACK")
    step = 1 + (dist is MaskDist.DIST_PACK)
    at = pointer("store_align", dst, BLOCK // step)
    bits = Value(None, lambda m: np.resize(np.packbits(m[::step], bitorder="little"), REPEAT), (tape.read(src),), None)
    tape.access("store_align", Access("store", (tape.add(bits),), piece(0, 0, BLOCK // step), True, ()), at, src)


def gather(dst: RegTensor, src: Pointer | RegTensor, index: RegTensor, mask: MaskReg | None = None) -> None:
    """Lane i is `src[index[i]]`, or 0 if it is inactive. Bytes are zero-extended into 16-bit lanes.

    From a register, there is no mask, and indices are as wide as the data.
    """
    if isinstance(src, RegTensor):
        if mask is not None:
            raise UsageError("`gather` from a register takes no mask")
        permute(dst, src, index)
        return
    tape, at, dtype = recording("gather"), pointer("gather", src), lanes("gather", NUMBERS, dst)
    if at.dtype.size > 1:
        same_elements("gather", at, dtype)
    elif dtype.size != 2 or not dtype.is_int():
        raise Fault(
            "dtype", f"`gather` puts {at.dtype} into 16-bit lanes, not {dtype}", "gather to uint16, then `pack`"
        )
    _by_index(tape, "gather", at, dst, index, tape.mask(mask, "gather"))


def scatter(dst: Pointer, src: RegTensor, index: RegTensor, mask: MaskReg) -> None:
    """`dst[index[i]]` becomes active lane i; for bytes, lane 2i. Of equal indices the last wins, and on a chip any."""
    tape, at = recording("scatter"), pointer("scatter", dst)
    same_elements("scatter", at, lanes("scatter", NUMBERS, src))
    _by_index(tape, "scatter", at, src, index, tape.mask(mask, "scatter"))


def _by_index(tape: Recording, call: str, at: Pointer, register: RegTensor, index: RegTensor, mask: Value) -> None:
    size, is_store = at.dtype.size, call == "scatter"
    lane_size, index_size = max(size, 2), lanes(call, frozenset(_INDEX_TYPES[size]), index).size
    find_route, indices = partial(indexed, size, lane_size, index_size), tape.read(index)
    tape.decides(indices)
    route, index_bytes = _possible(size, lane_size, index_size, mask.possible)
    if is_fixed := indices.is_constant and mask.is_constant:
        route = find_route(indices.data, mask.data)
    inputs = (tape.read(register), indices, mask) if is_store else (indices, mask)
    access = Access("gather", inputs, route, is_store, (index_bytes, EVERY))
    if not is_fixed:
        access.steering = Steering(find_route, None, None if is_store else partial(gathered, size, index_size))
    tape.access(call, access, at, register)


@lru_cache(maxsize=1024)
def _possible(size: int, lane_size: int, index_size: int, mask: int) -> tuple[Route, int]:
    """A route with every lane that may be active, and the bytes of their indices."""
    flags = to_flags(mask)
    route = indexed(size, lane_size, index_size, np.zeros(REPEAT, np.uint8), flags)
    return route, to_bits(flags[::lane_size].repeat(index_size))


def local_mem_bar(src: MemType, dst: MemType) -> None:
    """Later accesses to UB of the kind `dst` wait for the earlier ones of the kind `src`."""
    earlier, later = (_IS_STORE.get(member(kind, MemType, "a kind of access"), ()) for kind in (src, dst))
    recording("local_mem_bar").add(Fence(frozenset((a, b) for a in earlier for b in later)))
