"""The Ascend 950's forms of `data_copy_pad`, and its copy from L1 to UB."""

from enum import Enum
from typing import Annotated

from msgspec.structs import force_setattr

from npuemu.asc import copies, params
from npuemu.asc.arguments import field, member, typed, whole
from npuemu.asc.features import require
from npuemu.asc.neighbours import in_vector_core
from npuemu.asc.params import DataCopyPadExtParams, DataCopyPadParams, DataCopyParams
from npuemu.asc.paths import runs_here
from npuemu.asc.program import running
from npuemu.asc.tensors import BaseTensor, LocalTensor
from npuemu.errors import Fault
from npuemu.isa.hardware import Space


class PaddingMode(Enum):
    Normal = 0
    Compact = 1


class DataCopyExtParams(params.DataCopyExtParams, frozen=True):
    """With the Ascend 950's gaps. Coming in, `src_stride` may go down to `-block_len`, which reads one burst again."""

    src_stride: int = 0
    dst_stride: Annotated[int, 2**40 - 1] = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        gap = whole(self.src_stride, "DataCopyExtParams.src_stride")
        if gap < -self.block_len:
            raise Fault(
                "field-overflow",
                f"DataCopyExtParams.src_stride is {gap}, which steps backwards from bursts of {self.block_len} bytes",
                "keep it at -block_len or above",
            )
        field(max(gap, 0), "DataCopyExtParams.src_stride", 2**40 - 1)
        force_setattr(self, "src_stride", gap)


def data_copy_pad(
    dst: BaseTensor,
    src: BaseTensor,
    data_copy_params: params.DataCopyExtParams | DataCopyParams,
    pad_params: DataCopyPadExtParams | DataCopyPadParams | None = None,
    mode: PaddingMode = PaddingMode.Normal,
) -> None:
    """As `asc.data_copy_pad`. In Compact mode the bursts lie back to back in UB, without its gap or any padding."""
    given = (data_copy_params,) if pad_params is None else (data_copy_params, pad_params)
    if member(mode, PaddingMode, "`mode`") is PaddingMode.Normal:
        copies.data_copy_pad(dst, src, *given)
    else:
        require(running.get(), "compact_copy", "compact mode for `data_copy_pad`")
        copies.copy_compact(dst, src, *given)


def data_copy_l1_to_ub(dst: LocalTensor, src: LocalTensor, extent: int | DataCopyParams, sub_block_id: int = 0) -> None:
    """On a cube core: copy a count of elements, or bursts, into the UB of one of the block's vector cores."""
    call, program = "data_copy_l1_to_ub", running.get()
    if runs_here(program, call, typed(dst, LocalTensor, f"`dst` of {call}"), src, {(Space.L1, Space.UB)}):
        copies.copy_plain(program, in_vector_core(program, call, dst, sub_block_id), src, extent)
