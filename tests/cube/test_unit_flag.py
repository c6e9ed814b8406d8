import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from memory_bench import Bench, codes, zn, zz

from npuemu import asc

F16, F32 = asc.float16, asc.float32
M, N, K = 32, 64, 16


def mmad(at, flag, step=0, zero=True, half=None, m=M):
    """Multiplies by the B of `step`: all of it, or one half of its columns."""
    offset, n = (0, N) if half is None else (half * N // 2, N // 2)
    params = asc.MmadParams(m, n, K, unit_flag=flag, cmatrix_source=False, cmatrix_init_val=zero)
    asc.mmad(at("L0C", F32)[offset * M], at("L0A", F16), at("L0B", F16)[(step * N + offset) * K], params)
    asc.pipe_barrier(asc.PipeID.PIPE_M)


def fixpipe(at, flag, slot=0, half=None, m=M):
    offset, n = (0, N) if half is None else (half * N // 2, N // 2)
    params = asc.FixpipeParamsV220(n, m, M, N, unit_flag=flag)
    asc.fixpipe(at("GM")[slot * M * N + offset], at("L0C", F32)[offset * M], params)


def prepared():
    """A bench, and the product of each step."""
    bench, rng = Bench(gm=F32), np.random.default_rng(0)
    a, b = rng.integers(-8, 8, (M, K)), rng.integers(-8, 8, (8, K, N))
    bench.before("L0A", F16)[zz(*np.indices(a.shape), K, 16)] = a
    for step in range(8):
        bench.before("L0B", F16)[step * K * N + zn(*np.indices((K, N)), N, 16)] = b[step]
    return bench, a @ b


def outputs(bench, count):
    return bench.result["GM"].view(np.float32)[: count * M * N].reshape(count, M, N)


@given(
    tiles=st.lists(st.tuples(*[st.sampled_from([(None,), (0, 1), (1, 0)])] * 2, st.booleans()), min_size=1, max_size=3),
    shuffle=st.randoms(),
)
def test_tiles_pass_through_one_buffer_in_any_order_of_issue(tiles, shuffle):
    bench, products = prepared()
    cube, fix = [], []
    for tile, (written, read, twice) in enumerate(tiles):
        for half in written:
            cube += [(mmad, 2, 2 * tile, True, half), (mmad, 3, 2 * tile + 1, False, half)]
        for half in read:
            fix += [(fixpipe, 2, 3 + tile, half)] * twice + [(fixpipe, 3, tile, half)]
    turns = [0] * len(cube) + [1] * len(fix)
    shuffle.shuffle(turns)

    def body(at):
        pipes = iter(cube), iter(fix)
        for call, *arguments in (next(pipes[turn]) for turn in turns):
            call(at, *arguments)

    cycles = bench.run(body, timing_only=True).cycles
    launch = bench.run(body)
    assert (launch.cycles, codes(launch)) == (cycles, [])
    for tile, (*_, twice) in enumerate(tiles):
        for slot in {tile, tile + 3 * twice}:
            assert np.array_equal(outputs(bench, 6)[slot], products[2 * tile] + products[2 * tile + 1])


def test_without_the_flag_the_second_product_overtakes_the_first():
    def passes(flag):
        bench, products = prepared()

        def body(at):
            for tile in range(2):
                mmad(at, flag, tile)
                fixpipe(at, flag, tile)

        try:
            bench.run(body)
        except RuntimeError as error:
            assert "race" in str(error)
        return np.array_equal(outputs(bench, 2), products[:2])

    assert passes(3)
    assert not passes(0)


def test_fixpipe_waits_only_for_the_mmad_that_it_reads():
    def cycles(later_work):
        def body(at):
            mmad(at, 3, half=0)
            if later_work:
                mmad(at, 3, half=1)
            fixpipe(at, 3, half=0)

        return prepared()[0].run(body).cycles

    assert cycles(True) == cycles(False)


def test_a_ragged_read_empties_whole_fractals():
    bench, products = prepared()

    def body(at):
        for tile in range(2):
            mmad(at, 3, tile, m=17)
            fixpipe(at, 3, tile, m=17)

    assert codes(bench.run(body)) == []
    assert np.array_equal(outputs(bench, 2)[:, :17], products[:2, :17])


@pytest.mark.parametrize(
    ("calls", "said"),
    [
        ([(mmad, 2), (fixpipe, 3)], "`fixpipe` waits on the unit flag for L0C 0x0, which is never filled"),
        ([(mmad, 0), (fixpipe, 3)], "never filled"),
        ([(mmad, 3), (fixpipe, 3, 0, 0), (mmad, 3)], "`mmad` waits on the unit flag for L0C 0x1000"),
        ([(mmad, 3), (fixpipe, 2), (mmad, 2)], "never emptied"),
        ([(fixpipe, 3)] * 40, "unit flag"),
    ],
)
def test_a_wait_that_cannot_end_is_a_deadlock(calls, said):
    finding = prepared()[0].fault(lambda at: [call(at, *arguments) for call, *arguments in calls])
    assert finding.code == "deadlock"
    assert said in finding.message


@pytest.mark.parametrize("read", [lambda at: fixpipe(at, 3, half=0), lambda at: fixpipe(at, 2)])
def test_units_left_full_are_reported(read):
    assert codes(prepared()[0].run(lambda at: (mmad(at, 3), read(at)))) == ["flag-left-set"]


def test_mode_1_is_reserved():
    assert prepared()[0].fault(lambda at: mmad(at, 1)).code == "bad-value"
