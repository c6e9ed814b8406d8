"""The scalar unit's part: it gathers the settings, from the tiling or from the header, and starts the threads."""

from typing import Any

from npuemu import asc
from npuemu.asc.ext import simt
from npuemu.asc.language.core.struct import Field, Struct, StructField

from .params import HEADER_BYTES, OFFSETS
from .settings import Format, Key
from .threads import Input, Variant, Walk, Window, bounded
from .tiles import usual_side


class Sizes(Struct):
    batch, in_h, in_w, out_h, out_w = (Field(asc.int32) for _ in range(5))


class Channel(Struct):
    """`m0` to `m2` are its row of the matrix."""

    m0, m1, m2, in_bias, out_bias, mean = (Field(asc.int32, 0) for _ in range(6))
    minimum, scale = Field(asc.float32, 0), Field(asc.float32, 1)


class Static(Struct):
    format, swaps, skips_alpha, start_h, start_w, rows, columns, top, left = (Field(asc.int32) for _ in range(9))
    fill = Field(asc.float32)
    first, second, third = (StructField(Channel) for _ in range(3))


@asc.jit
def aipp(
    images: asc.GlobalAddress,
    y: asc.GlobalAddress,
    sizes: Sizes,
    job: Static,
    key: asc.ConstExpr[int],
    is_planar: asc.ConstExpr[bool],
    channels: asc.ConstExpr[int],
    threads: asc.ConstExpr[int],
    side: asc.ConstExpr[int],
    contiguous: asc.ConstExpr[bool],
) -> None:
    three = job.first, job.second, job.third
    matrix = tuple((channel.m0, channel.m1, channel.m2) for channel in three)
    in_bias, out_bias, mean, minimum, scale = zip(
        *[(one.in_bias, one.out_bias, one.mean, one.minimum, one.scale) for one in three], strict=True
    )
    source = described(
        Key(key), job.format, sizes.in_h, sizes.in_w, job.swaps, job.skips_alpha, matrix, in_bias, out_bias
    )
    edges = job.top, job.top + job.rows, job.left, job.left + job.columns, job.start_h - job.top, job.start_w - job.left
    window = Window(*edges, mean, minimum, scale, job.fill)
    variant, walk = Variant(Key(key), side, is_planar, channels), own_items(sizes, side, threads, contiguous)
    simt.vf_call(bounded(threads), threads, images, y, None, variant, walk, source, (sizes.out_h, sizes.out_w), window)


@asc.jit(auto_sync=False)
def aipp_dynamic(
    images: asc.GlobalAddress,
    params: asc.GlobalAddress,
    y: asc.GlobalAddress,
    sizes: Sizes,
    is_planar: asc.ConstExpr[bool],
    channels: asc.ConstExpr[int],
    threads: asc.ConstExpr[int],
    side: asc.ConstExpr[int],
    contiguous: asc.ConstExpr[bool],
) -> None:
    """A `side` of 0 is the key's usual one."""
    params_gm, pipe, buffer = asc.GlobalTensor(), asc.TPipe(), asc.TBuf(asc.TPosition.VECCALC)
    params_gm.set_global_buffer(params)
    pipe.init_buffer(buffer, HEADER_BYTES)
    header = buffer.get(asc.uint8)
    asc.data_copy(header, params_gm, HEADER_BYTES)
    event = pipe.fetch_event_id(asc.HardEvent.MTE2_S)
    asc.set_flag(asc.HardEvent.MTE2_S, event)
    asc.wait_flag(asc.HardEvent.MTE2_S, event)

    kind, converts, swaps, skips_alpha = fetched(header, "inputFormat", asc.uint8, 4)
    width, height = fetched(header, "srcImageSizeW", asc.int32, 2)
    is_yuv = kind == int(Format.YUV420SP_U8)
    matrix: tuple[tuple[Any, ...], ...] = (256, 0, 0), (0, 256, 0), (0, 0, 256)
    in_bias = out_bias = (0, 0, 0)
    if converts != 0:
        a, b, c = [fetched(header, f"cscMatrixR{row}C0", asc.int16, 3) for row in range(3)]
        matrix = a, b, c
        if swaps != 0:
            columns = (0, 2, 1) if is_yuv else (2, 1, 0)
            matrix = tuple(tuple(row[column] for column in columns) for row in matrix)
        if is_yuv:
            in_bias = fetched(header, "cscInputBiasR0", asc.uint8, 3)
        else:
            out_bias = fetched(header, "cscOutputBiasR0", asc.uint8, 3)

    colour = 0
    for term in (*matrix[1], *matrix[2], *in_bias, *out_bias):
        colour = colour | term
    key: Any
    if kind == int(Format.YUV400_U8):
        key = asc.number(int(Key.YUV_GRAY), asc.int32)
    elif is_yuv:
        is_gray = (colour | matrix[0][1] | matrix[0][2]) == 0
        key = Key.YUV_GRAY if is_gray else Key.YUV_CONVERTED if converts != 0 else Key.YUV
    else:
        key = Key.RGB_GRAY if colour == 0 else Key.RGB_CONVERTED if converts != 0 else Key.RGB
    height, width = height if height != 0 else sizes.in_h, width if width != 0 else sizes.in_w
    shares_chroma = (key == int(Key.YUV)) | (key == int(Key.YUV_CONVERTED))
    walk = own_items(sizes, side if side != 0 else 1 + shares_chroma.cast(asc.int32), threads, contiguous)
    size = sizes.out_h, sizes.out_w
    for number in asc.static_range(1, 7):  # each static key has threads of its own, compiled for it
        if key == number:
            known = Key(number)
            source = described(known, kind, height, width, swaps, skips_alpha, matrix, in_bias, out_bias)
            variant = Variant(known, side if side != 0 else usual_side(known), is_planar, channels)
            simt.vf_call(bounded(threads), threads, images, y, params, variant, walk, source, size, None)


