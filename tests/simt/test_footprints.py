"""Spans hold exactly the bytes that threads touched."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from npuemu.isa.dtypes import uint8
from npuemu.isa.hardware import Space
from npuemu.isa.memory import Memory, Tensor
from npuemu.isa.simt_footprints import ranges_of, spans_of


def marked(elements, size):
    tensor = Tensor(Memory(Space.UB, 1 << 15), 64, uint8, 1 << 15)
    tensor.memory.bytes[:] = 0
    spans = spans_of(tensor, ranges_of(np.array(elements), size))
    for span in spans:
        span.write(span.read() + 1)
    wanted = np.zeros_like(tensor.memory.bytes)
    wanted.reshape(-1, size)[elements] = 1
    np.testing.assert_array_equal(tensor.memory.bytes, wanted)
    assert sum(span.nbytes for span in spans) == wanted.sum()
    return spans


@given(st.integers(0, 2**32), st.integers(1, 300), st.sampled_from([1, 2, 4, 8]))
def test_any_elements(seed, count, size):
    assert len(marked(np.random.default_rng(seed).integers(0, 400, count), size)) <= 16


def test_nested_strides_are_one_span():
    places = 5 + np.arange(3)[:, None, None] * 2000 + np.arange(7)[:, None] * 100 + np.arange(20)
    (span,) = marked(places.ravel(), 4)
    assert (span.length, span.dims) == (80, ((3, 8000), (7, 400)))
