"""LocalTensorAuto, and the pass that replaces a kernel's synchronisation with the compiler's."""

import numpy as np
import pytest
from kernels import E, P, codes, failure, line_of, ran, tensor, ub

import npuemu
from npuemu import asc
from npuemu.asc.runtime.config import KernelType


@asc.jit
def load(address):
    tile = asc.LocalTensorAuto(asc.float32, 1024)
    asc.data_copy(tile, tensor(address), 1024)
    return tile


@asc.jit
def difference(x, y, z, tiles):
    for at in range(0, tiles * 1024, 1024):
        a, b, c = load(x + at), load(y + at), asc.LocalTensorAuto(asc.float32, (4, 256))
        asc.sub(c, a, b, 1024)
        asc.muls(c, c, c.get_value(0), 1024)
        asc.data_copy(tensor(z + at), c, 1024)


def test_a_kernel_without_flags_is_ordered_and_each_call_has_its_own_storage():
    """Storage for each of the 20 passes would not fit in UB, and one buffer for both loads would give zeros."""
    x, y = np.random.default_rng(0).random((2, 20, 1024), np.float32)
    z = np.zeros_like(x)
    launch = difference[1](x, y, z, 20)
    assert np.array_equal(z, (x - y) * (x - y)[:, :1])
    assert codes(launch) == []
    assert ran(launch)[-1] == "pipe_barrier ALL"


def test_insert_sync_false_leaves_the_order_to_the_kernel():
    x = np.ones(1024, np.float32)
    assert failure(difference[1], x, x, x.copy(), 1, insert_sync=False).code == "race"


@asc.jit
def addresses(out):
    gm = tensor(out)
    for i in range(2):
        gm.set_value(i, asc.LocalTensorAuto(asc.int8, 33).get_phy_addr())
    for j in asc.static_range(2):
        gm.set_value(2 + j, asc.LocalTensorAuto(asc.int8, 33).get_phy_addr())
    pipe, own = asc.TPipe(), asc.TBuf(P.VECCALC)
    pipe.init_buffer(own, 32)
    gm.set_value(4, own.get(asc.int8).get_phy_addr())


def test_storage_is_per_place_in_the_unrolled_source_and_clear_of_the_kernels_own():
    out = np.zeros(5, np.uint64)
    addresses[1](out)
    assert (out - out[0]).tolist() == [0, 0, 64, 128, 192]


@asc.jit
def badly_flagged(x, y):
    local = ub(0)
    asc.wait_flag(E.V_MTE2, 3)
    asc.data_copy(local, tensor(x), 64)
    asc.set_flag(E.MTE2_V, 3)
    asc.pipe_barrier(asc.PipeID.PIPE_MTE2)
    asc.adds(local, local, 1.0, 64)
    asc.data_copy(tensor(y), local, 64)


def test_insert_sync_deletes_the_kernels_own_flags_and_barriers():
    x, y = np.arange(64, dtype=np.float32), np.zeros(64, np.float32)
    launch = badly_flagged[1](x, y, insert_sync=True)
    assert np.array_equal(y, x + 1)
    assert codes(launch) == []
    assert not [name for name in ran(launch) if "id 3" in name or name == "pipe_barrier MTE2"]
    assert failure(badly_flagged[1], x, y).code == "deadlock"


@asc.jit(insert_sync=True, kernel_type=KernelType.AIC_ONLY)
def product(a, c):
    a2 = asc.LocalTensor(asc.float16, P.A2, 0, 256)
    b2 = asc.LocalTensor(asc.float16, P.B2, 0, 256)
    tile = asc.LocalTensor(asc.float32, P.CO1, 0, 256)
    asc.load_data(a2, tensor(a), asc.LoadData2DParams(0, 1, 1))
    asc.load_data(b2, tensor(a), asc.LoadData2DParams(0, 1, 1))
    asc.mmad(tile, a2, b2, asc.MmadParams(16, 16, 16))
    asc.fixpipe(tensor(c), tile, asc.FixpipeParamsV220(16, 16, 16, 16))


def test_cube_work_is_ordered_here_with_a_note_that_pyasc_would_not():
    a, c = np.random.default_rng(0).integers(-8, 8, (16, 16)).astype(np.float16), np.zeros((16, 16), np.float32)
    launch = product[1](a, c)
    assert np.array_equal(c, a.astype(float) @ a.T)
    assert codes(launch) == []
    notes = [note.locations[0].line for note in launch.findings if "insert_sync" in note.message]
    assert notes == [line_of(product, "asc.mmad"), line_of(product, "asc.fixpipe")]


@asc.jit
def sized(count):
    asc.LocalTensorAuto(asc.float32, count)


@pytest.mark.parametrize(("count", "code"), [(-1, "bad-value"), (49153, "memory-full")])
def test_a_size_that_cannot_be_is_refused(count, code):
    with npuemu.Device():
        assert failure(sized[1], count).code == code
