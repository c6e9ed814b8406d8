"""Sweeps on a real Dask cluster on loopback, with Optuna, and of a C++ kernel."""

import json
import linecache
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tune_kernels
from tune_kernels import LONG_LIMIT, double, hang, reference, statuses

from npuemu import UsageError, load_chip, tune
from npuemu.cli import main
from npuemu.tune import cluster, search
from npuemu.tune.space import Space

pytestmark = pytest.mark.oracle

SCRIPT = """
import os, time
from functools import partial
from pathlib import Path
import asc
from my_kernels import double, reference

HERE = Path(__file__).parent

def run(n, tile=64, cores=1, is_ordered=True):
    import late
    if tile == 256 and (gate := os.environ.get("GATE")):
        Path(gate, os.environ["WORKER"]).touch()
        while not Path(gate, "open").exists():
            time.sleep(0.05)
    return double(n * late.FACTOR * int(TABLE.read_text()), tile, cores, is_ordered)

TABLE = HERE / "table.txt"
"""


PATIENCE = 300
"""Seconds, for whatever Dask would give up on sooner."""


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", PATIENCE)


def address_of(scheduler, file):
    """Dask's own readers give up if the file stays half-written for a moment."""
    while scheduler.poll() is None:
        with suppress(OSError, ValueError):
            return json.loads(file.read_text())["address"]
        time.sleep(0.05)
    pytest.fail(f"the scheduler ended with status {scheduler.returncode}")


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """A scheduler and two workers, which start in a folder of their own and cannot import the test's modules."""
    from distributed import Client

    folder = tmp_path_factory.mktemp("dask")
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]

    def start(role, *options, name=""):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *shared, *options]
        environment = os.environ | {"GATE": str(folder), "WORKER": name}
        environment["DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT"] = f"{PATIENCE}s"
        return subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)

    processes = {"scheduler": start("scheduler", "--port", "0", "--scheduler-file", folder / "scheduler.json")}
    try:
        address = address_of(processes["scheduler"], folder / "scheduler.json")
        options = address, "--no-nanny", "--nthreads=1", f"--local-directory={folder}"
        for name in ("first", "second"):
            processes[name] = start("worker", *options, name=name)
        with Client(address, timeout=PATIENCE, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=PATIENCE)
            yield client, processes, folder
    finally:
        for process in processes.values():
            process.kill()
            process.wait()


def test_hangs_and_crashes_on_a_worker_are_recorded(dask):
    def risky(fate):
        if fate == "dies":
            os.kill(os.getpid(), signal.SIGKILL)
        return hang() if fate == "hangs" else double()

    space = {"fate": ["dies", "hangs", "none"]}
    result = tune.sweep(risky, space, reference=reference, cluster=dask[0], timeout=LONG_LIMIT)
    assert statuses(result, "fate") == {"dies": "crashed", "hangs": "timeout", "none": "ok"}


def test_a_kernel_from_a_notebook_cell_keeps_its_source(dask, monkeypatch):
    source = Path(tune_kernels.__file__).read_text(encoding="utf-8")
    monkeypatch.setitem(linecache.cache, "<cell-1>", (len(source), None, source.splitlines(True), "<cell-1>"))
    exec(compile(source, "<cell-1>", "exec"), cell := {"__name__": "__main__"})
    local, remote = (tune.sweep(cell["double"], {"is_ordered": [False]}, cluster=at) for at in (None, dask[0]))
    assert "`local`" in str(local) and str(local) == str(remote)


def test_a_worker_with_another_npuemu_is_refused(dask, monkeypatch):
    monkeypatch.setattr(cluster, "own_code", lambda: "another")
    with pytest.raises(UsageError, match="another npuemu"):
        tune.sweep(double, {"tile": [64]}, cluster=dask[0])


def test_a_cluster_that_loses_a_worker_gives_the_local_results(dask, tmp_path, monkeypatch, capsys):
    client, processes, gate = dask
    monkeypatch.chdir(tmp_path)
    kernels = Path(tune_kernels.__file__).read_text(encoding="utf-8").replace("from npuemu import asc", "import asc")
    files = {"mine.py": SCRIPT, "my_kernels.py": kernels, "late.py": "import asc\nFACTOR = 1", "table.txt": "1"}
    for name, text in files.items():
        Path(name).write_text(text)
    command = ["tune", "mine.py:run", "--shape", "n=512", "--shape", "n=1024", "--knob", "tile=64..512:64"]
    command += ["--knob", "cores=1,2", "--knob", "is_ordered=true,false", "--where", "is_ordered or tile == 64"]
    assert main([*command, "--csv", "local.csv", "--json", "local.json"]) == 0

    def kill_a_busy_worker():
        while not (busy := [name for name in ("first", "second") if (gate / name).exists()]):
            assert not (gate / "open").exists(), "the sweep ended, and no worker was seen at the gate"
            time.sleep(0.05)
        processes[busy[0]].kill()
        processes[busy[0]].wait()
        (gate / "open").touch()

    remote = [*command, "--cluster", client.scheduler.address, "--results", "trials.jsonl"]
    with ThreadPoolExecutor() as threads:
        killing = threads.submit(kill_a_busy_worker)
        try:
            assert main([*remote, "--csv", "dask.csv", "--json", "dask.json"]) == 0
        finally:
            (gate / "open").touch()
        killing.result()
    assert len(client.nthreads()) == 1
    assert Path("dask.csv").read_text() == Path("local.csv").read_text()
    assert json.loads(Path("dask.json").read_text()) == json.loads(Path("local.json").read_text())
    assert all(status in Path("dask.csv").read_text() for status in ("race", "wrong values"))

    capsys.readouterr()
    assert main([*command, "--results", "trials.jsonl"]) == 0
    assert "trials: 0 run" in capsys.readouterr().out


