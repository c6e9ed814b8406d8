"""Kernels that a chip would never finish."""

import numpy as np
import pytest
from diagnosis import CUBE, F32, I32, MIXED, MTE3, VECTORS, Bool, diagnose, found, load, ramp, says, store
from kernels import E, P, sync, tensor, ub

from npuemu import asc
from npuemu.asc.runtime.config import KernelType
from npuemu.chips import load_chip, with_figures

X = ramp(256)
NOTHING = X[:0]


def test_f06_first_wait_never_primed():
    @asc.jit
    def kernel(x, y, mended: Bool):
        tile = ub(0)
        if mended:
            asc.set_flag(E.MTE3_MTE2, 1)
        for at in range(0, 256, 64):
            asc.wait_flag(E.MTE3_MTE2, 1)
            asc.data_copy(tile, tensor(x + at), 64)
            sync(E.MTE2_MTE3)
            asc.data_copy(tensor(y + at), tile, 64)
            asc.set_flag(E.MTE3_MTE2, 1)  # free
        if mended:
            asc.wait_flag(E.MTE3_MTE2, 1)

    facts = ["MTE2 waits for MTE3_MTE2 id 1", "set 0 times", "queued behind", "once before the loop", "loop pass 1"]
    says(diagnose(kernel, X, X), "error[deadlock]", ["wait_flag(E.MTE3_MTE2", "# free", "sync("], *facts)


@pytest.mark.parametrize("tiles", [4, 400])
def test_f06_only_one_of_two_slots_is_primed(tiles):
    @asc.jit(kernel_type=CUBE)
    def kernel(x, y, mended: Bool):
        slots = asc.LocalTensor(F32, P.A1, 0, 128)
        for primed in range(1 + mended):
            asc.set_flag(E.MTE3_MTE2, primed)
        for i in range(tiles):
            asc.wait_flag(E.MTE3_MTE2, i % 2)
            asc.data_copy(slots[i % 2 * 64 :], tensor(x + i * 64), 64)
            sync(E.MTE2_MTE3)
            asc.data_copy(tensor(y + i * 64), slots[i % 2 * 64 :], 64)
            asc.set_flag(E.MTE3_MTE2, i % 2)
        for slot in range(1 + mended):
            asc.wait_flag(E.MTE3_MTE2, slot)

    x = ramp(tiles * 64)
    (finding,) = diagnose(kernel, x, x)
    assert "MTE2 waits for MTE3_MTE2 id 1, set 0 times so far, in loop pass 2" in finding.locations[0].remark
    assert (finding.code, finding.cores) == ("deadlock", ("cube core 0",))
    assert "once before the loop" in finding.fix


def test_two_pipes_wait_for_each_other_behind_a_wait_that_is_innocent():
    @asc.jit
    def kernel():
        asc.wait_flag(E.V_MTE3)
        asc.wait_flag(E.MTE2_V)
        asc.wait_flag(E.V_MTE2)
        asc.set_flag(E.MTE2_V)
        asc.set_flag(E.V_MTE2)
        asc.set_flag(E.V_MTE3)

    lines = ["wait_flag(E.MTE2_V", "set_flag(E.MTE2_V", "wait_flag(E.V_MTE2", "set_flag(E.V_MTE2"]
    says(found(kernel[1]), "error[deadlock]", lines, "V waits for MTE2_V id 0", "V waits for MTE2, which waits for V")


