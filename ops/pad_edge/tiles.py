"""The tiling as upstream reports it, from the problem and the knobs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import npuemu

from ..arguments import ChipLike, chip_950, whole_number
from .cuts import INDEX_BYTES, REGISTER, Cut, Tiler
from .problem import ELEMENT_BYTES, Axis, checked_axes, element_bytes, merged

WORKSPACE = 16 << 20


@dataclass(frozen=True)
class Tiling:
    """Upstream's fields, which describe the merged axes; then the strategy and the knobs that its kernel takes."""

    tiling_key: int
    block_dim: int
    workspace: int
    """Bytes that upstream asks for, and never uses."""
    dim_num: int
    ub_axis: int
    ub_factor: int
    ub_per_count: int
    ub_total_count: int
    out_tile_size: int
    addition_tile_size: int
    in_shape: tuple[int, ...]
    out_shape: tuple[int, ...]
    in_stride: tuple[int, ...]
    out_stride: tuple[int, ...]
    left_pad: tuple[int, ...]
    strategy: str
    buffers: int
    threads: int

    @property
    def ub_needed(self) -> int:
        if self.strategy == "gather":
            return 2 * self.buffers * self.out_tile_size + INDEX_BYTES
        return self.buffers * (self.out_tile_size + self.addition_tile_size)


def tiling(
    *,
    shape: Sequence[int],
    pads: Any,
    elem_bytes: int | None = None,
    dtype: Any = None,
    paddings_contiguous: bool = True,
    chip: ChipLike = None,
    cores: int | None = None,
    ub_bytes: int | None = None,
    strategy: str | None = None,
    simt_elements: int = 4096,
    gather_row_bytes: int = 128,
    cap: int | None = None,
    ub_axis: int | None = None,
    ub_factor: int | None = None,
    min_core_share: float = 0.8,
    min_tile_bytes: int = 4096,
    buffers: int = 2,
    threads: int | None = None,
) -> Tiling:
    """The tiling for `elem_bytes` or `dtype`. `cores` and `ub_bytes` default to the chip's. `run` has the knobs."""
    axes = merged(checked_axes(shape, pads, paddings_contiguous))
    if not math.prod(axis.size for axis in axes):
        axes = [Axis(0, 0, 0)]
    size = _element_size(elem_bytes, dtype)
    if cores is None or ub_bytes is None:
        target = chip_950(chip)
        cores = target.vector_cores if cores is None else cores
        ub_bytes = target.ub_bytes if ub_bytes is None else ub_bytes
    if isinstance(min_core_share, bool) or not isinstance(min_core_share, Real) or not 0 <= min_core_share <= 1:
        raise npuemu.UsageError(f"`min_core_share` must be a number from 0 to 1, not {min_core_share!r}")
    cores = whole_number("cores", cores, 65535)
    buffers = whole_number("buffers", buffers, 4, why="a queue has no more event ids")
    tiler = Tiler(axes, size, cores, whole_number("ub_bytes", ub_bytes, least=8192), buffers, cap)
    chosen = tiler.choice(
        whole_number("simt_elements", simt_elements, least=0),
        whole_number("gather_row_bytes", gather_row_bytes, REGISTER, least=0, why="a row must fit a register"),
    )
    least = whole_number("min_tile_bytes", min_tile_bytes, least=0)
    if strategy is not None:
        chosen = tiler.forced(strategy)
    if ub_axis is not None or ub_factor is not None:
        cut = tiler.given(chosen, ub_axis, ub_factor)
    elif chosen.startswith("simt"):
        cut = Cut(chosen)
    else:
        cut = tiler.spread(tiler.initial(chosen, strategy is None), min_core_share, least, strategy is None)

    total, per_core, used = tiler.shares(cut.axis, cut.factor) if cut.factor else (0, 0, cores)
    most_threads = 2048 if cut.strategy == "simt" else 1024 if len(axes) <= 3 else 512
    threads = most_threads if threads is None else whole_number("threads", threads, 2048)
    return Tiling(
        tiling_key=10000 if strategy is None and tiler.only_crops else tiler.key(cut),
        block_dim=used,
        workspace=WORKSPACE,
        dim_num=len(axes),
        ub_axis=cut.axis,
        ub_factor=cut.factor,
        ub_per_count=per_core,
        ub_total_count=total,
        out_tile_size=cut.tile,
        addition_tile_size=cut.addition,
        in_shape=tiler.inputs,
        out_shape=tiler.outputs,
        in_stride=_strides(tiler.inputs),
        out_stride=_strides(tiler.outputs),
        left_pad=tuple(axis.left for axis in axes),
        strategy=cut.strategy,
        buffers=buffers if cut.factor else 0,
        threads=0 if cut.factor else threads,
    )


def _element_size(elem_bytes: int | None, dtype: Any) -> int:
    if (elem_bytes is None) == (dtype is None):
        raise npuemu.UsageError("`tiling` takes either `elem_bytes` or `dtype`")
    size = element_bytes("dtype", dtype) if elem_bytes is None else whole_number("elem_bytes", elem_bytes)
    if size not in ELEMENT_BYTES:
        raise npuemu.UsageError(f"`elem_bytes` must be 1, 2, 4 or 8, not {size}")
    return size


def _strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
