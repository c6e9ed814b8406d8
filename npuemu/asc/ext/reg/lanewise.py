"""How a mask applies to a result, written once for every instruction that works lane by lane."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from npuemu.asc.arguments import member
from npuemu.asc.ext.reg.enums import MaskMergeMode
from npuemu.asc.ext.reg.operands import MaskReg, RegTensor
from npuemu.asc.ext.reg.recording import Recording, lanes, recording
from npuemu.isa.dtypes import DataType
from npuemu.isa.hardware import REPEAT
from npuemu.isa.memory import Array
from npuemu.isa.register_formulas import LANEWISE, bytes_of, lanes_of
from npuemu.isa.register_tape import EVERY, Inputs, Value, active_bytes, to_flags, whole_lanes

ZEROING = MaskMergeMode.ZEROING
_NO_SCALAR: Any = object()


def masked(
    tape: Recording,
    unit: str,
    dst: RegTensor,
    compute: Callable[..., Array],
    inputs: Inputs,
    mask: Value | None,
    mode: MaskMergeMode = ZEROING,
) -> None:
    """Write `compute`, which takes and gives bytes, to the active lanes of `dst`."""
    size, count = dst.dtype.size, len(inputs)
    merges = mode is not ZEROING and member(mode, MaskMergeMode, "`mode`") is MaskMergeMode.MERGING
    if mask is None:
        tape.operations += REPEAT // size
        tape.write(dst, Value(unit, compute, inputs, lambda wanted: [whole_lanes(wanted, size)] * count))
        return
    possible, certain = active_bytes(mask.possible, size), active_bytes(mask.certain, size)
    tape.operations += possible.bit_count() // size

    def needs(wanted: int) -> list[int]:
        touched = whole_lanes(wanted, size)
        return [*[touched & possible] * count, touched, *[wanted & ~certain] * merges]

    def merged(*data: Array) -> Array:
        result = compute(*data[:count])
        if certain == EVERY:
            return result
        active = to_flags(certain) if mask.is_constant else data[count][::size].repeat(size)
        return np.where(active, result, data[-1]) if merges else result * active

    tape.write(dst, Value(unit, merged, (*inputs, mask, tape.read(dst)) if merges else (*inputs, mask), needs))


def by_formula(
    call: str,
    dst: RegTensor,
    sources: tuple[RegTensor, ...],
    mask: MaskReg,
    mode: MaskMergeMode = ZEROING,
    scalar: Any = _NO_SCALAR,
) -> None:
    tape, formula = recording(call), LANEWISE[call]
    dtype = lanes(call, formula.types, dst, *sources)
    inputs = tuple([tape.read(source) for source in (*sources, dst)[: len(sources) + formula.reads_dst]])
    compute = on_bytes(formula.compute, dtype)
    if scalar is not _NO_SCALAR:
        number, with_scalar = tape.scalar(scalar, dtype), compute

        def compute(first: Array, *rest: Array) -> Array:
            return with_scalar(first, number, *rest)

    masked(tape, unit_of(formula.unit, dtype), dst, compute, inputs, tape.mask(mask, call), mode)


@lru_cache(maxsize=1024)
def on_bytes(function: Callable[..., Array], dtype: DataType) -> Callable[..., Array]:
    return lambda *data: bytes_of(function(*[lanes_of(part, dtype) for part in data]), dtype)


def unit_of(kind: str, dtype: DataType) -> str:
    """The figure of the chip file that prices an instruction."""
    if kind == "special":
        return "special_b16" if dtype.size == 2 else "special_b32"
    if dtype.size == 8:
        return "arithmetic_b64"
    return "arithmetic_int32" if kind == "integer" and dtype.size == 4 and dtype.is_int() else "arithmetic"
