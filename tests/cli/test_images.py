from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

RGB = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
GREY = RGB[..., 0]


@pytest.fixture
def pixels(cli):
    """What the command reads from a file, seen through a resize to the same size."""

    def read(name, size="6x8"):
        outcome = cli("op", "resize_bilinear", name, "--size", size, "--save", "y.npy")
        assert outcome.status == 0, outcome
        return np.load("y.npy")

    return read


@pytest.mark.parametrize("array", [GREY, RGB[..., :2], RGB, np.dstack([RGB, GREY])], ids=["L", "LA", "RGB", "RGBA"])
def test_an_image_survives_reading_and_saving(cli, array):
    Image.fromarray(array).save("x.png")
    assert cli("op", "resize_bilinear", "x.png", "--size", "6x8", "--save", "y.PNG").status == 0
    with Image.open("y.PNG") as image:
        assert np.array_equal(image, array)


def test_a_palette_gives_colours_and_its_transparency(pixels):
    image = Image.fromarray(np.arange(48, dtype=np.uint8).reshape(6, 8))
    image.putpalette(RGB.tobytes())
    image.save("x.png")
    assert np.array_equal(pixels("x.png"), RGB)
    image.save("x.png", transparency=0)
    assert np.array_equal(pixels("x.png")[..., 3].ravel(), [0] + [255] * 47)


def test_one_bit_is_black_and_white(pixels):
    Image.fromarray(GREY > 127).save("x.png")
    assert np.array_equal(pixels("x.png"), (GREY > 127) * 255)


def test_cmyk_becomes_rgb(pixels):
    Image.frombytes("CMYK", (8, 6), np.dstack([255 - RGB, 0 * GREY]).tobytes()).save("x.tif")
    assert np.array_equal(pixels("x.tif"), RGB)


@pytest.mark.parametrize("name", ["x.png", "x.tif", "x.pgm"])
def test_16_bit_grey_keeps_every_bit(pixels, name):
    deep = GREY.astype(np.uint16) * 256 + RGB[..., 1]
    cv2.imwrite(name, deep)
    assert np.array_equal(pixels(name), deep)


@pytest.mark.parametrize("name", ["x.png", "x.tif", "x.ppm"])
def test_16_bit_colour_is_refused_not_cut_to_8(cli, name):
    cv2.imwrite(name, RGB.astype(np.uint16) * 200)
    assert cli("op", "resize_bilinear", name).is_refusal("16-bit colour")


@pytest.mark.parametrize("name", ["x.png", "x.tif"])
def test_exif_rotation_is_applied(pixels, name):
    exif = Image.Exif()
    exif[0x0112] = 6  # the stored picture is to be turned clockwise
    Image.fromarray(RGB).save(name, exif=exif)
    assert np.array_equal(pixels(name, "8x6"), np.rot90(RGB, -1))


def test_images_that_cannot_be_read_are_refused(cli, monkeypatch):
    Image.fromarray(RGB).save("moving.gif", save_all=True, append_images=[Image.fromarray(255 - RGB)])
    Image.fromarray(RGB).save("x.png")
    Path("short.png").write_bytes(Path("x.png").read_bytes()[:100])
    assert cli("op", "resize_bilinear", "moving.gif").is_refusal("several frames")
    assert cli("op", "resize_bilinear", "short.png").is_refusal("cut short")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 40)
    assert cli("op", "resize_bilinear", "x.png").is_refusal("limit of 40 pixels")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--shape 4x4x4 --save y.jpg", "RGBA"),
        ("--shape 4x4x5 --save y.png", "up to 4 channels"),
        ("--shape 2x4x4x3 --save y.png", "only one uint8 image"),
        ("--shape 4x4 --dtype float32 --save y.png", "uint8"),
        ("--shape 4x4 --save y.txt", "must end in"),
    ],
)
def test_a_result_that_is_no_such_picture_is_refused_before_the_launch(cli, arguments, words):
    outcome = cli("op", "resize_bilinear", *arguments.split())
    assert outcome.is_refusal(words), outcome
    assert not list(Path().iterdir())
