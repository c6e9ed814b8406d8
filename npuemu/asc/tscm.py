"""TSCM: buffers at the end of a cube core's L1. A vector core names them, and its cube core fills them on request."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from npuemu.asc.arguments import bound, field, overloaded
from npuemu.asc.params import DataCopyParams, Nd2NzParams
from npuemu.asc.program import Program
from npuemu.asc.tensors import BaseTensor, LocalTensor
from npuemu.errors import Fault
from npuemu.isa.hardware import BLOCK, Space

Extent = int | DataCopyParams | Nd2NzParams


@dataclass
class Server:
    """Set once a vector core has registered a Matmul that its cube core serves."""

    fill: Callable[[LocalTensor, BaseTensor, Extent], None] | None = None


def request_copy(program: Program, dst: LocalTensor, src: BaseTensor, args: Any, kwargs: Any) -> None:
    """`data_copy` into TSCM, on a vector core."""
    extent = overloaded("data_copy into TSCM", (_by_count, _by_bursts, _to_nz), (), args, kwargs)
    if (space := bound(src, "data_copy", "src").memory.space) not in (Space.GM, Space.UB):
        raise Fault("wrong-memory", f"`data_copy` has no path from {space} to TSCM", "copy from GM or from UB")
    if fill := program.state(Server).fill:
        fill(dst, src, extent)
    elif not program.kernel.options.matmul_cube_only:
        raise Fault(
            "wrong-core",
            "a vector core reaches TSCM only through the cube core that serves its Matmul, and it has none yet",
            "register a Matmul first, or make this copy on the cube core",
        )


def reach(src: BaseTensor, extent: Extent) -> int:
    """The elements of `src` from the first that a copy reads to the last."""
    size = src.dtype.size
    if isinstance(extent, DataCopyParams):
        return max(extent.block_count * (extent.block_len + extent.src_stride) - extent.src_stride, 0) * BLOCK // size
    if isinstance(extent, Nd2NzParams):
        p = extent
        last = (p.nd_num - 1) * p.src_nd_matrix_stride + (p.n_value - 1) * p.src_d_value
        return last + p.d_value if p.nd_num and p.n_value else 0
    return extent - extent % (BLOCK // size)


def _by_count(count: int) -> Extent:
    return field(count, "`count`")


def _by_bursts(repeat_params: DataCopyParams) -> Extent:
    return repeat_params


def _to_nz(intri_params: Nd2NzParams) -> Extent:
    return intri_params
