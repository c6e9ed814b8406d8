"""The Winograd kernels: the three stages between barriers or as a pipeline, and the source transform alone."""

from npuemu import asc
from npuemu.asc.runtime.config import KernelType

from .cube import init_cube
from .cut import Cut, first_tile, run_start, smaller
from .destination import init_destination, transform_destination
from .formula import COMPONENTS
from .products import multiply
from .source import init_source, transform_source

V_STORED, M_STORED, ALL_V_STORED, ALL_M_STORED = 0, 1, 2, 3
"""Cross-core flags."""
ALL_CUBES, OWN_BLOCK = 0, 2
"""Their modes."""


@asc.jit(kernel_type=KernelType.AIV_ONLY)
def winograd_source(x: asc.GlobalAddress, v: asc.GlobalAddress, cut: Cut) -> None:
    x_gm, v_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    v_gm.set_global_buffer(v)
    pipe, sums = asc.TPipe(), asc.TBuf(asc.TPosition.VECCALC)
    loads, stores = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    init_source(pipe, cut, x_gm, loads, stores, sums)
    core, cores = asc.get_block_idx(), asc.get_block_num()
    items = cut.strips * asc.ceildiv(cut.padded_channels, cut.channel_block)
    first, last = run_start(items, core, cores), run_start(items, core + 1, cores)
    transform_source(cut, x_gm, v_gm, loads, stores, sums, first, last)


@asc.jit(kernel_type=KernelType.MIX_AIC_1_2)
def winograd(
    x: asc.GlobalAddress,
    u: asc.GlobalAddress,
    bias: asc.GlobalAddress,
    y: asc.GlobalAddress,
    v: asc.GlobalAddress,
    m: asc.GlobalAddress,
    cut: Cut,
    pipelined: asc.ConstExpr[bool],
) -> None:
    """`v` and `m` are workspace. In the pipeline, a block takes its own run of strips through all three stages."""
    x_gm, u_gm, bias_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    y_gm, v_gm, m_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    u_gm.set_global_buffer(u)
    bias_gm.set_global_buffer(bias)
    y_gm.set_global_buffer(y)
    v_gm.set_global_buffer(v)
    m_gm.set_global_buffer(m)
    pipe, core, blocks = asc.TPipe(), asc.get_block_idx(), asc.get_block_num()

    if asc.ascend_is_aic():
        a_l1, b_l1 = asc.TQue(asc.TPosition.A1, 1), asc.TQue(asc.TPosition.B1, 1)
        a_l0, b_l0 = asc.TQue(asc.TPosition.A2, 1), asc.TQue(asc.TPosition.B2, 1)
        c_l0 = asc.TQue(asc.TPosition.CO1, 1)
        init_cube(pipe, cut, a_l1, b_l1, a_l0, b_l0, c_l0)
        if pipelined:
            end = run_start(cut.strips, core + 1, blocks)
            for strip in range(run_start(cut.strips, core, blocks), end, cut.chunk):
                tile = first_tile(cut, strip)
                tiles = first_tile(cut, smaller(strip + cut.chunk, end)) - tile
                items = COMPONENTS * asc.ceildiv(tiles, cut.m_block)
                asc.cross_core_wait_flag(V_STORED, OWN_BLOCK, asc.PipeID.PIPE_S)
                multiply(cut, v_gm, u_gm, m_gm, a_l1, b_l1, a_l0, b_l0, c_l0, tile, tiles, 0, items)
                asc.cross_core_set_flag(M_STORED, OWN_BLOCK, asc.PipeID.PIPE_FIX)
        else:
            items = COMPONENTS * asc.ceildiv(cut.tiles, cut.m_block)
            first, last = run_start(items, core, blocks), run_start(items, core + 1, blocks)
            asc.cross_core_wait_flag(V_STORED, OWN_BLOCK, asc.PipeID.PIPE_S)
            join_cubes(ALL_V_STORED)
            multiply(cut, v_gm, u_gm, m_gm, a_l1, b_l1, a_l0, b_l0, c_l0, 0, cut.tiles, first, last)
            join_cubes(ALL_M_STORED)
            asc.cross_core_set_flag(M_STORED, OWN_BLOCK, asc.PipeID.PIPE_FIX)

    if asc.ascend_is_aiv():
        patches, components = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
        products, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
        columns, rows = asc.TBuf(asc.TPosition.VECCALC), asc.TBuf(asc.TPosition.VECCALC)
        channel_blocks = asc.ceildiv(cut.padded_channels, cut.channel_block)
        filter_blocks = asc.ceildiv(cut.padded_filters, cut.filter_block)
        init_source(pipe, cut, x_gm, patches, components, columns)
        if pipelined:  # a chunk's source transform runs while the cube multiplies the chunk before
            init_destination(pipe, cut, y_gm, products, outputs, rows)
            begin, end = run_start(cut.strips, core // 2, blocks), run_start(cut.strips, core // 2 + 1, blocks)
            for strip in range(begin, end + cut.chunk, cut.chunk):
                if strip < end:
                    stop = smaller(strip + cut.chunk, end)
                    first, last = share(strip * channel_blocks, stop * channel_blocks, core % 2, 2)
                    transform_source(cut, x_gm, v_gm, patches, components, columns, first, last)
                    asc.cross_core_set_flag(V_STORED, OWN_BLOCK, asc.PipeID.PIPE_MTE3)
                if strip > begin:
                    stop = smaller(strip, end)
                    first, last = share((strip - cut.chunk) * filter_blocks, stop * filter_blocks, 1 - core % 2, 2)
                    asc.cross_core_wait_flag(M_STORED, OWN_BLOCK, asc.PipeID.PIPE_S)
                    transform_destination(cut, m_gm, bias_gm, y_gm, products, outputs, rows, first, last)
        else:
            first, last = share(0, cut.strips * channel_blocks, core, 2 * blocks)
            transform_source(cut, x_gm, v_gm, patches, components, columns, first, last)
            asc.cross_core_set_flag(V_STORED, OWN_BLOCK, asc.PipeID.PIPE_MTE3)
            pipe.reset()
            init_destination(pipe, cut, y_gm, products, outputs, rows)
            first, last = share(0, cut.strips * filter_blocks, core, 2 * blocks)
            asc.cross_core_wait_flag(M_STORED, OWN_BLOCK, asc.PipeID.PIPE_S)
            transform_destination(cut, m_gm, bias_gm, y_gm, products, outputs, rows, first, last)


@asc.jit
def share(begin: int, end: int, core: int, cores: int) -> tuple[int, int]:
    """A core's part of the items from `begin` up to `end`."""
    return begin + run_start(end - begin, core, cores), begin + run_start(end - begin, core + 1, cores)


@asc.jit
def join_cubes(flag: int) -> None:
    """Wait until every cube core has got here and stored its sums."""
    asc.cross_core_set_flag(flag, ALL_CUBES, asc.PipeID.PIPE_FIX)
    asc.cross_core_wait_flag(flag, ALL_CUBES, asc.PipeID.PIPE_S)
