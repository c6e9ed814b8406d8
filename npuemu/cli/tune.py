"""`npuemu tune`: a sweep over the tilings of a script's function or of an operator."""

import argparse
import re
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from npuemu.cli import knobs
from npuemu.cli.operators import OPERATORS
from npuemu.cli.options import Commands, figure_setting, path
from npuemu.cli.status import Status
from npuemu.errors import UsageError

if TYPE_CHECKING:
    from npuemu.tune import Sweep

RESULTS, TABLE, WINNERS = "trials.jsonl", "trials.csv", "best.json"
_PICTURE = re.compile(r"(heat-maps|buffers)(-\d+)?\.png")


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "tune",
        help="find the fastest tiling that is right",
        description="Time many tilings, run the fastest with values and strict checks, and rank them.",
        usage="%(prog)s SCRIPT:FUNCTION|OPERATOR [options] [-- SCRIPT ARGUMENTS]",
        epilog="example: npuemu tune add.py:run --knob tile=256..8192:x2 --knob buffers=1,2 --shape n=1048576",
    )
    parser.set_defaults(execute=execute)
    parser.add_argument(
        "target", metavar="SCRIPT:FUNCTION|OPERATOR", help="a function that launches from keyword knobs"
    )

    def option(flag: str, metavar: str, about: str, kind: Any = str, **how: Any) -> None:
        group.add_argument(flag, metavar=metavar, help=about, type=kind, **how)

    many: dict[str, Any] = {"action": "append", "default": []}
    group = parser.add_argument_group("space", "--knob, --where, --shape and --fix may be repeated")
    option("--knob", "NAME=VALUES", "such as 1,2,4 or 1..8 or 256..4096:256 or 256..4096:x2", knobs.knob, **many)
    option("--where", "CONDITION", "a constraint, such as 'tile * buffers * 12 <= ub_bytes'", **many)
    option("--shape", "SHAPE", "a first argument, such as 4096 or 64x512, or keywords: m=64,n=512", knobs.shape, **many)
    option("--default", "NAME=VALUE,...", "the tiling to beat, if not the function's defaults", knobs.settings)
    option("--dtype", "TYPE", "of an operator's generated data", str.lower)
    option("--fix", "NAME=VALUE", "an operator's other argument, such as output_size=64x64", action="append")
    group = parser.add_argument_group("values", "each FUNCTION is a name in the script")
    option("--inputs", "FUNCTION", "makes the function's arguments from a shape")
    option("--reference", "FUNCTION", "gives the right output for those arguments (default: `reference`, if any)")
    option("--checker", "FUNCTION", "takes the output and the arguments, and raises or returns False if it is wrong")
    option("--tolerance", "SHARE", "of an element's size, by which it may differ (default: by its type)", float)
    option("--allow", "CODE", "a warning that does not reject a tiling; may be repeated", **many)
    option("--leaders", "N", "how many of the fastest must pass with values (default 4)", int, default=4)
    group = parser.add_argument_group("search")
    searches = ("grid", "random", "optuna")
    option("--search", "|".join(searches), "default: grid, or random with --trials", str.lower, choices=searches)
    option("--trials", "N", "tilings to try for each shape", int)
    option("--seed", "N", "of the search (default 0)", int, default=0)
    option("--workers", "N", "local processes (default: one for each core)", int)
    option("--cluster", "ADDRESS", "of a Dask scheduler, to run the trials on its workers")
    option("--timeout", "SECONDS", "for each trial (default 300)", float, default=300)
    group.add_argument("--retry", action="store_true", help="rerun stored trials that timed out, crashed or were lost")
    group = parser.add_argument_group("device")
    option("--chip", "NAME|FILE", "a chip that `npuemu chips` lists, or a chip file")
    option("--set", "KEY=VALUE", "change one figure of the chip; may be repeated", figure_setting, **many)
    option("--l2", "cold|keep", "empty L2 before each launch, or carry it over", str.lower, choices=("cold", "keep"))
    group = parser.add_argument_group("output")
    option("--top", "N", "rows in the table (default 10)", int, default=10)
    option("--out", "DIR", f"write {RESULTS}, {TABLE}, {WINNERS} and the plots here, and resume from them", path)
    option("--results", "FILE", "keep every trial here as it ends, and resume from it", path)
    option("--csv", "FILE", "write a row for every tiling", path)
    option("--json", "FILE", "write each shape's winner", path)


