"""What host code asks about the vector library: the scratch that its calls want here, and their tilings."""

import inspect
import math
import struct
from collections.abc import Callable
from functools import cache, partial

from npuemu.asc import adv
from npuemu.asc.adv import elementary, special
from npuemu.asc.adv.expressions import Value, _assign_slots, _steps_of
from npuemu.asc.adv.rows import NARROWEST, Workspace
from npuemu.asc.ext import broadcasting
from npuemu.asc.tensors import LocalTensor
from npuemu.engine.device import current_device
from npuemu.errors import UsageError
from npuemu.isa.dtypes import float16, float32
from npuemu.isa.hardware import BLOCK, REPEAT, round_up

_SHORT_FORMULA = 4
"""The most values that a call keeps at once, if its formula is in neither `elementary` nor `special`."""
_UB_SHARE = 4
"""No call asks for more than this fraction of UB: a kernel that takes the most must still have room for its data."""


def elementwise(call: str, shape: list[int]) -> bytes:
    """With the least, the call works on one repeat at a time; with the most, on all its elements at once."""
    values = _live_values(call.rpartition(".")[2])
    return _range(values * round_up(math.prod(shape) * float32.size, REPEAT), values * REPEAT)


def copies(call: str, type_size: int) -> int:
    """The most scratch, as a multiple of the source's size."""
    return _live_values(call.rpartition(".")[2]) * float32.size // max(type_size, 1)


def broadcast(shape: list[int], type_size: int) -> bytes:
    height, width = _matrix(shape)
    least = broadcasting.least_scratch(height, width, type_size)
    return _range(least if type_size == 1 else round_up(height, broadcasting.GROUP) * BLOCK, least)


def rows(shape: list[int]) -> bytes:
    """For SoftMax, in either form, and RmsNorm. With the least, they work on one row at a time."""
    height, width = _matrix(shape)
    totals, width = 2 * height * BLOCK, round_up(width, NARROWEST)
    return _range(*(totals + Workspace.bytes_for(count, width, 1, 1) for count in (height, 1)))


def softmax_tiling(shape: list[int], type_size: int) -> bytes:
    """One split of all the rows. The call cuts them further, as its scratch requires."""
    height, width = _matrix(shape)
    sides = {"src": width, "split": width} | dict.fromkeys(("out_max", "reduce"), BLOCK // max(type_size, 1))
    fields = {"range_m": 1}
    for name, side in sides.items():
        fields |= {f"{name}_m": height, f"{name}_k": side, f"{name}_size": height * side}
    return adv.SoftmaxTiling(**fields).pack()


def rmsnorm_tiling(shape: list[int], original: list[int]) -> bytes:
    """One group of all the rows. The call cuts them further, as its scratch requires."""
    (height, stride), width = _matrix(shape), _matrix(original)[1]
    return adv.RmsNormTiling(
        b_length=math.prod(shape[:-2]),
        s_length=height // math.prod(shape[:-2]),
        h_length=stride,
        original_h_length=width,
        reciprocal_of_h_length=1 / width,
        main_bsh_length=height * stride,
        main_bs_length=height,
        main_bs_length_align=round_up(height, NARROWEST),
        loop_round=1,
        input_tail_pos=height * stride,
    ).pack()


def _matrix(shape: list[int]) -> tuple[int, int]:
    if not shape or min(shape) <= 0:
        raise UsageError(f"a shape has one side or more, each of 1 or more, and this is {shape}")
    return math.prod(shape[:-1]), shape[-1]


def _range(most: int, least: int) -> bytes:
    most = min(most, current_device().chip.ub_bytes // _UB_SHARE)
    return struct.pack("<2I", max(most, least), least)


@cache
def _live_values(name: str) -> int:
    """For float16, which needs the most."""
    formula: Callable[..., Value] | None = getattr(special, name, None) or getattr(elementary, name, None)
    if name == "exp":
        formula = partial(elementary.taylor_exp, degree=2)
    if not formula:
        return _SHORT_FORMULA
    count = sum(p.default is p.empty for p in inspect.signature(formula).parameters.values())
    result = formula(*(Value(LocalTensor(float16)).cast(float32) for _ in range(count))).cast(float16)
    return max(len(set(_assign_slots(_steps_of(result)).values())), _SHORT_FORMULA)
