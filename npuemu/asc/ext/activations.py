"""Elementwise calls of the C++ library that pyasc lacks. They work as those of `asc.adv` do, in float32."""

import math

from npuemu.asc.adv import elementary
from npuemu.asc.adv.expressions import Value, _Step, at_most, exp
from npuemu.asc.adv.maths import _FLOATS, _issue, _widened
from npuemu.asc.adv.scratch import passed_as
from npuemu.asc.arguments import field
from npuemu.asc.elementwise import duplicate
from npuemu.asc.enums import RoundMode
from npuemu.asc.tensors import LocalTensor
from npuemu.errors import Fault, UsageError
from npuemu.isa.dtypes import DataType, float16, float32, int8, int32
from npuemu.isa.hardware import BLOCK

_LARGEST_EXPONENT = 88
"""exp of this is still finite in float32."""
_GELU_SLOPE, _GELU_CUBIC = math.sqrt(8 / math.pi), 0.044715


def _one_plus_exp(x: Value) -> Value:
    return exp(at_most(x, _LARGEST_EXPONENT)) + 1


def _gelu(x: Value) -> Value:
    """(1 + tanh(t)) / 2 is the sigmoid of 2t."""
    return x / _one_plus_exp((x * x * (-_GELU_SLOPE * _GELU_CUBIC) - _GELU_SLOPE) * x)


def _swish(x: Value, beta: float) -> Value:
    return x / _one_plus_exp(-x * passed_as(float32, beta))


def sigmoid(
    dst: LocalTensor, src: LocalTensor, count: int | None = None, temp_buffer: LocalTensor | None = None
) -> None:
    """dst = 1 / (1 + exp(-src))."""
    _issue("sigmoid", _widened(lambda x: 1 / _one_plus_exp(-x)), _FLOATS, dst, {"src": src}, count, temp_buffer)


def swish(
    dst: LocalTensor, src: LocalTensor, beta: float, count: int | None = None, temp_buffer: LocalTensor | None = None
) -> None:
    """dst = src * sigmoid(beta * src). With a `beta` of 1 that is SiLU."""
    _issue("swish", _widened(lambda x: _swish(x, beta)), _FLOATS, dst, {"src": src}, count, temp_buffer)


def gelu(dst: LocalTensor, src: LocalTensor, count: int | None = None, temp_buffer: LocalTensor | None = None) -> None:
    """The tanh approximation of GELU. `dst` may be `src`."""
    _issue("gelu", _widened(_gelu), _FLOATS, dst, {"src": src}, count, temp_buffer, in_place=True)


def geglu(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    count: int | None = None,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """dst = src0 * gelu(src1)."""
    _issue("geglu", _widened(lambda a, b: a * _gelu(b)), _FLOATS, dst, {"src0": src0, "src1": src1}, count, temp_buffer)


def swiglu(
    dst: LocalTensor,
    src0: LocalTensor,
    src1: LocalTensor,
    beta: float,
    count: int | None = None,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """dst = src0 * swish(src1, beta)."""
    formula = _widened(lambda a, b: a * _swish(b, beta))
    _issue("swiglu", formula, _FLOATS, dst, {"src0": src0, "src1": src1}, count, temp_buffer)


def power(
    dst: LocalTensor,
    src0: LocalTensor | float,
    src1: LocalTensor | float,
    count: int | None = None,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """As `adv.power`, but either source may be a number, which takes the type of `dst`."""
    given = {"src0": src0, "src1": src1}
    if not (sources := {role: source for role, source in given.items() if isinstance(source, LocalTensor)}):
        raise UsageError("`power` takes a tensor for its base, its exponent or both")

    def formula(*tensors: Value) -> Value:
        values = dict(zip(sources, tensors, strict=True))
        base, exponent = (values.get(role) or _filled(dst.dtype, source) for role, source in given.items())  # type: ignore[arg-type]
        return (elementary.whole_power if base.dtype is int32 else _widened(elementary.power))(base, exponent)

    _issue("power", formula, (*_FLOATS, (int32, int32)), dst, sources, count, temp_buffer)


def quant_by_channel(
    dst: LocalTensor,
    src: LocalTensor,
    scale: LocalTensor,
    offset: LocalTensor | float,
    channels: int | None = None,
    count: int | None = None,
    temp_buffer: LocalTensor | None = None,
) -> None:
    """As `adv.quant`, for rows of `channels` elements, with a scale for each column and perhaps an offset too."""
    width = field(scale.get_size() if channels is None else channels, "`channels`")
    total = field(src.get_size() if count is None else count, "`count`")
    if not width or width % BLOCK or total % width:
        raise Fault(
            "bad-value",
            f"`quant_by_channel` has {total} elements in rows of {width}",
            f"give whole rows, of a multiple of {BLOCK} elements",
        )

    def formula(x: Value, factor: Value, *shifts: Value) -> Value:
        shift = shifts[0].cast(float16) if isinstance(offset, LocalTensor) else passed_as(x.dtype, offset)
        return (x.cast(float16) * factor.cast(float16) + shift).cast(int8, RoundMode.CAST_RINT)

    columns = {"scale": scale} | ({"offset": offset} if isinstance(offset, LocalTensor) else {})
    for start in range(0, total, width):
        sources = {"src": src[start:]} | columns
        _issue("quant", formula, ((float16, int8), (float32, int8)), dst[start:], sources, width, temp_buffer)


def _filled(dtype: DataType, number: float) -> Value:
    return Value(_Step(duplicate, dtype, (), (passed_as(dtype, number),)))
