// The cube's loads, its product, and Fixpipe.
#pragma once

namespace AscendC {

struct LoadData2DParams {
    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0;
    uint8_t sid = 0;
    uint16_t dstGap = 0;
    bool ifTranspose = false;
    uint8_t addrMode = 0;
    NPUEMU_PLAIN_STRUCT(LoadData2DParams, startIndex, repeatTimes, srcStride, sid, dstGap, ifTranspose, addrMode)
};
using LoadData2dParams = LoadData2DParams;

struct LoadData2DParamsV2 {
    uint32_t mStartPosition = 0, kStartPosition = 0;
    uint16_t mStep = 0, kStep = 0;
    int32_t srcStride = 0;
    uint16_t dstStride = 0;
    bool ifTranspose = false;
    uint8_t sid = 0;
    NPUEMU_PLAIN_STRUCT(LoadData2DParamsV2, mStartPosition, kStartPosition, mStep, kStep, srcStride, dstStride, ifTranspose, sid)
};

struct LoadData2dTransposeParams {
    uint16_t startIndex = 0;
    uint8_t repeatTimes = 0;
    uint16_t srcStride = 0, dstGap = 0, dstFracGap = 0;
    uint8_t addrMode = 0;
    NPUEMU_CONSTRUCTOR(LoadData2dTransposeParams, startIndex, repeatTimes, srcStride, dstGap, dstFracGap)
    NPUEMU_PLAIN_STRUCT(LoadData2dTransposeParams, startIndex, repeatTimes, srcStride, dstGap, dstFracGap, addrMode)
};

template <class T>
struct LoadData3DParamsV2 {
    static constexpr uint8_t NO_PADS[4] = {};
    uint8_t padList[4] = {};
    uint16_t l1H = 0, l1W = 0, channelSize = 0, kExtension = 0, mExtension = 0, kStartPt = 0, mStartPt = 0;
    uint8_t strideW = 1, strideH = 1, filterW = 1, filterH = 1, dilationFilterW = 1, dilationFilterH = 1;
    bool enTranspose = false, enSmallK = false;
    T padValue = 0;
    bool filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;

