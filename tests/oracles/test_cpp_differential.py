"""The Ascend C that the real pyasc makes of a Python kernel gives here what the Python kernel does."""

import re
import runpy
import subprocess
import sys
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import npuemu
from npuemu import asc, cpp, ops
from npuemu.engine.device import launching_through
from npuemu.isa.hardware import Pipe
from npuemu.testing.alias import asc_alias

pytestmark = pytest.mark.oracle

TOOL = Path(__file__).with_name("lower.py")
EXAMPLES = Path(__file__).parents[2] / "examples"
HEADING = r"^// Ascend C of the kernel (\w+), (\w+)$"

DATA = "r = np.random.default_rng(7); f = lambda dtype, *shape: (r.random(shape) * 200 - 100).astype(dtype); "
CALLS = {
    "add": "ops.add.run(f('float16', 9999), f('float16', 9999))",
    "matmul-float16": "ops.matmul.run(f('float16', 40, 70), f('float16', 70, 50))",
    "matmul-int8": "ops.matmul.run(f('int8', 40, 70), f('int8', 70, 50))",
    "resize": "ops.resize_bilinear.run(f('int8', 20, 30, 3).view('uint8'), (9, 11))",
    "softmax": "ops.softmax.run(f('float32', 3, 33))",
    "softmax-wide": "ops.softmax.run(f('float16', 2, 50001))",
    "rms_norm": "ops.rms_norm.run(f('float16', 3, 33), f('float16', 33))",
    "winograd": "ops.winograd.run(f('float32', 1, 3, 9, 9), f('float32', 4, 3, 5, 5))",
    "matmul_leaky_relu": "ops.matmul_leaky_relu.run(f('float16', 40, 70), f('float16', 70, 50), f('float16', 50))",
    "bicubic_aa": "ops.bicubic_aa.run(f('float32', 1, 2, 20, 30), (9, 11))",
}
SCRIPTS = ("add.py", "add_flags.py", "matmul_tile.py", "matmul_object.py")


def lowered(folder, *arguments):
    """For each kernel that pyasc compiles, by name, a way to load it."""
    result = subprocess.run([sys.executable, TOOL, *arguments], capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    parts, kernels = re.split(HEADING, result.stdout, flags=re.M)[1:], {}
    for name, kernel_type, code in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        assert name not in kernels
        source = folder / f"{name}.cpp"
        source.write_text(code[: code.rindex("\n}\n") + 3])
        kernels[name] = partial(cpp.load, source, kernel_type=asc.runtime.config.KernelType[kernel_type])
    return kernels


def copy_of(value):
    if not isinstance(value, np.ndarray):
        return value
    return npuemu.workspace(value.nbytes).view(value.dtype) if type(value) is not np.ndarray else value.copy()


def instructions(launch):
    """For each pipe of each core's run, in order."""
    trace, found = launch.trace, defaultdict(list)
    for run, pipe, name, nbytes in trace.rows[["run", "pipe", "name", "nbytes"]].tolist():
        if pipe != Pipe.S:
            found[trace.runs[run].name, trace.runs[run].block, Pipe(pipe).name].append((trace.names[name], nbytes))
    return found


def compare(kernels, work):
    """Do `work`, and repeat each of its launches in C++ on copies of the arguments."""
    compared = []

    def both(device, kernel):
        given = {k: v for k, v in kernel._given.arguments.items() if k not in kernel._function.constants}
        copies = {name: copy_of(value) for name, value in given.items()}
        expected = usual(device, kernel)
        with launching_through(usual), npuemu.Device(device.chip):
            in_cpp = kernels[kernel.name](auto_sync=kernel.options.auto_sync)  # a compiler's option, not in the source
            actual = in_cpp[kernel.blocks](*copies.values(), np.zeros(1, np.uint64))
        for name in kernel.arrays:
            assert copies[name].tobytes() == given[name].tobytes(), name
        assert instructions(actual) == instructions(expected) != {}
        assert {f.code for f in actual.findings} == {f.code for f in expected.findings} - {"portability"}
        compared.append(kernel.name)
        return expected

    with launching_through(both) as usual:
        work()
    assert set(compared) == kernels.keys() != set()


@pytest.mark.parametrize("name", CALLS)
def test_an_operator(tmp_path, name):
    code = DATA + CALLS[name]
    compare(lowered(tmp_path, "-c", code), lambda: exec(code, {"np": np, "ops": ops}))


@pytest.mark.parametrize("name", SCRIPTS)
def test_an_example(tmp_path, name):
    kernels = lowered(tmp_path, EXAMPLES / name)
    with asc_alias():
        compare(kernels, lambda: runpy.run_path(str(EXAMPLES / name), run_name="__main__"))
