"""Scales that reach a copy out of L0C through the Fixpipe buffer."""

import numpy as np
import pytest
from matmul_kernels import fault, integers, product, to_nz

import npuemu
from npuemu import asc
from npuemu.asc import ext
from npuemu.asc.runtime.config import KernelType

M, N, K = 16, 48, 32
P, Q, E = asc.TPosition, asc.QuantModes, asc.HardEvent
a, b = integers("int8", M, K), integers("int8", N, K, seed=1)
scales = (0.5 ** (np.arange(N) % 5)).astype(np.float32)
words = scales.view(np.uint32).astype(np.uint64) | np.uint64(1 << 46)  # signed


def order(event):
    asc.set_flag(event, 0)
    asc.wait_flag(event, 0)


@asc.jit(kernel_type=KernelType.AIC_ONLY)
def kernel(x, y, s, z, finish: asc.ConstExpr):
    left, right, given, out = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    left.set_global_buffer(x)
    right.set_global_buffer(y)
    given.set_global_buffer(s)
    out.set_global_buffer(z)
    a2, b2 = asc.LocalTensor(asc.int8, P.A2, 0, M * K), asc.LocalTensor(asc.int8, P.B2, 0, N * K)
    sums, in_l1 = asc.LocalTensor(asc.int32, P.CO1, 0, M * N), asc.LocalTensor(asc.uint64, P.C1, 0, N)
    asc.load_data(a2, left, asc.LoadData2DParams(0, 1, 1))
    asc.load_data(b2, right, asc.LoadData2DParams(0, N // 16, 1))
    asc.data_copy(in_l1, given, N)
    order(E.MTE2_M)
    asc.mmad(sums, a2, b2, asc.MmadParams(M, N, K, cmatrix_init_val=True))
    order(E.M_FIX)
    finish(out, sums, in_l1, asc.LocalTensor(asc.uint64, ext.Position.C2PIPE2GM, 256, N))


def launched(finish, dtype="float16"):
    result = np.zeros((M, N), dtype)
    with npuemu.Device(check="strict"):
        kernel[1](a, b, words, result, finish)
    return result


def configure(buffer, in_l1, extent=N):
    asc.data_copy(buffer, in_l1, extent)
    ext.set_fix_pipe_config(buffer)
    asc.pipe_barrier(asc.PipeID.PIPE_FIX)


def copy_out(out, sums, mode=Q.VDEQF16):
    asc.data_copy(out, sums, asc.DataCopyCO12DstParams(N, M, N, M, mode, nz2nd_en=True))


def test_rows_of_int8():
    def finish(out, sums, in_l1, buffer):
        configure(buffer, in_l1)
        copy_out(out, sums, Q.VREQ8)

    np.testing.assert_array_equal(launched(finish, "int8"), np.rint(product(a, b.T) * scales).clip(-128, 127))


def test_float16_in_nz_after_a_burst_of_128_byte_blocks():
    def finish(out, sums, in_l1, buffer):
        configure(buffer, in_l1, asc.DataCopyParams(1, N * 8 // 128, 0, 0))
        asc.data_copy(out, sums, asc.DataCopyCO12DstParams(N, M, M, M, Q.VDEQF16))

    np.testing.assert_array_equal(launched(finish).ravel(), to_nz(product(a, b.T) * scales, 16).ravel())


def test_a_count_is_rounded_down():
    def finish(out, sums, in_l1, buffer):
        configure(buffer, in_l1, N - 4)
        copy_out(out, sums)

    with fault("rounded-down", "the last 12 scales"):
        launched(finish)


def test_a_fixpipe_with_scales_overwrites_the_buffer():
    def finish(out, sums, in_l1, buffer):
        configure(buffer, in_l1)
        asc.fixpipe(out, sums, in_l1, asc.FixpipeParamsV220(N, M, M, N, Q.VDEQF16))
        ext.set_fix_pipe_config(buffer)
        copy_out(out, sums)

    with fault("bad-value", "has put its own"):
        launched(finish)


def test_the_scales_must_be_in_the_buffer():
    with fault("wrong-memory", "Fixpipe buffer"):
        launched(lambda out, sums, in_l1, buffer: ext.set_fix_pipe_config(in_l1))


def test_the_unit_flag_is_refused():
    with pytest.raises(npuemu.UnsupportedError, match="unit flag"):
        launched(lambda out, sums, in_l1, buffer: ext.set_fix_pipe_config(buffer, True))
