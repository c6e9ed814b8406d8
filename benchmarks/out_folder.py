"""What `--out` adds to a launch that is just short enough to be simulated again, in CPU time."""

import contextlib
import io
import tempfile
import time
from pathlib import Path

import npuemu
from npuemu.cli import main

COMMAND = ["op", "add", "--shape", "3932160", "--tile", "256", "--buffers", "1"]


def seconds(*options: str) -> float:
    began = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        status = main([*COMMAND, *options])
    assert status == 0
    return time.process_time() - began


with tempfile.TemporaryDirectory() as folder:
    plain, saved = seconds(), seconds("--out", folder)
    written = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    print(f"{npuemu.load_run(folder)[0].instructions:,} instructions: {plain:.1f} s")
    print(f"with --out: {saved:.1f} s (x{saved / plain:.1f}), {written / 1e6:.0f} MB")
