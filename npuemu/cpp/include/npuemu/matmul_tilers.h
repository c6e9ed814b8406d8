// The host's matmul tilers. Setters and GetTiling return 0, or -1 if what they are given cannot work.
#pragma once
#include "kernel_tiling/kernel_tiling.h"
#include "tiling/platform/platform_ascendc.h"

namespace matmul_tiling {

NPUEMU_ENUM(TPosition, "lib.host.TPosition", GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, SPM, SHM = SPM, TSCM, MAX)
NPUEMU_ENUM(CubeFormat, "lib.host.CubeFormat", ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, ROW_MAJOR = ND, COLUMN_MAJOR = 8)
NPUEMU_ENUM(MatrixTraverse, "lib.host.MatrixTraverse", NOSET, FIRSTM, FIRSTN)
NPUEMU_ENUM(DequantType, "lib.host.DequantType", SCALAR, TENSOR)
NPUEMU_ENUM(MatrixMadType, "lib.host.MatrixMadType", NORMAL, HF32, MXMODE)
NPUEMU_ENUM(ScheduleType, "lib.host.ScheduleType", INNER_PRODUCT, OUTER_PRODUCT, N_BUFFER_33)

#ifdef DT_FLOAT  // an operator's kernel is built with these names as macros, and runs no tiler
enum class DataType : int32_t {};
#else
NPUEMU_ENUM(DataType, "lib.host.DataType", DT_FLOAT, DT_FLOAT16, DT_INT8, DT_INT32, DT_UINT8, DT_INT16 = 6, DT_UINT16, DT_UINT32, DT_INT64,
            DT_UINT64, DT_DOUBLE, DT_BOOL, DT_BF16 = 27, DT_UNDEFINED, DT_INT4, DT_BFLOAT16 = 33, DT_MAX)
#endif

struct MatmulConfigParams {
    int32_t mmConfigType;
    bool enableL1CacheUB;
    ScheduleType scheduleType;
    MatrixTraverse traverse;
    bool enVecND2NZ;
    MatmulConfigParams(int32_t type = 1, bool caches = false, ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                       MatrixTraverse order = MatrixTraverse::NOSET, bool converts = false)
        : mmConfigType(type), enableL1CacheUB(caches), scheduleType(schedule), traverse(order), enVecND2NZ(converts) {}
};

class MatmulApiTilingBase {
public:
    int32_t SetAType(TPosition pos, CubeFormat format, DataType type, bool isTrans = false) { return tell(".set_a_type", pos, format, type, isTrans); }
    int32_t SetBType(TPosition pos, CubeFormat format, DataType type, bool isTrans = false) { return tell(".set_b_type", pos, format, type, isTrans); }
    int32_t SetCType(TPosition pos, CubeFormat format, DataType type) { return tell(".set_c_type", pos, format, type); }
    int32_t SetBiasType(TPosition pos, CubeFormat format, DataType type) { return tell(".set_bias_type", pos, format, type); }
    int32_t EnableBias(bool isBias = false) { return tell(".enable_bias", isBias); }
    int32_t SetBias(bool isBias = false) { return EnableBias(isBias); }
    int32_t SetShape(int32_t m, int32_t n, int32_t k) { return tell(".set_shape", m, n, k); }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t k) { return tell(".set_org_shape", m, n, k); }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb) { return tell(".set_org_shape", m, n, ka, kb); }
    int32_t SetFixSplit(int32_t baseM = -1, int32_t baseN = -1, int32_t baseK = -1) { return tell(".set_fix_split", baseM, baseN, baseK); }
    int32_t SetSplitRange(int32_t maxM = -1, int32_t maxN = -1, int32_t maxK = -1, int32_t minM = -1, int32_t minN = -1, int32_t minK = -1) {
        return tell(".set_split_range", maxM, maxN, maxK, minM, minN, minK);
    }
    int32_t SetBufferSpace(int32_t l1 = -1, int32_t l0c = -1, int32_t ub = -1, int32_t table = -1) { return tell(".set_buffer_space", l1, l0c, ub, table); }
    int32_t SetTraverse(MatrixTraverse traverse) { return tell(".set_traverse", traverse); }
    int32_t SetDequantType(DequantType type) { return tell(".set_dequant_type", type); }
    int32_t SetMadType(MatrixMadType type) { return tell(".set_mad_type", type); }
    int32_t SetSparse(bool isSparse = false) { return tell(".set_sparse", isSparse); }
    int32_t SetDoubleBuffer(bool a, bool b, bool c, bool bias, bool nd2nz = true, bool nz2nd = true) { return tell(".set_double_buffer", a, b, c, bias, nd2nz, nz2nd); }
    int32_t SetALayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) { return tell(".set_a_layout", b, s, n, g, d); }
    int32_t SetBLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) { return tell(".set_b_layout", b, s, n, g, d); }
    int32_t SetCLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) { return tell(".set_c_layout", b, s, n, g, d); }
    int32_t SetBatchNum(int32_t batch) { return tell(".set_batch_num", batch); }
    int32_t SetBatchInfoForNormal(int32_t batchA, int32_t batchB, int32_t m, int32_t n, int32_t k) { return tell(".set_batch_info_for_normal", batchA, batchB, m, n, k); }
    void SetMatmulConfigParams(const MatmulConfigParams& p) {
        tell(".set_matmul_config_params", p.mmConfigType, p.enableL1CacheUB, p.scheduleType, p.traverse, p.enVecND2NZ);
    }
    void SetMatmulConfigParams(int32_t type = 1, bool enableL1CacheUB = false, ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                               MatrixTraverse traverse = MatrixTraverse::NOSET, bool enVecND2NZ = false) {
        SetMatmulConfigParams(MatmulConfigParams(type, enableL1CacheUB, schedule, traverse, enVecND2NZ));
    }

    int32_t GetBaseM() const { return tell(".get_base_m"); }
    int32_t GetBaseN() const { return tell(".get_base_n"); }
    int32_t GetBaseK() const { return tell(".get_base_k"); }
    int64_t GetTiling(AscendC::tiling::TCubeTiling& tiling) {
        auto found = npuemu::ask<AscendC::tiling::TCubeTiling>("tilers:cube_tiling", object_);
        return found.usedCoreNum ? (tiling = found, 0) : -1;
    }

