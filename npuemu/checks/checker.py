"""The checks that listen to a launch, and the order in which they have their say."""

from collections.abc import Callable, Mapping

from npuemu.checks.arrays import Arrays
from npuemu.checks.findings import Findings
from npuemu.checks.order import Order, Signals
from npuemu.checks.race_reports import RaceReports
from npuemu.checks.races import Races
from npuemu.checks.scalar_cache import ScalarCaches
from npuemu.checks.scene import Scene
from npuemu.checks.unwritten import Unwritten
from npuemu.checks.waste import Waste
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import GlobalMemory

_NEVER_COPY_IN_GM = (Pipe.MTE1, Pipe.M, Pipe.V)
_EXPLAIN_UNWRITTEN = {"race", "rounded-down", "wrong-core", "use-after-free", "overlap"}
"""After one of these, unwritten bytes are most likely its consequence."""


class Checker:
    """If `frugal`, it spends time to save memory. It must be closed."""

    def __init__(self, findings: Findings, need_values: Callable[[], None], effects_land: bool, frugal: bool) -> None:
        self._findings = findings
        self._arrays = arrays = Arrays(effects_land, frugal)
        self._signals = Signals()
        self._race_reports = RaceReports(findings, need_values)
        self._races = Races(self._race_reports, arrays)
        self.waste = Waste(findings)
        caches = ScalarCaches(findings, arrays.stores)
        on_chip, anywhere = (
            (self._races.inspect, self.waste.inspect),
            (self._races.inspect, caches.inspect, self.waste.inspect),
        )
        self._inspections = [on_chip if pipe in _NEVER_COPY_IN_GM else anywhere for pipe in Pipe]
        self._orders: dict[Scene, Order] = {}
        self.unwritten = Unwritten(findings)
        self.has_left_a_buffer = False
        """An overrun on chip explains unwritten bytes too. One in GM does not."""

    def watch(self, scene: Scene) -> Callable[[Instruction], object]:
        """A function to be told of each instruction of a core as it is issued."""
        order = self._orders[scene] = Order(scene, self._inspections, self._signals)
        return order.issued

    def resolved(self, scene: Scene) -> None:
        """A function of this core has run, so its footprints are exact."""
        self._orders[scene].resume()

    def core_ended(self, scene: Scene) -> None:
        order = self._orders.pop(scene)
        self._races.core_ended(order)
        self.waste.core_ended(order)

    def block_ended(self, block: int) -> None:
        """A core can write to the memories of the others in its block, so they are followed until all have ended."""
        self._races.block_ended(block)
        self.unwritten.block_ended(block)

    def conclude(self, arguments: Mapping[str, GlobalMemory], definition: int) -> None:
        """Report what had to wait for the end. A finding that follows from another is left out."""
        findings = self._findings
        self._race_reports.report()
        if not (findings.codes() & _EXPLAIN_UNWRITTEN or self.has_left_a_buffer):
            self.unwritten.report()
        if not findings.codes() - {"portability", "values-needed"}:
            self.waste.report(arguments, definition)

    def close(self) -> None:
        self._arrays.close()
