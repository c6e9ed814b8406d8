"""Calls that move lanes within and between registers, and reductions."""

from typing import TypeVar

import numpy as np

from npuemu.asc.arguments import member
from npuemu.asc.ext.reg.enums import HighLowPart, ReduceType
from npuemu.asc.ext.reg.masks import require_masks
from npuemu.asc.ext.reg.operands import MaskReg, RegTensor, lane_type
from npuemu.asc.ext.reg.recording import lanes, recording
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa import register_formulas as formulas
from npuemu.isa.dtypes import DataType
from npuemu.isa.hardware import BLOCK, REPEAT
from npuemu.isa.memory import Array
from npuemu.isa.register_formulas import FLOATS, INTEGERS, NUMBERS, WIDE, shuffle
from npuemu.isa.register_tape import EVERY, Shuffle, Value, active_bytes, lane_bytes, to_bits, to_flags, whole_lanes

R = TypeVar("R", RegTensor, MaskReg)
_LOWEST = HighLowPart.LOWEST


def pack(dst: R, a: R, part: HighLowPart = _LOWEST) -> None:
    """The low half of each lane, or the even bits of a mask, go to one half of `dst`. The other half is 0."""
    _halves("pack", dst, a, part)


def unpack(dst: R, a: R, part: HighLowPart = _LOWEST) -> None:
    """One half of `a`, widened as its type says. A mask's bits go to the even places."""
    _halves("unpack", dst, a, part)


def _halves(call: str, dst: R, a: R, part: HighLowPart) -> None:
    tape, half = recording(call), member(part, HighLowPart, "`part`").value
    if isinstance(dst, MaskReg):
        _write_masks(dst, "mask", shuffle(call, 1, half), *map(tape.read, require_masks(call, a)))
        return
    source, target = lanes(call, INTEGERS, a), lanes(call, INTEGERS, dst)
    if call == "pack" and (2 * target.size != source.size or target.is_signed()):
        raise Fault("dtype", f"`pack` has no form for {source} to {target}", "its result is unsigned, and half as wide")
    if call == "unpack" and (target.size != 2 * source.size or target.kind != source.kind):
        raise Fault(
            "dtype", f"`unpack` has no form for {source} to {target}", "it doubles the width and keeps the sign"
        )
    moves = shuffle(call, min(source.size, target.size), half)
    value = Value("shuffle", moves, (tape.read(a),), moves.needs)
    if call == "unpack" and source.is_signed():
        value.compute = lambda data: formulas.bytes_of(data.view(source.numpy).reshape(2, -1)[half], target)
        value.needs = lambda wanted: moves.needs(whole_lanes(wanted, target.size))
    tape.write(dst, value)


def interleave(dst0: R, dst1: R, a: R, b: R, dtype: DataType | None = None) -> None:
    """a0, b0, a1, b1 and so on, filling `dst0` and then `dst1`. Masks need the `dtype` of their lanes."""
    _weave("interleave", dst0, dst1, a, b, dtype)


def de_interleave(dst0: R, dst1: R, a: R, b: R, dtype: DataType | None = None) -> None:
    """Of `a` followed by `b`, the even lanes go to `dst0` and the odd to `dst1`."""
    _weave("de_interleave", dst0, dst1, a, b, dtype)


def _weave(call: str, dst0: R, dst1: R, a: R, b: R, dtype: DataType | None) -> None:
    tape = recording(call)
    if isinstance(dst0, MaskReg):
        require_masks(call, dst1, a, b)
        size = lane_type(dtype, f"`dtype` of {call}, for masks,").size
    else:
        size = lanes(call, NUMBERS, dst0, dst1, a, b).size
        if dtype not in (None, dst0.dtype):
            raise UsageError(f"`dtype` of `{call}` is {dtype}, and its registers are {dst0.dtype}; leave it out")
    if size == 8:
        raise UnsupportedError(f"npuemu does not emulate `{call}` of 64-bit lanes, which needs RegTraitNumTwo")
    if dst0._cell is dst1._cell:
        raise Fault("overlap", f"both results of `{call}` are one register", "give it two")
    inputs = tape.read(a), tape.read(b)
    for part, (dst, unit) in enumerate(((dst0, "interleave"), (dst1, None))):
        moves = shuffle(call, size, part)
        if isinstance(dst, MaskReg):
            _write_masks(dst, unit, moves, *inputs)
        else:
            tape.write(dst, Value(unit, moves, inputs, moves.needs))


