"""One piece of advice."""

from dataclasses import dataclass

from npuemu.checks.findings import Finding, Location


@dataclass(frozen=True)
class Advice:
    """What limits a launch, or one thing to try. The first line of `message` stands alone; `str` gives it all."""

    kind: str
    """One of "bound", "needless-sync", "single-buffer", "short-bursts", "misaligned-bursts", "bank-conflict",
    "idle-cores" and "uneven-cores"; or "skipped" for a statement of what was not looked at."""
    message: str
    fix: str = ""
    locations: tuple[Location, ...] = ()
    saving: int | None = None
    """Cycles by which the launch was shorter when it was simulated again with the change, or a stand-in; else None."""

    def __str__(self) -> str:
        as_finding = Finding(self.kind, "note", self.message, self.fix, locations=self.locations)
        return "advice" + str(as_finding).removeprefix("note")
