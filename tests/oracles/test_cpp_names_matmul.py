"""The Matmul object and the host's tilers from C++, against NumPy."""

import re

import numpy as np
import pytest
from cpp_programs import EXAMPLES, PRELUDE, load_source, run_file, run_source
from matmul_kernels import integers, product, to_nz

import npuemu
from npuemu.asc.lib import host

pytestmark = pytest.mark.oracle

M, N, K = 64, 96, 48
TILING = {"usedCoreNum": 1, "M": M, "N": N, "Ka": K, "Kb": K, "singleCoreM": M, "singleCoreN": N, "singleCoreK": K}
TILING |= {"baseM": 32, "baseN": 32, "baseK": 16, "isBias": 1}
a, b, bias = integers("float16", 2, M, K), integers("float16", 2, K, N, seed=1), integers("float32", N, seed=2)
c, second = (product(a[i], b[i]) for i in range(2))
scales = (0.5 ** (np.arange(N) % 3)).astype(np.float32)
words = scales.view(np.uint32).astype(np.uint64) | np.uint64(1 << 46)  # signed
tiles = np.concatenate([c[top : top + 32, left : left + 32] for left in range(0, N, 32) for top in range(0, M, 32)])


def padded(corner):
    return np.pad(corner, [(0, M - corner.shape[0]), (0, N - corner.shape[1])])


