"""The scalar unit's data cache."""

from npuemu.asc.arguments import member, operand, whole
from npuemu.asc.enums import CacheLine, DcciDst, MemDsbT
from npuemu.asc.program import running
from npuemu.asc.tensors import GlobalTensor
from npuemu.isa.hardware import Space
from npuemu.isa.scalar import CacheFlush, CachePreload, MemoryBarrier

__all__ = ["data_cache_clean_and_invalid", "data_cache_preload", "data_sync_barrier"]


def data_cache_clean_and_invalid(entire_type: CacheLine, dst: GlobalTensor, dcci_dst: DcciDst | None = None) -> None:
    """Write back and drop the whole cache, or the line at `dst` from that byte on."""
    tensor = operand(dst, "data_cache_clean_and_invalid", "dst", Space.GM)
    entire = member(entire_type, CacheLine, "`entire_type`") is CacheLine.ENTIRE_DATA_CACHE
    if dcci_dst is None or member(dcci_dst, DcciDst, "`dcci_dst`") is not DcciDst.CACHELINE_UB:  # UB is not cached
        running.get().issue(CacheFlush(None if entire else tensor.memory.address + tensor.address))


def data_cache_preload(src: GlobalTensor, cache_offset: int) -> None:
    """Fetch the line `cache_offset` bytes past `src`, so that a later `get_value` of it is a hit."""
    tensor = operand(src, "data_cache_preload", "src", Space.GM)
    running.get().issue(CachePreload(tensor.memory.address + tensor.address + whole(cache_offset, "`cache_offset`")))


def data_sync_barrier(arg0: MemDsbT) -> None:
    """Wait for the scalar unit's own loads and stores, which orders them before all that it issues later."""
    member(arg0, MemDsbT, "`arg0`")
    running.get().issue(MemoryBarrier())
