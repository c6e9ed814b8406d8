"""The names that real sources use most all compile, and the calls that need more than one tensor in UB work."""

import numpy as np
import pytest
from cpp_programs import PRELUDE, line_of, load_source, run_source

import npuemu

pytestmark = pytest.mark.oracle

# By a count over the vendor's examples and operators: those that half of them need, and any used three times.
NAMES = """
    GlobalTensor LocalTensor DataCopy TPosition TPipe half GetBlockIdx PipeBarrier TQue HardEvent SetFlag WaitFlag
    InitSocState TBuf QuePosition CubeFormat Matmul MatmulType TCubeTiling GetSysWorkSpacePtr REGIST_MATMUL_OBJ Add
    Duplicate Hardware LocalMemAllocator GM_ADDR Cast RoundMode Muls GET_TILING_DATA DataCopyPad MatmulConfig
    Fixpipe FixpipeParamsV220 GetBlockNum LoadData Nd2NzParams TILING_KEY_IS Adds DataCopyExtParams Mmad MmadParams
    GetTPipePtr LoadData2DParams SyncAll bfloat16_t DataCopyPadExtParams GetUserWorkspace event_t DataCopyParams
    Mins Mul QuantMode_t Sub GetMDLConfig GetSubBlockIdx ArithProgression Maxs ASCEND_IS_AIV printf
    GET_TILING_DATA_WITH_STRUCT Floor IsSameType ASCEND_IS_AIC CrossCoreSetFlag CrossCoreWaitFlag LeakyRelu
    CFG_ROW_MAJOR Ceil Gather LayoutMode LoadData3DParamsV2 BroadCast ONE_BLK_SIZE int4b_t Axpy CFG_NZ Fill
    LoadData2dTransposeParams LoadDataWithTranspose MatmulCallBackFunc Arange Brcb Broadcast DEFAULT_C0_SIZE Exp
    LoadData2DParamsV2 SetFixPipeConfig SetPadValue Acosh AddRelu AscendQuant CreateVecIndex DumpTensor Frac GeGLU
    Gelu Power SwiGLU TSCM Xor SetAtomicAdd REGISTER_TILING_DEFAULT ASCENDC_TPL_ARGS_DECL ASCENDC_TPL_ARGS_SEL
    ASCENDC_TPL_SEL Div SetAtomicNone ASCENDC_TPL_UINT_DECL ASCENDC_TPL_UINT_SEL DisableDmaAtomic GatherMask
    GetMMConfig MatmulConfigMode Select And GetMatmulApiTiling KERNEL_TASK_TYPE_DEFAULT ReduceType SELMODE
    ASCENDC_ASSERT DataCopyPadParams DataFormat DivCeil InitOutput KERNEL_LOG MatmulShapeParams SoftMaxShapeInfo
    SoftMaxTiling BatchMode MatmulApiStaticTiling Max Min ReadGmByPassDCache ReduceMax UnaryRepeatParams
    WriteGmByPassDCache CMPMODE Compare BinaryRepeatParams CompareScalar ResetMask Abs MaskMode ReduceRepeat
    ReduceSum SetMaskCount SetMaskNorm SetVectorMask ShapeInfo TransDataTo5HD TransDataTo5HDParams GetShapeSize
"""
METHODS = {
    "GlobalTensor<float>": "SetGlobalBuffer GetValue SetValue GetSize GetPhyAddr SetShapeInfo",
    "LocalTensor<float>": "GetValue SetValue GetSize GetPhyAddr ReinterpretCast SetSize SetShapeInfo",
    "TPipe": "InitBuffer FetchEventID",
    "TQue<TPosition::VECIN, 1>": "AllocTensor FreeTensor EnQue DeQue",
    "TBuf<>": "Get GetWithOffset",
    "LocalMemAllocator<>": "Alloc",
    "Matmul<Type, Type, Type>": """
    SetTensorA SetTensorB End IterateAll SetTail SetBias SetOrgShape SetSingleShape Iterate GetTensorC SetWorkspace
    IterateBatch SetSubBlockIdx WaitIterateAll
    """,
}
INCLUDES = ("lib/matmul_intf.h", "tiling/tiling_api.h", "ascendc/host_api/tiling/template_argument.h")
GLOBAL = {"half", "bfloat16_t", "event_t", "QuantMode_t", "KERNEL_TASK_TYPE_DEFAULT"}


