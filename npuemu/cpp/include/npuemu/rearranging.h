// Moving, spreading and transposing elements within UB, and the conversions that take a scale.
#pragma once

namespace AscendC {

NPUEMU_ENUM(TransposeType, "TransposeType", TRANSPOSE_TYPE_NONE, TRANSPOSE_NZ2ND_0213, TRANSPOSE_NZ2NZ_0213, TRANSPOSE_NZ2NZ_012_WITH_N,
            TRANSPOSE_NZ2ND_012_WITH_N, TRANSPOSE_NZ2ND_012_WITHOUT_N, TRANSPOSE_NZ2NZ_012_WITHOUT_N, TRANSPOSE_ND2ND_ONLY,
            TRANSPOSE_ND_UB_GM, TRANSPOSE_GRAD_ND_UB_GM, TRANSPOSE_ND2ND_B16, TRANSPOSE_NCHW2NHWC, TRANSPOSE_NHWC2NCHW)
inline constexpr int32_t NCHW_CONV_ADDR_LIST_SIZE = 16, VDEQ_TENSOR_SIZE = 16;

struct BrcbRepeatParams {
    uint16_t dstBlkStride = 1, dstRepStride = 8;
    NPUEMU_PLAIN_STRUCT(BrcbRepeatParams, dstBlkStride, dstRepStride)
};

struct CopyRepeatParams {
    uint16_t dstStride = 1, srcStride = 1, dstRepeatSize = 8, srcRepeatSize = 8;
    NPUEMU_PLAIN_STRUCT(CopyRepeatParams, dstStride, srcStride, dstRepeatSize, srcRepeatSize)
};

struct TransDataTo5HDParams {
    bool dstHighHalf = false, srcHighHalf = false;
    uint8_t repeatTimes = 1;
    uint16_t dstRepStride = 0, srcRepStride = 0;
    NPUEMU_PLAIN_STRUCT(TransDataTo5HDParams, dstHighHalf, srcHighHalf, repeatTimes, dstRepStride, srcRepStride)
};

struct TransposeParamsExt {
    uint16_t nSize = 0, cSize = 0, hSize = 0, wSize = 0;
    TransposeType transposeType = TransposeType::TRANSPOSE_ND2ND_B16;
    NPUEMU_PLAIN_STRUCT(TransposeParamsExt, nSize, cSize, hSize, wSize, transposeType)
};

struct VdeqInfo {
    float vdeqScale[VDEQ_TENSOR_SIZE] = {};
    int16_t vdeqOffset[VDEQ_TENSOR_SIZE] = {};
    bool vdeqSignMode[VDEQ_TENSOR_SIZE] = {};
    VdeqInfo() = default;
    VdeqInfo(const float scale[], const int16_t offset[], const bool signMode[]) {
        for (int i = 0; i < VDEQ_TENSOR_SIZE; ++i) vdeqScale[i] = scale[i], vdeqOffset[i] = offset[i], vdeqSignMode[i] = signMode[i];
    }
    void npuemu_put() const { npuemu::put(npuemu::made("VdeqInfo", vdeqScale, vdeqOffset, vdeqSignMode)); }
};

template <class T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t repeatTime, const BrcbRepeatParams& params) {
    npuemu::call("brcb", dst, src, repeatTime, params);
}
template <class T, bool isSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, npuemu::Mask mask, uint8_t repeatTime, const CopyRepeatParams& params) {
    npuemu::call("copy", dst, src, mask, repeatTime, params, isSetMask);
}

template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, npuemu::Given<T> first, uint32_t count) { npuemu::call("ext.create_vec_index", dst, first, count); }
template <class T>
void CreateVecIndex(const LocalTensor<T>& dst, npuemu::Given<T> first, npuemu::Mask mask, uint8_t repeatTime, uint16_t dstBlkStride, uint8_t dstRepStride) {
    npuemu::call("ext.create_vec_index", dst, first, mask, repeatTime, dstBlkStride, dstRepStride);
}

template <class T> void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src) { npuemu::call("transpose", dst, src); }
template <class T>
void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>& tmp, const TransposeParamsExt& params) {
    npuemu::call("transpose", dst, src, tmp, params);
}

template <class T>
void TransDataTo5HD(const LocalTensor<T> (&dst)[16], const LocalTensor<T> (&src)[16], const TransDataTo5HDParams& params) {
    npuemu::call("trans_data_to_5hd", dst, src, params);
}
template <class T>
void TransDataTo5HD(const uint64_t dst[16], const uint64_t src[16], const TransDataTo5HDParams& params) {
    using namespace npuemu;
    call("blocks:trans_data_to_5hd", list(dst, 16), list(src, 16), params, dtype<T>);
}
template <class T>
void TransDataTo5HD(const LocalTensor<uint64_t>& dst, const LocalTensor<uint64_t>& src, const TransDataTo5HDParams& params) {
    npuemu::call("blocks:trans_data_to_5hd", dst, src, params, npuemu::dtype<T>);
}

template <class T>
void BilinearInterpolation(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<uint32_t>& offsets, const LocalTensor<T>& src1,
                           npuemu::Mask mask, uint8_t hRepeat, bool repeatMode, uint16_t dstBlkStride, uint16_t vROffset, uint8_t vRepeat,
                           const LocalTensor<uint8_t>& tmp) {
    npuemu::call("bilinear_interpolation", dst, src0, offsets, src1, mask, hRepeat, repeatMode, dstBlkStride, vROffset, vRepeat, tmp);
}

inline void SetDeqScale(half scale) { npuemu::call("set_deq_scale", scale); }
inline void SetDeqScale(float scale, int16_t offset, bool signMode) { npuemu::call("set_deq_scale", scale, offset, signMode); }
template <class T> void SetDeqScale(const LocalTensor<T>& table, const VdeqInfo& info) { npuemu::call("set_deq_scale", table, info); }

#define NPUEMU_DEQUANTISING(Name)                                                                                              \
    template <class T, class U, bool isVecDeq = true, bool halfBlock = true>                                                   \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, uint32_t count) {                                          \
        npuemu::call("cast_deq", dst, src, count, npuemu::kw("is_vec_deq", isVecDeq), npuemu::kw("half_block", halfBlock));    \
    }                                                                                                                          \
    template <class T, class U, bool isSetMask = true, bool isVecDeq = true, bool halfBlock = true>                            \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src, npuemu::Mask mask, uint8_t repeatTime, const UnaryRepeatParams& params) { \
        npuemu::call("cast_deq", dst, src, mask, repeatTime, params, isSetMask, npuemu::kw("is_vec_deq", isVecDeq),            \
                     npuemu::kw("half_block", halfBlock));                                                                     \
    }
NPUEMU_DEQUANTISING(CastDeq)
NPUEMU_DEQUANTISING(CastDequant)
NPUEMU_CONVERTING(AddDeqRelu, "add_deq_relu")

}  // namespace AscendC
