"""Each header call reaches the right instruction with its arguments in the right places."""

import re

import numpy as np
import pytest
from cpp_programs import PRELUDE, load_source

from npuemu.cpp.rewrite import INCLUDE

pytestmark = pytest.mark.oracle


def relu(x):
    return np.maximum(x, 0)


# For each row of the table: the types of the sources and of dst, and dst from its old value, the sources and 3.
FAMILIES = {
    "Add": ("f4 f4", lambda d, a, b: a + b),
    "Sub": ("f4 f4", lambda d, a, b: a - b),
    "Mul": ("f4 f4", lambda d, a, b: a * b),
    "Div": ("f4 f4", lambda d, a, b: a / b),
    "Max": ("f4 f4", lambda d, a, b: np.maximum(a, b)),
    "Min": ("f4 f4", lambda d, a, b: np.minimum(a, b)),
    "And": ("i2 i2", lambda d, a, b: a & b),
    "Or": ("i2 i2", lambda d, a, b: a | b),
    "AddRelu": ("f4 f4", lambda d, a, b: relu(a + b)),
    "SubRelu": ("f4 f4", lambda d, a, b: relu(a - b)),
    "FusedMulAdd": ("f4 f4", lambda d, a, b: a * d + b),
    "FusedMulAddRelu": ("f4 f4", lambda d, a, b: relu(a * d + b)),
    "MulAddRelu": ("f4 f4", lambda d, a, b: relu(a * d + b)),
    "AddReluCast": ("f4 f2", lambda d, a, b: relu(a + b)),
    "SubReluCast": ("f4 f2", lambda d, a, b: relu(a - b)),
    "MulCast": ("f2 i1", lambda d, a, b: a * b),
    "MulAddDst": ("f2 f4", lambda d, a, b: d + a * b),
    "Adds": ("f2 f2", lambda d, a, b: a + 3),
    "Muls": ("f2 f2", lambda d, a, b: a * 3),
    "Maxs": ("f2 f2", lambda d, a, b: np.maximum(a, 3)),
    "Mins": ("f2 f2", lambda d, a, b: np.minimum(a, 3)),
    "LeakyRelu": ("f2 f2", lambda d, a, b: np.where(a < 0, 3 * a, a)),
    "ShiftLeft": ("i2 i2", lambda d, a, b: a << 3),
    "ShiftRight": ("i2 i2", lambda d, a, b: a >> 3),
    "Abs": ("f4 f4", lambda d, a, b: abs(a)),
    "Relu": ("f4 f4", lambda d, a, b: relu(a)),
    "Not": ("i2 i2", lambda d, a, b: ~a),
    "Reciprocal": ("f4 f4", lambda d, a, b: 1 / a),
    "Rsqrt": ("f4 f4", lambda d, a, b: a**-0.5),
    "Sqrt": ("f4 f4", lambda d, a, b: a**0.5),
    "Exp": ("f4 f4", lambda d, a, b: np.exp(a)),
    "Ln": ("f4 f4", lambda d, a, b: np.log(a)),
}
ROWS = re.findall(r"^NPUEMU_(\w+)\((\w+),", (INCLUDE / "npuemu" / "families.def").read_text(), re.M)
C_TYPES = {"f4": "float", "f2": "half", "i2": "int16_t", "i1": "int8_t"}
SHARED = """
template <class T> GlobalTensor<T> gm(GM_ADDR at) { GlobalTensor<T> t; t.SetGlobalBuffer((T*)at); return t; }
template <class T> LocalTensor<T> loaded(TPosition position, uint32_t address, GM_ADDR at, uint32_t count) {
    LocalTensor<T> tensor(position, address, count);
    DataCopy(tensor, gm<T>(at), count);
    PipeBarrier<PIPE_ALL>();
    return tensor;
}
"""


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    cases = []
    for number, (family, name) in enumerate(ROWS):
        source, target = (C_TYPES[code] for code in FAMILIES[name][0].split())
        operands = {"WITH_SCALAR": "a, 3", "UNARY": "a"}.get(family, "a, b")
        cases.append(f"""if (row == {number}) {{
            auto a = loaded<{source}>(TPosition::VECIN, 0, x, 64), b = loaded<{source}>(TPosition::VECIN, 256, y, 64);
            auto d = loaded<{target}>(TPosition::VECOUT, 512, z, 64);
            byMask ? {name}(d, {operands}, 50, 1, {{}}) : {name}(d, {operands}, 50);
            PipeBarrier<PIPE_ALL>();
            DataCopy(gm<{target}>(z), d, 64);
        }}""")
    kernel = f"__global__ void k(GM_ADDR x, GM_ADDR y, GM_ADDR z, int row, bool byMask) {{ {''.join(cases)} }}"
    return load_source(tmp_path_factory.mktemp("families"), PRELUDE + SHARED + kernel)


