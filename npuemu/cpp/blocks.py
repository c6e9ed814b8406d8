"""The vector calls whose C++ shape differs from the kernel language's. Headers name them as "blocks:NAME"."""

import struct

from npuemu import asc
from npuemu.isa.dtypes import DataType

_CHIP_ADDRESS = 0xFFFF_FFFF
"""The bits of a C++ pointer into UB that are its address on the chip."""


def trans_data_to_5hd(dst: list[int], src: list[int], params: asc.TransDataTo5HDParams, dtype: DataType) -> None:
    targets, sources = ([pointer & _CHIP_ADDRESS for pointer in side] for side in (dst, src))
    asc.trans_data_to_5hd(targets, sources, params, dtype=dtype)


def merged_counts() -> bytes:
    return struct.pack("<4H", *(count.known() for count in asc.get_mrg_sort_result()))


def concatenated(src: asc.LocalTensor, tmp: asc.LocalTensor, repeats: int) -> asc.LocalTensor:
    dst = asc.LocalTensor(src.dtype)
    asc.adv.concat(dst, src, tmp, repeats)
    return dst
