"""What a chip can do and pyasc cannot say. A kernel that uses this module runs here, but not through pyasc."""

from importlib import import_module
from types import ModuleType

from npuemu.asc.ext.copies import DataCopyExtParams, PaddingMode, data_copy_l1_to_ub, data_copy_pad
from npuemu.asc.ext.cube_stores import fixpipe_to_ub
from npuemu.asc.ext.mutexes import alloc_mutex_id, mutex_lock, mutex_unlock, release_mutex_id
from npuemu.asc.ext.nd_dma import NdDmaParams, nd_dma_copy, nd_dma_dci
from npuemu.asc.loop_mode import DataCopyMVType, LoopModeParams, reset_loop_mode_para, set_loop_mode_para
from npuemu.asc.vector_index import create_vec_index
from npuemu.isa.dtypes import bfloat16, int4

__all__ = [
    "DataCopyExtParams",
    "DataCopyMVType",
    "LoopModeParams",
    "NdDmaParams",
    "PaddingMode",
    "alloc_mutex_id",
    "bfloat16",
    "create_vec_index",
    "data_copy_l1_to_ub",
    "data_copy_pad",
    "fixpipe_to_ub",
    "int4",
    "mutex_lock",
    "mutex_unlock",
    "nd_dma_copy",
    "nd_dma_dci",
    "release_mutex_id",
    "reset_loop_mode_para",
    "set_loop_mode_para",
]


def __getattr__(name: str) -> ModuleType:
    """`simt` and `reg` are large, and most kernels use neither."""
    if name in ("reg", "simt"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module 'asc.ext' has no attribute {name!r}")
