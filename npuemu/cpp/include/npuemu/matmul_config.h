// What a Matmul is built from at compile time: the types of its matrices, its switches, and a static tiling.
#pragma once

NPUEMU_ENUM(CubeFormat, "CubeFormat", ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, ROW_MAJOR = ND, COLUMN_MAJOR = 8)
NPUEMU_ENUM(LayoutMode, "LayoutMode", NONE, BSNGD, SBNGD, BNGS1S2, NORMAL)
NPUEMU_ENUM(BatchMode, "BatchMode", NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1)
NPUEMU_ENUM(IterateOrder, "IterateOrder", ORDER_M, ORDER_N, UNDEF)
NPUEMU_ENUM(ScheduleType, "ScheduleType", INNER_PRODUCT, OUTER_PRODUCT)
enum class MatmulConfigMode { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };
enum class BatchOutMode { SINGLE_BATCH, MULTI_BATCH, DYNAMIC };
enum class DecompressionMode { UNDEF, DECOMP_1bitTo4bit, DECOMP_2bitTo4bit, DECOMP_4bitTo8bit };
enum IterateMode : uint8_t { ITERATE_MODE_NORMAL = 1, ITERATE_MODE_ALL = 2, ITERATE_MODE_BATCH = 4, ITERATE_MODE_N_BATCH = 8, ITERATE_MODE_DEFAULT = 255 };

struct MatmulConfig {
    bool doNorm = false, doBasicBlock = false, doMultiDataLoad = false;
    uint32_t basicM = 0, basicN = 0, basicK = 0;
    bool intrinsicsCheck = false, isNBatch = false, enVecND2NZ = false, doSpecialBasicBlock = false;
    uint32_t doMTE2Preload = 0, singleCoreM = 0, singleCoreN = 0, singleCoreK = 0, stepM = 0, stepN = 0, baseMN = 0, singleCoreMN = 0;
    bool enUnitFlag = true, isPerTensor = false, hasAntiQuantOffset = false, doIBShareNorm = false, doSpecialMDL = false, enableInit = true;
    BatchMode batchMode = BatchMode::NONE;
    bool enableEnd = true, enableGetTensorC = true, enableSetOrgShape = true, enableSetBias = true, enableSetTail = true,
         enableQuantVector = true, enableSetDefineData = true;
    uint8_t iterateMode = ITERATE_MODE_DEFAULT;
    bool enableReuse = true, enableUBReuse = false, enableL1CacheUB = false, intraBlockPartSum = false;
    IterateOrder iterateOrder = IterateOrder::UNDEF;
    ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
    bool enableDoubleCache = false, isBiasBatch = true, enableStaticPadZeros = false, isPartialOutput = false, enableMixDualMaster = false,
         isA2B2Shared = false, isEnableChannelSplit = false, enableKdimReorderLoad = false, isCO1Shared = false;
    uint32_t sharedCO1BufferSize = 65536;
    BatchOutMode bmmOutMode = BatchOutMode::SINGLE_BATCH;
    bool enableL1BankConflictOptimise = false;  // it only moves buffers about, so Python never hears of it
    bool enableRelu = false;
    DecompressionMode decompMode = DecompressionMode::UNDEF;

    NPUEMU_FIELDS("adv.MatmulConfig", doNorm, doBasicBlock, doMultiDataLoad, basicM, basicN, basicK, intrinsicsCheck, isNBatch, enVecND2NZ,
                  doSpecialBasicBlock, doMTE2Preload, singleCoreM, singleCoreN, singleCoreK, stepM, stepN, baseMN, singleCoreMN, enUnitFlag,
                  isPerTensor, hasAntiQuantOffset, doIBShareNorm, doSpecialMDL, enableInit, batchMode, enableEnd, enableGetTensorC,
                  enableSetOrgShape, enableSetBias, enableSetTail, enableQuantVector, enableSetDefineData, iterateMode, enableReuse,
                  enableUBReuse, enableL1CacheUB, intraBlockPartSum, iterateOrder, scheduleType, enableDoubleCache, isBiasBatch,
                  enableStaticPadZeros, isPartialOutput, enableMixDualMaster, isA2B2Shared, isEnableChannelSplit, enableKdimReorderLoad,
                  isCO1Shared, sharedCO1BufferSize, bmmOutMode, enableRelu, decompMode)
};

// Copies variables into the fields of `config` that have their names.
#define NPUEMU_INTO_CONFIG(field) config.field = field
#define NPUEMU_CONFIGURE(...) NPUEMU_EACH(NPUEMU_INTO_CONFIG, __VA_ARGS__)
#define NPUEMU_CONFIG_PART(...) constexpr void npuemu_configure(MatmulConfig& config) const { NPUEMU_CONFIGURE(__VA_ARGS__); }
#define NPUEMU_CONFIG(kind, ...)                      \
    {                                                 \
        MatmulConfig config;                          \
        config.kind = true, NPUEMU_CONFIGURE(__VA_ARGS__); \
        return config;                                \
    }

