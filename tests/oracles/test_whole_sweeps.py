"""Sweeps from end to end, which fork too often for the quick suite."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
import tune_kernels
from PIL import Image
from tune_kernels import double, reference, timed

import npuemu
from npuemu import UsageError, tune
from npuemu.cli import main

pytestmark = pytest.mark.oracle

SOURCE = Path(tune_kernels.__file__).read_text(encoding="utf-8")
SPACE = {"tile": [32, 64, 128, 256, 384, 512]}


def test_a_script_is_swept_saved_and_resumed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    script = tune_kernels.write_script(tmp_path)
    command = ["tune", "mine.py:double", "--knob", "tile=128..512:128", "--knob", "cores=1,2", "--shape", "n=512"]
    command += ["--where", "tile * cores <= n", "--leaders", "2"]
    assert main([*command, "--out", "out"]) == 0
    printed = capsys.readouterr().out
    (winner,) = json.loads(Path("out/best.json").read_text())["winners"]
    assert f"best: {json.dumps(winner['tiling'])}" in printed and "matches the reference" in printed
    assert f"gain: {winner['gain']:.2f} times" in printed and "rejected, wrong values: 1 tiling" in printed
    with open("out/trials.csv", newline="") as stream:
        rows = list(csv.DictReader(stream))
    assert len(rows) == 7 and (rows[-1]["tile"], rows[-1]["status"]) == ("384", "wrong values")
    assert (int(rows[0]["tile"]), int(rows[0]["ub_bytes"])) == (winner["tiling"]["tile"], 4 * winner["tiling"]["tile"])
    for name in ("heat-maps", "buffers"):
        with Image.open(f"out/{name}.png") as picture:
            assert (0xD5, 0x5E, 0, 255) in [colour for _, colour in picture.getcolors(1 << 20)]  # the winner's mark

    assert main([*command, "--results", "out/trials.jsonl"]) == 0
    assert "trials: 0 run" in capsys.readouterr().out
    script.write_text(script.read_text().replace("factor=2.0", "factor=3.0"))
    assert main([*command, "--results", "out/trials.jsonl"]) == 1
    assert "no winner" in capsys.readouterr().out


def test_a_script_needs_no_main_guard(tmp_path):
    sweeping = "from npuemu import tune\nprint('once')\nprint(tune.sweep(double, {'tile': [256, 384]}).best)\n"
    (tmp_path / "plain.py").write_text(SOURCE + sweeping)
    ended = subprocess.run([sys.executable, tmp_path / "plain.py"], capture_output=True, text=True, check=True)
    assert ended.stdout == "once\n{'tile': 256}\n"


def stored(path):
    lines = [json.loads(line) for line in path.read_bytes().splitlines()]
    return Counter((t["tiling"]["tile"], "with_values" in t) for line in lines if (t := line.get("trial")))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_sweep_that_is_ended_resumes_with_nothing_lost_or_repeated(tmp_path, ending):
    calls, results = str(tmp_path / "calls"), tmp_path / "trials.jsonl"
    switch = "ENDS_ITS_SWEEP"  # named outside the function, so that it outdates nothing

    def counted(tile=64):
        if tile == 384 and os.environ.get(switch):
            while Path(os.environ[switch]).read_bytes().rpartition(b"\n")[0].count(b'"trial":') < 4:  # whole lines
                time.sleep(0.01)
            os.kill(os.getppid(), ending)
            os.read(os.pipe()[0], 1) if ending == signal.SIGINT else os._exit(0)
        with open(calls, "a") as log:
            log.write(f"{tile}\n")
        return double(tile=tile)

    run = partial(tune.sweep, counted, SPACE, reference=reference, leaders=2, workers=1)
    if not (pid := os.fork()):
        try:
            os.environ[switch] = str(results)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            run(results=results)
        except KeyboardInterrupt:
            with pytest.raises(ChildProcessError):  # no worker is left
                os.waitpid(-1, os.WNOHANG)
            os._exit(130)
        finally:
            os._exit(1)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == (130 if ending == signal.SIGINT else -ending)

    resumed = run(results=results)
    made = Counter(map(int, Path(calls).read_text().split()))
    whole = run()
    assert (resumed.reused, resumed.ran) == (4, whole.ran - 4)
    assert resumed.rankings[0].trials == whole.rankings[0].trials
    assert set(stored(results).values()) == {1}
    assert made == Counter(tile for tile, _ in stored(results))
    assert run(results=results).ran == 0


def test_the_limits_of_the_device_hold_in_trials():
    def limited(tile):
        with npuemu.Device(max_instructions=20):
            return double(1 << 15, tile)

    with npuemu.Device(max_instructions=20):
        outer = tune.sweep(lambda tile: double(1 << 15, tile), {"tile": [8, 1 << 15]})
    for result in (outer, tune.sweep(limited, {"tile": [8, 1 << 15]})):
        assert [trial.ok for trial in result.rankings[0].trials] == [False, True]


def test_times_are_those_of_plain_launches_whatever_the_workers():
    space, shapes = {"tile": [64, 128, 256], "cores": [1, 2]}, [{"n": 512}, {"n": 1024}]
    one, three = (tune.sweep(double, space, shapes=shapes, reference=reference, leaders=1, workers=n) for n in (1, 3))
    assert str(one) == str(three)
    for shape, ranking in zip(shapes, one.rankings, strict=True):
        times = {(tile, cores): timed(**shape, tile=tile, cores=cores) for tile in space["tile"] for cores in (1, 2)}
        assert {tuple(trial.tiling.values()): trial.duration_us for trial in ranking.trials} == times
        assert ranking.best.verified and ranking.best.duration_us == min(times.values())
        assert ranking.gain == times[64, 1] / min(times.values())
    with pytest.raises(UsageError, match="each shape"):
        one.best  # noqa: B018
