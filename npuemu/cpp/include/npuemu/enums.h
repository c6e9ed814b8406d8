// The enums and constants of the basic calls.
#pragma once

namespace AscendC {

NPUEMU_ENUM(TPosition, "positions:TPosition", GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, SPM,
            SHM = SPM, TSCM, C2PIPE2GM, C2PIPE2LOCAL, MAX)
using QuePosition = TPosition;
NPUEMU_ENUM(Hardware, "Hardware", GM, UB, L1, L0A, L0B, L0C, BIAS, FIXBUF, MAX)
NPUEMU_ENUM(HardEvent, "HardEvent", MTE2_MTE1, MTE1_MTE2, MTE1_M, M_MTE1, MTE2_V, V_MTE2, MTE3_V, V_MTE3, M_V, V_M, V_V,
            MTE3_MTE1, MTE1_MTE3, MTE1_V, MTE2_M, M_MTE2, V_MTE1, M_FIX, FIX_M, MTE3_MTE2, MTE2_MTE3, S_V, V_S, S_MTE2,
            MTE2_S, S_MTE3, MTE3_S, MTE2_FIX, FIX_MTE2, FIX_S, M_S, FIX_MTE3, MTE1_FIX, FIX_MTE1, FIX_FIX, MAX)
NPUEMU_ENUM(RoundMode, "RoundMode", CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_ROUND, CAST_TRUNC, CAST_ODD, UNKNOWN = 255)
NPUEMU_ENUM(MaskMode, "MaskMode", NORMAL, COUNTER)
NPUEMU_ENUM(DataFormat, "DataFormat", ND, NZ, NCHW, NC1HWC0, NHWC, NCDHW, NDC1HWC0, FRACTAL_Z_3D)
NPUEMU_ENUM(CacheMode, "CacheMode", CACHE_MODE_DISABLE, CACHE_MODE_NORMAL, CACHE_MODE_LAST, CACHE_MODE_PERSISTENT = 4)
NPUEMU_ENUM(CacheRwMode, "CacheRwMode", READ = 1, WRITE, RW)
NPUEMU_ENUM(CacheLine, "CacheLine", SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE)
NPUEMU_ENUM(DcciDst, "DcciDst", CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC)
NPUEMU_ENUM(CO2Layout, "CO2Layout", NZ, ROW_MAJOR, COLUMN_MAJOR)

using TEventID = int8_t;

inline constexpr uint16_t ONE_BLK_SIZE = 32;
inline constexpr int32_t DEFAULT_C0_SIZE = 32, BLOCK_CUBE = 16, ONE_REPEAT_BYTE_SIZE = 256, DEFAULT_BLK_NUM = 8,
                         DEFAULT_BLK_STRIDE = 1, K_MAX_DIM = 8;
inline constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8, MAX_REPEAT_TIMES = 255;
inline constexpr uint64_t MASK_PLACEHOLDER = 0, MASK_PLACEHOLDER_LIST[2] = {};
inline constexpr int32_t MIX = 0, AIC = 1, AIV = 2;

}  // namespace AscendC

NPUEMU_ENUM(MemDsbT, "MemDsbT", ALL, DDR, UB, SEQ)
namespace AscendC {
using ::MemDsbT;
}
