from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_bench import Bench

import npuemu
from npuemu import asc

F16, I8, FORMATS = asc.float16, asc.int8, asc.AippInputFormat
PITCH, UV_PLANE = 12, 4096
MEANS, LEASTS, SCALES, BORDER = (10, 200, 128), (0.5, -3.0, 0.0), (0.25, 1.5, -2.0), (1, -2, 3, 4)


def pixel_of(gm, format, swaps, y, x):
    at = y * PITCH + x
    if format is FORMATS.YUV400_U8:
        return [gm[at]]
    if format is FORMATS.YUV420SP_U8:
        u, v = gm[UV_PLANE + y // 2 * PITCH + x // 2 * 2 :][:2]
        return [gm[at], v, u] if swaps.is_swap_uv else [gm[at], u, v]
    r, g, b = gm[3 * at :][:3] if format is FORMATS.RGB888_U8 else gm[4 * at + swaps.is_swap_ax :][:3]
    return [b, g, r] if swaps.is_swap_rb else [r, g, b]


@settings(max_examples=50)
@given(
    format=st.sampled_from(FORMATS),
    dtype=st.sampled_from([I8, F16]),
    size=st.tuples(st.integers(2, 5), st.integers(2, 7)),
    start=st.tuples(st.sampled_from([0, 2]), st.sampled_from([0, 4])),
    margins=st.tuples(*[st.integers(0, 2)] * 4),
    options=st.tuples(*[st.booleans()] * 6),
)
def test_an_image_is_cropped_swapped_normalised_and_padded(format, dtype, size, start, margins, options):
    bench, swaps, (edge, narrow, one_line) = Bench(), asc.AippSwapParams(*options[:3]), options[3:]
    top, bottom, left, right = margins if edge else (0, 0, *margins[2:])
    height, width, channels = 1 if one_line else size[0], size[1], 4 if narrow else 32 // dtype.size
    wanted = []
    for y, x in product(range(-top, height + bottom), range(-left, width + right)):
        nearest = start[0] + min(max(y, 0), height - 1), start[1] + min(max(x, 0), width - 1)
        values = [int(v) - MEANS[c] for c, v in enumerate(pixel_of(bench.before("GM"), format, swaps, *nearest))]
        values = [min(max(v, -128), 127) if dtype is I8 else (v - LEASTS[c]) * SCALES[c] for c, v in enumerate(values)]
        values = values if edge or 0 <= x < width else list(BORDER)
        wanted += values + [9] * (channels - len(values))
    bench.after("L1", dtype, 32)[: len(wanted)] = wanted

    def body(at):
        config = asc.AippParams(
            dtype,
            asc.AippPaddingParams(edge, *BORDER),
            swaps,
            asc.AippSingleLineParams(one_line),
            asc.AippDataTypeConvParams(*MEANS, *LEASTS, *SCALES),
            asc.AippChannelPaddingParams(narrow, 9),
        )
        planes = [at("GM"), at("GM")[UV_PLANE]][: 1 + (format is FORMATS.YUV420SP_U8)]
        asc.set_aipp_functions(*planes, format, config)
        crop = asc.LoadImageToLocalParams(*size[::-1], *start[::-1], PITCH, top, bottom, left, right)
        asc.load_image_to_local(at("L1", dtype, 32), crop)

    bench.check(body)


def load(config, dtype=I8, **crop):
    def body(at):
        if config:
            asc.set_aipp_functions(at("GM"), FORMATS.RGB888_U8, config)
        asc.load_image_to_local(at("L1", dtype), asc.LoadImageToLocalParams(**crop))

    return body


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (load(None), "bad-value"),
        (load(asc.AippParams(I8), F16), "dtype"),
        (load(asc.AippParams(asc.uint8), asc.uint8), "dtype"),
        (load(asc.AippParams(I8), horiz_start_pos=1), "misaligned"),
        (load(asc.AippParams(I8), vert_size=1), "bad-value"),
        (load(asc.AippParams(I8), top_pad_size=1), "bad-value"),
        (load(asc.AippParams(I8), left_pad_size=33), "field-overflow"),
    ],
)
def test_wrong_image_loads_are_faults(body, code):
    assert Bench().fault(body).code == code


@pytest.mark.parametrize(
    ("part", "said"),
    [
        ({"csc_params": asc.AippColorSpaceConvParams(True)}, "colour conversion"),
        ({"padding_params": asc.AippPaddingParams(3)}, "mirror"),
    ],
)
def test_steps_without_a_written_definition_are_refused(part, said):
    with pytest.raises(npuemu.UnsupportedError, match=said):
        Bench().run(load(asc.AippParams(I8, **part), left_pad_size=1))
