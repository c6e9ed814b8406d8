"""Suites for the pytest plugin to run, in a folder of their own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parent


def copy_pyasc_suite(folder, tests):
    for name, copy in (("options", "conftest"), ("doubling", "doubling"), (tests, f"test_{tests}")):
        shutil.copy(TESTS / f"testing/pyasc_suite/{name}.py", folder / f"{copy}.py")


def run_pytest(folder, *arguments):
    """The status and output of pytest in a new process, with npuemu's plugin found by its entry point."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    others = ["-p", "no:hypothesispytest", "-p", "no:anyio"]
    command = [sys.executable, "-m", "pytest", "-q", *others, *arguments]
    done = subprocess.run(
        command, cwd=folder, env=environment | {"PYTHONPATH": str(TESTS)}, capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr
