"""Each kind of advice is earned by one kernel, and not by the faster one that follows it."""

import re

import msgspec
import numpy as np
import pytest
from sample_launches import doubling

import npuemu
from npuemu import asc, ops
from npuemu.advice.record import Advice

Const = asc.ConstExpr[int]


def kinds(launch):
    return [advice.kind for advice in launch.advice[1:]]


def only(launch, kind):
    (advice,) = (advice for advice in launch.advice if advice.kind == kind)
    return advice


def followed(kind, before, after, at_least=0.1):
    assert kind not in kinds(after)
    assert after.cycles < before.cycles * (1 - at_least)
    return only(before, kind)


def run(kernel, blocks, *arguments, advise=True, size=1 << 20, **device):
    with npuemu.Device(timing_only=True, advise=advise, **device):
        return kernel[blocks](np.empty(size, np.float32), np.empty(size, np.float32), *arguments)


@asc.jit
def global_tensor(pointer):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(pointer)
    return tensor


@asc.jit
def in_place(x, z, buffers: Const, barrier: Const, extra_flag: Const, guard: Const):
    """Eight tiles, with flags of its own."""
    x_gm, z_gm = global_tensor(x), global_tensor(z)
    ub = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 2 * 8192)
    for i in asc.static_range(8):
        tile = ub[i % buffers * 8192 :]
        if guard and i >= buffers:
            asc.wait_flag(asc.HardEvent.MTE3_MTE2, i % buffers)
        asc.data_copy(tile, x_gm[i * 8192 :], 8192)
        asc.set_flag(asc.HardEvent.MTE2_V, 0)
        asc.wait_flag(asc.HardEvent.MTE2_V, 0)
        asc.exp(tile, tile, 8192)
        asc.set_flag(asc.HardEvent.V_MTE3, 0)
        asc.wait_flag(asc.HardEvent.V_MTE3, 0)
        asc.data_copy(z_gm[i * 8192 :], tile, 8192)
        if guard and i < 8 - buffers:
            asc.set_flag(asc.HardEvent.MTE3_MTE2, i % buffers)
        if extra_flag:
            asc.set_flag(asc.HardEvent.MTE3_S, 0)
            asc.wait_flag(asc.HardEvent.MTE3_S, 0)
        if barrier:
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)


@pytest.mark.parametrize(
    ("barrier", "extra_flag", "remarks"),
    [
        (1, 0, ["pipe_barrier ALL"]),
        (0, 1, ["set_flag MTE3_S", "wait_flag MTE3_S"]),
        (1, 1, ["set_flag MTE3_S", "wait_flag MTE3_S", "pipe_barrier ALL"]),
    ],
)
def test_needless_sync_saves_exactly_what_deleting_it_does(barrier, extra_flag, remarks):
    before, after = run(in_place, 1, 2, barrier, extra_flag, 1), run(in_place, 1, 2, 0, 0, 1)
    advice = followed("needless-sync", before, after)
    assert advice.saving == before.cycles - after.cycles
    assert [at.remark for at in advice.locations] == remarks
    assert "single-buffer" not in kinds(before)


@asc.jit
def running_sum(x, z, barrier: Const):
    x_gm = global_tensor(x)
    ub = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 9 * 4096)
    for i in range(1, 9):
        asc.data_copy(ub[i * 4096 :], x_gm[i * 4096 :], 4096)
        asc.set_flag(asc.HardEvent.MTE2_V, 0)
        asc.wait_flag(asc.HardEvent.MTE2_V, 0)
        asc.add(ub, ub, ub[i * 4096 :], 4096)
        if barrier:
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def test_a_barrier_whose_job_the_compiler_would_do_is_needless():
    before, after = run(running_sum, 1, 1), run(running_sum, 1, 0)
    assert "pipe_barrier V (auto-sync)" in set(after.trace.names) - set(before.trace.names)
    assert followed("needless-sync", before, after).saving == before.cycles - after.cycles


