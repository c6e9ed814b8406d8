"""TPipe, TQue, TBuf and tensors."""

import numpy as np
import pytest
from kernels import E, P, codes, failure, line_of, ran, sync, tensor, ub

import npuemu
from npuemu import asc
from npuemu.asc.runtime.config import KernelType

F = asc.float32


def queue(position=P.VECIN, buffers=2, depth=1):
    made = asc.TQue(position, depth)
    asc.get_tpipe_ptr().init_buffer(made, buffers, 256)
    return made


def with_pipe(body, **options):
    @asc.jit(**options)
    def kernel():
        asc.TPipe()
        body()

    return kernel[1]


@pytest.mark.parametrize(
    ("make", "ready", "free"),
    [
        (lambda: asc.TQue(P.VECIN, 1), "MTE2_V", "V_MTE2"),
        (lambda: asc.TQue(P.VECOUT, 1), "V_MTE3", "MTE3_V"),
        (lambda: asc.TQueBind(P.VECIN, P.VECOUT, 1), "MTE2_MTE3", "MTE3_MTE2"),
        (lambda: asc.TQue(P.B1, 1), "MTE2_MTE1", "MTE1_MTE2"),
        (lambda: asc.TQue(P.CO1, 1), "M_FIX", "FIX_M"),
        (lambda: asc.TQueBind(P.GM, P.A2, 1), "MTE2_M", "M_MTE2"),
    ],
)
def test_a_queue_is_two_events(make, ready, free):
    def body():
        que = make()
        asc.get_tpipe_ptr().init_buffer(que, 1, 512)
        que.enque(que.alloc_tensor(F))
        que.free_tensor(que.deque(F))
        que.free_tensor(que.alloc_tensor(F))

    on_cube = "V" not in ready and "MTE3" not in ready
    launch = with_pipe(body, kernel_type=KernelType.AIC_ONLY if on_cube else None)()
    pairs = [f"{call}_flag {event} id 0" for event in (ready, free, free) for call in ("set", "wait")]
    assert [name for name in ran(launch) if "M_MTE1" not in name] == [*pairs, "pipe_barrier ALL"]
    assert codes(launch) == []


def test_a_cube_cores_pipe_keeps_three_ids():
    def body():
        que = queue(P.A2)
        que.free_tensor(que.alloc_tensor(F))

    names = ran(with_pipe(body, kernel_type=KernelType.AIC_ONLY)())
    assert names[:4] == [f"set_flag M_MTE1 id {i}" for i in range(4)]


def test_buffers_are_laid_out_in_order_and_taken_in_turn():
    def body():
        pipe, first, scratch = asc.get_tpipe_ptr(), asc.TQue(P.VECIN, 2), asc.TBuf(P.VECCALC)
        pipe.init_buffer(que=first, num=2, len=100)
        pipe.init_buffer(buf=scratch, len=40)
        a, b = first.alloc_tensor(F), first.alloc_tensor(F)
        assert [t.get_phy_addr() for t in (a, b, scratch.get(F), scratch.get_with_offset(2, 32, F))] == [
            0,
            128,
            256,
            288,
        ]
        assert (a.get_size(), a[8].get_length(), scratch.get(F, 3).get_size()) == (32, 96, 3)
        assert (first.has_idle_buffer(), first.has_tensor_in_que(), first.vacant_in_que()) == (0, 0, 1)
        first.enque(b)
        first.enque(a)
        assert (first.get_tensor_count_in_que(), first.vacant_in_que()) == (2, 0)
        for expected in (128, 0):
            taken = first.deque(F)
            assert taken.get_phy_addr() == expected
            first.free_tensor(taken)
        pipe.reset()
        pipe.init_buffer(scratch, 64)
        assert scratch.get(F).get_phy_addr() == 0

    assert codes(with_pipe(body)()) == []


def test_event_ids_are_shared_with_the_queues():
    def body():
        pipe, que = asc.get_tpipe_ptr(), queue()
        que.free_tensor(que.alloc_tensor(F))
        assert (pipe.fetch_event_id(E.V_MTE2), pipe.alloc_event_id(E.V_MTE2), pipe.fetch_event_id(E.V_MTE2)) == (
            1,
            1,
            2,
        )
        que.free_all_event()
        assert pipe.alloc_event_id(E.V_MTE2) == 0
        pipe.release_event_id(1, E.V_MTE2)
        assert pipe.fetch_event_id(E.V_MTE2) == 1
        pipe.destroy()
        pipe.init()
        for _ in range(9):
            pipe.alloc_event_id(E.V_MTE2)

    finding = failure(with_pipe(body))
    assert (finding.code, len(finding.locations)) == ("out-of-events", 9)


