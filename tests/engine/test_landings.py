"""Effects land late only where nobody could tell."""

import numpy as np
import pytest
from kernels import P, failure, line_of, tensor, ub
from numpy.lib.stride_tricks import as_strided

import npuemu
from npuemu import asc
from npuemu.asc.runtime.config import KernelType

ALL, TILE = asc.PipeID.PIPE_ALL, 64


def meet(pipe):
    asc.cross_core_set_flag(0, 0, pipe)
    asc.cross_core_wait_flag(0)


@asc.jit(kernel_type=KernelType.MIX_AIV_1_0)
def read_then_overwritten(source, target, out, meets: asc.ConstExpr[bool]):
    """Block 1 overwrites each tile once block 0 has loaded it. An array's first store is special, so there are two."""
    tile = ub(0, TILE, asc.int32)
    for at in range(0, 2 * TILE, TILE):
        if asc.get_block_idx() == 0:
            asc.data_copy(tile, tensor(source)[at:], TILE)
            if meets:
                meet(asc.PipeID.PIPE_MTE2)
            for _ in range(8):
                asc.duplicate(ub(1024, 16384), 0, 16384)
                asc.pipe_barrier(asc.PipeID.PIPE_V)
            asc.pipe_barrier(ALL)
            asc.data_copy(tensor(out)[at:], tile, TILE)
        else:
            asc.duplicate(tile, -1, TILE)
            asc.pipe_barrier(ALL)
            if meets:
                meet(asc.PipeID.PIPE_MTE3)
            asc.data_copy(tensor(target)[at:], tile, TILE)
        asc.pipe_barrier(ALL)


ALIASES = pytest.mark.parametrize(
    "alias",
    [lambda x: x, np.from_dlpack, as_strided, lambda x: np.frombuffer(x.data, np.int32)],
    ids=["itself", "dlpack", "strided", "buffer"],
)


@ALIASES
def test_a_load_brings_what_was_there_before_a_later_store_through_another_argument(alias):
    x, out = np.arange(2 * TILE, dtype=np.int32), np.zeros(2 * TILE, np.int32)
    with npuemu.Device(check="strict"):
        read_then_overwritten[2](alias(x), x, out, True)
    assert out.tolist() == list(range(2 * TILE))
    assert (x == -1).all()


@ALIASES
@pytest.mark.parametrize("swapped", [False, True])
def test_arguments_that_share_bytes_race_there_and_nowhere_else(alias, swapped):
    x, out = np.zeros(5 * TILE, np.int32), np.zeros(2 * TILE, np.int32)

    def launch(first):
        pair = [x[TILE:], alias(x[first:])]
        return read_then_overwritten[2](*(pair[::-1] if swapped else pair), out, False)

    assert launch(3 * TILE).errors == []
    assert failure(launch, 2 * TILE).code == "race"


def test_arguments_that_overlap_with_no_array_that_holds_both_are_refused():
    buffer = bytearray(3 * TILE * 4)
    low, high = (np.frombuffer(buffer, np.int32, 2 * TILE, offset) for offset in (0, TILE * 4))
    with pytest.raises(npuemu.UsageError, match="`source` and `target` share bytes"):
        read_then_overwritten[2](low, high, np.zeros(2 * TILE, np.int32), True)


def test_an_image_load_brings_the_chroma_that_was_there_before_a_later_store():
    @asc.jit(kernel_type=KernelType.MIX_AIC_1_0)
    def kernel(luma, chroma, fresh, out):
        l1, spare = asc.LocalTensor(asc.int8, P.A1, 0, 4096), asc.LocalTensor(asc.float16, P.A1, 8192, 131072)
        for frame in range(2):
            uv = tensor(chroma)[frame * 32 :]
            if asc.get_block_idx() == 0:
                y = tensor(luma)[frame * 64 :]
                asc.set_aipp_functions(y, uv, asc.AippInputFormat.YUV420SP_U8, asc.AippParams(asc.int8))
                asc.load_image_to_local(l1, asc.LoadImageToLocalParams(32, 2, 0, 0, 32))
                meet(asc.PipeID.PIPE_MTE2)
                for _ in range(4):
                    asc.init_const_value(spare, asc.InitConstValueParams(1, 8192, 0, 0))
                    asc.pipe_barrier(ALL)
                asc.data_copy(tensor(out)[frame * 2048 :], l1, 2048)
            else:
                asc.data_copy(l1, tensor(fresh), 32)
                asc.pipe_barrier(ALL)
                meet(asc.PipeID.PIPE_MTE3)
                asc.data_copy(uv, l1, 32)
            asc.pipe_barrier(ALL)

    out = np.zeros((2, 2048), np.int8)
    with npuemu.Device(check="strict"):
        kernel[2](np.full(128, 1, np.int8), np.full(64, 2, np.int8), np.full(32, 99, np.int8), out)
    assert out[:, :3].tolist() == [[1, 2, 2]] * 2


@pytest.mark.parametrize(("blocks", "kind"), [(1, KernelType.MIX_AIC_1_2), (4, KernelType.MIX_AIV_1_0)])
def test_cores_that_fault_in_the_same_cycle_give_one_finding(blocks, kind):
    @asc.jit(kernel_type=kind)
    def kernel():
        offsets = ub(2048, 64, asc.uint32)
        asc.sync_all()
        asc.duplicate(ub(0), 1.0, 64)
        asc.duplicate(offsets, 3, 64)
        asc.pipe_barrier(asc.PipeID.PIPE_V)
        asc.gather(ub(1024), ub(0), offsets, 0, 64)

    with npuemu.Device() as device:
        fault = failure(kernel[blocks])
    assert (fault.code, len(device.launches)) == ("misaligned", 1)
    assert f":{line_of(kernel, 'asc.gather')} " in str(fault)
