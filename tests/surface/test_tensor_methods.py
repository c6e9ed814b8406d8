import numpy as np
import pytest
from kernels import P, codes, failure, tensor, ub

import npuemu
from npuemu import asc

DISABLE, NORMAL = asc.CacheMode.CACHE_MODE_DISABLE, asc.CacheMode.CACHE_MODE_NORMAL


@asc.jit
def calling(x, body: asc.ConstExpr):
    body(x)


def run(body, x=None):
    return calling[1](np.arange(64, dtype=np.int32) if x is None else x, body)


def test_a_global_tensor_knows_its_size_address_and_shape():
    def body(x):
        gm = asc.GlobalTensor()
        assert isinstance(x, asc.GlobalAddress) and gm.dtype is None
        gm.set_global_buffer(x + 4, 20)
        gm.set_value(0, gm.get_value(1))
        gm.set_shape_info(asc.ShapeInfo(asc.array(asc.int32, [4, 5])))
        seen.extend([gm.get_size(), gm[8:].get_size(), tensor(gm.get_phy_addr(3)).get_value(0)])
        seen.append(gm.get_shape_info().shape(1))

    seen, x = [], np.arange(64, dtype=np.int32)
    run(body, x)
    assert list(map(int, seen)) == [20, 12, 7, 5] and x[4] == 5


def test_a_local_tensor_knows_its_size_address_and_place():
    def body(_):
        local = asc.LocalTensor(asc.half, P.VECIN, 64, 32)
        seen.extend([local.get_size(), local.get_length(), local.get_phy_addr(3), local.get_position()])
        seen.append(local.reinterpret_cast(asc.int32).get_size())
        local.set_size(8)
        seen.append(local.get_length())
        local.set_buffer_len(20)
        local.set_shape_info(asc.ShapeInfo(asc.array(asc.int32, [2, 5])))
        local.set_value(1, 1.0)
        seen.extend([local.get_size(), local.get_shape_info().shape(0), local.reinterpret_cast(asc.int16).get_value(1)])

    seen = []
    run(body)
    assert list(map(int, seen)) == [32, 64, 70, P.VECIN, 16, 16, 10, 2, 0x3C00]


def test_the_l2_hint_follows_its_name_into_later_views():
    def body(x):
        gm = tensor(x)
        before = gm[8:]
        gm.set_l2_cache_hint(DISABLE)
        both = gm[8:][8:]
        gm.set_l2_cache_hint(NORMAL, asc.CacheRwMode.READ)
        writes = gm[0:]
        gm.set_global_buffer(x)
        gm.set_l2_cache_hint(DISABLE, asc.CacheRwMode.READ)
        seen.extend((view.bypass_reads, view.bypass_writes) for view in (before, both, writes, gm))

    seen = []
    launch = run(body)
    assert seen == [(False, False), (True, True), (False, True), (True, False)]
    assert any(f.severity == "note" and "CACHE_MODE_DISABLE as" in f.message for f in launch.findings)
    with pytest.raises(npuemu.UnsupportedError, match="CACHE_MODE_LAST"):
        run(lambda x: tensor(x).set_l2_cache_hint(asc.CacheMode.CACHE_MODE_LAST))


def test_a_user_tag_stays_with_its_buffer_through_the_queue():
    def body(_):
        queue = asc.TQue(P.VECIN, 2)
        asc.TPipe().init_buffer(queue, 2, 32)
        first, second = queue.alloc_tensor(asc.half), queue.alloc_tensor(asc.half)
        first.set_user_tag(7)
        queue.enque(second)
        queue.enque(first)
        for _ in range(2):
            taken = queue.deque(asc.half)
            seen.append(int(taken[1:].get_user_tag()))
            queue.free_tensor(taken)

    seen = []
    run(body)
    assert seen == [-1, 7]
    assert failure(run, lambda _: ub(0).set_user_tag(1)).code == "null-pointer"


def test_set_addr_with_offset_counts_the_elements_of_its_source():
    def body(x):
        words, halves = ub(32, 64, asc.int32), asc.LocalTensor(asc.int16)
        asc.data_copy(words, tensor(x), 64)
        halves.set_addr_with_offset(words, 8)
        seen.extend([halves.get_value(2), halves.get_phy_addr(), halves.get_length()])

    seen = []
    assert not codes(run(body))
    assert list(map(int, seen)) == [9, 64, 256]


