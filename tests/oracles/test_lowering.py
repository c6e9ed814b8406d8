"""The real pyasc turns our examples and operators into Ascend C, so they are as portable as we say."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from npuemu import ops

pytestmark = pytest.mark.oracle

TOOL = Path(__file__).with_name("lower.py")
EXAMPLES = Path(__file__).parents[2] / "examples"
BEYOND_PYASC = {"simt.py", "register_softmax.py"}
"""Examples of the Ascend 950's extensions, for which pyasc has no words."""
THROUGH_OPERATORS = {"demo.py"}
"""Examples that have no kernel of their own, and read results that a lowering does not compute."""

QUEUES = "InitBuffer AllocTensor EnQue DeQue FreeTensor"
CUBE = "AIC_ONLY Nd2NzParams DataCopy LoadData Mmad Fixpipe"
RESIZE = f"AIV_ONLY {QUEUES} DataCopyPad Gather Mul Muls Add"

EXAMPLE_WORDS = {
    "add.py": f"AIV_ONLY {QUEUES} DataCopy Add",
    "add_flags.py": "AIV_ONLY SetFlag WaitFlag MTE2_V V_MTE2 V_MTE3 MTE3_V DataCopy Add",
    "matmul_tile.py": f"{CUBE} SetFlag WaitFlag MTE2_MTE1 MTE1_M M_FIX",
}
"""What an example's Ascend C must mention. One that is not listed only has to lower."""


def ones(dtype, *shape):
    return f"np.ones({shape}, {dtype!r})"


def add_call(dtype):
    return f"{ones(dtype, 999)}, {ones(dtype, 999)}"


def matmul_call(dtype, out_dtype):
    return f"{ones(dtype, 40, 70)}, {ones(dtype, 70, 50)}, out_dtype={out_dtype!r}"


def resize_call(dtype, *shape):
    return f"{ones(dtype, *shape)}, (9, 11)"


def bicubic_call(dtype, size, knobs=""):
    return f"{ones(dtype, 1, 2, 20, 30)}, {size}, {knobs}"


def convolution_call(dtype):
    return f"{ones(dtype, 1, 3, 9, 9)}, {ones(dtype, 4, 3, 5, 5)}"


WINOGRAD = f"MIX_AIC_1_2 {QUEUES} CrossCoreSetFlag CrossCoreWaitFlag Muls Axpy LoadData3DParamsV2 Mmad Fixpipe"
BICUBIC = f"MIX_AIC_1_2 {QUEUES} Duplicate SetValue SetOrgShape SetTail IterateAll WaitIterateAll SyncAll"
MATMUL = f"{CUBE} {QUEUES} PIPE_M"
# To cover an operator, give each kernel that it can compile a row: the arguments of `run`, and the words that
# the Ascend C must have. A word after a minus sign must be absent.
VARIANTS = {
    "add": {
        dtype: (add_call(dtype), f"AIV_ONLY {QUEUES} DataCopyPad Add LocalTensor<{c_type}>")
        for dtype, c_type in (("float16", "half"), ("float32", "float"), ("int16", "int16_t"), ("int32", "int32_t"))
    },
    "bicubic_aa": {
        "float32": (bicubic_call("float32", (9, 11)), f"{BICUBIC} -Cast -Muls"),
        "width-only": (bicubic_call("float32", (20, 11)), f"{BICUBIC} -Cast"),
        "height-only": (bicubic_call("float32", (9, 30)), f"{BICUBIC} -Cast"),
        "vector-windows": (bicubic_call("float32", (9, 11), "vector_windows=True"), f"{BICUBIC} Muls Mins Maxs Sub"),
        "float16-widened": (bicubic_call("float16", (9, 11)), f"{BICUBIC} AIV_ONLY DataCopyPad Cast half"),
        "float16-native": (bicubic_call("float16", (9, 11), "native=True"), f"{BICUBIC} Cast half -AIV_ONLY"),
    },
    "matmul": {
        "float16": (matmul_call("float16", "float32"), f"{MATMUL} LocalTensor<half> -LoadDataWithTranspose"),
        "float16-narrowed": (matmul_call("float16", "float16"), f"{MATMUL} LocalTensor<half> Fixpipe<half"),
        "float32": (matmul_call("float32", "float32"), f"{MATMUL} LoadDataWithTranspose Fixpipe<float -half"),
        "float32-narrowed": (matmul_call("float32", "float16"), f"{MATMUL} LoadDataWithTranspose Fixpipe<half"),
        "int8": (matmul_call("int8", "int32"), f"{MATMUL} LoadDataWithTranspose LocalTensor<int8_t> Fixpipe<int32_t"),
    },
    "resize_bilinear": {
        "uint8-fast": (resize_call("uint8", 20, 30, 3), f"{RESIZE} Cast ShiftRight"),
        "uint8-general": (resize_call("uint8", 20, 30, 4), f"{RESIZE} Cast -ShiftRight"),
        "float32-fast": (resize_call("float32", 20, 30, 3), f"{RESIZE} -Cast"),
        "float32-general": (resize_call("float32", 20, 30, 4), f"{RESIZE} -Cast"),
    },
    "softmax": {
        f"{dtype}-{width}": (ones(dtype, 3, width), words)
        for dtype in ("float16", "float32")
        for width, words in ((33, "SoftMax SetShapeInfo"), (50001, "ReduceMax ReduceSum"))
    },
    "rms_norm": {
        f"{dtype}-{width}": (f"{ones(dtype, 3, width)}, {ones(dtype, width)}", words)
        for dtype in ("float16", "float32")
        for width, words in ((33, "RmsNorm"), (50001, "ReduceSum"))
    },
    "matmul_leaky_relu": {
        dtype: (
            f"{ones(dtype, 40, 70)}, {ones(dtype, 70, 50)}, {ones(dtype, 50)}",
            "MIX_AIC_1_2 IterateAll WaitIterateAll LeakyRelu",
        )
        for dtype in ("float16", "float32")
    },
    "winograd": {
        f"{dtype}-{schedule}": (f"{convolution_call(dtype)}, schedule={schedule!r}", f"{WINOGRAD} {cast} {reset}")
        for dtype, cast in (("float16", "Cast"), ("float32", "-Cast"))
        for schedule, reset in (("barriers", "Reset"), ("pipeline", "-Reset"))
    },
}

