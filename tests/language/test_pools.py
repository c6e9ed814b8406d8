import numpy as np
import pytest
from kernels import P, codes, failure, line_of, tensor

from npuemu import asc


@asc.jit
def scale(pool, dst, src, factor):
    """One stage, in buffers of its own that it takes from a pool."""
    xs, ys = asc.TQue(P.VECIN, 1), asc.TQue(P.VECOUT, 1)
    pool.init_buffer(xs, 2, 256)
    pool.init_buffer(ys, 2, 256)
    for at in range(0, 256, 64):
        x = xs.alloc_tensor(asc.float32)
        asc.data_copy(x, tensor(src + at), 64)
        xs.enque(x)
        x, y = xs.deque(asc.float32), ys.alloc_tensor(asc.float32)
        asc.muls(y, x, factor, 64)
        ys.enque(y)
        xs.free_tensor(x)
        y = ys.deque(asc.float32)
        asc.data_copy(tensor(dst + at), y, 64)
        ys.free_tensor(y)
    pool.reset()


@asc.jit
def stages(x, y, count, shared: asc.ConstExpr[bool]):
    pipe, first, second = asc.TPipe(), asc.TBufPool(P.VECCALC, 4), asc.TBufPool(P.VECCALC, 4)
    pipe.init_buf_pool(first, 1024)
    if shared:
        pipe.init_buf_pool(second, 1024, first)
    for stage in range(count):
        scale(second if shared and stage % 2 else first, y + stage * 256, x, stage.cast(asc.float32))


@pytest.mark.parametrize("shared", [False, True])
def test_reset_gives_back_memory_and_event_ids(shared):
    x, y = np.arange(256, dtype=np.float32), np.zeros((6, 256), np.float32)
    assert codes(stages[1](x, y, 6, shared)) == []
    assert np.array_equal(y, np.arange(6)[:, None] * x)


@asc.jit
def layout(out):
    pipe, gm = asc.TPipe(), tensor(out)
    outer, inner, twin = asc.TBufPool(P.VECCALC, 4), asc.TBufPool(P.VECCALC, 4), asc.TBufPool(P.VECCALC, 4)
    bufs = [asc.TBuf(P.VECCALC) for _ in asc.static_range(6)]
    pipe.init_buffer(bufs[0], 40)
    pipe.init_buf_pool(outer, 1000)
    pipe.init_buffer(bufs[1], 32)
    outer.init_buffer(bufs[2], 100)
    outer.init_buf_pool(inner, 256)
    outer.init_buf_pool(twin, 128, inner)
    inner.init_buffer(bufs[3], 32)
    twin.init_buffer(bufs[4], 32)
    outer.init_buffer(bufs[5], 32)
    for i in asc.static_range(6):
        gm.set_value(i, bufs[i].get(asc.int8).get_phy_addr() - pipe.get_base_addr(P.VECCALC))


def test_pools_nest_share_and_round_up_to_blocks():
    out = np.zeros(6, np.uint64)
    assert codes(layout[1](out)) == []
    assert out.tolist() == [0, 64 + 1024, 64, 64 + 128, 64 + 128, 64 + 128 + 256]


@asc.jit
def misuse(size, buffers, shared, position: asc.ConstExpr[object], reset: asc.ConstExpr[bool]):
    pipe, pool, twin = asc.TPipe(), asc.TBufPool(P.VECCALC, 4), asc.TBufPool(P.VECCALC, 4)
    queue = asc.TQue(position, 1)
    pipe.init_buf_pool(pool, 1024)
    pipe.init_buf_pool(twin, shared, pool)
    pool.init_buffer(queue, buffers, size)
    if reset:
        pool.reset()
    queue.free_tensor(queue.alloc_tensor(asc.float32))


@pytest.mark.parametrize(
    ("arguments", "code", "said", "line"),
    [
        ((544, 2, 32, P.VECIN, False), "memory-full", "the pool `pool` is full", "pool.init_buffer"),
        ((32, 5, 32, P.VECIN, False), "too-many-buffers", "room for 4", "pool.init_buffer"),
        ((32, 1, 2048, P.VECIN, False), "memory-full", "`twin` wants 2 KiB of `pool`", "(twin, shared"),
        ((32, 1, 32, P.A1, False), "no-buffer", "no memory in L1", "pool.init_buffer"),
        ((32, 1, 32, P.VECIN, True), "no-buffer", "`queue`", "alloc_tensor"),
    ],
)
def test_a_pool_keeps_to_its_limits(arguments, code, said, line):
    finding = failure(misuse[1], *arguments)
    assert (finding.code, finding.locations[0].line) == (code, line_of(misuse, line))
    assert said in finding.message
