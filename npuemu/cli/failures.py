"""Telling the user why their code stopped, in terms of their own lines."""

import os
import sysconfig
import traceback
from importlib import import_module

from npuemu.checks.findings import Finding
from npuemu.engine.launch import KernelError
from npuemu.errors import UnsupportedError, UsageError

FULL_TRACEBACKS = "NPUEMU_TRACEBACK"
"""The environment variable that keeps npuemu's own frames, for a bug report."""

_OURS = tuple(os.path.dirname(import_module(name).__file__ or "") + os.sep for name in ("npuemu", "npuemu.ops"))
_LIBRARIES = tuple(sysconfig.get_path(name) + os.sep for name in ("stdlib", "purelib", "platlib"))


def explain(error: BaseException) -> str:
    """One message for a refusal of npuemu's; for anything else, a traceback without npuemu's frames."""
    report = traceback.TracebackException.from_exception(error)
    if os.environ.get(FULL_TRACEBACKS):
        return "".join(report.format()).rstrip()
    if isinstance(error, SystemExit):
        return f"the script exited with status {error.code}" if isinstance(error.code, int) else str(error.code)
    _hide_our_frames(report)
    if not isinstance(error, KernelError | UsageError | UnsupportedError):
        return "".join(report.format()).rstrip()

    frames = [frame for frame in report.stack if not frame.filename.startswith(_LIBRARIES)] or report.stack
    message, place = str(error), ""
    if frames:
        frame = frames[-1]
        message = message.removeprefix(f"{frame.filename}:{frame.lineno}: ")
        place = f"{os.path.basename(frame.filename)}:{frame.lineno}  {frame.line}"
    if isinstance(error, KernelError):
        return f"{message}\n  launched at {place}" if place else message
    code = "usage" if isinstance(error, UsageError) else "unsupported"
    return f"error[{code}]: {message}\n  {place}".rstrip()


def covers(error: BaseException | None, finding: Finding) -> bool:
    """Whether `explain(error)` already says what `finding` does."""
    if isinstance(error, KernelError):
        return finding in error.launch.errors
    if isinstance(error, UsageError | UnsupportedError):
        return finding.code in ("usage", "unsupported") and str(error).endswith(finding.message)
    return finding.code == "exception" and finding.message == f"{type(error).__name__}: {error}"


def _hide_our_frames(report: traceback.TracebackException) -> None:
    """Drop npuemu's frames and those of libraries that it called, here and in every chained exception."""
    kept, hidden = [], False
    for frame in report.stack:
        name = frame.filename
        hidden = name.startswith((*_OURS, "<frozen importlib")) or (hidden and name.startswith(_LIBRARIES))
        if not hidden:
            kept.append(frame)
    report.stack[:] = kept
    for chained in (report.__cause__, report.__context__, *(report.exceptions or ())):
        if chained:
            _hide_our_frames(chained)
