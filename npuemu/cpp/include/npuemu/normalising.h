// The library calls that normalise rows.
#pragma once
#include "kernel_tiling/kernel_tiling.h"

namespace AscendC {

// The rows and columns as stored, and those that hold data. If it is all zero, the source's ShapeInfo says.
struct SoftMaxShapeInfo {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};

enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };
struct SoftmaxConfig {
    bool isCheckTiling = true;
    uint32_t oriSrcM = 0, oriSrcK = 0;
    SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};
inline constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG{};

}  // namespace AscendC

namespace npuemu {

template <class T, class Totals, class Scratch>
void softmax(const AscendC::LocalTensor<T>& dst, const Totals& sum, const Totals& max, AscendC::LocalTensor<T> src, const Scratch& tmp,
             const SoftMaxTiling& tiling, AscendC::SoftMaxShapeInfo shape, const AscendC::SoftmaxConfig& config, bool isBasicBlock, bool isNz) {
    if (config.mode != AscendC::SoftmaxMode::SOFTMAX_NORMAL) unsupported("SoftMax with SOFTMAX_OUTPUT_WITHOUT_BRC");
    if (config.oriSrcM && config.oriSrcK) {
        constexpr uint32_t unit = AscendC::ONE_BLK_SIZE / sizeof(T);
        shape = {config.oriSrcM, (config.oriSrcK + unit - 1) / unit * unit, config.oriSrcM, config.oriSrcK};
    }
    const uint32_t stored[] = {shape.srcM, shape.srcK}, original[] = {shape.oriSrcM, shape.oriSrcK};
    if (shape.srcM && shape.srcK) src.SetShapeInfo({2, stored, 2, original, AscendC::DataFormat::ND});
    call("library:softmax", dst, sum, max, src, raw(tiling), tmp, isBasicBlock, isNz);
}

}  // namespace npuemu

namespace AscendC {

// `scratch` is a parameter and its comma, or nothing, and `argument` is then the scratch tensor or None.
#define NPUEMU_NORMALISING(scratch, argument)                                                                                   \
    template <class T, bool isReuseSource = false, bool isBasicBlock = false, bool isDataFormatNZ = false,                      \
              const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG, class U = T>                                                   \
    void SoftMax(const LocalTensor<T>& dst, const LocalTensor<U>& sum, const LocalTensor<U>& max, const LocalTensor<T>& src,    \
                 NPUEMU_OPEN scratch const SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {}) {                         \
        npuemu::softmax(dst, sum, max, src, argument, tiling, shape, config, isBasicBlock, isDataFormatNZ);                     \
    }                                                                                                                           \
    template <class T, bool isReuseSource = false, bool isBasicBlock = false, const SoftmaxConfig& config = SOFTMAX_DEFAULT_CFG> \
    void SoftMax(NPUEMU_ONE_SOURCE, NPUEMU_OPEN scratch const SoftMaxTiling& tiling, const SoftMaxShapeInfo& shape = {}) {      \
        npuemu::softmax(dst, nullptr, nullptr, src, argument, tiling, shape, config, isBasicBlock, false);                      \
    }                                                                                                                           \
    template <class T, bool isBasicBlock = false>                                                                               \
    void RmsNorm(NPUEMU_ONE_SOURCE, const LocalTensor<T>& gamma, NPUEMU_OPEN scratch npuemu::Given<T> epsilon, const RmsNormTiling& tiling) { \
        npuemu::call("library:rmsnorm", dst, src, gamma, epsilon, npuemu::raw(tiling), argument, isBasicBlock);                 \
    }
NPUEMU_NORMALISING((), nullptr)
NPUEMU_NORMALISING((NPUEMU_SCRATCH,), tmp)

}  // namespace AscendC
