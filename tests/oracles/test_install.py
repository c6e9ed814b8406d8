"""npuemu as users get it: from a wheel, and from a git URL, each in a new environment away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

pytestmark = pytest.mark.oracle

ROOT = Path(__file__).parents[2]
KERNEL = """
import npuemu
from npuemu import asc
from npuemu.ops import add

reveal_type(asc.set_flag)
reveal_type(asc.TQue(asc.TPosition.VECIN, 1).enque)
reveal_type(npuemu.Device().launches[0].duration_us)
reveal_type(add.tiling)
asc.data_cpy
"""


def call(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "MYPYPATH")}
    environment["XDG_CACHE_HOME"] = str(cwd / "cache")
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)


def succeed(*command, cwd):
    done = call(*command, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sources(folder):
    """What a build may see, with no leftovers of an earlier one."""
    for name in ("npuemu", "ops"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(ROOT / name, folder)
    return folder


def wheel(source, home):
    succeed(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", home, source, cwd=home)
    (built,) = home.glob("*.whl")
    shipped = set(zipfile.ZipFile(built).namelist())
    for top, installed_as in (("npuemu", "npuemu"), ("ops", "npuemu/ops")):
        files = {path.relative_to(source / top) for path in (source / top).rglob("*") if path.is_file()}
        assert {f"{installed_as}/{file.as_posix()}" for file in files} - shipped == set()
    return built


def git_url(source, home):
    identity = "-c", "user.name=npuemu", "-c", "user.email=npuemu@example.invalid"
    for command in (["init"], ["add", "."], [*identity, "commit", "--message", "Sources"]):
        succeed("git", *command, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_finds_all_its_files(package, tmp_path):
    source, home = tmp_path / "source", tmp_path / "home"
    home.mkdir()
    requirement = package(sources(source), home)
    succeed(sys.executable, "-m", "venv", "env", cwd=home)
    python, npuemu = home / "env/bin/python", home / "env/bin/npuemu"
    succeed(python, "-m", "pip", "install", "--no-compile", requirement, cwd=home)
    shutil.rmtree(source)
    shutil.copytree(ROOT / "examples", home / "examples")

    assert "Ascend950" in succeed(npuemu, "op", "pad_edge", cwd=home)
    assert "add_1core_t4096" in succeed(npuemu, "validate", "--quick", "--case", "add_1core_t4096", cwd=home)
    assert "a5_simt_empty_b1" in succeed(npuemu, "validate", "--case", "a5_simt_empty_b1", cwd=home)
    for script in ("add.py", "cpp/add_queues.asc"):
        succeed(npuemu, "run", f"examples/{script}", "--check", "strict", "--out", "run", cwd=home)
        assert json.loads((home / "run/launches.json").read_text())["launches"][0]["instructions"] > 0
    succeed(npuemu, "report", "run", "--html", "report.html", cwd=home)
    assert "<canvas" in (home / "report.html").read_text(encoding="utf-8")

    if package is wheel:  # what a type checker sees is what an editor completes
        (home / "kernel.py").write_text(KERNEL)
        seen = call(sys.executable, "-m", "mypy", "--python-executable", python, "kernel.py", cwd=home).stdout
        for words in ("event_id: int", "tensor: npuemu.asc.tensors.LocalTensor", 'float"', "tile:", '"data_cpy"'):
            assert words in seen
