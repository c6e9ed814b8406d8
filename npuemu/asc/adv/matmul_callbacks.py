"""Calling the kernel's own functions where a Matmul would copy into L1, or out of L0C. They run on the cube core."""

from typing import NamedTuple

from npuemu.asc.adv.matmul_config import MatmulConfig
from npuemu.asc.adv.matmul_job import Callbacks, Job, Matrix, Output, Tile
from npuemu.asc.adv.matmul_loads import Block
from npuemu.asc.adv.matmul_plan import Plan
from npuemu.asc.enums import QuantModes
from npuemu.asc.tensors import GlobalAddress, LocalTensor
from npuemu.errors import UnsupportedError
from npuemu.isa.cube import C_ROW, SIDE
from npuemu.isa.dtypes import int8
from npuemu.isa.hardware import BLOCK, ceil_div, round_up

_UNSCALED = (QuantModes.F322F16, QuantModes.F322BF16)


class DataCopyOutParams(NamedTuple):
    """A tile in L0C: `c_burst_num` groups of 16 columns, each `burst_len` blocks long.

    `dst_stride` counts elements for ND, and blocks for NZ, whose `ori_n_size` is 0. `cur_m` and `cur_n` count tiles.
    """

    quant_mode: QuantModes
    c_burst_num: int
    burst_len: int
    src_stride: int
    dst_stride: int
    ori_n_size: int
    en_unit_flag: bool
    quant_scalar: int
    cur_m: int
    cur_n: int
    cbuf_workspace: LocalTensor | None


def single_blocks(calls: Callbacks, config: MatmulConfig) -> dict[str, int]:
    """Fields that replace the tiling's: only the MDL templates ask a callback for several base blocks at once."""
    names = ("step_m", "step_k_a") * bool(calls.copy_a1) + ("step_n", "step_k_b") * bool(calls.copy_b1)
    return {} if config.do_multi_data_load or config.do_special_mdl else dict.fromkeys(names, 1)


def require_plain_nz(plan: Plan, calls: Callbacks, is_sparse: bool) -> None:
    """A callback, or a kernel in TSCM, lays an operand out as plain NZ. The library reads some kinds otherwise."""
    for feed, function, turned in (
        (plan.a, calls.copy_a1, "a transposed A of float32"),
        (plan.b, calls.copy_b1, "a B of float32 that is not transposed"),
    ):
        if feed.slots and not function:
            continue
        origin = "a callback" if feed.slots else "TSCM"
        if feed.turned and feed.size == 4:
            raise UnsupportedError(f"npuemu does not emulate {turned} from {origin}; store it the other way round")
        if is_sparse and feed is plan.b:
            raise UnsupportedError(f"npuemu does not emulate a sparse B from {origin}")


def copy_in(job: Job, is_a: bool, dst: LocalTensor, source: Matrix, chunk: Block) -> None:
    """Places count base blocks and sizes count elements, along M and K for A, and along K and N for B."""
    calls, feed = job.callbacks, job.plan.a if is_a else job.plan.b
    places, sizes = (chunk.start // feed.base, chunk.k_start // feed.base_k), (chunk.length, chunk.k_length)
    function, order = (calls.copy_a1, 1) if is_a else (calls.copy_b1, -1)
    assert function
    buffer = _bytes_of(dst, feed.chunk_bytes)
    function(buffer, _pointer(source), *places[::order], *sizes[::order], calls.tiling_ptr, calls.data_ptr)


def copy_out(
    job: Job, tile: Tile, sums: LocalTensor, output: Output, scales: LocalTensor | None, is_flagged: bool
) -> None:
    calls, matrix, (mode, scalar, _) = job.callbacks, output.matrix, output.conversion
    params = DataCopyOutParams(
        QuantModes.NoQuant if mode in _UNSCALED else mode,
        ceil_div(tile.columns, SIDE),
        tile.rows * C_ROW // BLOCK,
        0,
        matrix.pitch * SIDE * matrix.tensor.dtype.size // BLOCK if matrix.group else matrix.pitch,
        0 if matrix.group else tile.columns,
        is_flagged,
        scalar,
        tile.top // job.plan.a.base,
        tile.left // job.plan.b.base,
        scales,
    )
    assert calls.copy_out
    calls.copy_out(_pointer(matrix), _bytes_of(sums, job.plan.tile_bytes), params, calls.tiling_ptr, calls.data_ptr)


def _bytes_of(tensor: LocalTensor, size: int) -> LocalTensor:
    """Bounded, so that a callback which leaves its buffer is reported."""
    view = tensor.reinterpret_cast(int8)
    view.end = view.limit = view.address + round_up(size, BLOCK)
    view.extent = view.address, view.limit
    return view


def _pointer(matrix: Matrix) -> GlobalAddress:
    return GlobalAddress(matrix.tensor.memory, matrix.tensor.address, matrix.tensor.dtype)
