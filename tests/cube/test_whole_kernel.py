"""A quantised layer written as a user would, and the lines at which its mistakes are reported."""

import numpy as np
import pytest

import npuemu
from npuemu import asc
from npuemu.asc.runtime.config import KernelType

M, N, K = 21, 40, 50


@asc.jit
def gm(pointer):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(pointer)
    return tensor


@asc.jit(kernel_type=KernelType.AIC_ONLY)
def layer(a, b, bias, scales, out, rows: int, c_address: int, last: int):
    a1 = asc.LocalTensor(asc.int8, asc.TPosition.A1, 0, 32 * 64)
    b1 = asc.LocalTensor(asc.int8, asc.TPosition.B1, 4096, 48 * 64)
    bias1 = asc.LocalTensor(asc.int32, asc.TPosition.C1, 8192, 48)
    scales1 = asc.LocalTensor(asc.uint64, asc.TPosition.C1, 9216, N)
    a2 = asc.LocalTensor(asc.int8, asc.TPosition.A2, 0, 32 * 64)
    b2 = asc.LocalTensor(asc.int8, asc.TPosition.B2, 0, 48 * 64)
    bias2 = asc.LocalTensor(asc.int32, asc.TPosition.C2, 0, 48)
    c = asc.LocalTensor(asc.int32, asc.TPosition.CO1, c_address, 32 * 48)
    asc.data_copy(a1, gm(a), asc.Nd2NzParams(1, rows, K, 0, K, M, 1, 0))
    asc.data_copy(b1, gm(b), asc.Nd2NzParams(1, N, K, 0, K, 48, 1, 0))
    asc.data_copy(bias1, gm(bias), 48)
    asc.data_copy(scales1, gm(scales), N)
    asc.set_flag(asc.HardEvent.MTE2_MTE1)
    asc.wait_flag(asc.HardEvent.MTE2_MTE1)
    asc.load_data(a2, a1, asc.LoadData3DParamsV2((0, 0, 0, 0), 1, M, 64, 64, M))
    asc.load_data(b2, b1, asc.LoadData2DParams(0, 6, 1))
    asc.data_copy(bias2, bias1, 48)
    asc.set_flag(asc.HardEvent.MTE1_M)
    asc.wait_flag(asc.HardEvent.MTE1_M)
    asc.mmad(c, a2, b2, bias2, asc.MmadParams(M, N, K, unit_flag=last, cmatrix_source=False, cmatrix_init_val=False))
    params = asc.FixpipeParamsV220(N, M, 32, N, asc.QuantModes.VDEQF16, relu_en=True, unit_flag=3)
    asc.fixpipe(gm(out), c, scales1, params)


def run(rows=M, c_address=0, last=3):
    rng = np.random.default_rng(0)
    a, b = rng.integers(-128, 128, (M, K), np.int8), rng.integers(-128, 128, (N, K), np.int8)
    bias, scales = rng.integers(-9999, 9999, 48, np.int32), (2.0 ** -rng.integers(3, 9, N)).astype(np.float32)
    out = np.zeros((M, N), np.float16)
    with npuemu.Device("Ascend910B1"):
        launch = layer[1](a, b, bias, scales.view(np.uint32).astype(np.uint64), out, rows, c_address, last)
    return launch, out, (np.maximum(a.astype(float) @ b.T + bias[:N], 0) * scales).astype(np.float16)


def test_a_ragged_quantised_layer_matches_numpy():
    launch, out, wanted = run()
    assert np.array_equal(out, wanted)
    assert [f for f in launch.findings if f.severity != "note"] == []
    (note,) = [f for f in launch.findings if "narrows MmadParams.unit_flag" in f.message]
    assert (note.code, note.locations[0].source[:8]) == ("portability", "asc.mmad")


@pytest.mark.parametrize(
    ("mistake", "code", "line"),
    [
        ({"rows": 16385}, "field-overflow", "asc.data_copy(a1"),
        ({"c_address": 512}, "misaligned", "asc.mmad("),
        ({"last": 2}, "deadlock", "asc.fixpipe("),
    ],
)
def test_a_fault_lands_on_the_users_line(mistake, code, line):
    with pytest.raises(npuemu.KernelError) as raised:
        run(**mistake)
    finding = raised.value.launch.findings[0]
    assert (finding.code, finding.locations[0].file) == (code, __file__)
    assert finding.locations[0].source.startswith(line)


@asc.jit(kernel_type=KernelType.AIC_ONLY)
def narrowed(channels: int):
    a1 = asc.LocalTensor(asc.float16, asc.TPosition.A1, 0, 16 * 272)
    a2 = asc.LocalTensor(asc.float16, asc.TPosition.A2, 0, 256)
    b2 = asc.LocalTensor(asc.float16, asc.TPosition.B2, 0, 256)
    c = asc.LocalTensor(asc.float32, asc.TPosition.CO1, 0, 256)
    asc.load_data(a2, a1, asc.LoadData3DParamsV2((0, 0, 0, 0), 1, 16, channels, 16, 16))
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.mmad(c, a2, b2, asc.MmadParams(16, 16, 16))


def test_arguments_that_pyasc_loses_are_noted():
    with npuemu.Device("Ascend910B1"):
        notes = [f for f in narrowed[1](272).findings if f.code == "portability"]
    assert [(f.severity, f.locations[0].source.partition("(")[0]) for f in notes] == [
        ("note", "asc.load_data"),
        ("note", "asc.mmad"),
    ]
    assert "would use 16" in notes[0].message