KERNEL = """
import numpy as np
from npuemu import asc

@asc.jit
def kernel(x, n):
    for i in range(n):
        {statement}

{launch}
assert False, "a check of results that nothing has computed"
"""


def lower(*arguments):
    return subprocess.run([sys.executable, TOOL, *arguments], capture_output=True, text=True, timeout=300)


def assert_lowered(result, words):
    assert result.returncode == 0, result.stderr
    for word in f"__aicore__ {words}".split():
        is_there = re.search(rf"(?<!\w){re.escape(word.removeprefix('-'))}(?!\w)", result.stdout)
        assert bool(is_there) != word.startswith("-"), f"{word} does not hold of\n{result.stdout}"


def lower_kernel(folder, statement, launch="kernel[1](np.zeros(8, np.float32), 4)"):
    script = folder / "script.py"
    script.write_text(KERNEL.format(statement=statement, launch=launch))
    return lower(script)


@pytest.mark.parametrize(
    "name",
    sorted(({path.name for path in EXAMPLES.glob("*.py")} | EXAMPLE_WORDS.keys()) - THROUGH_OPERATORS - BEYOND_PYASC),
)
def test_example_lowers(name):
    assert_lowered(lower(EXAMPLES / name), EXAMPLE_WORDS.get(name, ""))


@pytest.mark.parametrize(("operator", "variant"), [(name, row) for name, rows in VARIANTS.items() for row in rows])
def test_operator_lowers(operator, variant):
    arguments, words = VARIANTS[operator][variant]
    assert_lowered(lower("-c", f"ops.{operator}.run({arguments})"), words)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_the_other_kernels_of_winograd_lower(dtype):
    direct = lower("-c", f"ops.winograd.direct({convolution_call(dtype)}, activation='relu6')")
    assert_lowered(direct, f"{CUBE} LoadData3DParamsV2 InitConstValue AIV_ONLY Mins")
    assert_lowered(lower("-c", f"ops.winograd.source_transform({ones(dtype, 1, 3, 9, 9)})"), "AIV_ONLY Axpy -Mmad")


def test_every_operator_is_covered():
    """pyasc has neither SIMT nor register vectors, so it cannot lower the operators that only a 950 runs."""
    assert sorted([*VARIANTS, "aipp", "pad_edge"]) == sorted(ops.__all__)


def test_a_failed_check_of_results_is_no_refusal(tmp_path):
    assert_lowered(lower_kernel(tmp_path, "asc.pipe_barrier(asc.PipeID.PIPE_V)"), "PipeBarrier<PIPE_V>")


@pytest.mark.parametrize(
    ("statement", "cause"), [("break", "Break"), ("n = min(n, i)", "min"), ("assert 1 == 2, 'too few'", "too few")]
)
def test_a_kernel_that_pyasc_rejects_fails(tmp_path, statement, cause):
    result = lower_kernel(tmp_path, statement)
    assert result.returncode == 1
    assert result.stderr.startswith("pyasc refused a kernel")
    assert cause in result.stderr
    assert not result.stdout


def test_a_script_that_launches_nothing_fails(tmp_path):
    result = lower_kernel(tmp_path, "pass", launch="")
    assert (result.returncode, result.stderr) == (1, "no kernel was launched\n")
