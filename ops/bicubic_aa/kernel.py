"""The resize: y = Wy' (x Wx) for each plane, a slice of outputs at a time.

A slice reaches only a band of inputs. The vector core builds that band's weights and stores them to a slot in GM,
from which its block's cube core multiplies. All pipes are ordered by hand.
"""

from npuemu import asc
from npuemu.asc.language.core.struct import Field, Struct

from .weights import Filter, fill_tile, find_windows, smaller

BLOCK_FLOATS = 8
SHARE = 6
"""The numbers of a block's share of a pass: its own outputs, its leftover outputs, and the units of those."""


class Layout(Struct):
    """Sizes in elements. A vector core makes `pitch` outputs of each slice, and has `buffers` slots."""

    planes = Field(asc.int32)
    slice_size = Field(asc.int32)
    pitch = Field(asc.int32)
    vector_cores = Field(asc.int32)
    buffers = Field(asc.int32)
    first_slot = Field(asc.int32)
    slot_size = Field(asc.int32)


@asc.jit
def begin() -> None:
    """pyasc 1.1.1 loses track of functions that it first meets through a kernel's first callee."""


@asc.jit
def store_weights(
    slot: asc.GlobalTensor,
    tiles: asc.TQue,
    vectors: asc.LocalTensor,
    axis: Filter,
    start: int,
    length: int,
    pitch: int,
    vector_windows: asc.ConstExpr[bool],
) -> tuple[int, int]:
    """Build the tile of `length` outputs from `start`, and send it to `slot`. Returns what `fill_tile` does."""
    size = asc.ceildiv(axis.depth * pitch, 2 * BLOCK_FLOATS) * 2 * BLOCK_FLOATS
    tile = tiles.alloc_tensor(asc.float32)
    if vector_windows:
        asc.set_flag(asc.HardEvent.S_V, 0)
        asc.wait_flag(asc.HardEvent.S_V, 0)
        find_windows(vectors, axis, start, pitch)
    asc.duplicate(tile, 0.0, size)
    asc.set_flag(asc.HardEvent.V_S, 0)
    asc.wait_flag(asc.HardEvent.V_S, 0)
    origin, live = fill_tile(tile, vectors, axis, start, length, pitch, vector_windows)
    if slot.dtype.sizeof() == 2:
        asc.set_flag(asc.HardEvent.S_V, 0)
        asc.wait_flag(asc.HardEvent.S_V, 0)
        asc.cast(tile.reinterpret_cast(slot.dtype), tile, asc.RoundMode.CAST_RINT, size)
    else:
        asc.set_flag(asc.HardEvent.S_MTE3, 0)
        asc.wait_flag(asc.HardEvent.S_MTE3, 0)
    tiles.enque(tile)
    ready = tiles.deque(slot.dtype)
    asc.data_copy(slot, ready, size)
    tiles.free_tensor(ready)
    asc.set_flag(asc.HardEvent.MTE3_S, 0)  # the cube must not be asked before the tile is in GM
    asc.wait_flag(asc.HardEvent.MTE3_S, 0)
    return origin, live


@asc.jit
def multiply(product: asc.adv.Matmul, c: asc.GlobalTensor, buffers: int, is_last: bool) -> None:
    """With two slots the caller goes on at once, and waits later for the last product of the slice."""
    if buffers == 1:
        product.iterate_all(c)
    elif is_last:
        product.iterate_all(c, sync=False, wait_iterate_all=True)
    else:
        product.iterate_all(c, sync=False)


