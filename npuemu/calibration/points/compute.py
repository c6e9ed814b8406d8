"""Probes of the vector unit and the cube. Each returns a figure in its source's unit.

Where a source gives no addresses, operands lie a multiple of 512 bytes apart, as buffers laid end to end do.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import msgspec

from npuemu import asc
from npuemu.calibration.points.bench import interval, local, run, span, work
from npuemu.calibration.points.point import Point
from npuemu.chips import Chip
from npuemu.isa.hardware import REPEAT

_TYPES = {"fp16": asc.float16, "fp32": asc.float32, "bf16": asc.ext.bfloat16}
_BINARY = {"vadd": "add", "vsub": "sub", "vmul": "mul", "vmax": "max", "vand": "bitwise_and", "vdiv": "div"}
_BINARY |= {"vmla": "mul_add_dst", "vmadd": "fused_mul_add"}
_UNARY = {"vabs": "abs", "vrelu": "relu", "vrec": "reciprocal", "vrsqrt": "rsqrt", "vexp": "exp", "vln": "ln"}
_UNARY |= {"vsqrt": "sqrt"}
_WITH_SCALAR = {"vadds": "adds", "vmuls": "muls", "vmaxs": "maxs", "vlrelu": "leaky_relu", "vaxpy": "axpy"}
_BLOCKWISE = {"vcgadd": "block_reduce_sum", "vcgmax": "block_reduce_max", "vcpadd": "pair_reduce_sum"}
_WHOLE = {"vcadd": "whole_reduce_sum", "vcmax": "whole_reduce_max"}
_FEW, _MANY = 8, 40
"""The repeats through which a line is drawn."""


class _Operands(NamedTuple):
    dst: asc.LocalTensor
    a: asc.LocalTensor
    b: asc.LocalTensor
    words: asc.LocalTensor
    lanes: int
    repeats: int


def _merge(o: _Operands) -> None:
    lists = asc.MrgSortSrcList(o.a.dtype, *(o.a[i * 16 :] for i in range(4)))
    asc.mrg_sort(o.dst, lists, asc.MrgSort4Info([8] * 4, False, 15, o.repeats))


def _cast(o: _Operands) -> None:
    mode = asc.RoundMode.CAST_RINT if o.dst.dtype is asc.ext.bfloat16 else asc.RoundMode.CAST_NONE
    strides = (o.lanes * tensor.dtype.size // 32 for tensor in (o.dst, o.a))
    asc.cast(o.dst, o.a, mode, o.lanes, o.repeats, asc.UnaryRepeatParams(1, 1, *strides), False)


_OTHERS: dict[str, Callable[[_Operands], object]] = {
    "vconv": _cast,
    "vcmpv": lambda o: asc.compare(
        local("VECCALC", 0, asc.uint8), o.a, o.b, asc.CMPMODE.LT, o.lanes, o.repeats, asc.BinaryRepeatParams(), False
    ),
    "vsel": lambda o: asc.select(
        o.dst,
        o.words,
        o.a,
        o.b,
        asc.SelMode.VSEL_TENSOR_TENSOR_MODE,
        o.lanes,
        o.repeats,
        asc.BinaryRepeatParams(),
        False,
    ),
    "vcopy": lambda o: asc.copy(o.dst, o.a, o.lanes, o.repeats, asc.CopyRepeatParams(1, 1, 8, 8), False),
    "vbrcb": lambda o: asc.brcb(o.dst, o.a, o.repeats, asc.BrcbRepeatParams(1, 8)),
    "vectordup": lambda o: asc.duplicate(o.dst, 1.0, o.lanes, o.repeats, 1, 8, False),
    "vgather": lambda o: asc.gather(o.dst, o.a, o.words, 0, o.lanes, o.repeats, 8),
    "vgatherb": lambda o: asc.gatherb(o.dst, o.a, o.words, o.repeats, asc.GatherRepeatParams(1, 8)),
    "vreducev2": lambda o: asc.gather_mask(o.dst, o.a, 1, False, 0, asc.GatherMaskParams(1, o.repeats, 8, 0)),
    "vbitsort": lambda o: asc.sort32(o.dst, o.a, o.words, o.repeats),
    "vmrgsort": _merge,
    "vmrgsort4": _merge,
}


def _instruction(point: Point, repeats: int, _: asc.GlobalTensor) -> None:
    """The mask is left as it is, wherever the call allows that."""
    name, types = point.operation, [_TYPES.get(name) or getattr(asc, name) for name in point.dtype.split("->")]
    dst, a, b = local("VECCALC", 0, types[-1]), local("VECCALC", 65536, types[0]), local("VECCALC", 98304, types[0])
    lanes = REPEAT // max(dtype.size for dtype in types)
    unary: tuple[Any, ...] = lanes, repeats, asc.UnaryRepeatParams(), False
    if name in _BINARY:
        getattr(asc, _BINARY[name])(dst, a, b, lanes, repeats, asc.BinaryRepeatParams(), False)
    elif name in _UNARY:
        getattr(asc, _UNARY[name])(dst, a, *unary)
    elif name in _WITH_SCALAR:
        getattr(asc, _WITH_SCALAR[name])(dst, a, 1.0, *unary)
    elif name in _BLOCKWISE:
        getattr(asc, _BLOCKWISE[name])(dst, a, repeats, lanes, 1, 1, 8, is_set_mask=False)
    elif name in _WHOLE:
        getattr(asc, _WHOLE[name])(dst, a, lanes, repeats, 1, 1, 8, is_set_mask=False)
    else:
        _OTHERS[name](_Operands(dst, a, b, local("VECCALC", 131072, asc.uint32), lanes, repeats))


def vector_rate(chip: Chip, point: Point, repeats: int) -> float:
    """Back to back, latency is hidden. Some calls always write the mask, which would expose it, so it is set to 0."""
    return _lone(msgspec.structs.replace(chip, vector_latency_cycles=0, extra_latency_cycles={}), point, repeats)


def _lone(chip: Chip, point: Point, repeats: int) -> float:
    last = work(run(chip, partial(_instruction, point, repeats)))[-1]
    return float(last["end"] - last["start"])


def vector_slope(chip: Chip, point: Point) -> float:
    return (_lone(chip, point, _MANY) - _lone(chip, point, _FEW)) / (_MANY - _FEW)


def vector_intercept(chip: Chip, point: Point) -> float:
    return (_MANY * _lone(chip, point, _FEW) - _FEW * _lone(chip, point, _MANY)) / (_MANY - _FEW)


def strided_adds(chip: Chip, _: Point, stride: int) -> float:
    strides = asc.UnaryRepeatParams(1, stride, 8, 8)
    cycles = interval(chip, lambda _: asc.adds(local("VECCALC", 65536), local("VECCALC"), 1.0, 128, 1, strides, False))
    return cycles / chip.cycles(1)


def placed_adds(chip: Chip, _: Point, src0: int, src1: int, dst: int) -> float:
    """2000 adds of 4096 elements."""
    at = partial(local, "VECCALC", dtype=asc.float32)
    cycles = interval(chip, lambda _: asc.add(at(dst), at(src0), at(src1), 4096))
    return 2000 * cycles / chip.clock_mhz


def _mmad(m: int, k: int, n: int, is_first: bool = True, unit_flag: int = 0) -> None:
    params = asc.MmadParams(m, n, k, unit_flag=unit_flag, cmatrix_source=False, cmatrix_init_val=is_first)
    asc.mmad(local("CO1", 0, asc.float32), local("A2"), local("B2"), params)


def mmad_rate(chip: Chip, _: Point, m: int, k: int, n: int) -> float:
    return interval(chip, lambda _: _mmad(m, k, n), on_cube=True)


def lone_mmad(chip: Chip, _: Point, m: int, k: int, n: int) -> float:
    return span(run(chip, lambda _: _mmad(m, k, n), on_cube=True))


def mmad_chain(chip: Chip, _: Point, m: int, k: int, n: int, unit_flag: int) -> float:
    """One sum in eight steps along K."""

    def body(_: asc.GlobalTensor) -> None:
        for step in range(8):
            _mmad(m, k // 8, n, not step, 2 * unit_flag)

    return span(run(chip, body, on_cube=True))