def execute(args: argparse.Namespace) -> Status:
    from npuemu.chips import load_chip
    from npuemu.cli.failures import explain
    from npuemu.cli.subjects import ScriptFailed, subject
    from npuemu.engine.device import Overrides, overriding
    from npuemu.tune import sweep

    names = [name for name, _ in args.knob]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UsageError(f"--knob {twice[0]} is given twice; list its values once, with commas between")
    if args.top < 1:
        raise UsageError(f"--top must be at least 1, not {args.top}")
    operator = OPERATORS.get(args.target.lower())
    wanted = operator.chip if operator and args.chip is None else args.chip
    chip = None if wanted is None else load_chip(wanted)
    _place_outputs(args)
    try:
        with ExitStack() as stack:
            if args.set:  # on whichever chip the function chooses
                stack.enter_context(overriding(Overrides(chip, dict(args.set))))
            what = subject(args, stack)
            passed = ("where", "default", "tolerance", "allow", "leaders", "search", "trials", "seed", "workers")
            passed_too = ("cluster", "timeout", "retry", "l2", "results")
            result = sweep(**what, chip=chip, **{name: getattr(args, name) for name in (*passed, *passed_too)})
    except ScriptFailed as failure:
        print(explain(failure.__cause__ or failure), file=sys.stderr)
        return Status.FAILED
    except KeyboardInterrupt:
        kept = f"the same command resumes from {args.results}" if args.results else "with --out, a sweep can resume"
        print(f"\ninterrupted; {kept}", file=sys.stderr)
        return Status.INTERRUPTED
    written = _save(result, args)
    result.print(args.top)
    if written:
        print(f"wrote {', '.join(map(str, written))}")
    return Status.OK if all(ranking.best for ranking in result.rankings) else Status.FAILED


def _place_outputs(args: argparse.Namespace) -> None:
    """Name the files of --out, and refuse what cannot be written or would lose something."""
    from npuemu.cli.outputs import check_outputs

    if args.out:
        if args.results:
            raise UsageError(f"--out keeps the trials in its own {RESULTS}; leave out --out or --results")
        if args.out.exists() and not args.out.is_dir():
            raise UsageError(f"--out {args.out} is a file, not a folder")
        args.results = args.out / RESULTS
        if args.out.exists() and not args.results.exists():
            for found in args.out.iterdir():
                if found.name in (TABLE, WINNERS) or _PICTURE.fullmatch(found.name):
                    raise UsageError(f"--out will not replace {found}, which has no {RESULTS} beside it; move it")
    inputs = [Path(name) for name in (args.target.rpartition(":")[0], args.chip) if name]
    check_outputs({"--results": args.results, "--csv": args.csv, "--json": args.json}, None, inputs)


def _save(result: "Sweep", args: argparse.Namespace) -> list[Path]:
    written: list[Path] = [args.results] if args.results else []
    for save, asked, name in ((result.save_csv, args.csv, TABLE), (result.save_json, args.json, WINNERS)):
        for file in filter(None, (asked, args.out and args.out / name)):
            save(file)
            written.append(file)
    if args.out:
        written += result.save_plots(args.out)
        for found in args.out.iterdir():
            if _PICTURE.fullmatch(found.name) and found not in written:  # of an earlier sweep
                with suppress(OSError):
                    found.unlink()
        return [args.out, *(file for file in written if file.parent != args.out)]
    return written
