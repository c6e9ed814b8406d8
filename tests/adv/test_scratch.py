"""What holds for every elementwise library call: counts, scratch, ordering, time and refusals."""

import re
from functools import partial

import numpy as np
import pytest
from adv.library_calls import problems, run

import npuemu
from npuemu import asc

NAMES = "acos acosh asin asinh atan atanh ceil cos cosh digamma erf erfc floor frac lgamma log round sign sin"
UNARY = {name: getattr(asc.adv, name) for name in f"{NAMES} sinh tan tanh trunc".split()}
UNARY |= {"axpy": partial(asc.adv.axpy, scalar=1.5), "exp": partial(asc.adv.exp, taylor_expand_level=10)}
FLOATS = ("float16", "float32")
CALLS = [
    *(pytest.param(call, [dtype] * 2, id=f"{name}-{dtype}") for name, call in UNARY.items() for dtype in FLOATS),
    *(pytest.param(asc.adv.power, [dtype] * 3, id=f"power-{dtype}") for dtype in (*FLOATS, "int32")),
    *(pytest.param(partial(asc.adv.quant, scale=9.5, offset=1.0), ["int8", t], id=f"quant-{t}") for t in FLOATS),
    pytest.param(asc.adv.xor, ["int16"] * 3, id="xor"),
]


def names_in(launch):
    return [launch.trace.names[name] for name in launch.trace.rows["name"]]


@pytest.mark.parametrize(("function", "dtypes"), CALLS)
def test_scratch_and_auto_sync_change_no_result(function, dtypes):
    rng, count = np.random.default_rng(5), 43
    arrays = [rng.uniform(-1.5, 2.5, 70).astype(dtype) for dtype in dtypes]
    call = partial(function, count=count)
    launch, expected, *_ = run(call, *arrays)
    assert expected[count:].tobytes() == arrays[0][count:].tobytes()
    assert expected[:count].tobytes() != arrays[0][:count].tobytes()
    assert run(call, *arrays, timing_only=True)[0].cycles == launch.cycles

    cramped, y, *_ = run(call, *arrays, temp_bytes=512, free=0, auto_sync=False)
    np.testing.assert_array_equal(y, expected)
    assert not problems(launch) + problems(cramped)


def test_time_follows_the_instructions():
    x = np.ones(2048, np.float32)
    roomy, cramped, short = (
        run(partial(asc.adv.erf, count=count), x, x, temp_bytes=room)[0]
        for count, room in ((2048, None), (2048, 8192), (64, None))
    )
    assert {"mul", "adds", "exp"} <= set(names_in(roomy))
    assert names_in(short) == names_in(roomy)
    assert names_in(cramped).count("exp") > names_in(roomy).count("exp") == 1
    assert short.cycles < roomy.cycles < cramped.cycles


def test_without_auto_sync_a_barrier_follows_each_dependent_instruction():
    x = np.ones(64, np.float32)
    names = names_in(run(asc.adv.frac, x, x, auto_sync=False)[0])
    on_v = [name.split()[0] for name in names if name in ("cast", "sub") or name.startswith("pipe_barrier V")]
    assert on_v == ["cast", "pipe_barrier", "sub", "pipe_barrier"]


def test_too_little_scratch_is_reported_with_what_would_do():
    x = np.linspace(-2, 2, 40, dtype=np.float16)
    with pytest.raises(npuemu.KernelError) as refusal:
        run(asc.adv.erf, x, x, temp_bytes=32, free=64)
    (finding,) = [finding for finding in refusal.value.launch.findings if finding.severity == "error"]
    assert finding.code == "memory-full"
    need = int(re.match(r"`adv.erf` needs at least (\d+) bytes .* has 32 and 64 bytes", finding.message)[1])

    expected = run(asc.adv.erf, x, x)[1]
    for temp_bytes, free in ((need, 0), (32, need), (None, need)):
        np.testing.assert_array_equal(run(asc.adv.erf, x, x, temp_bytes=temp_bytes, free=free)[1], expected)
    with pytest.raises(npuemu.KernelError, match="needs at least"):
        run(asc.adv.erf, x, x, temp_bytes=need - 32, free=need - 32)


