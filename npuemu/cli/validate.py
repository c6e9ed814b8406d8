"""`npuemu validate`: how far npuemu's times are from those measured on silicon."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from npuemu.cli.options import Commands, figure_setting, path
from npuemu.cli.status import Status

if TYPE_CHECKING:
    from npuemu.calibration.validation import Result, Statistics
    from npuemu.report.terminal import Terminal

PICTURES, DOCUMENT = {"a2": "accuracy.png", "950": "accuracy_950.png"}, "accuracy.json"
_FIGURES = {"task_duration_us": "task", "span_us": "span", "aic_time_max_us": "slowest core"}


def register(commands: Commands) -> None:
    about = "run kernels that were timed on silicon, and show npuemu's error"
    parser = commands.add_parser("validate", help=about, description=f"{about.capitalize()}. It takes some minutes.")
    add = parser.add_argument
    add("--quick", action="store_true", help="scale the long cases up from short runs, and finish in about a minute")
    add("--arch", type=str.lower, choices=PICTURES, help="run the cases of Atlas A2 alone, or of the Ascend 950")
    add("--case", action="append", default=[], metavar="NAME", help="run this case; may be repeated")
    add("--family", action="append", default=[], metavar="NAME", help="run this family of cases; may be repeated")
    add("--chip", metavar="NAME|FILE", help="run its architecture's cases on this chip, not on their own")
    change = "change one figure of the chips, such as hbm_gbps=1600; may be repeated"
    add("--set", dest="figures", action="append", default=[], type=figure_setting, metavar="KEY=VALUE", help=change)
    add("--out", type=path, metavar="DIR", help=f"write {DOCUMENT} and a picture for each architecture here")
    add("--json", type=path, metavar="FILE", help="write each case's figures and source, and the statistics")
    parser.set_defaults(execute=execute)


def execute(args: argparse.Namespace) -> Status:
    from npuemu.calibration.cases import ARCHITECTURES, Effort
    from npuemu.calibration.validation import by_architecture, document, run_cases, score, select
    from npuemu.chips import load_chip
    from npuemu.cli.outputs import check_outputs
    from npuemu.files import atomic_write
    from npuemu.report.accuracy import Point, save_accuracy
    from npuemu.report.terminal import Terminal
    from npuemu.report.wording import counted

    chip = None if args.chip is None else load_chip(args.chip)
    cases = select(args.case, args.family, args.arch, chip)
    documents = [file for file in dict.fromkeys((args.json, args.out and args.out / DOCUMENT)) if file]
    for name in {case.architecture for case in cases}:
        outputs = {"--json": args.json, "--out": args.out and args.out / PICTURES[name]}
        check_outputs(outputs, None, [Path(args.chip)] if chip else [])

    effort: Effort = "short" if args.quick else "full"
    results: list[Result] = []
    for result in run_cases(cases, effort, chip, dict(args.figures)):
        results.append(result)
        print(f"[{len(results)}/{len(cases)}] {result.case.id} {result.error:+.1%}", file=sys.stderr, flush=True)
    results.sort(key=lambda result: cases.index(result.case))

    for file in documents:
        with atomic_write(file) as stream:
            stream.write(json.dumps(document(results, effort), indent=2).encode() + b"\n")
    terminal, parts = Terminal(), by_architecture(results)
    for name, part in parts.items():
        statistics, label = score(part), f"{ARCHITECTURES[name]}, {counted(len(part), 'case')}"
        if args.out:
            points = [Point(r.case.id, r.case.family, r.measured, r.predicted) for r in part]
            title = f"npuemu against silicon, {label}: {_overall(statistics)}"
            save_accuracy(points, args.out / PICTURES[name], title + " (quick run)" * args.quick)
        if name != next(iter(parts)):
            terminal.print("")
        _print_cases(terminal, part)
        terminal.print(f"\n{label}: {_overall(statistics)}")
        _print_details(terminal, statistics)
    return Status.OK


def _print_cases(terminal: "Terminal", results: Sequence["Result"]) -> None:
    rows = [["case", "chip", "fidelity", "figure", "measured us", "predicted us", "error", "run"]]
    for result in results:
        case, scaling = result.case, result.prediction.scaling
        numbers = f"{result.measured:,.1f}", f"{result.predicted:,.1f}", f"{result.error:+.1%}"
        run = f"scaled {scaling}" if scaling else "whole"
        rows.append([case.id, result.chip, case.fidelity, _FIGURES[case.headline], *numbers, run])
    terminal.table(rows, right=(4, 5, 6), indent=0)


def _overall(statistics: "Statistics") -> str:
    return f"median error {statistics.median_error:.1%}, and {statistics.share_within_20_percent:.0%} within 20%"


def _print_details(terminal: "Terminal", statistics: "Statistics") -> None:
    if pipes := ", ".join(f"{kind} {error:.1%}" for kind, error in statistics.median_pipe_errors.items()):
        terminal.print(f"median error of pipe times: {pipes}")
    wrong = len(statistics.misranked)
    terminal.print(f"pairs within a group that are over 10% apart: {statistics.pairs}, of which {wrong} ranked wrongly")
    for faster, slower in statistics.misranked:
        terminal.print(f"  {faster} is faster than {slower} on silicon, and not here")
