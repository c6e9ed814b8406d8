"""Casts, bit operations and fast division."""

from collections.abc import Callable
from typing import Any

import numpy as np

from npuemu.asc.arguments import member, whole
from npuemu.asc.enums import RoundMode
from npuemu.asc.ext.simt import operators
from npuemu.asc.ext.simt.calls import Intrinsic, declared
from npuemu.asc.ext.simt.pointers import Pointer
from npuemu.asc.ext.simt.threads import Threads
from npuemu.asc.ext.simt.values import (
    I32,
    I64,
    U32,
    U64,
    Type,
    Unknown,
    Value,
    converted,
    is_float,
    numpy_type,
    promoted,
    rounded,
    typed,
)
from npuemu.asc.program import HOST, running
from npuemu.asc.scalars import PlainValue
from npuemu.errors import Fault, UsageError
from npuemu.isa.dtypes import DataType, uint32, uint64

_MAGIC_OPERATIONS = 40
"""The scalar unit's work for one pair of constants, most of it a 64-bit division."""


@Intrinsic
def cast(
    threads: Threads, value: Value, dtype: DataType, round_mode: RoundMode | None = None, saturate: bool = False
) -> Value:
    """C's cast, unless a rounding mode or saturation is given. A float always saturates as it becomes an integer."""
    if round_mode is None and not saturate:
        return declared(threads, dtype, value)
    value, target = typed(value), numpy_type(dtype)
    mode = RoundMode.CAST_RINT if is_float(target) else RoundMode.CAST_TRUNC
    mode = mode if round_mode is None else member(round_mode, RoundMode, "`round_mode`")
    if mode is RoundMode.CAST_ODD and not is_float(target):
        raise UsageError("CAST_ODD rounds only to a float")
    threads.slots += 1
    if type(value) is Unknown:
        return Unknown(target)
    if not (is_float(value.dtype) or is_float(target)):
        if saturate:
            value, limits = converted(value, promoted(value.dtype)), np.iinfo(target)
            own = np.iinfo(value.dtype)
            value = np.clip(value, *map(value.dtype.type, (max(limits.min, own.min), min(limits.max, own.max))))
        return converted(value, target)
    result = rounded(value, target, mode)
    if saturate and is_float(target):
        largest = (np.array(np.inf, target).view(f"u{target.itemsize}") - 1).astype(f"u{target.itemsize}").view(target)
        result = np.minimum(np.maximum(result, -largest), largest)
    return result


@Intrinsic
def reinterpret_cast(threads: Threads, value: Any, dtype: DataType) -> Any:
    """A pointer to the same bytes as other elements, or a value's bits as another type of its size."""
    if type(value) is Pointer:
        return value.reinterpreted(dtype)
    value, target = typed(value), numpy_type(dtype)
    if value.dtype.itemsize != target.itemsize:
        raise UsageError(f"the bits of {value.dtype} cannot be read as {target}, which has another size")
    return Unknown(target) if type(value) is Unknown else value.view(target)


def _high_word(a: Value, b: Value) -> Value:
    """Of the product of two values of one type."""
    if a.dtype.itemsize == 4:
        wide = U64 if a.dtype == U32 else I64
        return (a.astype(wide) * b.astype(wide) >> wide.type(32)).astype(a.dtype)
    half, low = np.uint64(32), np.uint64(2**32 - 1)
    x, y = a.astype(U64), b.astype(U64)
    middle = (x >> half) * (y & low) + ((x & low) * (y & low) >> half)
    high = (x >> half) * (y >> half) + (middle >> half) + ((x & low) * (y >> half) + (middle & low) >> half)
    return high if a.dtype == U64 else (high - y * (a < 0).astype(U64) - x * (b < 0).astype(U64)).astype(I64)


def _multiply_high(threads: Threads, a: Value, b: Value, dtype: Type) -> Value:
    a, b = converted(a, dtype), converted(b, dtype)
    threads.slots += 1 if dtype.itemsize == 4 else 8
    return Unknown(dtype) if type(a) is Unknown or type(b) is Unknown else _high_word(a, b)


def _in(dtype: Type) -> Intrinsic:
    return Intrinsic(lambda threads, a, b: _multiply_high(threads, a, b, dtype))


mulhi, umulhi, mul64hi, umul64hi = _in(I32), _in(U32), _in(I64), _in(U64)


@Intrinsic
def uint_div(threads: Threads, x: Value, magic: Value, shift: Value) -> Value:
    """`x // d`, from the constants that `get_uint_div_magic_and_shift` made of `d`, if the top bit of `x` is 0."""
    x = typed(x)
    if x.dtype not in (U32, U64) or getattr(magic, "dtype", x.dtype) != x.dtype:
        raise Fault(
            "dtype",
            f"`uint_div` was given {x.dtype} and a magic number of {getattr(magic, 'dtype', x.dtype)}",
            "make both uint32, or both uint64",
        )
    return operators.shift_right(threads, operators.add(threads, _multiply_high(threads, x, magic, x.dtype), x), shift)


def get_uint_div_magic_and_shift(divisor: Any, dtype: DataType = uint32) -> tuple[Any, Any]:
    """The constants of `uint_div`, as values of `dtype`: uint32 or uint64. A kernel or the host calls this."""
    if dtype not in (uint32, uint64):
        raise UsageError(f"fast division is for uint32 and uint64, not {dtype}")
    d, bits = whole(divisor, "the divisor"), dtype.bitwidth
    if not 0 < d < 1 << bits - 1:
        raise Fault("bad-value", f"the divisor of a fast division is {d}", f"keep it between 1 and 2**{bits - 1} - 1")
    shift = (d - 1).bit_length()
    magic = (((1 << shift) - d) << bits) // d + 1
    if (program := running.get()) is HOST:
        return dtype.numpy.type(magic), dtype.numpy.type(shift)
    program.core.clock += _MAGIC_OPERATIONS * program.core.arithmetic_cycles
    return PlainValue(magic, dtype), PlainValue(shift, dtype)


def _on_bits(name: str, compute: Callable[[Any], Any], keeps_type: bool = False) -> Intrinsic:
    """`compute` takes a row of bits for each thread, lowest first."""

    def run(threads: Threads, value: Value) -> Value:
        value = typed(value)
        if is_float(value.dtype):
            raise UsageError(f"`{name}` takes an integer, not {value.dtype}")
        value = converted(value, promoted(value.dtype))
        threads.slots += value.dtype.itemsize // 4
        if type(value) is Unknown:
            return Unknown(value.dtype if keeps_type else I32)
        rows = np.ascontiguousarray(np.broadcast_to(value, threads.count)).view(np.uint8).reshape(threads.count, -1)
        result = compute(np.unpackbits(rows, axis=1, bitorder="little"))
        return result.view(value.dtype).ravel() if keeps_type else result.astype(I32)

    return Intrinsic(run)


popc = _on_bits("popc", lambda bits: bits.sum(axis=1))
clz = _on_bits("clz", lambda bits: (bits[:, ::-1].cumsum(axis=1) == 0).sum(axis=1))
ffs = _on_bits("ffs", lambda bits: (bits.argmax(axis=1) + 1) * bits.any(axis=1))
brev = _on_bits("brev", lambda bits: np.packbits(bits[:, ::-1].copy(), axis=1, bitorder="little"), keeps_type=True)