struct MatmulShapeParams {
    uint32_t singleCoreM = 0, singleCoreN = 0, singleCoreK = 0, basicM = 0, basicN = 0, basicK = 0;
    NPUEMU_CONFIG_PART(singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK)
};

struct MatmulQuantParams {
    bool isPerTensor = false, hasAntiQuantOffset = false;
    NPUEMU_CONFIG_PART(isPerTensor, hasAntiQuantOffset)
};

struct MatmulBatchParams {
    bool isNBatch = false;
    BatchMode batchMode = BatchMode::NONE;
    bool isBiasBatch = true;
    BatchOutMode bmmOutMode = BatchOutMode::SINGLE_BATCH;
    NPUEMU_CONFIG_PART(isNBatch, batchMode, isBiasBatch, bmmOutMode)
};

struct MatmulFuncParams {
    bool intrinsicsCheck = false, enVecND2NZ = false, enableDoubleCache = false, enableL1CacheUB = false;
    uint32_t doMTE2Preload = 0;
    IterateOrder iterateOrder = IterateOrder::ORDER_M;
    ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
    bool enableReuse = true, enableUBReuse = false, isPartialOutput = false, isA2B2Shared = false, isEnableChannelSplit = false,
         enableKdimReorderLoad = false, enableL1BankConflictOptimise = false, enableRelu = false;
    DecompressionMode decompMode = DecompressionMode::UNDEF;
    NPUEMU_CONFIG_PART(intrinsicsCheck, enVecND2NZ, enableDoubleCache, enableL1CacheUB, doMTE2Preload, iterateOrder, scheduleType, enableReuse,
                       enableUBReuse, isPartialOutput, isA2B2Shared, isEnableChannelSplit, enableKdimReorderLoad,
                       enableL1BankConflictOptimise, enableRelu, decompMode)
};

constexpr MatmulConfig GetNormalConfig(bool intrinsicsCheck = false, bool isNBatch = false, bool enVecND2NZ = false,
                                       BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1, bool enableReuse = true,
                                       IterateOrder iterateOrder = IterateOrder::UNDEF, ScheduleType scheduleType = ScheduleType::INNER_PRODUCT,
                                       bool enUnitFlag = true, bool enableMixDualMaster = false, BatchOutMode bmmOutMode = BatchOutMode::SINGLE_BATCH)
    NPUEMU_CONFIG(doNorm, intrinsicsCheck, isNBatch, enVecND2NZ, batchMode, enableReuse, iterateOrder, scheduleType, enUnitFlag,
                  enableMixDualMaster, bmmOutMode)

constexpr MatmulConfig GetMDLConfig(bool intrinsicsCheck = false, bool isNBatch = false, uint32_t doMTE2Preload = 0, bool enVecND2NZ = false,
                                    bool isPerTensor = false, bool hasAntiQuantOffset = false, bool enUnitFlag = false, bool enableReuse = true,
                                    bool enableUBReuse = true, bool enableL1CacheUB = false, bool enableMixDualMaster = false,
                                    bool enableKdimReorderLoad = false, bool enableL1BankConflictOptimise = false)
    NPUEMU_CONFIG(doMultiDataLoad, intrinsicsCheck, isNBatch, doMTE2Preload, enVecND2NZ, isPerTensor, hasAntiQuantOffset, enUnitFlag, enableReuse,
                  enableUBReuse, enableL1CacheUB, enableMixDualMaster, enableKdimReorderLoad, enableL1BankConflictOptimise)

constexpr MatmulConfig GetSpecialMDLConfig(bool intrinsicsCheck = false, bool isNBatch = false, uint32_t doMTE2Preload = 0,
                                           bool enVecND2NZ = false, bool isPerTensor = false, bool hasAntiQuantOffset = false)
    NPUEMU_CONFIG(doSpecialMDL, intrinsicsCheck, isNBatch, doMTE2Preload, enVecND2NZ, isPerTensor, hasAntiQuantOffset)

constexpr MatmulConfig GetBasicConfig(uint32_t basicM, uint32_t basicN, uint32_t basicK, bool intrinsicsCheck = false, bool isNBatch = false,
                                      BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1)
    NPUEMU_CONFIG(doBasicBlock, basicM, basicN, basicK, intrinsicsCheck, isNBatch, batchMode)

