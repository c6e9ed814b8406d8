import os
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import npuemu.ops
from npuemu.cli import tolerances
from npuemu.cli.comparison import compare
from npuemu.cli.operators import OPERATORS

SMALL = {
    "add": "--shape 1000",
    "matmul": "--shape 20x33x70",
    "resize_bilinear": "--shape 9x11x3 --size 5x7",
    "bicubic_aa": "--shape 1x2x9x11 --size 5x7 --native",
    "softmax": "--shape 3x70",
    "rms_norm": "--shape 3x70 --epsilon 0.5",
    "matmul_leaky_relu": "--shape 20x33x70 --alpha 3",
    "winograd": "--shape 1x2x5x6x3 --padding 1x2 --activation relu --cores 1",
    "aipp": "--shape 1x4x6x3 --output-layout nhwc",
    "pad_edge": "--shape 2x5x6 --pads 0:0,2:1,-1:3",
}


def test_every_operator_is_listed(cli):
    status, out, _ = cli("op")
    assert status == 0
    assert {line.split()[0] for line in out.splitlines()[1:-1]} == set(npuemu.ops.__all__)


@pytest.mark.parametrize(("name", "dtype"), [(name, dtype) for name in OPERATORS for dtype in OPERATORS[name].dtypes])
def test_generated_data_agrees_with_the_reference(cli, launches, name, dtype):
    usual = OPERATORS[name].chip
    chip = [] if usual else ["--chip", "910B4"]
    status, out, err = cli("op", name, *SMALL[name].split(), "--dtype", dtype, *chip, "--json", "j.json")
    assert (status, err) == (0, "")
    assert "reference: all " in out
    assert f"{dtype}, generated" in out
    (launch,) = launches("j.json")
    assert launch["chip"] == npuemu.load_chip(usual or "910B4").name
    assert launch["kernel"] == name or (name == "pad_edge" and launch["kernel"].startswith("pad_"))


def test_knobs_reach_the_tiling_and_the_launch(cli):
    arguments = ["op", "resize_bilinear", *SMALL["resize_bilinear"].split()]
    out = cli(*arguments, "--tile-h", 2, "--cores", 2, "--no-row-cache").out
    for expected in ("result: 5x7x3 uint8", "tile_h=2", "row_cache=False", "resize_bilinear[2]"):
        assert expected in out
    assert "row_cache=True" in cli(*arguments).out


def test_generated_data_is_the_same_each_time(cli):
    for name in ("a.npy", "b.npy"):
        cli("op", "add", "--shape", "4X25", "--save", name)
    assert np.array_equal(np.load("a.npy"), np.load("b.npy"))
    assert len(np.unique(np.load("a.npy"))) == 100


def test_files_in_any_order_of_bytes_and_axes(cli):
    a, b = np.arange(12).reshape(3, 4), np.arange(20).reshape(4, 5)
    np.save("a.npy", np.asfortranarray(a, ">f4"))
    np.save("b.npy", b.astype(np.float32))
    assert cli("op", "matmul", "--out-dtype", "float16", "a.npy", "b.npy", "--save", "C.NPY").status == 0
    assert np.load("C.NPY").dtype == np.float16
    assert np.array_equal(np.load("C.NPY"), a @ b)


def test_winograd_takes_an_image_with_or_without_weights(cli):
    pixels = np.arange(6 * 7 * 3, dtype=np.uint8).reshape(6, 7, 3)
    Image.fromarray(pixels).save("x.png")
    status, out, _ = cli("op", "winograd", "x.png", "--cores", 1, "--dtype", "float16")
    assert (status, "result: 1x16x2x3 float16" in out) == (0, True)
    green = np.zeros((1, 3, 5, 5), np.float32)
    green[0, 1, 2, 2] = 1
    np.save("w.npy", green)
    assert cli("op", "winograd", "x.png", "w.npy", "--padding", 2, "--cores", 1, "--save", "y.npy").status == 0
    np.testing.assert_allclose(np.load("y.npy")[0, 0], pixels[..., 1], rtol=0, atol=3e-5 * pixels.max())