def test_a_barrier_that_prevents_a_race_is_kept():
    assert "needless-sync" not in kinds(run(in_place, 1, 2, 1, 0, 0, check="off"))


def test_of_two_that_stand_in_for_each_other_one_is_kept():
    """Without the guard, either the barrier or the extra flag protects the buffer."""
    with pytest.raises(npuemu.KernelError, match="race"):
        run(in_place, 1, 2, 0, 0, 0)
    advised = [at.remark for advice in run(in_place, 1, 2, 1, 1, 0).advice for at in advice.locations if advice.saving]
    assert not {"pipe_barrier ALL", "wait_flag MTE3_S"} <= set(advised)


def test_no_removal_is_advised_unless_it_was_tried():
    assert "needless-sync" not in kinds(run(in_place, 1, 2, 1, 0, 1, advise=False))


def test_a_race_that_the_checks_were_not_asked_for_stops_the_trials():
    assert "it has errors (race)" in only(run(in_place, 1, 2, 0, 0, 0, check="off"), "skipped").message


@pytest.mark.parametrize("advise", [False, True])
def test_single_buffers_in_queues(advise):
    before, after = (doubling(1, 12, 4096, buffers, timing_only=True, advise=advise) for buffers in (1, 2))
    advice = followed("single-buffer", before, after)
    assert "`inputs`" in advice.message
    assert "alloc_tensor" in advice.locations[0].source
    assert "shrink" not in advice.fix
    assert advice.saving == (pytest.approx(before.cycles - after.cycles, rel=0.01) if advise else None)


def product(size, advise, **tiling):
    with npuemu.Device(timing_only=True, check="off", advise=advise) as device:
        ops.matmul.run(*np.empty((2, size, size), np.float16), **tiling)
    return device.launches[0]


def test_a_product_that_cannot_gain_is_promised_nothing():
    """Two buffers gain it under a twentieth, and tiles wide enough for long bursts lose."""
    default, single = product(512, False), product(512, True, buffers=1)
    assert default.cycles > 0.95 * single.cycles
    assert product(512, False, base_n=256).cycles > default.cycles
    assert kinds(default) == kinds(single) == []


def test_a_second_buffer_that_would_not_fit_is_said_to():
    before = doubling(1, 6, 20480, 1, timing_only=True, advise=True)
    advice = followed("single-buffer", before, doubling(1, 12, 10240, 2, timing_only=True))
    assert "more of UB" in advice.fix
    assert advice.saving is None


def test_a_single_buffer_under_the_kernels_own_flags():
    before, after = run(in_place, 1, 1, 0, 0, 1), run(in_place, 1, 2, 0, 0, 1)
    advice = followed("single-buffer", before, after)
    assert advice.saving == pytest.approx(before.cycles - after.cycles, rel=0.01)
    assert [at.remark for at in advice.locations] == ["MTE2 waits for MTE3"]


def test_a_barrier_that_stands_for_a_buffers_flags_is_given_a_bound():
    before, after = run(in_place, 1, 1, 1, 0, 0), run(in_place, 1, 2, 0, 0, 1)
    advice = followed("single-buffer", before, after)
    assert advice.saving is None
    assert 1 - after.cycles / before.cycles <= int(re.search(r"up to about (\d+)%", advice.message)[1]) / 100