def test_the_common_names_are_declared(tmp_path):
    lines = [PRELUDE, *(f'#include "{header}"' for header in INCLUDES)]
    for name in NAMES.split():
        lines.append(f"#ifndef {name}\nnamespace found {{ using {'AscendC' * (name not in GLOBAL)}::{name}; }}\n#endif")
    lines.append("using Type = MatmulType<TPosition::GM, CubeFormat::ND, half>;")
    for number, (kind, methods) in enumerate(METHODS.items()):
        uses = "".join(f"using Base::{method};" for method in methods.split())
        lines.append(f"struct Has{number} : {kind} {{ using Base = {kind}; {uses} }};")
    assert run_source(tmp_path, "\n".join([*lines, "int main() {}"])).status == 0


OTHERS = (
    PRELUDE
    + """#include "ascendc/host_api/tiling/template_argument.h"
ASCENDC_TPL_ARGS_DECL(Others, ASCENDC_TPL_UINT_DECL(step, ASCENDC_TPL_8_BW, ASCENDC_TPL_UI_LIST, 1, 3));
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_UINT_SEL(step, ASCENDC_TPL_UI_LIST, 3)));

template <int step>
__global__ __mix__(0, 1) void run(__gm__ int32_t* data, __gm__ uint64_t* table, int which) {
    TPipe pipe;
    GlobalTensor<int32_t> gm;
    gm.SetGlobalBuffer(data);
    if (which == 0) InitOutput(gm, 3), InitGlobalMemory(gm[3], 2, step), Fill(gm[5], 2, 9);
    if (which == 1) {  // the last core starts a count, which each of the others waits for and passes on
        const int64_t next = GetBlockIdx() + 1;
        int32_t count = 0;
        while (next < GetBlockNum() && (count = ReadGmByPassDCache(data + next)) < 0) {}
        WriteGmByPassDCache(data + GetBlockIdx(), count + step);
    }
    if (which == 2) {
        table[5] = (uint64_t)data, table[6] = (uint64_t)(data + 4);
        ListTensorDesc list(table);
        TensorDesc<int32_t> second;
        uint64_t sides[1];
        second.SetShapeAddr(sides), list.GetDesc(second, 1);
        second.GetDataObj().SetValue(0, second.GetShape(0));
        *list.GetDataPtr<int32_t>(0) = list.GetSize();
    }
    if (which == 3) DumpTensor(gm, 77, 3);
    if (which == 4) ASCENDC_ASSERT(which < step, { KERNEL_LOG(KERNEL_ERROR, "%d is not below %d", which, step); });
    if (which == 5) {
        LocalTensor<int32_t> ub(TPosition::VECIN, 0, 8);
        Duplicate(ub, 6, 8), PipeBarrier<PIPE_ALL>(), DataCopy(gm, ub, {1, 1, 0, 0}, DataCopyEnhancedParams());
    }
}"""
)


@pytest.fixture(scope="module")
def others(tmp_path_factory):
    kernel = load_source(tmp_path_factory.mktemp("others"), OTHERS, "run<3>")

    def run(which, cores=1):
        data, table = np.full(8, -1, np.int32), np.uint64([40, 2 << 32 | 1, 4, 1 << 32 | 1, 123, 0, 0])
        with npuemu.Device():
            return kernel[cores](data, table, which), data.tolist()

    return run


@pytest.mark.parametrize(
    ("which", "cores", "expected"),
    [(0, 1, [0, 0, 0, 3, 3, 9, 9, -1]), (1, 4, [12, 9, 6, 3, -1, -1, -1, -1]), (5, 1, [6] * 8)],
    ids=["fills", "polling past the cache", "an enhanced copy"],
)
def test_a_call_on_gm(others, which, cores, expected):
    launch, data = others(which, cores)
    assert data == expected
    assert [finding.code for finding in launch.findings if finding.severity != "note"] == []


def test_a_list_of_tensors(others):
    assert others(2)[1] == [2, -1, -1, -1, 123, -1, -1, -1]


def test_a_dump(others, capfd):
    others(3)
    output = capfd.readouterr().out
    assert "77" in output and "-1, -1, -1" in output


def test_an_assertion_logs_and_stops_at_its_line(others, capfd):
    with pytest.raises(npuemu.KernelError) as raised:
        others(4)
    assert raised.value.launch.errors[0].locations[0].line == line_of(OTHERS, "ASCENDC_ASSERT")
    assert "4 is not below 3" in capfd.readouterr().out


IMAGE = (
    PRELUDE
    + """__global__ __cube__ void run(__gm__ uint8_t* image, __gm__ half* result) {
    GlobalTensor<uint8_t> pixels;
    GlobalTensor<half> out;
    pixels.SetGlobalBuffer(image), out.SetGlobalBuffer(result);
    AippParams<half> config;
    config.swapParams.isSwapRB = true, config.dtcParams.dtcMeanCh1 = 10, config.dtcParams.dtcVarCh2 = 2;
    config.cPaddingParams = {1, 7};
    LocalTensor<half> l1(TPosition::A1, 0, 128);
    SetAippFunctions(pixels, AippInputFormat::RGB888_U8, config);
    LoadImageToLocal(l1, {16, 2, 0, 0, 16, 0, 0, 0, 0});
    PipeBarrier<PIPE_ALL>(), DataCopy(out, l1, 128);
}"""
)


