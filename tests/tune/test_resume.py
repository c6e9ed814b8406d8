"""The results file, and what outdates it."""

import ctypes
import os
import shutil
import signal
import sys
import threading
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pytest
from tune_kernels import double, statuses

from npuemu import UsageError, load_chip, tune
from npuemu.tune import fingerprint
from npuemu.tune.fingerprint import Fingerprint
from npuemu.tune.store import Store
from npuemu.tune.trial import Task, outcome


def test_a_file_cut_anywhere_loses_only_its_last_line(tmp_path):
    path, tasks = tmp_path / "trials.jsonl", [Task((2, 3), {"tile": tile, "name": "é"}) for tile in range(3)]
    store = Store(path, "key", None, False)
    for task in tasks[:2]:
        store.add(outcome(task, "ok"), {})
    whole = path.read_bytes()
    ends = [len(b"\n".join(whole.split(b"\n")[:count])) for count in (3, 4)]
    for length in range(0, len(whole) + 1, 3):
        path.write_bytes(whole[:length])
        Store(path, "key", None, False).add(outcome(tasks[2], "ok"), {})
        found = [Store(path, "key", None, False).find(task) for task in tasks]
        kept = [length >= ends[0], length >= ends[1], True]
        assert found == [outcome(task, "ok") if is_kept else None for task, is_kept in zip(tasks, kept, strict=True)]


def test_two_sweeps_can_write_one_file(tmp_path):
    path, tasks = tmp_path / "trials.jsonl", [Task(None, {"tile": tile}) for tile in range(40)]

    def write(key):
        store = Store(path, key, None, False)
        for task in tasks:
            store.add(outcome(task, "error", key * 9000), {})

    threads = [threading.Thread(target=write, args=key) for key in "ab"]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    for key in "ab":
        store = Store(path, key, None, False)
        assert ({store.find(task).reason for task in tasks}, store.damaged, store.outdated) == ({key * 9000}, 0, 40)


@pytest.mark.parametrize("resave", [bytes, lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n")])
def test_format_1_stays_readable(tmp_path, resave):
    path = shutil.copy(Path(__file__).with_name("samples") / "trials-1.jsonl", tmp_path)
    Path(path).write_bytes(resave(Path(path).read_bytes()))
    timed, hung = Task({"n": 512}, {"tile": 128}), Task({"n": 512}, {"tile": 8})
    store = Store(path, "sample", 300, False)
    assert (store.find(timed).cycles, store.find(timed).memories, store.damaged) == (3700, {"UB": (512, 196608)}, 0)
    assert store.find(hung).status == "timeout"
    assert Store(path, "sample", 600, False).find(hung) is Store(path, "sample", 300, True).find(hung) is None


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"tile,us\n", "not a results file"),
        (b'{"format": 1}\n', "not a results file"),
        ('{"npuemu":"tune trials","format":1}\n'.encode("utf-16"), "in UTF-8"),
        (b'{"npuemu":"tune trials","format":2}\n', "has format 2"),
    ],
)
def test_another_file_is_left_alone(tmp_path, content, message):
    (path := tmp_path / "results").write_bytes(content)
    with pytest.raises(UsageError, match=message):
        tune.sweep(double, {"tile": [64]}, results=path)
    assert path.read_bytes() == content