    LoadData3DParamsV2() = default;
    LoadData3DParamsV2(const uint8_t pads[4], uint16_t h, uint16_t w, uint16_t channels, uint16_t k, uint16_t m, uint16_t kStart,
                       uint16_t mStart, uint8_t stepW, uint8_t stepH, uint8_t sideW, uint8_t sideH, uint8_t dilationW,
                       uint8_t dilationH, bool transposes, bool smallK, T pad, bool wide = false, bool tall = false, bool right = false)
        : padList{pads[0], pads[1], pads[2], pads[3]}, l1H(h), l1W(w), channelSize(channels), kExtension(k), mExtension(m),
          kStartPt(kStart), mStartPt(mStart), strideW(stepW), strideH(stepH), filterW(sideW), filterH(sideH),
          dilationFilterW(dilationW), dilationFilterH(dilationH), enTranspose(transposes), enSmallK(smallK), padValue(pad),
          filterSizeW(wide), filterSizeH(tall), fMatrixCtrl(right) {}
    // As pyasc writes it.
    LoadData3DParamsV2(uint8_t left, uint8_t right, uint8_t top, uint8_t bottom, uint16_t h, uint16_t w, uint16_t channels, uint16_t k,
                       uint16_t m, uint16_t kStart, uint16_t mStart, uint8_t stepW, uint8_t stepH, uint8_t sideW, uint8_t sideH,
                       uint8_t dilationW, uint8_t dilationH, bool transposes, T pad, bool wide, bool tall, bool isRight)
        : LoadData3DParamsV2(NO_PADS, h, w, channels, k, m, kStart, mStart, stepW, stepH, sideW, sideH, dilationW,
                             dilationH, transposes, false, pad, wide, tall, isRight) {
        padList[0] = left, padList[1] = right, padList[2] = top, padList[3] = bottom;
    }
    NPUEMU_FIELDS("LoadData3DParamsV2", padList, l1H, l1W, channelSize, kExtension, mExtension, kStartPt, mStartPt, strideW, strideH,
                  filterW, filterH, dilationFilterW, dilationFilterH, enTranspose, enSmallK, padValue, filterSizeW, filterSizeH, fMatrixCtrl)
};

struct LoadData3DParamsV2Pro {
    uint16_t channelSize = 0;
    bool enTranspose = false, enSmallK = false, filterSizeW = false, filterSizeH = false, fMatrixCtrl = false;
    uint64_t extConfig = 0, filterConfig = 0x10101010101;
    NPUEMU_PLAIN_STRUCT(LoadData3DParamsV2Pro, channelSize, enTranspose, enSmallK, filterSizeW, filterSizeH, fMatrixCtrl, extConfig, filterConfig)
};

struct LoadDataRepeatParam {
    uint16_t repeatStride = 0;
    uint8_t repeatTime = 1, repeatMode = 0;
    NPUEMU_PLAIN_STRUCT(LoadDataRepeatParam, repeatStride, repeatTime, repeatMode)
};

struct IsResetLoad3dConfig {
    bool isSetFMatrix = true, isSetPadding = true;
};
inline constexpr IsResetLoad3dConfig IS_RESER_LOAD3D_DEFAULT_CONFIG{};
enum class FmatrixMode : uint8_t { FMATRIX_LEFT, FMATRIX_RIGHT };

template <class T>
struct InitConstValueParams {
    uint16_t repeatTimes = 0, blockNum = 0, dstGap = 0;
    T initValue = 0;
    NPUEMU_CONSTRUCTOR(InitConstValueParams, repeatTimes, initValue)
    NPUEMU_PLAIN_STRUCT(InitConstValueParams, repeatTimes, blockNum, dstGap, initValue)
};

struct MmadParams {
    uint16_t m = 0, n = 0, k = 0;
    bool isBias = false;
    int32_t fmOffset = 0;
    bool enSsparse = false, enWinogradA = false, enWinogradB = false;
    uint8_t unitFlag = 0;
    bool cmatrixSource = false, cmatrixInitVal = true, kDirectionAlign = false, disableGemv = false;
    MmadParams() = default;
    NPUEMU_CONSTRUCTOR(MmadParams, m, n, k, unitFlag, cmatrixSource, cmatrixInitVal)
    NPUEMU_CONSTRUCTOR(MmadParams, m, n, k, isBias, fmOffset, enSsparse, enWinogradA, enWinogradB)
    NPUEMU_FIELDS("MmadParams", m, n, k, isBias, unitFlag, cmatrixSource, cmatrixInitVal, kDirectionAlign, disableGemv)
};

struct FixpipeParamsV220 {
    uint16_t nSize = 0, mSize = 0, srcStride = 0;
    uint32_t dstStride = 0;
    QuantMode_t quantPre = NoQuant;
    uint64_t deqScalar = 0;
    uint16_t ndNum = 1, srcNdStride = 0, dstNdStride = 0;
    bool reluEn = false;
    uint8_t unitFlag = 0;
    bool isChannelSplit = false;
    NPUEMU_CONSTRUCTOR(FixpipeParamsV220, nSize, mSize, srcStride, dstStride, reluEn)
    NPUEMU_CONSTRUCTOR(FixpipeParamsV220, nSize, mSize, srcStride, dstStride, reluEn, quantPre, deqScalar, ndNum, srcNdStride,
                       dstNdStride, unitFlag)
    NPUEMU_PLAIN_STRUCT(FixpipeParamsV220, nSize, mSize, srcStride, dstStride, reluEn, quantPre, deqScalar, ndNum, srcNdStride,
                        dstNdStride, unitFlag, isChannelSplit)
};

struct FixpipeConfig {
    CO2Layout format;
    constexpr FixpipeConfig(CO2Layout layout) : format(layout) {}
    void npuemu_put() const { npuemu::put(npuemu::made("FixpipeConfig", format)); }
};
inline constexpr FixpipeConfig CFG_NZ{CO2Layout::NZ}, CFG_ROW_MAJOR{CO2Layout::ROW_MAJOR}, CFG_COLUMN_MAJOR{CO2Layout::COLUMN_MAJOR};

NPUEMU_COPY(LoadData, "load_data", LocalTensor, LocalTensor, LoadData2DParams)
NPUEMU_COPY(LoadData, "load_data", LocalTensor, GlobalTensor, LoadData2DParams)
NPUEMU_COPY(LoadData, "load_data", LocalTensor, LocalTensor, LoadData2DParamsV2)
NPUEMU_COPY(LoadData, "load_data", LocalTensor, GlobalTensor, LoadData2DParamsV2)
NPUEMU_COPY(LoadDataWithTranspose, "load_data_with_transpose", LocalTensor, LocalTensor, LoadData2dTransposeParams)

template <class T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2Pro& params) { npuemu::call("load_data", dst, src, params); }

