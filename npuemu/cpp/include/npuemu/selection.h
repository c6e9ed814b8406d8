// Comparing, and choosing elements by bits or by offsets.
#pragma once

namespace AscendC {

NPUEMU_ENUM(CMPMODE, "CMPMODE", LT, GT, EQ, LE, GE, NE)
NPUEMU_ENUM(SELMODE, "SelMode", VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE)
enum class GatherMaskMode : uint8_t { VERSION_V1, VERSION_V2 };
inline constexpr GatherMaskMode defaultGatherMaskMode = GatherMaskMode::VERSION_V2, defaultGahterMaskMode = defaultGatherMaskMode;

struct GatherMaskParams {
    uint8_t src0BlockStride = 1;
    uint16_t repeatTimes = 0, src0RepeatStride = 8;
    uint8_t src1RepeatStride = 8;
    NPUEMU_PLAIN_STRUCT(GatherMaskParams, src0BlockStride, repeatTimes, src0RepeatStride, src1RepeatStride)
};

struct GatherRepeatParams {
    uint8_t dstBlkStride = 1, dstRepStride = 8;
    NPUEMU_PLAIN_STRUCT(GatherRepeatParams, dstBlkStride, dstRepStride)
};

#define NPUEMU_CHOICE(Name, op, Params, parameters, arguments) NPUEMU_TAILS(Name, op, Params, (class T, class U), parameters, arguments)
#define NPUEMU_SCALAR_COMPARISON(Name)                                                                      \
    NPUEMU_CHOICE(Name, "compare_scalar", UnaryRepeatParams,                                                \
                  (const LocalTensor<U>& dst, const LocalTensor<T>& src, npuemu::Given<T> scalar, CMPMODE mode), (dst, src, scalar, mode))

NPUEMU_CHOICE(Compare, "compare", BinaryRepeatParams,
              (const LocalTensor<U>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode), (dst, src0, src1, mode))
NPUEMU_SCALAR_COMPARISON(Compares)
NPUEMU_SCALAR_COMPARISON(CompareScalar)
template <class T, bool isSetMask = true>
void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE mode, npuemu::Mask mask, const BinaryRepeatParams& params) {
    using npuemu::kw;
    npuemu::call("compare", src0, src1, mode, mask, kw("repeat_params", params), kw("is_set_mask", isSetMask));
}
template <class T> void GetCmpMask(const LocalTensor<T>& dst) { npuemu::call("get_cmp_mask", dst); }
template <class T> void SetCmpMask(const LocalTensor<T>& src) { npuemu::call("set_cmp_mask", src); }

NPUEMU_CHOICE(Select, "select", BinaryRepeatParams,
              (const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0, const LocalTensor<T>& src1, SELMODE mode),
              (dst, bits, src0, src1, mode))
NPUEMU_CHOICE(Select, "select", BinaryRepeatParams,
              (const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0, npuemu::Given<T> src1, SELMODE mode),
              (dst, bits, src0, src1, mode))
template <class T, SELMODE mode>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, uint8_t repeatTime, const BinaryRepeatParams& params) {
    npuemu::call("select", dst, src0, src1, repeatTime, params, npuemu::kw("sel_mode", mode));
}
template <class T, class U>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& bits, const LocalTensor<T>& src0, uint8_t repeatTime, const BinaryRepeatParams& params) {
    npuemu::call("select", dst, bits, src0, repeatTime, params);
}

#define NPUEMU_BY_OFFSETS const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& offsets
#define NPUEMU_INDEXED(Name, op)                                                                                       \
    template <class T>                                                                                                 \
    void Name(NPUEMU_BY_OFFSETS, uint32_t base, uint32_t count) { npuemu::call(op, dst, src, offsets, base, count); }  \
    template <class T>                                                                                                 \
    void Name(NPUEMU_BY_OFFSETS, uint32_t base, npuemu::Mask mask, uint8_t repeatTime, uint16_t repStride) {           \
        npuemu::call(op, dst, src, offsets, base, mask, repeatTime, repStride);                                        \
    }
NPUEMU_INDEXED(Gather, "gather")
NPUEMU_INDEXED(Scatter, "scatter")
template <class T>
void Gatherb(NPUEMU_BY_OFFSETS, uint8_t repeatTime, const GatherRepeatParams& params) { npuemu::call("gatherb", dst, src, offsets, repeatTime, params); }

template <class T, class U, GatherMaskMode mode = defaultGatherMaskMode>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& pattern, bool reduceMode, uint32_t mask,
                const GatherMaskParams& params, uint64_t& kept) {
    kept = npuemu::ask<uint64_t>("gather_mask", dst, src, pattern, reduceMode, mask, params);
}
template <class T, GatherMaskMode mode = defaultGatherMaskMode>
void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t pattern, bool reduceMode, uint32_t mask,
                const GatherMaskParams& params, uint64_t& kept) {
    kept = npuemu::ask<uint64_t>("gather_mask", dst, src, pattern, reduceMode, mask, params);
}
inline int64_t GetGatherMaskRemainCount() { return npuemu::ask<int64_t>("get_gather_mask_remain_count"); }

}  // namespace AscendC
