"""Fitted chip files read back as they were written."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npuemu import UsageError, load_chip
from npuemu.chips.writer import write_chip

BASE = load_chip("Ascend910B4").figures()
ENTRY = next(key for key, value in BASE.items() if "." in key and isinstance(value, float))
FIGURES = {ENTRY: BASE[ENTRY] * 1.25, "clock_mhz": 1650}


@settings(max_examples=25, deadline=None)
@given(st.text(min_size=1) | st.sampled_from(['"\nclock_mhz = 1 #', "C:\\new\\u0041", "\x7f\x00"]))
def test_text_stays_text(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("chip") / "card.toml"
    write_chip(path, "Ascend910B4", FIGURES, dict.fromkeys(FIGURES, f"fitted: {text}"), name=text)
    chip = load_chip(path)
    assert chip.figures() == BASE | FIGURES
    assert (chip.name, chip.source(ENTRY)) == (text, f"fitted: {text}")


def test_a_base_file_is_found_from_another_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_chip("first.toml", "Ascend910B4", FIGURES, dict.fromkeys(FIGURES, "fitted: first"))
    write_chip("deep/second.toml", "first.toml", {"clock_mhz": 1000}, {"clock_mhz": "measured"})
    monkeypatch.chdir("deep")
    assert load_chip("second.toml").figures() == BASE | FIGURES | {"clock_mhz": 1000}


def test_a_file_that_could_not_be_read_back_is_not_written(tmp_path):
    path = tmp_path / "card.toml"
    write_chip(path, "Ascend910B4", {}, {})
    before = path.read_bytes()
    with pytest.raises(UsageError, match="its own base"):
        write_chip(path, path, {}, {})
    with pytest.raises(UsageError, match="clock_mhz cannot be -1"):
        write_chip(path, "Ascend910B4", {"clock_mhz": -1}, {"clock_mhz": ""})
    with pytest.raises(UsageError, match="clock_mhz has no source"):
        write_chip(path, "Ascend910B4", {"clock_mhz": 1}, {})
    assert path.read_bytes() == before
