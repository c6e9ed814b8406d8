"""`npuemu chips`: the chips that can be emulated, and where their figures come from."""

import argparse
from typing import TYPE_CHECKING

from npuemu.cli.options import Commands
from npuemu.cli.status import Status

if TYPE_CHECKING:
    from npuemu.chips import Chip
    from npuemu.report.terminal import Terminal

_COLUMNS = {
    "MHz": "clock_mhz",
    "cube cores": "cube_cores",
    "vector cores": "vector_cores",
    "L2 MiB": "l2_mib",
    "HBM GiB": "hbm_gib",
    "HBM GB/s": "hbm_gbps",
}


def register(commands: Commands) -> None:
    about = "list the chips, or every figure of one with its source"
    parser = commands.add_parser("chips", help=about, description=f"{about.capitalize()}.")
    parser.add_argument("chip", nargs="?", metavar="NAME|FILE", help="a chip's name, or the path of a chip file")
    parser.set_defaults(execute=execute)


def execute(args: argparse.Namespace) -> Status:
    from npuemu.chips import DEFAULT_CHIP, chip_names, load_chip
    from npuemu.report.terminal import Terminal

    terminal = Terminal()
    if args.chip is not None:
        _print_figures(terminal, load_chip(args.chip))
        return Status.OK
    rows = [["chip", *_COLUMNS]]
    for chip in map(load_chip, chip_names()):
        rows.append([chip.name, *(_figure(chip, key) for key in _COLUMNS.values())])
    terminal.table(rows, right=range(1, len(_COLUMNS) + 1), indent=0)
    terminal.print(f"* assumed. The default is {DEFAULT_CHIP}; `npuemu chips NAME` gives every figure and its source.")
    return Status.OK


def _print_figures(terminal: "Terminal", chip: "Chip") -> None:
    from rich.text import Text

    keys = list(chip.figures())
    assumed = [key for key in keys if _is_assumed(chip, key)]
    terminal.print(f"{chip.name}: {len(keys)} figures, of which the {len(assumed)} marked * are assumed")
    rows = [
        [Text(cell, "yellow" if key in assumed else "") for cell in (key, _figure(chip, key), chip.source(key))]
        for key in keys
    ]
    terminal.table([["figure", "value ", "source"], *rows], right=(1,))


def _figure(chip: "Chip", key: str) -> str:
    return f"{chip.figures()[key]:.12g}{'*' if _is_assumed(chip, key) else ' '}"


def _is_assumed(chip: "Chip", key: str) -> bool:
    return chip.source(key).lower().startswith("assumed")
