"""npuemu, with values, timing and checks, beside Triton's interpreter and Pallas's TPU interpret mode.

The peers run in an environment of their own, which `make benchmark` sets up. Runs alternate with ours, so that both
meet the same machine.
"""

import os
import sys
import time
from pathlib import Path
from statistics import median
from subprocess import PIPE, Popen

from rich.console import Console
from rich.table import Table
from speed import workloads

import npuemu

HERE = Path(__file__).parent
PYTHON = Path(os.environ.get("PEERS_PYTHON", HERE.parent / ".venv-peers/bin/python"))
ONE_THREAD = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
"""We use one core, and on two the peers only lose by starting BLAS threads."""
ADD, MATMUL, _ = workloads().values()
CONTESTS = {
    "triton_kernels.py": [
        ("add; the peer has masks", ADD, "masked", 5, "3 (6)"),
        ("add; the peer has none", ADD, "bare", 5, "3 (6)"),
        ("matmul; the peer indexes at each step", MATMUL, "indexing", 5, "4 (10)"),
        ("matmul; the peer advances pointers", MATMUL, "advancing", 5, "4 (10)"),
    ],
    "pallas_kernels.py": [
        ("add; the peer in one call", ADD, "1", 1, "40 (80)"),
        ("add; the peer in 48 calls of 32 tiles", ADD, "48", 1, "40 (80)"),
    ],
}
"""For each peer: the work, our form of it, what to ask the peer for, the runs, and the target with the aim."""


def our_seconds(workload) -> float:
    with npuemu.Device():
        start = time.perf_counter()
        workload()
        return time.perf_counter() - start


def main() -> None:
    if not PYTHON.exists():
        sys.exit(f"{PYTHON} is missing: run `make .venv-peers/.installed`, or set PEERS_PYTHON")
    table = Table("work", "peer", "its seconds", "ours", "times as fast", "target (aim)", caption="Medians")
    for workload in (ADD, MATMUL):
        our_seconds(workload)
    for script, contests in CONTESTS.items():
        command = [PYTHON, HERE / "peer_kernels" / script]
        with Popen(command, stdin=PIPE, stdout=PIPE, text=True, bufsize=1, env=ONE_THREAD) as peer:
            name = peer.stdout.readline().strip()
            for work, workload, request, runs, target in contests:
                theirs, ours = [], [our_seconds(workload), our_seconds(workload)]
                for _ in range(runs):
                    print(request, file=peer.stdin)
                    theirs.append(float(peer.stdout.readline()))
                    ours.append(our_seconds(workload))
                seconds = median(theirs), median(ours)
                table.add_row(work, name, *(f"{s:.2f}" for s in seconds), f"{seconds[0] / seconds[1]:.1f}", target)
    Console(width=130).print(table)


if __name__ == "__main__":
    main()
