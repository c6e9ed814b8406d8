"""Mutexes, the banks of UB and the hidden scratch of an Ascend 950's vector core."""

import numpy as np
import pytest
from memory_bench import Bench, codes

import npuemu
from npuemu import asc
from npuemu.asc import ext
from npuemu.calibration.cases.plans import in_gm
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Kind

F32, PIPE = asc.float32, asc.PipeID
TILE = 2048


@asc.jit(auto_sync=False)
def triple(x, y, tiles: asc.ConstExpr[int], buffers: asc.ConstExpr[int], locks_v: asc.ConstExpr[bool]):
    for tile in range(tiles):
        slot = tile % buffers
        local = asc.LocalTensor(F32, asc.TPosition.VECIN, slot * (4 * TILE), TILE)
        ext.mutex_lock(PIPE.PIPE_MTE2, slot)
        asc.data_copy(local, in_gm(x)[tile * TILE :], TILE)
        ext.mutex_unlock(PIPE.PIPE_MTE2, slot)
        if locks_v:
            ext.mutex_lock(PIPE.PIPE_V, slot)
        asc.muls(local, local, 3.0, TILE)
        if locks_v:
            ext.mutex_unlock(PIPE.PIPE_V, slot)
        ext.mutex_lock(PIPE.PIPE_MTE3, slot)
        asc.data_copy(in_gm(y)[tile * TILE :], local, TILE)
        ext.mutex_unlock(PIPE.PIPE_MTE3, slot)


def tripled(buffers, locks_v=True):
    x, y = np.arange(12 * TILE, dtype=np.float32), np.zeros(12 * TILE, np.float32)
    with npuemu.Device("Ascend950", check="strict"):
        launch = triple[1](x, y, 12, buffers, locks_v)
    np.testing.assert_array_equal(y, 3 * x)
    return launch.cycles


def test_mutexes_order_a_buffers_users_and_leave_other_buffers_free():
    assert tripled(3) < 0.7 * tripled(1)


def test_a_section_without_its_lock_races():
    with pytest.raises(npuemu.KernelError, match="race"):
        tripled(2, locks_v=False)


@ext.reg.simd_vf
def fill_with_ones(y):
    ones = ext.reg.RegTensor(F32)
    ext.reg.duplicate(ones, 1.0)
    ext.reg.store_align(y, ones, ext.reg.create_mask(F32))


@asc.jit(auto_sync=False)
def chain(y, fill: asc.ConstExpr):
    local = asc.LocalTensor(F32, asc.TPosition.VECCALC, 0, 64)
    fill(local)
    asc.div(local, local, local, 64)
    asc.adds(local, local, 2.0, 64)
    asc.pipe_barrier(PIPE.PIPE_ALL)
    asc.data_copy(in_gm(y), local, 64)


def test_vector_calls_need_no_barrier_between_them_as_they_do_on_atlas_a2():
    fill, y = lambda local: asc.duplicate(local, 1.0, 64), np.zeros((2, 64), np.float32)
    with npuemu.Device("Ascend950", check="strict"):
        chain[1](y[0], fill)
        chain[1](y[1], fill_with_ones)
    assert (y == 3).all()
    with npuemu.Device("Ascend910B1"), pytest.raises(npuemu.KernelError, match="race"):
        chain[1](y[0], fill)


def test_two_sections_on_one_pipe_are_not_ordered():
    def body(at):
        for start in (0, 64):
            ext.mutex_lock(PIPE.PIPE_MTE2, 0)
            asc.data_copy(at("UB"), at("GM")[start], 64)
            ext.mutex_unlock(PIPE.PIPE_MTE2, 0)

    assert Bench(False, chip="Ascend950").fault(body).code == "race"


@pytest.mark.parametrize(
    ("calls", "cause"),
    [
        ([(ext.mutex_lock, PIPE.PIPE_V), (ext.mutex_lock, PIPE.PIPE_MTE2)], "locked again"),
        ([(ext.mutex_lock, PIPE.PIPE_V), (ext.mutex_unlock, PIPE.PIPE_S)], "which V holds"),
        ([(ext.mutex_unlock, PIPE.PIPE_V)], "is not locked"),
        ([(ext.mutex_lock, PIPE.PIPE_V)], "when the kernel ends"),
    ],
)
def test_an_unpaired_lock_is_a_fault(calls, cause):
    finding = Bench(False, chip="Ascend950").fault(lambda at: [call(pipe, 27) for call, pipe in calls])
    assert (finding.code, cause in finding.message) == ("mutex", True)


def test_the_lowest_free_mutex_id_is_allocated():
    ids = []

    def body(at):
        ids.extend(int(ext.alloc_mutex_id()) for _ in range(3))
        ext.release_mutex_id(1)
        ids.append(int(ext.alloc_mutex_id()))

    Bench(False, chip="Ascend950").run(body)
    assert ids == [0, 1, 2, 1]


@pytest.mark.parametrize(("block_stride", "cycles"), [(1, 1), (2, 2), (4, 3), (8, 5), (16, 8)])
def test_a_repeat_takes_as_long_as_its_fullest_group_or_bank(block_stride, cycles):
    """A group has 1, 2, 4 or 8 reads and one write, at two a cycle. At a stride of 16 all reads are in one bank."""
    repeats, strides = 200, asc.UnaryRepeatParams(1, block_stride, 8, 0)

    def body(at):
        asc.abs(at("UB", F32, 8192), at("UB", F32), 64, repeats, strides)

    launch = Bench(False, chip="Ascend950").run(body, timing_only=True)
    rows = launch.trace.rows
    (row,) = rows[(rows["pipe"] == Pipe.V) & (rows["kind"] == Kind.WORK)]
    assert row["end"] - row["start"] == pytest.approx(repeats * cycles + launch.chip.vector_latency_cycles)


def test_select_leaves_the_top_of_ub_to_the_kernel():
    top = 240 * 1024

    @asc.jit
    def kernel(x, y):
        pipe, buffer = asc.TPipe(), asc.TBuf(asc.TPosition.VECCALC)
        pipe.init_buffer(buffer, 248 * 1024)
        ub, bits = buffer.get(F32)[top // 4 :], buffer.get(asc.uint8)
        asc.data_copy(ub, in_gm(x), 64)
        asc.pipe_barrier(PIPE.PIPE_ALL)
        asc.compare_scalar(bits, ub, 9.0, asc.CMPMODE.LT, 64)
        asc.select(ub, bits, ub, -1.0, asc.SelMode.VSEL_TENSOR_SCALAR_MODE, 64)
        asc.pipe_barrier(PIPE.PIPE_ALL)
        asc.data_copy(in_gm(y), ub, 64)

    x, y = np.arange(64, dtype=np.float32), np.zeros(64, np.float32)
    with npuemu.Device("Ascend950"):
        assert not codes(kernel[1](x, y))
    np.testing.assert_array_equal(y, np.where(x < 9, x, -1))
