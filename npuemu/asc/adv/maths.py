"""The elementwise calls of the vector library. Each works in float32, and rounds once more for float16.

Without a `count` a call covers all of its source. `is_reuse_source` only permits overwriting the source, which
these calls never need to do.
"""

from collections.abc import Callable, Collection
from functools import partial
from typing import Protocol

from npuemu.asc.adv import elementary, expressions, special
from npuemu.asc.adv.expressions import Value, evaluate, rounded
from npuemu.asc.adv.scratch import extent, meet, passed_as
from npuemu.asc.arguments import field, operand, require_types, same_type, typed
from npuemu.asc.enums import RoundMode
from npuemu.asc.params import U32, Params
from npuemu.asc.program import running
from npuemu.asc.tensors import LocalTensor
from npuemu.isa.dtypes import DataType, float16, float32, int8, int16, int32, uint16
from npuemu.isa.hardware import CoreKind

__all__ = [
    "QuantConfig",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atanh",
    "axpy",
    "ceil",
    "cos",
    "cosh",
    "digamma",
    "erf",
    "erfc",
    "exp",
    "floor",
    "frac",
    "lgamma",
    "log",
    "power",
    "quant",
    "round",
    "sign",
    "sin",
    "sinh",
    "tan",
    "tanh",
    "trunc",
    "xor",
]

_FLOATS = ((float16, float16), (float32, float32))


def _issue(
    name: str,
    formula: Callable[..., Value],
    types: Collection[tuple[DataType, DataType]],
    dst: LocalTensor,
    sources: dict[str, LocalTensor],
    count: int | None,
    temp_buffer: LocalTensor | None,
    in_place: bool = False,
) -> None:
    """dst = formula(*sources). `in_place` is whether the vendor's call lets `dst` start where its source does."""
    program, call = running.get(), f"adv.{name}"
    if program.skips(call, CoreKind.VECTOR):
        return
    tensors = {"dst": dst, **sources}
    for role, tensor in tensors.items():
        operand(tensor, call, role)
    first, *others = sources.values()
    for other in others:
        same_type(call, first, other)
    require_types(call, (first.dtype, dst.dtype), types)
    count = field(first.get_size() if count is None else count, "`count`")
    extents = {role: extent(tensor, count) for role, tensor in tensors.items()}
    for role, source in sources.items():
        if meet(extents["dst"], extents[role]) and not (in_place and source.address == dst.address):
            program.warn(
                "overlap",
                f"`dst` of `{call}` overlaps `{role}`, which the library on a chip does not support",
                "write to a separate tensor",
            )
    evaluate(program, call, dst, formula(*map(Value, sources.values())), count, temp_buffer, extents)


def _widened(formula: Callable[..., Value]) -> Callable[..., Value]:
    return lambda *sources: formula(*(source.cast(float32) for source in sources)).cast(sources[0].dtype)


class _Unary(Protocol):
    def __call__(
        self,
        dst: LocalTensor,
        src: LocalTensor,
        count: int | None = None,
        temp_buffer: LocalTensor | None = None,
        is_reuse_source: bool = False,
    ) -> None: ...


def _unary(name: str, formula: Callable[[Value], Value], meaning: str, in_place: bool = False) -> _Unary:
    def call(
        dst: LocalTensor,
        src: LocalTensor,
        count: int | None = None,
        temp_buffer: LocalTensor | None = None,
        is_reuse_source: bool = False,
    ) -> None:
        _issue(name, _widened(formula), _FLOATS, dst, {"src": src}, count, temp_buffer, in_place)

    call.__name__ = call.__qualname__ = name
    call.__doc__ = f"dst = {meaning}."
    return call


