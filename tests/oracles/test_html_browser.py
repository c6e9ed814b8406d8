"""The HTML report in headless Chromium, which is found on PATH or through NPUEMU_CHROMIUM. Bars are found by their
pixels and by the trace's own times, never by asking the script."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import sample_launches
from html_launches import MARKUP, line_of, marked_up, racing_in_two_files

import npuemu
from npuemu.isa.hardware import Pipe
from npuemu.report import html
from npuemu.report.html import save_html
from npuemu.report.html.page import SCRIPTS
from npuemu.report.palette import COLOURS, IDLE_COLOURS
from npuemu.report.saved import load_run
from npuemu.trace.results import Cause

pytestmark = pytest.mark.oracle

TYPESCRIPT = "typescript@5.9.3"
GUTTER, MARGIN = 112, 4
ARROW, FRAME = "#8a2be2", "#e0002a"
_PIXELS = """(canvas, wanted) => {
    const {data, width} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height), found = [];
    for (let i = 0; i < data.length; i += 4)
        if (data[i + 3] > 100 && wanted.every((value, n) => Math.abs(data[i + n] - value) < 3))
            found.push(i / 4 % width, Math.floor(i / 4 / width), data[i + 3]);
    return found.join();
}"""


class Report:
    """A page as its reader meets it."""

    def __init__(self, page):
        self.page, self.keyboard, self.mouse = page, page.keyboard, page.mouse

    def settle(self):
        self.page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def text(self, selector):
        self.settle()
        return self.page.locator(selector).text_content()

    def window(self):
        found = re.search(r"Cycles (\S+) to (\S+)", self.text("#window"))
        return [float(figure.replace(",", "")) for figure in found.groups()]

    def pixels(self, colour, canvas="#lanes"):
        """Rows of x, y and opacity, right of the names."""
        self.settle()
        found = self.page.locator(canvas).evaluate(_PIXELS, list(bytes.fromhex(colour[1:])))
        found = np.array(found.split(",") if found else [], int).reshape(-1, 3)
        return found[found[:, 0] >= GUTTER - 2]

    def x(self, time):
        (start, end), width = self.window(), self.page.locator("#lanes").bounding_box()["width"] - GUTTER - MARGIN
        return GUTTER + (time - start) / (end - start) * width

    def point(self, pipe, time):
        """Move the mouse to a moment on the first lane of a pipe."""
        self.page.locator("#bench").evaluate("bench => bench.scrollIntoView()")
        top, box = self.pixels(COLOURS[pipe])[:, 1].min(), self.page.locator("#lanes").bounding_box()
        place = box["x"] + self.x(time), box["y"] + top + 4
        self.mouse.move(*place)
        return place

    def marked_line(self):
        line = self.page.locator("#source .chosen")
        box, pane = line.bounding_box(), self.page.locator("#source").bounding_box()
        assert pane["y"] < box["y"] < pane["y"] + pane["height"] - box["height"]
        return line.locator("td").last.text_content().strip()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    names = os.environ.get("NPUEMU_CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome"
    program = next(filter(None, map(shutil.which, names)), None)
    assert program, "put chromium on PATH, or its path in NPUEMU_CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens the report of a launch. Any error, dialog or request but that for the file itself fails the test."""
    context = browser.new_context(viewport={"width": 1366, "height": 768}, offline=True)
    context.set_default_timeout(180_000)  # every wait is for a condition, so only a failure takes this long
    path, requests, problems = tmp_path / "report.html", [], []

    def opened(launch):
        save_html(launch, path)
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.goto(path.as_uri())
        page.locator("#absence, #window:not(:empty)").wait_for()
        return Report(page)

    opened.problems = problems
    yield opened
    context.close()
    assert (problems, requests) == ([], [path.as_uri()])


@pytest.fixture(scope="module")
def launch():
    return sample_launches.doubling(blocks=1, tiles=4, tile=8192, buffers=1)


def rows_named(launch, name, pipe):
    rows = launch.trace.rows
    return rows[(rows["name"] == launch.trace.names.index(name)) & (rows["pipe"] == pipe)]


def middle(row):
    return (row["start"] + row["end"]) / 2


