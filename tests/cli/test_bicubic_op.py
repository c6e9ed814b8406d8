import numpy as np
import pytest
from PIL import Image


@pytest.mark.parametrize("shape", [(20, 30), (20, 30, 3)])
def test_a_picture_is_resized_as_pillow_does(cli, shape):
    picture = Image.fromarray(np.random.default_rng(0).integers(60, 200, shape, np.uint8))
    picture.save("in.png")
    status, out, err = cli("op", "bicubic_aa", "in.png", "--size", "9x11", "--save", "out.png")
    assert (status, err) == (0, "")
    assert "channels moved first" in out
    with Image.open("out.png") as saved:  # Pillow rounds to bytes between its passes
        np.testing.assert_allclose(np.asarray(saved, int), picture.resize((11, 9), Image.Resampling.BICUBIC), atol=1)


def test_the_tiling_shown_is_that_of_the_widened_kernel(cli):
    np.save("x.npy", np.ones((1, 1, 8, 8)))
    options = "--dtype bfloat16 --size 4x4 --scales-h 0.625 --save y.npy"
    status, out, _ = cli("op", "bicubic_aa", "x.npy", *options.split())
    assert status == 0
    for expected in ("result: 1x1x4x4 bfloat16", "tiling_key=2", "scale_h=1.6", "matmul_w.base_m=16"):
        assert expected in out
    np.testing.assert_array_equal(np.load("y.npy"), np.ones((1, 1, 4, 4), np.float32), strict=True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--shape 1x1x102x8 --size 2x8", "the limit is 50"),
        ("--slice-size 20", "--slice-size must be a multiple of 16"),
        ("--shape 2x3x8x8 --save y.png", "1xCxHxW"),
        ("--shape 1x3x8x8 --save y.png", "0 to 255"),
    ],
)
def test_refusals(cli, options, cause):
    assert cli("op", "bicubic_aa", *options.split()).is_refusal(cause)


def test_a_sweep_on_a_950_tries_the_knobs_of_its_own_kernel(cli):
    options = "--chip Ascend950 --shape 1x1x4x4 --fix output_size=2x2 --workers 1"
    status, out, _ = cli("tune", "bicubic_aa", *options.split())
    assert status == 0
    assert "threads" in out
    assert "refused" not in out
