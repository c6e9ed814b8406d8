"""Two adds and two matmuls under Triton's interpreter. Each line of input names one; the reply is its seconds."""

import os
import sys
import time

os.environ["TRITON_INTERPRET"] = "1"

import torch
import triton
import triton.language as tl

BLOCKS, TILES, TILE, SIDE = 48, 32, 4096, 1024


@triton.jit
def bare(x, y, z, _, tiles: tl.constexpr, tile: tl.constexpr):
    """Like ours, it takes only whole tiles."""
    for i in range(tiles):
        at = (tl.program_id(0) * tiles + i) * tile + tl.arange(0, tile)
        tl.store(z + at, tl.load(x + at) + tl.load(y + at))


@triton.jit
def masked(x, y, z, length, tiles: tl.constexpr, tile: tl.constexpr):
    """With the masks that Triton's kernels usually have."""
    for i in range(tiles):
        at = (tl.program_id(0) * tiles + i) * tile + tl.arange(0, tile)
        inside = at < length
        tl.store(z + at, tl.load(x + at, inside) + tl.load(y + at, inside), inside)


@triton.jit
def advancing(a, b, c, side, m: tl.constexpr, n: tl.constexpr, k: tl.constexpr):
    """Blocks of pointers are made once, and advanced along K. Like ours, it takes any size."""
    rows, columns = tl.program_id(0) * m + tl.arange(0, m)[:, None], tl.program_id(1) * n + tl.arange(0, n)[None, :]
    across, down = tl.arange(0, k)[None, :], tl.arange(0, k)[:, None]
    left, right = a + rows % side * side + across, b + down * side + columns % side
    total = tl.zeros((m, n), tl.float32)
    for start in range(0, side, k):
        total = tl.dot(tl.load(left, across < side - start, 0.0), tl.load(right, down < side - start, 0.0), total)
        left += k
        right += k * side
    tl.store(c + rows * side + columns, total, (rows < side) & (columns < side))


@triton.jit
def indexing(a, b, c, side, m: tl.constexpr, n: tl.constexpr, k: tl.constexpr):
    """Addresses and masks are worked out at each step, which costs an interpreter more."""
    rows, columns = tl.program_id(0) * m + tl.arange(0, m)[:, None], tl.program_id(1) * n + tl.arange(0, n)[None, :]
    total = tl.zeros((m, n), tl.float32)
    for start in range(0, side, k):
        across, down = start + tl.arange(0, k)[None, :], start + tl.arange(0, k)[:, None]
        left = tl.load(a + rows * side + across, (rows < side) & (across < side), 0.0)
        right = tl.load(b + down * side + columns, (down < side) & (columns < side), 0.0)
        total += tl.dot(left, right)
    tl.store(c + rows * side + columns, total, (rows < side) & (columns < side))


def add(kernel) -> float:
    x, y, z = torch.rand(3, BLOCKS * TILES * TILE)
    start = time.perf_counter()
    kernel[(BLOCKS,)](x, y, z, len(x), TILES, TILE)
    seconds = time.perf_counter() - start
    torch.testing.assert_close(z, x + y)
    return seconds


def matmul(kernel) -> float:
    (a, b), c = torch.rand(2, SIDE, SIDE).half(), torch.empty(SIDE, SIDE)
    start = time.perf_counter()
    kernel[(SIDE // 128, SIDE // 256)](a, b, c, SIDE, 128, 256, 64)
    seconds = time.perf_counter() - start
    torch.testing.assert_close(c, a.float() @ b.float(), rtol=1e-3, atol=0)
    return seconds


KERNELS = {
    "bare": (add, bare),
    "masked": (add, masked),
    "advancing": (matmul, advancing),
    "indexing": (matmul, indexing),
}

if __name__ == "__main__":
    print(f"Triton {triton.__version__}", flush=True)
    for line in sys.stdin:
        work, kernel = KERNELS[line.strip()]
        print(work(kernel), flush=True)