template <class T, const IsResetLoad3dConfig& config = IS_RESER_LOAD3D_DEFAULT_CONFIG, class U = T>
void LoadData(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LoadData3DParamsV2<U>& params) {
    npuemu::call("calls:load_data_3d", dst, src, params, config.isSetFMatrix, config.isSetPadding);
}
inline void SetFmatrix(uint16_t l1H, uint16_t l1W, const uint8_t padList[4], FmatrixMode mode) {
    npuemu::call("calls:set_fmatrix", l1H, l1W, npuemu::list(padList, 4), mode);
}
template <class T> void SetLoadDataPaddingValue(T value) { npuemu::call("set_load_data_padding_value", npuemu::typed(value)); }
inline void SetLoadDataBoundary(uint32_t boundary) { npuemu::call("set_load_data_boundary", boundary); }
inline void SetLoadDataRepeat(const LoadDataRepeatParam& params) { npuemu::call("set_load_data_repeat", params); }

template <class T = int8_t, class U = uint8_t>
void LoadDataWithSparse(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& indices, const LoadData2DParams& params) {
    npuemu::call("load_data_with_sparse", dst, src, indices, params);
}

template <class T>
void InitConstValue(const LocalTensor<T>& dst, const InitConstValueParams<npuemu::Given<T>>& params) { npuemu::call("init_const_value", dst, params); }
template <class T>
void Fill(const LocalTensor<T>& dst, const InitConstValueParams<npuemu::Given<T>>& params) { InitConstValue(dst, params); }

template <class T, class U, class S>
void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<S>& b, const MmadParams& params) {
    npuemu::call("mmad", dst, a, b, params);
}
template <class T, class U, class S, class V>
void Mmad(const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<S>& b, const LocalTensor<V>& bias, const MmadParams& params) {
    npuemu::call("mmad", dst, a, b, bias, params);
}
template <class T = int32_t, class U = int8_t>
void MmadWithSparse(const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<U>& b, const MmadParams& params) {
    npuemu::call("mmad_with_sparse", dst, a, b, params);
}

enum class HF32Mode { ENABLE, DISABLE };
enum class HF32TransMode { NEAREST_AWAY, NEAREST_EVEN, NEAREST_ZERO = NEAREST_AWAY };
inline void SetHF32Mode(bool isOn) { npuemu::call("set_hf32_mode", isOn); }
inline void SetHF32Mode(HF32Mode mode) { SetHF32Mode(mode == HF32Mode::ENABLE); }
inline void SetHF32TransMode(bool mode) { npuemu::call("set_hf32_trans_mode", mode); }
inline void SetHF32TransMode(HF32TransMode mode) { SetHF32TransMode(mode == HF32TransMode::NEAREST_ZERO); }
inline void SetMMLayoutTransform(bool mode) { npuemu::call("set_mm_layout_transform", mode); }

#define NPUEMU_FIXPIPE(Target)                                                                                          \
    template <class T, class U, const FixpipeConfig& config = CFG_ROW_MAJOR>                                            \
    void Fixpipe(const Target<T>& dst, const LocalTensor<U>& src, const FixpipeParamsV220& params) {                    \
        npuemu::call("fixpipe", dst, src, params, config);                                                              \
    }                                                                                                                   \
    template <class T, class U, const FixpipeConfig& config = CFG_ROW_MAJOR, class S = uint64_t>                        \
    void Fixpipe(const Target<T>& dst, const LocalTensor<U>& src, const LocalTensor<S>& scales, const FixpipeParamsV220& params) { \
        npuemu::call("fixpipe", dst, src, scales, params, config);                                                      \
    }
NPUEMU_FIXPIPE(GlobalTensor)
NPUEMU_FIXPIPE(LocalTensor)
inline void SetFixpipePreQuantFlag(uint64_t word) { npuemu::call("set_fix_pipe_pre_quant_flag", word); }

}  // namespace AscendC