@asc.jit
def fetched(
    header: asc.LocalTensor, name: asc.ConstExpr[str], dtype: asc.ConstExpr[asc.DataType], count: asc.ConstExpr[int]
) -> Any:
    """`count` successive fields of the header in UB, as int32."""
    fields, first = header.reinterpret_cast(dtype), OFFSETS[name] // dtype.sizeof()
    return tuple(fields.get_value(first + i).cast(asc.int32) for i in range(count))


@asc.jit
def described(
    key: asc.ConstExpr[Key],
    kind: Any,
    height: Any,
    width: Any,
    swaps: Any,
    skips_alpha: Any,
    matrix: Any,
    in_bias: Any,
    out_bias: Any,
) -> Any:
    """The keys without a matrix swap channels by the order of their loads."""
    order: tuple[Any, ...]
    if key in (Key.RGB, Key.RGB_CONVERTED, Key.RGB_GRAY):
        pixel_bytes = 3 + (kind == int(Format.XRGB8888_U8)).cast(asc.int32)
        frame_bytes, turn = height * width * pixel_bytes, swaps * 2 if key is Key.RGB else 0
        order = skips_alpha + turn, skips_alpha + 1, skips_alpha + 2 - turn
    else:
        pixel_bytes, frame_bytes = 1, height * width
        if kind == int(Format.YUV420SP_U8):
            frame_bytes += frame_bytes >> 1
        order = (0, swaps, 1 - swaps) if key is Key.YUV else (0, 0, 1)
    return Input(height, width, frame_bytes, pixel_bytes, order, matrix, in_bias, out_bias)


@asc.jit
def own_items(sizes: Sizes, side: int, threads: asc.ConstExpr[int], contiguous: asc.ConstExpr[bool]) -> Any:
    down, across = ((length + (side - 1)) // side for length in (sizes.out_h, sizes.out_w))
    core, cores = asc.get_block_idx(), asc.get_block_num()
    end = sizes.batch.cast(asc.int64) * down * across
    if contiguous:
        each = (end + cores - 1) // cores
        first, step = core * each, threads
        end = first + each if first + each < end else end
    else:
        first, step = core * threads, (cores * threads).cast(asc.uint32)
    divisors = simt.get_uint_div_magic_and_shift(down), simt.get_uint_div_magic_and_shift(across)
    bounds = first.cast(asc.uint32), end.cast(asc.uint32), step
    return Walk(*bounds, down.cast(asc.uint32), across.cast(asc.uint32), *divisors)
