import dataclasses
import io

import sample_launches as samples

import npuemu


def summary(launch):
    stream = io.StringIO()
    npuemu.print_summary(launch, stream)
    return stream.getvalue()


def test_it_gives_time_cores_rounds_pipes_and_buffers():
    launch = samples.doubling(blocks=49, tiles=1, tile=1024)
    text = summary(launch)
    assert f"double[49] on Ascend910B1: {launch.duration_us:.2f} us ({launch.cycles:,} cycles)" in text
    assert "48 vector cores, 2 rounds" in text
    assert "docs/timing.md" in text
    (load,) = (line for line in text.splitlines() if "aiv_mte2" in line)
    assert f"{launch.pipes['aiv_mte2'].ratio:.1%}" in load
    assert "16 KiB  192 KiB   8.3%  inputs 2 x 4 KiB, outputs 2 x 4 KiB" in text
    assert not any(word in text for word in ("aic_", "timing only", "failed"))


def test_it_gives_the_bound_and_a_headline_and_a_fix_for_each_piece_of_advice():
    launch = samples.doubling(blocks=1, tiles=8, tile=4096, buffers=1)
    text, (bound, *others) = summary(launch), launch.advice
    assert text.splitlines()[1] == f"  {bound.message}"
    (advice,) = (advice for advice in others if advice.kind == "single-buffer")
    assert f"advice[single-buffer]: {advice.message.splitlines()[0]} (sample_launches.py:" in text
    assert f"fix: {advice.fix}" in text


def test_it_says_when_no_values_were_computed():
    assert "timing only" in summary(samples.doubling(timing_only=True))


def test_a_finding_is_printed_whole_and_never_as_markup(monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    launch = samples.hanging()
    text = summary(launch)
    assert "[bold]never[/nothing] set :smile:" in str(launch.findings[0])
    assert str(launch.findings[0]) in text
    assert "failed (deadlock): stopped early" in text


def test_it_prints_where_only_ascii_can_be_written():
    stream = io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True)
    npuemu.print_summary(dataclasses.replace(samples.mixed(blocks=1), kernel="café"), stream)
    assert stream.buffer.getvalue().startswith(rb"caf\xe9[1]")
    assert b"2 vector cores and 1 cube core" in stream.buffer.getvalue()