ALL = "PipeBarrier<PIPE_ALL>();"
START = "REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &tiling); if (GetSubBlockIdx()) return;"
PLAIN = f"Matmul<In, In, Out> mm; {START} mm.SetTensorA(a), mm.SetTensorB(b);"
TO_UB = f"Matmul<In, In, OutUb> mm; {START} mm.SetTensorA(a), mm.SetTensorB(b);"
BATCHES = (
    "tiling.ALayoutInfoB = tiling.BLayoutInfoB = tiling.CLayoutInfoB = tiling.BatchNum = 2;"
    "tiling.ALayoutInfoS = tiling.CLayoutInfoS1 = M, tiling.BLayoutInfoS = tiling.CLayoutInfoS2 = N;"
    "tiling.ALayoutInfoD = tiling.BLayoutInfoD = K;"
    "tiling.ALayoutInfoN = tiling.BLayoutInfoN = tiling.CLayoutInfoN = 1;"
    "tiling.ALayoutInfoG = tiling.BLayoutInfoG = tiling.CLayoutInfoG = 1;"
    f"Matmul<Batch<half>, Batch<half>, Batch<float>, Out> mm; {START} mm.SetTensorA(a), mm.SetTensorB(b);"
)
EITHER = {
    "all": (PLAIN + "mm.IterateAll(c), mm.End();", c),
    "bias": (PLAIN + "mm.SetBias(bias), mm.IterateAll(c), mm.ClearBias(), mm.IterateAll(c[M * N]);", [c + bias, c]),
    "tiles in place": (PLAIN + "while (mm.Iterate()) mm.GetTensorC(c); mm.End();", c),
    "offsets": (
        PLAIN + "while (mm.Iterate()) { auto at = mm.GetOffsetC();"
        " mm.GetTensorC(c[(at.col * 2 + at.row) * 1024], 0, true); }",
        tiles,
    ),
    "tail": (PLAIN + "mm.SetTail(20, 40), mm.IterateAll(c);", padded(c[:20, :40])),
    "shapes": (
        PLAIN + "mm.SetOrgShape(M, N, K, K, 16), mm.SetSingleShape(M, 16, 32), mm.IterateAll(c);",
        product(a[0, :, :32], b[0, :32, :16]),
    ),
    "a scalar": (PLAIN + "mm.SetHF32(), mm.SetTensorB(half(2)), mm.IterateAll(c);", product(a[0], b[0] * 0 + 2)),
    "quantised": (
        f"Matmul<In, In, MatmulType<TPosition::GM, CubeFormat::ND, int8_t>> mm; {START} GlobalTensor<int8_t> small;"
        "small.SetGlobalBuffer((int8_t*)z), mm.SetTensorA(a), mm.SetTensorB(b);"
        "mm.SetQuantScalar(1ull << 46 | 0x3E800000), mm.IterateAll(small);",  # signed, by 1/4
        np.rint(c / 4).clip(-128, 127).astype(np.int8),
    ),
    "a scale for each column": (
        f"Matmul<In, In, MatmulType<TPosition::GM, CubeFormat::ND, int8_t>> mm; {START} GlobalTensor<int8_t> small;"
        "GlobalTensor<uint64_t> words; small.SetGlobalBuffer((int8_t*)z), words.SetGlobalBuffer((uint64_t*)(row + N));"
        "mm.SetTensorA(a), mm.SetTensorB(b), mm.SetQuantVector(words), mm.IterateAll(small);",
        np.rint(c * scales).clip(-128, 127).astype(np.int8),
    ),
    "atomic": (PLAIN + "mm.IterateAll(c), mm.IterateAll(c, 1);", 2 * c),
    "partial sums": (
        PLAIN + "mm.SetTail(32, 32);"
        "for (int i = 0; i < 2; ++i) mm.SetTensorA(a[i * M * K]), mm.SetTensorB(b[i * K * N]), mm.Iterate(i > 0);"
        "mm.GetTensorC(c), mm.End();",
        padded((c + second)[:32, :32]),
    ),
    "transposed": (
        f"Matmul<In, MatmulType<TPosition::GM, CubeFormat::ND, half, true>, Out, Out, CFG_MDL> mm; {START}"
        "mm.SetTensorA(a), mm.SetTensorB(b, true), mm.IterateAll(c);",
        product(a[0], b[0].reshape(N, K).T),
    ),
    "two objects": (
        "Matmul<In, In, Out> mm, other; REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &tiling, other, &tiling);"
        "if (GetSubBlockIdx()) return; mm.SetTensorA(a), mm.SetTensorB(b), other.SetTensorA(a[M * K]);"
        "other.SetTensorB(b[K * N]), mm.IterateAll(c), mm.End(), other.IterateAll(c[M * N]), other.End();",
        [c, second],
    ),
    "late Init": (
        "Matmul<In, In, Out> mm; REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm); if (GetSubBlockIdx()) return;"
        "mm.Init(&tiling), mm.SetTensorA(a), mm.SetTensorB(b), mm.IterateAll(c);",
        c,
    ),
    "callbacks": (
        f"Matmul<In, In, Out, Out, CFG_NORM, MatmulCallBackFunc<Rectify, LoadA, LoadB>> mm; {START}"
        "mm.SetUserDefInfo(K), mm.SetSelfDefineData(reinterpret_cast<uint64_t>(y + K * N));"
        "mm.SetTensorA(a), mm.SetTensorB(b), mm.IterateAll(c);"
        "mm.SetTensorA(a[M * K]); while (mm.Iterate()) mm.GetTensorC(c[M * N]); mm.End();",
        [product(a[0], b[1]).clip(0), second.clip(0)],
    ),
    "callbacks on the second object": (
        "Matmul<In, In, Out> mm; Matmul<In, In, Out, Out, CFG_MDL, MatmulCallBackFunc<Rectify>> other;"
        "REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &tiling, other, &tiling); if (GetSubBlockIdx()) return;"
        "mm.SetTensorA(a), mm.SetTensorB(b), other.SetTensorA(a), other.SetTensorB(b);"
        "mm.IterateAll(c), mm.End(), other.IterateAll(c[M * N]), other.End();",
        [c, c.clip(0)],
    ),
    "A in TSCM": (
        f"Matmul<InL1, In, Out> mm; {START} TSCM<TPosition::GM> queue; pipe.InitBuffer(queue, 1, M * K * 2);"
        "for (int i = 0; i < 2; ++i) { auto left = queue.AllocTensor<half>();"
        " DataCopy(left, a[i * M * K], Nd2NzParams(1, M, K, 0, K, M, 1, 0));"
        " queue.EnQue(left), left = queue.DeQue<half>(); assert(left.GetPosition() == int(TPosition::TSCM));"
        " mm.SetTensorA(left), mm.SetTensorB(b), mm.IterateAll(c[i * M * N]), mm.End(), queue.FreeTensor(left); }",
        [c, product(a[1], b[0])],
    ),
    "static tiling": (
        "Matmul<In, In, Out, Out, STATIC, MatmulCallBackFunc<nullptr, nullptr, nullptr>> mm;"
        "REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, (TCubeTiling*)nullptr); if (GetSubBlockIdx()) return;"
        "mm.SetTensorA(a), mm.SetTensorB(b); int n = 0; while (mm.Iterate()) mm.GetTensorC(c), ++n; assert(n == 3);",
        c,
    ),
}
SERVED = EITHER | {
    "to UB": (TO_UB + f"mm.IterateAll(ub), {ALL} DataCopy(c, ub, M * N);", c),
    "asynchronous tiles": (
        TO_UB + "mm.SetWorkspace(c[M * N]), mm.Iterate<false>();"
        f"for (int i = 0; i < 6; ++i) mm.GetTensorC<false>(ub[i * 1024]); {ALL} DataCopy(c, ub, M * N);",
        [tiles, tiles],
    ),
    "parked tiles": (
        TO_UB + "mm.SetWorkspace(c[M * N]);"
        "for (int i = 0; mm.Iterate<false>(); ++i) DataCopy(ub[i * 1024], mm.GetTensorC<false>(), 1024);"
        f"{ALL} DataCopy(c, ub, M * N);",
        [tiles, tiles],
    ),
    "waited for": (
        PLAIN + "mm.IterateAll<false>(c, 0, false, true), mm.WaitIterateAll();"
        f"DataCopy(ub, c, M * N); {ALL} DataCopy(c[M * N], ub, M * N);",
        [c, c],
    ),
    "batch": (BATCHES + "mm.IterateBatch(c, 2, 2, false);", [c, second]),
    "batches": (
        BATCHES.replace("Out> mm", "Out, LOOPING> mm")
        + "mm.SetWorkspace(c), mm.IterateNBatch<false, true>(2, 1, 1, false), mm.WaitIterateBatch();",
        [c, second],
    ),
    "batches fetched": (
        BATCHES.replace("Batch<float>, Out> mm", "BatchUb, Out, LOOPING> mm")
        + "mm.SetWorkspace(c), mm.IterateNBatch<false>(2, 1, 1, false), mm.GetBatchTensorC<false>(ub, 1, 1);"
        f"auto parked = mm.GetBatchTensorC<false>(1, 1); assert(parked.GetPhyAddr() == z + M * N); {ALL}"
        "DataCopy(parked, ub, M * N);",
        [c, c],
    ),
    "a tile fetched early": (
        TO_UB + "mm.SetWorkspace(z + M * N, 0), mm.Iterate<false>(), mm.AsyncGetTensorC(ub), mm.WaitGetTensorC();"
        f"{ALL} DataCopy(c, ub, 1024);",
        [*tiles[:32].flat, *[0] * (M * N - 1024), *tiles.flat],
    ),
    "A from UB": (
        f"Matmul<MatmulType<TPosition::VECOUT, CubeFormat::ND, half>, In, Out> mm; {START}"
        f"auto left = ub.ReinterpretCast<half>(); DataCopy(left, a, M * K); {ALL}"
        "mm.SetTensorA(left), mm.SetTensorB(b), mm.IterateAll(c);",
        c,
    ),
    "B from UB to TSCM": (
        f"Matmul<In, InL1, Out> mm; {START} TSCM<TPosition::VECOUT> queue; pipe.InitBuffer(queue, 1, K * N * 2);"
        "auto doubled = ub.ReinterpretCast<half>(), right = queue.AllocTensor<half>();"
        f"DataCopy(doubled, b, K * N); {ALL}"
        "Muls(doubled, doubled, half(2), K * N), DataCopy(right, doubled, Nd2NzParams(1, K, N, 0, N, K, 1, 0));"
        "queue.EnQue(right), right = queue.DeQue<half>();"
        "mm.SetTensorA(a), mm.SetTensorB(right), mm.IterateAll(c), mm.End(), queue.FreeTensor(right);",
        2 * c,
    ),
    "MatmulImpl": (
        "if ASCEND_IS_AIC { MatmulImpl<In, In, Out> mm; mm.SetSubBlockIdx(0), mm.Init(&tiling, &pipe);"
        "mm.SetTensorA(a), mm.SetTensorB(b), mm.IterateAll(c), mm.End(); }",
        c,
    ),
}
DIRECT = EITHER | {
    "batch": (BATCHES + "mm.SetBatchNum(2, 2), mm.IterateBatch(c, false, 0, false);", [c, second]),
    "the Fixpipe buffer": (
        "TQue<TPosition::C2PIPE2GM, 1> queue; TBuf<TPosition::C1> l1; TBuf<TPosition::CO1> l0c;"
        "pipe.InitBuffer(queue, 1, N * 8), pipe.InitBuffer(l1, N * 8), pipe.InitBuffer(l0c, M * N * 4);"
        "tiling.baseM = M, tiling.baseN = N; auto sums = l0c.Get<float>();"
        f"{PLAIN} mm.Iterate(false, sums), mm.End(); GlobalTensor<uint64_t> words; GlobalTensor<int8_t> small;"
        "small.SetGlobalBuffer((int8_t*)z), words.SetGlobalBuffer((uint64_t*)(row + N));"
        f"auto scales = queue.AllocTensor<uint64_t>(); DataCopy(l1.Get<uint64_t>(), words, N); {ALL}"
        "DataCopy(scales, l1.Get<uint64_t>(), DataCopyParams(1, N * 8 / 128, 0, 0));"
        "SetFixPipeConfig(LocalTensor<uint64_t>(), scales), PipeBarrier<PIPE_FIX>(), SetFixpipeNz2ndFlag(1, 0, 0);"
        "DataCopy(small, sums, DataCopyCO12DstParams(N, M, N, M, VQF322B8_PRE, 1, false, true));"
        "queue.FreeTensor(scales);",
        np.rint(c * scales).clip(0, 127).astype(np.int8),
    ),
}
REFUSED = {
    "with callbacks": BATCHES.replace("Out> mm", "Out, CFG_NORM, MatmulCallBackFunc<Rectify>> mm")
    + "mm.IterateBatch(c, 2, 2, false);",
    "TSCM with a mask": "TSCM<TPosition::GM, 1, 4> queue; pipe.InitBuffer(queue, 1, 512);",
    "CubeFormat::ND_ALIGN": "Matmul<In, In, MatmulType<TPosition::GM, CubeFormat::ND_ALIGN, float>> mm;" + START,
    "int4": "using Int4 = MatmulType<TPosition::GM, CubeFormat::ND, int4b_t>; Matmul<Int4, Int4, Out> mm;" + START,
    "setRelu": "SetFixPipeConfig<float, true>(ub);",
}
CALLBACKS = """
using Bytes = const LocalTensor<int8_t>&;
__aicore__ void Load(Bytes l1, const __gm__ void* first, int offset, uint16_t rows, uint16_t columns, uint16_t pitch) {
    assert(g_coreType == AIC);
    GlobalTensor<half> matrix;
    matrix.SetGlobalBuffer((__gm__ half*)first);
    DataCopy(l1.ReinterpretCast<half>(), matrix[offset], Nd2NzParams(1, rows, columns, 0, pitch, rows, 1, 0));
}
__aicore__ void LoadA(Bytes l1, const __gm__ void* gm, int row, int col, int m, int k, uint64_t pitch, uint64_t) {
    Load(l1, gm, row * 32 * pitch + col * 16, m, k, pitch);
}
__aicore__ void LoadB(Bytes l1, const __gm__ void*, int row, int col, int k, int n, uint64_t, uint64_t other) {
    Load(l1, (__gm__ void*)other, row * 16 * N + col * 32, k, n, N);
}
__aicore__ void Rectify(const __gm__ void* gm, Bytes l0c, const void* given, uint64_t, uint64_t) {
    auto& tile = *static_cast<const DataCopyOutParams*>(given);
    GlobalTensor<float> out;
    out.SetGlobalBuffer((__gm__ float*)gm);
    FixpipeParamsV220 params(tile.oriNSize, tile.burstLen / 2, 32, tile.dstStride, true);
    params.unitFlag = tile.enUnitFlag ? 3 : 0;
    assert(tile.cBurstNum == 2 && tile.curM < 2 && tile.curN < 3);
    Fixpipe(out, l0c.ReinterpretCast<float>(), params);
}"""


