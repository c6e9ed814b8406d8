"""Redraw docs/accuracy_950.png, and rewrite the figures and tables between the markers of docs/timing_950.md.

    python docs/make_timing_950.py

It runs every case of the Ascend 950 in full, and then each fit with each of its families left out.
"""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

from npuemu.calibration.model_fit import fit_model, problem
from npuemu.calibration.validation import CLOSE, run_cases, score, select
from npuemu.chips import load_chip
from npuemu.files import atomic_write
from npuemu.report.accuracy import Point, save_accuracy

PAGE = Path(__file__).resolve().with_name("timing_950.md")
BEGIN, END = "<!-- begin: make_timing_950.py -->", "<!-- end: make_timing_950.py -->"
tell = partial(print, file=sys.stderr, flush=True)


def table(head, rows):
    """The first column is text, and the others are numbers."""
    rule = ["---"] + ["--:"] * (len(head) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *rows))


def summary(name, results, left_out):
    cells = [name, str(len(results))]
    for errors in ([abs(left_out[r.case.id]) for r in results], [abs(r.error) for r in results]):
        cells += [f"{median(errors):.1%}", str(sum(error <= CLOSE for error in errors))]
    return cells


def case_row(result, left_out):
    name = f"`{result.case.id}`" + " \\*" * bool(result.prediction.scaling)
    times = f"{result.measured:,.2f}", f"{result.predicted:,.2f}"
    return [name, *times, f"{result.error:+.1%}", f"{left_out[result.case.id]:+.1%}"]


def figure_rows(start, outcome):
    shipped = load_chip("Ascend950").figures()
    for key, value in outcome.figures.items():
        ends = [fold[key] for fold in outcome.folds.values()]
        yield [f"`{key}`", f"{start[key]:g}", f"{value:g}", f"{min(ends):g} to {max(ends):g}", f"{shipped[key]:g}"]


def text(results, left_out, figures):
    families = {r.case.family: [own for own in results if own.case.family == r.case.family] for r in results}
    overall, statistics = summary("All", results, left_out), score(results)
    pipes = ", ".join(f"{error:.1%} for {kind}" for kind, error in statistics.median_pipe_errors.items())
    parts = [
        f"On families of kernels that were left out of the fit, npuemu's time is off by **{overall[2]} by median**, "
        f"and {overall[3]} of {len(results)} cases are\nwithin 20%. With the shipped figures, which are fitted to all "
        f"families, it is off by {overall[4]}, and {overall[5]} are within 20%.",
        table(
            ["Family", "Cases", "Left out: median error", "Within 20%", "Shipped: median error", "Within 20%"],
            [overall, *(summary(f"`{name}`", own, left_out) for name, own in families.items())],
        ),
        f"The median error of pipe times is {pipes}.\nOf the {statistics.pairs} pairs that solve one problem and are "
        f"more than 10% apart on silicon, {statistics.pairs - len(statistics.misranked)} are ranked correctly.",
        "## Every case\n\n![Predicted against measured time, and the error of each case](accuracy_950.png)",
        'Times are task durations in microseconds. "Left out" is the error of a short run, with the figures fitted '
        "without the\ncase's family. \\* marks a case that is run in part and scaled up.",
        table(["Case", "Measured", "Predicted", "Error", "Left out"], [case_row(r, left_out) for r in results]),
        "## The fitted figures",
        table(["Figure", "Estimate", "Fitted", "In the folds", "Shipped"], figures),
    ]
    return "\n\n".join(parts)


def main():
    cases, left_out, figures = select(architecture="950"), {}, []
    results = sorted(run_cases(cases), key=lambda result: cases.index(result.case))
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        for part in ("950", "simt"):
            subjects, start = problem(part)
            outcome = fit_model(subjects, start, "short", pool.map, tell)
            left_out |= outcome.left_out
            figures += figure_rows(start, outcome)
    points = [Point(r.case.id, r.case.family, r.measured, r.predicted) for r in results]
    title = f"npuemu against an Ascend 950, {len(results)} cases: median error {score(results).median_error:.1%}"
    save_accuracy(points, PAGE.with_name("accuracy_950.png"), title)
    before, rest = PAGE.read_text(encoding="utf-8").split(BEGIN)
    with atomic_write(PAGE) as stream:
        stream.write(f"{before}{BEGIN}\n{text(results, left_out, figures)}\n{END}{rest.split(END)[1]}".encode())


if __name__ == "__main__":
    main()
