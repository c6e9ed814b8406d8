"""Each vector call of the C++ headers, against NumPy. One kernel holds every case, so there is one build."""

import math

import numpy as np
import pytest
from cpp_programs import PRELUDE, load_source

import npuemu

pytestmark = pytest.mark.oracle

N = 256
_random = np.random.default_rng(11)
x, y = _random.uniform(-3, 3, (2, N)).astype(np.float32)
unit = _random.uniform(-0.95, 0.95, N).astype(np.float32)
big = _random.uniform(1.1, 4, N).astype(np.float32)
hx, hy = _random.uniform(-3, 3, (2, N)).astype(np.float16)
sx, sy = _random.integers(-100, 100, (2, N)).astype(np.int16)
ix, iy = _random.integers(-100, 100, (2, N)).astype(np.int32)
order = _random.permutation(N).astype(np.uint32)
offsets = order * 4
starts = np.resize(_random.permutation(32) * 32, N).astype(np.uint32)
bits = _random.integers(0, 256, N).astype(np.uint8)
INPUTS = {"x": x, "y": y, "unit": unit, "big": big, "hx": hx, "hy": hy, "sx": sx, "sy": sy, "ix": ix, "iy": iy}
INPUTS |= {"order": order, "offsets": offsets, "starts": starts, "bits": bits}
OUTPUTS = {"z": "float", "hz": "half", "sz": "int16_t", "iz": "int32_t", "cz": "int8_t", "bz": "uint8_t"}
OUTPUTS |= {"lz": "int64_t"}
C_TYPES = {"f4": "float", "f2": "half", "i2": "int16_t", "i4": "int32_t", "u4": "uint32_t", "u1": "uint8_t"}
OUTPUT_BYTES = 4096

X, Y, UNIT, BIG, HX, HY = (values.astype(np.float64) for values in (x, y, unit, big, hx, hy))
chosen = np.unpackbits(bits, bitorder="little")[:N].astype(bool)
ALL = "PipeBarrier<PIPE_ALL>()"
DENSE, DENSE2 = "UnaryRepeatParams()", "BinaryRepeatParams()"


def packed(truths):
    return np.packbits(truths, bitorder="little")


def each(function, values):
    return np.array([function(value) for value in values])


def digamma(value):
    return (math.lgamma(value + 1e-5) - math.lgamma(value - 1e-5)) / 2e-5


def gelu(values):
    return values / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (values + 0.044715 * values**3)))


def sigmoid(values):
    return 1 / (1 + np.exp(-values))


