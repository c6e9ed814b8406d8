"""Tiling on the host."""

from npuemu.asc.lib.host.enums import (
    CubeFormat,
    DataType,
    DequantType,
    MatrixMadType,
    MatrixTraverse,
    ScheduleType,
    TPosition,
)
from npuemu.asc.lib.host.platform import PlatformAscendC, PlatformAscendCManager, get_ascendc_platform
from npuemu.asc.lib.host.tilers import BatchMatmulTiling, MatmulApiTiling, MatmulConfigParams, MultiCoreMatmulTiling

__all__ = [
    "BatchMatmulTiling",
    "CubeFormat",
    "DataType",
    "DequantType",
    "MatmulApiTiling",
    "MatmulConfigParams",
    "MatrixMadType",
    "MatrixTraverse",
    "MultiCoreMatmulTiling",
    "PlatformAscendC",
    "PlatformAscendCManager",
    "ScheduleType",
    "TPosition",
    "get_ascendc_platform",
]
