"""Arithmetic on registers. Results come first and the mask last; inactive lanes become 0 unless they are merged."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np

from npuemu.asc.arguments import field, member
from npuemu.asc.ext.reg.enums import IndexOrder, MaskMergeMode
from npuemu.asc.ext.reg.lanewise import ZEROING, by_formula, masked, on_bytes, unit_of
from npuemu.asc.ext.reg.masks import on_masks
from npuemu.asc.ext.reg.operands import MaskReg, RegTensor
from npuemu.asc.ext.reg.recording import lanes, recording
from npuemu.errors import Fault
from npuemu.isa.dtypes import bfloat16
from npuemu.isa.hardware import REPEAT
from npuemu.isa.memory import Array
from npuemu.isa.register_formulas import FLOATS, NUMBERS, SIGNED, bytes_of, shuffle
from npuemu.isa.register_tape import Value, active_bytes, constant, whole_lanes
from npuemu.isa.rounding import RoundMode, to_whole

R = TypeVar("R", RegTensor, MaskReg)
F = TypeVar("F", bound=Callable[..., None])


class _Merging(Protocol):
    def __call__(
        self, dst: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg, mode: MaskMergeMode = ...
    ) -> None: ...


def _named(name: str, call: F) -> F:
    call.__name__ = call.__qualname__ = name
    return call


def _merging(name: str) -> _Merging:
    def call(dst: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg, mode: MaskMergeMode = ZEROING) -> None:
        by_formula(name, dst, (a, b), mask, mode)

    return _named(name, call)


def _binary(name: str) -> Callable[[RegTensor, RegTensor, RegTensor, MaskReg], None]:
    def call(dst: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg) -> None:
        by_formula(name, dst, (a, b), mask)

    return _named(name, call)


def _unary(name: str) -> Callable[[RegTensor, RegTensor, MaskReg], None]:
    def call(dst: RegTensor, a: RegTensor, mask: MaskReg) -> None:
        by_formula(name, dst, (a,), mask)

    return _named(name, call)


def _with_scalar(name: str) -> Callable[[RegTensor, RegTensor, float, MaskReg], None]:
    def call(dst: RegTensor, a: RegTensor, scalar: float, mask: MaskReg) -> None:
        by_formula(name, dst, (a,), mask, ZEROING, scalar)

    return _named(name, call)


def _shift_by_scalar(name: str) -> Callable[[RegTensor, RegTensor, int, MaskReg], None]:
    def call(dst: RegTensor, a: RegTensor, scalar: int, mask: MaskReg) -> None:
        bits = field(scalar, f"`scalar` of {name}", 2**15 - 1)
        by_formula(name, dst, (a,), mask, ZEROING, bits if bits < 64 else 64)

    return _named(name, call)


def _bitwise(name: str) -> Callable[[R, R, R, MaskReg], None]:
    def call(dst: Any, a: Any, b: Any, mask: MaskReg) -> None:
        if type(dst) is MaskReg:
            on_masks(name, dst, a, b, mask)
        else:
            by_formula(name, dst, (a, b), mask)

    return _named(name, call)


add, max, min = map(_merging, ("add", "max", "min"))
sub, mul, div, shift_left, shift_right = map(_binary, ("sub", "mul", "div", "shift_left", "shift_right"))
mul_add_dst, mul_dst_add = map(_binary, ("mul_add_dst", "mul_dst_add"))
adds, muls, maxs, mins, leaky_relu, axpy = map(_with_scalar, ("adds", "muls", "maxs", "mins", "leaky_relu", "axpy"))
shift_lefts, shift_rights = map(_shift_by_scalar, ("shift_lefts", "shift_rights"))
exp, ln, log, log2, log10, sqrt = map(_unary, ("exp", "ln", "log", "log2", "log10", "sqrt"))
abs, neg, relu = map(_unary, ("abs", "neg", "relu"))
and_, or_, xor = _bitwise("and_"), _bitwise("or_"), _bitwise("xor")


def not_(dst: R, a: R, mask: MaskReg) -> None:
    if isinstance(dst, MaskReg):
        on_masks("not_", dst, a, mask)
    else:
        by_formula("not_", dst, (a,), mask)


def select(dst: R, a: R, b: R, mask: MaskReg) -> None:
    """`a` in the active lanes, and `b` in the others."""
    if isinstance(dst, MaskReg):
        on_masks("select", dst, a, b, mask)
        return
    tape, dtype = recording("select"), lanes("select", NUMBERS, dst, a, b)
    size, active = dtype.size, tape.mask(mask, "select")
    possible, certain = active_bytes(active.possible, size), active_bytes(active.certain, size)

    def compute(first: Array, second: Array, m: Array) -> Array:
        return np.where(m[::size].repeat(size), first, second)

    value = Value(
        unit_of("arithmetic", dtype),
        compute,
        (tape.read(a), tape.read(b), active),
        lambda wanted: (wanted & possible, wanted & ~certain, whole_lanes(wanted, size)),
    )
    tape.write(dst, value)


def move(dst: R, a: R, mask: MaskReg | None = None) -> None:
    """A copy. Inactive lanes of a data register keep what they had; inactive bits of a mask become 0."""
    if isinstance(dst, MaskReg):
        on_masks("move", dst, *((a,) if mask is None else (a, mask)))
        return
    tape, unit = recording("move"), unit_of("arithmetic", lanes("move", NUMBERS, dst, a))
    active = None if mask is None else tape.mask(mask, "move")
    masked(tape, unit, dst, np.asarray, (tape.read(a),), active, MaskMergeMode.MERGING)


def duplicate(
    dst: RegTensor, value: float | RegTensor, mask: MaskReg | None = None, mode: MaskMergeMode = ZEROING
) -> None:
    """A scalar, or lane 0 of a register, in every active lane."""
    tape, dtype = recording("duplicate"), lanes("duplicate", NUMBERS, dst)
    if isinstance(value, RegTensor):
        first = shuffle("first", lanes("duplicate", NUMBERS, dst, value).size)
        source = tape.add(Value(None, first, (tape.read(value),), first.needs))
    else:
        source = tape.add(constant(None, tape.scalar(value, dtype)))
    active = None if mask is None else tape.mask(mask, "duplicate")
    masked(tape, unit_of("arithmetic", dtype), dst, np.asarray, (source,), active, mode)


def arange(dst: RegTensor, start: float, order: IndexOrder = IndexOrder.INCREASE_ORDER) -> None:
    """Lane i is `start + i`. In decreasing order, the last lane is `start`."""
    tape, dtype = recording("arange"), lanes("arange", SIGNED | FLOATS, dst)
    ramp = tape.scalar(start, dtype).view(dtype.numpy) + np.arange(REPEAT // dtype.size).astype(dtype.numpy)
    if member(order, IndexOrder, "`order`") is IndexOrder.DECREASE_ORDER:
        ramp = ramp[::-1].copy()
    tape.write(dst, constant(unit_of("arithmetic", dtype), bytes_of(ramp, dtype)))


def truncate(dst: RegTensor, a: RegTensor, mask: MaskReg, round_mode: RoundMode) -> None:
    """Round to whole numbers, keeping the type."""
    tape, dtype = recording("truncate"), lanes("truncate", FLOATS | {bfloat16}, dst, a)
    if member(round_mode, RoundMode, "`round_mode`") in (RoundMode.CAST_NONE, RoundMode.CAST_ODD):
        raise Fault("bad-value", f"`truncate` has no mode {round_mode.name}", "use CAST_RINT, or another that rounds")
    compute: Callable[[Array], Array] = partial(to_whole, mode=round_mode)
    masked(tape, "cast", dst, on_bytes.__wrapped__(compute, dtype), (tape.read(a),), tape.mask(mask, "truncate"))
