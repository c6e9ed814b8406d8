"""Calls whose result has lanes of another width. Lanes are not compacted: a narrow one lies within its wide one."""

from collections.abc import Callable

import numpy as np

from npuemu.asc.arguments import member, require_types, typed
from npuemu.asc.ext.reg.enums import CastTrait, MaskMergeMode, RegLayout, SatMode
from npuemu.asc.ext.reg.operands import MaskReg, RegTensor
from npuemu.asc.ext.reg.recording import lanes, recording
from npuemu.errors import Fault, UnsupportedError
from npuemu.isa import register_formulas as formulas
from npuemu.isa.dtypes import float16, float32
from npuemu.isa.hardware import REPEAT
from npuemu.isa.memory import Array
from npuemu.isa.register_tape import Value, active_bytes, leading_lanes, whole_lanes
from npuemu.isa.rounding import RoundMode


def cast(dst: RegTensor, a: RegTensor, mask: MaskReg, trait: CastTrait) -> None:
    """Convert as `trait` says, as if control bit 60 were 0. The mask is read at the source's lanes."""
    recording("cast")
    source, target = lanes("cast", formulas.NUMBERS, a), lanes("cast", formulas.NUMBERS, dst)
    require_types("cast", (source, target), formulas.CASTS)
    mode = member(typed(trait, CastTrait, "`trait` of cast").round_mode, RoundMode, "`round_mode`")
    if mode is RoundMode.CAST_ODD and (source, target) != (float32, float16):
        raise Fault("dtype", f"`cast` from {source} to {target} has no mode CAST_ODD", "it is for float32 to float16")
    if member(trait.mrg_mode, MaskMergeMode, "`mrg_mode`") is MaskMergeMode.MERGING:
        raise UnsupportedError("npuemu does not emulate `cast` with MERGING; cast with ZEROING, then `move`")
    overflows = formulas.can_overflow(source, target)
    if member(trait.sat_mode, SatMode, "`sat_mode`") is SatMode.UNKNOWN and overflows:
        raise Fault(
            "bad-value",
            f"a {source} need not fit {target}, so this `cast` needs a `sat_mode`",
            "give the CastTrait SatMode.SAT or SatMode.NO_SAT",
        )
    saturates = overflows and trait.sat_mode is SatMode.SAT
    _convert("cast", "cast", dst, (a,), mask, trait.layout_mode, lambda x: formulas.cast(x, target, mode, saturates))


def exp_sub(dst: RegTensor, a: RegTensor, b: RegTensor, mask: MaskReg, layout: RegLayout = RegLayout.ZERO) -> None:
    """`exp(a - b)` in float32. Of float16 sources it takes the even lanes, or with RegLayout.ONE the odd."""
    recording("exp_sub")
    lanes("exp_sub", frozenset({float32}), dst)
    lanes("exp_sub", formulas.FLOATS, a, b)
    _convert("exp_sub", "special_b32", dst, (a, b), mask, layout, formulas.exp_of_difference)


def _convert(
    call: str,
    unit: str,
    dst: RegTensor,
    sources: tuple[RegTensor, ...],
    mask: MaskReg,
    layout: RegLayout,
    function: Callable[..., Array],
) -> None:
    tape, source, target = recording(call), sources[0].dtype, dst.dtype
    narrow, wide = sorted((source.size, target.size))
    ratio, part = wide // narrow, member(layout, RegLayout, "the layout").value
    if ratio > 1 and not 0 <= part < ratio:
        raise Fault(
            "bad-value",
            f"`{call}` from {source} to {target} cannot have RegLayout.{layout.name}",
            f"say which of every {ratio} narrow lanes it uses, from RegLayout.ZERO to {RegLayout(ratio - 1).name}",
        )
    part *= ratio > 1
    taken = slice(part, None, ratio) if source.size < wide else slice(None)
    placed = slice(part, None, ratio) if target.size < wide else slice(None)
    active, skipped = tape.mask(mask, call), part * narrow * (source.size < wide)
    possible = active_bytes(active.possible & leading_lanes(REPEAT, wide) << skipped, source.size)
    tape.operations += possible.bit_count() // source.size

    def compute(*data: Array) -> Array:
        result = np.zeros(REPEAT // target.size, target.numpy)
        result[placed] = function(*[formulas.lanes_of(part, source)[taken] for part in data[:-1]])
        result[placed][data[-1][:: source.size][taken] == 0] = 0
        return result.view(np.uint8)

    def needs(wanted: int) -> list[int]:
        touched = whole_lanes(wanted, wide)
        return [*[touched & possible] * len(sources), touched]

    tape.write(dst, Value(unit, compute, (*map(tape.read, sources), active), needs))