def test_a_change_outdates_results(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (module := tmp_path / "late_import.py").write_text("CORES = 1")
    (table := tmp_path / "table.txt").write_text("512")
    name = str(table)

    def indirect(tile):
        import late_import

        return double(int(Path(name).read_text()), tile, late_import.CORES)

    def ran(**options):
        results = tmp_path / "trials.jsonl"
        return tune.sweep(indirect, {"tile": [256]}, check=lambda z: z.all(), results=results, **options).ran

    assert (ran(), ran()) == (2, 0)
    module.write_text("CORES = 2")
    assert (ran(), ran()) == (2, 0)
    table.write_text("1024")
    assert ran() == 2
    assert ran(chip=load_chip("Ascend910B1", hbm_gbps=1000)) == 2
    monkeypatch.setattr(fingerprint, "own_code", lambda: "another npuemu")
    assert ran() == 2


def test_a_missing_file_or_package_is_looked_for_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def needy(need):
        __import__("just_installed") if need == "package" else Path("table.txt").read_text()
        return double(64)

    run = partial(tune.sweep, needy, {"need": ["package", "file"]}, results="trials.jsonl", leaders=1)
    assert list(statuses(run(), "need").values()) == ["error", "error"]
    monkeypatch.setitem(sys.modules, "just_installed", os)
    assert list(statuses(run(), "need").values()) == ["ok", "error"]
    Path("table.txt").touch()
    assert list(statuses(run(), "need").values()) == ["ok", "ok"]


def test_a_copy_of_the_folder_does_not_trust_the_files_of_the_original(tmp_path, monkeypatch):
    def ran(folder):
        monkeypatch.chdir(tmp_path / folder)
        sized = lambda tile: double(int(Path("size.txt").read_text()), tile)  # noqa: E731
        return tune.sweep(sized, {"tile": [64]}, results="trials.jsonl").ran

    (tmp_path / "first").mkdir()
    (tmp_path / "first/size.txt").write_text("64")
    assert (ran("first"), ran("first")) == (2, 0)
    shutil.copytree(tmp_path / "first", tmp_path / "second")
    (tmp_path / "second/size.txt").write_text("128")
    assert ran("second") == 2


def test_what_a_function_reads_without_naming_it(monkeypatch):
    def digests(source):
        found = []
        for size in "112":
            monkeypatch.setenv("SIZE", size)
            monkeypatch.setattr(sys, "argv", ["script.py", size])
            exec(source, script := {"__name__": "__main__", "os": os, "sys": sys, "size_a": size})
            found.append(Fingerprint(script["run"]).digest)
        return [digest == found[0] for digest in found[1:]]

    for reading in ("globals()['size_' + variant]", "os.environ['SIZE']", "os.getenv('SIZE')", "sys.argv[1]"):
        assert digests(f"run = lambda variant: {reading}") == [True, False], reading
    assert digests("run = lambda variant: os.getenv('OTHER')") == [True, True]


@pytest.mark.parametrize("size", [None, 8])
def test_what_a_cache_remembers_counts(tmp_path, size):
    name, digests = str(tmp_path / "table.txt"), []
    for text in "112":
        Path(name).write_text(text)
        (table := lru_cache(size)(lambda: Path(name).read_text()))()
        digests.append(Fingerprint(table).digest)
    assert digests[0] == digests[1] != digests[2]


def test_a_longer_time_limit_runs_a_hung_trial_again(tmp_path):
    run = partial(tune.sweep, lambda tile: signal.pause(), {"tile": [1]}, results=tmp_path / "trials.jsonl")
    assert statuses(run(timeout=0.02)) == {1: "timeout"}
    assert "`retry` reruns" in str(again := run(timeout=0.02))
    assert (again.ran, run(timeout=0.03).ran) == (0, 1)


SOURCE = """
from npuemu import asc
import numpy as np
WEIGHTS, UNUSED = np.arange(4), 0
class Plan:
    def rows(self): return 8
@asc.jit
def inner(x): return x + 1
@asc.jit(insert_sync=False)
def kernel(x, tile: asc.ConstExpr[int]): inner(x)
def make(depth):
    def run(tile=2): return [kernel[depth](WEIGHTS, Plan().rows()) for _ in {"a", "b"}]
    return run
run = make(3)
"""


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("x + 1", "x + 2", True),
        ("arange(4)", "arange(1, 5)", True),
        ("return 8", "return 9", True),
        ("=False", "=True", True),
        ("asc.ConstExpr[int]", "int", True),
        ("make(3)", "make(4)", True),
        ("tile=2", "tile=4", True),
        ("), 0", "), 1", False),
        ("class Plan", "# a remark\nclass Plan", False),
    ],
)
def test_what_a_function_depends_on(old, new, matters):
    def digest(source):
        exec(source, script := {"__name__": "__main__"})
        return Fingerprint(script["run"]).digest

    assert (digest(SOURCE) != digest(SOURCE.replace(old, new))) == matters


def test_cpp_files_count_with_their_headers(tmp_path):
    @dataclass
    class Holder:
        source: str

    (tmp_path / "k.cpp").write_text('#include "tile.h"\n')
    digests = set()
    for size in (1, 1, 2):
        (tmp_path / "tile.h").write_text(f"constexpr int TILE = {size};")
        digests.add(Fingerprint(Holder(str(tmp_path / "k.cpp"))).digest)
    assert len(digests) == 2


def test_state_that_cannot_be_read_is_never_trusted():
    pointer = ctypes.pointer(ctypes.c_int())
    assert Fingerprint(pointer).digest != Fingerprint(pointer).digest
    assert Fingerprint(np.random.default_rng(1)).digest == Fingerprint(np.random.default_rng(1)).digest
