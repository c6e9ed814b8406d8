"""What `npuemu calibrate` prints: the times, the figures, and what to doubt."""

from collections import defaultdict
from collections.abc import Iterator

from npuemu.calibration.card import CLOCK, Calibration, Comparison
from npuemu.calibration.matching import Matching, listing
from npuemu.calibration.replay import DURATION
from npuemu.chips import Chip
from npuemu.report.terminal import Terminal
from npuemu.report.wording import counted

_FAR = 2.0
"""A ratio of measured to predicted time that suggests another kernel or size, more than another card."""
_UNFITTED = 0.15


def print_calibration(terminal: Terminal, chip: Chip, matching: Matching, calibration: Calibration) -> None:
    """`chip` is the one that the fit started from."""
    figures = chip.figures()
    terminal.print(f"\nPredicted against measured, on {chip.name} at {figures[CLOCK]:g} MHz ({chip.source(CLOCK)})")
    for comparison in calibration.comparisons:
        _print_times(terminal, comparison)

    terminal.print("\nFitted figures" if calibration.fitted else "\nThe data determine none of the figures.")
    rows = [
        [key, f"{figures[key]:g}", f"{value:g}", _error(value, figures[key])]
        for key, value in calibration.fitted.items()
    ]
    if rows:
        terminal.table([["figure", "before", "after", "change"], *rows], right=(1, 2, 3))
    reasons = defaultdict(list)
    for key, why in calibration.undetermined.items():
        reasons[why.reason].append(key)
    if reasons:
        terminal.print("\nFigures that the data cannot determine, which keep their values")
    for reason, keys in sorted(reasons.items(), key=lambda item: item[0] == "no effect"):
        terminal.print(f"  {reason}: {listing(keys, 6 if reason == 'no effect' else len(keys))}")
    if any(why.partners for why in calibration.undetermined.values()):
        terminal.print("  A fitted figure named here also carries the error of those combined with it.")
    terminal.print("")
    for remark in _remarks(matching, calibration):
        terminal.print(remark)


def _print_times(terminal: Terminal, comparison: Comparison) -> None:
    durations = [row.duration_us for row in comparison.match.measurements]
    spread = f"median of {len(durations):,} rows, from {min(durations):,.2f} to {max(durations):,.2f} us"
    terminal.print(f"{_title(comparison)}: {spread if durations[1:] else comparison.match.measurements[0].place}")
    rows = [["us", "measured", "before", "error", "after", "error"]]
    for name, measured in comparison.measured.items():
        before, after = comparison.before[name], comparison.after[name]
        if measured or before:
            cells = f"{before:,.3f}", _error(before, measured), f"{after:,.3f}", _error(after, measured)
            rows.append([name, f"{measured:,.3f}", *cells])
    terminal.table(rows, right=range(1, 6))


def _remarks(matching: Matching, calibration: Calibration) -> Iterator[str]:
    for comparison in calibration.comparisons:
        measured, title = comparison.measured, _title(comparison)
        ratio = measured[DURATION] / comparison.before[DURATION]
        if not 1 / _FAR < ratio < _FAR:
            yield f"warning: {title} took {ratio:.3g} times as long as first predicted; is it the same kernel and size?"
        wrong = [
            name
            for name, time in measured.items()
            if abs(comparison.after[name] - time) > _UNFITTED * max(time, measured[DURATION] / 2)
        ]
        if wrong:
            yield f"warning: the fitted chip still misses {listing(wrong)} of {title} by more than {_UNFITTED:.0%}"
    rows = [row for match in matching.matches for row in match.measurements]
    for row in [row for row in rows if row.clock_mhz and row.rated_mhz not in (None, row.clock_mhz)][:1]:
        yield f"warning: {row.place}: the clock was {row.clock_mhz:g} MHz, not the rated {row.rated_mhz:g}"
    for match in matching.matches:
        files = [row.file for row in match.measurements]
        if match.launch.l2 == "cold" and len(set(files)) < len(files):
            yield "note: a card keeps L2 between repeated launches, and here each started cold; try --l2 keep"
            break
    if others := matching.other_operators:
        yield f"note: left out {counted(len(others), 'row')} of other operators: {listing(row.name for row in others)}"
    if matching.unmeasured:
        titles = listing(f"{launch.kernel.name}[{launch.kernel.blocks}]" for launch in matching.unmeasured)
        yield f"note: no row measures {titles}"


def _title(comparison: Comparison) -> str:
    kernel = comparison.match.launch.kernel
    return f"launch {comparison.match.number + 1}, {kernel.name}[{kernel.blocks}]"


def _error(value: float, reference: float) -> str:
    return f"{value / reference - 1:+.1%}" if value and reference else "not fitted"
