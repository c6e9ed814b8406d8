from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_bench import Bench

from npuemu import asc
from npuemu.asc.ext import bfloat16

F16 = asc.float16
dtypes = st.sampled_from([asc.int8, F16, bfloat16, asc.float32, asc.int64])
small = st.integers(0, 3)


@settings(max_examples=80)
@given(
    dtype=dtypes,
    count=small,
    length=st.integers(1, 35),
    gaps=st.tuples(small, small),
    sides=st.tuples(*[st.sampled_from([0, 0, 1, 4])] * 2),
    padding=st.sampled_from(["value", "bits", "register", "undefined"]),
)
def test_a_load_pads_each_burst_to_whole_blocks(dtype, count, length, gaps, sides, padding):
    bench, size, (left, right) = Bench(False, dtype), dtype.size, sides
    padding = "value" if (padding, dtype) == ("register", bfloat16) else padding
    value = b"\xff" * size if padding == "undefined" else np.array(-3, dtype.numpy).tobytes()
    width = -(-(left + length + right) * size // 32) * 32
    for burst, i in product(range(count), range(width // size)):
        data = bench.before("GM")[(1 + burst * (length + gaps[0])) * size :]
        if left <= i < left + length:
            element = data[(i - left) * size :][:size]
        else:
            element = list(value) if left or right else data[:size]
        bench.after("UB")[32 + burst * (width + gaps[1] * 32) + i * size :][:size] = element

    def body(at):
        sizes = (count, length * size, gaps[0] * size, gaps[1])
        if padding == "register":
            asc.set_pad_value(dtype.numpy.type(-3))
        if padding == "bits":
            tail = asc.DataCopyParams(*sizes), asc.DataCopyPadParams(True, *sides, int.from_bytes(value, "little"))
        else:
            own = -3 if padding == "value" else 7
            tail = asc.DataCopyExtParams(*sizes), asc.DataCopyPadExtParams(dtype, padding == "value", *sides, own)
        asc.data_copy_pad(at("UB", dtype, 32), at("GM")[1], *tail)

    bench.check(body)


@given(
    dtype=dtypes,
    count=small,
    length=st.integers(0, 35),
    gaps=st.tuples(small, small),
    struct=st.sampled_from([asc.DataCopyParams, asc.DataCopyExtParams]),
)
def test_a_store_writes_exactly_its_bytes(dtype, count, length, gaps, struct):
    bench, nbytes = Bench(False, dtype), length * dtype.size
    for burst, byte in product(range(count), range(nbytes)):
        value = bench.before("UB")[burst * (-(-nbytes // 32) + gaps[0]) * 32 + byte]
        bench.after("GM")[dtype.size + burst * (nbytes + gaps[1] * dtype.size) + byte] = value
    bench.check(
        lambda at: asc.data_copy_pad(at("GM")[1], at("UB"), struct(count, nbytes, gaps[0], gaps[1] * dtype.size))
    )


@pytest.mark.parametrize(
    ("nbytes", "padding", "code"),
    [
        (3, (F16,), "misaligned"),
        (4, (asc.float32,), "dtype"),
        (4, (F16, True, 17), "field-overflow"),
        (1 << 21, (F16,), "field-overflow"),
    ],
)
def test_wrong_padded_loads_are_faults(nbytes, padding, code):
    def body(at):
        asc.data_copy_pad(at("UB"), at("GM"), asc.DataCopyExtParams(1, nbytes), asc.DataCopyPadExtParams(*padding))

    assert Bench(False, F16).fault(body).code == code
