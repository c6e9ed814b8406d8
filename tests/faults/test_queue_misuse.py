"""Tensors that leave the path of alloc_tensor, enque, deque and free_tensor."""

import pytest
from diagnosis import CUBE, F32, Bool, diagnose, load, ramp, says, store
from kernels import E, P, sync, tensor

from npuemu import asc

X = ramp(64)
NOTHING = X[:0]
EVERYWHERE = pytest.mark.parametrize("at", [P.VECIN, P.A1], ids=["UB", "L1"])


def on_its_core(kernel, at):
    return diagnose(kernel, NOTHING, NOTHING, kernel_type=CUBE if at is P.A1 else None)


def queue_of(buffers, at=P.VECIN, depth=1):
    inputs = asc.TQue(at, depth)
    asc.TPipe().init_buffer(que=inputs, num=buffers, len=256)
    return inputs


@EVERYWHERE
def test_f09_too_many_buffers_at_one_position(at):
    @asc.jit
    def kernel(x, y, mended: Bool):
        pipe, held = asc.TPipe(), []
        for _ in range(3 if mended else 9):
            queue = asc.TQue(at, 1)
            pipe.init_buffer(queue, 1, 96 if mended else 32)
            held.append((queue, queue.alloc_tensor(F32)))
        for queue, tile in held:
            queue.free_tensor(tile)

    facts = [f"9 tensors are held at {at.name}", "limit is 8", "holds 8 of `queue`"]
    says(on_its_core(kernel, at), "error[too-many-buffers]", ["alloc_tensor"] * 2, *facts)


def test_c10_a_load_into_a_freed_tensor():
    @asc.jit
    def kernel(x, y, mended: Bool):
        pipe, inputs = asc.TPipe(), asc.TQue(P.VECIN, 1)
        pipe.init_buffer(inputs, 1, 256)
        tile = inputs.alloc_tensor(F32)
        if not mended:
            inputs.free_tensor(tile)  # early
        load(tile, x, 64)
        store(y, tile, 64)
        if mended:
            inputs.free_tensor(tile)

    facts = ["`inputs`", "MTE2 writes UB 0x0..0x100", "allocated here", "freed here"]
    says(diagnose(kernel, X, X), "error[use-after-free]", ["data_copy", "alloc_tensor", "# early"], *facts)


def test_c10_a_read_of_a_freed_tensor_is_not_reported_again_as_a_race():
    @asc.jit
    def kernel(x, y, mended: Bool):
        pipe, inputs, outputs = asc.TPipe(), asc.TQue(P.VECIN, 1), asc.TQue(P.VECOUT, 1)
        pipe.init_buffer(inputs, 1, 64)
        pipe.init_buffer(outputs, 1, 64)
        for at in range(0, 64, 16):
            a = inputs.alloc_tensor(F32)
            asc.data_copy(a, tensor(x + at), 16)
            inputs.enque(a)
            a, b = inputs.deque(F32), outputs.alloc_tensor(F32)
            if not mended:
                inputs.free_tensor(a)  # early
            asc.adds(b, a, 1.0, 16)
            if mended:
                inputs.free_tensor(a)
            store(y + at, b, 16)
            outputs.free_tensor(b)

    facts = ["reads `a`", "V reads", "loop pass 1", "4 times"]
    says(diagnose(kernel, X, X + 1), "error[use-after-free]", ["adds", "a = inputs.alloc", "# early"], *facts)


@EVERYWHERE
def test_c11_a_tensor_is_freed_twice(at):
    @asc.jit
    def kernel(x, y, mended: Bool):
        inputs = queue_of(2, at)
        tile = inputs.alloc_tensor(F32)
        inputs.free_tensor(tile)  # first
        if not mended:
            inputs.free_tensor(tile)  # again

    says(on_its_core(kernel, at), "error[double-free]", ["# again", "# first"], "`tile`", "`inputs`", "free already")


@EVERYWHERE
@pytest.mark.parametrize("tiles", [2, 3])
def test_c12_tensors_are_never_freed(at, tiles):
    @asc.jit
    def kernel(x, y, mended: Bool):
        pipe, inputs = asc.TPipe(), asc.TQue(at, 1)
        pipe.init_buffer(inputs, 2, 256)
        for _ in range(tiles):
            inputs.enque(inputs.alloc_tensor(F32))
            tile = inputs.deque(F32)
            if mended:
                inputs.free_tensor(tile)

    if tiles == 2:
        says(on_its_core(kernel, at), "warning[leak]", ["alloc_tensor"], "`inputs`", "never freed", "2 times")
    else:
        facts = ["`inputs`", "loop pass 3", "holds buffer 0", "holds buffer 1"]
        says(on_its_core(kernel, at), "error[out-of-buffers]", ["alloc_tensor", "deque", "deque"], *facts)


