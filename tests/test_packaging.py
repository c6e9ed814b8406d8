import tomllib
from pathlib import Path

import pytest

import npuemu
from npuemu.files import atomic_write

ROOT = Path(__file__).parent.parent


def test_every_package_is_shipped():
    folders = {path.parent for top in ("npuemu", "ops") for path in (ROOT / top).rglob("__init__.py")}
    names = {".".join(folder.relative_to(ROOT).parts) for folder in folders}
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {name if name.startswith("npuemu") else f"npuemu.{name}" for name in names} <= set(listed)


def test_every_export_exists():
    assert all(getattr(npuemu, name).__name__ == name for name in npuemu.__all__)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "result.json"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("result.json", "old")]
