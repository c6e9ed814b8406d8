"""What a chip can do and pyasc cannot say. A kernel that uses this module runs here, but not through pyasc."""

from importlib import import_module
from types import ModuleType

from npuemu.asc.enums import Position
from npuemu.asc.ext.activations import geglu, gelu, power, quant_by_channel, sigmoid, swiglu, swish
from npuemu.asc.ext.broadcasting import broadcast
from npuemu.asc.ext.callbacks import set_matmul_callbacks
from npuemu.asc.ext.copies import DataCopyExtParams, PaddingMode, data_copy_l1_to_ub, data_copy_pad
from npuemu.asc.ext.cube_stores import fixpipe_to_ub
from npuemu.asc.ext.fills import arange, fill_global
from npuemu.asc.ext.mutexes import alloc_mutex_id, mutex_lock, mutex_unlock, release_mutex_id
from npuemu.asc.ext.nd_dma import NdDmaParams, nd_dma_copy, nd_dma_dci
from npuemu.asc.ext.uncached import read_gm_bypass_dcache, write_gm_bypass_dcache
from npuemu.asc.fixpipe_buffer import set_fix_pipe_config
from npuemu.asc.loop_mode import DataCopyMVType, LoopModeParams, reset_loop_mode_para, set_loop_mode_para
from npuemu.asc.totals import get_reduce_repeat_sum_spr
from npuemu.asc.vector_index import create_vec_index
from npuemu.isa.dtypes import bfloat16, int4

__all__ = [
    "DataCopyExtParams",
    "DataCopyMVType",
    "LoopModeParams",
    "NdDmaParams",
    "PaddingMode",
    "Position",
    "alloc_mutex_id",
    "arange",
    "bfloat16",
    "broadcast",
    "create_vec_index",
    "data_copy_l1_to_ub",
    "data_copy_pad",
    "fill_global",
    "fixpipe_to_ub",
    "geglu",
    "gelu",
    "get_reduce_repeat_sum_spr",
    "int4",
    "mutex_lock",
    "mutex_unlock",
    "nd_dma_copy",
    "nd_dma_dci",
    "power",
    "quant_by_channel",
    "read_gm_bypass_dcache",
    "release_mutex_id",
    "reset_loop_mode_para",
    "set_fix_pipe_config",
    "set_loop_mode_para",
    "set_matmul_callbacks",
    "sigmoid",
    "swiglu",
    "swish",
    "write_gm_bypass_dcache",
]


def __getattr__(name: str) -> ModuleType:
    """`simt` and `reg` are large, and most kernels use neither."""
    if name in ("reg", "simt"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module 'asc.ext' has no attribute {name!r}")
