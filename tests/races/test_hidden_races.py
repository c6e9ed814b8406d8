"""Races that something harmless nearby could hide, which random programs seldom hit."""

import pytest
from race_oracle import disagreement, unordered_pairs
from random_programs import Line, RandomProgram

from npuemu.asc.runtime.config import KernelType
from npuemu.isa.hardware import CoreKind
from npuemu.isa.instruction import CoreKey

START = (
    "asc.duplicate(ub, 1, 512); asc.duplicate(ub32[20000:], 0, 16); asc.duplicate(ub32[20016:], 512, 16); "
    "asc.pipe_barrier(asc.PipeID.PIPE_ALL)"
)
CASES = {
    "behind an equal write": [
        "asc.data_copy(ub[256:], x[256:], 16)",
        "asc.data_copy(ub, x, 16)",
        "asc.data_copy(ub, x, 16)",
        "asc.data_copy(ub[256:], other, 16)",
    ],
    "the fourth of four writes differs": [
        "asc.data_copy(ub[48:], other, 16)",
        *(f"asc.data_copy(ub[{at}:], x[{at}:], 16)" for at in (32, 16, 0)),
        "asc.data_copy(ub, x, 64)",
    ],
    "atomic sums of two types": [
        "asc.set_atomic_add(asc.int16); asc.data_copy(x, ub, 16)",
        "asc.set_atomic_add(asc.float16); asc.data_copy(x16, ub.reinterpret_cast(asc.float16), 16)",
        "asc.set_atomic_none()",
    ],
    "the first of two gathers": [
        "asc.gather(ub[30000:], ub, offsets[20000:], 0, 16)",
        "asc.gather(ub[30016:], ub, offsets[20016:], 0, 16)",
        "asc.data_copy(ub, x, 16)",
    ],
    "beside a gather that reaches elsewhere": [
        "asc.gather(ub[30000:], ub, offsets[20000:], 0, 16)",
        "asc.duplicate(ub[64:], 2, 16)",
        "asc.data_copy(ub[64:], x, 16)",
    ],
}


@pytest.mark.parametrize("case", CASES)
def test_the_race_is_an_error(case):
    program = RandomProgram(0)
    program.kernel_type, program.blocks, program.passes, program.auto_sync = KernelType.MIX_AIV_1_0, 1, 1, True
    program.lines = [Line((CoreKey(CoreKind.VECTOR, 0),), text) for text in [START, *CASES[case]]]
    launch, recording = program.run()
    assert [finding.code for finding in launch.errors] == ["race"]
    assert disagreement(launch, recording, unordered_pairs(recording)) is None