def test_timing_only_says_that_it_did_not_compare(cli):
    status, out, _ = cli("op", "add", "--shape", 1000, "--timing-only")
    assert (status, "reference: not compared" in out) == (0, True)


@pytest.mark.parametrize("name", OPERATORS)
def test_one_wrong_element_is_a_mismatch(cli, monkeypatch, name):
    module = import_module(f"npuemu.ops.{name}")
    run = module.run

    def spoiled(*inputs, **knobs):
        result = run(*inputs, **knobs)
        last = result.flat[-1]
        result.flat[-1] = {"add": np.nextafter(last, 9), "resize_bilinear": last // 2 + 1, "aipp": last + 1}.get(
            name, last + 0.001
        )
        return result

    monkeypatch.setattr(module, "run", spoiled)
    status, out, _ = cli("op", name, *SMALL[name].split())
    assert (status, "MISMATCH in 1 of" in out) == (1, True)


@pytest.mark.parametrize("result", [np.float32, np.float16])
def test_the_bound_for_matmul_admits_the_worst_order_of_summing_and_no_lost_term(result):
    a, b = np.random.default_rng(0).uniform(0.5, 1, (2, 128, 128)).astype(np.float32)
    expected = (a.astype(np.float64) @ b.astype(np.float64)).astype(result)
    sums = np.cumsum(a[:, :, None] * b, axis=1).astype(result)
    allowed = tolerances.matmul(expected, a, b)
    assert compare(sums[:, -1], expected, allowed)[0]
    assert "MISMATCH in 16,384 of" in compare(sums[:, -2], expected, allowed)[1]


