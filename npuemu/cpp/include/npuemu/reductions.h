// Sums and extremes: of a pair, a block, a repeat or a whole tensor.
#pragma once

namespace AscendC {

enum class ReduceType { NONE = -1, SUM, MAX, MIN };
NPUEMU_ENUM(ReduceOrder, "ReduceOrder", ORDER_VALUE_INDEX, ORDER_INDEX_VALUE, ORDER_ONLY_VALUE, ORDER_ONLY_INDEX)

#define NPUEMU_SETS_MASK npuemu::kw("is_set_mask", isSetMask)
#define NPUEMU_STRIDES int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride
#define NPUEMU_PART_REDUCTION(Name, op)                                                                                    \
    template <class T, bool isSetMask = true>                                                                              \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime, npuemu::Mask mask, NPUEMU_STRIDES) { \
        npuemu::call(op, dst, src, repeatTime, mask, dstRepStride, srcBlkStride, srcRepStride, NPUEMU_SETS_MASK);                 \
    }
#define NPUEMU_REPEAT_EXTREME(Name, op)                                                                                   \
    template <class T, bool isSetMask = true>                                                                             \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, npuemu::Mask mask, int32_t repeatTime, NPUEMU_STRIDES, \
              ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX) {                                                       \
        npuemu::call(op, dst, src, mask, repeatTime, dstRepStride, srcBlkStride, srcRepStride, order, NPUEMU_SETS_MASK);         \
    }
#define NPUEMU_TOTAL const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& tmp
#define NPUEMU_EXTREME(Name, op)                                                                                            \
    template <class T>                                                                                                      \
    void Name(NPUEMU_TOTAL, int32_t count, bool calIndex = false) { npuemu::call(op, dst, src, tmp, count, npuemu::kw("cal_index", calIndex)); } \
    template <class T>                                                                                                      \
    void Name(NPUEMU_TOTAL, npuemu::Mask mask, int32_t repeatTime, int32_t srcRepStride, bool calIndex = false) {           \
        npuemu::call(op, dst, src, tmp, mask, repeatTime, srcRepStride, npuemu::kw("cal_index", calIndex));                 \
    }

#include "npuemu/reductions.def"

template <class T, bool isSetMask = true>
void WholeReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, npuemu::Mask mask, int32_t repeatTime, NPUEMU_STRIDES) {
    npuemu::call("whole_reduce_sum", dst, src, mask, repeatTime, dstRepStride, srcBlkStride, srcRepStride, NPUEMU_SETS_MASK);
}
template <class T, bool isSetMask = true>
void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime, int32_t mask, int32_t dstBlkStride,
                     int32_t srcBlkStride, int32_t dstRepStride, int32_t srcRepStride) {
    npuemu::call("repeat_reduce_sum", dst, src, repeatTime, mask, dstBlkStride, srcBlkStride, dstRepStride, srcRepStride, NPUEMU_SETS_MASK);
}

template <class T, bool isSetMask = true>
void ReduceSum(NPUEMU_TOTAL, int32_t count) { npuemu::call("reduce_sum", dst, src, tmp, count, NPUEMU_SETS_MASK); }
template <class T>
void ReduceSum(NPUEMU_TOTAL, npuemu::Mask mask, int32_t repeatTime, int32_t srcRepStride) {
    npuemu::call("reduce_sum", dst, src, tmp, mask, repeatTime, srcRepStride);
}

template <class T> T GetReduceRepeatSumSpr() { return npuemu::ask<T>("ext.get_reduce_repeat_sum_spr", npuemu::dtype<T>); }
template <class T> T GetAccVal() { return GetReduceRepeatSumSpr<T>(); }

// The new spellings, which all take the mask before the repeat count.
template <ReduceType type, class T, class U = T, bool isSetMask = true>
void ReduceRepeat(const LocalTensor<T>& dst, const LocalTensor<U>& src, npuemu::Mask mask, int32_t repeatTime, NPUEMU_STRIDES,
                  ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX) {
    static_assert(type != ReduceType::NONE, "ReduceRepeat takes SUM, MAX or MIN");
    if (type == ReduceType::SUM) return npuemu::call("whole_reduce_sum", dst, src, mask, repeatTime, dstRepStride, srcBlkStride, srcRepStride, NPUEMU_SETS_MASK);
    npuemu::call(type == ReduceType::MAX ? "whole_reduce_max" : "whole_reduce_min", dst, src, mask, repeatTime, dstRepStride,
                 srcBlkStride, srcRepStride, order, NPUEMU_SETS_MASK);
}
template <ReduceType type, class T, class U = T, bool isSetMask = true>
void ReduceDataBlock(const LocalTensor<T>& dst, const LocalTensor<U>& src, npuemu::Mask mask, int32_t repeatTime, NPUEMU_STRIDES) {
    static_assert(type != ReduceType::NONE, "ReduceDataBlock takes SUM, MAX or MIN");
    const char* op = type == ReduceType::SUM ? "block_reduce_sum" : type == ReduceType::MAX ? "block_reduce_max" : "block_reduce_min";
    npuemu::call(op, dst, src, repeatTime, mask, dstRepStride, srcBlkStride, srcRepStride, NPUEMU_SETS_MASK);
}
template <ReduceType type, class T, class U = T, bool isSetMask = true>
void ReducePairElem(const LocalTensor<T>& dst, const LocalTensor<U>& src, npuemu::Mask mask, int32_t repeatTime, NPUEMU_STRIDES) {
    static_assert(type == ReduceType::SUM, "ReducePairElem only sums");
    npuemu::call("pair_reduce_sum", dst, src, repeatTime, mask, dstRepStride, srcBlkStride, srcRepStride, NPUEMU_SETS_MASK);
}

}  // namespace AscendC
