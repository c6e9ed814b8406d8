"""The line that shows a long run to be alive."""

import io
import itertools

import numpy as np

from npuemu.cli.progress import ProgressLine
from npuemu.engine.device import Overrides, overriding
from npuemu.engine.progress import Progress
from npuemu.ops import add


class Screen(io.StringIO):
    def isatty(self):
        return True


def shown(stream, seconds):
    line = ProgressLine(stream, itertools.count().__next__)
    for second in range(seconds):
        line.update(lambda second=second: Progress("conv", 1, 4, 1000 * (second + 1), 7.0))
    line.clear()
    return stream.getvalue()


def test_a_short_run_shows_nothing():
    assert shown(Screen(), 1) == shown(io.StringIO(), 9) == ""


def test_a_log_gets_a_line_every_ten_seconds():
    assert shown(io.StringIO(), 25).splitlines() == [
        "[10 s] conv: 10,000 instructions, 7 us emulated, 1 of 4 blocks done",
        "[20 s] conv: 20,000 instructions, 7 us emulated, 1 of 4 blocks done",
    ]


def test_a_terminal_has_one_line_rewritten_and_then_wiped():
    *updates, wiped, rest = shown(Screen(), 4).split("\r")
    assert [update[:5] for update in updates] == ["[2 s]", "[3 s]", "[4 s]"]
    assert (wiped, rest) == (" " * len(updates[-1]), "")


def test_a_launch_reports_its_progress_within_blocks_and_to_the_end():
    states, launches, x = [], [], np.ones(2 * 64 * 64, np.float32)
    with overriding(Overrides(on_launch=launches.append, on_progress=lambda measure: states.append(measure()))):
        add.run(x, x, tile=64, cores=2)
    assert states[0].blocks_done == 0
    assert states[-1][:4] == ("add", 2, 2, launches[0].instructions)
    assert [state.instructions for state in states] == sorted(state.instructions for state in states)