def test_nan_and_infinity_match_only_themselves():
    special, wide = np.array([np.nan, np.inf, 1.0]), np.full(3, np.inf)
    assert compare(special, special.copy(), None)[0]
    assert "MISMATCH in 3 of" in compare(special, np.roll(special, 1), wide)[1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("conv", "invalid choice"),
        ("add --shape 3by4", "joined by x"),
        ("add --shape 99999999999", "too large"),
        ("add --dtype int8", "invalid choice"),
        ("add --shape 64 --tile 0", "--tile must be"),
        ("add --tile-h 4", "unrecognised"),
        ("add --timing-only --save z.npy", "no result"),
        ("add --shape 64 --save z.png", "end in .npy"),
        ("add f.npy", "a file for x and y"),
        ("add f.npy f.npy --shape 4", "leave it out"),
        ("add f.npy f.npy --save f.npy", "also an input"),
        ("add f.npy gone.npy", "No such file"),
        ("add f.npy double.npy", "--dtype converts"),
        ("add f.npy double.npy --dtype float16", "1e+30, which float16 cannot"),
        ("add f.npy f.npy --dtype int32", "0.5, which int32 cannot"),
        ("add f.npy pickle.npy", "pickled"),
        ("add f.npy short.npy", "cut short"),
        ("add f.npy text.npy", "not a .npy file"),
        ("add f.npy empty.npy", "is empty"),
        ("add f.npy several.npz", "archive"),
        ("add f.npy complex.npy --dtype float32", "not real numbers"),
        ("matmul f.npy f.npy", "two dimensions"),
        ("matmul --shape 4x4", "MxNxK"),
        ("matmul --shape 4x4x4 --out-dtype int8", "--out-dtype"),
        ("winograd f.npy", "5 x 5 filters"),
        ("winograd --shape 1x1x4x4x1", "--padding"),
        ("winograd --shape 1x1x5x5x1 --save y.png", "end in .npy"),
        ("resize_bilinear --shape 4x4 --size 0x4", "--size"),
        ("resize_bilinear text.npy", "neither a .npy file nor an image"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(cli, arguments, words):
    np.save("f.npy", np.full(4, 0.5, np.float32))
    np.save("double.npy", np.full(4, 1e30))
    np.save("complex.npy", np.ones(4, complex))
    np.save("pickle.npy", np.array([{}]))
    np.savez("several.npz", np.ones(4))
    Path("short.npy").write_bytes(Path("f.npy").read_bytes()[:-1])
    Path("text.npy").write_text("1,2,3,4")
    Path("empty.npy").touch()
    before = sorted(os.listdir())
    outcome = cli("op", *arguments.split(), "--json", "j.json")
    assert outcome.is_refusal(words), outcome
    assert sorted(os.listdir()) == before


NV12 = "aipp_op {\r\n aipp_mode: static  # 静态\r\n input_format: YUV420SP_U8\r\n csc_swich: true\r\n}"


def test_aipp_reads_its_configuration_once_and_never_overwrites_it(cli):
    Path("a.json").write_bytes(NV12.encode("gbk"))
    status, out, err = cli("op", "aipp", "--shape", "1x4x6x3", "--config", "a.json", "--dynamic")
    assert (status, "tiling_key=100" in out, "all 72 elements are equal" in out) == (0, True, True)
    assert err == "npuemu: warning: a.json, line 4: the unknown field 'csc_swich' is ignored; is it `csc_switch`?\n"
    assert cli("op", "aipp", "--config", "a.json", "--json", "a.json").status == 2
    assert Path("a.json").read_bytes() == NV12.encode("gbk")


def test_aipp_takes_a_picture(cli):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)
    Image.fromarray(pixels).save("x.png")
    config = "aipp_op { aipp_mode: static input_format: RGB888_U8 rbuv_swap_switch: true }"
    assert cli("op", "aipp", "x.png", "--config", config, "--save", "y.npy").status == 0
    np.testing.assert_array_equal(np.load("y.npy")[0], pixels.transpose(2, 0, 1)[::-1])


@pytest.mark.parametrize(
    ("channels", "kept", "layout"), [(1, 1, "NCHW"), (2, 1, "nhwc"), (3, 3, "NHWC"), (4, 3, "NCHW")]
)
def test_aipp_takes_any_picture_without_a_configuration(cli, channels, kept, layout):
    pixels = np.random.default_rng(0).integers(0, 256, (4, 6, channels), np.uint8)
    Image.fromarray(pixels.squeeze()).save("x.png")
    status, out, _ = cli("op", "aipp", "x.png", "--output-layout", layout, "--save", "y.npy")
    assert (status, "alpha dropped" in out) == (0, channels == 2)
    result = np.load("y.npy")[0]
    np.testing.assert_array_equal(result.transpose(1, 2, 0) if layout == "NCHW" else result, pixels[..., :kept])
    assert result.size == 4 * 6 * kept


@pytest.mark.parametrize("pads", [[3], [3, 3], [0, 3, 3], [0, 0, 3, 3]])
def test_pad_edge_pads_the_last_two_axes_unless_told(cli, pads):
    np.save("x.npy", x := np.arange(2 ** len(pads), dtype=np.uint8).reshape([2] * len(pads)))
    assert cli("op", "pad_edge", "x.npy", "--cores", 1, "--save", "y.npy").status == 0
    np.testing.assert_array_equal(np.load("y.npy"), np.pad(x, [(pad, pad) for pad in pads], "edge"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ('--shape 1x4x6x1 --config {"aipp_mode":"static","input_format":"RGB888_U8"}', "must be [N, H, W, 3]"),
        ("--config missing.cfg", "cannot read the configuration missing.cfg"),
        ("--params missing.bin", "cannot read the parameters in missing.bin"),
        ("--output-shape 1x3x8x8", "--output-shape makes the output 8x8"),
        ("--chip 910B1", "needs SIMT"),
    ],
)
def test_aipp_refusals(cli, arguments, cause):
    status, _, err = cli("op", "aipp", *arguments.split())
    assert (status, cause in err) == (2, True)


def test_aipp_is_tuned_over_its_own_knobs(cli):
    status, out, _ = cli("tune", "aipp", "--shape", "1x4x6x3", "--fix", "threads=128", "--workers", 1)
    assert (status, "5 tilings for 1x4x6x3 on Ascend950" in out) == (0, True)


def test_bicubic_on_a_950_is_compared_with_the_950s_reference(cli):
    arguments = "--shape 1x1x4x130 --size 4x2 --scales-h 0.8 --dtype float16 --threads 64 --chip Ascend950"
    status, out, _ = cli("op", "bicubic_aa", *arguments.split())
    assert (status, "tiling_key=257" in out, "reference: all 8 " in out) == (0, True, True)
