"""Each mechanism against the instruction-level measurements that show it."""

from statistics import median

import pytest

import npuemu
from npuemu.calibration.model_fit import START
from npuemu.calibration.points import load_points, predict_point

COPY_GOAL = 0.25


def points(probe, operation="", **arguments):
    wanted = {f"{name}={value}" for name, value in arguments.items()}
    found = [
        point
        for point in load_points()
        if point.probe == probe and operation in ("", point.operation) and wanted <= set(point.arguments.split())
    ]
    assert found
    return found


def errors(chosen, **figures):
    sound = [point for point in chosen if not point.doubt]
    return [abs(predict_point(point, npuemu.load_chip(point.chip, **figures)) / point.measured - 1) for point in sound]


def test_every_point_has_a_source_and_a_probe_or_a_reason():
    assert len(load_points()) == 273
    for point in load_points():
        assert point.source
        assert point.probe or point.doubt
    with pytest.raises(npuemu.UnsupportedError, match="has no probe"):
        predict_point(next(point for point in load_points() if not point.probe))


@pytest.mark.parametrize("path", ["GM->UB", "UB->GM", "GM->L1", "GM->L0A", "GM->L0B", "L0C->GM", "L0C->GM NZ2ND"])
def test_a_lone_copy_of_any_size(path):
    found = errors(points("lone_copy", path))
    assert median(found) < 0.1
    assert max(found) < 0.25


@pytest.mark.parametrize("path", ["L1->L0A", "L1->L0B", "UB->UB"])
def test_the_paths_within_a_core(path):
    found = errors(points("copy_rate", path))
    assert max(found) < 0.08


def test_copies_on_one_core_overlap_their_latency():
    assert max(errors(points("stream", cores=1))) < 0.05


def test_hbm_saturates_gradually():
    """The estimates come from these points. The shipped figures also have to suit whole kernels on another chip."""
    reads = points("stream", "GM->UB", nbytes=131072)
    assert max(errors(reads, **START)) < 0.08
    assert max(errors(reads)) < COPY_GOAL


def test_writing_alone_is_as_fast_as_reading_and_both_together_are_slower():
    assert max(errors(points("stream", writes=1))) < 0.08


def test_a_short_miss_costs_a_whole_line():
    assert max(errors(points("stream", nbytes=32, cores=48))) < 0.1


def test_misalignment_is_paid_for_each_burst():
    short, long = (points("stream", nbytes=nbytes, offset=32) for nbytes in (256, 65536))
    assert max(errors(short + long, **START)) < 0.15
    assert max(errors(short + long)) < COPY_GOAL


def test_l2_fades_around_its_capacity():
    for point in points("cyclic_hits"):
        assert predict_point(point) == pytest.approx(point.measured, abs=10)
    assert max(errors(points("cyclic_rate"))) < 0.1


def test_vector_rates():
    assert max(errors(point for point in points("vector_rate") if point.arguments != "repeats=1")) < 0.06
    assert median(errors(points("vector_rate", repeats=1))) < 0.05


def test_a_lone_vector_instruction():
    assert max(errors(points("vector_slope"))) < 0.15
    assert max(errors(points("vector_intercept"))) < 0.2


def test_bank_conflicts():
    assert max(errors(points("placed_adds"))) < 0.12
    assert max(errors(points("strided_adds", stride=1) + points("strided_adds", stride=16))) < 0.05


def test_the_cube():
    assert median(errors(points("mmad_rate"))) < 0.02
    assert max(errors(points("mmad_chain"))) < 0.02


def test_scalar_loads_hit_and_miss():
    assert max(errors(points("scalar_loads"))) < 0.05


def test_launch_overhead_grows_with_the_cores():
    assert max(errors(point for point in points("empty_kernel") if point.arguments != "cores=1")) < 0.05
