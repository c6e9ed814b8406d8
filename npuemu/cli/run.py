"""`npuemu run`: a Python script or a C++ program, with its kernels on the emulator."""

import argparse
import builtins
import linecache
import os
import re
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, TextIO

from npuemu.cli.options import Commands, add_launch_options, path
from npuemu.cli.status import Status
from npuemu.errors import UsageError

_CPP = (".asc", ".cpp", ".cc", ".cxx", ".cce", ".c", ".h", ".hpp")
_MAX_SCRIPT = 16 << 20
_NO_VALUES = "hint: a timing-only launch computes no values, so a check of its output is bound to fail"
_replaced: list[TextIO] = []
"""Streams that scripts put in place of the standard ones. Dropping one could close the buffer that it wraps."""


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "run",
        help="run a pyasc script or an Ascend C program, and report on its launches",
        description="Run a Python script with `import asc` bound to the emulator, or build and run an Ascend C "
        "program. Options override the script's own.",
        usage="%(prog)s SCRIPT [SOURCE ...] [options] [-- SCRIPT ARGUMENTS]",
    )
    parser.add_argument("script", metavar="SCRIPT", help="a .py file, or an .asc or .cpp file")
    parser.add_argument("sources", metavar="SOURCE", nargs="*", help="the other sources of a C++ program")
    add_launch_options(parser)
    cpp = parser.add_argument_group("C++")
    repeated: dict[str, Any] = {"action": "append", "default": []}
    cpp.add_argument("-D", dest="defines", type=_define, metavar="NAME[=VALUE]", help="define a macro", **repeated)
    cpp.add_argument("-I", dest="include_dirs", type=path, metavar="DIR", help="look for headers here", **repeated)
    parser.set_defaults(execute=execute)


def execute(args: argparse.Namespace) -> Status:
    is_cpp = Path(args.script).suffix.lower() in _CPP
    if strays := [name for name in args.sources if not (is_cpp and Path(name).suffix.lower() in _CPP)]:
        raise UsageError(f"unrecognised arguments: {' '.join(strays)}; a script's own arguments go after `--`")
    if is_cpp:
        return _run_program(args)
    if args.defines or args.include_dirs:
        raise UsageError(f"-D and -I are for C++, and {args.script} is not; a script's own arguments go after `--`")
    return _run_script(args)


def _run_program(args: argparse.Namespace) -> Status:
    from concurrent.futures import ThreadPoolExecutor

    from npuemu.chips import DEFAULT_CHIP, load_chip, with_figures
    from npuemu.cpp.binary import Binary
    from npuemu.cpp.build import Recipe, check, preprocess

    sources = tuple(map(Path, [args.script, *args.sources]))
    chip = with_figures(load_chip(DEFAULT_CHIP if args.chip is None else args.chip), dict(args.figures), "--set")
    recipe = Recipe(sources, tuple(args.defines), tuple(args.include_dirs), chip.architecture)
    check(recipe)
    error: BaseException | None = None
    with ThreadPoolExecutor(1) as builder:
        built = builder.submit(lambda: Binary(preprocess(recipe)).ready())  # while the emulator is imported

        from npuemu.cli.watch import Watch
        from npuemu.cpp.host import run_main
        from npuemu.engine.device import overriding

        watch = Watch(args, sources, {})
        with overriding(watch.overrides):
            try:
                run_main(built.result(), [args.script, *args.script_arguments])
            except BaseException as raised:
                error = raised
    is_in_vain = args.timing_only and isinstance(error, SystemExit) and watch.entries
    return watch.finish(error, [_NO_VALUES] if is_in_vain else [])


def _run_script(args: argparse.Namespace) -> Status:
    source = _read(Path(args.script))

    from npuemu.cli.watch import Watch
    from npuemu.engine.device import overriding
    from npuemu.testing.alias import asc_alias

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


def _define(text: str) -> str:
    if not re.match(r"[A-Za-z_]\w*($|[=(])", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME or NAME=VALUE, as in TILE=256")
    return text


def _read(script: Path) -> bytes:
    suffix = script.suffix.lower()
    try:
        with script.open("rb") as stream:
            if suffix not in ("", ".py", ".pyw"):
                raise UsageError(f"{script} is not a Python script, whose name would end in .py, nor .asc or .cpp")
            source = stream.read(_MAX_SCRIPT + 1)
    except OSError as error:
        raise UsageError(f"cannot read the script {script}: {error.strerror}") from None
    if len(source) > _MAX_SCRIPT:
        raise UsageError(
            f"{script} is longer than the {_MAX_SCRIPT >> 20} MiB that a script may be; load data from files"
        )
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
