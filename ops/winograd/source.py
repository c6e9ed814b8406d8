"""The source transform on a vector core: V = Bt d Bt^T for each tile and channel, in float32.

An item's patch is [6 rows, pixels, channels]. The vertical pass covers it once, although neighbouring tiles
share four columns, and sorts it into [even or odd, pairs of pixels, 6 rows, channels]. Column j of all the
tiles is then one contiguous run, so the horizontal pass uses every lane. It gives [j, tiles, i, channels].
"""

from npuemu import asc

from .cut import Cut, first_tile, larger, smaller
from .formula import BT, PATCH
from .problem import BLOCK

_NON_ZEROS = [[(column, float(weight)) for column, weight in enumerate(row) if weight] for row in BT]
TERMS = tuple((i, *row[n]) for n in range(PATCH) for i, row in enumerate(_NON_ZEROS) if n < len(row))
"""Row, column and weight: first the first term of each row, and so on, so that few barriers come between them."""
FLOATS = BLOCK // 4
"""In one block."""


@asc.jit
def init_source(
    pipe: asc.TPipe, cut: Cut, x: asc.GlobalTensor, loads: asc.TQue, stores: asc.TQue, sums: asc.TBuf
) -> None:
    size = x.dtype.sizeof()
    pipe.init_buffer(loads, cut.buffers, cut.patch_elements * size)
    pipe.init_buffer(stores, cut.buffers, cut.v_elements * size)
    if size == 2:
        pipe.init_buffer(sums, (2 * cut.patch_elements + cut.v_elements) * 4)
    else:
        pipe.init_buffer(sums, cut.patch_elements * 4)


@asc.jit
def transform_source(
    cut: Cut,
    x: asc.GlobalTensor,
    v: asc.GlobalTensor,
    loads: asc.TQue,
    stores: asc.TQue,
    sums: asc.TBuf,
    first: int,
    last: int,
) -> None:
    """Items `first` up to `last`, from x [N, H, W, channels] into v [36, tiles, channels]."""
    size, pitch, columns = x.dtype.sizeof(), cut.padded_channels, sums.get(asc.float32)
    blocks = asc.ceildiv(pitch, cut.channel_block)
    for item in range(first, last):
        strip, channel = item // blocks, item % blocks * cut.channel_block
        tile, channels = first_tile(cut, strip), smaller(pitch - channel, cut.channel_block)
        tiles = smaller(cut.tiles_w - tile % cut.tiles_w, cut.tile_block)

        patch = loads.alloc_tensor(x.dtype)
        load_patch(cut, patch, x[channel:], tile, 2 * tiles + 4, channels)
        loads.enque(patch)
        patch = loads.deque(x.dtype)
        if size == 2:
            wide_patch, wide_result = columns[cut.patch_elements :], columns[2 * cut.patch_elements :]
            asc.cast(wide_patch, patch, asc.RoundMode.CAST_NONE, PATCH * (2 * tiles + 4) * channels)
            loads.free_tensor(patch)
            vertical_pass(columns, wide_patch, tiles + 2, channels)
            horizontal_pass(wide_result, columns, tiles, channels)
            result = stores.alloc_tensor(x.dtype)
            asc.cast(result, wide_result, asc.RoundMode.CAST_RINT, PATCH * PATCH * tiles * channels)
        else:
            vertical_pass(columns, patch, tiles + 2, channels)
            loads.free_tensor(patch)
            result = stores.alloc_tensor(x.dtype)
            horizontal_pass(result, columns, tiles, channels)
        stores.enque(result)

        result, burst = stores.deque(x.dtype), channels * size // BLOCK
        each_tile = asc.DataCopyParams(tiles, burst, (PATCH - 1) * burst, pitch * size // BLOCK - burst)
        target, plane, column = v[tile * pitch + channel :], cut.tiles * pitch, tiles * PATCH * channels
        for i in asc.static_range(PATCH):
            row = result[i * channels :]
            for j in asc.static_range(PATCH):
                asc.data_copy(target[(PATCH * i + j) * plane :], row[j * column :], each_tile)
        stores.free_tensor(result)


@asc.jit
def load_patch(cut: Cut, patch: asc.LocalTensor, x: asc.GlobalTensor, tile: int, pixels: int, channels: int) -> None:
    """Zeros go only where no load does, so a load at a border need not wait for the vector unit."""
    size, pitch, tile_row = x.dtype.sizeof(), cut.padded_channels, tile // cut.tiles_w
    image, top, left = (
        tile_row // cut.tiles_h,
        tile_row % cut.tiles_h * 2 - cut.pad_y,
        tile % cut.tiles_w * 2 - cut.pad_x,
    )
    start, end, burst = larger(0 - left, 0), smaller(cut.width - left, pixels), channels * size // BLOCK
    for y in range(top, top + PATCH):
        row = patch[(y - top) * pixels * channels :]
        if (y >= 0) & (y < cut.height) & (start < end):
            inside = asc.DataCopyParams(end - start, burst, pitch * size // BLOCK - burst, 0)
            pixel = (image * cut.height + y) * cut.width + left + start
            asc.data_copy(row[start * channels :], x[pixel * pitch :], inside)
            if start > 0:
                asc.duplicate(row, 0.0, start * channels)
            if end < pixels:
                asc.duplicate(row[end * channels :], 0.0, (pixels - end) * channels)
        else:
            asc.duplicate(row, 0.0, pixels * channels)


@asc.jit
def vertical_pass(columns: asc.LocalTensor, patch: asc.LocalTensor, pairs: int, channels: int) -> None:
    """A repeat is one pixel, and an instruction takes every second one."""
    strides = asc.UnaryRepeatParams(1, 1, PATCH * channels // FLOATS, 2 * channels // FLOATS)
    half, row = pairs * PATCH * channels, 2 * pairs * channels
    for n in asc.static_range(len(TERMS)):
        even_sum, even_term = columns[TERMS[n][0] * channels :], patch[TERMS[n][1] * row :]
        if n < PATCH:
            asc.muls(even_sum, even_term, TERMS[n][2], channels, pairs, strides)
            asc.muls(even_sum[half:], even_term[channels:], TERMS[n][2], channels, pairs, strides)
        else:
            asc.axpy(even_sum, even_term, TERMS[n][2], channels, pairs, strides)
            asc.axpy(even_sum[half:], even_term[channels:], TERMS[n][2], channels, pairs, strides)


@asc.jit
def horizontal_pass(result: asc.LocalTensor, columns: asc.LocalTensor, tiles: int, channels: int) -> None:
    pixel = PATCH * channels
    count, half = tiles * pixel, (tiles + 2) * pixel
    for n in asc.static_range(len(TERMS)):
        total, term = result[TERMS[n][0] * count :], columns[TERMS[n][1] % 2 * half + TERMS[n][1] // 2 * pixel :]
        if n < PATCH:
            asc.muls(total, term, TERMS[n][2], count)
        else:
            asc.axpy(total, term, TERMS[n][2], count)
