import struct
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_bench import Bench, codes, nz

import npuemu
from npuemu import asc
from npuemu.asc.ext import bfloat16

F16, F32, I8, I32, U8, U64, Q = asc.float16, asc.float32, asc.int8, asc.int32, asc.uint8, asc.uint64, asc.QuantModes
CONVERSIONS = [
    (Q.NoQuant, F32, F32),
    (Q.NoQuant, I32, I32),
    (Q.F322F16, F32, F16),
    (Q.F322BF16, F32, bfloat16),
    (Q.DEQF16, I32, F16),
    (Q.VDEQF16, I32, F16),
    (Q.QF322B8_PRE, F32, I8),
    (Q.VQF322B8_PRE, F32, U8),
    (Q.REQ8, I32, U8),
    (Q.VREQ8, I32, I8),
]
NZ = asc.FixpipeConfig.cfg_nz


def word(scale, offset=0, shift=0, signed=False):
    bits = struct.unpack("I", struct.pack("f", scale))[0]
    return bits | (shift - 1 << 32 | 1 << 36 if shift else 0) | offset % 512 << 37 | signed << 46


def converted(x, mode, target, relu, scale, offset, shift):
    x = max(x, 0) if relu else x
    if mode is Q.F322F16 and abs(x) >= 65520:
        return np.inf if x > 0 else -np.inf
    if mode is Q.F322BF16:
        fraction, exponent = np.frexp(x)
        return round(fraction * 256) * 2.0 ** (exponent - 8)
    if mode in (Q.NoQuant, Q.F322F16):
        return x
    if shift and isinstance(x, int):
        x = min(max(x // 2**shift, -32768), 32767)
    fraction, exponent = np.frexp(float(np.float32(scale)))
    scaled = float(np.float32(x) * np.float32(int(fraction * 2048) * 2.0 ** (exponent - 11)))
    if target is F16:
        return min(max(scaled, -65504), 65504)
    return min(max(min(max(round(scaled), -256), 255) + offset, target.low), target.high)


class Case:
    """Values of all magnitudes in L0C, and a scale for each column in L1."""

    def __init__(self, conversion, n, relu, seed):
        self.mode, self.source, self.target = conversion
        self.relu, self.per_column = relu, self.mode.name.startswith("V")
        rng, self.bench = np.random.default_rng(seed), Bench(gm=self.target)
        self.c = self.bench.before("L0C", self.source, 128)
        self.c[:] = rng.normal(size=self.c.size) * rng.choice([3, 200, 60000, 3e8], self.c.size)
        self.c[:3] = [5, -3, 1]
        self.scales = [
            (rng.choice([0.5, rng.uniform(-2, 2)]), int(rng.integers(-256, 256)), int(rng.choice([0, 0, 1, 7, 16])))
            for _ in range(n)
        ]
        self.words = [word(*fields, signed=self.target is I8) for fields in self.scales]
        self.bench.before("L1", U64, 32768)[:n] = self.words

    def value(self, place, column):
        fields = self.scales[column if self.per_column else 0]
        return converted(self.c[place].item(), self.mode, self.target, self.relu, *fields)

    def fixpipe(self, at, dst, *sizes, config=(), **options):
        params = asc.FixpipeParamsV220(*sizes, self.mode, self.words[0], relu_en=self.relu, **options)
        scales = [at("L1", U64, 32768)] if self.per_column else []
        asc.fixpipe(dst, at("L0C", self.source, 128), *scales, params, *config)

    def data_copy(self, at, dst, n, m, src_stride, dst_stride, **options):
        asc.set_fix_pipe_pre_quant_flag(self.words[0])
        params = asc.DataCopyCO12DstParams(n, m, dst_stride, src_stride, self.mode, self.relu, **options)
        asc.data_copy(dst, at("L0C", self.source, 128), params)


@pytest.mark.parametrize("conversion", CONVERSIONS, ids=str)
@settings(max_examples=8)
@given(m=st.integers(1, 18), n=st.integers(1, 35), gap=st.integers(0, 5), count=st.integers(1, 2), relu=st.booleans())
def test_row_major_output(conversion, m, n, gap, count, relu):
    case, rows, pitch = Case(conversion, n, relu, m + n), m + gap, n + gap
    out = case.bench.after("GM", case.target)
    for matrix, i, j in product(range(count), range(m), range(n)):
        out[3 + matrix * 1001 + i * pitch + j] = case.value(matrix * 7 * 256 + nz(i, j, rows), j)
    strides = {"nd_num": count, "src_nd_stride": 7, "dst_nd_stride": 1001}
    assert codes(case.bench.check(lambda at: case.fixpipe(at, at("GM")[3], n, m, rows, pitch, **strides))) == []
    if count == 1 and not case.per_column:
        case.bench.check(lambda at: case.data_copy(at, at("GM")[3], n, m, rows, pitch, nz2nd_en=True))


@pytest.mark.parametrize("conversion", CONVERSIONS, ids=str)
@settings(max_examples=8)
@given(m=st.integers(1, 9), eights=st.integers(1, 10), gap=st.integers(0, 3), split=st.booleans(), local=st.booleans())
def test_nz_output_merges_8_bit_groups_and_splits_float32_ones(conversion, m, eights, gap, split, local):
    mode, _, target = conversion
    width = 32 if target.size == 1 else 8 if split and target is F32 else 16
    n = eights * 8 if width == 8 else -(-eights // 2) * 16
    where = "L1" if local and mode is not Q.NoQuant else "GM"
    case, blocks = Case(conversion, n, gap == 1, m), m * width * target.size // 32 + gap
    out = case.bench.after(where, target, 64)
    for i, j in product(range(m), range(n)):
        own_width = min(width, n - j // width * width)
        out[j // width * blocks * 32 // target.size + i * own_width + j % width] = case.value(nz(i, j, 16), j)
    options = {"config": [NZ], "is_channel_split": split}
    case.bench.check(lambda at: case.fixpipe(at, at(where, target, 64), n, m, 16, blocks, **options))
    if not case.per_column:
        case.bench.check(lambda at: case.data_copy(at, at(where, target, 64), n, m, 16, blocks, channel_split=split))


def test_requantisation_by_hand():
    bench = Bench(gm=I8)
    bench.before("L0C", I32)[:7] = [1, 3, 5, -1, 300, -2000, 2**31 - 1]
    bench.after("GM", I8)[:7] = [-100, -98, -98, -100, 50, -128, 127]
    params = asc.FixpipeParamsV220(7, 1, 16, 16, Q.REQ8, word(0.5, offset=-100, signed=True))
    bench.check(lambda at: asc.fixpipe(at("GM"), at("L0C", I32), params))


def test_the_sign_bit_and_not_the_tensor_decides_the_clamp():
    bench = Bench(gm=I8)
    bench.before("L0C", I32)[:2], bench.after("GM")[:2] = [-7, 200], [0, 200]
    params = asc.FixpipeParamsV220(2, 1, 16, 16, Q.REQ8, word(1.0))
    assert codes(bench.check(lambda at: asc.fixpipe(at("GM"), at("L0C", I32), params))) == ["dtype"]


@pytest.mark.parametrize(
    ("dst", "options", "config", "code", "said"),
    [
        (("GM", F16), {}, [], "dtype", "F322F16"),
        (("GM", I8), {"quant_pre": Q.VQF322B8_PRE}, [], "bad-value", "cbuf_workspace"),
        (("GM", F32), {"dst_stride": 0}, [], "bad-value", "dst_stride"),
        (("GM", F32, 4), {}, [NZ], "misaligned", "32"),
        (("GM", F32), {"is_channel_split": True, "unit_flag": 3}, [NZ], "bad-value", "unit flag"),
        (("GM", F32), {"m_size": 8193}, [], "field-overflow", "8192"),
        (("L1", F32), {}, [NZ], "dtype", "L1"),
        (("L1", F16), {"quant_pre": Q.F322F16}, [], "bad-value", "row-major"),
        (("L0A", F32), {}, [], "wrong-memory", "L0A"),
    ],
)
def test_what_fixpipe_cannot_do_is_a_fault(dst, options, config, code, said):
    params = asc.FixpipeParamsV220(**{"n_size": 16, "m_size": 16, "src_stride": 16, "dst_stride": 32, **options})
    finding = Bench(gm=dst[1]).fault(lambda at: asc.fixpipe(at(*dst), at("L0C", F32), params, *config))
    assert finding.code == code
    assert said in str(finding)


def test_a_copy_out_of_l0c_needs_its_scale_in_the_register():
    def copy(mode):
        return lambda at: asc.data_copy(at("GM"), at("L0C", I32), asc.DataCopyCO12DstParams(16, 16, 16, 16, mode))

    assert "set_fix_pipe_pre_quant_flag" in Bench(gm=F16).fault(copy(Q.DEQF16)).fix
    assert "cbuf_workspace" in Bench(gm=F16).fault(copy(Q.VDEQF16)).fix


def test_rows_that_overlap_are_reported():
    params = asc.FixpipeParamsV220(48, 16, 16, 40)
    assert codes(Bench(gm=F32).run(lambda at: asc.fixpipe(at("GM"), at("L0C", F32), params))) == ["overlap"]


def test_column_major_output_is_refused():
    params, config = asc.FixpipeParamsV220(16, 16, 16, 16), asc.FixpipeConfig(asc.CO2Layout.COLUMN_MAJOR)
    with pytest.raises(npuemu.UnsupportedError, match="column-major"):
        Bench(gm=F32).run(lambda at: asc.fixpipe(at("GM"), at("L0C", F32), params, config))
