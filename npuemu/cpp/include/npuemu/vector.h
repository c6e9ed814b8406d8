// The mask, and the elementwise instructions, which are generated from families.def.
#pragma once

namespace npuemu {

// Either form of a mask argument: a number of lanes, or two words of bits with the low word first.
struct Mask {
    uint64_t words[2];
    bool is_bits;
    template <class T, std::enable_if_t<std::is_convertible_v<T, uint64_t>, int> = 0>
    Mask(T lanes) : words{static_cast<uint64_t>(lanes)}, is_bits(false) {}
    template <class T, std::enable_if_t<std::is_convertible_v<T, const uint64_t*>, int> = 0>
    Mask(const T& bits) : words{bits[0], std::extent_v<T> == 1 ? 0 : bits[1]}, is_bits(true) {}
    void npuemu_put() const { is_bits ? put(words) : put(words[0]); }
};

}  // namespace npuemu

namespace AscendC {

struct BinaryRepeatParams {
    uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1, dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
    NPUEMU_PLAIN_STRUCT(BinaryRepeatParams, dstBlkStride, src0BlkStride, src1BlkStride, dstRepStride, src0RepStride, src1RepStride)
};

struct UnaryRepeatParams {
    uint16_t dstBlkStride = 1, srcBlkStride = 1;
    uint8_t dstRepStride = 8, srcRepStride = 8;
    bool halfBlock = false;
    NPUEMU_CONSTRUCTOR(UnaryRepeatParams, dstBlkStride, srcBlkStride, dstRepStride, srcRepStride)
    NPUEMU_PLAIN_STRUCT(UnaryRepeatParams, dstBlkStride, srcBlkStride, dstRepStride, srcRepStride, halfBlock)
};

inline void SetMaskCount() { npuemu::call("set_mask_count"); }
inline void SetMaskNorm() { npuemu::call("set_mask_norm"); }
inline void ResetMask() { npuemu::call("reset_mask"); }
template <class T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t length) { npuemu::call("set_vector_mask", length, npuemu::dtype<T>, mode); }
template <class T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low) { npuemu::call("set_vector_mask", high, low, npuemu::dtype<T>, mode); }

#define NPUEMU_OPEN(...) __VA_ARGS__

// The endings of a call: a count, or a mask with a repeat count and strides. The bracketed lists are its template
// parameters, its leading parameters, and those as arguments. Of the counted forms, only those with a scalar take
// `isSetMask`; on the others, a second template argument belongs to another overload, such as the library's Exp.
#define NPUEMU_COUNTED(Name, op, types, parameters, arguments) \
    template <NPUEMU_OPEN types>                               \
    void Name(NPUEMU_OPEN parameters, int32_t count) { npuemu::call(op, NPUEMU_OPEN arguments, count); }
#define NPUEMU_MASKED(Name, op, Params, types, parameters, arguments)                                \
    template <NPUEMU_OPEN types, bool isSetMask = true>                                              \
    void Name(NPUEMU_OPEN parameters, npuemu::Mask mask, uint8_t repeatTime, const Params& params) { \
        npuemu::call(op, NPUEMU_OPEN arguments, mask, repeatTime, params, isSetMask);                \
    }
#define NPUEMU_TAILS(Name, op, Params, types, parameters, arguments) \
    NPUEMU_COUNTED(Name, op, types, parameters, arguments) NPUEMU_MASKED(Name, op, Params, types, parameters, arguments)
#define NPUEMU_SCALAR_TAILS(Name, op, types, Scalar)                                                                  \
    template <NPUEMU_OPEN types, bool isSetMask = true>                                                               \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, npuemu::Given<Scalar> scalar, int32_t count) {    \
        if constexpr (isSetMask) npuemu::call(op, dst, src, scalar, count);                                           \
        else npuemu::call(op, dst, src, scalar, count, false);                                                        \
    }                                                                                                                 \
    NPUEMU_MASKED(Name, op, UnaryRepeatParams, types,                                                                 \
                  (const LocalTensor<T>& dst, const LocalTensor<T>& src, npuemu::Given<Scalar> scalar), (dst, src, scalar))

#define NPUEMU_BINARY(Name, op)                           \
    NPUEMU_TAILS(Name, op, BinaryRepeatParams, (class T), \
                 (const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1), (dst, src0, src1))
#define NPUEMU_CONVERTING(Name, op)                                \
    NPUEMU_TAILS(Name, op, BinaryRepeatParams, (class T, class U), \
                 (const LocalTensor<T>& dst, const LocalTensor<U>& src0, const LocalTensor<U>& src1), (dst, src0, src1))
#define NPUEMU_WITH_SCALAR(Name, op) NPUEMU_SCALAR_TAILS(Name, op, (class T), T) NPUEMU_SCALAR_TAILS(Name, op, (class T, class U), U)
#define NPUEMU_UNARY(Name, op) \
    NPUEMU_TAILS(Name, op, UnaryRepeatParams, (class T), (const LocalTensor<T>& dst, const LocalTensor<T>& src), (dst, src))

#include "npuemu/families.def"

template <class T, bool isSetMask = true>
void ShiftRight(const LocalTensor<T>& dst, const LocalTensor<T>& src, npuemu::Given<T> scalar, npuemu::Mask mask, uint8_t repeatTime,
                const UnaryRepeatParams& params, bool roundEn) {
    if (roundEn) npuemu::unsupported("ShiftRight with roundEn");
    ShiftRight<T, isSetMask>(dst, src, scalar, mask, repeatTime, params);
}

NPUEMU_TAILS(Axpy, "axpy", UnaryRepeatParams, (class T, class U),
             (const LocalTensor<T>& dst, const LocalTensor<U>& src, npuemu::Given<U> scalar), (dst, src, scalar))
NPUEMU_TAILS(Cast, "cast", UnaryRepeatParams, (class T, class U),
             (const LocalTensor<T>& dst, const LocalTensor<U>& src, RoundMode mode), (dst, src, mode))

template <class T>
void Duplicate(const LocalTensor<T>& dst, npuemu::Given<T> scalar, int32_t count) { npuemu::call("duplicate", dst, scalar, count); }
template <class T, bool isSetMask = true>
void Duplicate(const LocalTensor<T>& dst, npuemu::Given<T> scalar, npuemu::Mask mask, uint8_t repeatTime, uint16_t dstBlockStride,
               uint8_t dstRepeatStride) {
    npuemu::call("duplicate", dst, scalar, mask, repeatTime, dstBlockStride, dstRepeatStride, isSetMask);
}

}  // namespace AscendC
