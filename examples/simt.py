"""SIMT on the Ascend 950, in both launch forms: a transpose through shared UB, and a histogram called from a kernel."""

import numpy as np

import npuemu
from npuemu import asc
from npuemu.asc.ext import simt


@simt.function
def transpose(x, y, rows, columns, pitch: asc.ConstExpr[int]):
    tile = simt.shared(asc.float32, (32, pitch))
    across, down = simt.thread_idx.x, simt.thread_idx.y
    left, top = simt.block_idx.x * 32, simt.block_idx.y * 32
    if top + down < rows and left + across < columns:
        tile[down, across] = x[(top + down) * columns + left + across]
    simt.syncthreads()
    if left + down < columns and top + across < rows:
        y[(left + down) * rows + top + across] = tile[across, down]


@simt.function(launch_bound=256)
def count(pixels, totals, n):
    bins = simt.shared(asc.int32, 256)
    own = simt.thread_idx.x
    bins[own] = 0
    simt.syncthreads()
    for i in range(simt.block_idx.x * 256 + own, n, simt.grid_dim.x * 256):
        simt.atomic_add(bins + pixels[i], 1)
    simt.syncthreads()
    simt.atomic_add(totals + own, bins[own])


@asc.jit
def histogram(pixels: asc.GlobalAddress, totals: asc.GlobalAddress, n: int):
    simt.vf_call(count, 256, pixels, totals, n)


if __name__ == "__main__":
    random = np.random.default_rng(0)
    with npuemu.Device("Ascend950", check="strict"):
        x = random.random((500, 300), np.float32)
        for pitch in (32, 34):
            y = np.empty((300, 500), np.float32)
            launch = transpose[(10, 16), (32, 32)](x, y, 500, 300, pitch)
            np.testing.assert_array_equal(y, x.T)
            print(f"transpose, with rows of {pitch} floats in UB: {launch.duration_us:.2f} us")

        pixels, totals = random.integers(0, 256, 100_000, np.uint8), np.zeros(256, np.int32)
        launch = histogram[16](pixels, totals, pixels.size)
        np.testing.assert_array_equal(totals, np.bincount(pixels))
        print(f"histogram: {launch.duration_us:.2f} us")
