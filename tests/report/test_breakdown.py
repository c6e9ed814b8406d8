import dataclasses
import io
import re

import pytest
import sample_launches as samples

import npuemu
from npuemu.report.breakdown import print_breakdown
from npuemu.report.difference import print_difference


def breakdown(launch, **options):
    print_breakdown(launch, stream := io.StringIO(), **options)
    return stream.getvalue()


def difference(a, b):
    print_difference(a, b, ("a", "b"), stream := io.StringIO())
    return stream.getvalue()


def section(text, title):
    """The rows under a title, as lists of cells."""
    (part,) = (part for part in text.split("\n\n") if part.startswith(title))
    return [re.split(r" {2,}", line.strip()) for line in part.splitlines()[1:]]


def lanes(text, label):
    return re.findall(rf"{label} *\|(.*)\|", text)


@pytest.fixture(scope="module")
def single():
    return samples.doubling(blocks=1, tiles=8, tile=4096, buffers=1)


@pytest.fixture(scope="module")
def double():
    return samples.doubling(blocks=1, tiles=8, tile=4096, buffers=2)


def test_the_report_accounts_for_the_whole_launch(single):
    text = breakdown(single)
    path = section(text, "Critical path")[1:]
    assert sum(int(row[1].replace(",", "")) for row in path) == pytest.approx(single.cycles, abs=len(path))
    idle = {(row[0], row[2]) for row in section(text, "Idle pipes") if len(row) > 2}
    assert {("V vector", "waiting for a flag: queue inputs"), ("MTE2 load", "waiting for a flag: queue inputs")} <= idle
    assert "asc.data_copy(loaded, x_gm[i * tile :], tile)" in [row[-1] for row in section(text, "Lines")]
    for expected in ("read 128 KiB and wrote 128 KiB", "16 bursts of 16 KiB", "1 of 48 vector cores ran"):
        assert expected in text
    assert all(str(advice) in text for advice in single.advice)
    assert len(section(breakdown(single, rows=2), "Lines")) == 1 + 2 + 1


def test_a_line_is_averaged_over_the_cores_that_ran_it():
    launch = samples.mixed(blocks=2)
    (row,) = (row for row in section(breakdown(launch), "Lines") if row[-1] == "asc.data_copy(l1, x_gm, 256)")
    assert int(row[2].replace(",", "")) == pytest.approx(launch.pipes["aic_mte2"].time_us * 1850, rel=0.02)


def test_the_text_timeline_is_as_dark_as_the_pipe_was_busy(single):
    (lane,) = lanes(breakdown(single), "MTE2 load")
    shaded = sum(" ░▒▓█".index(mark) for mark in lane) / 4 / len(lane)
    assert shaded == pytest.approx(single.pipes["aiv_mte2"].time_us / single.duration_us, abs=0.05)
    assert lane.startswith(" " * int(len(lane) * 0.5 / single.duration_us))


def test_it_prints_where_only_ascii_can_be_written():
    stream = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    print_breakdown(samples.mixed(blocks=2), stream)
    text = stream.buffer.getvalue().decode()
    assert "\\u" not in text
    assert "#" in lanes(text, "cores running")[0]
    assert "MTE2 load (cube)" in text


def test_a_diff_says_what_a_second_buffer_changed(single, double):
    text = difference(single, double)
    assert f"B is {single.cycles / double.cycles:.2f} times as fast as A" in text
    assert "beyond the model's usual error" in text
    assert ["UB: inputs", "16 KiB", "2 x 16 KiB"] in section(text, "Buffers")
    changes = [float(row[3]) for row in section(text, "Critical path")[1:]]
    assert sum(changes) == pytest.approx(double.duration_us - single.duration_us, abs=0.05)
    (wait,) = (row for row in section(text, "Idle") if row[0] == "V vector, waiting for a flag: queue inputs")
    assert float(wait[3]) < 0
    assert re.search(r"only in A  advice\[single-buffer\]", text)
    assert not any(title in text for title in ("chips differ", "sources differ", "Findings"))
    first, second = (len(lane.rstrip()) for lane in lanes(text, "MTE3 store"))
    assert second / first == pytest.approx(double.cycles / single.cycles, abs=0.03)


def test_a_small_difference_is_a_tie_and_its_cause_is_named(double):
    later = samples.doubling(blocks=1, tiles=8, tile=4096, chip=npuemu.load_chip("Ascend910B1", launch_ns=600))
    text = difference(double, later)
    assert "within the model's error" in text
    assert section(text, "The chips differ")[1:] == [["launch_ns", "500", "600"]]
    assert [(row[0], row[3]) for row in section(text, "Critical path")[1:]] == [("launch overhead", "+0.10")]
    assert "under 10% apart" in text
    assert "14.2% apart" in difference(double, samples.doubling(chip="Ascend950PR_9599"))
    assert "take the same time" in difference(double, double)


def test_lines_that_only_moved_are_the_same_lines(double):
    sites = [site._replace(line=site.line + 1).kept(["# new\n", *site.lines()]) for site in double.trace.sites]
    text = difference(double, dataclasses.replace(double, trace=dataclasses.replace(double.trace, sites=sites)))
    assert section(text, "The sources differ")[1:] == [["B", "sample_launches.py:1", "# new"]]
    assert "Lines:" not in text


def test_launches_that_stopped_or_kept_only_totals_say_what_cannot_be_shown(double):
    text = difference(double, samples.hanging())
    assert "B stopped early, so the times cannot be compared" in text
    assert "only in B  error[deadlock]" in text
    totals = samples.doubling(trace="totals")
    assert "A kept only totals" in difference(totals, samples.empty())
    assert "only totals were kept" in breakdown(totals)