def shown(value):
    """As the page gives a time: to a sixteenth of a cycle, and then to one decimal."""
    return f"{np.floor(round(value * 16) / 16 * 10 + 0.5) / 10:,.1f}".removesuffix(".0")


def test_the_script_passes_the_type_checker(tmp_path):
    files = sorted(Path(html.__file__).parent.glob("*.js"))
    assert [file.stem for file in files] == sorted(SCRIPTS)
    assert all(file.read_text().startswith("// @ts-check\n") for file in files)
    install = ["npm", "install", "--prefix", tmp_path, "--no-package-lock", "--no-audit", "--no-fund", TYPESCRIPT]
    subprocess.run([*install, "--ignore-scripts", "--no-update-notifier"], check=True)
    check = [tmp_path / "node_modules/.bin/tsc", "--noEmit", "--allowJs", "--checkJs", "--strict", "--target", "es2022"]
    result = subprocess.run([*check, *files], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


def test_bars_are_where_the_trace_puts_them(show, launch):
    report = show(launch)
    for _ in range(2):
        (start, end), loads = report.window(), rows_named(launch, "data_copy", Pipe.MTE2)
        painted = np.unique(report.pixels(COLOURS[Pipe.MTE2])[:, 0])
        breaks = np.flatnonzero(np.diff(painted) > 1)
        edges = np.sort([painted[0], *painted[breaks], *painted[breaks + 1], painted[-1]])
        times = [
            (max(row["start"], start), min(row["end"], end))
            for row in loads
            if start < row["end"] and row["start"] < end
        ]
        assert edges == pytest.approx([report.x(time) for time in np.ravel(times)], abs=MARGIN + 1)
        report.page.click("#zoom-in")
        for box in ("#show-path", "#show-arrows"):
            report.page.uncheck(box)


def test_zooming_and_moving(show, launch):
    report = show(launch)
    whole, time = report.window(), middle(rows_named(launch, "data_copy", Pipe.MTE2)[2])
    assert whole == pytest.approx([0, launch.cycles], abs=1)
    x, y = report.point(Pipe.MTE2, time)
    before, caption = report.x(time), report.text("#window")
    report.mouse.wheel(0, -400)  # which returns before the page has had the event
    report.page.locator("#window", has_not_text=caption).wait_for()
    start, end = report.window()
    assert end - start < whole[1] / 2
    assert report.x(time) == pytest.approx(before, abs=3)

    report.mouse.down()
    report.mouse.move(x - 200, y, steps=4)
    report.mouse.up()
    assert report.x(time) == pytest.approx(before - 200, abs=3)
    assert report.page.locator(".chosen").count() == 0

    start, end = report.window()
    report.keyboard.press("ArrowLeft")
    assert report.window() == pytest.approx([edge - (end - start) / 5 for edge in (start, end)], abs=0.2)
    report.keyboard.press("+")
    assert np.ptp(report.window()) == pytest.approx((end - start) / 2, abs=0.2)

    width = report.page.locator("#overview").bounding_box()["width"] - GUTTER - MARGIN
    report.page.click("#overview", position={"x": GUTTER + width / 4, "y": 10})
    assert np.mean(report.window()) == pytest.approx(whole[1] / 4, rel=0.01)
    assert report.pixels(FRAME, "#overview")[:, 0].mean() == pytest.approx(GUTTER + width / 4, abs=3)
    report.page.click("#reset")
    assert report.window() == whole

    for key, span in (("+", 8), ("-", whole[1])):
        for _ in range(15):
            report.keyboard.press(key)
        assert np.ptp(report.window()) == pytest.approx(span, abs=0.2)


def test_a_bar_leads_to_its_line(show, launch):
    rows = launch.trace.rows.copy()
    rows["nbytes"][rows["pipe"] == Pipe.MTE3] = 2**40 + 1
    report, store = (
        show(replace(launch, trace=replace(launch.trace, rows=rows))),
        rows_named(launch, "data_copy", Pipe.MTE3)[1],
    )
    place = report.point(Pipe.MTE3, middle(store))
    assert "asc.data_copy(z_gm[i * tile :], result, tile)" in report.text("#tip")
    report.mouse.click(*place)
    assert report.marked_line() == "asc.data_copy(z_gm[i * tile :], result, tile)"
    for fact in (f"ran{shown(store['start'])} to {shown(store['end'])}", "2 of 4", "bytes1,099,511,627,777"):
        assert fact in report.text("#detail")


def test_a_line_leads_to_its_bars(show, launch):
    report, stores = show(launch), rows_named(launch, "data_copy", Pipe.MTE3)
    report.page.click(f"#L0-{line_of('asc.data_copy(z_gm')}")
    assert report.marked_line() == "asc.data_copy(z_gm[i * tile :], result, tile)"
    assert not len(report.pixels(COLOURS[Pipe.MTE2])), "other lines fade"
    met = set()
    for _ in stores:
        number = int(re.search(r"(\d) of 4 from", report.text("#detail"))[1])
        frame = report.pixels(FRAME)[:, 0]
        edges = [report.x(stores[number - 1][edge]) for edge in ("start", "end")]
        assert [frame.min(), frame.max()] == pytest.approx(edges, abs=4)
        met.add(number)
        report.page.get_by_role("button", name="Next").click()
    assert met == {1, 2, 3, 4}
    report.keyboard.press("Escape")
    report.keyboard.press("0")
    assert len(report.pixels(COLOURS[Pipe.MTE2])) and not len(report.pixels(FRAME))


def test_an_idle_pipe_names_the_work_that_it_awaits(show, launch):
    report, load = show(launch), rows_named(launch, "data_copy", Pipe.MTE2)[1]
    assert len(report.pixels(IDLE_COLOURS[Cause.FLAG]))
    place = report.point(Pipe.V, middle(load))
    tip = report.text("#tip")
    assert re.search(r"V vector is idle .* waiting for a flag.*MTE2_V.*inputs\.deque.*awaits .*data_copy\(loaded", tip)
    report.mouse.click(*place)
    report.page.get_by_role("button", name="Go to the work it awaits").click()
    assert report.marked_line().startswith("asc.data_copy(loaded")
    assert "2 of 4" in report.text("#detail")


def test_arrows_and_the_critical_path_can_be_hidden(show, launch):
    report, loads = show(launch), rows_named(launch, "data_copy", Pipe.MTE2)
    arrows, black = report.pixels(ARROW), report.pixels("#000000")
    above_loads = black[black[:, 1] == report.pixels(COLOURS[Pipe.MTE2])[:, 1].min() - 2]
    for load in loads:  # with one buffer, each load is on the path, and the vector unit waits for it
        assert np.abs(arrows[:, 0] - report.x(load["end"])).min() < 3
        assert round(report.x(middle(load))) in above_loads[:, 0]
    report.page.uncheck("#show-arrows")
    report.page.uncheck("#show-path")
    assert not len(report.pixels(ARROW))
    assert not np.isin(report.pixels("#000000")[:, 1], above_loads[:, 1]).any()


def test_a_finding_leads_to_its_lines_in_two_files(show, tmp_path):
    report = show(racing_in_two_files(tmp_path))
    for link, name in (("part/kernel.py:5", "adds"), ("main/kernel.py:8", "data_copy")):
        report.page.locator("#notes").get_by_text(link).first.click()
        assert report.marked_line().startswith(f"asc.{name}(")
        assert report.text("#detail h3").startswith(f"{name}: ")
        assert report.page.locator("#source table:visible").count() == 1


def test_a_reloaded_cpp_kernel_leads_to_its_header(show, tmp_path):
    example = Path(__file__).parents[2] / "examples" / "cpp" / "matmul_cube.asc"
    subprocess.run([sys.executable, "-m", "npuemu", "run", example, "--out", tmp_path / "out"], check=True)
    assert (tmp_path / "out" / "report.html").exists()
    report = show(load_run(tmp_path / "out")[0])
    report.page.get_by_role("button", name="cube_tile.h").click()
    report.page.locator("tr.ran", has_text="Mmad(").click()
    assert re.search(r"mmad: .* on M cube.* from cube_tile\.h:", report.text("#detail"))


def test_markup_is_shown_as_text(show):
    launch = marked_up()
    report = show(launch)
    load = launch.trace.rows[(launch.trace.rows["pipe"] == Pipe.MTE2) & (launch.trace.rows["nbytes"] > 0)][0]
    place = report.point(Pipe.MTE2, middle(load))
    assert report.text("#tip").count(MARKUP) == 2
    report.mouse.click(*place)
    assert report.marked_line() == MARKUP
    assert all(MARKUP in report.text(name) for name in ("h1", "#bound", "#notes", "#detail", "#buffers"))
    assert report.page.title().startswith(MARKUP)
    assert report.page.locator("img").count() == 0


def test_the_policy_refuses_other_scripts(show, launch):
    report = show(launch)
    with report.page.expect_console_message():
        report.page.evaluate("""() => new Promise(done => {
            document.addEventListener("securitypolicyviolation", done);
            const script = Object.assign(document.createElement("script"), {textContent: "document.title = 'ran'"});
            document.body.append(script);
        })""")
    assert report.page.title() != "ran"
    assert "default-src 'none'" in report.page.locator("meta[http-equiv]").get_attribute("content")
    assert ["Content Security Policy" in problem for problem in show.problems] == [True]
    show.problems.clear()


@pytest.mark.parametrize(
    "make",
    [
        sample_launches.hanging,
        sample_launches.signalling,
        sample_launches.empty,
        lambda: sample_launches.doubling(trace="totals"),
    ],
)
def test_every_line_and_link_of_an_unusual_launch_can_be_followed(show, make):
    report = show(make())
    for target in report.page.locator("a:visible, tr.ran").all():
        target.click()
        assert report.marked_line()
    assert "def " in report.text("#source")


def test_a_wait_that_never_ends_has_a_bar_past_the_end_of_the_launch(show):
    launch = sample_launches.hanging(blocks=1)
    report = show(launch)
    bar = report.pixels(IDLE_COLOURS[Cause.STOPPED])
    assert (bar[:, 0] > report.x(1.2 * launch.cycles)).any()
    assert np.ptp(bar[bar[:, 0] > report.x(1.2 * launch.cycles), 1]) < 19, "on one lane"


def test_each_of_108_cores_can_be_reached(show):
    with npuemu.Device("Ascend950PR_9599"):
        report = show(sample_launches.both_kinds[36](np.ones(256, np.float16), 4))
    assert len(np.unique(report.pixels(COLOURS[Pipe.MTE2], "#overview")[:, 1])) > 108 - 10  # less the frames
    assert report.page.locator("#core option").count() == 108
    report.page.click("#lanes", position={"x": 900, "y": 8})
    assert "How to explore" in report.text("#detail"), "the lanes open with a core's name on top, not a cut lane"
    for core in ("cube core 20", "vector core 3"):
        report.page.select_option("#core", label=core)
        report.settle()  # a click finds its lane by the last frame
        report.page.click("#lanes", position={"x": 900, "y": 48})
        assert f"on{core}, block" in report.text("#detail")
    report.page.click("#overview", position={"x": 600, "y": 2 + 36 + 50})
    assert report.text("#core option:checked") in ("vector core 49", "vector core 50")  # a row is one pixel
    before = report.text("#core option:checked")
    report.page.focus("#lanes")
    for _ in range(4):
        report.keyboard.press("ArrowDown")
    report.page.locator("#core option:checked", has_not_text=before).wait_for(state="attached")


def test_200_000_instructions_are_shades_that_zoom_into_bars(show):
    launch = sample_launches.doubling(blocks=1, tiles=15_400, tile=256, timing_only=True, check="off")
    assert launch.instructions >= 200_000
    report, run = show(launch), launch.trace.runs[0]
    assert "zoom in for flag arrows" in report.text("#window")
    shade = np.median(report.pixels(COLOURS[Pipe.MTE2])[:, 2]) / 255
    assert shade == pytest.approx(run.busy[Pipe.MTE2] / (run.end - run.start), abs=0.02)
    report.page.click(f"#L0-{line_of('asc.data_copy(z_gm')}")
    assert np.ptp(report.window()) < launch.cycles / 100
    number = int(re.search(r"([\d,]+) of 15,400 from", report.text("#detail"))[1].replace(",", ""))
    assert f" to {shown(rows_named(launch, 'data_copy', Pipe.MTE3)[number - 1]['end'])}" in report.text("#detail")
    assert len(report.pixels(ARROW))