acos = _unary("acos", elementary.acos, "arccos(src), within 8 float32 ulps")
acosh = _unary("acosh", elementary.acosh, "arcosh(src), within 4 float32 ulps")
asin = _unary("asin", elementary.asin, "arcsin(src), within 8 float32 ulps")
asinh = _unary("asinh", elementary.asinh, "arsinh(src), within 4 float32 ulps")
atan = _unary("atan", elementary.atan, "arctan(src), within 4 float32 ulps")
atanh = _unary("atanh", elementary.atanh, "artanh(src), within 4 float32 ulps")
cos = _unary("cos", elementary.cos, "cos(src), within 4 float32 ulps and 1e-13; NaN if |src| is 65536 or more")
cosh = _unary("cosh", elementary.cosh, "cosh(src), within 4 float32 ulps")
digamma = _unary("digamma", special.digamma, "digamma(src), within 8 float32 ulps of it, or of ln(4 + |src|) if more")
erf = _unary("erf", special.erf, "erf(src), within 4 float32 ulps")
erfc = _unary("erfc", special.erfc, "1 - erf(src), within 8 float32 ulps")
lgamma = _unary("lgamma", special.lgamma, "ln|gamma(src)|, within 8 float32 ulps; below 0, ulps of its largest term")
log = _unary("log", expressions.ln, "ln(src)")
sin = _unary("sin", elementary.sin, "sin(src), within 4 float32 ulps and 1e-13; NaN if |src| is 65536 or more")
sinh = _unary("sinh", elementary.sinh, "sinh(src), within 8 float32 ulps")
tan = _unary("tan", elementary.tan, "tan(src), within 8 float32 ulps and 1e-13 radians; NaN if |src| is 65536 or more")
tanh = _unary("tanh", elementary.tanh, "tanh(src), within 4 float32 ulps")

ceil = _unary("ceil", partial(rounded, mode=RoundMode.CAST_CEIL), "src rounded up to a whole number")
floor = _unary("floor", partial(rounded, mode=RoundMode.CAST_FLOOR), "src rounded down to a whole number")
frac = _unary("frac", elementary.frac, "src - trunc(src)")
round = _unary("round", rounded, "src rounded to a whole number, with ties to even", in_place=True)
sign = _unary("sign", elementary.sign, "1 where src is positive, -1 where it is negative, and 0 for zero and NaN")
trunc = _unary("trunc", partial(rounded, mode=RoundMode.CAST_TRUNC), "src rounded towards zero")


def exp(
    dst: LocalTensor,
    src: LocalTensor,
    count: int,
    taylor_expand_level: int,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """dst = exp(src). A level above 0 takes the fraction of src through the Taylor series up to that power."""
    level = field(taylor_expand_level, "`taylor_expand_level`", 255)
    formula = partial(elementary.taylor_exp, degree=level) if level else expressions.exp
    _issue("exp", _widened(formula), _FLOATS, dst, {"src": src}, count, temp_buffer)


def power(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    count: int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """dst = src0 ** src1, within 1 + 2 |ln(dst)| float32 ulps. int32 results are exact, and wrap."""

    def formula(base: Value, exponent: Value) -> Value:
        return (elementary.whole_power if base.dtype is int32 else _widened(elementary.power))(base, exponent)

    _issue("power", formula, (*_FLOATS, (int32, int32)), dst, {"src0": src0, "src1": src1}, count, temp_buffer)


def xor(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    count: int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """dst = src0 ^ src1, for 16-bit integers."""
    types = ((int16, int16), (uint16, uint16))
    _issue("xor", lambda a, b: (a | b) & ~(a & b), types, dst, {"src0": src0, "src1": src1}, count, temp_buffer)


def axpy(
    dst: LocalTensor,
    src: LocalTensor,
    scalar: float,
    count: int | None = None,
    temp_buffer: LocalTensor | None = None,
    is_reuse_source: bool = False,
) -> None:
    """dst += src * scalar, where the scalar has the type of `src`."""

    def formula(x: Value) -> Value:
        return (x.cast(float32) * passed_as(x.dtype, scalar) + Value(dst).cast(float32)).cast(dst.dtype)

    _issue("axpy", formula, (*_FLOATS, (float16, float32)), dst, {"src": src}, count, temp_buffer)


class QuantConfig(Params, frozen=True):
    """Sizes fixed at compile time. `calc_count` replaces the call's count if `work_local_size` is given too."""

    calc_count: U32 = 0
    offset_count: U32 = 0
    scale_count: U32 = 0
    work_local_size: U32 = 0


def quant(
    dst: LocalTensor,
    src: LocalTensor,
    scale: float,
    offset: float,
    count: int | None = None,
    temp_buffer: LocalTensor | None = None,
    reuse_source: bool = False,
    config: QuantConfig | None = None,
) -> None:
    """dst = src * scale + offset, with every operand and step in float16, rounded to even into int8."""
    if config is not None and typed(config, QuantConfig, "`config`").calc_count and config.work_local_size:
        count = config.calc_count

    def formula(x: Value) -> Value:
        scaled = x.cast(float16) * passed_as(x.dtype, scale) + passed_as(x.dtype, offset)
        return scaled.cast(int8, RoundMode.CAST_RINT)

    _issue("quant", formula, ((float16, int8), (float32, int8)), dst, {"src": src}, count, temp_buffer, in_place=True)