def softmax(rows):
    powers = np.exp(rows - rows.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def records(scores, indices):
    ranked = np.argsort(-scores, kind="stable")
    return np.stack([scores[ranked].view(np.int32), indices[ranked].astype(np.int32)], axis=1)


def quantised(scale, offset):
    return np.rint(hx * scale + offset).astype(np.int8)


def f32(values):
    return np.asarray(values, np.float32)


def f16(values):
    return np.asarray(values, np.float16)


REGULAR = {
    "Add(z, x, y, N)": x + y,
    "Sub(z, x, y, N)": x - y,
    "Mul(z, x, y, N)": x * y,
    "Div(z, x, big, N)": x / big,
    "Max(z, x, y, N)": np.maximum(x, y),
    "Min(z, x, y, N)": np.minimum(x, y),
    "And(sz, sx, sy, N)": sx & sy,
    "Or(sz, sx, sy, N)": sx | sy,
    "AddRelu(z, x, y, N)": np.maximum(x + y, 0),
    "SubRelu(z, x, y, N)": np.maximum(x - y, 0),
    f"Adds(z, x, 0, N), {ALL}, FusedMulAdd(z, y, big, N)": f32(X * Y + BIG),
    f"Adds(z, x, 0, N), {ALL}, FusedMulAddRelu(z, y, big, N)": f32(np.maximum(X * Y + BIG, 0)),
    f"Adds(z, x, 0, N), {ALL}, MulAddRelu(z, y, big, N)": f32(np.maximum(X * Y + BIG, 0)),
    f"Adds(z, x, 0, N), {ALL}, MulAddDst(z, y, big, N)": f32(Y * BIG + X),
    f"Adds(z, x, 0, N), {ALL}, Axpy(z, y, 2.0f, N)": f32(Y * 2 + X),
    "AddReluCast(hz, x, y, N)": f16(np.maximum(x + y, 0)),
    "SubReluCast(hz, x, y, N)": f16(np.maximum(x - y, 0)),
    "MulCast(cz, hx, hy, N)": np.rint(hx * hy).astype(np.int8),
    "Adds(z, x, 2, N)": x + 2,
    "Muls(z, x, 3, N)": x * 3,
    "Maxs(z, x, 1, N)": np.maximum(x, 1),
    "Mins(z, x, 1, N)": np.minimum(x, 1),
    "LeakyRelu(z, x, 0.25f, N)": np.where(x > 0, x, x / 4),
    "ShiftLeft(sz, sx, 2, N)": sx * 4,
    "ShiftRight(sz, sx, 2, N)": sx >> 2,
    "Abs(z, x, N)": np.abs(x),
    "Relu(z, x, N)": np.maximum(x, 0),
    "Not(sz, sx, N)": ~sx,
    "Reciprocal(z, big, N)": 1 / big,
    "Rsqrt(z, big, N)": f32(BIG**-0.5),
    "Sqrt(z, big, N)": np.sqrt(big),
    "Exp(z, x, N)": f32(np.exp(X)),
    "Ln(z, big, N)": f32(np.log(BIG)),
    "Cast(iz, x, RoundMode::CAST_FLOOR, N)": np.floor(x).astype(np.int32),
    "Duplicate(z, 7, 9)": f32([7] * 9),
    "SetMaskCount(), SetVectorMask<float, MaskMode::COUNTER>(70),"
    f" Abs<float, false>(z, x, MASK_PLACEHOLDER, 1, {DENSE}), SetMaskNorm(), ResetMask()": np.abs(x[:70]),
}

REDUCTIONS = {
    "ReduceSum(z, x, t, N)": f32([X.sum()]),
    "ReduceSum(z, x, t, 10, 4, 8)": f32([X.reshape(4, 64)[:, :10].sum()]),
    "ReduceMax(z, x, t, N)": f32([x.max()]),
    "ReduceMax(z, x, t, N, true)": np.int32([x.max().view(np.int32), x.argmax()]),
    "ReduceMin(z, x, t, 10, 4, 8)": f32([x.reshape(4, 64)[:, :10].min()]),
    "WholeReduceSum(z, x, 64, 4, 1, 1, 8)": f32(X.reshape(4, 64).sum(1)),
    "RepeatReduceSum(z, x, 4, 64, 0, 1, 1, 8)": f32(X.reshape(4, 64).sum(1)),
    "WholeReduceMax(z, x, 64, 4, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE)": x.reshape(4, 64).max(1),
    "WholeReduceMin(z, x, 64, 4, 1, 1, 8, ReduceOrder::ORDER_ONLY_INDEX)": np.int32(x.reshape(4, 64).argmin(1)),
    "ReduceRepeat<ReduceType::SUM>(z, x, 64, 4, 1, 1, 8)": f32(X.reshape(4, 64).sum(1)),
    "ReduceRepeat<ReduceType::MAX>(z, x, 64, 1, 1, 1, 8)": np.int32([x[:64].max().view(np.int32), x[:64].argmax()]),
    "ReduceRepeat<ReduceType::MIN>(z, x, 64, 4, 1, 1, 8, ReduceOrder::ORDER_ONLY_VALUE)": x.reshape(4, 64).min(1),
    "BlockReduceSum(z, x, 4, 64, 1, 1, 8)": f32(X.reshape(-1, 8).sum(1)),
    "BlockReduceMax(z, x, 4, 64, 1, 1, 8)": x.reshape(-1, 8).max(1),
    "BlockReduceMin(z, x, 4, 64, 1, 1, 8)": x.reshape(-1, 8).min(1),
    "ReduceDataBlock<ReduceType::SUM>(z, x, 64, 4, 1, 1, 8)": f32(X.reshape(-1, 8).sum(1)),
    "ReduceDataBlock<ReduceType::MAX>(z, x, 64, 4, 1, 1, 8)": x.reshape(-1, 8).max(1),
    "ReduceDataBlock<ReduceType::MIN>(z, x, 64, 4, 1, 1, 8)": x.reshape(-1, 8).min(1),
    "PairReduceSum(z, x, 4, 64, 1, 1, 8)": x[::2] + x[1::2],
    "ReducePairElem<ReduceType::SUM>(z, x, 64, 4, 1, 1, 8)": x[::2] + x[1::2],
}

SELECTIONS = {
    "Compare(bz, x, y, CMPMODE::LT, N)": packed(x < y),
    f"Compare(bz, x, y, CMPMODE::GE, 64, 4, {DENSE2})": packed(x >= y),
    "CompareScalar(bz, x, 1.0f, CMPMODE::GT, N)": packed(x > 1),
    f"Compares(bz, x, 1.0f, CMPMODE::LE, 64, 4, {DENSE})": packed(x <= 1),
    f"Compare(hx, hy, CMPMODE::GT, 128, {DENSE2}), {ALL}, GetCmpMask(bz)": packed(hx[:128] > hy[:128]),
    "Select(z, bits, x, y, SELMODE::VSEL_TENSOR_TENSOR_MODE, N)": np.where(chosen, x, y),
    "Select(z, bits, x, 5.0f, SELMODE::VSEL_TENSOR_SCALAR_MODE, N)": np.where(chosen, x, f32(5)),
    f"Select(z, bits, x, y, SELMODE::VSEL_CMPMASK_SPR, 64, 1, {DENSE2})": np.where(chosen, x, y)[:64],
    f"SetCmpMask(bits), {ALL}, Select<float, SELMODE::VSEL_CMPMASK_SPR>(z, x, y, 1, {DENSE2})": np.where(chosen, x, y)[
        :64
    ],
    f"SetCmpMask(y), {ALL}, Select(z, bits, x, 4, {DENSE2})": np.where(chosen, x, y[0]),
    "Gather(z, x, offsets, 0, N)": x[order],
    "Gather(z, x, offsets, 0, 64, 2, 8)": x[order][:128],
    "Gatherb(z.ReinterpretCast<uint32_t>(), x.ReinterpretCast<uint32_t>(), starts, 2, {1, 8})": x.reshape(-1, 8)[
        starts[:16] // 32
    ],
    "uint64_t kept; GatherMask(z, x, 2, false, 0, {1, 4, 8, 0}, kept)": x[1::2],
    "uint64_t kept; GatherMask(z[8], x, bits.ReinterpretCast<uint32_t>(), true, N, {1, 1, 8, 8}, kept);"
    "z.SetValue(0, kept), z.SetValue(1, GetGatherMaskRemainCount())": f32([chosen.sum()] * 2 + [0] * 6 + [*x[chosen]]),
}

_LISTS = (
    "for (int i = 0; i < 16; ++i) to[i] = hz[16 * i]{0}, from[i] = hx[16 * i]{0}; TransDataTo5HD<half>(to, from, {{}})"
)
_SORTED = (
    f"Sort32(t, x, order, 2), {ALL}; uint16_t lengths[4] = {{32, 32}}; MrgSortSrcList<float> lists(t, t[64], t, t);"
)
REARRANGEMENTS = {
    "Brcb(z, x, 2, {1, 8})": x[:16].repeat(8),
    "Copy(z, x, 64, 3, {1, 1, 8, 0})": np.tile(x[:64], 3),
    "CreateVecIndex(iz, 5, 100)": np.arange(5, 105, dtype=np.int32),
    "CreateVecIndex(z, 2, 64, 2, 1, 8)": f32(np.arange(2, 130)),
    "Transpose(hz, hx)": hx.reshape(16, 16).T,
    "Transpose(hz, hx, tmp, {1, 16, 4, 4, TransposeType::TRANSPOSE_NCHW2NHWC})": hx.reshape(16, 16).T,
    "LocalTensor<half> to[16], from[16];" + _LISTS.format(""): hx.reshape(16, 16).T,
    "uint64_t to[16], from[16];" + _LISTS.format(".GetPhyAddr()"): hx.reshape(16, 16).T,
    "auto to = t.ReinterpretCast<uint64_t>(), from = to[16]; for (int i = 0; i < 16; ++i)"
    " to.SetValue(i, hz[16 * i].GetPhyAddr()), from.SetValue(i, hx[16 * i].GetPhyAddr());"
    f"{ALL}, TransDataTo5HD<half>(to, from, TransDataTo5HDParams())": hx.reshape(16, 16).T,
    "SetDeqScale(half(0.5)), CastDeq<half, int32_t, false, false>(hz, ix, N)": f16(ix / 2),
    "SetDeqScale(1.0f, 3, true), CastDequant<int8_t, int16_t, false, false>(cz, sx, 16)": np.int8(sx[:16] + 3),
    "SetDeqScale(half(0.5)), AddDeqRelu(hz, ix, iy, N)": f16(np.maximum(ix + iy, 0) / 2),
    "float scales[16]; int16_t shifts[16]; bool signs[16]; for (int i = 0; i < 16; ++i) scales[i] = 1, shifts[i] = i,"
    f" signs[i] = true; SetDeqScale(t.ReinterpretCast<uint64_t>(), VdeqInfo(scales, shifts, signs)), {ALL},"
    f" CastDeq<int8_t, int16_t, true, true, false>(cz, sx, 16, 1, {DENSE})": np.int8(sx[:16] + np.arange(16)),
    _SORTED + "uint32_t taken[4]; MrgSort<float, true>(t[256], lists, lengths, taken, 3, 1),"
    " lz.SetValue(0, taken[0] + taken[1])": np.int64([(x[:64] >= max(x[:32].min(), x[32:64].min())).sum()]),
    f"Duplicate(t, 0, 64), Duplicate(t[64].ReinterpretCast<half>(), 2, 16), {ALL}, BilinearInterpolation(hz, hx,"
    " t.ReinterpretCast<uint32_t>(), t[64].ReinterpretCast<half>(), 128, 1, false, 1, 128, 1, tmp[1024])": np.tile(
        hx[:16] * 2, 8
    ),
    "Sort32(z, x, order, 1)": records(x[:32], order[:32]),
    "LocalTensor<float> joined; Concat(joined, x, t, 4), Sort<float, true>(z, joined, order, t, 4)": records(
        x[:128], order[:128]
    ),
    _SORTED + "MrgSort(z, lists, MrgSort4Info(lengths, false, 3, 1))": records(x[:64], order[:64]),
    _SORTED + "uint32_t taken[4]; MrgSort<float>(z, lists, lengths, taken, 3, 1)": records(x[:64], order[:64]),
    f"Sort32(t, x, order, 1), {ALL}, Extract(z, z[32].ReinterpretCast<uint32_t>(), t, 1)": records(
        x[:32], order[:32]
    ).T,
}

_SHAPES = "const uint32_t to[] = {{{}}}, from[] = {{{}}};"
_ROWS = "const uint32_t sides[] = {4, 64}; x.SetShapeInfo(ShapeInfo(2, sides));"
LIBRARY = {
    "Acos(z, unit)": f32(np.arccos(UNIT)),
    "Acosh(z, big, tmp, N)": f32(np.arccosh(BIG)),
    "Asin(z, unit, N)": f32(np.arcsin(UNIT)),
    "Asinh(z, x, tmp)": f32(np.arcsinh(X)),
    "Atan(z, x)": f32(np.arctan(X)),
    "Atanh(z, unit)": f32(np.arctanh(UNIT)),
    "Ceil(z, x, 100)": np.ceil(x[:100]),
    "Cos(z, x)": f32(np.cos(X)),
    "Cosh(z, x)": f32(np.cosh(X)),
    "Digamma(z, big)": f32(each(digamma, BIG)),
    "Erf(z, x)": f32(each(math.erf, X)),
    "Erfc(z, x)": f32(each(math.erfc, X)),
    "Floor<half, true>(hz, hx, tmp, N)": np.floor(hx),
    "Frac(z, x)": x - np.trunc(x),
    "Lgamma(z, big)": f32(each(math.lgamma, BIG)),
    "Log(z, big)": f32(np.log(BIG)),
    "Round(z, x, N)": np.rint(x),
    "Sigmoid(z, x)": f32(sigmoid(X)),
    "Sign(z, x)": np.sign(x),
    "Sin(z, x)": f32(np.sin(X)),
    "Sinh(z, x)": f32(np.sinh(X)),
    "Tan(z, unit)": f32(np.tan(UNIT)),
    "Tanh(z, x)": f32(np.tanh(X)),
    "Trunc(z, x)": np.trunc(x),
    "Xor(sz, sx, sy)": sx ^ sy,
    "Gelu(z, x, N)": f32(gelu(X)),
    "Gelu<half, true>(hz, hx, tmp, N)": f16(gelu(HX)),
    "GeGLU(z, x, y, tmp, N)": f32(X * gelu(Y)),
    "SwiGLU(z, x, y, 1.5f, tmp)": f32(X * Y * sigmoid(1.5 * Y)),
    "Silu(z, x, N)": f32(X * sigmoid(X)),
    "Swish(z, x, N, 2.0f)": f32(X * sigmoid(2 * X)),
    "Power(z, big, y)": f32(BIG**Y),
    "Power<float, false>(z, big, 2.5f, tmp)": f32(BIG**2.5),
    "Power(z, 2.0f, y, N)": f32(2**Y),
    "ClampMax(z, x, tmp, 1.0f, N)": np.minimum(x, 1),
    "ClampMin(z, x, 1.0f, N)": np.maximum(x, 1),
    f"Adds(z, x, 0, N), {ALL}, Axpy(z, hy, half(2), tmp, N)": f32(HY * 2 + X),
    "Exp<float, 10>(z, x, tmp, N)": f32(np.exp(X)),
    "Exp<half, 0>(hz, hx, size_t{N})": f16(np.exp(HX)),
    "Exp<float, 0>(z, x, N)": f32(np.exp(X)),
    "Exp<float, 10>(z, x, N)": f32(np.exp(X)),
    "AscendQuant(cz, hx, 8.0f, 1.0f)": quantised(8, 1),
    "AscendQuant(cz, hx, tmp, hy, half(1), 64, N)": quantised(np.tile(hy[:64], 4), 1),
    "AscendQuant(cz, hx, hy, hy[64], 64, 64, N)": quantised(np.tile(hy[:64], 4), np.tile(hy[64:128], 4)),
    "Arange(z, 1.5f, 0.5f, 200)": f32(1.5 + np.arange(200) / 2),
    "ArithProgression<int32_t>(iz, -3, 7, 80)": np.int32(np.arange(80) * 7 - 3),
    _SHAPES.format("3, 16", "1, 16") + "Broadcast<float, 2, 0>(z, x, to, from)": np.tile(x[:16], 3),
    _SHAPES.format("9, 5", "9, 1") + "BroadCast<half, 2, 1>(hz, hx, to, from, tmp)": hx[:9].repeat(5),
    _SHAPES.format("70", "1") + "Broadcast<uint8_t, 1, 0>(bz, bits, to, from)": bits[:1].repeat(70),
    _ROWS + "SoftMax(z, z[N], z[N + 32], x, tmp, SoftMaxTiling())": f32(
        [
            *softmax(X.reshape(4, 64)).flat,
            *(1 / softmax(X.reshape(4, 64)).max(1)).repeat(8),
            *x.reshape(4, 64).max(1).repeat(8),
        ]
    ),
    "SoftMax(hz, hx, SoftMaxTiling(), SoftMaxShapeInfo{8, 32, 8, 32})": f16(softmax(HX.reshape(8, 32))),
    "RmsNorm(z, x, y, tmp, 0.5f, RmsNormTiling{1, 4, 64, 64, 1 / 64.0f, N, 4, 16, 1})": f32(
        X.reshape(4, 64) / np.sqrt((X.reshape(4, 64) ** 2).mean(1, keepdims=True) + 0.5) * Y[:64]
    ),
}

_NUMBERS = {
    "DivCeil(33, 16) + Ceil(32, 16) + ConstCeil(1, 16)": 3 + 2 + 1,
    "AlignUp(33, 16) + CeilDivision(5, 0) + CeilDivision(5, 2)": 48 + 0 + 3,
    "Std::ceil_div(7, 2) + Std::min(4, 9) + Std::max(4, 9) + Std::get<1>(Std::make_tuple(1, 20))": 4 + 4 + 9 + 20,
    "IsSameType<half, half>::value + 2 * IsSameType<half, float>::value + 4 * Std::is_same<int, int>::value": 5,
    "ToFloat(ToBfloat16(257.0f)) + Cast(Cast(515.0f))": 256 + 516,
    "ScalarCast<float, int32_t, RoundMode::CAST_CEIL>(2.25f)": 3,
    "ScalarGetCountOfValue<1>(0b1011) + 100 * ScalarGetSFFValue<0>(0b1011)": 3 + 200,
    "ScalarCountLeadingZero(255) + 100 * CountBitsCntSameAsSignBit(255)": 56 + 5500,
    "[] { uint16_t type, op; return SetStoreAtomicConfig<AtomicDtype::ATOMIC_F16, AtomicOp::ATOMIC_SUM>(),"
    " GetStoreAtomicConfig(type, op), SetStoreAtomicConfig<AtomicDtype::ATOMIC_NONE, AtomicOp::ATOMIC_SUM>(),"
    " type; }()": 2,
    "(SetHcclContext<1>(given + 64), GetHcclContext<1>() - given + GetICachePreloadStatus())": 64,
    "GetSortLen<half>(3) + 100 * GetSortOffset<float>(3)": 12 + 600,
    "GetDataBlockSizeInBytes() + DEFAULT_C0_SIZE + ONE_BLK_SIZE": 96,
    "[] { uint32_t version; return GetArchVersion(version), version; }()": 2201,
    "[] { LocalTensor<float> rest; return PopStackBuffer<float, TPosition::LCM>(rest) && rest.GetSize() > 4096; }()": 1,
}
SCALARS = {f"lz.SetValue(0, {text})": np.int64([value]) for text, value in _NUMBERS.items()}

CASES = REGULAR | REDUCTIONS | SELECTIONS | REARRANGEMENTS | LIBRARY | SCALARS


def source():
    lines, start = [], 0
    for name, values in INPUTS.items():
        kind = C_TYPES[values.dtype.str[1:]]
        lines.append(f"auto {name} = inputs.GetWithOffset<{kind}>(N, {start});")
        start += values.nbytes
    lines += [f"auto {name} = output.Get<{kind}>();" for name, kind in OUTPUTS.items()]
    cases = [f"case {number}: {{ {text}; }} break;" for number, text in enumerate(CASES)]
    newline = "\n"
    return f"""{PRELUDE}constexpr int N = {N};
__global__ __vector__ void run(GM_ADDR given, GM_ADDR result, int which) {{
    TPipe pipe;
    TBuf<> inputs, output, scratch;
    pipe.InitBuffer(inputs, {start}), pipe.InitBuffer(output, {OUTPUT_BYTES}), pipe.InitBuffer(scratch, 16384);
    GlobalTensor<uint8_t> from, to;
    from.SetGlobalBuffer(given), to.SetGlobalBuffer(result);
    {newline.join(lines)}
    auto tmp = scratch.Get<uint8_t>();
    auto t = scratch.Get<float>();
    DataCopy(inputs.Get<uint8_t>(), from, {start}), DataCopy(bz, to, {OUTPUT_BYTES}), {ALL};
    switch (which) {{ {newline.join(cases)} }}
    {ALL}, DataCopy(to, bz, {OUTPUT_BYTES});
}}"""


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    return load_source(tmp_path_factory.mktemp("names"), source(), auto_sync=False)


@pytest.mark.parametrize("text", CASES, ids=lambda text: text[:60])
def test_a_call_gives_numpys_values_and_writes_nothing_else(kernel, text):
    expected, result = np.ravel(CASES[text]), np.zeros(OUTPUT_BYTES, np.uint8)
    given = np.concatenate([values.view(np.uint8) for values in INPUTS.values()])
    with npuemu.Device(check="strict"):
        kernel[1](given, result, list(CASES).index(text))
    actual = result[: expected.nbytes].view(expected.dtype)
    if expected.dtype.kind == "f":
        tolerance = 2**-8 if text.startswith(("Reciprocal", "Rsqrt")) else 2**-10 if expected.itemsize == 2 else 1e-5
        np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=2e-6)
    else:
        np.testing.assert_array_equal(actual, expected)
    assert not result[expected.nbytes :].any()
