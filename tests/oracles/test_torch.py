"""Scripts written for pyasc, with CPU torch tensors, run unmodified where the real pyasc is installed too."""

import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.oracle

SCRIPT = """
import torch

import asc
import asc.lib.runtime as rt
import asc.runtime.config as config

TILE = 64


@asc.jit
def scaled_sum(x: asc.GlobalAddress, y: asc.GlobalAddress, z: asc.GlobalAddress, per_core: int):
    start = asc.get_block_idx() * per_core
    x_gm, y_gm, z_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x + start, per_core)
    y_gm.set_global_buffer(y + start, per_core)
    z_gm.set_global_buffer(z + start, per_core)
    pipe = asc.TPipe()
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inputs, 2, 2 * TILE * x.dtype.sizeof())
    pipe.init_buffer(outputs, 2, TILE * z.dtype.sizeof())
    for at in range(0, per_core, TILE):
        pair = inputs.alloc_tensor(x.dtype)
        asc.data_copy(pair, x_gm[at:], TILE)
        asc.data_copy(pair[TILE:], y_gm[at:], TILE)
        inputs.enque(pair)
        pair, total = inputs.deque(x.dtype), outputs.alloc_tensor(z.dtype)
        asc.add(total, pair, pair[TILE:], TILE)
        asc.muls(total, total, 2, TILE)
        outputs.enque(total)
        inputs.free_tensor(pair)
        total = outputs.deque(z.dtype)
        asc.data_copy(z_gm[at:], total, TILE)
        outputs.free_tensor(total)


def launch(x, y, z, cores=4):
    scaled_sum[cores, rt.current_stream()](x, y, z, z.numel() // cores)
    rt.synchronize()
    return z


torch.manual_seed(0)
config.set_platform(config.Backend.Model, config.Platform.Ascend910B4)
"""

CASES = {
    "types": """
for dtype in (torch.float32, torch.float16, torch.int32):
    x, y = (torch.randn(2, 4, 256) * 100).to(dtype)
    assert torch.equal(launch(x, y, torch.zeros_like(x)), (x + y) * 2)
""",
    "views": """
whole = torch.randn(5, 512)
before = whole.clone()
launch(whole[1], whole[2].view(2, 256), whole[3])
before[3] = (before[1] + before[2]) * 2
assert torch.equal(whole, before)
""",
    "gradients": """
x = torch.randn(512, requires_grad=True)
assert torch.equal(launch(x, x, torch.empty(512)), x.detach() * 4)
""",
    "empty": """
whole = torch.ones(64)
launch(torch.empty(0), torch.empty(0, 8), whole[8:8])
assert whole.sum() == 64
""",
    "bfloat16": """
@asc.jit
def widen(x, y):
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    narrow = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, TILE)
    wide = asc.LocalTensor(y.dtype, asc.TPosition.VECOUT, 256, TILE)
    asc.data_copy(narrow, x_gm, TILE)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.cast(wide, narrow, asc.RoundMode.CAST_NONE, TILE)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(y_gm, wide, TILE)

x, y = torch.randn(TILE).bfloat16(), torch.zeros(TILE)
widen[1, rt.current_stream()](x, y)
assert torch.equal(y, x.float())
""",
    "list": """
@asc.jit
def mark(table, first, second):
    tensors, target = asc.ListTensorDesc(), asc.GlobalTensor()
    tensors.init(table)
    target.set_global_buffer(tensors.get_data_ptr(1, asc.float32))
    target.set_value(2, 5.0)

x = torch.zeros(2, 8)
mark[1](torch.tensor([24, 2 << 32, 0xFFFFFFFF, x[0].data_ptr(), x[1].data_ptr()]), x[0], x[1])
assert x[1, 2] == x.sum() == 5
""",
    "npu": """
config.set_platform(config.Backend.NPU)
cores = rt.device_info(rt.DeviceModuleType.RT_MODULE_TYPE_VECTOR_CORE, rt.DeviceInfoType.INFO_TYPE_CORE_NUM)
x = torch.randn(cores * TILE)
assert cores == 40 and torch.equal(launch(x, x, torch.empty_like(x), cores), x * 4)
""",
}


def run(folder, text):
    (folder / "script.py").write_text(SCRIPT + text)
    command = [sys.executable, "-m", "npuemu", "run", "script.py", "--json", "run.json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    return done, json.loads((folder / "run.json").read_text())["launches"]


def test_the_real_pyasc_is_installed_here():
    done = subprocess.run([sys.executable, "-c", "import asc; print(asc.jit.__module__)"], capture_output=True)
    assert done.stdout.strip() == b"asc.runtime.jit"


@pytest.mark.parametrize("case", CASES)
def test_a_script_gets_what_torch_computes(tmp_path, case):
    done, launches = run(tmp_path, CASES[case])
    assert done.returncode == 0, done.stdout + done.stderr
    assert {launch["chip"] for launch in launches} == {"Ascend910B4"}
    assert [found for launch in launches for found in launch["findings"] if found["severity"] != "note"] == []


@pytest.mark.parametrize(
    ("y", "words"),
    [
        ("torch.ones(16, 16).T", "`y` is not contiguous"),
        ("torch.ones(256, dtype=torch.bool)", "`y` has elements of type bool"),
        ("torch.ones(256, device='meta')", "pass a CPU tensor"),
    ],
)
def test_a_tensor_that_a_kernel_cannot_see_is_refused(tmp_path, y, words):
    done, launches = run(tmp_path, f"launch(torch.ones(256), {y}, torch.ones(256))")
    assert (done.returncode, launches) == (1, [])
    assert words in done.stderr


def test_a_tensor_and_its_numpy_view_race_as_one_array(tmp_path):
    _, (launch,) = run(tmp_path, "x = torch.ones(320)\nlaunch(x.numpy(), torch.ones(256), x[TILE:])")
    assert "race" in [found["code"] for found in launch["findings"]]
