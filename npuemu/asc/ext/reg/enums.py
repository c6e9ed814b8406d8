"""What the vendor's register calls take as template arguments."""

from dataclasses import dataclass
from enum import Enum

from npuemu.isa.rounding import RoundMode


class MaskPattern(Enum):
    """ALLF is no lane; VLn the first n; H and Q the first half and quarter; M3 and M4 the multiples of 3 and 4."""

    ALL, ALLF, H, Q, M3, M4 = range(6)
    VL1, VL2, VL3, VL4, VL8, VL16, VL32, VL64, VL128 = range(6, 15)


class MaskMergeMode(Enum):
    """Whether inactive lanes of a result become 0, or stay as they were."""

    ZEROING, MERGING = range(2)


class HighLowPart(Enum):
    LOWEST, HIGHEST = range(2)


class LoadDist(Enum):
    DIST_NORM, DIST_BLK = range(2)
    DIST_BRC_B8, DIST_BRC_B16, DIST_BRC_B32 = range(2, 5)
    DIST_US_B8, DIST_US_B16, DIST_DS_B8, DIST_DS_B16 = range(5, 9)
    DIST_UNPACK_B8, DIST_UNPACK_B16, DIST_UNPACK_B32, DIST_UNPACK4_B8 = range(9, 13)
    DIST_E2B_B16, DIST_E2B_B32 = range(13, 15)
    DIST_DINTLV_B8, DIST_DINTLV_B16, DIST_DINTLV_B32 = range(15, 18)


class StoreDist(Enum):
    DIST_NORM, DIST_NORM_B8, DIST_NORM_B16, DIST_NORM_B32 = range(4)
    DIST_FIRST_ELEMENT_B8, DIST_FIRST_ELEMENT_B16, DIST_FIRST_ELEMENT_B32 = range(4, 7)
    DIST_PACK_B16, DIST_PACK_B32, DIST_PACK_B64, DIST_PACK4_B32 = range(7, 11)
    DIST_INTLV_B8, DIST_INTLV_B16, DIST_INTLV_B32 = range(11, 14)


class MaskDist(Enum):
    DIST_NORM, DIST_US, DIST_DS, DIST_PACK = range(4)


class MemType(Enum):
    VEC_STORE, VEC_LOAD, VEC_ALL, SCALAR_STORE, SCALAR_LOAD, SCALAR_ALL = range(6)


class IndexOrder(Enum):
    INCREASE_ORDER, DECREASE_ORDER = range(2)


class ReduceType(Enum):
    SUM, MAX, MIN = range(3)


class RegLayout(Enum):
    """Which of the narrow lanes within a wide one a cast uses."""

    UNKNOWN, ZERO, ONE, TWO, THREE = range(-1, 4)


class SatMode(Enum):
    UNKNOWN, NO_SAT, SAT = range(-1, 2)


class RegTrait(Enum):
    RegTraitNumOne, RegTraitNumTwo = 1, 2


@dataclass(frozen=True)
class CastTrait:
    """A field may stay UNKNOWN where it does not apply. CAST_NONE rounds to the nearest, ties to even."""

    layout_mode: RegLayout = RegLayout.UNKNOWN
    sat_mode: SatMode = SatMode.UNKNOWN
    mrg_mode: MaskMergeMode = MaskMergeMode.ZEROING
    round_mode: RoundMode = RoundMode.CAST_NONE
