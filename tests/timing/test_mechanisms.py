"""Mechanisms that no instruction-level point shows alone."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernels import E, sync

import npuemu
from npuemu import asc
from npuemu.calibration.cases import load_cases, predict
from npuemu.calibration.model_fit import START, fit_model
from npuemu.calibration.points import load_points
from npuemu.calibration.points.bench import interval, local, run, span, work
from npuemu.isa.hardware import Pipe
from npuemu.timing.requests import requests

CHIP = npuemu.load_chip("Ascend910B1")
CASES = {case.id: case for case in load_cases()}


@given(st.integers(0, 511), st.integers(1, 3000), st.integers(1, 5), st.integers(0, 700))
def test_requests_cover_the_sectors_of_every_burst(offset, length, bursts, gap):
    number = nbytes = 0
    for start in range(offset, offset + bursts * (length + gap), length + gap):
        left = set(range(start, start + length))
        nbytes += 128 * len({byte // 128 for byte in left})
        for size in (512, 256):
            filled = [
                piece for at in range(0, 1 << 15, size) if at in left and (piece := set(range(at, at + size))) <= left
            ]
            number += len(filled)
            left = left.difference(*filled)
        number += len({byte // 128 for byte in left})
    assert requests(offset, length, ((bursts, length + gap),))[:2] == (number, nbytes)


def loading(bypass):
    def body(gm):
        if bypass:
            gm.set_l2_cache_hint(asc.CacheMode.CACHE_MODE_DISABLE)
        asc.data_copy(local("VECIN"), gm, 32768)

    return body


def test_a_bypassing_read_leaves_nothing_in_l2_but_finds_what_is_there():
    cold, warm = (span(run(CHIP, *[loading(False)] * launches)) for launches in (1, 2))
    assert warm < 0.8 * cold
    assert span(run(CHIP, loading(True), loading(False))) == cold
    assert span(run(CHIP, loading(False), loading(True))) == warm


def test_a_short_copy_does_not_wait_for_all_the_long_ones():
    def body(gm):
        core = int(asc.get_block_idx())
        for i in range(4):
            asc.data_copy(local("VECIN"), gm[(core * 4 + i) << 16 :], 128 if core == 47 else 65536)

    rows = work(run(CHIP, body, nbytes=48 << 19, cores=48))
    times = rows["end"] - rows["start"]
    assert times[rows["run"] == 47].max() < np.median(times) / 3


def test_short_rows_of_nd2nz_cost_as_much_as_long_ones():
    def rows(count):
        return lambda gm: asc.data_copy(local("A1"), gm, asc.Nd2NzParams(1, count, 64, 0, 1024, count, 1, 0))

    few, many = (span(run(CHIP, rows(count), rows(count), on_cube=True)) / CHIP.cycles(1) for count in (128, 384))
    assert (many - few) / 256 == pytest.approx((746 - 278) / 256, rel=0.12)  # measured ns, in one-core matmuls


def test_cores_that_read_the_same_lines_together_are_slower():
    same, rotated = (predict(CASES[f"gm2l1_shared_{name}"]).figures for name in ("same_order", "rotated"))
    assert same["task_duration_us"] > rotated["task_duration_us"]
    assert same["aic_mte2_us"] == pytest.approx(CASES["gm2l1_shared_same_order"].measured["aic_mte2_us"], rel=0.1)


def test_a_tail_slows_a_two_source_instruction():
    dst, a, b = 0, 65536, 131328
    whole, short = (
        interval(CHIP, lambda _, n=count: asc.add(*(local("VECCALC", at, asc.float32) for at in (dst, a, b)), n))
        for count in (1024, 1000)
    )
    assert 12 <= short - whole <= 18  # measured cycles


def test_the_unit_flag_overlaps_fixpipe_with_the_cube_and_counts_its_wait():
    def tiles(flag):
        def body(gm):
            c = local("CO1", 0, asc.float32)
            for _ in range(2):
                params = asc.MmadParams(128, 256, 64, unit_flag=flag, cmatrix_source=False, cmatrix_init_val=True)
                asc.mmad(c, local("A2"), local("B2"), params)
                if not flag:
                    sync(E.M_FIX)
                asc.fixpipe(gm, c, asc.FixpipeParamsV220(256, 128, 128, 256, asc.QuantModes.F322F16, unit_flag=flag))
                if not flag:
                    sync(E.FIX_M)

        return run(CHIP, body, on_cube=True)

    on, off = tiles(3), tiles(0)
    cube, fix = (work(on)[work(on)["pipe"] == pipe] for pipe in (Pipe.M, Pipe.FIX))
    assert (fix["start"] < cube["end"]).all()
    assert cube["end"][0] < fix["end"][0] < cube["end"][1] < fix["end"][1]
    assert span(on) < span(off) - 512  # at least one mmad is hidden
    assert on.pipes["aic_fixpipe"].time_us > off.pipes["aic_fixpipe"].time_us


def test_writes_to_l1_slow_the_loads_from_it():
    def steps(writing):
        def body(gm):
            for step in range(16):
                if writing:
                    asc.data_copy(local("B1", 262144), gm[step * 24576 :], 24576)
                asc.load_data(local("A2"), local("A1"), asc.LoadData2DParams(0, 32, 1))
                asc.load_data(local("B2"), local("B1"), asc.LoadData2DParams(0, 64, 1))
                asc.pipe_barrier(asc.PipeID.PIPE_ALL)

        return run(CHIP, body, body, on_cube=True).pipes["aic_mte1"].time_us

    assert steps(True) / steps(False) == pytest.approx(430 / 367, rel=0.1)  # measured cycles, in matmuls


def test_the_fit_recovers_the_bandwidth_without_the_family_that_it_predicts():
    point = next(p for p in load_points() if p.arguments == "nbytes=131072 cores=48")
    subjects = [CASES["gm2ub_t64x1024"], CASES["add_48core_t16384_db_bypass"], point]
    outcome = fit_model(subjects, {"hbm_gbps": 0.7 * START["hbm_gbps"]})
    assert outcome.figures["hbm_gbps"] == pytest.approx(1480, rel=0.07)  # measured: 1400 to 1533 with these
    assert set(outcome.folds) == {"copy_gm_ub", "elementwise"}
    assert outcome.folds["copy_gm_ub"] != outcome.folds["elementwise"]
    assert max(map(abs, outcome.left_out.values())) < 0.1
