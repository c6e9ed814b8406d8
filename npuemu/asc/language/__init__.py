"""pyasc's deep import paths. Each gives every name of `asc`, or under `adv` of `asc.adv`."""

from importlib import import_module

from npuemu.asc.language import core as core
from npuemu.asc.language.mirrors import mirror

_ADV = "activation math matmul normalization quantization sort tiling types"
_BASIC = """
block_sync cache common data_copy determine_compute_sync dump_tensor fixpipe list_tensor mm proposal scalar
set_atomic sys_var vec_binary vec_binary_scalar vec_brcb vec_cmpsel vec_duplicate vec_gather vec_gather_mask
vec_reduce vec_scatter vec_ternary_scalar vec_transpose vec_unary vec_vconv
"""

_asc = import_module("npuemu.asc")
mirror(__name__, _asc)
mirror(f"{__name__}.adv", import_module("npuemu.asc.adv"), _ADV.split())
mirror(f"{__name__}.basic", _asc, _BASIC.split())
mirror(f"{__name__}.fwk", _asc, ["tpipe"])