def test_an_image_goes_through_the_preprocessor(tmp_path):
    image, result = np.random.default_rng(0).integers(0, 256, (32, 3), np.uint8), np.zeros((32, 4), np.float16)
    load_source(tmp_path, IMAGE)[1](image, result)
    np.testing.assert_array_equal(result[:, :3], (image[:, ::-1] - [0, 10, 0]) * [1, 1, 2])
    assert (result[:, 3] == 7).all()


# Each call with the least scratch that the host was told, and no other UB free. `x` is 4 rows of 64 ones.
_UNARY = "Acos Acosh Asin Asinh Atan Cos Digamma Erf Erfc Floor Frac Lgamma Log Sigmoid Sin Tan Tanh"
_LEAST = "Get{0}MaxMinTmpSize(shape, 2, false, most, least)"
SIZED = {_LEAST.format(name): f"{name}(z, x, tmp)" for name in _UNARY.split()} | {
    _LEAST.format("GeGLU"): "GeGLU(z, x, x, tmp)",
    _LEAST.format("Exp"): "Exp<half, 9>(z, x, tmp, 256)",
    "GetGeluMaxMinTmpSize(shape, 2, most, least)": "Gelu(z, x, tmp, 256)",
    "GetSwiGLUMaxMinTmpSize(shape, 2, most, least, false)": "SwiGLU(z, x, x, 1, tmp)",
    "GetPowerMaxMinTmpSize(shape, TensorShape{{1}}, false, 2, false, most, least)": "Power(z, x, half(2), tmp)",
    "GetAscendQuantMaxMinTmpSize(shape, 2, most, least)": "AscendQuant(z.ReinterpretCast<int8_t>(), x, tmp, 1, 0)",
    "GetBroadCastMaxMinTmpSize(chip, ge::Shape({4, 1}), shape, 2, false, most, least)": (
        "Broadcast<half, 2, 1>(z, x, to, from, tmp)"
    ),
    "least = GetSoftMaxMinTmpSize(shape, 2, false), most = GetSoftMaxMaxTmpSize(shape, 2, false)": (
        "SoftMax(z, x, tmp, soft, {soft.srcM, soft.srcK, 4, 64})"
    ),
    "GetRmsNormMaxMinTmpSize(shape, 2, most, least)": "RmsNorm(z, x, x, tmp, 3, rms)",
}
_LAUNCH = "{}; assert(least <= most); run<<<1, nullptr, nullptr>>>({}, least, soft, rms);"
NEWLINE = "\n"
SCRATCH = f"""{PRELUDE}#include "tiling/tiling_api.h"
__global__ __vector__ void run(int which, uint32_t bytes, SoftMaxTiling soft, RmsNormTiling rms) {{
    TPipe pipe;
    TBuf<> in, out, scratch, rest;
    pipe.InitBuffer(in, 512), pipe.InitBuffer(out, 512), pipe.InitBuffer(scratch, bytes);
    pipe.InitBuffer(rest, TOTAL_UB_SIZE - 1024 - bytes);
    auto x = in.Get<half>(), z = out.Get<half>();
    auto tmp = scratch.Get<uint8_t>();
    const uint32_t to[] = {{4, 64}}, from[] = {{4, 1}};
    Duplicate(x, 1, 256);
    switch (which) {{ {NEWLINE.join(f"case {i}: {call}; break;" for i, call in enumerate(SIZED.values()))} }}
    if (which >= {len(SIZED) - 2}) printf("last = %g\\n", z.GetValue(255));
}}
int main() {{
    auto& chip = *platform_ascendc::PlatformAscendCManager::GetInstance();
    const ge::Shape shape(std::vector<int64_t>{{4, 64}});
    optiling::SoftMaxTiling soft;
    optiling::RmsNormTiling rms;
    SoftMaxTilingFunc(shape, 2, 1024, soft), GetRmsNormTilingInfo(shape, shape, 1024, 2, rms);
    uint32_t most, least;
    {NEWLINE.join(_LAUNCH.format(ask, i) for i, ask in enumerate(SIZED))}
}}"""


def test_the_least_scratch_is_enough_and_the_hosts_tilings_work(tmp_path, capfd):
    run = run_source(tmp_path, SCRATCH, "--check", "strict")
    assert (run.status, len(run.launches)) == (0, len(SIZED))
    output = capfd.readouterr().out
    assert f"last = {1 / 64}" in output and f"last = {1 / (1 + 3) ** 0.5}" in output
