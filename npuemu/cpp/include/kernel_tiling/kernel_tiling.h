// The tilings of the high-level calls: plain structs for kernels, and the same bytes with accessors for the host.
#pragma once
#include <cstring>

#include "npuemu/bridge.h"

#define NPUEMU_CUBE_SIZES(F)                                                                                                    \
    F(usedCoreNum) F(M) F(N) F(Ka) F(Kb) F(singleCoreM) F(singleCoreN) F(singleCoreK) F(baseM) F(baseN) F(baseK) F(depthA1)     \
    F(depthB1) F(stepM) F(stepN) F(isBias) F(transLength) F(iterateOrder) F(shareMode) F(shareL1Size) F(shareL0CSize) F(shareUbSize)
#define NPUEMU_CUBE_BATCHES(F) F(batchM) F(batchN) F(singleBatchM) F(singleBatchN)
#define NPUEMU_CUBE_LAYOUTS(F)                                                                                                  \
    F(stepKa) F(stepKb) F(depthAL1CacheUB) F(depthBL1CacheUB) F(dbL0A) F(dbL0B) F(dbL0C) F(ALayoutInfoB) F(ALayoutInfoS)        \
    F(ALayoutInfoN) F(ALayoutInfoG) F(ALayoutInfoD) F(BLayoutInfoB) F(BLayoutInfoS) F(BLayoutInfoN) F(BLayoutInfoG)             \
    F(BLayoutInfoD) F(CLayoutInfoB) F(CLayoutInfoS1) F(CLayoutInfoN) F(CLayoutInfoG) F(CLayoutInfoS2) F(BatchNum) F(mxTypePara)
#define NPUEMU_CUBE_FIELDS(F) NPUEMU_CUBE_SIZES(F) NPUEMU_CUBE_BATCHES(F) NPUEMU_CUBE_LAYOUTS(F)
#define NPUEMU_SOFTMAX_FIELDS(F)                                                                                                \
    F(srcM) F(srcK) F(srcSize) F(outMaxM) F(outMaxK) F(outMaxSize) F(splitM) F(splitK) F(splitSize) F(reduceM) F(reduceK)       \
    F(reduceSize) F(rangeM) F(tailM) F(tailSplitSize) F(tailReduceSize)
#define NPUEMU_RMSNORM_FIELDS(F)                                                                                                \
    F(bLength) F(sLength) F(hLength) F(originalHLength) F(reciprocalOfHLength) F(mainBshLength) F(mainBsLength)                 \
    F(mainBsLengthAlign) F(loopRound) F(inputTailPos) F(tailBshLength) F(tailBsLength)

namespace AscendC::tiling {

// npuemu.cpp.load reads the names of the fields from these three, so they are written out.
struct TCubeTiling {
    int32_t usedCoreNum = 0, M = 0, N = 0, Ka = 0, Kb = 0, singleCoreM = 0, singleCoreN = 0, singleCoreK = 0, baseM = 0, baseN = 0,
            baseK = 0, depthA1 = 0, depthB1 = 0, stepM = 0, stepN = 0, isBias = 0, transLength = 0, iterateOrder = 0, shareMode = 0,
            shareL1Size = 0, shareL0CSize = 0, shareUbSize = 0, batchM = 0, batchN = 0, singleBatchM = 0, singleBatchN = 0, stepKa = 0,
            stepKb = 0, depthAL1CacheUB = 0, depthBL1CacheUB = 0, dbL0A = 0, dbL0B = 0, dbL0C = 0, ALayoutInfoB = 0, ALayoutInfoS = 0,
            ALayoutInfoN = 0, ALayoutInfoG = 0, ALayoutInfoD = 0, BLayoutInfoB = 0, BLayoutInfoS = 0, BLayoutInfoN = 0, BLayoutInfoG = 0,
            BLayoutInfoD = 0, CLayoutInfoB = 0, CLayoutInfoS1 = 0, CLayoutInfoN = 0, CLayoutInfoG = 0, CLayoutInfoS2 = 0, BatchNum = 0,
            mxTypePara = 0;
};

struct SoftMaxTiling {
    uint32_t srcM = 0, srcK = 0, srcSize = 0, outMaxM = 0, outMaxK = 0, outMaxSize = 0, splitM = 0, splitK = 0, splitSize = 0, reduceM = 0,
             reduceK = 0, reduceSize = 0, rangeM = 0, tailM = 0, tailSplitSize = 0, tailReduceSize = 0;
};

struct RmsNormTiling {
    uint32_t bLength = 0, sLength = 0, hLength = 0, originalHLength = 0;
    float reciprocalOfHLength = 0;
    uint32_t mainBshLength = 0, mainBsLength = 0, mainBsLengthAlign = 0, loopRound = 0, inputTailPos = 0, tailBshLength = 0, tailBsLength = 0;
};

}  // namespace AscendC::tiling

using AscendC::tiling::RmsNormTiling;
using AscendC::tiling::SoftMaxTiling;
using AscendC::tiling::TCubeTiling;

namespace AscendC {
using tiling::RmsNormTiling;
using tiling::SoftMaxTiling;
using tiling::TCubeTiling;
}  // namespace AscendC

#define NPUEMU_ACCESSORS(field)                                \
    void set_##field(decltype(field) value) { field = value; } \
    decltype(field) get_##field() const { return field; }
#define NPUEMU_HOST_TILING(Name, FIELDS)                                                                                   \
    struct Name : AscendC::tiling::Name {                                                                                  \
        FIELDS(NPUEMU_ACCESSORS)                                                                                           \
        size_t GetDataSize() const { return sizeof *this; }                                                                \
        void SaveToBuffer(void* buffer, size_t room) const { memcpy(buffer, this, room < sizeof *this ? room : sizeof *this); } \
    };

namespace optiling {
NPUEMU_HOST_TILING(TCubeTiling, NPUEMU_CUBE_FIELDS)
NPUEMU_HOST_TILING(SoftMaxTiling, NPUEMU_SOFTMAX_FIELDS)
NPUEMU_HOST_TILING(RmsNormTiling, NPUEMU_RMSNORM_FIELDS)
}  // namespace optiling

namespace npuemu {
// A struct as the bytes that it holds.
template <class T> auto raw(const T& value) { return bytes(&value, sizeof value); }
}  // namespace npuemu
