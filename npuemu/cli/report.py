"""`npuemu report`: where the cycles of a saved run go."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from npuemu.cli.options import Commands, path
from npuemu.cli.status import Status
from npuemu.errors import UsageError

if TYPE_CHECKING:
    from npuemu.engine.launch import Launch
    from npuemu.report.saved import Run

RUN_HELP = "the folder of --out, or a file of save_run"


def register(commands: Commands) -> None:
    about = "say where the cycles of a saved run go"
    parser = commands.add_parser("report", help=about, description=f"{about.capitalize()}, and what to try next.")
    parser.add_argument("run", type=path, metavar="RUN", help=RUN_HELP)
    parser.add_argument("--launch", type=positive, metavar="N", help="only this launch, counting from 1")
    add_rows_option(parser)
    output = parser.add_argument_group("output, of one launch")
    output.add_argument("--picture", type=path, metavar="FILE", help="draw the timeline, as .png or .svg")
    output.add_argument("--html", type=path, metavar="FILE", help="write the HTML report")
    output.add_argument("--vendor", type=path, metavar="DIR", help="write the vendor profiler's files in a new folder")
    parser.set_defaults(execute=execute)


def add_rows_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=positive, default=10, metavar="N", help="the most rows in a table (default 10)")


def positive(text: str) -> int:
    if not text.strip().isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)


def execute(args: argparse.Namespace) -> Status:
    from npuemu.cli.outputs import check_new_folder, check_outputs
    from npuemu.report.breakdown import print_breakdown
    from npuemu.report.saved import RUN_FILE, read_run
    from npuemu.report.terminal import Terminal
    from npuemu.report.timeline import picture_kind

    check_outputs({"--picture": args.picture, "--html": args.html}, None, [args.run, args.run / RUN_FILE])
    if args.picture:
        picture_kind(args.picture)
    if args.vendor:
        check_new_folder("--vendor", args.vendor)
    run, terminal = read_run(args.run), Terminal()
    launches = chosen(run, args.run, args.launch)
    written = [str(name) for name in (args.picture, args.html, args.vendor) if name]
    if written:
        if len(launches) > 1:
            raise UsageError(f"{args.run} holds {listed(run)}; choose one to write with --launch N")
        _write(next(iter(launches.values())), args)
    for place, (number, launch) in enumerate(launches.items()):
        if run.launched > 1:
            terminal.print("\n" * bool(place) + f"Launch {number} of {run.launched}")
        print_breakdown(launch, rows=args.rows)
    if len(run.launches) < run.launched and not args.launch:
        terminal.print(f"\n{len(run.launches)} of its {run.launched:,} launches were saved")
    if written:
        terminal.print(f"wrote {', '.join(written)}")
    return Status.OK


def chosen(run: "Run", name: Path, number: int | None) -> "dict[int, Launch]":
    """The launch of that number, or with None all of them. There is at least one."""
    if not run.launches:
        cause = "the run was interrupted" if run.launched else "no kernel was launched"
        raise UsageError(f"{name} holds no launch: {cause}")
    if number is None:
        return run.launches
    if number not in run.launches:
        raise UsageError(f"{name} has no launch {number}; it holds {listed(run)}")
    return {number: run.launches[number]}


def listed(run: "Run") -> str:
    names = [f"{number} ({launch.kernel})" for number, launch in run.launches.items()]
    return f"launch{'es' * (len(names) > 1)} {', '.join(names[:10])}" + " and more" * (len(names) > 10)


def _write(launch: "Launch", args: argparse.Namespace) -> None:
    from npuemu.report.html import save_html
    from npuemu.report.timeline import save_timeline
    from npuemu.report.vendor import vendor_files, write_text

    if args.picture:
        save_timeline(launch, args.picture)
    if args.html:
        save_html(launch, args.html)
    if args.vendor:
        for name, text in vendor_files(launch).items():
            write_text(text, args.vendor / name)
