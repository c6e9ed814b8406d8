"""The race checker against brute force. Each program is mended step by step, so many have just one, or just none."""

import pytest
from race_oracle import disagreement, unordered_pairs
from random_programs import Line, RandomProgram

from npuemu.asc.runtime.config import KernelType
from npuemu.isa.hardware import CoreKind, Pipe
from npuemu.isa.instruction import CoreKey

MOST_MENDS = 8


def stages(seed):
    """Check a program and each of its mended forms, and yield the pairs of each."""
    program = RandomProgram(seed)
    for _ in range(MOST_MENDS):
        launch, recording = program.run()
        pairs = unordered_pairs(recording)
        problem = disagreement(launch, recording, pairs)
        assert problem is None, f"seed {seed} {problem}\n{program}"
        assert not (program.auto_sync and any(map(is_the_compilers, pairs))), f"seed {seed}\n{program}"
        yield pairs
        if not pairs:
            return
        program.mend(recording, pairs)


def is_the_compilers(pair):
    pipes = {pair.first.work.pipe, pair.second.work.pipe}
    on_one_vector_core = pair.first.core == pair.second.core and pair.first.core.kind is CoreKind.VECTOR
    return on_one_vector_core and (Pipe.S in pipes or pipes == {Pipe.V})


def test_the_checker_reports_a_race_exactly_when_there_is_one():
    programs = [pairs for seed in range(64) for pairs in stages(seed)]
    assert len(programs) >= 200
    assert 0.15 < sum(not pairs for pairs in programs) / len(programs) < 0.5
    assert sum(len(pairs) == 1 for pairs in programs) >= 20
    pairs = [pair for program in programs for pair in program]
    assert {pair.code for pair in pairs} == {"race", "equal-writes"}
    assert {pair.first.core == pair.second.core for pair in pairs} == {False, True}
    assert {pair.second.work.pipe for pair in pairs} == set(Pipe)


@pytest.mark.parametrize(("signal_at", "races"), [(0, True), (1, False)])
def test_a_signal_covers_the_scalar_accesses_issued_before_it(signal_at, races):
    """Random programs seldom have a scalar access and another core meet at one element."""
    program, cube, vector = RandomProgram(0), (CoreKey(CoreKind.CUBE, 0),), (CoreKey(CoreKind.VECTOR, 0),)
    program.kernel_type, program.blocks, program.passes, program.auto_sync = KernelType.MIX_AIC_1_1, 1, 1, False
    program.lines = [
        Line(cube, "x.get_value(0)"),
        Line(vector, "asc.cross_core_wait_flag(0)"),
        Line(vector, "asc.data_copy(x, ub, 16)"),
    ]
    program.lines.insert(signal_at, Line(cube, "asc.cross_core_set_flag(0, 2, asc.PipeID.PIPE_FIX)"))
    launch, recording = program.run()
    pairs = unordered_pairs(recording)
    assert bool(pairs) == races
    assert disagreement(launch, recording, pairs) is None