@pytest.mark.parametrize("sender", ["vector", "cube"])
def test_f07_cross_core_counter_overrun(sender):
    @asc.jit(kernel_type=MIXED)
    def kernel(x, y, mended: Bool):
        if asc.ascend_is_aiv() == (sender == "vector"):
            for i in range(32):
                asc.cross_core_set_flag(2 + (i // 15 if mended else 0), 2, MTE3)
            asc.cross_core_set_flag(9, 2, MTE3)
        else:
            asc.cross_core_wait_flag(9)
            for i in range(32):
                asc.cross_core_wait_flag(2 + (i // 15 if mended else 0))

    facts = ["at most 15", "cross-core flag 2", "signal 16", "loop pass 16", f"on {sender} core 0", "the consumer"]
    says(diagnose(kernel, NOTHING, NOTHING), "error[counter-overflow]", ["set_flag(2", "wait_flag(9"], *facts)


def test_f08_a_core_misses_the_barrier():
    @asc.jit(kernel_type=VECTORS)
    def kernel(x, y, mended: Bool):
        me = asc.get_block_idx()
        if me == 3 and not mended:
            return
        if me < 3:
            load(ub(0), x + me * 64, 64)
            store(y + me * 64, ub(0), 64)
        asc.sync_all()

    facts = ["vector cores 0, 1, 2 wait here", "vector core 3 left", "3 of the 4", "including those with no work"]
    says(diagnose(kernel, X[:192], X[:192], 4), "error[deadlock]", ["sync_all", "return"], *facts)


def test_f08_cores_pass_a_barrier_unequally_often():
    @asc.jit
    def meet():
        asc.cross_core_set_flag(0, 0, MTE3)
        asc.cross_core_wait_flag(0)

    @asc.jit(kernel_type=VECTORS)
    def kernel(x, y, mended: Bool):
        for _ in range(0 if mended else asc.get_block_idx(), 6, 4):
            meet()

    facts = ["vector cores 0, 1 wait here", "loop pass 2", "vector cores 2, 3 left"]
    says(diagnose(kernel, NOTHING, NOTHING, 4), "error[deadlock]", ["wait_flag", "for _ in"], *facts)


def test_f08_a_core_misses_the_software_barrier():
    @asc.jit
    def kernel(area):
        if asc.get_block_idx() == 2:
            return
        asc.sync_all(tensor(area), ub(0, 32, I32))

    findings = found(kernel[3], np.zeros(24, np.int32))
    assert (findings[0].code, len(findings)) == ("deadlock", 1)
    assert ("return", True) in [(at.source, "vector core 2" in at.remark) for at in findings[0].locations]
    assert "every core" in findings[0].fix and "loop pass" not in str(findings[0])


@pytest.mark.parametrize("software", [False, True])
def test_blocks_beyond_the_cores_cannot_reach_a_barrier(software):
    @asc.jit(kernel_type=VECTORS)
    def kernel(area):
        if software:
            asc.sync_all(tensor(area), ub(0, 8, I32))
        else:
            asc.sync_all()

    few = {"chip": with_figures(load_chip("Ascend910B1"), {"vector_cores": 4}, "a test")}
    area = np.zeros(48 * software, np.int32)
    assert found(kernel[4], area.copy(), device=few) == []
    (finding,) = found(kernel[6], area, device=few)
    assert "2 blocks run in a later round" in finding.message and "no more blocks than" in finding.fix


def test_cores_wait_for_each_other():
    @asc.jit(kernel_type=MIXED)
    def kernel(x, y, mended: Bool):
        if asc.ascend_is_aic():
            asc.cross_core_wait_flag(1)
            asc.cross_core_set_flag(2, 2, MTE3)
        else:
            if mended:
                asc.cross_core_set_flag(1, 2, MTE3)
            asc.cross_core_wait_flag(2)
            if not mended:
                asc.cross_core_set_flag(1, 2, MTE3)

    facts = ["cube cores 0, 1 wait here, for cross-core flag 1", "each side waits before it sends"]
    says(diagnose(kernel, NOTHING, NOTHING, 2), "error[deadlock]", ["wait_flag(1", "wait_flag(2"], *facts)


def test_cross_core_ids_disagree():
    @asc.jit(kernel_type=MIXED)
    def kernel(x, y, mended: Bool):
        if asc.ascend_is_aic():
            asc.cross_core_set_flag(4 if mended else 5, 2, MTE3)
        else:
            asc.cross_core_wait_flag(4)

    facts = ["raises cross-core flag 5", "same flag id"]
    says(diagnose(kernel, NOTHING, NOTHING), "error[deadlock]", ["wait_flag", "set_flag", "set_flag"], *facts)


def test_only_one_of_two_vector_cores_signals_the_cube():
    @asc.jit(kernel_type=KernelType.MIX_AIC_1_2)
    def kernel(x, y, mended: Bool):
        if asc.ascend_is_aic():
            asc.cross_core_wait_flag(4)
        elif mended or asc.get_sub_block_idx() == 0:
            asc.cross_core_set_flag(4, 2, MTE3)

    says(diagnose(kernel, NOTHING, NOTHING), "error[deadlock]", ["wait_flag", "elif"], "1 of the 2", "core 1 left")


def test_polling_cores_wait_for_each_other():
    @asc.jit
    def kernel(flags):
        gm, me = tensor(flags), asc.get_block_idx()
        while gm.get_value((1 - me) * 16) == 0:
            asc.data_cache_clean_and_invalid(asc.CacheLine.ENTIRE_DATA_CACHE, gm)
        gm.set_value(me * 16, 1)

    says(found(kernel[2], np.zeros(32, np.int32)), "error[deadlock]", ["while"] * 2, "polls for ever", "polling here")


def test_a_loop_whose_test_never_changes():
    @asc.jit
    def kernel(count):
        done = asc.number(0, I32)
        while done < count:
            asc.duplicate(ub(0), 0.0, 64)

    says(found(kernel[1], 3, auto_sync=True), "error[endless-loop]", ["while"], "`count`, `done`")


def test_a_runaway_loop_meets_the_step_limit_and_a_long_one_does_not():
    @asc.jit
    def kernel(stop):
        at = asc.number(0, I32)
        while at != stop:
            at += 2

    assert found(kernel[1], 1800, device={"max_steps": 1000}) == []
    says(found(kernel[1], 1801, device={"max_steps": 1000}), "error[step-limit]", ["while"], "1000", "max_steps")


@asc.jit
def wait_by_the_clock(_):
    start = asc.get_system_cycle()
    while asc.get_system_cycle() - start < 1000:
        pass


@asc.jit
def wait_by_a_function(_):
    while not late():
        pass


@asc.jit
def late():
    return asc.get_system_cycle() > 1000


@asc.jit
def count_down_in_ub(_):
    left = ub(0, 8, I32)
    left.set_value(0, 500)
    while left.get_value(0) > 0:
        left.set_value(0, left.get_value(0) - 1)


@asc.jit
def scan_for_a_zero(x):
    gm, at = tensor(x), asc.number(0, I32)
    while gm.get_value(at) != 0:
        at += 1


@pytest.mark.parametrize("kernel", [wait_by_the_clock, wait_by_a_function, count_down_in_ub, scan_for_a_zero])
def test_long_loops_that_end_are_silent(kernel):
    x = np.arange(999, -1, -1, dtype=np.int32) if kernel is scan_for_a_zero else 0
    assert found(kernel[1], x) == []


def test_c04_a_flag_that_nobody_waits_for():
    @asc.jit
    def kernel(x, y, mended: Bool):
        asc.set_flag(E.V_MTE2, 2)
        if mended:
            asc.wait_flag(E.V_MTE2, 2)

    says(diagnose(kernel, NOTHING, NOTHING), "warning[flag-left-set]", ["set_flag"], "V_MTE2 id 2", "next kernel early")


def test_c04_primed_slots_are_never_drained():
    @asc.jit(kernel_type=CUBE)
    def kernel(x, y, mended: Bool):
        asc.set_flag(E.MTE1_MTE2)
        for _ in range(3):
            asc.wait_flag(E.MTE1_MTE2)
            asc.set_flag(E.MTE1_MTE2)  # free
        if mended:
            asc.wait_flag(E.MTE1_MTE2)

    says(diagnose(kernel, NOTHING, NOTHING, 2), "warning[flag-left-set]", ["# free"], "cube core 0 and 1 more")


def test_c04_a_cross_core_flag_that_nobody_waits_for():
    @asc.jit(kernel_type=MIXED)
    def kernel(x, y, mended: Bool):
        for _ in range(2):
            if asc.ascend_is_aiv():
                asc.cross_core_set_flag(6, 2, MTE3)
        for _ in range(1 + mended):
            if asc.ascend_is_aic():
                asc.cross_core_wait_flag(6)

    says(diagnose(kernel, NOTHING, NOTHING, 2), "warning[flag-left-set]", ["set_flag"], "cross-core flag 6")


def test_c05_set_twice():
    @asc.jit
    def kernel(x, y, mended: Bool):
        asc.set_flag(E.MTE2_V, 0)
        asc.set_flag(E.MTE2_V, int(mended))
        asc.wait_flag(E.MTE2_V, 0)
        asc.wait_flag(E.MTE2_V, int(mended))

    facts = ["MTE2_V id 0", "undefined", "hang"]
    says(diagnose(kernel, NOTHING, NOTHING), "error[double-set]", ["int(mended)", "V, 0)"], *facts)


def test_c05_a_fixed_id_collides_with_a_queues():
    @asc.jit
    def kernel(x, y, mended: Bool):
        pipe, inputs = asc.TPipe(), asc.TQue(P.VECIN, 1)
        pipe.init_buffer(inputs, 1, 32)
        inputs.free_tensor(inputs.alloc_tensor(F32))
        sync(E.V_MTE2, pipe.fetch_event_id(E.V_MTE2) if mended else 0)

    says(diagnose(kernel, NOTHING, NOTHING), "error[double-set]", ["sync(", "free_tensor"], "fetch_event_id")


@pytest.mark.parametrize(
    ("event", "event_id", "heading", "lines", "facts"),
    [
        (E.MTE2_V, 1, "error[deadlock]", ["wait_flag", "set_flag"], ["one has MTE2_V id 0, the other MTE2_V id 1"]),
        (E.V_MTE2, 0, "error[deadlock]", ["wait_flag", "set_flag"], ["one has MTE2_V id 0, the other V_MTE2 id 0"]),
        (E.MTE3_V, 0, "error[deadlock]", ["wait_flag", "set_flag"], ["one has MTE2_V id 0, the other MTE3_V id 0"]),
        (E.MTE2_V, 8, "error[field-overflow]", ["wait_flag"], ["0 to 7, with 6 and 7 reserved"]),
    ],
)
def test_c06_set_and_wait_nearly_match(event, event_id, heading, lines, facts):
    @asc.jit
    def kernel(x, y, mended: Bool):
        asc.set_flag(E.MTE2_V, 0)
        asc.wait_flag(*((event, event_id), (E.MTE2_V, 0))[mended])

    says(diagnose(kernel, NOTHING, NOTHING), heading, lines, *facts)
