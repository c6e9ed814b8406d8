"""Every output that upstream's kernel gave for AIPP, up to 1080p. It needs no other package, but takes a minute."""

import pytest
from aipp_cases import CASES, arguments_of, assert_output, config_of, has_output, strictly

from npuemu.ops import aipp

pytestmark = pytest.mark.oracle


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if has_output(case)])
def test_outputs_are_upstreams_with_its_tiling(name):
    arguments = arguments_of(case := CASES[name], config_of(case))
    assert_output(case, aipp.reference(*arguments))
    assert_output(case, strictly(*arguments))
