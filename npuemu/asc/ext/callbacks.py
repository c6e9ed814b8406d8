"""The vendor's MatmulCallBackFunc."""

from collections.abc import Callable

from npuemu.asc.adv.matmul_object import Matmul
from npuemu.asc.arguments import typed
from npuemu.errors import UsageError

Copy = Callable[..., None] | None


def set_matmul_callbacks(matmul: Matmul, copy_out: Copy = None, copy_a1: Copy = None, copy_b1: Copy = None) -> None:
    """Have the cube core call these in place of the Matmul's own copies. Their local tensors are of int8.

    `copy_out(gm, l0c, params, tiling_ptr, data_ptr)` writes one tile, which `params` describes, to `gm`.
    `copy_a1(l1, gm, row, col, use_m, use_k, tiling_ptr, data_ptr)` fills `l1` in NZ with the `use_m` x `use_k`
    elements that start at base block (`row`, `col`). `copy_b1` takes `use_k, use_n`.
    """
    typed(matmul, Matmul, "`matmul` of set_matmul_callbacks")
    if not all(function is None or callable(function) for function in (copy_out, copy_a1, copy_b1)):
        raise UsageError("a callback of a Matmul is a function, or None")
    matmul._callbacks = matmul._callbacks._replace(copy_out=copy_out, copy_a1=copy_a1, copy_b1=copy_b1)
