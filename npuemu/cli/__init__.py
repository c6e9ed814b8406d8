"""The `npuemu` command. Modules that build the parser import the engine lazily, so that `--help` is quick."""

import argparse
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

from npuemu import __version__
from npuemu.cli.status import Status
from npuemu.errors import UsageError

COMMANDS = ("run", "op", "tune", "report", "diff", "chips", "explain", "validate", "calibrate")
"""Each module has a `register`, which adds its parser with an `execute` among the defaults."""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see `{self.prog} --help`")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    try:
        try:
            return int(_execute(list(sys.argv[1:] if argv is None else argv)))
        finally:
            sys.stdout.flush()
    except UsageError as error:
        print(f"npuemu: error: {error}", file=sys.stderr)
        return int(Status.WRONG_COMMAND)
    except KeyboardInterrupt as interrupt:
        for note in getattr(interrupt, "__notes__", ()):
            print(note, file=sys.stderr)
        return int(Status.INTERRUPTED)
    except BrokenPipeError:
        with suppress(OSError), open(os.devnull, "w") as nowhere:  # or Python complains when it flushes at exit
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
        return int(Status.PIPE_CLOSED)


def _execute(argv: list[str]) -> int:
    parser = _Parser(prog="npuemu", description="A cycle-approximate emulator of Huawei Ascend AI cores.")
    parser.add_argument("--version", action="version", version=f"npuemu {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for command in COMMANDS:
        import_module(f"{__name__}.{command}").register(commands)

    args = argparse.Namespace(script_arguments=[])
    has_script = argv[:1] in (["run"], ["tune"], ["calibrate"])
    if has_script and "--" in argv:  # argparse would drop the script's own `--`
        argv, args.script_arguments = argv[: argv.index("--")], argv[argv.index("--") + 1 :]
    try:
        args, unknown = parser.parse_known_args(argv, args)
    except SystemExit:  # after --help or --version
        return Status.OK
    if unknown:
        hint = "a script's own arguments go after `--`" if has_script else "--help lists the options"
        raise UsageError(f"unrecognised arguments: {' '.join(unknown)}; {hint}")
    if "execute" not in args:
        parser.print_help(sys.stderr)
        return Status.WRONG_COMMAND
    status: Status = args.execute(args)
    return status
