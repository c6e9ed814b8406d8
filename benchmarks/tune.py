"""A sweep of 200 tilings of a 1M-element add, on one core and on two. The targets: 30 s, and 1.7 times as fast."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np

from npuemu import tune
from npuemu.ops import add

SPACE = {
    "tile": [1024, 1536, 2048, 2560, 3072, 4096, 5120, 6144, 7168, 8192],
    "buffers": [1, 2],
    "cores": [4, 8, 12, 16, 20, 24, 30, 36, 42, 48],
}


def measure(workers: int) -> float:
    """With verification and a results file, as a user would run it."""
    inputs = tuple(np.random.default_rng(0).random((2, 1 << 20), np.float32))
    with tempfile.TemporaryDirectory() as folder:
        before, began = os.times(), time.perf_counter()
        options = {"inputs": inputs, "reference": add.reference, "results": Path(folder, "trials.jsonl")}
        result = tune.sweep(add.run, SPACE, **options, workers=workers, progress=False)
        seconds, after = time.perf_counter() - began, os.times()
    own, children = (sum(after[kinds]) - sum(before[kinds]) for kinds in (slice(0, 2), slice(2, 4)))
    assert result.best and not result.rankings[0].rejected
    print(
        f"{workers} of {os.cpu_count()} cores: {result.ran} trials in {seconds:.1f} s; "
        f"{own + children:.1f} s of CPU, {own / (own + children):.1%} of it in the parent"
    )
    return seconds


if __name__ == "__main__":
    one, two = measure(1), measure(2)
    print(f"two cores are {one / two:.2f} times as fast as one")
