import json
import linecache
from pathlib import Path

import pytest
import sample_launches as samples

from npuemu.report.document import launch_entry, save_document


def assert_has_the_fields_of(sample, actual):
    assert type(actual) is type(sample)
    if isinstance(sample, dict):
        for key in sample:
            assert_has_the_fields_of(sample[key], actual[key])
    elif isinstance(sample, list):
        assert actual
        for item in actual:
            assert_has_the_fields_of(sample[0], item)


def test_a_reader_of_format_1_finds_every_field(tmp_path):
    save_document([launch_entry(samples.hanging())], tmp_path / "d.json")
    document = json.loads((tmp_path / "d.json").read_text())
    assert_has_the_fields_of(json.loads(Path(__file__).with_name("format_1.json").read_text()), document)
    assert document["format"] == 1
    (finding,) = document["launches"][0]["findings"]
    assert (finding["code"], finding["count"]) == ("deadlock", 2)
    assert "wait_flag" in linecache.getline(finding["locations"][0]["file"], finding["locations"][0]["line"])


def test_the_figures_are_those_of_the_launch():
    launch = samples.doubling(blocks=3, tile=1024, buffers=2, chip="Ascend910B3")
    entry = launch_entry(launch)
    assert (entry["kernel"], entry["chip"], entry["block_dim"]) == ("double", "Ascend910B3", 3)
    assert entry["duration_us"] == pytest.approx(entry["cycles"] / 1800)
    assert entry["instructions"] == len(launch.trace)
    assert entry["pipes"]["aiv_vec"]["ratio"] > 0 == entry["pipes"]["aic_mac"]["ratio"]
    assert entry["memories"] == {"UB": {"used_bytes": 4 * 4096, "capacity_bytes": 192 * 1024}}