def test_scratch_avoids_tensors_at_fixed_addresses():
    @asc.jit
    def kernel(data):
        gm = asc.GlobalTensor()
        gm.set_global_buffer(data)
        kept = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 0, 64)
        x = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 512, 64)
        y = asc.LocalTensor(asc.float32, asc.TPosition.VECCALC, 100 * 1024, 64)
        asc.duplicate(kept, 7.0, 64)
        asc.duplicate(x, 0.5, 64)
        asc.adv.tanh(y, x)
        asc.add(y, y, kept, 64)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy(gm, y, 64)

    data = np.zeros(64, np.float32)
    with npuemu.Device("Ascend910B1", check="strict"):
        kernel[1](data)
    np.testing.assert_allclose(data, 7 + np.tanh(0.5), rtol=2**-23)


def test_a_call_ignores_the_mask_and_leaves_it_full_in_normal_mode():
    def call(y, z, x, temp_buffer):
        asc.set_mask_count()
        asc.set_vector_mask(3, asc.float32, asc.MaskMode.COUNTER)
        asc.adv.floor(y, x)
        asc.adds(z, x, 1.0, 0, 1, asc.UnaryRepeatParams(), is_set_mask=False)

    x = np.full(128, 1.5, np.float32)
    _, y, z, _ = run(call, 0 * x, 0 * x, x)
    assert y.tolist() == [1] * 128
    assert z.tolist() == [2.5] * 64 + [0] * 64


def test_a_count_of_zero_does_nothing():
    x = np.ones(8, np.float32)
    assert run(partial(asc.adv.sin, count=0), 2 * x, x)[1].tolist() == [2] * 8


def test_a_scalar_read_from_memory_is_an_operand_in_every_mode():
    def call(y, x, temp_buffer):
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.adv.axpy(y, x, x.get_value(3))

    x = np.arange(16, dtype=np.float16)
    launch, y, _ = run(call, x, x)
    np.testing.assert_array_equal(y, 4 * x)
    assert run(call, x, x, timing_only=True)[0].cycles == launch.cycles


@pytest.mark.parametrize(
    "call",
    [lambda y, x, temp_buffer: asc.adv.sin(x, x), lambda y, x, temp_buffer: asc.adv.frac(y, x, temp_buffer=x)],
    ids=["dst", "temp_buffer"],
)
def test_overlap_is_a_warning(call):
    x = np.ones(64, np.float32)
    assert problems(run(call, x, x, check="default")[0]) == ["overlap"]


@pytest.mark.parametrize(
    ("call", "dtypes", "message"),
    [
        (asc.adv.tanh, "int32 int32", "`adv.tanh` has no form for int32"),
        (asc.adv.tanh, "float16 float32", "no form for float32 to float16"),
        (asc.adv.xor, "int32 int32 int32", "`adv.xor` has no form for int32"),
        (asc.adv.power, "float32 float32 float16", "operands of one type"),
        (partial(asc.adv.quant, scale=1.0, offset=0.0), "uint8 float16", "no form for float16 to uint8"),
        (partial(asc.adv.exp, count=8, taylor_expand_level=256), "float32 float32", "`taylor_expand_level` is 256"),
        (partial(asc.adv.sin, count=-1), "float32 float32", "`count` is -1"),
        (lambda y, x, temp_buffer: asc.adv.sin(y, x[1:]), "float32 float32", "`src` of `adv.sin` starts at byte"),
    ],
)
def test_a_wrong_call_names_its_cause(call, dtypes, message):
    with pytest.raises(npuemu.KernelError, match=message):
        run(call, *(np.ones(32, dtype) for dtype in dtypes.split()))