def _write_masks(dst: MaskReg, unit: str | None, moves: Shuffle, *inputs: Value) -> None:
    value = Value(unit, moves, inputs, moves.needs)
    value.possible = to_bits(moves(*[to_flags(source.possible) for source in inputs]))
    recording("pack").write(dst, value)


def permute(dst: RegTensor, a: RegTensor, index: RegTensor) -> None:
    """`gather` from a register: lane i is `a[index[i]]`, with the index taken modulo the lanes."""
    tape, size = recording("gather"), lanes("gather", NUMBERS, dst, a).size
    index_type = lanes("gather", frozenset({DataType(f"uint{8 * size}")}), index).numpy

    def table(indices: Array) -> Array:
        return lane_bytes((indices.view(index_type) & REPEAT // size - 1).astype(int), size)

    inputs = tape.read(a), tape.read(index)
    tape.decides(inputs[1])
    sources = Shuffle(table(inputs[1].data)).needs if inputs[1].is_constant else lambda _: [EVERY]
    tape.write(
        dst,
        Value(
            "shuffle",
            lambda data, indices: data[table(indices)],
            inputs,
            lambda wanted: (*sources(wanted), whole_lanes(wanted, size)),
        ),
    )


def squeeze(dst: RegTensor, a: RegTensor, mask: MaskReg) -> None:
    """The active lanes move to the front, and zeros follow."""
    tape, size = recording("squeeze"), lanes("squeeze", NUMBERS, dst, a).size
    active = tape.mask(mask, "squeeze")

    def compute(data: Array, m: Array) -> Array:
        kept = data[m[::size].repeat(size) != 0]
        return np.concatenate((kept, np.zeros(REPEAT - len(kept), np.uint8)))

    needs = active_bytes(active.possible, size), EVERY
    tape.write(dst, Value("shuffle", compute, (tape.read(a), active), lambda _: needs))


def reduce(dst: RegTensor, a: RegTensor, mask: MaskReg, kind: ReduceType = ReduceType.SUM) -> None:
    """The result goes to lane 0. For MAX and MIN, lane 1 has the bits of the first such lane's index."""
    _reduce("reduce", WIDE, dst, a, mask, kind, REPEAT)


def reduce_data_block(dst: RegTensor, a: RegTensor, mask: MaskReg, kind: ReduceType = ReduceType.SUM) -> None:
    """One result for each 32-byte block, in lanes 0 to 7."""
    _reduce("reduce_data_block", frozenset(dtype for dtype in WIDE if dtype.size < 8), dst, a, mask, kind, BLOCK)


def pair_reduce_elem(dst: RegTensor, a: RegTensor, mask: MaskReg) -> None:
    """The sums of neighbouring lanes, in the first half."""
    _reduce("pair_reduce_elem", FLOATS, dst, a, mask, ReduceType.SUM, 0)


def _reduce(
    call: str, types: frozenset[DataType], dst: RegTensor, a: RegTensor, mask: MaskReg, kind: ReduceType, group: int
) -> None:
    """`group` is the bytes that make one result, or 0 for two lanes."""
    tape, source, name = recording(call), lanes(call, types, a), member(kind, ReduceType, "`kind`").name.lower()
    target = DataType(f"{source.kind}32") if name == "sum" and source.size == 2 and source.is_int() else source
    if lanes(call, NUMBERS, dst) is not target:
        raise Fault("dtype", f"this `{call}` of {source} gives {target}, not {dst.dtype}", "change the result's type")
    size, active = source.size, tape.mask(mask, call)
    width, possible = group // size or 2, active_bytes(active.possible, size)
    tape.operations += possible.bit_count() // size

    def compute(data: Array, m: Array) -> Array:
        results, first = formulas.reduce(
            name, data.view(source.numpy).reshape(-1, width), m[::size].reshape(-1, width), target
        )
        out = np.zeros(REPEAT // target.size, target.numpy)
        out[: len(results)] = results
        if group == REPEAT:
            out.view(f"u{target.size}")[1] = first[0]
        return out.view(np.uint8)

    def needs(wanted: int) -> tuple[int, int]:
        if group == REPEAT:
            return possible, EVERY
        results = to_flags(whole_lanes(wanted, target.size))[:: target.size][: REPEAT // size // width]
        return possible & to_bits(results.repeat(width * size)), EVERY

    tape.write(dst, Value("reduce", compute, (tape.read(a), active), needs))
