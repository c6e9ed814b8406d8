"""`npuemu calibrate`: a script's predicted times against its times on a card, and a chip file fitted to that card."""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from npuemu.cli import run
from npuemu.cli.options import Commands, add_launch_options, path
from npuemu.cli.status import Status
from npuemu.errors import UsageError

if TYPE_CHECKING:
    from npuemu.calibration.matching import Match
    from npuemu.chips import Chip


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "calibrate",
        help="fit a chip to your own msprof measurements of a script",
        description="Run a script as `npuemu run` does, compare its launches with msprof's, and fit the chip to them.",
        usage="%(prog)s SCRIPT CSV_OR_DIR... [options] [-- SCRIPT ARGUMENTS]",
    )
    parser.add_argument("script", metavar="SCRIPT", help="the script that was profiled")
    parser.add_argument(
        "profiles",
        nargs="+",
        type=path,
        metavar="CSV_OR_DIR",
        help="op_summary*.csv, or OpBasicInfo.csv with PipeUtilization.csv, or folders that hold them",
    )
    fitting = parser.add_argument_group("fitting")
    fitting.add_argument(
        "--fit",
        action="append",
        default=[],
        type=str.lower,
        metavar="KEY",
        help="fit only this figure, or the entries of this table; may be repeated",
    )
    fitting.add_argument("--output", type=path, metavar="FILE", help="write the fitted chip to this .toml file")
    add_launch_options(parser)
    parser.set_defaults(execute=execute, sources=[], defines=[], include_dirs=[])


def execute(args: argparse.Namespace) -> Status:
    from npuemu.calibration.card import CLOCK, calibrate, measured_clock
    from npuemu.calibration.matching import match
    from npuemu.calibration.msprof import read_measurements
    from npuemu.calibration.printout import print_calibration
    from npuemu.calibration.replay import Recording
    from npuemu.chips import DEFAULT_CHIP, load_chip, with_figures
    from npuemu.report.terminal import Terminal

    _check_outputs(args)
    given = {key.strip().lower() for key, _ in args.figures}
    free = _free(load_chip(args.chip or DEFAULT_CHIP), args.fit, held={CLOCK, *given})
    measurements = read_measurements(args.profiles)

    recording = Recording()
    with recording.capturing():
        status = run.execute(args)
    if status != Status.OK:
        return status
    if not recording.launches:
        raise UsageError(f"{args.script} launched no kernel, so there is nothing to compare")
    matching = match(recording.launches, measurements)
    chip = _one_chip(matching.matches)
    if CLOCK not in given and (clock := measured_clock(matching.matches, chip)):
        chip = with_figures(chip, {CLOCK: clock[0]}, f"measured: {clock[1]}")
    with _progress() as show:
        calibration = calibrate(recording, matching.matches, chip, free, show)

    source = f"fitted: msprof's times of {Path(args.script).name}, by npuemu calibrate"
    changed = dict(calibration.fitted.items() - chip.figures().items())
    if args.output:
        _write(args.output, args.chip, with_figures(chip, changed, source))
    terminal = Terminal()
    print_calibration(terminal, chip, matching, calibration)
    terminal.print(f"wrote {args.output}; use it with --chip" if args.output else "--output FILE.toml saves this chip")
    return Status.OK


def _check_outputs(args: argparse.Namespace) -> None:
    from npuemu.calibration.msprof import profile_files
    from npuemu.cli.outputs import check_outputs

    if args.out and args.out.suffix.lower() == ".toml":
        raise UsageError(f"--out names a folder for timelines; the fitted chip goes to --output {args.out}")
    if args.output and args.output.suffix.lower() != ".toml":
        raise UsageError(f"--output {args.output} is a chip file, so its name must end in .toml")
    inputs = [Path(args.script), *(file for given in args.profiles for file in profile_files(given))]
    check_outputs({"--output": args.output, "--json": args.json}, args.out, [*inputs, Path(args.chip or "")])


def _free(chip: "Chip", wanted: Sequence[str], held: set[str]) -> list[str]:
    from npuemu.calibration.card import adjustable
    from npuemu.chips import with_figures

    keys = adjustable(chip)
    if not wanted:
        return [key for key in keys if key not in held]
    for name in wanted:
        if not any(name in (key, key.partition(".")[0]) for key in keys):
            if not any(key.startswith(f"{name}.") for key in chip.figures()):
                with_figures(chip, {name: chip.figures().get(name, 1)}, "")  # refuses an unknown key, with a hint
            raise UsageError(
                f"--fit {name}: only rates and delays can be fitted; give counts and capacities with --set"
            )
    return [key for key in keys if key in wanted or (key.partition(".")[0] in wanted and key not in held)]


def _one_chip(matches: Sequence["Match"]) -> "Chip":
    first, *others = (match.launch.chip for match in matches)
    for other in others:
        if other.figures() != first.figures():
            raise UsageError(f"the script launches on unlike chips, {first.name} and {other.name}; choose with --chip")
    return first


def _write(output: Path, option: str | None, chip: "Chip") -> None:
    """Save whatever sets `chip` apart from the chip of --chip, or else from a shipped one."""
    from npuemu.chips import DEFAULT_CHIP, chip_names, load_chip
    from npuemu.chips.writer import write_chip

    base = option or (chip.name if chip.name in chip_names() else DEFAULT_CHIP)
    usual = load_chip(base).figures()
    figures = {key: value for key, value in chip.figures().items() if value != usual[key]}
    write_chip(output, base, figures, {key: chip.source(key) for key in figures})


@contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    """One line that is redrawn on a terminal; elsewhere a line for each stage."""
    is_live, stages = sys.stderr.isatty(), set[str]()

    def show(text: str) -> None:
        stage = text.partition(":")[0]
        if is_live:
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
        elif stage not in stages:
            stages.add(stage)
            print(f"{stage}...", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        if is_live:
            show("")
