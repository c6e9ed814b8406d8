// Loading an image into L1 through the preprocessor.
#pragma once

namespace AscendC {

NPUEMU_ENUM(AippInputFormat, "AippInputFormat", YUV420SP_U8, XRGB8888_U8, RGB888_U8 = 4, YUV400_U8 = 9)

template <class T>
struct AippPaddingParams {
    uint32_t paddingMode = 0;
    T paddingValueCh0 = 0, paddingValueCh1 = 0, paddingValueCh2 = 0, paddingValueCh3 = 0;
    NPUEMU_FIELDS("AippPaddingParams", paddingMode, paddingValueCh0, paddingValueCh1, paddingValueCh2, paddingValueCh3)
};

struct AippSwapParams {
    bool isSwapRB = false, isSwapUV = false, isSwapAX = false;
    NPUEMU_FIELDS("AippSwapParams", isSwapRB, isSwapUV, isSwapAX)
};

struct AippSingleLineParams {
    bool isSingleLineCopy = false;
    NPUEMU_FIELDS("AippSingleLineParams", isSingleLineCopy)
};

struct AippDataTypeConvParams {
    uint8_t dtcMeanCh0 = 0, dtcMeanCh1 = 0, dtcMeanCh2 = 0;
    half dtcMinCh0 = 0, dtcMinCh1 = 0, dtcMinCh2 = 0, dtcVarCh0 = 1, dtcVarCh1 = 1, dtcVarCh2 = 1;
    uint32_t dtcRoundMode = 0;
    NPUEMU_FIELDS("AippDataTypeConvParams", dtcMeanCh0, dtcMeanCh1, dtcMeanCh2, dtcMinCh0, dtcMinCh1, dtcMinCh2, dtcVarCh0, dtcVarCh1, dtcVarCh2,
                  dtcRoundMode)
};

template <class T>
struct AippChannelPaddingParams {
    uint32_t cPaddingMode = 0;
    T cPaddingValue = 0;
    NPUEMU_FIELDS("AippChannelPaddingParams", cPaddingMode, cPaddingValue)
};

struct AippColorSpaceConvParams {
    bool isEnableCsc = false;
    int16_t cscMatrixR0C0 = 0, cscMatrixR0C1 = 0, cscMatrixR0C2 = 0, cscMatrixR1C0 = 0, cscMatrixR1C1 = 0, cscMatrixR1C2 = 0, cscMatrixR2C0 = 0,
            cscMatrixR2C1 = 0, cscMatrixR2C2 = 0;
    uint8_t cscBiasIn0 = 0, cscBiasIn1 = 0, cscBiasIn2 = 0, cscBiasOut0 = 0, cscBiasOut1 = 0, cscBiasOut2 = 0;
    NPUEMU_FIELDS("AippColorSpaceConvParams", isEnableCsc, cscMatrixR0C0, cscMatrixR0C1, cscMatrixR0C2, cscMatrixR1C0, cscMatrixR1C1, cscMatrixR1C2,
                  cscMatrixR2C0, cscMatrixR2C1, cscMatrixR2C2, cscBiasIn0, cscBiasIn1, cscBiasIn2, cscBiasOut0, cscBiasOut1, cscBiasOut2)
};

template <class T>
struct AippParams {
    AippPaddingParams<T> paddingParams;
    AippSwapParams swapParams;
    AippSingleLineParams singleLineParams;
    AippDataTypeConvParams dtcParams;
    AippChannelPaddingParams<T> cPaddingParams;
    AippColorSpaceConvParams cscParams;
    void npuemu_put() const {
        npuemu::put(npuemu::made("AippParams", npuemu::dtype<T>, paddingParams, swapParams, singleLineParams, dtcParams, cPaddingParams, cscParams));
    }
};

struct LoadImageToLocalParams {
    uint16_t horizSize = 0, vertSize = 0, horizStartPos = 0, vertStartPos = 0, srcHorizSize = 0;
    uint8_t topPadSize = 0, botPadSize = 0;
    uint16_t leftPadSize = 0, rightPadSize = 0;
    NPUEMU_PLAIN_STRUCT(LoadImageToLocalParams, horizSize, vertSize, horizStartPos, vertStartPos, srcHorizSize, topPadSize, botPadSize, leftPadSize,
                        rightPadSize)
};

template <class T, class U>
void SetAippFunctions(const GlobalTensor<T>& image, AippInputFormat format, const AippParams<U>& config) {
    npuemu::call("set_aipp_functions", image, format, config);
}
template <class T, class U>
void SetAippFunctions(const GlobalTensor<T>& y, const GlobalTensor<T>& uv, AippInputFormat format, const AippParams<U>& config) {
    npuemu::call("set_aipp_functions", y, uv, format, config);
}
template <class T>
void LoadImageToLocal(const LocalTensor<T>& dst, const LoadImageToLocalParams& params) { npuemu::call("load_image_to_local", dst, params); }

}  // namespace AscendC