@EVERYWHERE
def test_c13_a_deque_too_many(at):
    @asc.jit
    def kernel(x, y, mended: Bool):
        pipe, inputs = asc.TPipe(), asc.TQue(at, 1)
        pipe.init_buffer(inputs, 2, 256)
        for i in range(3):
            if mended or i < 2:
                inputs.enque(inputs.alloc_tensor(F32))
            inputs.free_tensor(inputs.deque(F32))

    facts = ["`inputs`", "depth 1", "2 enques and 2 deques", "loop pass 3"]
    says(on_its_core(kernel, at), "error[queue-empty]", ["deque", "enque"], *facts)


@EVERYWHERE
def test_c13_an_enque_past_the_depth(at):
    @asc.jit
    def kernel(x, y, mended: Bool):
        pipe, inputs = asc.TPipe(), asc.TQue(at, 1 + mended)
        pipe.init_buffer(inputs, 2, 256)
        inputs.enque(inputs.alloc_tensor(F32))  # first
        inputs.enque(inputs.alloc_tensor(F32))  # second
        for _ in range(2):
            inputs.free_tensor(inputs.deque(F32))

    facts = ["`inputs`", "depth 1", "1 enque and 0 deques"]
    says(on_its_core(kernel, at), "error[queue-full]", ["# second", "# first"], *facts)


@pytest.mark.parametrize(
    ("skipped", "lines", "facts"),
    [
        ("inputs", ["data_copy(a", "adds"], ["has not been through enque and deque", "MTE2 before V", "`inputs`"]),
        ("deque", ["data_copy(a", "adds"], ["enqueued but not dequeued", "MTE2 before V"]),
        ("outputs", ["adds", "b, 64"], ["has not been through enque and deque", "V before MTE3", "`outputs`"]),
    ],
)
def test_c14_a_tensor_bypasses_its_queue(skipped, lines, facts):
    @asc.jit
    def kernel(x, y, mended: Bool):
        pipe, inputs, outputs = asc.TPipe(), asc.TQue(P.VECIN, 1), asc.TQue(P.VECOUT, 1)
        pipe.init_buffer(inputs, 1, 256)
        pipe.init_buffer(outputs, 1, 256)
        a, b = inputs.alloc_tensor(F32), outputs.alloc_tensor(F32)
        asc.data_copy(a, tensor(x), 64)
        if mended or skipped != "inputs":
            inputs.enque(a)
        if mended or skipped == "outputs":
            a = inputs.deque(F32)
        asc.adds(b, a, 1.0, 64)
        if not mended and skipped == "deque":
            a = inputs.deque(F32)
        if mended or skipped != "outputs":
            outputs.enque(b)
            b = outputs.deque(F32)
        asc.data_copy(tensor(y), b, 64)
        inputs.free_tensor(a)
        outputs.free_tensor(b)

    says(diagnose(kernel, X, X + 1), "error[race]", lines, *facts)


def test_a_queue_orders_only_its_own_two_pipes():
    @asc.jit
    def kernel(x, y, mended: Bool):
        pipe, inputs = asc.TPipe(), asc.TQue(P.VECIN, 1)
        pipe.init_buffer(inputs, 1, 256)
        tile = inputs.alloc_tensor(F32)
        asc.data_copy(tile, tensor(x), 64)
        inputs.enque(tile)
        tile = inputs.deque(F32)
        if mended:
            sync(E.MTE2_MTE3)
        asc.data_copy(tensor(y), tile, 64)
        inputs.free_tensor(tile)

    says(diagnose(kernel, X, X), "error[race]", ["tensor(x)", "tensor(y)"], "`inputs` orders only MTE2 and V")


@pytest.mark.parametrize(
    ("mistake", "heading", "lines", "facts"),
    [
        ("queue", "error[no-buffer]", ["alloc_tensor"], ["`inputs`", "init_buffer"]),
        ("pool", "error[no-buffer]", ["pool.init_buffer"], ["`pool`", "init_buf_pool"]),
        ("owner", "error[wrong-queue]", [".free_tensor", "alloc_tensor"], ["`tile`", "`other`", "belongs to `inputs`"]),
    ],
)
def test_c15_no_buffers_or_the_wrong_owner(mistake, heading, lines, facts):
    @asc.jit
    def kernel(x, y, mended: Bool):
        pipe, pool, inputs, other = asc.TPipe(), asc.TBufPool(P.VECIN), asc.TQue(P.VECIN, 1), asc.TQue(P.VECIN, 1)
        pipe.init_buffer(other, 1, 32)
        if mended or mistake != "pool":
            pipe.init_buf_pool(pool, 32)
        if mended or mistake != "queue":
            pool.init_buffer(inputs, 1, 32)
        tile = inputs.alloc_tensor(F32)
        (inputs if mended else other).free_tensor(tile)

    says(diagnose(kernel, NOTHING, NOTHING), heading, lines, *facts)