@pytest.fixture
def fragile(tmp_path):
    """A cluster whose one worker is restarted, and which gives up on a trial that has lost its worker once."""
    import dask
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path)}
    settings = {
        "distributed.scheduler.allowed-failures": 0,
        "distributed.comm.timeouts.connect": PATIENCE,
        "distributed.deploy.lost-worker-timeout": PATIENCE,  # or a worker that is slow to restart is dropped
    }
    with (
        dask.config.set(settings),
        LocalCluster(n_workers=1, threads_per_worker=1, **options) as running,
        Client(running, set_as_default=False) as client,
    ):
        yield client


def test_a_trial_that_takes_its_worker_with_it_is_lost_and_can_be_retried(fragile, tmp_path):
    def fatal(tile):
        if tile == 256 and "npuemu.tune.guest" in sys.orig_argv:  # on a worker, which is its grandparent
            os.kill(int(Path(f"/proc/{os.getppid()}/stat").read_text().rpartition(")")[2].split()[1]), signal.SIGKILL)
        return double(tile=tile)

    space, options = {"tile": [256, 32, 64, 128]}, {"reference": reference, "results": tmp_path / "trials.jsonl"}
    first = tune.sweep(fatal, space, **options, cluster=fragile)
    assert statuses(first) == {256: "lost", 32: "ok", 64: "ok", 128: "ok"} and first.best == {"tile": 128}
    assert "may be faster than the best" in str(first)
    assert tune.sweep(fatal, space, **options, retry=True).best == {"tile": 256}


def test_optuna_beats_chance_on_a_space_too_large_to_list():
    def least(searching):
        def cost(tiling):
            return 1 + abs(tiling["a"] - 700_000) + abs(tiling["b"] - 200_000) + 300_000 * (tiling["mode"] != "fast")

        tried = list(batch := next(searching))
        with pytest.raises(StopIteration):
            while True:
                tried += (batch := searching.send([None if t["a"] < 100_000 else cost(t) for t in batch]))
        assert len({tuple(tiling.values()) for tiling in tried}) == 96 and all(t["a"] > t["b"] for t in tried)
        return min(map(cost, tried))

    knobs = {"a": range(10**6), "b": range(10**6), "mode": ["slow", "fast", "slower"]}
    space = Space(knobs, ["a > b"], None, load_chip("Ascend910B1"))
    guided, blind = ([least(how(space, 96, s)) for s in range(3)] for how in (search.with_optuna, search.at_random))
    assert sum(guided) < sum(blind) / 2


def test_an_optuna_sweep_is_the_same_on_any_workers_and_resumes(tmp_path):
    space = {"tile": [512, 32, 256, 64, 128, 96], "cores": [1, 2, 4], "is_ordered": [True, False]}
    options = {"reference": reference, "search": "optuna", "results": tmp_path / "trials.jsonl"}
    short = tune.sweep(double, space, **options, trials=16, workers=1)
    longer = tune.sweep(double, space, **options, trials=99, workers=3)
    fresh = tune.sweep(double, space, **options | {"results": None}, trials=99, workers=2)
    assert longer.reused >= 16 and longer.rankings[0].trials == fresh.rankings[0].trials
    assert [t.tiling for t in short.rankings[0].trials][:16] == [t.tiling for t in fresh.rankings[0].trials][:16]
    assert "only 36 tilings" in str(fresh)
    grid = tune.sweep(double, space, reference=reference)
    assert fresh.rankings[0].best.duration_us == grid.rankings[0].best.duration_us


CPP = """
#include "kernel_operator.h"
#include "factor.h"
using namespace AscendC;
extern "C" __global__ __vector__ void scale(GM_ADDR x, GM_ADDR z, uint32_t tile)
{
    GlobalTensor<float> xGm, zGm;
    xGm.SetGlobalBuffer((__gm__ float*)x);
    zGm.SetGlobalBuffer((__gm__ float*)z);
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, tile * 4);
    LocalTensor<float> local = buffer.Get<float>();
    for (uint32_t at = 0; at + tile <= 512; at += tile) {
        DataCopy(local, xGm[at], tile);
        PipeBarrier<PIPE_ALL>();
        Muls(local, local, FACTOR, tile);
        PipeBarrier<PIPE_ALL>();
        DataCopy(zGm[at], local, tile);
        PipeBarrier<PIPE_ALL>();
    }
}
"""


def test_a_cpp_kernel_is_swept_and_a_change_to_its_header_is_seen(tmp_path):
    from npuemu import cpp

    (tmp_path / "include").mkdir()
    (tmp_path / "include/factor.h").write_text("#define FACTOR 2.0f\n")
    (tmp_path / "scale.cpp").write_text(CPP)
    load = partial(cpp.load, str(tmp_path / "scale.cpp"), include_dirs=str(tmp_path / "include"))

    def sweep(loaded):
        def run(tile):
            z = np.zeros(512, np.float32)
            (loaded or load())[1](tune_kernels.data(512), z, tile)
            return z

        return tune.sweep(run, {"tile": [256, 384]}, reference=reference, results=tmp_path / "trials.jsonl", workers=1)

    assert [statuses(sweep(kernel)) for kernel in (load(), None)] == [{256: "ok", 384: "wrong values"}] * 2
    assert [sweep(kernel).ran for kernel in (load(), None)] == [0, 0]
    (tmp_path / "include/factor.h").write_text("#define FACTOR 3.0f\n")
    assert [statuses(sweep(kernel))[256] for kernel in (None, load())] == ["wrong values"] * 2
