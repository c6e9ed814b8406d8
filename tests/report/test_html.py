"""What the HTML report holds. tests/oracles/test_html_browser.py runs its script."""

import base64
import json
import zlib
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree.ElementTree import TreeBuilder

import numpy as np
import pytest
import sample_launches
from html_launches import MARKUP, line_of, marked_up, racing_in_two_files, with_sources
from hypothesis import given, settings
from hypothesis import strategies as st

import npuemu
from npuemu.isa.hardware import Pipe
from npuemu.ops import matmul_leaky_relu
from npuemu.report.html import page, save_html
from npuemu.report.html.columns import MARKS, PATH, TICKS
from npuemu.report.saved import load_run, save_run


class Parser(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tree = TreeBuilder()

    def handle_starttag(self, tag, attrs):
        self.tree.start(tag, dict(attrs))
        if tag in ("meta", "link", "input"):
            self.tree.end(tag)

    def handle_endtag(self, tag):
        assert self.tree.end(tag).tag == tag

    def handle_data(self, data):
        self.tree.data(data)


def parsed(launch):
    parser = Parser()
    parser.feed(page.whole_page(launch))
    return parser.tree.close()


def part(root, name):
    return root.find(f".//*[@id='{name}']")


def text(element):
    return "".join(element.itertext())


def unpacked(column):
    data, length = zlib.decompress(base64.b64decode(column["data"])), column["length"]
    folded = [int.from_bytes(data[n::length], "little") for n in range(length)]
    return np.cumsum([-(step // 2) if step % 2 else step // 2 for step in folded]) / column["parts"]


def check_lanes(launch):
    """A lane's bars never overlap, and add up to the engine's own count of busy cycles and to the core's time."""
    data = json.loads(part(parsed(launch), "data").text)
    start, end = (unpacked(data["stretches"][name]) for name in ("start", "end"))
    core, pipe, number = np.repeat([series[:3] for series in data["series"]], [s[3] for s in data["series"]], 0).T
    assert sorted(each["name"] for each in data["cores"]) == sorted({run.name for run in launch.trace.runs})
    for place, shown in enumerate(data["cores"]):
        runs = [run for run in launch.trace.runs if run.name == shown["name"]]
        assert {own for run in runs for own, cycles in run.busy.items() if cycles} <= set(shown["pipes"])
        for own in shown["pipes"]:
            lane = (core == place) & (pipe == own) & (number < MARKS) & (end > start)
            rounding = (lane.sum() + 1) / TICKS
            assert (np.sort(start[lane])[1:] >= np.sort(end[lane])[:-1]).all()
            busy = sum(run.busy.get(Pipe(own), 0) for run in runs)
            assert (end - start)[lane & (number == 0)].sum() == pytest.approx(busy, abs=rounding)
            assert (end - start)[lane].sum() == pytest.approx(sum(run.end - run.start for run in runs), abs=rounding)
    assert launch.cycles - 1 < end[number == PATH].max() <= launch.cycles


@settings(max_examples=12)
@given(st.sampled_from([1, 3, 50]), st.integers(1, 4), st.sampled_from([64, 2048]), st.integers(1, 2))
def test_bars_account_for_every_cycle(blocks, tiles, tile, buffers):
    check_lanes(sample_launches.doubling(blocks, tiles, tile, buffers))


def test_bars_account_for_a_mixed_kernel_with_unit_flags():
    with npuemu.Device(timing_only=True) as device:
        matmul_leaky_relu.run(np.ones((256, 128), np.float16), np.ones((128, 256), np.float16))
    assert any(name.endswith("(unit flag)") for name in device.launches[0].trace.names)
    check_lanes(device.launches[0])


def test_the_page_has_every_part():
    launch = sample_launches.doubling(blocks=3, tiles=5, buffers=1)
    root = parsed(launch)
    assert text(root.find(".//h1")) == "double[3] on Ascend910B1"
    assert text(part(root, "bound")).lower() == launch.advice[0].message.partition("\n")[0].lower()
    assert "advice[single-buffer]" in text(part(root, "notes"))
    *_, count, number, source = map(text, part(root, f"L0-{line_of('asc.data_copy(loaded')}"))
    assert (count, source.strip()) == ("15", "asc.data_copy(loaded, x_gm[i * tile :], tile)")
    assert number == str(line_of("asc.data_copy(loaded"))
    assert "read60 KiBwritten60 KiB" in text(part(root, "traffic"))
    assert "inputs4 KiB0x0..0x1000" in text(part(root, "buffers"))
    titles = [text(bar) for bar in part(root, "balance").iter("rect")]
    assert (len(titles), sum("unused" in title for title in titles)) == (48, 45)
    links = [link.get("href") for link in root.iter("a")]
    assert links and all(part(root, link.removeprefix("#")) is not None for link in links)


def test_a_cube_line_of_a_mixed_kernel_is_averaged_over_cube_cores_alone():
    launch = sample_launches.mixed(blocks=2)
    loading = np.mean([run.busy[Pipe.MTE2] for run in launch.trace.runs if run.kind == "cube"])
    busy = text(part(parsed(launch), f"L0-{line_of('asc.data_copy(l1')}")[1])
    assert loading <= int(busy.replace(",", "")) < 1.1 * loading  # the line's scalar work counts too


def test_the_roofline_puts_the_launch_under_its_roofs():
    drawing = part(parsed(sample_launches.doubling()), "roofline").find("svg")
    across = {text(label): float(label.get("x")) for label in drawing if label.get("text-anchor") == "middle"}
    hbm, l2 = (float(dot.get("cx")) for dot in drawing.iter("circle"))
    decade = across["1"] - across["0.1"]
    # Two operations for each float: 4 bytes come from HBM, and 8 pass through L2.
    assert [10 ** ((x - across["1"]) / decade) for x in (hbm, l2)] == pytest.approx([0.5, 0.25], rel=0.01)
    ceiling = next(line for line in drawing.iter("line") if line.get("stroke") == "#222")
    assert all(float(dot.get("cy")) > float(ceiling.get("y1")) for dot in drawing.iter("circle"))


def test_users_text_stays_text():
    root, plain = parsed(marked_up()), parsed(sample_launches.doubling())
    assert root.find(".//img") is None
    assert len(root.findall(".//script")) == len(plain.findall(".//script"))
    assert not any(name.startswith("on") for element in root.iter() for name in element.attrib)
    for element in (
        root.find(".//title"),
        *(part(root, name) for name in ("bound", "notes", "source", "buffers", "idle")),
    ):
        assert MARKUP in text(element)
    assert all(name.endswith(MARKUP) for name in json.loads(part(root, "data").text)["names"])


def test_files_of_one_name_are_told_apart_and_findings_link_to_both(tmp_path):
    root = parsed(racing_in_two_files(tmp_path))
    links = part(root, "notes").find("details").findall(".//a")
    assert [text(link) for link in links] == ["main/kernel.py:8", "part/kernel.py:5"]
    lines = [part(root, link.get("href")[1:]) for link in links]
    assert [text(line[-1]).strip()[:8] for line in lines] == ["asc.data", "asc.adds"]
    assert all("error" in line.get("class") for line in lines)


@pytest.mark.parametrize(
    ("make", "reason"),
    [(sample_launches.empty, "No instruction ran"), (lambda: sample_launches.doubling(trace="totals"), "only totals")],
)
def test_a_launch_without_rows_says_why_it_has_no_timeline(make, reason):
    root = parsed(make())
    assert reason in text(part(root, "absence"))
    assert part(root, "lanes") is None
    assert "vector core" in text(part(root, "balance"))


def test_past_the_limit_only_the_timeline_is_left_out(monkeypatch):
    launch = sample_launches.doubling()
    monkeypatch.setattr(page, "MAX_DRAWN", launch.instructions)
    whole = parsed(launch)
    monkeypatch.setattr(page, "MAX_DRAWN", launch.instructions - 1)
    root = parsed(launch)
    assert part(whole, "absence") is None
    assert f"at most {launch.instructions - 1}" in text(part(root, "absence"))
    assert text(root.find(".//main")) == text(whole.find(".//main"))
    assert text(part(root, "source")) == text(part(whole, "source"))


def test_a_stopped_launch_says_so_first():
    root = parsed(sample_launches.hanging())
    assert "stopped early" in text(root.find(".//header"))
    assert text(part(root, "notes")).startswith("error[deadlock]")
    assert "error" in part(root, f"L0-{line_of('never[/nothing]')}").get("class")


def test_long_and_missing_sources():
    launch, line = sample_launches.doubling(), line_of("asc.adds")
    root = parsed(with_sources(launch, "long.cpp", [f"line {n}\n" for n in range(1, 5001)]))
    assert text(part(root, f"L0-{line}")[-1]) == f"line {line}"
    assert part(root, "L0-4000") is None
    assert "not available" in text(part(parsed(with_sources(launch, "<stdin>", [])), f"L0-{line}"))


def test_a_reloaded_run_gives_the_same_file_without_its_sources(tmp_path):
    launch = racing_in_two_files(tmp_path)
    save_html(launch, tmp_path / "live.html")
    save_run(launch, tmp_path / "run.npuemu")
    for source in tmp_path.glob("*/kernel.py"):
        source.unlink()
    save_html(load_run(tmp_path / "run.npuemu")[0], tmp_path / "new" / "reloaded.html")
    assert (tmp_path / "new" / "reloaded.html").read_bytes() == (tmp_path / "live.html").read_bytes()


def test_a_name_that_is_not_unicode_is_written_and_a_bad_path_is_named(tmp_path):
    launch = replace(sample_launches.empty(), kernel="caf\udce9")
    save_html(launch, tmp_path / "report.html")
    assert "<h1>caf?[1]" in (tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(npuemu.UsageError, match=r"cannot write .*inner\.html"):
        save_html(launch, tmp_path / "report.html" / "inner.html")
