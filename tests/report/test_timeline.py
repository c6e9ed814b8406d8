import html
import re

import matplotlib
import numpy as np
import pytest
import sample_launches as samples
from PIL import Image, ImageColor

import npuemu
from npuemu.isa.hardware import Pipe
from npuemu.report.panels import COLOURS


def words(launch, tmp_path, title=None):
    """The text of a picture, which matplotlib leaves in an SVG as comments."""
    npuemu.save_timeline(launch, tmp_path / "t.SVG", title)
    return html.unescape("\n".join(re.findall(r"<!-- (.*?) -->", (tmp_path / "t.SVG").read_text("utf-8"))))


def test_bars_are_as_long_as_their_pipes_were_busy(tmp_path):
    launch = samples.doubling(blocks=1, tiles=2, tile=8192, buffers=1)
    npuemu.save_timeline(launch, tmp_path / "t.png")
    with Image.open(tmp_path / "t.png") as image:
        pixels = np.asarray(image.convert("RGB"))

    def widest(pipe):
        return (pixels == ImageColor.getrgb(COLOURS[pipe])).all(axis=2).sum(axis=1).max()

    busy = {name: use.time_us for name, use in launch.pipes.items()}
    assert widest(Pipe.MTE3) / widest(Pipe.MTE2) == pytest.approx(busy["aiv_mte3"] / busy["aiv_mte2"], rel=0.05)
    assert widest(Pipe.M) == 0


def test_a_small_launch_has_one_panel_with_named_bars(tmp_path):
    text = words(samples.doubling(blocks=1, tiles=2), tmp_path)
    for expected in ("vector core 0", "MTE2 load", "data_copy, line", "waits for a flag", "launch overhead, 0.50 µs"):
        assert expected in text
    assert "All " not in text
    assert "closer look" not in text


def test_a_crowded_launch_has_an_overview_its_slowest_core_and_a_closer_look(tmp_path):
    launch = samples.doubling(blocks=5, tiles=100, tile=64, chip=npuemu.load_chip("Ascend910B1", vector_cores=4))
    text = words(launch, tmp_path)
    for expected in ("All 4 cores", "vector core 0, the last to finish", "closer look", "next block starts"):
        assert expected in text


def test_both_kinds_of_core_are_shown(tmp_path):
    text = words(samples.mixed(), tmp_path)
    assert "All 72 cores" in text
    assert re.search(r"cube core \d+, the last", text)
    assert re.search(r"vector core \d+, the last", text)


def test_failed_and_empty_launches_say_so(tmp_path):
    assert "error[deadlock]" in words(samples.hanging(), tmp_path)
    assert "No instruction ran" in words(samples.empty(blocks=8), tmp_path)


def test_a_title_is_plain_text_whatever_the_users_settings(tmp_path):
    title = r"$\frac{$ <b> 加法"
    with matplotlib.rc_context({"text.usetex": True}):
        assert title in words(samples.empty(), tmp_path, title)


def test_another_suffix_is_refused(tmp_path):
    with pytest.raises(npuemu.UsageError, match=r"\.png or \.svg"):
        npuemu.save_timeline(samples.empty(), tmp_path / "t.gif")
    assert not list(tmp_path.iterdir())
