"""The plugin and the comparison, with the real pyasc and torch installed."""

from importlib.metadata import version

import numpy as np
import pytest
from kernels import queue_add
from plugin_suites import copy_pyasc_suite, run_pytest

from npuemu.testing import compare, load_bin, save_bin

pytestmark = pytest.mark.oracle


def test_a_torch_suite_for_pyasc_runs_unmodified(tmp_path):
    copy_pyasc_suite(tmp_path, "with_torch")
    status, out = run_pytest(tmp_path, "--npuemu")
    assert (status, "8 passed" in out, "8 launches on the emulator" in out) == (0, True, True), out


def test_without_the_flag_the_suite_gets_the_real_pyasc(tmp_path):
    assert version("pyasc") == "1.1.1"
    copy_pyasc_suite(tmp_path, "with_numpy")
    (tmp_path / "test_which.py").write_text("import asc\nprint('asc is', asc.__name__)")
    status, out = run_pytest(tmp_path, "--collect-only", "-s")
    assert (status, "asc is asc\n" in out, "2 tests collected" in out) == (0, True, True), out


def test_torch_is_put_back_as_it_was():
    import torch

    from npuemu.testing.torch_device import npu_as_cpu

    with npu_as_cpu():
        assert torch.ones(1, device="npu").npu().device.type == "cpu"
    assert not hasattr(torch.Tensor, "npu")
    with pytest.raises(RuntimeError, match="npu"):
        torch.ones(1, device="npu")


def test_misses_in_a_tensor_name_their_store(npu_device):
    import torch

    x, z = torch.ones(128), torch.zeros(136)
    queue_add[2](x, x, z[8:], 64, 64, 1)
    golden = torch.full((136,), 2.0, dtype=torch.float64, requires_grad=True).clone()
    golden[-1] = 3
    for actual in (z, z.numpy()):
        text = str(compare(actual, golden))
        assert (
            "1 stored by kernels.py" in text and "vector core 1 (block 1): 1" in text and "8 stored by no core" in text
        )


def test_bfloat16_tensors_are_judged_and_saved_as_bfloat16(tmp_path):
    import torch

    golden = torch.linspace(1, 2, 100)
    assert compare(golden.bfloat16(), golden) and not compare(golden.bfloat16().float(), golden)
    save_bin(golden.bfloat16(), tmp_path / "x.bin")
    assert np.array_equal(load_bin(tmp_path / "x.bin", torch.bfloat16).astype(np.float32), golden.bfloat16().float())
