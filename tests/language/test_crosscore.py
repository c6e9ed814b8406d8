"""Barriers and signals between cores. Each kernel passes data that only the synchronisation makes ready."""

import numpy as np
import pytest
from kernels import E, codes, ran, sync, tensor, ub

import npuemu
from npuemu import asc
from npuemu.asc.runtime.config import KernelType

MTE3, ALL = asc.PipeID.PIPE_MTE3, asc.PipeID.PIPE_ALL
VECTORS, MIXED = KernelType.MIX_AIV_1_0, KernelType.MIX_AIC_1_2


@asc.jit
def dawdle(steps):
    scratch = ub(4096, 8192)
    for _ in range(steps):
        asc.duplicate(scratch, 0.0, 8192)


@asc.jit
def move(dst, src):
    """Eight floats from GM to GM, through whichever memory this kind of core has."""
    local = ub(0, 8) if asc.ascend_is_aiv() else asc.LocalTensor(asc.float32, asc.TPosition.A1, 0, 8)
    asc.pipe_barrier(ALL)
    asc.data_copy(local, tensor(src), 8)
    sync(E.MTE2_MTE3)
    asc.data_copy(tensor(dst), local, 8)


@asc.jit
def rotate(x, shared, y, area, how: asc.ConstExpr[str], rounds):
    """In each round, every core takes the row of its partner: the next core or, in mode 1, its twin."""
    me, cores = asc.get_block_idx(), asc.get_block_num() * asc.get_task_ratio().cast(asc.int32)
    partner = me ^ 1 if how == "mode 1" else (me + 1) % cores
    if asc.ascend_is_aiv():
        for turn in range(rounds):
            dawdle(me * 4)
            move(shared + (turn * cores + me) * 8, (y if turn else x) + me * 8)
            if how == "hardware":
                asc.sync_all()
            elif how == "software":
                asc.sync_all(tensor(area), ub(64, 64, asc.int32))
            elif how != "nothing":
                asc.cross_core_set_flag(3, int(how[-1]), MTE3)
                asc.cross_core_wait_flag(3)
            move(y + me * 8, shared + (turn * cores + partner) * 8)


def rows(count):
    return np.arange(1, count * 8 + 1, dtype=np.float32).reshape(count, 8)


def rotated(how, blocks, kernel_type, rounds=1, **settings):
    x = rows(blocks * (2 if kernel_type is MIXED else 1))
    y, shared, area = np.zeros_like(x), np.zeros((rounds, *x.shape), np.float32), np.zeros(64, np.int32)
    with npuemu.Device(**settings):
        launch = rotate[blocks](x, shared, y, area, how, rounds, kernel_type=kernel_type)
    return x, y, launch


def problems(launch):
    return [code for code in codes(launch) if code != "unused-tensor"]


@pytest.mark.parametrize("how", ["hardware", "software", "mode 0"])
@pytest.mark.parametrize(("blocks", "kernel_type"), [(1, VECTORS), (5, VECTORS), (2, MIXED)])
def test_a_barrier_orders_every_vector_core_each_time(how, blocks, kernel_type):
    x, y, launch = rotated(how, blocks, kernel_type, rounds=3)
    assert np.array_equal(y, np.roll(x, -3, axis=0))
    assert problems(launch) == []


def test_without_the_barrier_the_rows_are_not_ready():
    x, y, _ = rotated("nothing", 4, VECTORS, check="off")
    assert not np.array_equal(y, np.roll(x, -1, axis=0))


@pytest.mark.parametrize("how", ["hardware", "software", "mode 0"])
def test_a_barrier_takes_the_same_time_without_values(how):
    assert rotated(how, 3, VECTORS, timing_only=True)[2].cycles == rotated(how, 3, VECTORS)[2].cycles


