"""Each mechanism of the SIMT model, as counts that follow from the documented rules."""

import numpy as np
import pytest
from simt_launches import run
from simt_programs import defined

from npuemu import asc
from npuemu.asc.ext import simt
from npuemu.timing.simt import SimtCosts
from npuemu.timing.simt_demand import Operation, Traffic, Wait


@pytest.fixture
def measure(monkeypatch):
    """Runs statements of thread `i`, and returns the cycles of the last block with what it asked for."""
    calls, cost = [], SimtCosts.of

    def spy(costs, demand, misses, start):
        calls.append((cost(costs, demand, misses, start), demand, misses))
        return calls[-1][0]

    def measured(*lines, threads=64, blocks=1, ub_bytes=0, options=""):
        source = f"@simt.function({options})\ndef f(x, y, n):\n    i = simt.thread_idx.x\n"
        f = defined(source + "".join(f"    {line}\n" for line in lines), simt=simt, asc=asc)["f"]
        x, y = np.ones(1 << 16, np.float32), np.zeros(1 << 16, np.int32)
        run(f[blocks, threads, ub_bytes], x, y, np.uint32(7), check="off")
        return calls[-1]

    monkeypatch.setattr(SimtCosts, "of", spy)
    return measured


@pytest.mark.parametrize(("index", "lines"), [("0", 2), ("i", 2), ("i + 1", 4), ("i * 4", 8), ("i * 32", 64)])
def test_lanes_of_a_warp_merge_by_lines(measure, index, lines):
    traffic = measure(f"y[{index}] = x[{index}]")[1].traffic.sum(axis=0)
    assert (traffic[Traffic.LOADED_LINES], traffic[Traffic.STORED_LINES]) == (lines, lines)


@pytest.mark.parametrize(("stride", "ways"), [(0, 1), (1, 1), (2, 1), (4, 2), (32, 16), (34, 1), (64, 32), (128, 32)])
def test_words_of_one_sub_bank_queue(measure, stride, ways):
    _, demand, _ = measure(f"v = simt.shared(asc.float32, 4096)[i * {stride}]", threads=32)
    assert demand.traffic[0, Traffic.UB_REPLAYS] == ways - 1


def test_a_warp_pays_for_each_side_that_it_takes(measure):
    def divisions(condition):
        _, demand, _ = measure(f"if {condition}:", "    v = i // n", "else:", "    v = (i + 1) // n")
        return demand.operations[0, :, Operation.DIVISION].tolist()

    assert (divisions("i < 32"), divisions("i < 16"), divisions("i % 2")) == ([1, 1], [2, 1], [2, 2])
    _, demand, _ = measure("for k in range(i // 16):", "    v = k // n")
    assert demand.operations[0, :, Operation.DIVISION].tolist() == [1, 3]


def test_the_data_cache_is_what_ub_leaves(measure):
    twice = "for k in range(32):", "    v = x[k % 16 * 1024 + i]"  # 64 KiB
    fetched = [measure(*twice, threads=1024, ub_bytes=k << 10)[1].traffic[0, Traffic.FETCHED_LINES] for k in (184, 185)]
    assert fetched == [512, 1024]
    assert measure("v = x[i]", "w = simt.ldcg(x + i)")[1].traffic[0, Traffic.FETCHED_LINES] == 4


def test_only_dependent_loads_wait_in_turn(measure):
    together = measure("v = x[i] + x[i + 4096]")[1].waits[0, 0, Wait.FIRST_TOUCH]
    in_turn = measure("j = y[i]", "v = x[j]")[1].waits[0, 0, Wait.FIRST_TOUCH]
    assert (together, in_turn) == (1, 2)


def test_a_line_comes_from_hbm_once_and_without_its_neighbours(measure):
    assert measure("v = x[i]", blocks=2, threads=32)[2] == (0, 0)
    assert measure("v = x[simt.block_idx.x * 32 + i]", blocks=2, threads=32)[2] == (1, 128)


def test_more_warps_hide_latency(measure):
    loop = "for k in range(i, 16384, simt.block_dim.x):", "    y[k] = x[k]"
    few, many = (measure(*loop, threads=threads)[0] for threads in (64, 1024))
    assert few > 5 * many


def test_a_high_launch_bound_spills(measure):
    names = [f"v{k}" for k in range(20)]
    lines = [*(f"{name} = i + n" for name in names), f"y[i] = {' + '.join(names)}"]
    low, usual, high = (measure(*lines, options=f"launch_bound={bound}")[0] for bound in (256, 1024, 2048))
    assert low == usual < high


def test_atomics_queue_by_line_across_cores(measure):
    one_line, two_lines = (
        measure(f"v = simt.atomic_add(y + simt.block_idx.x * {step}, 1)", blocks=2)[0] for step in (1, 32)
    )
    assert one_line == pytest.approx(2 * two_lines, rel=0.01)
