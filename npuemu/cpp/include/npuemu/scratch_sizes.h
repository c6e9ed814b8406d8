// How much scratch the vector library wants, and its tilings. The sizes are those of npuemu's library, not the vendor's.
#pragma once
#include <initializer_list>
#include <vector>

#include "kernel_tiling/kernel_tiling.h"
#include "tiling/platform/platform_ascendc.h"

namespace ge {

class Shape {
public:
    Shape() = default;
    Shape(const std::vector<int64_t>& sides) : sides_(sides) {}
    Shape(std::initializer_list<int64_t> sides) : sides_(sides) {}
    size_t GetDimNum() const { return sides_.size(); }
    int64_t GetDim(size_t axis) const { return axis < sides_.size() ? sides_[axis] : 0; }
    std::vector<int64_t> GetDims() const { return sides_; }
    int64_t GetShapeSize() const {
        int64_t size = !sides_.empty();
        for (int64_t side : sides_) size *= side;
        return size;
    }
    void npuemu_put() const { npuemu::put(npuemu::list(sides_.data(), sides_.size())); }

private:
    std::vector<int64_t> sides_;
};

}  // namespace ge

namespace npuemu {

struct ScratchRange {
    uint32_t most, least;
    bool into(uint32_t& max, uint32_t& min) const { return max = most, min = least, true; }
};
template <class... A> ScratchRange scratch(const char* op, const A&... arguments) { return ask<ScratchRange>(op, arguments...); }
inline ScratchRange scratch_for(const char* call, const ge::Shape& shape) { return scratch("scratch_sizes:elementwise", call, shape); }

}  // namespace npuemu

namespace AscendC {

using TensorShape = ge::Shape;

#define NPUEMU_RANGE uint32_t& max, uint32_t& min
#define NPUEMU_SHAPE const ge::Shape& shape, uint32_t typeSize
#define NPUEMU_FACTOR(Name, op)                                                                  \
    inline void Get##Name##TmpBufferFactorSize(uint32_t typeSize, uint32_t& copies, uint32_t& extra) { \
        copies = npuemu::ask<uint32_t>("scratch_sizes:copies", op, typeSize), extra = 0;         \
    }
#define NPUEMU_FUNCTION(Name, op)                                                                                                 \
    inline bool Get##Name##MaxMinTmpSize(NPUEMU_SHAPE, bool, NPUEMU_RANGE) { return npuemu::scratch_for(op, shape).into(max, min); } \
    NPUEMU_FACTOR(Name, op)
#define NPUEMU_FUNCTION_OF_TWO NPUEMU_FUNCTION
#include "npuemu/maths.def"
#define NPUEMU_FACTOR_AND_RANGE NPUEMU_FUNCTION
NPUEMU_FACTOR_AND_RANGE(Axpy, "adv.axpy")
NPUEMU_FACTOR_AND_RANGE(Exp, "adv.exp")
#undef NPUEMU_FUNCTION
#undef NPUEMU_FUNCTION_OF_TWO
NPUEMU_FACTOR(SwiGLU, "ext.swiglu")
NPUEMU_FACTOR(AscendQuant, "adv.quant")

inline void GetGeluMaxMinTmpSize(NPUEMU_SHAPE, NPUEMU_RANGE) { npuemu::scratch_for("ext.gelu", shape).into(max, min); }
inline uint32_t GetGeluMaxTmpSize(NPUEMU_SHAPE) { return npuemu::scratch_for("ext.gelu", shape).most; }
inline uint32_t GetGeluMinTmpSize(NPUEMU_SHAPE) { return npuemu::scratch_for("ext.gelu", shape).least; }
inline void GetSwiGLUMaxMinTmpSize(NPUEMU_SHAPE, NPUEMU_RANGE, bool = false) { npuemu::scratch_for("ext.swiglu", shape).into(max, min); }
inline void GetAscendQuantMaxMinTmpSize(NPUEMU_SHAPE, NPUEMU_RANGE) { npuemu::scratch_for("adv.quant", shape).into(max, min); }
inline void GetPowerMaxMinTmpSize(const ge::Shape& base, const ge::Shape& exponent, bool, uint32_t, bool, NPUEMU_RANGE) {
    npuemu::scratch_for("ext.power", base.GetShapeSize() < exponent.GetShapeSize() ? exponent : base).into(max, min);
}
inline void GetBroadCastMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const ge::Shape& src, const ge::Shape& dst, uint32_t typeSize,
                                      bool, NPUEMU_RANGE) {
    npuemu::scratch("scratch_sizes:broadcast", dst, typeSize).into(max, min);
}

// These calls take no scratch tensor, or leave it alone.
inline void GetSiluTmpSize(NPUEMU_SHAPE, bool, NPUEMU_RANGE) { max = min = 0; }
inline void GetSwishTmpSize(NPUEMU_SHAPE, bool, NPUEMU_RANGE) { max = min = 0; }
inline void GetArangeMaxMinTmpSize(NPUEMU_RANGE) { max = min = 0; }
inline void GetArithProgressionMaxMinTmpSize(NPUEMU_RANGE) { max = min = 0; }
inline void GetClampMaxMinTmpSize(NPUEMU_SHAPE, bool, NPUEMU_RANGE) { max = min = 32; }  // a buffer has at least a block
inline uint32_t GetConcatTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t, uint32_t) { return 0; }
inline uint32_t GetSortTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t count, uint32_t) { return count * 8; }  // the records

inline uint32_t GetSoftMaxMaxTmpSize(NPUEMU_SHAPE, bool) { return npuemu::scratch("scratch_sizes:rows", shape).most; }
inline uint32_t GetSoftMaxMinTmpSize(NPUEMU_SHAPE, bool) { return npuemu::scratch("scratch_sizes:rows", shape).least; }
inline void SoftMaxTilingFunc(NPUEMU_SHAPE, uint32_t, tiling::SoftMaxTiling& tiling) {
    tiling = npuemu::ask<tiling::SoftMaxTiling>("scratch_sizes:softmax_tiling", shape, typeSize);
}
inline bool GetRmsNormMaxMinTmpSize(NPUEMU_SHAPE, NPUEMU_RANGE, bool = false) { return npuemu::scratch("scratch_sizes:rows", shape).into(max, min); }
inline bool GetRmsNormTilingInfo(const ge::Shape& shape, const ge::Shape& original, uint32_t, uint32_t, tiling::RmsNormTiling& tiling, bool = false) {
    tiling = npuemu::ask<tiling::RmsNormTiling>("scratch_sizes:rmsnorm_tiling", shape, original);
    return true;
}

}  // namespace AscendC