@pytest.mark.parametrize("by_mask", [False, True])
@pytest.mark.parametrize("row", range(len(ROWS)), ids=[name for _, name in ROWS])
def test_a_row_of_the_table(families, row, by_mask):
    types, formula = FAMILIES[ROWS[row][1]]
    source, target = types.split()
    a, b, d = np.random.default_rng(row).choice([-9, -4, -1, 2, 5, 11], (3, 64))
    a, b, d = a.astype(source), b.astype(source), d.astype(target)
    expected = d.copy()
    with np.errstate(all="ignore"):
        expected[:50] = formula(d, a, b)[:50]
    families[1](a, b, d, row, by_mask)
    np.testing.assert_allclose(d, expected, rtol=1e-6)


OTHERS = """
template <HardEvent event> void order() { SetFlag<event>(0); WaitFlag<event>(0); }
constexpr IsResetLoad3dConfig FROM_REGISTERS{false, false};

// The product of a 3 x 3 convolution's 16 x 144 matrix and a constant one, plus a bias, with ReLU, as half.
void convolve(GM_ADDR x, GM_ADDR y, GM_ADDR z, bool fromRegisters) {
    auto image = loaded<half>(TPosition::A1, 0, x, 256);
    auto bias = loaded<float>(TPosition::C1, 512, y, 16);
    LocalTensor<half> a(TPosition::A2, 0, 16 * 144), b(TPosition::B2, 0, 144 * 16);
    LocalTensor<float> table(TPosition::C2, 0, 16), c(TPosition::CO1, 0, 256);
    uint8_t pads[4] = {2, 0, 1, 1}, none[4] = {};
    if (fromRegisters) {
        SetFmatrix(4, 4, pads, FmatrixMode::FMATRIX_LEFT);
        SetLoadDataPaddingValue(half(1));
        LoadData<half, FROM_REGISTERS>(a, image, {none, 0, 0, 16, 144, 16, 0, 0, 1, 1, 3, 3, 1, 1, false, false, 0});
    } else {
        LoadData(a, image, LoadData3DParamsV2<half>(pads, 4, 4, 16, 144, 16, 0, 0, 1, 1, 3, 3, 1, 1, false, false, 1));
    }
    Fill(b, {1, 9, 0, 2});
    DataCopy(table, bias, {1, 1, 0, 0});
    order<HardEvent::MTE1_M>();
    MmadParams product;
    product.m = product.n = 16, product.k = 144, product.cmatrixInitVal = false;
    Mmad(c, a, b, table, product);
    order<HardEvent::M_FIX>();
    FixpipeParamsV220 out(16, 16, 16, 16, true);
    out.quantPre = QuantMode_t::F322F16;
    Fixpipe(gm<half>(z), c, out);
}

// Through a pool's in-place queue: every other block of x, then casts to bfloat16 and back, and z += 2 * that.
void queued(GM_ADDR x, GM_ADDR z) {
    TPipe pipe;
    TBufPool<TPosition::VECCALC> pool;
    TQue<TPosition::VECIN, 0> queue;
    TBuf<TPosition::VECCALC> scratch;
    pipe.InitBufPool(pool, 1024);
    pool.InitBuffer(queue, 1, 256);
    pool.InitBuffer(scratch, 512);
    LocalTensor<float> in, sum = scratch.GetWithOffset<float>(64, 256);
    GlobalTensor<float> source = gm<float>(x);
    source.SetL2CacheHint(CacheMode::CACHE_MODE_DISABLE);
    DataCopyParams bursts;
    bursts.blockCount = 8, bursts.blockLen = 1, bursts.srcGap = 1;
    queue.AllocTensor(in);
    DataCopy(in, source, bursts);
    queue.EnQue(in);
    queue.DeQue(in);
    Cast(scratch.Get<bfloat16_t>(), in, RoundMode::CAST_RINT, 64);
    Cast(in, scratch.Get<bfloat16_t>(), RoundMode::CAST_NONE, 64);
    Duplicate(sum, 0.0f, 64, 1, 1, 8);
    Axpy(sum, in, 2.0f, 64);
    queue.FreeTensor(in);
    PipeBarrier<PIPE_ALL>();
    SetAtomicAdd<float>();
    DataCopy(gm<float>(z), sum, 64);
    DisableDmaAtomic();
}

// Three elements of x, with one 7 before them and four after.
void padded(GM_ADDR x, GM_ADDR z, bool fromRegister) {
    LocalTensor<float> row(TPosition::VECIN, 0, 8);
    SetPadValue(fromRegister ? 7.0f : 0.0f);
    DataCopyPad(row, gm<float>(x), {1, 12, 0, 0, 0}, {!fromRegister, 1, 4, fromRegister ? 0.0f : 7.0f});
    pipe_barrier(PIPE_ALL);
    DataCopyPad(gm<float>(z), row, {1, 32, 0, 0});
}

__global__ __mix__(1, 1) void k(GM_ADDR x, GM_ADDR y, GM_ADDR z, int which, bool variant) {
    if (which == 0 && ASCEND_IS_AIC) convolve(x, y, z, variant);
    if (which == 1 && ASCEND_IS_AIV) queued(x, z);
    if (which == 2 && ASCEND_IS_AIV) padded(x, z, variant);
}
"""


