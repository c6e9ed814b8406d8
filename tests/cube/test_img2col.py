from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_bench import Bench, Patterns, nz, zn, zz

from npuemu import asc
from npuemu.asc.ext import bfloat16, int4
from npuemu.isa.hardware import Space
from npuemu.isa.img2col import Axis, Img2col, Runs, Window
from npuemu.isa.memory import Memory, Tensor
from npuemu.isa.span import burst_starts

F16, F32, I8 = asc.float16, asc.float32, asc.int8
START = 1024


def up(value, unit):
    return -(-value // unit) * unit


@dataclass
class Convolution:
    """Pairs are (height, width), and `pad` is left, right, top, bottom."""

    dtype: asc.DataType
    channels: int
    size: tuple = (6, 8)
    pad: tuple = (0, 0, 0, 0)
    filter: tuple = (1, 1)
    stride: tuple = (1, 1)
    dilation: tuple = (1, 1)

    def __post_init__(self):
        self.c0 = 256 // self.dtype.bitwidth
        padded = self.size[0] + self.pad[2] + self.pad[3], self.size[1] + self.pad[0] + self.pad[1]
        tops, lefts = (range(0, padded[i] - (self.filter[i] - 1) * self.dilation[i], self.stride[i]) for i in (0, 1))
        self.rows = list(product(tops, lefts))
        self.columns = [
            (first, kh, kw, channel)
            for first in range(0, self.channels, self.c0)
            for kh, kw, channel in product(*map(range, self.filter), range(min(self.c0, self.channels - first)))
        ]

    def origin(self, row, column):
        """The element of the feature map that a place of the unfolded matrix holds, or None for padding."""
        (top, left), (first, kh, kw, channel), (height, width) = self.rows[row], self.columns[column], self.size
        h, w = top + kh * self.dilation[0] - self.pad[2], left + kw * self.dilation[1] - self.pad[0]
        if 0 <= h < height and 0 <= w < width:
            return first * height * width + (h * width + w) * min(self.c0, self.channels - first) + channel
        return None

    def params(self, m_start, m, k_start, k, **options):
        shape = (*self.stride[::-1], *self.filter[::-1], *self.dilation[::-1])
        return asc.LoadData3DParamsV2(self.pad, *self.size, self.channels, k, m, k_start, m_start, *shape, **options)

    def expect(self, bench, rows, columns, form="plain", padding=0, boundary=1 << 20):
        """Fill `bench.after`: poison in rows that only complete a fractal, and zeros in such columns."""
        c0, per_byte = self.c0, 8 / self.dtype.bitwidth
        src, dst = Patterns(bench.before("L1"), self.dtype), bench.after("L0B" if form == "right" else "L0A")
        height, width = up(len(rows), c0 if form == "right" else 16), up(len(columns), c0 if form == "plain" else 16)
        dst[: int(height * width / per_byte)] = 0xFF
        dst, pattern = Patterns(dst, self.dtype), np.array(padding, self.dtype.numpy).tobytes()
        for (i, row), j in product(enumerate(rows), range(up(len(columns), c0))):
            if j >= len(columns):
                value = 0
            elif (origin := self.origin(row, columns[j])) is None:
                value = int.from_bytes(pattern, "little")
            else:
                value = src[(int(START * per_byte) + origin) % int(boundary * per_byte)]
            places = {"plain": zz(i, j, width, c0), "turned": zz(j, i, height, c0), "right": zn(i, j, width, c0)}
            dst[places[form]] = value


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


@st.composite
def windows(draw):
    dtype = draw(st.sampled_from([F16, F32, I8, int4, bfloat16]))
    c0 = 256 // dtype.bitwidth
    channels = draw(st.sampled_from([c0, 2 * c0, c0 // 2, c0 + max(c0 // 4, 4)]))
    conv = Convolution(dtype, channels, *map(draw, [pairs(5, 8), st.tuples(*[st.integers(0, 2)] * 4), pairs(1, 3)]))
    conv = Convolution(dtype, channels, conv.size, conv.pad, conv.filter, draw(pairs(1, 2)), draw(pairs(1, 2)))
    m_start = draw(st.integers(0, len(conv.rows) - 1))
    k_start = draw(st.integers(0, len(conv.columns) - 1)) // c0 * c0
    rows = range(m_start, min(m_start + draw(st.sampled_from([16, 32])), len(conv.rows)))
    return conv, rows, range(k_start, min(k_start + c0 * draw(st.integers(1, 3)), len(conv.columns)))


@settings(max_examples=70)
@given(window=windows(), form=st.sampled_from(["plain", "turned", "right"]))
def test_a_window_of_the_unfolded_matrix_arrives_in_fractals(window, form):
    (conv, rows, columns), bench = window, Bench()
    form = form if conv.dtype.size >= 2 else "plain"
    conv.expect(bench, rows, columns, form, padding=-3)
    params = conv.params(rows[0], len(rows), columns[0], len(columns), en_transpose=form == "turned", pad_value=-3)
    target = "L0B" if form == "right" else "L0A"
    bench.check(lambda at: asc.load_data(at(target, conv.dtype), at("L1", conv.dtype, START), params))


@given(window=windows(), boundary=st.sampled_from([0, 1536]))
def test_the_footprint_covers_what_is_read_and_stays_within_the_map(window, boundary):
    conv, rows, columns = window
    dst, src = (Tensor(Memory(space, 65536), START, conv.dtype, 65536) for space in (Space.L0A, Space.L1))
    pads = (conv.pad[2:], conv.pad[:2])
    axes = (Axis(conv.size[i], *pads[i], conv.filter[i], conv.stride[i], conv.dilation[i]) for i in (0, 1))
    runs = (Runs(part[0], len(part)) for part in (rows, columns))
    load = Img2col(dst, src, Window(*axes, conv.channels, conv.c0, *runs), False, 0, boundary)
    claimed = {
        byte
        for span in load.reads
        for start in burst_starts(span.start, span.dims).tolist()
        for byte in range(start, start + span.length)
    }

    def bytes_of(elements):
        first_bytes = {START + element * conv.dtype.bitwidth // 8 for element in elements if element is not None}
        return {(first + i) % (boundary or 65536) for first in first_bytes for i in range(conv.dtype.size or 1)}

    assert bytes_of(conv.origin(*place) for place in product(rows, columns)) <= claimed
    assert claimed <= bytes_of(range(conv.channels * conv.size[0] * conv.size[1]))


@pytest.mark.parametrize("form", ["plain", "turned"])
@pytest.mark.parametrize("along_k", [False, True])
def test_repeats_form_one_matrix(along_k, form):
    conv, bench, both = Convolution(F16, 64, (8, 8)), Bench(), [*range(16), *range(48, 64)]
    conv.expect(bench, range(32) if along_k else both, both if along_k else range(32), form)
    params = conv.params(0, 32 if along_k else 16, 0, 16 if along_k else 32, en_transpose=form == "turned")

    def body(at):
        asc.set_load_data_repeat(asc.LoadDataRepeatParam(2, 3, along_k))
        asc.load_data(at("L0A", F16), at("L1", F16, START), params)
        asc.set_load_data_repeat(asc.LoadDataRepeatParam(0))
        asc.load_data(at("L0B", F16), at("L1", F16, START), params)

    bench.check(body)


def test_reads_wrap_round_at_the_boundary():
    conv, bench = Convolution(F16, 16), Bench()
    conv.expect(bench, range(48), range(16), boundary=2048)

    def body(at):
        asc.set_load_data_boundary(2048)
        asc.load_data(at("L0A", F16), at("L1", F16, START), conv.params(0, 48, 0, 16))

    bench.check(body)


@pytest.mark.parametrize("own_padding", [False, True])
def test_the_packed_form_takes_the_map_and_the_padding_from_registers(own_padding):
    conv, bench = Convolution(F32, 16, (6, 8), (1, 2, 2, 0), (3, 2), (1, 2), (2, 1)), Bench()
    conv.expect(bench, range(3, 19), range(8, 32), padding=2.5 if own_padding else 7)
    packed = asc.LoadData3DParamsV2Pro(16, ext_config=0x0003_0008_0010_0018, filter_config=0x02_01_03_02_01_02)

    def body(at):
        asc.load_data(at("L0A", F32), at("L1", F32), conv.params(0, 0, 0, 0, pad_value=7))
        if own_padding:
            asc.set_load_data_padding_value(2.5)
        asc.load_data(at("L0A", F32), at("L1", F32, START), packed)

    bench.check(body)


def test_a_load_and_an_mmad_convolve():
    rng, bench = np.random.default_rng(0), Bench()
    image, weights = rng.integers(-4, 5, (5, 7, 4)), rng.integers(-4, 5, (3, 3, 4, 16))
    bench.before("L1", F16)[: image.size] = image.ravel()
    for (k, n), weight in np.ndenumerate(weights.reshape(36, 16)):
        bench.before("L0B", F16)[zn(k, n, 16, 16)] = weight

    def body(at):
        asc.load_data(at("L0A", F16), at("L1", F16), Convolution(F16, 4, (5, 7), (1,) * 4, (3, 3)).params(0, 35, 0, 36))
        asc.set_flag(asc.HardEvent.MTE1_M)
        asc.wait_flag(asc.HardEvent.MTE1_M)
        asc.mmad(at("L0C", F32), at("L0A", F16), at("L0B", F16), asc.MmadParams(35, 16, 36))

    bench.run(body)
    padded, c = np.pad(image, ((1, 1), (1, 1), (0, 0))), bench.result["L0C"].view(np.float32)
    for h, w, n in product(range(5), range(7), range(16)):
        assert c[nz(h * 7 + w, n, 48)] == (padded[h : h + 3, w : w + 3] * weights[..., n]).sum()


@pytest.mark.parametrize(
    ("target", "dtype", "options", "code"),
    [
        ("L0B", I8, {}, "dtype"),
        ("L0A", I8, {"en_transpose": True}, "dtype"),
        ("L0A", F16, {"channel_size": 35}, "bad-value"),
        ("L0A", F16, {"k_start_pt": 8}, "misaligned"),
        ("L0A", F16, {"k_extension": 8}, "misaligned"),
        ("L0A", F16, {"m_extension": 8}, "misaligned"),
        ("L0A", F16, {"filter_size_w": True}, "bad-value"),
        ("L0A", F16, {"stride_h": 0}, "bad-value"),
        ("L0A", F16, {"f_matrix_ctrl": True}, "bad-value"),
        ("L0A", F16, {"m_extension": 65520, "k_extension": 65520}, "out-of-bounds"),
        ("L0A", F16, {"l1_h": 32767, "k_start_pt": 16}, "out-of-bounds"),
    ],
)
def test_wrong_windows_are_faults(target, dtype, options, code):
    sizes = {"l1_h": 8, "l1_w": 8, "channel_size": 32, "k_extension": 32, "m_extension": 16}
    params = asc.LoadData3DParamsV2(**sizes | options)
    assert Bench().fault(lambda at: asc.load_data(at(target, dtype), at("L1", dtype), params)).code == code


def test_registers_that_cannot_work_are_faults():
    assert Bench().fault(lambda at: asc.set_load_data_boundary(512)).code == "bad-value"
    packed = asc.LoadData3DParamsV2Pro(16, ext_config=0x100010)
    assert (
        "nothing has written" in Bench().fault(lambda at: asc.load_data(at("L0A", F16), at("L1", F16), packed)).message
    )
