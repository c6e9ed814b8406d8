"""The Ascend 950's functions on the V pipe, whose time is settled only as they start."""

import numpy as np
from cycle_accounts import check_idle, check_path

import npuemu
from npuemu import asc
from npuemu.asc.ext import reg, simt


@reg.simd_vf
def gathers_blocks(dst, src, stride):
    values, every = reg.RegTensor(asc.float32), reg.create_mask(asc.float32)
    for i in range(64):
        reg.load_align(values, src + i * 8, block_stride=stride, mask=every)
        reg.store_align(dst + i * 64, values, every)


@asc.jit
def strided(x, stride: asc.ConstExpr[int], barrier: asc.ConstExpr[bool]):
    x_gm = asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    ub = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 8 * 2048)
    out = asc.LocalTensor(x.dtype, asc.TPosition.VECOUT, 65536, 8 * 4096)
    for i in range(8):
        asc.data_copy(ub[i * 2048 :], x_gm[i * 2048 :], 2048)
        asc.set_flag(asc.HardEvent.MTE2_V, 0)
        asc.wait_flag(asc.HardEvent.MTE2_V, 0)
        gathers_blocks(out[i * 4096 :], ub[i * 2048 :], stride)
        if barrier:
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def run(stride, barrier):
    with npuemu.Device("Ascend950PR_9599", advise=True):
        launch = strided[1](np.ones(8 * 2048, np.float32), stride, barrier)
    check_idle(launch)
    check_path(launch)
    return launch.cycles, {advice.kind: advice for advice in launch.advice}


@simt.function
def pair_sums(x, z):
    own = simt.thread_idx.x
    z[own] = x[2 * own] + x[2 * own + 1]


def test_the_stores_of_threads_are_no_reads():
    x, z = np.ones(2048, np.float32), np.zeros(1024, np.float32)
    with npuemu.Device("Ascend950"):
        traffic = pair_sums[1, 1024](x, z).analysis.traffic
    assert (traffic.read_bytes, traffic.written_bytes, traffic.l2_hit_ratio) == (x.nbytes, z.nbytes, 0)


def test_advice_on_register_functions():
    (slowest, both), (slow, conflicts), (fast, neither) = run(16, True), run(16, False), run(17, False)
    assert both["needless-sync"].saving == slowest - slow
    assert "odd block strides" in conflicts["bank-conflict"].fix
    assert conflicts["bank-conflict"].saving is None
    assert fast < 0.9 * slow
    assert not {"needless-sync", "bank-conflict"} & set(neither)