@asc.jit
def columns(x, z, width: Const, pitch: Const):
    """Loads 256 KiB, as tiles of `width` columns from rows `pitch` apart."""
    x_gm = global_tensor(x)
    ub = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 8192)
    rows = 8192 // width
    for i in range(8):
        asc.data_copy(ub, x_gm[i * width :], asc.DataCopyParams(rows, width // 8, (pitch - width) // 8, 0))
        asc.pipe_barrier(asc.PipeID.PIPE_MTE2)


def test_short_bursts():
    before, after = run(columns, 1, 32, 1024), run(columns, 1, 128, 1024)
    advice = followed("short-bursts", before, after)
    most = int(re.search(r"up to about (\d+)%", advice.message)[1]) / 100
    assert most / 2 < 1 - after.cycles / before.cycles <= most
    assert advice.locations[0].remark == "bursts of 128 B"


def test_small_copies():
    before, after = (doubling(1, 32768 // tile, tile, timing_only=True) for tile in (256, 8192))
    assert followed("short-bursts", before, after).locations[0].remark == "1 KiB a copy"


def test_misaligned_bursts():
    before, after = run(columns, 1, 128, 1032), run(columns, 1, 128, 1024)
    advice = followed("misaligned-bursts", before, after)
    assert advice.locations[0].remark == "75% of its bursts"
    assert advice.saving == pytest.approx(before.cycles - after.cycles, rel=0.01)
    assert "short-bursts" not in kinds(before)


@asc.jit
def sums(x, z, second: Const, target: Const):
    a = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 4096)
    b = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, second, 4096)
    c = asc.LocalTensor(x.dtype, asc.TPosition.VECOUT, target, 4096)
    for _ in range(24):
        asc.add(c, a, b, 4096)


def test_bank_conflicts_save_what_moving_the_operands_does():
    before, after = run(sums, 1, 0x4000, 0x8100), run(sums, 1, 0x4100, 0x10000)
    advice = followed("bank-conflict", before, after)
    assert advice.saving == before.cycles - after.cycles
    assert "odd multiple of 256" in advice.fix
    assert "another 64 KiB" in advice.fix
    (conflict,) = before.analysis.conflicts
    assert (conflict.instructions, conflict.cycles, conflict.addresses) == (24, 24 * 64, (0, 0x4000, 0x8100))


def test_idle_cores():
    before, after = (doubling(blocks, 48 // blocks, 8192, timing_only=True) for blocks in (2, 24))
    assert "2 of 48 vector cores" in followed("idle-cores", before, after).message


def test_a_small_problem_is_not_told_to_use_more_cores():
    one, more = (doubling(blocks, 1, 4096 // blocks, timing_only=True) for blocks in (1, 16))
    assert kinds(one) == []
    assert one.cycles < more.cycles


@asc.jit
def lopsided(x, z, first: int, others: int):
    ub = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 8192)
    count = others
    if asc.get_block_idx() == 0:
        count = first
    for _ in range(count):
        asc.exp(ub, ub, 8192)


def test_uneven_cores():
    advice = followed("uneven-cores", run(lopsided, 4, 50, 10), run(lopsided, 4, 20, 20))
    assert advice.message.startswith("vector core 0 has 2.5 times")


def test_more_work_for_a_core_that_starts_early_is_no_fault():
    uneven, even = run(lopsided, 48, 12, 1), run(lopsided, 48, 1, 1)
    assert uneven.cycles == even.cycles
    assert kinds(uneven) == []


def test_a_last_round_that_few_cores_take():
    advice = followed("uneven-cores", run(lopsided, 50, 24, 24), run(lopsided, 48, 25, 25))
    assert advice.fix.startswith("launch 48 blocks")


def test_the_bound():
    assert run(lopsided, 1, 50, 0).advice[0].message.startswith("bound by vector work")
    assert run(lopsided, 48, 1, 1).advice[0].message.startswith("bound by launch overhead")
    assert run(columns, 1, 128, 1024).advice[0].message.startswith("bound by loads")
    streaming = doubling(48, 8, 8192, timing_only=True, check="off")
    assert streaming.advice[0].message.startswith("bound by HBM bandwidth: 12 MiB")
    assert kinds(streaming) == []


def test_advice_is_plain_data():
    advice = run(in_place, 1, 2, 1, 0, 1).advice
    assert msgspec.json.decode(msgspec.json.encode(advice), type=list[Advice]) == advice
    assert str(advice[1]).startswith("advice[needless-sync]: this barrier orders nothing")