@pytest.fixture(scope="module")
def others(tmp_path_factory):
    return load_source(tmp_path_factory.mktemp("others"), PRELUDE + SHARED + OTHERS)


@pytest.mark.parametrize("from_registers", [False, True])
def test_a_convolution_on_the_cube(others, from_registers):
    image = np.random.default_rng(0).integers(-3, 3, (4, 4, 16)).astype(np.float16)
    bias, z = np.arange(16, dtype=np.float32) * 9, np.zeros((16, 16), np.float16)
    assert others[1](image, bias, z, 0, from_registers).findings == []
    framed = np.pad(image.astype(float), ((1, 1), (2, 0), (0, 0)), constant_values=1)
    sums = [framed[h : h + 3, w : w + 3].sum() for h in range(4) for w in range(4)]
    assert np.array_equal(z, relu(2 * np.array(sums)[:, None] + bias))


def test_pools_in_place_queues_casts_and_atomics(others):
    import ml_dtypes

    x, z = np.random.default_rng(0).normal(size=(8, 16)).astype(np.float32), np.ones((8, 8), np.float32)
    assert others[1](x, None, z, 1, False).findings == []
    assert np.array_equal(z, 1 + 2 * x[:, :8].astype(ml_dtypes.bfloat16).astype(np.float32))


@pytest.mark.parametrize("from_register", [False, True])
def test_padding(others, from_register):
    z = np.zeros(8, np.float32)
    assert others[1](np.array([1, 2, 3], np.float32), None, z, 2, from_register).findings == []
    assert z.tolist() == [7, 1, 2, 3, 7, 7, 7, 7]