protected:
    MatmulApiTilingBase(const char* python, const platform_ascendc::PlatformAscendC& platform) : object_(npuemu::keep(python, platform)) {}
    template <class... A> int32_t tell(const char* op, const A&... arguments) const { return npuemu::ask<int32_t>(op, object_, arguments...); }
    // For a method that gives several numbers, or None before GetTiling.
    template <class... Numbers>
    int32_t receive(const char* op, Numbers&... numbers) const {
        struct Reply { int32_t status, values[sizeof...(Numbers)]; };
        Reply reply = npuemu::ask<Reply>("tilers:numbers", npuemu::made(op, object_), sizeof...(Numbers));
        if (const int32_t* next = reply.values; !reply.status) ((numbers = *next++), ...);
        return reply.status;
    }

private:
    npuemu::Object object_;
};

#define NPUEMU_TILER(Name)                                                                                             \
    explicit Name(const platform_ascendc::PlatformAscendC& platform = platform_ascendc::PlatformAscendC())             \
        : MatmulApiTilingBase("lib.host." #Name, platform) {}

class MatmulApiTiling : public MatmulApiTilingBase {
public:
    NPUEMU_TILER(MatmulApiTiling)
};

class BatchMatmulTiling : public MatmulApiTilingBase {
public:
    NPUEMU_TILER(BatchMatmulTiling)
    int32_t GetCoreNum(int32_t& dim, int32_t& mDim, int32_t& nDim, int32_t& batchM, int32_t& batchN) { return receive(".get_core_num", dim, mDim, nDim, batchM, batchN); }
};

class MultiCoreMatmulTiling : public MatmulApiTilingBase {
public:
    NPUEMU_TILER(MultiCoreMatmulTiling)
    int32_t SetDim(int32_t cores) { return tell(".set_dim", cores); }
    int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1) { return tell(".set_single_shape", m, n, k); }
    int32_t SetSingleRange(int32_t maxM = -1, int32_t maxN = -1, int32_t maxK = -1, int32_t minM = -1, int32_t minN = -1, int32_t minK = -1) {
        return tell(".set_single_range", maxM, maxN, maxK, minM, minN, minK);
    }
    int32_t SetAlignSplit(int32_t m, int32_t n, int32_t k) { return tell(".set_align_split", m, n, k); }
    void EnableMultiCoreSplitK(bool splits) { tell(".enable_multi_core_split_k", splits); }
    void SetSplitK(bool splits) { EnableMultiCoreSplitK(splits); }
    int32_t GetSingleShape(int32_t& m, int32_t& n, int32_t& k) { return receive(".get_single_shape", m, n, k); }
    int32_t GetCoreNum(int32_t& dim, int32_t& mDim, int32_t& nDim) { return receive(".get_core_num", dim, mDim, nDim); }
};

}  // namespace matmul_tiling
