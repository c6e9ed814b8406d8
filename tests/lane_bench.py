"""Runs vector calls on a known image of UB, and draws the images, masks and strides that the tests use."""

import math
import random
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from lane_model import FLOATS, Memory, Operand, bits_of, counted, largest, limits, masked, to_float

import npuemu
from npuemu import asc

REGION = 4096
"""Each operand has a region of its own."""
IMAGE = 5 * REGION
FORMS = ("count", "int mask", "bit mask", "counter", "preset mask", "preset counter")


@asc.jit
def on_image(image, size: asc.ConstExpr[int], body: asc.ConstExpr[object]):
    gm = asc.GlobalTensor()
    gm.set_global_buffer(image)
    ub = asc.LocalTensor(asc.uint8, asc.TPosition.VECCALC, 0, size)
    asc.data_copy(ub, gm, size)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    body()
    asc.set_mask_norm()
    asc.reset_mask()
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(gm, ub, size)


def launched(memory, body, **options):
    """What `body` makes of a memory, and the launch."""
    image = np.array(memory.data, np.uint8)
    with npuemu.Device(**options):
        launch = on_image[1](image, image.size, body)
    return Memory(image.tobytes()), launch


def warnings(launch):
    return [finding.code for finding in launch.findings if finding.severity != "note"]


def check(before, body, model, warned=()):
    """`body` must leave every byte as `model` does, with just the given warnings."""
    actual, launch = launched(before, body)
    expected = Memory(before.data)
    model(expected)
    for address, dtype in expected.nans.items():
        if math.isnan(actual.get(Operand(dtype, address), 0, 0)):
            place = slice(address, address + bits_of(dtype) // 8)
            actual.data[place] = expected.data[place]
    np.testing.assert_array_equal(np.array(actual.data), np.array(expected.data))
    assert warnings(launch) == list(warned)
    return launch


def fault(body):
    """The code of the error with which `body` stops its launch."""
    try:
        launched(Memory(bytes(IMAGE)), body)
    except npuemu.KernelError as error:
        return error.launch.errors[0].code
    return None


def local(operand):
    return asc.LocalTensor(asc.DataType(operand.dtype), asc.TPosition.VECCALC, operand.address)


def at(dtype, region, offset=0):
    return local(Operand(dtype, region * REGION + offset))


def edges(dtype):
    if dtype not in FLOATS:
        low, high = limits(dtype)
        return [low, low + 1, high - 1, high, 0, 1, max(low, -1)]
    precision, bottom, _ = FLOATS[dtype]
    sizes = [0.0, math.inf, largest(dtype), 2.0**bottom, 2.0 ** (bottom - precision + 1), 1.0, 0.5, 1.5, 2.5, 127.5]
    return [math.nan, *sizes, *(-size for size in sizes)]


def draw(rng, dtype):
    """An edge value, a number of few bits, which makes ties, or any number."""
    kind = rng.random()
    if kind < 0.25:
        return rng.choice(edges(dtype))
    if dtype in FLOATS:
        return to_float(rng.randint(-600, 600) / 2 if kind < 0.5 else rng.gauss() * 2 ** rng.gauss(0, 6), dtype)
    low, high = limits(dtype)
    return rng.randint(low, high) >> rng.randrange(bits_of(dtype))


@cache
def _pool(dtype):
    rng, memory = random.Random(dtype), Memory(bytes(2 * REGION))
    for lane in range(2 * REGION * 8 // bits_of(dtype)):
        memory.put(Operand(dtype, 0), 0, lane, draw(rng, dtype))
    return memory.data


def image(rng, *dtypes):
    """A memory whose regions hold drawn values of these types, and then noise."""
    starts = [rng.randrange(REGION // 8) * 8 for _ in dtypes]
    filled = b"".join(_pool(dtype)[start : start + REGION] for dtype, start in zip(dtypes, starts, strict=True))
    return Memory(filled + rng.randbytes(IMAGE - len(filled)))


def holding(*columns):
    """A memory of zeros, but for a (dtype, values) at the start of each region."""
    memory = Memory(bytes(IMAGE))
    for region, (dtype, values) in enumerate(columns):
        for lane, value in enumerate(values):
            memory.put(Operand(dtype, region * REGION), 0, lane, value)
    return memory


def spelled(memory, dtype, region, count):
    """Values as text, in which NaN equals NaN and -0.0 is not 0.0."""
    return [repr(memory.get(Operand(dtype, region * REGION), 0, lane)) for lane in range(count)]


def unary_params(dst, src):
    return [asc.UnaryRepeatParams(dst.block_stride, src.block_stride, dst.repeat_stride, src.repeat_stride)]


def binary_params(*operands):
    return [asc.BinaryRepeatParams(*(o.block_stride for o in operands), *(o.repeat_stride for o in operands))]


class Case(NamedTuple):
    operands: list[Operand]
    repeats: list[list[int]]
    """The active lanes of each repeat."""
    tail: Callable[..., list]
    """Sets any mask state, and gives the last arguments of the call from those that hold its strides."""


def case(rng, form, dtypes, width=None, group=1):
    """Operands that do not overlap, destination first, and lanes that are active `group` at a time."""
    width = width or 2048 // max(map(bits_of, dtypes))
    operands = []
    for region, dtype in enumerate(dtypes):
        blocks, block_stride = width * bits_of(dtype) // 256, rng.choice([1, 1, 2, 3] + [0] * (region > 0))
        repeat_stride = rng.choice([0, 1, blocks, 11]) if region else blocks * block_stride + rng.choice([0, 0, 3])
        strides = (1, blocks) if form == "count" else (block_stride, repeat_stride)
        operands.append(Operand(dtype, region * REGION + 32 * rng.randrange(4), *strides))
    count, repeats = rng.randint(1, 3 * width // group) * group, rng.randint(1, 3)
    mask = rng.choice([rng.randint(1, width // group) * group, rng.randint(1, width // group) * group, width])
    if form == "bit mask" or (form == "preset mask" and rng.random() < 0.5):
        mask = [sum(rng.choice([0, 2**group - 1]) << bit for bit in range(0, 64, group)) for _ in range(2)]
    widest = asc.half if width == 128 else asc.float32

    def tail(strides):
        if form == "count":
            return [count]
        if "counter" in form:
            asc.set_mask_count()
        if form == "preset counter":
            asc.set_vector_mask(count, dtype=widest, mode=asc.MaskMode.COUNTER)
        elif form == "preset mask":
            words = [mask] if isinstance(mask, int) else mask[::-1]
            asc.set_vector_mask(*words, dtype=widest, mode=asc.MaskMode.NORMAL)
        if "preset" in form:
            return [0, repeats, *strides, False]
        return [count if form == "counter" else mask, repeats, *strides]

    return Case(operands, counted(count, width) if "count" in form else masked(mask, repeats, width), tail)
