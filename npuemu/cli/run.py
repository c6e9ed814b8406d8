"""`npuemu run`: a script, as Python would run it, with its kernels on the emulator."""

import argparse
import builtins
import linecache
import os
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import TextIO

from npuemu.cli.options import Commands, add_launch_options
from npuemu.cli.status import Status
from npuemu.errors import UsageError

_CPP = (".asc", ".cpp", ".cc", ".cxx", ".cce", ".c", ".h", ".hpp")
_replaced: list[TextIO] = []
"""Streams that scripts put in place of the standard ones. Dropping one could close the buffer that it wraps."""


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "run",
        help="run a pyasc script and report on its launches",
        description="Run a Python script with `import asc` bound to the emulator. Options override the script's own.",
        usage="%(prog)s SCRIPT [options] [-- SCRIPT ARGUMENTS]",
    )
    parser.add_argument("script", metavar="SCRIPT", help="a .py file")
    add_launch_options(parser)
    parser.set_defaults(execute=execute)


def execute(args: argparse.Namespace) -> Status:
    source = _read(Path(args.script))

    from npuemu.cli.alias import asc_alias
    from npuemu.cli.watch import Watch
    from npuemu.engine.device import overriding

    watch = Watch(args, [Path(args.script)], {})
    error: BaseException | None = None
    with overriding(watch.overrides), asc_alias(), _as_main(args.script, args.script_arguments) as module:
        try:
            exec(compile(source, str(module.__file__), "exec", dont_inherit=True), vars(module))
        except SystemExit as stop:
            error = None if stop.code in (None, 0) else stop
        except BaseException as raised:
            error = raised
    return watch.finish(error)


def _read(script: Path) -> bytes:
    suffix = script.suffix.lower()
    if suffix in _CPP:
        raise UsageError(f"{script} is C++, and npuemu runs only kernels written in Python, in pyasc's spelling")
    try:
        with script.open("rb") as stream:
            if suffix not in ("", ".py", ".pyw"):
                raise UsageError(f"{script} is not a Python script, whose name would end in .py")
            source = stream.read()
    except OSError as error:
        raise UsageError(f"cannot read the script {script}: {error.strerror}") from None
    if b"\0" in source:
        raise UsageError(f"{script} is not UTF-8 text; if it was saved as UTF-16, save it as UTF-8")
    return source


@contextmanager
def _as_main(script: str, arguments: list[str]) -> Iterator[ModuleType]:
    """Give a script the interpreter as `python SCRIPT` would, and afterwards undo what it may have changed."""
    module = ModuleType("__main__")
    file = os.path.abspath(script)
    vars(module).update(__file__=file, __cached__=None, __builtins__=builtins)
    module.__loader__ = SourceFileLoader("__main__", file)
    linecache.checkcache(file)
    before = sys.modules["__main__"], sys.argv, sys.path, sys.stdout, sys.stderr
    sys.modules["__main__"], sys.argv = module, [script, *arguments]
    sys.path = [*sys.path] if sys.flags.safe_path else [os.path.dirname(os.path.realpath(file)), *sys.path[1:]]
    try:
        with chdir(os.getcwd()):
            yield module
    finally:
        _replaced.extend(stream for stream in (sys.stdout, sys.stderr) if stream not in before[3:])
        for stream in _replaced:
            with suppress(AttributeError, OSError, ValueError):
                stream.flush()
        sys.modules["__main__"], sys.argv, sys.path, sys.stdout, sys.stderr = before
