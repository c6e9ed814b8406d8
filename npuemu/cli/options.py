"""The options of every command that launches kernels."""

import argparse
from pathlib import Path
from typing import Any, TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[Any]"


def add_launch_options(parser: argparse.ArgumentParser) -> None:
    device = parser.add_argument_group("device")
    device.add_argument("--chip", metavar="NAME|FILE", help="a chip that `npuemu chips` lists, or a chip file")
    device.add_argument(
        "--set",
        dest="figures",
        action="append",
        default=[],
        type=figure_setting,
        metavar="KEY=VALUE",
        help="change one figure of the chip, such as clock_mhz=1650; may be repeated",
    )
    device.add_argument("--timing-only", action="store_true", help="compute no values, and leave arrays untouched")
    device.add_argument(
        "--check",
        type=str.lower,
        choices=("off", "default", "strict"),
        help="off keeps only fatal findings; strict makes errors of warnings",
    )
    device.add_argument(
        "--l2", type=str.lower, choices=("cold", "keep"), help="empty L2 before each launch, or carry it over"
    )
    device.add_argument(
        "--max-steps", type=_steps, metavar="N", help="stop `while` loops after this many passes and instructions"
    )
    device.add_argument("--max-instructions", type=_steps, metavar="N", help="refuse a launch that is longer than this")
    device.add_argument(
        "--trace", type=str.lower, choices=("full", "totals"), help="totals saves memory, and has no timeline or advice"
    )
    output = parser.add_argument_group("output")
    output.add_argument("--out", type=path, metavar="DIR", help="save the run here, with its picture, HTML and CSVs")
    output.add_argument("--json", type=path, metavar="FILE", help="write every launch's time, pipes and findings")


def path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text)


def figure_setting(text: str) -> tuple[str, float]:
    key, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not KEY=VALUE, as in clock_mhz=1650")
    try:
        number = float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{value!r} in {text!r} is not a plain number, such as 1650 or 6.5") from None
    return key, int(number) if number.is_integer() and abs(number) < 2**53 else number


def _steps(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a positive whole number, not {text!r}")
    return int(text)
