"""The add under Pallas's TPU interpret mode, with race detection. Each line gives `calls`; the reply is seconds."""

import sys
import time

import jax
import numpy as np
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu

TILES, ROWS, LANES = 48 * 32, 32, 128
"""A tile of 4096 elements is 32 rows of a TPU's 128 lanes."""


def add_kernel(x, y, z):
    z[...] = x[...] + y[...]


def add(calls: int) -> float:
    """The race detector slows down as a grid grows, so the tiles may be split among several calls."""
    x, y = np.random.default_rng(0).random((2, calls, TILES // calls * ROWS, LANES), np.float32)
    tile = pl.BlockSpec((ROWS, LANES), lambda i: (i, 0))
    call = pl.pallas_call(
        add_kernel,
        jax.ShapeDtypeStruct(x.shape[1:], x.dtype),
        grid=(TILES // calls,),
        in_specs=[tile, tile],
        out_specs=tile,
        interpret=pltpu.InterpretParams(detect_races=True),
    )
    compiled = jax.jit(call).lower(x[0], y[0]).compile()
    start = time.perf_counter()
    z = [np.asarray(compiled(*part)) for part in zip(x, y, strict=True)]
    seconds = time.perf_counter() - start
    np.testing.assert_array_equal(z, x + y)
    return seconds


if __name__ == "__main__":
    print(f"JAX {jax.__version__}", flush=True)
    for line in sys.stdin:
        print(add(int(line)), flush=True)
