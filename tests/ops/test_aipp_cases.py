"""AIPP against upstream's tilings and outputs. The oracle tests launch the large cases too."""

import math
from pathlib import Path

import pytest
from aipp_cases import CASES, arguments_of, assert_output, assert_tiling, config_of, has_output, strictly, tiling_of

import npuemu
from npuemu.ops import aipp

VENDOR = Path(__file__).parents[3] / "shared" / "ops" / "cases"
"""Where the vendor's own configuration files are, if at all: their licence keeps them out of this repository."""
ACCEPTED = [name for name, case in CASES.items() if "error" not in case["expected"]]
SMALL = [name for name in ACCEPTED if has_output(CASES[name]) and math.prod(CASES[name]["input"]["images_shape"]) < 3e5]
CAUSES = {
    "test_5": "images_layout",
    "test_7": "load_start_pos_w",
    "test_10": "line 22: `ax_swap_switch`",
    "padding_test_6": "`padding` is 'aaa'",
    "padding_test_8": "`padding_value` is '65506'",
    "padding_test_9": "line 14: `padding`",
    "invaild_config_path_2": "cannot read",
    "invaild_config_item_1": "`aipp_mode` is missing",
    "invaild_aipp_mode": "line 2: `aipp_mode`",
}


def given_config(case):
    if "config_json" in case["input"]:
        return case["input"]["config_json"]
    if not (VENDOR / "aipp").is_dir():
        pytest.skip("the vendor's configuration files are not beside the checkout")
    return VENDOR / case["input"]["config_file"]


def test_every_case_is_accounted_for():
    assert (len(CASES), len(SMALL)) == (37, 14)
    assert {*ACCEPTED, *CAUSES} == set(CASES)


@pytest.mark.parametrize("name", ACCEPTED)
def test_every_field_is_upstreams(name):
    assert_tiling(CASES[name], given_config(CASES[name]))


@pytest.mark.parametrize("name", ACCEPTED)
def test_a_block_written_from_upstreams_tiling_gives_it_back(name):
    assert_tiling(CASES[name], config_of(CASES[name]))


@pytest.mark.parametrize("name", CAUSES)
def test_what_upstream_rejects_is_rejected_for_its_reason(name):
    with pytest.raises(npuemu.UsageError, match=CAUSES[name]):
        tiling_of(CASES[name], given_config(CASES[name]))


@pytest.mark.parametrize("name", SMALL)
def test_outputs_are_upstreams(name):
    arguments = arguments_of(case := CASES[name], config_of(case))
    assert_output(case, aipp.reference(*arguments))
    assert_output(case, strictly(*arguments, cores=3, threads=2048))


@pytest.mark.parametrize("name", [name for name in SMALL if "config_file" in CASES[name]["input"]])
def test_the_vendors_files_give_upstreams_outputs(name):
    assert_output(CASES[name], aipp.reference(*arguments_of(CASES[name], given_config(CASES[name]))))


def test_a_launch_rejects_an_output_that_the_tiler_accepts():
    with pytest.raises(npuemu.UsageError, match="the crop is 256x224, and `output_shape` makes the output 224x256"):
        aipp.run(*arguments_of(CASES["test_3"], config_of(CASES["test_3"])))
