"""The destination transform on a vector core: Y = At M At^T + bias, then the activation, in float32.

At has the rows (1, 1, 1, 1, 1, 0) and (0, 1, -1, 2, -2, 1). A plane is [tiles, filters]: an item comes in as
6 x 6 planes, the vertical pass leaves 2 x 6, and the horizontal pass 2 x 2.
"""

from npuemu import asc

from .cut import Cut, first_tile, smaller
from .formula import COMPONENTS, PATCH, RELU6_CAP
from .problem import BLOCK
from .source import FLOATS


@asc.jit
def init_destination(
    pipe: asc.TPipe, cut: Cut, y: asc.GlobalTensor, loads: asc.TQue, stores: asc.TQue, sums: asc.TBuf
) -> None:
    size, plane = y.dtype.sizeof(), cut.tile_block * cut.filter_block
    pipe.init_buffer(loads, cut.buffers, (COMPONENTS * plane + cut.filter_block) * 4)
    pipe.init_buffer(stores, cut.buffers, 4 * plane * size)
    if size == 2:
        pipe.init_buffer(sums, (2 * PATCH + 4) * plane * 4)
    else:
        pipe.init_buffer(sums, 2 * PATCH * plane * 4)


@asc.jit
def transform_destination(
    cut: Cut,
    m: asc.GlobalTensor,
    bias: asc.GlobalTensor,
    y: asc.GlobalTensor,
    loads: asc.TQue,
    stores: asc.TQue,
    sums: asc.TBuf,
    first: int,
    last: int,
) -> None:
    """Items `first` up to `last`, from m [36, tiles, filters] into y [N, OH, OW, filters]."""
    pitch, rows = cut.padded_filters, sums.get(asc.float32)
    blocks = asc.ceildiv(pitch, cut.filter_block)
    for item in range(first, last):
        strip, start = item // blocks, item % blocks * cut.filter_block
        tile, filters = first_tile(cut, strip), smaller(pitch - start, cut.filter_block)
        tiles = smaller(cut.tiles_w - tile % cut.tiles_w, cut.tile_block)
        plane = tiles * filters

        products = loads.alloc_tensor(asc.float32)
        load_planes(cut, products, m[tile * pitch + start :], tiles, filters)
        if cut.has_bias == 1:
            asc.data_copy(products[COMPONENTS * plane :], bias[start:], filters)
        loads.enque(products)

        products, result = loads.deque(asc.float32), stores.alloc_tensor(y.dtype)
        total = rows[2 * PATCH * plane :]
        if y.dtype.sizeof() == 4:
            total = result
        apply_at(rows, products, PATCH * plane)
        apply_at(total, rows, plane)
        apply_at(total[2 * plane :], rows[PATCH * plane :], plane)
        if cut.has_bias == 1:
            each_pixel = asc.BinaryRepeatParams(1, 1, 1, filters // FLOATS, filters // FLOATS, 0)
            asc.add(total, total, products[COMPONENTS * plane :], filters, 4 * tiles, each_pixel)
        loads.free_tensor(products)
        if cut.has_floor == 1:
            asc.maxs(total, total, 0.0, 4 * plane)
        if cut.has_cap == 1:
            asc.mins(total, total, RELU6_CAP, 4 * plane)
        if y.dtype.sizeof() == 2:
            asc.cast(result, total, asc.RoundMode.CAST_RINT, 4 * plane)
        stores.enque(result)

        result = stores.deque(y.dtype)
        store_outputs(cut, y[start:], result, tile, tiles, filters)
        stores.free_tensor(result)


@asc.jit
def load_planes(cut: Cut, products: asc.LocalTensor, m: asc.GlobalTensor, tiles: int, filters: int) -> None:
    """A burst for each component: of all the tiles if they are contiguous, and else of one."""
    pitch, together = cut.padded_filters, tiles if filters == cut.padded_filters else 1
    burst, skipped = together * filters * 4, (tiles - together) * filters // FLOATS
    each_component = asc.DataCopyExtParams(COMPONENTS, burst, cut.tiles * pitch * 4 - burst, skipped, 0)
    no_padding = asc.DataCopyPadExtParams(asc.float32)
    for tile in range(0, tiles, together):
        asc.data_copy_pad(products[tile * filters :], m[tile * pitch :], each_component, no_padding)


@asc.jit
def apply_at(dst: asc.LocalTensor, src: asc.LocalTensor, count: int) -> None:
    """From six runs of `count` elements to two. The two sums advance together, and so share their barriers."""
    second = dst[count:]
    one, minus_one, two, minus_two = src[count:], src[2 * count :], src[3 * count :], src[4 * count :]
    asc.add(dst, src, one, count)
    asc.sub(second, one, minus_one, count)
    asc.add(dst, dst, minus_one, count)
    asc.axpy(second, two, 2.0, count)
    asc.add(dst, dst, two, count)
    asc.axpy(second, minus_two, -2.0, count)
    asc.add(dst, dst, minus_two, count)
    asc.add(second, second, src[5 * count :], count)


@asc.jit
def store_outputs(cut: Cut, y: asc.GlobalTensor, result: asc.LocalTensor, tile: int, tiles: int, filters: int) -> None:
    """Each plane goes to every second pixel of a row. An odd height or width drops half of the last tiles."""
    size, pitch, tile_row = y.dtype.sizeof(), cut.padded_filters, tile // cut.tiles_w
    image, top, left = tile_row // cut.tiles_h, tile_row % cut.tiles_h * 2, tile % cut.tiles_w * 2
    burst = filters * size // BLOCK
    for i in range(smaller(cut.out_height - top, 2)):
        for j in range(smaller(cut.out_width - left, 2)):
            pixels = smaller((cut.out_width - left - j + 1) // 2, tiles)
            pixel = (image * cut.out_height + top + i) * cut.out_width + left + j
            alternate = asc.DataCopyParams(pixels, burst, 0, 2 * pitch * size // BLOCK - burst)
            asc.data_copy(y[pixel * pitch :], result[(2 * i + j) * tiles * filters :], alternate)
