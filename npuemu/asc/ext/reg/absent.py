"""The vendor's names that this module does not have, and what to say to a kernel that calls one."""

from collections.abc import Callable
from typing import Any, NoReturn

from npuemu.errors import UnsupportedError, UsageError

LEFT_OUT = frozenset(
    [
        "abs_sub",
        "add_c",
        "clear_spr",
        "gather_b",
        "get_spr",
        "histograms",
        "mask_gen_with_reg_tensor",
        "move_mask",
        "mull",
        "muls_cast",
        "prelu",
        "set_ctrl_spr",
        "sub_c",
        "unsqueeze",
    ]
)
RENAMED = {
    "compare_scalar": "compares",
    "copy": "move",
    "data_copy": "load_align or store_align",
    "data_copy_gather": "gather",
    "data_copy_scatter": "scatter",
    "data_copy_unalign": "load_unalign or store_unalign",
    "data_copy_unalign_post": "store_unalign_post",
    "data_copy_unalign_pre": "load_unalign_pre",
    "fused_exp_sub": "exp_sub",
    "fused_mul_dst_add": "mul_dst_add",
    "gather_mask": "squeeze",
    "mask_and": "and_",
    "mask_de_interleave": "de_interleave",
    "mask_interleave": "interleave",
    "mask_mov": "move",
    "mask_not": "not_",
    "mask_or": "or_",
    "mask_pack": "pack",
    "mask_sel": "select",
    "mask_unpack": "unpack",
    "mask_xor": "xor",
    "mula": "mul_add_dst",
    "pair_reduce_sum": "pair_reduce_elem",
    "UnalignReg": "UnalignRegForLoad or UnalignRegForStore",
    **{f"reduce_{kind}": "reduce" for kind in ("max", "min", "sum")},
    **{f"reduce_{kind}_with_data_block": "reduce_data_block" for kind in ("max", "min", "sum")},
}


def refusal(name: str) -> Callable[..., NoReturn]:
    if name not in LEFT_OUT and name not in RENAMED:
        raise AttributeError(f"module 'asc.ext.reg' has no attribute {name!r}")

    def refuse(*_: Any, **__: Any) -> NoReturn:
        if name in RENAMED:
            raise UsageError(f"`reg.{name}` is the vendor's old spelling; here it is {RENAMED[name]}")
        raise UnsupportedError(f"npuemu does not emulate `reg.{name}`")

    return refuse
