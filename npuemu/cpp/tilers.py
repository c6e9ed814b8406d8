"""What host code asks about the chip and of the matmul tilers. Headers name these as "tilers:NAME"."""

import struct

from npuemu.asc.adv import TCubeTiling
from npuemu.asc.lib.host import PlatformAscendC
from npuemu.asc.lib.host.tilers import FAILED, OK, MatmulApiTilingBase
from npuemu.cpp.calls import SYSTEM_WORKSPACE


def figure(platform: PlatformAscendC, name: str) -> int:
    """A size in MiB comes back in bytes."""
    return int(getattr(platform.chip, name) * (1 << 20 if name.endswith("_mib") else 1))


def system_workspace_bytes() -> int:
    return SYSTEM_WORKSPACE


def cube_tiling(tiler: MatmulApiTilingBase) -> bytes:
    """All zero if there is none. The C++ struct has one more field, for formats that are not emulated."""
    tiling = TCubeTiling()
    tiler.get_tiling(tiling)
    return tiling.pack() + bytes(4)


def numbers(values: tuple[int, ...] | None, count: int) -> bytes:
    """A status, and then `count` int32."""
    return struct.pack(f"<{count + 1}i", OK if values else FAILED, *(values or (0,) * count))
