"""AIPP against OpenCV and NumPy, its knobs, its dynamic parameters and its refusals."""

import dataclasses

import cv2
import numpy as np
import pytest
from aipp_cases import DYNAMIC, FORMATS, atc, header, record, strictly

import npuemu
from npuemu.ops import aipp

TO_RGB = {"csc_switch": True, "matrix": [[298, 0, 409], [298, -100, -208], [298, 516, 0]], "input_bias": [16, 128, 128]}
TO_YCRCB = {
    "csc_switch": True,
    "matrix": [[77, 150, 29], [128, -107, -21], [-43, -85, 128]],
    "output_bias": [0, 128, 128],
}
TO_GRAY = {"csc_switch": True, "matrix": [[76, 150, 30], [0] * 3, [0] * 3], "output_bias": [0] * 3}
TO_LUMA = {"csc_switch": True, "matrix": [[219, 0, 0], [0] * 3, [0] * 3], "input_bias": [0] * 3}
CROP = {"crop": True, "load_start_pos_h": 2, "load_start_pos_w": 4, "crop_size_h": 3, "crop_size_w": 4}
PADDING = {"padding": True, "top_padding_size": 1, "left_padding_size": 3, "right_padding_size": 2}


def pixels(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def levels(images, config, output_shape=None, **knobs):
    return strictly(images, config, output_shape, "uint8", "NHWC", cores=2, **knobs).astype(int)


@pytest.mark.parametrize(("swaps", "code"), [(False, cv2.COLOR_YUV2RGB_NV12), (True, cv2.COLOR_YUV2RGB_NV21)])
def test_yuv_to_rgb_is_opencvs(swaps, code):
    frames = pixels(2, 72, 50, 1)
    frames[:, :48] = frames[:, :48].clip(16)  # OpenCV clamps what is darker than black
    y = levels(frames, atc("YUV420SP_U8", src_image_size_h=48, rbuv_swap_switch=swaps, **TO_RGB))
    assert np.abs(y - [cv2.cvtColor(frame, code) for frame in frames]).max() <= 1


@pytest.mark.parametrize(("swaps", "code"), [(False, cv2.COLOR_RGB2YCrCb), (True, cv2.COLOR_BGR2YCrCb)])
def test_rgb_to_ycrcb_is_opencvs(swaps, code):
    x = pixels(1, 47, 51, 3)
    assert np.abs(levels(x, atc(rbuv_swap_switch=swaps, **TO_YCRCB))[0] - cv2.cvtColor(x[0], code)).max() <= 1


def test_rgb_to_gray_is_opencvs():
    x = pixels(1, 47, 51, 3)
    y = levels(x, atc(**TO_GRAY), (1, 47, 51, 1))
    assert np.abs(y[0, ..., 0] - cv2.cvtColor(x[0], cv2.COLOR_RGB2GRAY)).max() <= 1


def test_crop_swaps_and_padding_are_slices_and_np_pad():
    x = pixels(2, 6, 9, 4)
    config = atc("XRGB8888_U8", ax_swap_switch=True, rbuv_swap_switch=True, padding_value=7.9, **CROP, **PADDING)
    expected = np.pad(x[:, 2:5, 4:8, :0:-1], ((0, 0), (1, 0), (3, 2), (0, 0)), constant_values=7)
    np.testing.assert_array_equal(levels(x, config), expected)


def test_normalisation_is_within_three_roundings():
    x = np.arange(256, dtype=np.uint8).repeat(3).reshape(1, 16, 16, 3)
    mean, minimum, scale = [104, 0, 255], [0.3, 116.28, 3.1], [0.017124753, 1 / 255, 7.3]
    y = strictly(x, atc(mean_chn=mean, min_chn=minimum, var_reci_chn=scale), None, "float16", "NHWC")
    exact = (x.astype(float) - mean - minimum) * scale
    assert (np.abs(y - exact) <= 2**-11 * (np.multiply(minimum, scale) + 3 * np.abs(exact)) + 2**-24).all()


def test_huge_coefficients_saturate():
    config = atc(csc_switch=True, matrix=[[32676] * 3, [-32677] * 3, [0, 0, 256]], output_bias=[0, 255, 0])
    assert levels(np.full((1, 2, 1, 3), 250, np.uint8), config)[0, 0, 0].tolist() == [255, 0, 250]


def test_a_crop_without_a_size_is_the_output_less_the_padding():
    x = pixels(1, 6, 9, 3)
    y = levels(x, atc(crop=True, load_start_pos_w=1, src_image_size_h=0, **PADDING), (1, 5, 10, 3))
    np.testing.assert_array_equal(y, np.pad(x[:, :4, 1:6], ((0, 0), (1, 0), (3, 2), (0, 0))))


JOBS = [
    (1, "RGB888_U8", 3, {}),
    (1, "XRGB8888_U8", 4, {}),
    (2, "YUV420SP_U8", 3, {}),
    (3, "RGB888_U8", 3, TO_YCRCB),
    (3, "XRGB8888_U8", 4, TO_GRAY | {"output_bias": [0, 9, 0]}),
    (4, "XRGB8888_U8", 4, TO_GRAY),
    (5, "YUV420SP_U8", 2, TO_RGB),
    (5, "YUV420SP_U8", 3, TO_LUMA | {"input_bias": [16, 0, 0]}),
    (5, "YUV420SP_U8", 3, TO_GRAY | {"input_bias": [0] * 3}),
    (6, "YUV420SP_U8", 3, TO_LUMA),
    (6, "YUV400_U8", 1, {}),
]


@pytest.mark.parametrize("seed", range(4 * len(JOBS)))
def test_every_key_and_knob_gives_the_references_bytes(seed):
    random = np.random.default_rng(seed)
    (key, kind, depth, fields), turn = JOBS[seed % len(JOBS)], seed // len(JOBS)
    x, is_dynamic = pixels(int(random.integers(1, 4)), 22, 26, depth), turn >= 2

    def flip():
        return bool(random.integers(2))

    fields = fields | {"rbuv_swap_switch": bool(turn % 2), "ax_swap_switch": depth == 4 and flip()}
    fields |= {"crop": flip(), "padding": flip(), "padding_value": 0 if is_dynamic else 200.7}
    fields |= {f"load_start_pos_{axis}": 2 * random.integers(3) for axis in "hw"}
    fields |= {f"crop_size_{axis}": random.integers(1, 19) for axis in "hw"}
    fields |= {f"{side}_padding_size": random.integers(4) for side in ("top", "bottom", "left", "right")}
    fields |= {"mean_chn": list(random.integers(256, size=3)), "min_chn": list(random.normal(0, 50, 3))}
    config = atc(kind, var_reci_chn=list(random.normal(size=3)), **fields)
    plan = aipp.tiling(images_shape=x.shape, config=config)
    assert plan.tiling_key == key
    layout, sides = "NCHW" if flip() else "NHWC", {"N": len(x), "H": plan.output_size_h, "W": plan.output_size_w}
    sides["C"] = 1 if key in (4, 6) and flip() else 3
    arguments = x, config, [sides[axis] for axis in layout], "float16" if flip() else "uint8", layout
    knobs = {"item_side": [None, 1, 2][seed % 3], "contiguous": flip(), "threads": int(random.choice([128, 200, 2048]))}
    y = strictly(*arguments, cores=int(random.integers(1, 4)), dynamic=is_dynamic, **knobs)
    assert y.tobytes() == aipp.reference(*arguments).tobytes()


def launched(images, config, settings=(), **knobs):
    with npuemu.Device("Ascend950", **dict(settings)) as device:
        aipp.run(images, config, **knobs)
    return device.launches[0]


def test_each_knob_reaches_the_launch():
    x, config = pixels(1, 32, 64, 3), atc("YUV420SP_U8")
    changes = [{}, {"threads": 128}, {"item_side": 1}, {"dynamic": True}, {"output_layout": "NHWC"}, {"cores": 1}]
    assert len({launched(x, config, **{"cores": 2} | change).cycles for change in changes}) == len(changes)
    assert launched(x, config, contiguous=True).cycles != launched(x, config).cycles


@pytest.mark.parametrize("dynamic", [False, True])
def test_timing_only_takes_the_same_cycles(dynamic):
    job = pixels(2, 6, 8, 3), atc("YUV420SP_U8", **TO_RGB, **CROP, **PADDING)
    assert launched(*job, {"timing_only": True}, dynamic=dynamic).cycles == launched(*job, dynamic=dynamic).cycles


@pytest.mark.parametrize(
    ("shape", "cores", "blocks"), [((1, 2, 2, 3), 56, 1), ((2, 10, 26, 3), 56, 4), ((1, 224, 224, 3), 56, 56)]
)
def test_a_block_for_each_512_bytes(shape, cores, blocks):
    plan = aipp.tiling(images_shape=shape, config=atc(), cores=cores)
    assert plan.block_dim == blocks
    with pytest.raises(dataclasses.FrozenInstanceError):
        plan.block_dim = 1


def test_it_runs_on_a_950_unless_a_device_says_otherwise():
    x = pixels(1, 2, 2, 3)
    np.testing.assert_array_equal(aipp.run(x, atc(), None, np.uint8, "nhwc"), x)
    with npuemu.Device("Ascend910B1"), pytest.raises(npuemu.UsageError, match="needs SIMT, which Ascend910B1"):
        aipp.run(x, atc())


@pytest.mark.parametrize("form", ["bytes", "array", "file"])
def test_dynamic_fields_under_a_switch_that_is_off_do_nothing(tmp_path, form):
    x = pixels(1, 6, 8, 3)
    block = header(size=(0, 0), matrix=(9,) * 9, out_bias=(9,) * 3) + record(crop=(1, -5, 2, 2), padding=(99,) * 4)
    (tmp_path / "params").write_bytes(block)
    params = {"bytes": block, "array": np.frombuffer(b"." + block, np.uint8)[1:], "file": tmp_path / "params"}[form]
    np.testing.assert_array_equal(levels(x, DYNAMIC, params=params), x)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        (None, "needs `params`"),
        (b"", "header alone takes 64"),
        (header() + record()[:-1], "cut short"),
        (bytes(1 << 19), "limit"),
        ([5, 0], "must be a NumPy array"),
        (header(3) + record(), "`inputFormat` is 3"),
        (header(batch=2) + record() * 2, "`batchNum` is 2"),
        (header(batch=0) + record(), "`batchNum` is '0'"),
        (header(size=(7, 8)) + record(), "`srcImageSizeH` is 7"),
        (header(switches=(0, 0, 1)) + record(), "`axSwapSwitch`"),
        (header() + record((0, 1, 0, 0)), "frame 0 of `params`: `scfSwitch` asks for resizing"),
        (header() + record((0, 0, 0, 1)), "`rotateSwitch` asks for rotation"),
        (header() + record((0, 0, 2, 0)), "`paddingSwitch` is '2'"),
        (header() + record((1, 0, 0, 0), (1, 0, 8, 6)), "`cropSizeW` is 8"),
        (header() + record((1, 0, 0, 0), (0, 0, 4, 6)), "the crop of frame 0 is 6x4"),
        (header() + record(scale=(1, np.nan, 1, 1)), "`dtcPixelVarReciChn1` is 'nan'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_parameters_are_named(params, cause):
    with pytest.raises(npuemu.UsageError, match=cause):
        aipp.run(pixels(1, 6, 8, 3), DYNAMIC, (1, 3, 6, 8), "float16", "NCHW", params)


@pytest.mark.parametrize("seed", range(30))
def test_damaged_parameters_are_refused_or_computed(seed):
    random, x = np.random.default_rng(seed), pixels(1, 6, 8, 3)
    good = header(list(FORMATS)[seed % 2 * 2], (1, 0, 0), matrix=range(50, 59)) + record(
        (1, 0, 1, 0), (2, 2, 4, 3), (1,) * 4
    )
    block = np.frombuffer(bytearray(good), np.uint8)
    block[random.integers(len(block), size=3)] = random.choice([0, 1, 2, 127, 255], 3)
    arguments = x, DYNAMIC, (1, 3, 5, 6), "float16", "NCHW", block
    try:
        expected = aipp.reference(*arguments)
    except npuemu.UsageError:
        with pytest.raises(npuemu.UsageError, match=r"`params`|frame 0"):
            aipp.run(*arguments)
    else:
        np.testing.assert_array_equal(strictly(*arguments), expected)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"images": np.zeros((6, 8, 3), np.uint8)}, r"4 sizes, \[N, H, W, C\]"),
        ({"images": np.zeros((1, 6, 8, 3), np.float16)}, "convert it to uint8"),
        ({"images": np.zeros((1, 6, 8, 4), np.uint8)}, r"must be \[N, H, W, 3\]"),
        ({"images": np.zeros((1, 1, 8, 3), np.uint8)}, "is the images' 1, and must be from 2"),
        ({"images": np.zeros((1, 6, 8, 1), np.uint8), "config": atc("YUV420SP_U8")}, "take 72 bytes"),
        ({"images": np.zeros((1, 5, 8, 3), np.uint8), "config": atc("YUV420SP_U8")}, "must be even"),
        ({"images": np.zeros((1, 2, 1076, 3), np.uint8), "config": atc(**PADDING)}, "at most 1080 wide, not 1081"),
        ({"config": atc(crop=True)}, "takes its size from `output_shape`"),
        ({"config": atc(padding=True, padding_value=256), "output_dtype": "uint8"}, "from 0 to 255"),
        ({"config": atc(padding=True, padding_value=1), "dynamic": True}, "pad only with 0"),
        ({"config": 7}, "a path, ATC text or JSON text"),
        ({"output_shape": (2, 3, 6, 8)}, "batch of 2"),
        ({"output_shape": (1, 1, 6, 8)}, "1 if the result is gray"),
        ({"output_shape": (1, 3, 3, 4)}, "does not resize"),
        ({"output_dtype": "float32"}, "float16 or uint8"),
        ({"output_layout": "CHWN"}, "NCHW or NHWC"),
        ({"params": header() + record()}, "`params` would be ignored"),
        ({"threads": 64}, "at least 128"),
        ({"item_side": 3}, "at most 2"),
        ({"cores": 999}, "no more vector cores"),
        ({"contiguous": "no"}, "True or False"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(change, cause):
    with pytest.raises(npuemu.UsageError, match=cause):
        aipp.run(**{"images": pixels(1, 6, 8, 3), "config": atc()} | change)
