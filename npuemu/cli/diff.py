"""`npuemu diff`: what changed between two saved runs."""

import argparse

from npuemu.cli.options import Commands, path
from npuemu.cli.report import RUN_HELP, add_rows_option, chosen, listed, positive
from npuemu.cli.status import Status
from npuemu.errors import UsageError


def register(commands: Commands) -> None:
    about = "say what changed between two saved runs"
    more = "Their launches are compared in order, unless --launch picks a pair."
    parser = commands.add_parser("diff", help=about, description=f"Say {about.removeprefix('say ')}. {more}")
    parser.add_argument("a", type=path, metavar="A", help=RUN_HELP)
    parser.add_argument("b", type=path, metavar="B", help="another, or the same one with --launch N,M")
    parser.add_argument("--launch", type=_pair, metavar="N[,M]", help="only launch N of A, and N or M of B")
    add_rows_option(parser)
    parser.add_argument("--picture", type=path, metavar="FILE", help="draw both on one time axis, as .png or .svg")
    parser.set_defaults(execute=execute)


def execute(args: argparse.Namespace) -> Status:
    from npuemu.cli.outputs import check_outputs
    from npuemu.report.difference import print_difference, verdict
    from npuemu.report.saved import RUN_FILE, read_run
    from npuemu.report.terminal import Terminal
    from npuemu.report.timeline import picture_kind, save_comparison

    check_outputs({"--picture": args.picture}, None, [args.a, args.b, args.a / RUN_FILE, args.b / RUN_FILE])
    if args.picture:
        picture_kind(args.picture)
    runs, terminal = [read_run(args.a), read_run(args.b)], Terminal()
    first, second = (
        {
            f"{name}, launch {n}" if run.launched > 1 else str(name): each
            for n, each in chosen(run, name, number).items()
        }
        for run, name, number in zip(runs, (args.a, args.b), args.launch or (None, None), strict=True)
    )
    are_whole = all(len(run.launches) == run.launched for run in runs)
    in_step = len(first) == len(second) and (
        args.launch or are_whole or runs[0].launches.keys() == runs[1].launches.keys()
    )
    if not in_step or (args.picture and len(first) > 1):
        purpose = "to draw " * bool(in_step)
        held = f"{args.a} holds {listed(runs[0])}, and {args.b} {listed(runs[1])}"
        raise UsageError(f"{held}; choose a pair {purpose}with --launch N,M")
    for place, names in enumerate(zip(first, second, strict=True)):
        a, b = first[names[0]], second[names[1]]
        if args.picture:
            save_comparison({f"A ({names[0]})": a, f"B ({names[1]})": b}, args.picture, verdict(a, b))
        if place:
            terminal.print("")
        print_difference(a, b, names, rows=args.rows)
    if args.picture:
        terminal.print(f"wrote {args.picture}")
    return Status.OK


def _pair(text: str) -> tuple[int, int]:
    first, comma, second = text.partition(",")
    return positive(first), positive(second if comma else first)