def test_mode_1_joins_only_the_two_vector_cores_of_a_block():
    x, y, launch = rotated("mode 1", 2, MIXED)
    assert np.array_equal(y, x[[1, 0, 3, 2]])
    assert problems(launch) == []

    def first_end(launch):
        return min(run.end for run in launch.trace.runs if run.kind == "vector")

    assert first_end(launch) < first_end(rotated("mode 0", 2, MIXED)[2])


def test_hardware_synchronisation_wants_a_mix_type():
    assert problems(rotated("hardware", 2, KernelType.AIV_ONLY)[2]) == ["kernel-type"]
    assert problems(rotated("software", 2, KernelType.AIV_ONLY)[2]) == []


@asc.jit
def through_the_cube(x, up, down, y, vectors: asc.ConstExpr[int], barriers: asc.ConstExpr[bool]):
    """The cube core hands each vector core the row of the last one in its block or, with barriers, in the launch."""
    me = asc.get_block_idx()
    if asc.ascend_is_aiv():
        dawdle(me * 4)
        move(up + me * 8, x + me * 8)
    if barriers:
        asc.sync_all(is_aiv_only=False)
    elif asc.ascend_is_aiv():
        asc.cross_core_set_flag(0, 2, MTE3)
    else:
        asc.cross_core_wait_flag(0)
    if asc.ascend_is_aic():
        move(down + me * 8, up + ((asc.get_block_num() if barriers else me + 1) * vectors - 1) * 8)
    if barriers:
        asc.sync_all(is_aiv_only=False)
    elif asc.ascend_is_aic():
        asc.cross_core_set_flag(17, 2, MTE3)
    else:
        asc.cross_core_wait_flag(1)
    if asc.ascend_is_aiv():
        move(y + me * 8, down + me // vectors * 8)


@pytest.mark.parametrize("barriers", [False, True])
@pytest.mark.parametrize(("vectors", "kernel_type"), [(1, KernelType.MIX_AIC_1_1), (2, MIXED)])
def test_mode_2_and_the_all_core_barrier_join_cube_and_vector_cores(vectors, kernel_type, barriers):
    x = rows(3 * vectors)
    up, down, y = np.zeros_like(x), np.zeros((3, 8), np.float32), np.zeros_like(x)
    launch = through_the_cube[3](x, up, down, y, vectors, barriers, kernel_type=kernel_type)
    assert np.array_equal(y, x[[-1] * len(x)] if barriers else x[vectors - 1 :: vectors].repeat(vectors, axis=0))
    assert codes(launch) == []


@asc.jit(kernel_type=KernelType.MIX_AIC_1_0)
def cubes_alone(x, shared, y, barrier: asc.ConstExpr[bool]):
    me = asc.get_block_idx()
    move(shared + me * 8, x + me * 8)
    if barrier:
        asc.sync_all(is_aiv_only=False)
    else:
        asc.cross_core_set_flag(0, 0, MTE3)
        asc.cross_core_wait_flag(0)
    move(y + me * 8, shared + (2 - me) * 8)


@pytest.mark.parametrize("barrier", [False, True])
def test_cube_cores_meet_without_vector_cores(barrier):
    x, y = rows(3), np.zeros((3, 8), np.float32)
    assert codes(cubes_alone[3](x, np.zeros_like(x), y, barrier)) == []
    assert np.array_equal(y, x[::-1])


@asc.jit
def stream(x, shared, y, area, count):
    """Core 1 passes rows to core 0 through one slot, which core 0 hands back each time."""
    flags, scratch = tensor(area), ub(64, 8, asc.int32)
    for row in range(count):
        if asc.get_block_idx() == 1:
            move(shared, x + row * 8)
            asc.ib_set(flags, scratch, 1, 0)
            asc.ib_wait(flags, scratch, 0, 1)
        else:
            asc.ib_wait(flags, scratch, 1, 0)
            move(y + row * 8, shared)
            asc.ib_set(flags, scratch, 0, 1)


def test_ib_set_and_ib_wait_pass_a_slot_to_and_fro():
    x, y, area = rows(4), np.zeros((4, 8), np.float32), np.zeros(32, np.int32)
    assert codes(stream[2](x, np.zeros(8, np.float32), y, area, 4)) == []
    assert np.array_equal(y, x)
    assert not area.any()


@asc.jit
def in_turn(total, area):
    me, value, scratch = asc.get_block_idx(), ub(0, 8), ub(64, 8, asc.int32)
    dawdle((asc.get_block_num() - me) * 8)
    asc.wait_pre_block(tensor(area), scratch)
    asc.data_copy(value, tensor(total), 8)
    sync(E.MTE2_V)
    asc.muls(value, value, 10.0, 8)
    asc.adds(value, value, (me + 1).cast(asc.float32), 8)
    sync(E.V_MTE3)
    asc.data_copy(tensor(total), value, 8)
    asc.notify_next_block(tensor(area), scratch)


def test_blocks_take_their_turns_in_order_though_the_last_is_ready_first():
    total, area = np.zeros(8, np.float32), np.zeros(40, np.int32)
    assert codes(in_turn[5](total, area)) == []
    assert (total == 12345).all()
    assert not area.any()


@asc.jit(kernel_type=VECTORS)
def scalar_handover(slots, seen, flush: asc.ConstExpr[object], early_read: asc.ConstExpr[bool]):
    me, gm = asc.get_block_idx(), tensor(slots)
    if early_read:
        gm.get_value((1 - me) * 16)
        asc.sync_all()
    gm.set_value(me * 16, me + 7)
    if flush is not None:
        asc.data_cache_clean_and_invalid(flush, gm[me * 16 :])
    asc.sync_all()
    tensor(seen).set_value(me * 16, gm.get_value((1 - me) * 16))


@pytest.mark.parametrize(
    ("flush", "early_read", "found"),
    [
        (None, False, ["unflushed"]),
        (asc.CacheLine.SINGLE_CACHE_LINE, False, []),
        (asc.CacheLine.SINGLE_CACHE_LINE, True, ["stale-cache"]),
        (asc.CacheLine.ENTIRE_DATA_CACHE, True, []),
    ],
)
def test_scalar_stores_reach_another_core_only_through_flushes(flush, early_read, found):
    seen = np.zeros(32, np.int32)
    assert codes(scalar_handover[2](np.zeros(32, np.int32), seen, flush, early_read)) == found
    assert seen[::16].tolist() == [8, 7]


@asc.jit
def read_once(x, preload, flush):
    gm = tensor(x)
    asc.data_cache_preload(gm, preload)
    asc.data_cache_clean_and_invalid(asc.CacheLine.SINGLE_CACHE_LINE, gm[flush:])
    gm.get_value(16)


def test_a_preload_makes_a_hit_until_its_line_is_dropped():
    x = np.zeros(64, np.int32)
    hit, other_line, dropped = (read_once[1](x, *case) for case in ((64, 0), (128, 0), (64, 16)))
    chip = hit.chip
    assert other_line.cycles - hit.cycles == pytest.approx(chip.cycles(chip.scalar_miss_ns - chip.scalar_hit_ns), abs=1)
    assert dropped.cycles == other_line.cycles


@asc.jit(auto_sync=False)
def scalars_then_store(y, barrier: asc.ConstExpr[bool]):
    local = ub(0, 8)
    for i in range(8):
        local.set_value(i, i.cast(asc.float32))
    if barrier:
        asc.data_sync_barrier(asc.MemDsbT.UB)
    asc.data_copy(tensor(y), local, 8)


def test_a_data_sync_barrier_orders_scalar_stores_before_later_work():
    y = np.zeros(8, np.float32)
    launch = scalars_then_store[1](y, True)
    assert (codes(launch), y.tolist()) == ([], list(range(8)))
    assert ran(launch)[-2:] == ["data_sync_barrier", "data_copy"]
    with pytest.raises(npuemu.KernelError, match="S_MTE3"):
        scalars_then_store[1](y, False)
