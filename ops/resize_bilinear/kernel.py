"""The resize kernel. Its four forms come from the image's type and from `fast`.

Lengths count elements. Arithmetic is in the type of the weights: int32 on the fast path for uint8, else float32.
A `pitch` is a length rounded up to whole blocks, and separates rows that share a buffer.
"""

from npuemu import asc

from .geometry import WEIGHT_BITS


@asc.jit
def resize_bilinear(
    x: asc.GlobalAddress,
    y: asc.GlobalAddress,
    row_taps: asc.GlobalAddress,  # [out_h]: the upper source row
    row_weights: asc.GlobalAddress,  # [out_h, 2]
    segment_starts: asc.GlobalAddress,  # [column tiles]
    column_taps: asc.GlobalAddress,  # [2, out_row]
    column_weights: asc.GlobalAddress,  # [2, out_row]
    in_h: int,
    in_row: int,
    out_h: int,
    out_row: int,
    tile_h: int,
    tile_row: int,
    items: int,
    span: int,
    span_pitch: int,
    pitch: int,
    buffers: asc.ConstExpr[int],
    fast: asc.ConstExpr[bool],
    row_cache: asc.ConstExpr[bool],
) -> None:
    pixel, wide = x.dtype, row_weights.dtype
    x_gm, y_gm, starts_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    row_taps_gm, row_weights_gm = asc.GlobalTensor(), asc.GlobalTensor()
    column_taps_gm, column_weights_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    starts_gm.set_global_buffer(segment_starts)
    row_taps_gm.set_global_buffer(row_taps)
    row_weights_gm.set_global_buffer(row_weights)
    column_taps_gm.set_global_buffer(column_taps)
    column_weights_gm.set_global_buffer(column_weights)

    # For a source row, the fast path caches its horizontal blend, and the general one both of its gathered taps.
    slot = pitch if fast else 2 * pitch
    pipe = asc.TPipe()
    loads, stores = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    column_tables = asc.TQue(asc.TPosition.VECIN, 1)
    cached_rows, temporaries = asc.TBuf(asc.TPosition.VECCALC), asc.TBuf(asc.TPosition.VECCALC)
    pipe.init_buffer(loads, buffers, span_pitch * pixel.sizeof())
    pipe.init_buffer(stores, buffers, pitch * pixel.sizeof())
    pipe.init_buffer(column_tables, 1, 4 * pitch * 4)
    pipe.init_buffer(cached_rows, 2 * slot * 4)
    pipe.init_buffer(temporaries, 2 * pitch * 4)
    cache, total = cached_rows.get(wide), temporaries.get(wide)
    term = total[pitch:]
    if pixel == asc.uint8:  # gather has no 8-bit form, and uint8 casts only to float16
        half_segment, wide_segment = asc.TBuf(asc.TPosition.VECCALC), asc.TBuf(asc.TPosition.VECCALC)
        pipe.init_buffer(half_segment, span_pitch * 2)
        pipe.init_buffer(wide_segment, span_pitch * 4)
        halves, widened = half_segment.get(asc.float16), wide_segment.get(wide)

    row_tiles, column_tiles = asc.ceildiv(out_h, tile_h), asc.ceildiv(out_row, tile_row)
    core, share, spare = asc.get_block_idx(), items // asc.get_block_num(), items % asc.get_block_num()
    for item in range(core * share + smaller(core, spare), (core + 1) * share + smaller(core + 1, spare)):
        column_tile, band = item % column_tiles, item // column_tiles
        image, first_row = band // row_tiles, band % row_tiles * tile_h
        left = column_tile * tile_row
        count = smaller(tile_row, out_row - left)
        source = x_gm[image * in_h * in_row + starts_gm.get_value(column_tile) :]
        target = y_gm[image * out_h * out_row + left :]

        tables = column_tables.alloc_tensor(asc.uint32)
        both_taps = asc.DataCopyExtParams(2, count * 4, (out_row - count) * 4, (pitch - count) // 8, 0)
        asc.data_copy_pad(tables, column_taps_gm[left:], both_taps, asc.DataCopyPadExtParams(asc.uint32))
        weights = tables[2 * pitch :].reinterpret_cast(wide)
        asc.data_copy_pad(weights, column_weights_gm[left:], both_taps, asc.DataCopyPadExtParams(wide))
        column_tables.enque(tables)
        tables = column_tables.deque(asc.uint32)
        right_taps, right_weights = tables[pitch:], weights[pitch:]

        # Source row r lives in slot r % 2, so a row that was the lower tap becomes the upper one without a copy.
        unseen = asc.number(0, asc.int32)
        for row in range(first_row, smaller(first_row + tile_h, out_h)):
            upper = row_taps_gm.get_value(row)
            lower = smaller(upper + 1, in_h - 1)
            missing = upper
            if row_cache:
                missing = unseen if unseen > upper else upper
                unseen = lower + 1
            for source_row in range(missing, lower + 1):
                segment = loads.alloc_tensor(pixel)
                whole_span = asc.DataCopyExtParams(1, span * pixel.sizeof(), 0, 0, 0)
                asc.data_copy_pad(segment, source[source_row * in_row :], whole_span, asc.DataCopyPadExtParams(pixel))
                loads.enque(segment)
                segment = loads.deque(pixel)
                cached = cache[source_row % 2 * slot :]
                if pixel == asc.uint8:
                    asc.cast(halves, segment, asc.RoundMode.CAST_NONE, span_pitch)
                    loads.free_tensor(segment)
                    widen(widened, halves, span_pitch)
                    pixels = widened
                else:
                    pixels = segment
                asc.gather(cached, pixels, tables, 0, count)
                if fast:
                    asc.gather(term, pixels, right_taps, 0, count)
                    asc.mul(cached, cached, weights, count)
                    asc.mul(term, term, right_weights, count)
                    asc.add(cached, cached, term, count)
                else:
                    asc.gather(cached[pitch:], pixels, right_taps, 0, count)
                if pixel == asc.float32:
                    loads.free_tensor(segment)

            above, above_weight = cache[upper % 2 * slot :], row_weights_gm.get_value(2 * row)
            below, below_weight = cache[lower % 2 * slot :], row_weights_gm.get_value(2 * row + 1)
            asc.muls(total, above, above_weight, count)
            if fast:
                asc.muls(term, below, below_weight, count)
            else:  # the order of the products and of their sum fixes the last bit
                asc.mul(total, total, weights, count)
                weigh(term, above[pitch:], above_weight, right_weights, count)
                asc.add(total, total, term, count)
                weigh(term, below, below_weight, weights, count)
                asc.add(total, total, term, count)
                weigh(term, below[pitch:], below_weight, right_weights, count)
            result = stores.alloc_tensor(pixel)
            if pixel == asc.uint8:
                asc.add(total, total, term, count)
                narrow(result, total, term.reinterpret_cast(asc.float16), count)
            else:
                asc.add(result, total, term, count)
            stores.enque(result)
            result = stores.deque(pixel)
            exact_row = asc.DataCopyExtParams(1, count * pixel.sizeof(), 0, 0, 0)  # so that items never overlap
            asc.data_copy_pad(target[row * out_row :], result, exact_row)
            stores.free_tensor(result)
        column_tables.free_tensor(tables)


@asc.jit
def smaller(a: int, b: int) -> int:
    return a if a < b else b


@asc.jit
def weigh(
    dst: asc.LocalTensor, tap: asc.LocalTensor, row_weight: float, column_weights: asc.LocalTensor, count: int
) -> None:
    asc.muls(dst, tap, row_weight, count)
    asc.mul(dst, dst, column_weights, count)


@asc.jit
def widen(dst: asc.LocalTensor, halves: asc.LocalTensor, count: int) -> None:
    if dst.dtype == asc.int32:
        asc.cast(dst, halves, asc.RoundMode.CAST_RINT, count)
    else:
        asc.cast(dst, halves, asc.RoundMode.CAST_NONE, count)


@asc.jit
def narrow(dst: asc.LocalTensor, total: asc.LocalTensor, halves: asc.LocalTensor, count: int) -> None:
    """Make `total` whole and cast it to uint8, through float types that hold 0..255 exactly. The last cast clamps."""
    floats = total.reinterpret_cast(asc.float32)
    if total.dtype == asc.int32:
        asc.shift_right(total, total, 2 * WEIGHT_BITS, count)
        asc.cast(floats, total, asc.RoundMode.CAST_NONE, count)
    else:
        asc.cast(floats, total, asc.RoundMode.CAST_ROUND, count)
    asc.cast(halves, floats, asc.RoundMode.CAST_NONE, count)
    asc.cast(dst, halves, asc.RoundMode.CAST_NONE, count)