def source(bodies, is_direct):
    cases = "\n".join(f"case {number}: {{ {body} }} break;" for number, body in enumerate(bodies))
    return f"""{PRELUDE}{"#define ASCENDC_CUBE_ONLY" * is_direct}
#include "lib/matmul_intf.h"
constexpr int M = {M}, N = {N}, K = {K};
using In = matmul::MatmulType<TPosition::GM, CubeFormat::ND, half>;
using InL1 = MatmulType<TPosition::TSCM, CubeFormat::NZ, half>;
using Out = MatmulType<TPosition::GM, CubeFormat::ND, float>;
using OutUb = MatmulType<TPosition::VECIN, CubeFormat::ND, float>;
template <class T> using Batch = MatmulType<TPosition::GM, CubeFormat::ND, T, false, LayoutMode::NORMAL>;
using BatchUb = MatmulType<TPosition::VECIN, CubeFormat::ND, float, false, LayoutMode::NORMAL>;
constexpr MatmulConfig CONFIG = GetMMConfig<MatmulConfigMode::CONFIG_MDL>(MatmulShapeParams{{M, N, K, 64, 32, 16}});
constexpr MatmulConfig LOOPING = GetNormalConfig(false, true);
constexpr MatmulApiStaticTiling STATIC = GetMatmulApiTiling<In, In, Out, Out>(CONFIG);
static_assert(STATIC.baseN == 32 && STATIC.cfg.doMultiDataLoad && !GetMDLConfig().enUnitFlag);
static_assert(GetNormalConfig().batchMode == BatchMode::BATCH_LESS_THAN_L1 && sizeof(optiling::TCubeTiling) == 200);
{CALLBACKS}
__global__ {"__cube__" if is_direct else "__mix__(1, 2)"} void run(__gm__ half* x, __gm__ half* y, __gm__ float* row,
        __gm__ float* z, {"" if is_direct else "__kfc_workspace__"} GM_ADDR space, TCubeTiling tiling, int which) {{
    TPipe pipe;
    GlobalTensor<half> a, b;
    GlobalTensor<float> bias, c;
    a.SetGlobalBuffer(x), b.SetGlobalBuffer(y), bias.SetGlobalBuffer(row), c.SetGlobalBuffer(z);
    LocalTensor<float> ub(TPosition::VECIN, 0, M * N);
    switch (which) {{ {cases} }}
}}"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    bodies = [body for body, _ in SERVED.values()] + [*REFUSED.values()]
    return load_source(tmp_path_factory.mktemp("served"), source(bodies, False))


@pytest.fixture(scope="module")
def direct(tmp_path_factory):
    return load_source(tmp_path_factory.mktemp("direct"), source([body for body, _ in DIRECT.values()], True))


def launched(kernel, number):
    result = np.zeros(2 * M * N, np.float32)
    with npuemu.Device(check="strict"):
        kernel[1](a, b, np.append(bias, words.view(np.float32)), result, npuemu.workspace(1 << 20), TILING, number)
    return result


def check(kernel, cases, name):
    expected, result = np.ravel(cases[name][1]), launched(kernel, list(cases).index(name))
    result = result.view(np.int8) if expected.dtype == np.int8 else result
    np.testing.assert_array_equal(result, np.pad(expected, (0, result.size - expected.size)))


@pytest.mark.parametrize("name", SERVED)
def test_a_matmul_that_the_cube_core_serves(served, name):
    check(served, SERVED, name)


@pytest.mark.parametrize("name", DIRECT)
def test_a_cube_only_matmul(direct, name):
    check(direct, DIRECT, name)


@pytest.mark.parametrize("name", REFUSED)
def test_a_gap_is_refused_by_name(served, name):
    with pytest.raises(npuemu.UnsupportedError, match=f"npuemu does not emulate.*{name}"):
        launched(served, len(SERVED) + list(REFUSED).index(name))


SPARSE = f"""{PRELUDE}#define ASCENDC_CUBE_ONLY
#include "lib/matmul_intf.h"
__global__ __cube__ void run(__gm__ int8_t* x, __gm__ int8_t* y, GM_ADDR codes, __gm__ int* z, TCubeTiling tiling) {{
    TPipe pipe;
    GlobalTensor<int8_t> a, b;
    GlobalTensor<uint8_t> index;
    GlobalTensor<int32_t> c;
    a.SetGlobalBuffer(x), b.SetGlobalBuffer(y), index.SetGlobalBuffer(codes), c.SetGlobalBuffer(z);
    using Weights = SparseMatmulType<TPosition::GM, TPosition::GM, CubeFormat::ND, int8_t, true>;
    using Sums = MatmulType<TPosition::GM, CubeFormat::ND, int32_t>;
    Matmul<MatmulType<TPosition::GM, CubeFormat::ND, int8_t>, Weights, Sums, Sums, CFG_MDL> mm;
    REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), mm, &tiling);
    mm.SetTensorA(a), mm.SetTensorB(b, true), mm.SetSparseIndex(index), mm.IterateAll(c), mm.End();
}}"""


def test_sparse_weights(tmp_path):
    k, random = 128, np.random.default_rng(0)
    first = random.integers(0, 3, (N, k // 4))
    places = np.stack([first, random.integers(first + 1, 4)], -1)
    left, kept, dense = integers("int8", M, k), integers("int8", N, k // 4, 2), np.zeros((N, k // 4, 4))
    np.put_along_axis(dense, places, kept, -1)
    index = to_nz(((places - [0, 1]).reshape(N, -1, 4) << [0, 2, 4, 6]).sum(-1).astype(np.uint8), 8)
    result, tiling = np.zeros((M, N), np.int32), TILING | {"Ka": k, "Kb": k, "singleCoreK": k, "baseK": 64}
    with npuemu.Device(check="strict"):
        load_source(tmp_path, SPARSE)[1](left, kept, index, result, tiling)
    np.testing.assert_array_equal(result, product(left, dense.reshape(N, k).T))


def test_the_example(tmp_path, capfd):
    run = run_file(tmp_path, EXAMPLES / "matmul_object.asc", "--check", "strict")
    assert (run.status, run.findings) == (0, [])
    assert "65536 of 65536 values are right" in capfd.readouterr().out


HOST = """#include "tiling/tiling_api.h"
using namespace matmul_tiling;
using platform_ascendc::CoreMemType;
#define SHOW(...) printf("%s = %ld\\n", #__VA_ARGS__, static_cast<long>(__VA_ARGS__))
int main() {
    auto& chip = *platform_ascendc::PlatformAscendCManager::GetInstance();
    uint64_t ub, l2;
    chip.GetCoreMemSize(CoreMemType::UB, ub), chip.GetCoreMemSize(CoreMemType::L2, l2);
    SHOW(ub), SHOW(l2), SHOW(chip.GetCoreNumAic()), SHOW(chip.GetCoreNumAiv()), SHOW(chip.CalcTschBlockDim(5, 20, 40));
    SHOW(chip.GetLibApiWorkSpaceSize()), SHOW(chip.GetSocVersion() == platform_ascendc::SocVersion::ASCEND910B);

    MultiCoreMatmulTiling tiler;
    optiling::TCubeTiling tiling;
    int32_t m = 0, n, k, early = tiler.GetSingleShape(m, n, k), unsized = tiler.GetTiling(tiling);
    SHOW(early), SHOW(unsized), SHOW(tiler.SetFixSplit(17));
    tiler.SetDim(6), tiler.SetBType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT16, true), tiler.SetBias(true);
    tiler.SetOrgShape(500, 700, 300), tiler.SetShape(500, 700, 300), tiler.SetFixSplit(-1, 64);
    SHOW(tiler.GetTiling(tiling)), tiler.GetSingleShape(m, n, k);
    SHOW(m == tiling.get_singleCoreM()), SHOW(tiler.GetBaseN());
    BatchMatmulTiling batches(chip);
    TCubeTiling plain;
    int32_t dims[5];
    batches.SetShape(32, 32, 32), batches.SetBatchInfoForNormal(1, 4, 32, 32, 32), batches.SetMatmulConfigParams(0);
    batches.GetTiling(plain), SHOW(plain.BatchNum), SHOW(batches.GetCoreNum(*dims, dims[1], dims[2], dims[3], dims[4]));
    auto fresh = [] { MultiCoreMatmulTiling t; return t.SetDim(8), t.SetShape(512, 512, 512), t; };
    auto solved = [&](MultiCoreMatmulTiling& t) { assert(t.GetTiling(plain) == 0); return plain; };
    auto t = fresh();
    t.SetSplitRange(32, 48, 16, 32, 48, 16), t.SetTraverse(MatrixTraverse::FIRSTN), solved(t);
    SHOW(t.GetBaseM()), SHOW(plain.baseN), SHOW(t.GetBaseK()), SHOW(plain.iterateOrder);
    t = fresh(), t.SetSingleShape(64, 512, 512), solved(t), t.GetCoreNum(*dims, dims[1], dims[2]);
    SHOW(dims[0]), SHOW(dims[1]), SHOW(dims[2]);
    t = fresh(), t.SetSingleRange(128, 256, -1, 128, 256, -1), SHOW(solved(t).singleCoreM), SHOW(plain.singleCoreN);
    t = fresh(), t.SetAlignSplit(160, 96, -1), SHOW(solved(t).singleCoreM % 160 && plain.singleCoreM != 512);
    t = fresh(), t.SetShape(16, 16, 4096), t.SetSplitK(true), SHOW(solved(t).singleCoreK < 4096);
    t = fresh(), t.SetBufferSpace(-1, 1024), SHOW(solved(t).baseM * plain.baseN);
    t = fresh(), t.SetOrgShape(512, 512, 600, 700), SHOW(solved(t).Ka), SHOW(plain.Kb);
    t = fresh(), t.SetAType(TPosition::TSCM, CubeFormat::NZ, DataType::DT_INT8), SHOW(t.GetTiling(plain));
    t.SetBType(TPosition::GM, CubeFormat::ND, DataType::DT_INT8, true), t.SetSparse(true);
    t.SetCType(TPosition::GM, CubeFormat::ND, DataType::DT_FLOAT16), t.SetDequantType(DequantType::TENSOR);
    SHOW(t.SetBiasType(TPosition::GM, CubeFormat::ND, DataType::DT_INT32)), SHOW(solved(t).baseK % 64);
    SHOW(t.SetMadType(MatrixMadType::MXMODE)), SHOW(t.SetDoubleBuffer(true, true, false, false));
    t = fresh(), t.SetALayout(2, 512, 3, 1, 512), t.SetBLayout(2, 512, 3, 4, 512), t.SetCLayout(2, 512, 3, 4, 512);
    t.SetBatchNum(12), SHOW(solved(t).ALayoutInfoN), SHOW(plain.BLayoutInfoG), SHOW(plain.CLayoutInfoB);
    int32_t words[50];
    tiling.SaveToBuffer(words, tiling.GetDataSize());
    printf("words"); for (int32_t word : words) printf(" %d", word); puts("");
}"""


def test_the_platform_and_a_tiler(tmp_path, capfd):
    assert run_source(tmp_path, HOST, "--chip", "Ascend910B3").status == 0
    output = capfd.readouterr().out
    assert [int(value) for value in re.findall(r" = (-?\d+)$", output, re.M)] == [
        *(192 << 10, 192 << 20, 20, 40, 3, 16 << 20, 1),
        *(-1, -1, -1, 0, 1, 64, 4, 0),
        *(32, 48, 16, 1, 8, 8, 1, 128, 256, 0, 1, 256, 600, 700, -1, 0, 0, -1, 0, 3, 4, 2),
    ]
    tiler, tiling = host.MultiCoreMatmulTiling(host.get_ascendc_platform()), npuemu.asc.adv.TCubeTiling()
    tiler.set_dim(6)
    tiler.set_b_type(host.TPosition.GM, host.CubeFormat.ND, host.DataType.DT_FLOAT16, True)
    tiler.enable_bias(True)
    tiler.set_org_shape(500, 700, 300)
    tiler.set_fix_split(-1, 64)
    tiler.get_tiling(tiling)
    words = re.search(r"^words (.*)", output, re.M)[1].split()
    assert np.int32(words).tobytes() == tiling.pack() + bytes(4)
