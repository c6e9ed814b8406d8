"""The C library's float functions. Each is computed in float64 and rounded once, so a chip may differ in the last bits.

They return float32, or float16 or bfloat16 if all their typed arguments are.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from npuemu.asc.ext.simt.calls import Intrinsic
from npuemu.asc.ext.simt.threads import Threads
from npuemu.asc.ext.simt.values import (
    BOOL,
    F32,
    F64,
    Single,
    Type,
    Unknown,
    Value,
    converted,
    is_float,
    is_typed,
)
from npuemu.errors import UsageError
from npuemu.timing.simt_demand import Operation

_LARGE_ANGLE = 71476.0625
"""Beyond this, the vendor's sine and cosine take the long way to reduce their argument."""


def _operands(values: tuple[Value, ...]) -> tuple[list[Value], Type]:
    types = {getattr(value, "dtype", F32) for value in values if is_typed(value) or type(value) is Single}
    dtype = types.pop() if len(types) == 1 else F32
    dtype = dtype if is_float(dtype) else F32
    return [converted(converted(value, dtype), F64) for value in values], dtype


def _function(
    compute: Callable[..., Any], cost: Operation, times: int = 1, operands: int = 1, result: Type | None = None
) -> Intrinsic:
    def run(threads: Threads, *values: Value) -> Value:
        if len(values) != operands:
            raise UsageError(f"this function takes {operands} argument{'s' * (operands > 1)}, not {len(values)}")
        wide, dtype = _operands(values)
        dtype = dtype if result is None else result
        threads.charge(cost, times)
        if any(type(value) is Unknown for value in wide):
            return Unknown(dtype)
        return np.asarray(compute(*wide)).astype(dtype)[()]

    return Intrinsic(run)


_simple = functools.partial(_function, cost=Operation.SIMPLE)
_divided = functools.partial(_function, cost=Operation.FLOAT_DIVISION)
_library = functools.partial(_function, cost=Operation.FUNCTION)


def _reduce_angle(threads: Threads, angle: Value) -> None:
    branch = threads.fork(np.abs(threads.known(_operands((angle,))[0][0])) > _LARGE_ANGLE)
    if branch.taken is not False:
        threads.charge(Operation.REDUCTION)
    threads.other(branch)
    threads.join(branch)


def _circular(*parts: Intrinsic) -> Intrinsic:
    def run(threads: Threads, angle: Value) -> Value:
        _reduce_angle(threads, angle)
        results = tuple(part.run(threads, angle) for part in parts)
        return results if results[1:] else results[0]

    return Intrinsic(run)


def _fused(a: Any, b: Any, c: Any) -> Any:
    """The product is exact in float64. The sum is rounded to odd, so that rounding it again does no harm."""
    product = a * b
    total = np.asarray(product + c)
    part = total - product
    error = (product - (total - part)) + (c - part)
    is_short = np.isfinite(error) & (error != 0) & (total.view(np.int64) % 2 == 0)
    return np.where(is_short, np.nextafter(total, np.copysign(np.inf, error)), total)


fabsf, floorf, ceilf, truncf, rintf = map(_simple, (np.abs, np.floor, np.ceil, np.trunc, np.rint))
roundf = _simple(lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x), times=3)
saturatef = _simple(lambda x: np.fmin(np.fmax(x, 0), 1))
fmaxf, fminf, copysignf = (_simple(compute, operands=2) for compute in (np.fmax, np.fmin, np.copysign))
fmaf = _simple(_fused, operands=3)
isnan, isinf, isfinite = (_simple(compute, result=BOOL) for compute in (np.isnan, np.isinf, np.isfinite))
sqrtf, rsqrtf = _divided(np.sqrt), _divided(lambda x: 1 / np.sqrt(x))
expf, exp2f, logf, log2f, log10f = map(_divided, (np.exp, np.exp2, np.log, np.log2, np.log10))
expm1f, log1pf, tanhf, sinhf, coshf = map(_library, (np.expm1, np.log1p, np.tanh, np.sinh, np.cosh))
asinf, acosf, atanf, cbrtf = map(_library, (np.arcsin, np.arccos, np.arctan, np.cbrt))
erff, erfcf = (_library(np.vectorize(compute, otypes=[float])) for compute in (math.erf, math.erfc))
powf, fmodf, atan2f, hypotf = (_library(compute, operands=2) for compute in (np.power, np.fmod, np.arctan2, np.hypot))
sinf, cosf, tanf = (_circular(_library(compute)) for compute in (np.sin, np.cos, np.tan))
sincosf = _circular(_library(np.sin), _library(np.cos))
