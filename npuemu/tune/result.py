"""What a sweep returns, and the files that it can be saved as."""

import csv
import io
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from npuemu.errors import UsageError
from npuemu.files import atomic_write
from npuemu.tune.ranking import Ranking
from npuemu.tune.table import caveats, print_ranking, ranks
from npuemu.tune.trial import Tiling, Trial, spelled

FORMAT = 1


@dataclass(frozen=True, repr=False)
class Sweep:
    rankings: list[Ranking]
    """One for each shape, in the order given."""
    knobs: list[str]
    ran: int
    """Trials that were run now. A leader has two: one timed, and one with values."""
    reused: int
    """Trials that were read from the results file."""
    notes: list[str]

    @property
    def best(self) -> Tiling:
        """The winning knobs of a sweep of one shape. Raises UsageError if no tiling passed."""
        if len(self.rankings) > 1:
            raise UsageError("each shape has a winner of its own: use `rankings[i].best.tiling`")
        if winner := self.rankings[0].best:
            return dict(winner.tiling)
        first = self.rankings[0].rejected[0]
        raise UsageError(f"every tiling was rejected; {spelled(first.tiling) or 'the default'}: {first.reason}")

    def print(self, top: int = 10, file: IO[str] | None = None) -> None:
        """For each shape: the fastest `top` tilings, the rejections by reason, and the winner with its gain."""
        from npuemu.report.terminal import Terminal

        terminal = Terminal(file)
        for ranking in self.rankings:
            print_ranking(terminal, ranking, self.knobs, top)
            terminal.print()
        terminal.print(f"trials: {self.ran:,} run" + (f", {self.reused:,} reused" if self.reused else ""))
        for note in self.notes:
            terminal.print(f"note: {note}")

    def __str__(self) -> str:
        self.print(file=(text := io.StringIO()))
        return text.getvalue().rstrip()

    __repr__ = __str__

    def save_json(self, path: str | os.PathLike[str]) -> None:
        """Write each shape's winner."""
        document = {"format": FORMAT, "winners": list(map(_winner, self.rankings))}
        with atomic_write(path) as stream:
            stream.write(json.dumps(document, indent=2).encode() + b"\n")

    def save_csv(self, path: str | os.PathLike[str]) -> None:
        """Write a row for every tiling of every shape, fastest first and then the rejected ones."""
        memories = sorted({name for ranking in self.rankings for trial in ranking.trials for name in trial.memories})
        last = ["status", "verified", "is_default", "duration_us", "cycles", "launches"]
        last += [*(f"{name.lower()}_bytes" for name in memories), "reason"]
        knobs = [f"knob_{name}" if name in ("shape", "rank", *last) else name for name in self.knobs]
        rows: list[list[Any]] = [["shape", "rank", *knobs, *last]]
        for ranking in self.rankings:
            places = [*ranks(ranking.ranked), *[None] * len(ranking.rejected)]
            for trial, place in zip([*ranking.ranked, *ranking.rejected], places, strict=True):
                times = [round(trial.duration_us, 4), trial.cycles, trial.launches] if trial.ok else [None] * 3
                used = [trial.memories[name][0] if trial.ok and name in trial.memories else None for name in memories]
                verdict = [trial.status, trial.verified, trial is ranking.default]
                values = map(trial.tiling.get, self.knobs)
                rows.append([ranking.shape, place, *values, *verdict, *times, *used, trial.reason])
        text = io.StringIO()
        csv.writer(text).writerows([_cell(value) for value in row] for row in rows)
        with atomic_write(path) as stream:
            stream.write(text.getvalue().encode(errors="backslashreplace"))

    def save_plots(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Draw heat-maps.png and buffers.png; with several shapes, heat-maps-1.png and so on. Returns the paths."""
        from npuemu.tune.plots import save_buffers, save_heat_maps

        paths = []
        for number, ranking in enumerate(self.rankings, 1):
            for name, draw in (("heat-maps", save_heat_maps), ("buffers", save_buffers)) if ranking.best else ():
                paths.append(Path(folder, f"{name}-{number}.png" if len(self.rankings) > 1 else f"{name}.png"))
                draw(ranking, self.knobs, paths[-1])
        return paths


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    if value is None or isinstance(value, int | float):
        return value
    text = spelled(value)
    return f"'{text}" if re.match(r"\s*[=+\-@]|[\t\r]", text) else text


def _winner(ranking: Ranking) -> dict[str, Any]:
    best, default = ranking.best, ranking.default
    return {
        "shape": ranking.shape,
        "tiling": best.tiling if best else None,
        "chip": best.chip if best else None,
        "duration_us": best.duration_us if best else None,
        "cycles": best.cycles if best else None,
        "default": _brief(default) if default else None,
        "gain": ranking.gain,
        "tie_margin": best.margin if best else None,
        "ties": list(map(_brief, ranking.ties)),
        "judged_by": ranking.judge,
        "caveats": caveats(ranking),
    }


def _brief(trial: Trial) -> dict[str, Any]:
    time = trial.duration_us if trial.ok else None
    return {"tiling": trial.tiling, "status": trial.status, "verified": trial.verified, "duration_us": time}
