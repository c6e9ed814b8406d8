"""Write what the real pyasc makes of each script in a folder: NAME.cpp, or NAME.refusal. Scripts define `launch`."""

import os
import runpy
import sys
import tempfile
from pathlib import Path

from lower import stop_at_ascend_c


def lower(path, code, refusal):
    """In a child process, because some kernels crash pyasc, and MLIR writes straight to the descriptor."""
    status = 1
    try:
        os.dup2(os.open(code, os.O_WRONLY | os.O_CREAT), 1)
        os.dup2(os.open(refusal, os.O_WRONLY | os.O_CREAT), 2)
        runpy.run_path(str(path), run_name=path.stem)["launch"]()
        sys.stdout.flush()
        status = 0
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(status)


with tempfile.TemporaryDirectory() as cache:
    stop_at_ascend_c(cache)
    for path in sorted(Path(sys.argv[1]).glob("*.py")):
        code, refusal = path.with_suffix(".cpp"), path.with_suffix(".refusal")
        status = os.waitpid(os.fork() or lower(path, code, refusal), 0)[1]
        if os.WIFSIGNALED(status):
            refusal.write_text(f"{refusal.read_text()}\npyasc crashed")
        (code if status else refusal).unlink()