@asc.jit
def resize_axis(
    product: asc.adv.Matmul,
    source: asc.GlobalTensor,
    target: asc.GlobalTensor,
    slots: asc.GlobalTensor,
    share: asc.GlobalTensor,
    tiles: asc.TQue,
    vectors: asc.LocalTensor,
    layout: Layout,
    axis: Filter,
    is_height: bool,
    across: int,
    vector_windows: asc.ConstExpr[bool],
) -> None:
    """This vector core's part of one pass. `across` is the length of the other axis, in `source` and `target`."""
    pitch, skipped = layout.pitch, asc.get_block_idx() % 2 * layout.pitch
    own_start, own_end = share.get_value(0), smaller(share.get_value(1), axis.outputs)
    own = asc.ceildiv(own_end - own_start, layout.slice_size)
    issued = asc.number(0, asc.int32)
    for step in asc.range(own + 1):
        start, end = own_start + step * layout.slice_size + skipped, own_end + 0
        first_unit, units = asc.number(0, asc.int32), layout.planes if is_height else layout.planes * across
        if step == own:
            start, end = share.get_value(2) + skipped, share.get_value(3)
            first_unit = share.get_value(4)
            units = share.get_value(5) - first_unit
        if start < end:
            length, slot = smaller(end - start, pitch), slots[issued % layout.buffers * layout.slot_size :]
            origin, live = store_weights(slot, tiles, vectors, axis, start, length, pitch, vector_windows)
            if (layout.buffers == 2) & (issued > 0):
                product.wait_iterate_all()
            if is_height:
                product.set_org_shape(pitch, across, axis.depth, axis.inputs, across)
                product.set_tail(length, across, live)
                product.set_tensor_a(slot, True)
                for plane in asc.range(first_unit, first_unit + units):
                    product.set_tensor_b(source[(plane * axis.inputs + origin) * across :], False)
                    rows = target[(plane * axis.outputs + start) * across :]
                    multiply(product, rows, layout.buffers, plane == first_unit + units - 1)
            else:
                product.set_org_shape(units, pitch, axis.inputs, axis.depth, axis.outputs)
                product.set_tail(units, length, live)
                product.set_tensor_a(source[first_unit * axis.inputs + origin :], False)
                product.set_tensor_b(slot, False)
                multiply(product, target[first_unit * axis.outputs + start :], layout.buffers, True)
            issued = issued + 1
    if (layout.buffers == 2) & (issued > 0):
        product.wait_iterate_all()
    product.end()


@asc.jit(auto_sync=False)
def bicubic_aa(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    scratch: asc.GlobalAddress,
    workspace: asc.GlobalAddress,
    shares: asc.GlobalAddress,
    layout: Layout,
    width: Filter,
    height: Filter,
    cut_w: asc.adv.TCubeTiling,
    cut_h: asc.adv.TCubeTiling,
    tile_bytes: int,
    vector_bytes: int,
    does_width: asc.ConstExpr[bool],
    does_height: asc.ConstExpr[bool],
    vector_windows: asc.ConstExpr[bool],
) -> None:
    """`scratch` holds the result of the width pass, then the slots. `shares` is [block, pass, SHARE]."""
    begin()
    gm, nd = asc.TPosition.GM, asc.CubeFormat.ND
    pipe = asc.TPipe()
    product = asc.adv.Matmul(
        a=asc.adv.MatmulType(gm, nd, x.dtype, True),
        b=asc.adv.MatmulType(gm, nd, x.dtype),
        c=asc.adv.MatmulType(gm, nd, x.dtype),
        matmul_config=asc.adv.MatmulConfig(intrinsics_check=True),
    )
    asc.adv.register_matmul(pipe, workspace, product, cut_w)
    tiles, buffer = asc.TQue(asc.TPosition.VECOUT, 1), asc.TBuf(asc.TPosition.VECCALC)
    pipe.init_buffer(tiles, 1, tile_bytes)
    pipe.init_buffer(buffer, vector_bytes)
    vectors = buffer.get(asc.float32)

    block, sub = asc.get_block_idx() // 2, asc.get_block_idx() % 2
    source, middle, target = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    slots, share = asc.GlobalTensor(), asc.GlobalTensor()
    source.set_global_buffer(x)
    target.set_global_buffer(y)
    if does_width & does_height:
        middle.set_global_buffer(scratch)
    elif does_width:
        middle.set_global_buffer(y)
    else:
        middle.set_global_buffer(x)
    first = layout.first_slot + (block * layout.vector_cores + sub) * layout.buffers * layout.slot_size
    slots.set_global_buffer(scratch + first)
    share.set_global_buffer(shares + block * 2 * SHARE)
    works = sub < layout.vector_cores
    if vector_windows:
        for column in asc.range(layout.pitch):
            vectors.set_value(column, column.cast(asc.float32))

    if works & does_width:
        resize_axis(
            product, source, middle, slots, share, tiles, vectors, layout, width, False, height.inputs, vector_windows
        )
    asc.sync_all()
    if works & does_height:
        product.init(cut_h)
        rest = share[SHARE:]
        resize_axis(
            product, middle, target, slots, rest, tiles, vectors, layout, height, True, width.outputs, vector_windows
        )