def test_the_allocator_gives_adjacent_tensors():
    @asc.jit
    def kernel(x):
        allocator = asc.LocalMemAllocator()
        a, b = allocator.alloc(P.VECIN, asc.int32, 64), allocator.alloc(P.VECOUT, asc.int32, 64)
        asc.data_copy(a, tensor(x), 64)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.add(b, a, a, 64)
        tensor(x).set_value(0, b.get_value(5))
        tensor(x).set_value(1, b.get_phy_addr())
        tensor(x).set_value(2, allocator.get_cur_addr())

    x = np.arange(64, dtype=np.int32)
    assert not codes(kernel[1](x))
    assert x[:3].tolist() == [10, 256, 512]


def test_the_allocator_keeps_to_its_memory():
    assert failure(run, lambda _: asc.LocalMemAllocator().alloc(P.A1, asc.half, 16)).code == "wrong-memory"
    full = failure(run, lambda _: asc.LocalMemAllocator(asc.Hardware.L0A).alloc(P.A2, asc.half, 32769))
    assert full.code == "memory-full" and "free 2 bytes" in full.fix


def table_of(*arrays):
    records = [word for i, array in enumerate(arrays) for word in (array.ndim | i << 32, *array.shape)]
    return np.array([8 * (1 + len(records)), *records, *(array.ctypes.data for array in arrays)], np.uint64)


@asc.jit
def read_list(table, a, b, out):
    tensors, desc = asc.ListTensorDesc(), asc.TensorDesc(asc.int32)
    tensors.init(table)
    desc.set_shape_addr(0)
    for i in range(tensors.get_size()):
        tensors.get_desc(desc, i)
        row = tensor(out + i * 7)
        row.set_value(0, desc.get_index())
        row.set_value(1, desc.get_dim())
        row.set_value(2, desc.get_shape(0))
        row.set_value(3, desc.get_shape(1))
        row.set_value(4, tensor(desc.get_data_ptr()).get_value(0))
        row.set_value(5, desc.get_data_obj().get_value(1))
        row.set_value(6, tensor(tensors.get_data_ptr(i, asc.int32)).get_value(2))


def listed():
    return np.arange(6, dtype=np.int32).reshape(2, 3), np.arange(100, 120, dtype=np.int32).reshape(5, 4)


def test_a_tensor_list_leads_to_the_arguments_and_into_them():
    (a, b), out = listed(), np.zeros((3, 7), np.int32)
    table = table_of(b, a, b[2:])
    with npuemu.Device():
        launch = read_list[1](table, a, b, out)
    assert not codes(launch)
    assert out.tolist() == [[0, 2, 5, 4, 100, 101, 102], [1, 2, 2, 3, 0, 1, 2], [2, 2, 3, 4, 108, 109, 110]]
    with npuemu.Device(timing_only=True):
        assert read_list[1](table, a, b, out).cycles == launch.cycles


def test_a_list_without_shapes_has_pointers_only():
    @asc.jit
    def kernel(table, a, b, length):
        tensors = asc.ListTensorDesc(data=table, length=length, shape_size=2)
        tensor(tensors.get_data_ptr(1, asc.int32)).set_value(0, tensors.get_size())

    a, b = listed()
    table = np.array([24, 2 << 32, 0xFFFFFFFF, a.ctypes.data, b.ctypes.data], np.uint64)
    kernel[1](table, a, b, 40)
    assert b[0, 0] == 2
    assert "not 48" in failure(kernel[1], table, a, b, 48).message


def test_a_pointer_outside_the_arguments_is_never_followed():
    (a, b), out = listed(), np.zeros((2, 7), np.int32)
    other = a.copy()
    finding = failure(read_list[1], table_of(a, other), a, b, out)
    assert finding.code == "wild-pointer" and "tensor 1" in finding.message


@pytest.mark.parametrize("words", [[0], [0, 0, 0], [2**40, 2, 1, 1], [32, 2 | 5 << 32, 1, 1, 0]])
def test_a_malformed_list_is_named(words):
    finding = failure(read_list[1], np.array(words, np.uint64), *listed(), np.zeros(7, np.int32))
    assert "`table` is not the tensor list" in finding.message
