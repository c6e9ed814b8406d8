"""The C++ front end where there is no compiler, and its bookkeeping of device memory."""

import numpy as np
import pytest

import npuemu
from npuemu.cli import main
from npuemu.cpp.device_memory import DeviceMemory
from npuemu.cpp.diagnostics import refusal


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.asc").write_text("int main() {}")
    (tmp_path / "wide.cpp").write_text("int main() {}", encoding="utf-16")
    (tmp_path / "s.py").write_text("")
    return "k.asc"


def test_a_missing_compiler_is_named(source, capsys, monkeypatch):
    assert main(["run", source]) == 1
    assert "neither g++ nor clang++ is on the PATH" in capsys.readouterr().err
    monkeypatch.setenv("CXX", "icpx -g")
    with pytest.raises(npuemu.UsageError, match="CXX names the compiler `icpx`"):
        npuemu.cpp.load(source)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("gone.asc", "cannot read the source"),
        ("k.asc wide.cpp", "UTF-16"),
        ("k.asc 128", "go after `--`"),
        ("k.asc -D 1X", "is not NAME or NAME=VALUE"),
        ("k.asc -I nowhere", "no folder nowhere"),
        ("k.asc --json k.asc", "k.asc"),
        ("s.py -D X", "are for C++"),
        ("s.py k.asc", "go after `--`"),
    ],
)
def test_a_wrong_command_line(source, capsys, arguments, words):
    assert main(["run", *arguments.split()]) == 2
    assert words in capsys.readouterr().err


@pytest.mark.parametrize("name", ["long.py", "long.asc"])
def test_a_source_past_the_limit_is_refused(tmp_path, capsys, name):
    (tmp_path / name).write_bytes(b" " * (2**24 + 1))
    assert main(["run", str(tmp_path / name)]) == 2
    assert "16 MiB" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("message", "is_our_gap"),
    [
        ("no member named 'Hccl' in namespace 'AscendC'", True),
        ("use of undeclared identifier 'aclrtCreateEvent'", True),
        ("'lib/hccl/hccl.h' file not found", True),
        ("use of undeclared identifier 'count'", False),
        ("no member named 'Size' in 'Mine'", False),
        ("'struct Mine' has no member named 'Size'", False),
        ("'Sort' is not a member of 'std'", False),
    ],
)
def test_only_the_vendors_names_are_our_gap(message, is_our_gap):
    assert isinstance(refusal(f"k.asc:3:9: error: {message}\n", []), npuemu.UnsupportedError) == is_our_gap


def test_a_kernel_reaches_memory_through_its_structs_and_through_lists_of_pointers():
    memory = DeviceMemory(1000)
    given, in_struct, listed, _ = (memory.allocate(64, name) for name in "abcd")
    memory.span(given + 8, 8, "")[...] = np.array([listed + 4], np.uint64).view(np.uint8)
    closure = np.array([3, in_struct], np.uint64).tobytes()
    assert [allocation.name for allocation in memory.reached([given], closure)] == ["a", "b", "c"]
    with pytest.raises(npuemu.UsageError, match="has 744 free"):
        memory.allocate(745, "e")
