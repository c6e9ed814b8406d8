"""Knobs, their values and shapes, as they are typed for `npuemu tune`."""

import argparse
import math
import re
from typing import Any

from npuemu.cli.operators import dimensions

_WORDS = {"true": True, "false": False, "none": None}
_RANGE = re.compile(r"(-?\d{1,18})\.\.(-?\d{1,18})(?::([x*]?)(\d{1,18}))?")
MAX_LISTED = 100_000


def value(text: str) -> Any:
    """A number, true, false, none, numbers joined by x, or else the text."""
    text = text.strip()
    if not text:
        raise argparse.ArgumentTypeError("a value is empty")
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    for kind in (int, float, dimensions):
        try:
            found = kind(text)
        except (ValueError, argparse.ArgumentTypeError):
            continue
        return text if isinstance(found, float) and not math.isfinite(found) else found
    return text


def _named(text: str, example: str) -> tuple[str, str]:
    name, equals, rest = text.partition("=")
    if not equals or not (name := name.strip().replace("-", "_")).isidentifier():
        raise argparse.ArgumentTypeError(f"{text!r} is not a name, =, and what it is set to, as in {example}")
    return name, rest


def settings(text: str) -> dict[str, Any]:
    """`tile=2048,buffers=2`."""
    pairs = (_named(part, "tile=2048,buffers=2") for part in text.split(","))
    return {name: value(rest) for name, rest in pairs}


def shape(text: str) -> Any:
    if "=" in text:
        return settings(text)
    numbers = dimensions(text)
    return numbers if len(numbers) > 1 else numbers[0]


def knob(text: str) -> tuple[str, range | list[Any]]:
    """`tile=64,96`, `cores=1..48`, `tile=256..4096:256` or `tile=256..4096:x2`. Both ends count."""
    name, rest = _named(text, "tile=1024,2048")
    parts = [_span(part) if ".." in part else [value(part)] for part in map(str.strip, rest.split(","))]
    if len(parts) == 1:
        return name, parts[0]
    if sum(map(len, parts)) > MAX_LISTED:
        raise argparse.ArgumentTypeError(f"a list can have at most {MAX_LISTED:,} values; a range alone has no limit")
    return name, [item for part in parts for item in part]


def _span(text: str) -> range | list[Any]:
    if not (match := _RANGE.fullmatch(text.lower())):
        raise argparse.ArgumentTypeError(f"{text!r} is not a range, such as 1..8, 256..4096:256 or 256..4096:x2")
    first, last, step = int(match[1]), int(match[2]), int(match[4] or 1)
    if first > last or step < 1 or (match[3] and (step < 2 or first < 1)):
        raise argparse.ArgumentTypeError(f"the range {text} does not rise from its first number to its last")
    if match[3]:
        return [first * step**power for power in range(64) if first * step**power <= last]
    return range(first, last + 1, step)
