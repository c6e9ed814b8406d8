"""NDDMA: the Ascend 950's copy from GM to UB over up to five dimensions."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from npuemu.asc.arguments import field, same_type, scalar, typed
from npuemu.asc.features import require
from npuemu.asc.loop_mode import refuse_in_loop_mode
from npuemu.asc.params import Bit, Params
from npuemu.asc.paths import runs_here
from npuemu.asc.program import running
from npuemu.asc.tensors import GlobalTensor, LocalTensor
from npuemu.checks.overlap import covered
from npuemu.errors import Fault, UsageError
from npuemu.isa.hardware import Space
from npuemu.isa.nd_dma import Dimension, NdDma

_CALL = "nd_dma_copy"
_LIMITS = {
    "loop_size": 2**20 - 1,
    "loop_src_stride": 2**40 - 1,
    "loop_dst_stride": 2**20 - 1,
    "loop_lp_size": 255,
    "loop_rp_size": 255,
}


class NdDmaParams(Params, frozen=True):
    """An entry for each dimension, innermost first, in elements. A source stride of 0 repeats an element.

    The padding is `constant_value`, or with `is_nearest_value_mode` the element at the edge.
    """

    loop_src_stride: Sequence[int]
    loop_dst_stride: Sequence[int]
    loop_size: Sequence[int]
    loop_lp_size: Sequence[int] = ()
    loop_rp_size: Sequence[int] = ()
    constant_value: Any = 0
    is_nearest_value_mode: Bit = False


def nd_dma_copy(dst: LocalTensor, src: GlobalTensor, params: NdDmaParams) -> None:
    program, p = running.get(), typed(params, NdDmaParams, f"`params` of {_CALL}")
    require(program, "nd_dma", "NDDMA")
    if not runs_here(program, _CALL, dst, src, {(Space.GM, Space.UB)}):
        return
    same_type(_CALL, dst, src)
    refuse_in_loop_mode(program, dst, src, "by NDDMA")
    dimensions, dtype = _dimensions(p), dst.dtype
    if not all(dimension.size for dimension in dimensions):
        return
    value = np.array(scalar(program, p.constant_value, dtype), dtype.numpy).tobytes()
    if not dtype.size or (dtype.size == 8 and (p.is_nearest_value_mode or any(value))):
        raise Fault("dtype", f"`{_CALL}` has no such form for {dtype}", "use a type of 8 to 32 bits, or pad with 0")
    nbytes = math.prod(d.before + d.size + d.after for d in dimensions) * dtype.size
    if nbytes > dst.memory.size:
        raise Fault(
            "out-of-bounds", f"`{_CALL}` moves {nbytes} bytes into a UB of {dst.memory.size}", "use smaller tiles"
        )
    copy = NdDma(dst, src, dimensions, None if p.is_nearest_value_mode else value)
    if int(np.diff(covered(copy.target.length, copy.target.dims)).sum()) < nbytes:
        program.warn(
            "overlap",
            f"`{_CALL}` writes some bytes twice, and a chip does not say which write is last",
            "make each dst stride step over the dimensions within it, with their padding",
        )
    program.issue(copy)


def nd_dma_dci() -> None:
    """Takes an issue slot. NDDMA's cache is not modelled, so every copy reads GM afresh."""
    program = running.get()
    require(program, "nd_dma", "NDDMA")
    program.core.clock += program.chip.issue_cycles


def _dimensions(p: NdDmaParams) -> list[Dimension]:
    columns: list[list[int]] = []
    for name, limit in _LIMITS.items():
        given = getattr(p, name)
        if not isinstance(given, list | tuple):
            raise UsageError(f"`{name}` of NdDmaParams must be a list, with an entry for each dimension")
        given = given or [0] * len(p.loop_size) * (limit == 255)
        if not 1 <= len(given) == len(p.loop_size) <= 5:
            raise UsageError(f"`{name}` has {len(given)} entries; NDDMA takes 1 to 5, and as many as `loop_size` has")
        columns.append([field(entry, f"NdDmaParams.{name}", limit) for entry in given])
    return [Dimension(*row) for row in zip(*columns, strict=True)][::-1]