def test_a_queue_of_depth_0_works_in_place():
    @asc.jit
    def kernel(x, z):
        pipe, que, local = asc.TPipe(), asc.TQueBind(P.VECIN, P.VECOUT, 0), asc.LocalTensor(F)
        pipe.init_buffer(que, 2, 32)
        for i in range(0, 40, 8):
            que.alloc_tensor(local)
            asc.data_copy(local, tensor(x)[i:], 8)
            que.enque(local)
            que.deque(local)
            asc.data_copy(tensor(z)[i:], local, 8)
            que.free_tensor(local)

    x, z = np.arange(40, dtype=np.float32), np.zeros(40, np.float32)
    assert codes(kernel[1](x, z)) == []
    np.testing.assert_array_equal(z, x)


def test_a_full_memory_comes_with_a_table_of_its_buffers():
    @asc.jit
    def kernel(n):
        pipe, inputs, scratch = asc.TPipe(), asc.TQue(P.VECIN, 1), asc.TBuf(P.VECCALC)
        pipe.init_buffer(inputs, 2, 128 * n)
        pipe.init_buffer(scratch, 128 * n)

    assert codes(kernel[1](512)) == []
    finding = failure(kernel[1], 640)
    assert (finding.code, finding.locations[0].line) == ("memory-full", line_of(kernel, "(scratch"))
    headline, _, inputs, scratch = finding.message.splitlines()
    assert "240 KiB, of 192 KiB" in headline
    assert inputs.split()[:7] == ["inputs", "0x0", "2", "x", "81920", "160", "KiB"]
    assert scratch.split()[:2] == ["scratch", "0x28000"]


def never_freed():
    que = queue()
    for _ in range(3):
        que.alloc_tensor(F)


def past_depth():
    que = queue()
    for _ in range(2):
        que.enque(que.alloc_tensor(F))


def freed_twice():
    local = (que := queue()).alloc_tensor(F)
    que.free_tensor(local)
    que.free_tensor(local)


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (never_freed, "out-of-buffers"),
        (past_depth, "queue-full"),
        (freed_twice, "double-free"),
        (lambda: queue().deque(F), "queue-empty"),
        (lambda: queue().free_tensor(queue().alloc_tensor(F)), "wrong-queue"),
        (lambda: asc.TQue(P.VECIN, 1).alloc_tensor(F), "no-buffer"),
        (lambda: [queue(buffers=8) for _ in range(9)], "too-many-buffers"),
        (lambda: asc.duplicate(ub(4), 0.0, 8), "misaligned"),
        (lambda: asc.duplicate(ub(196608 - 32), 0.0, 16), "out-of-bounds"),
        (lambda: asc.data_copy(ub(0), asc.GlobalTensor(), 8), "unbound-tensor"),
    ],
)
def test_misuse_is_fatal(body, code):
    assert failure(with_pipe(body)).code == code


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (asc.TPipe, "only one TPipe"),
        (lambda: ub(0)[0:8], r"t\[start:\]"),
        (lambda: ub(0).__setitem__(0, 1), "set_value"),
        (lambda: asc.add(ub(0), ub(0), ub(0)), "has no form"),
        (lambda: asc.add(ub(0), ub(0), ub(0), 2.5), "must be an integer"),
        (lambda: asc.set_flag(4, 0), "member of HardEvent"),
    ],
)
def test_wrong_calls_are_refused_with_their_line(body, message):
    with pytest.raises(npuemu.UsageError, match=rf"test_queues.py:\d+: .*{message}"):
        with_pipe(body)()


def test_scalar_access_and_views():
    @asc.jit
    def kernel(x, out):
        gm = asc.GlobalTensor()
        gm.set_global_buffer(x + 2, 6)
        local = ub(64, 8)
        local.set_value(1, gm[1:].get_value(2) + gm(0))
        local[2].set_value(0, -2.0)
        tensor(out).set_value(0, local.reinterpret_cast(asc.int32).get_value(2))
        tensor(out).set_value(1, local(1).cast(asc.int32))
        tensor(out).set_value(2, gm.get_size())
        tensor(out).set_value(3, tensor(gm.get_phy_addr(1)).get_value(0).cast(asc.int32))
        local.set_size(3)
        tensor(out).set_value(4, local.get_length())
        local.set_buffer_len(8)
        tensor(out).set_value(5, local.get_size())
        tensor(out).set_value(6, local.get_position())

    out = np.zeros(7, np.int32)
    kernel[1](np.arange(8, dtype=np.float32), out)
    assert out.tolist() == [np.float32(-2).view(np.int32), 7, 6, 3, 12, 2, P.VECCALC]


def test_local_memory_starts_undefined():
    @asc.jit
    def kernel(out):
        sync(E.V_MTE3)
        asc.data_copy(tensor(out), ub(0), 8)

    out = np.zeros(8, np.float32)
    kernel[1](out)
    assert np.isnan(out).all()