constexpr MatmulConfig GetSpecialBasicConfig(uint32_t basicM, uint32_t basicN, uint32_t basicK, uint32_t singleCoreM, uint32_t singleCoreN,
                                             uint32_t singleCoreK, uint32_t stepM, uint32_t stepN, bool intrinsicsCheck = false,
                                             bool isNBatch = false, BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1)
    NPUEMU_CONFIG(doSpecialBasicBlock, basicM, basicN, basicK, singleCoreM, singleCoreN, singleCoreK, stepM, stepN, intrinsicsCheck, isNBatch, batchMode)

constexpr MatmulConfig GetIBShareNormConfig(bool intrinsicsCheck = false, bool isNBatch = false, bool enVecND2NZ = false,
                                            BatchMode batchMode = BatchMode::BATCH_LESS_THAN_L1, bool enableDoubleCache = false,
                                            bool enUnitFlag = true)
    NPUEMU_CONFIG(doIBShareNorm, intrinsicsCheck, isNBatch, enVecND2NZ, batchMode, enableDoubleCache, enUnitFlag)

inline constexpr MatmulConfig CFG_NORM = GetNormalConfig(), CFG_MDL = GetMDLConfig(), CFG_IBSHARE_NORM = GetIBShareNormConfig(),
                              MM_CFG_BB = GetBasicConfig(128, 128, 128);

template <MatmulConfigMode mode, class... Parts>
constexpr MatmulConfig GetMMConfig(const Parts&... parts) {
    MatmulConfig config = mode == MatmulConfigMode::CONFIG_NORM         ? CFG_NORM
                          : mode == MatmulConfigMode::CONFIG_MDL        ? CFG_MDL
                          : mode == MatmulConfigMode::CONFIG_SPECIALMDL ? GetSpecialMDLConfig()
                                                                        : CFG_IBSHARE_NORM;
    (parts.npuemu_configure(config), ...);
    return config;
}

// A field of -1 is left to the run-time tiling or, if all the sizes are known, to the kernel language's plan.
struct MatmulApiStaticTiling {
#define NPUEMU_OPEN_FIELD(field) int32_t field = -1;
    NPUEMU_CUBE_SIZES(NPUEMU_OPEN_FIELD) NPUEMU_CUBE_LAYOUTS(NPUEMU_OPEN_FIELD)
    MatmulConfig cfg = CFG_NORM;
    int32_t npuemuL1Size = 0;
};

namespace AscendC {

using ::BatchMode, ::BatchOutMode, ::CubeFormat, ::DecompressionMode, ::IterateMode, ::IterateOrder, ::LayoutMode, ::MatmulConfigMode, ::ScheduleType;
using ::MatmulApiStaticTiling, ::MatmulBatchParams, ::MatmulConfig, ::MatmulFuncParams, ::MatmulQuantParams, ::MatmulShapeParams;
using ::GetBasicConfig, ::GetIBShareNormConfig, ::GetMDLConfig, ::GetMMConfig, ::GetNormalConfig, ::GetSpecialBasicConfig, ::GetSpecialMDLConfig;
using ::CFG_IBSHARE_NORM, ::CFG_MDL, ::CFG_NORM, ::MM_CFG_BB;

template <TPosition POSITION, CubeFormat FORMAT, class TYPE, bool ISTRANS = false, LayoutMode LAYOUT = LayoutMode::NONE, bool IBSHARE = false,
          TPosition SRCPOS = TPosition::GM>
struct MatmulType {
    using T = TYPE;
    static constexpr TPosition pos = POSITION, srcPos = SRCPOS;
    static constexpr CubeFormat format = FORMAT;
    static constexpr LayoutMode layout = LAYOUT;
    static constexpr bool isTrans = ISTRANS, ibShare = IBSHARE;
};

template <TPosition POSITION, TPosition INDEX_POSITION, CubeFormat FORMAT, class TYPE, bool ISTRANS = false,
          LayoutMode LAYOUT = LayoutMode::NONE, bool IBSHARE = false>
struct SparseMatmulType : MatmulType<POSITION, FORMAT, TYPE, ISTRANS, LAYOUT, IBSHARE> {
    static constexpr TPosition indexPosition = INDEX_POSITION;
};

template <class A, class B, class C, class Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& config, int32_t l1Size = 0) {
    auto given = [](uint32_t size) { return size ? static_cast<int32_t>(size) : -1; };
    MatmulApiStaticTiling tiling;
    tiling.cfg = config, tiling.npuemuL1Size = l1Size;
    tiling.baseM = given(config.basicM), tiling.baseN = given(config.basicN), tiling.baseK = given(config.basicK);
    if (config.singleCoreM && config.singleCoreN && config.singleCoreK) {
        tiling.M = tiling.singleCoreM = config.singleCoreM, tiling.N = tiling.singleCoreN = config.singleCoreN;
        tiling.Ka = tiling.Kb = tiling.singleCoreK = config.singleCoreK;
    }
    return tiling;
}

}  // namespace AscendC
