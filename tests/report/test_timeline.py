import base64
import dataclasses
import html
import io
import re
from itertools import combinations

import cv2
import matplotlib
import numpy as np
import pytest
import sample_launches as samples
from PIL import Image, ImageColor

import npuemu
from npuemu import asc
from npuemu.asc.runtime.config import KernelType
from npuemu.isa.hardware import Pipe
from npuemu.report.palette import COLOURS
from npuemu.report.panels import REMOTE_WAIT, WAITS
from npuemu.report.timeline import save_comparison


def words(launch, tmp_path, title=None):
    """The text of a picture, which matplotlib leaves in an SVG as comments."""
    npuemu.save_timeline(launch, tmp_path / "t.SVG", title)
    return html.unescape("\n".join(re.findall(r"<!-- (.*?) -->", (tmp_path / "t.SVG").read_text("utf-8"))))


def coloured(picture, pipe):
    with Image.open(picture) as image:
        return (np.asarray(image.convert("RGB")) == ImageColor.getrgb(COLOURS[pipe])).all(axis=2)


def test_bars_are_as_long_as_their_pipes_were_busy(tmp_path):
    launch = samples.doubling(blocks=1, tiles=2, tile=8192, buffers=1)
    npuemu.save_timeline(launch, tmp_path / "t.png")

    def widest(pipe):
        return coloured(tmp_path / "t.png", pipe).sum(axis=1).max()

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


def test_each_of_108_cores_has_a_row_of_its_own(tmp_path):
    with npuemu.Device("Ascend950PR_9599"):
        launch = samples.both_kinds[36](np.ones(256, np.float16), 1)
    npuemu.save_timeline(launch, tmp_path / "t.png")
    loading = coloured(tmp_path / "t.png", Pipe.MTE2)
    rows = np.flatnonzero(loading.any(axis=1))
    cubes, vectors, *_ = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
    assert (len(cubes), len(vectors)) == (36, 72)
    assert (np.diff(loading[cubes].argmax(axis=1)) > 0).all(), "blocks start one after another"


def test_a_comparison_has_one_axis_of_time_whatever_the_clocks(tmp_path):
    chips = [npuemu.load_chip("Ascend910B1", clock_mhz=mhz) for mhz in (1850, 600)]
    launches = [samples.doubling(blocks=1, tiles=2, tile=8192, chip=chip) for chip in chips]
    save_comparison(dict(zip("AB", launches, strict=True)), tmp_path / "t.png", "title")
    widths = coloured(tmp_path / "t.png", Pipe.V).sum(axis=1)
    first, second = (half.max() for half in np.array_split(widths, 2))
    assert second / first == pytest.approx(1850 / 600, rel=0.1)


@pytest.mark.parametrize(
    "sight",  # Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB
    [
        [[0.152286, 1.052583, -0.204868], [0.114503, 0.786281, 0.099216], [-0.003882, -0.048116, 1.051998]],
        [[0.367322, 0.860646, -0.227968], [0.280085, 0.672501, 0.047413], [-0.011820, 0.042940, 0.968881]],
        [[1.255528, -0.076749, -0.178779], [-0.078411, 0.930809, 0.147602], [0.004733, 0.691367, 0.303900]],
    ],
    ids=["protanopia", "deuteranopia", "tritanopia"],
)
def test_colour_blind_readers_can_tell_the_pipes_apart_and_the_waits(sight):
    for colours in (set(COLOURS.values()), {colour for _, colour in (*WAITS.values(), REMOTE_WAIT)}):
        rgb = np.array([ImageColor.getrgb(colour) for colour in colours]) / 255
        linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
        seen = np.clip(linear @ np.transpose(sight), 0, 1).astype(np.float32)
        (lab,) = cv2.cvtColor(seen[None], cv2.COLOR_LRGB2Lab)
        assert min(np.linalg.norm(a - b) for a, b in combinations(lab, 2)) > 10  # about four just visible steps


def test_a_notebook_shows_the_picture_and_the_summary_as_text():
    launch = dataclasses.replace(samples.hanging(), kernel="<script>")
    page = launch._repr_mimebundle_()["text/html"]
    (picture,) = re.findall(r'src="data:image/png;base64,(.*?)"', page)
    assert coloured(io.BytesIO(base64.b64decode(picture)), Pipe.MTE2).any()
    assert "&lt;script&gt;[2]" in page
    assert "<script>" not in page
    assert "error[deadlock]" in page


def test_a_launch_that_kept_only_totals_has_no_timeline(tmp_path):
    launch = samples.doubling(trace="totals")
    for save in (npuemu.save_timeline, npuemu.save_perfetto):
        with pytest.raises(npuemu.UsageError, match="kept only totals"):
            save(launch, tmp_path / "t.png")
    assert not list(tmp_path.iterdir())
    assert "<img" not in launch._repr_mimebundle_()["text/html"]


def test_a_wait_for_another_core_is_told_from_one_for_a_flag(tmp_path):
    assert "waits for another core" in words(samples.signalling(), tmp_path)


def test_a_wait_that_never_ends_has_a_bar_on_a_lane_of_its_own(tmp_path):
    @asc.jit(kernel_type=KernelType.MIX_AIV_1_0)
    def forsaken():
        if asc.get_block_idx() == 2:
            asc.cross_core_wait_flag(1)

    with npuemu.Device(), pytest.raises(npuemu.KernelError) as raised:
        forsaken[6]()
    for launch, lane, core in ((samples.hanging(5), "V vector", 4), (raised.value.launch, "S scalar", 2)):
        text = words(launch, tmp_path)
        assert f"waits for ever, line {launch.errors[0].locations[0].line}" in text
        assert f"vector core {core}, which hangs" in text
        assert lane in text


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
