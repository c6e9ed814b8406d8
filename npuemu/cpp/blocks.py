"""The vector calls whose C++ shape differs from the kernel language's. Headers name them as "blocks:NAME"."""

import struct

from npuemu import asc
from npuemu.asc.program import running
from npuemu.asc.transposes import Blocks, _listed
from npuemu.isa.dtypes import DataType
from npuemu.isa.hardware import CoreKind

_CHIP_ADDRESS = 0xFFFF_FFFF
"""The bits of a C++ pointer into UB that are its address on the chip."""


def trans_data_to_5hd(dst: Blocks, src: Blocks, params: asc.TransDataTo5HDParams, dtype: DataType) -> None:
    """Each side is 16 pointers, or a tensor that holds them."""
    program = running.get()
    if not program.skips("trans_data_to_5hd", CoreKind.VECTOR):
        targets, sources = ([pointer & _CHIP_ADDRESS for pointer in side] for side in _listed(program, dst, src))
        asc.trans_data_to_5hd(targets, sources, params, dtype=dtype)


def merged_counts() -> bytes:
    return struct.pack("<4H", *(count.known() for count in asc.get_mrg_sort_result()))


def concatenated(src: asc.LocalTensor, tmp: asc.LocalTensor, repeats: int) -> asc.LocalTensor:
    dst = asc.LocalTensor(src.dtype)
    asc.adv.concat(dst, src, tmp, repeats)
    return dst
