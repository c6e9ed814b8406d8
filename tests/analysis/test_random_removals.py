"""Removals advised on random programs, judged by deleting those lines and by the brute-force race oracle."""

from race_oracle import unordered_pairs
from random_programs import RandomProgram

from npuemu.advice import synchronisation
from npuemu.engine.device import Overrides, overriding

FIRST_LINE = 4


def race_free(seed):
    program = RandomProgram(seed)
    for _ in range(8):
        if not (pairs := unordered_pairs(recording := program.run()[1])):
            return program
        program.mend(recording, pairs)
    return None


def test_deleting_the_advised_lines_is_safe_and_saves_what_was_said(monkeypatch):
    monkeypatch.setattr(synchronisation, "is_explicit", lambda *_: True)  # these kernels' lines all read `line(n, i)`
    followed = 0
    for seed in range(20):
        if (program := race_free(seed)) is None:
            continue
        with overriding(Overrides(advise=True)):
            before = program.run()[0]
        for advice in (advice for advice in before.advice if advice.kind == "needless-sync"):
            for number in (at.line - FIRST_LINE for at in advice.locations):
                program.lines[number] = program.lines[number]._replace(text="pass")
            after, recording = program.run()
            assert not unordered_pairs(recording), f"seed {seed}\n{program}"
            assert {finding.code for finding in after.findings} <= {finding.code for finding in before.findings}
            assert before.cycles - after.cycles == advice.saving, f"seed {seed}\n{program}"
            followed += 1
    assert followed >= 3
