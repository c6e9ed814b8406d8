"""The threads of one block as they run together: which are active, and what they have done.

Translated functions call these methods for their control flow. A mask is True for every thread, False for none, or an
array that is neither.

A variable has one type, whichever paths the data sends threads along. So a path that may bear on a type runs even if no
thread takes it. That is a rehearsal: its mask is `NOBODY`, and it changes no value, costs nothing and cannot fail.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from npuemu.asc.ext.simt.values import Unknown, Value, is_typed, known, truth, varies
from npuemu.checks.findings import Marks, Severity
from npuemu.errors import Fault
from npuemu.isa.memory import Array
from npuemu.isa.simt import WARP
from npuemu.timing.simt_demand import Demand, Operation
from npuemu.trace.source import Site

if TYPE_CHECKING:
    from npuemu.asc.ext.simt.memory import BlockMemory
    from npuemu.asc.ext.simt.registers import Pressure
    from npuemu.asc.ext.simt.shared_ub import SharedUb
    from npuemu.engine.core import Core

Mask: TypeAlias = Any
Line: TypeAlias = tuple[str, int]
NOBODY: Mask = np.False_
_SIMPLE = Operation.SIMPLE


class Dim3(NamedTuple):
    """The size of a block or a grid, or a place in one. `x` runs fastest."""

    x: int
    y: int = 1
    z: int = 1

    @property
    def size(self) -> int:
        return self.x * self.y * self.z

    def place(self, flat: Any) -> tuple[Any, Any, Any]:
        return flat % self.x, flat // self.x % self.y, flat // (self.x * self.y)


class Branch:
    __slots__ = ("before", "rest", "survivors", "taken")

    before: Mask
    taken: Mask
    rest: Mask
    survivors: Mask


class Loop:
    __slots__ = ("before", "continued", "first_step", "is_untried", "rehearses")

    def __init__(self, before: Mask, first_step: int, rehearses: bool) -> None:
        self.before, self.first_step = before, first_step
        self.rehearses = self.is_untried = rehearses
        self.continued: Mask = False


class Threads:
    memory: "BlockMemory"
    ub: "SharedUb"
    pressure: "Pressure"
    counters: dict[object, object]
    """The type in which each `range` with both signed and unsigned bounds first counted in this launch."""

    def __init__(self, core: "Core", shape: Dim3, grid: Dim3, demand: Demand, line: Line) -> None:
        self.core, self.shape, self.grid, self.demand = core, shape, grid, demand
        self.count = shape.size
        self.mask: Mask = True
        self.line = line
        self.slots = 0
        """Simple instructions of the running statement that the demand has not been told of."""
        self.is_new = False
        """Whether the launch has not run this line before."""
        self.quotient: tuple[Value, Value, Mask, Value] = (None, None, None, None)
        """The operands, mask and result of the last division, which a compiler shares with a remainder."""
        self.depth = 0
        """Calls that have not returned."""
        self.rehearsing: set[object] = set()
        """The functions that a rehearsal has called, and that have not returned."""
        self.is_dependent = False
        """Whether the address that `ldca` or `ldcg` is about to be given may have been loaded from memory."""
        self._everyone = np.arange(self.count)
        self._lanes: tuple[Mask, Array] = (True, self._everyone)
        self._delegates: tuple[Mask, Array] = (None, self._everyone)
        self._steps = 0
        self._sites: dict[Line, int] = {}
        self._work = demand.work
        self._reports: dict[tuple[object, ...], list[Any]] = {}

    # Accounting and diagnostics.

    def at(self, line: Line) -> None:
        """A statement begins."""
        if self.mask is NOBODY:
            self.line, self.slots, self.is_new = line, 0, False
            return
        if self.slots:
            self._work.append((_SIMPLE, self.slots, self.mask))
            self.slots = 0
        self.line = line
        self.is_new = line not in self.pressure.held
        self._steps += 1

    def weigh(self, *variables: Value) -> None:
        self.pressure.weigh(self.line, *variables)

    def depends(self, pointer: Value, is_dependent: bool) -> Value:
        self.is_dependent = is_dependent
        return pointer

    def charge(self, operation: Operation, times: int = 1) -> None:
        if self.mask is not NOBODY:
            self._work.append((operation, times, self.mask))

    def become(self, mask: Mask) -> None:
        if mask is not self.mask:
            if self.slots:
                self.at(self.line)
            self.mask = mask

    def known(self, value: Value) -> Value:
        """The value, for control flow or an address. A rehearsal needs only its type."""
        return value.dtype.type(0) if type(value) is Unknown and self.mask is NOBODY else known(value)

    def lanes(self) -> Array:
        """The numbers of the active threads."""
        if self.mask is True:
            return self._everyone
        if self._lanes[0] is not self.mask:
            self._lanes = self.mask, np.flatnonzero(self.mask)
        return self._lanes[1]

    def delegates(self) -> Array:
        """The first active thread of each warp, and the last of all. They stand for a load that all threads share."""
        if self._delegates[0] is not self.mask:
            lanes = self.lanes()
            self._delegates = self.mask, np.append(lanes[np.diff(lanes // WARP, prepend=-1) > 0], lanes[-1])
        return self._delegates[1]

    def active(self, value: Value) -> Array:
        """The value of each active thread."""
        if type(value) is not np.ndarray:
            return np.full(len(self.lanes()), value)
        return value if self.mask is True else value[self.lanes()]

    def spread(self, values: Array) -> Array:
        """The inverse of `active`. Other threads get 0."""
        if self.mask is True:
            return values
        whole = np.zeros(self.count, values.dtype)
        whole[self.lanes()] = values
        return whole

    def culprit(self, wrong: Value) -> int | None:
        """The first active thread for which a condition holds."""
        if self.mask is NOBODY:
            return None
        if type(wrong) is not np.ndarray:
            return int(self.lanes()[0]) if wrong else None
        wrong = wrong if self.mask is True else wrong & self.mask
        return int(wrong.argmax()) if np.count_nonzero(wrong) else None

    def name(self, thread: int) -> str:
        place = self.shape.place(int(thread))
        which = place[0] if self.shape.x == self.count else place[: 2 if self.shape.z == 1 else 3]
        return f"thread {which}"

    def who(self, thread: int) -> str:
        return f"{self.name(thread)} of block {self.core.run.block}"

    def site(self) -> int:
        if self.line not in self._sites:
            self._sites[self.line] = self.core.simulation.kernel.sites.number(Site(*self.line))
        return self._sites[self.line]

    def report(self, severity: Severity, code: str, message: str, fix: str, marks: Marks = ()) -> None:
        marks = marks or [(self.site(), "")]
        self._reports.setdefault((code, *(site for site, _ in marks)), [severity, code, message, fix, marks, 0])[
            -1
        ] += 1

    def publish(self) -> None:
        """Hand on the findings, once it is clear that this run of the block is the last."""
        for severity, code, message, fix, marks, count in self._reports.values():
            self.core.simulation.findings.report(severity, code, message, fix, marks, self.core.run, count=count)

    # Branches.

    def fork(self, condition: Value, rehearses: bool = False) -> Branch:
        """Open a run-time branch, on its first side. With `rehearses`, a side that no thread takes is rehearsed."""
        branch = Branch()
        branch.before = mask = self.mask
        if mask is NOBODY:
            branch.taken = branch.rest = NOBODY
            return branch
        self.slots += is_typed(condition)
        taken, empty = self._where(condition), NOBODY if rehearses else False
        branch.taken = empty if taken is False else taken
        branch.rest = mask if taken is False else empty if taken is mask else taken ^ mask
        self.become(branch.taken)
        return branch

    def other(self, branch: Branch) -> bool:
        """Go to the second side, and say whether it runs."""
        branch.survivors = self.mask
        self.become(branch.rest)
        return branch.rest is not False

    def join(self, branch: Branch) -> None:
        if branch.survivors is branch.taken and self.mask is branch.rest:
            self.become(branch.before)
        else:
            self.become(self.union(branch.survivors, self.mask))

    def _where(self, condition: Value) -> Mask:
        """The active threads for which a condition holds. If that is all of them, the mask itself."""
        mask, condition = self.mask, known(truth(condition))
        if type(condition) is not np.ndarray:
            return mask if condition else False
        if mask is not True:
            condition = condition & mask
        if not (count := np.count_nonzero(condition)):
            return False
        return mask if count == (self.count if mask is True else np.count_nonzero(mask)) else condition

    def union(self, first: Mask, second: Mask) -> Mask:
        if first is False or second is False:
            return second if first is False else first
        if first is NOBODY or second is NOBODY:
            return second if first is NOBODY else first
        either = first | second
        return True if either is True or np.count_nonzero(either) == self.count else either

    # Loops.

    def enter(self, rehearses: bool) -> Loop:
        """With `rehearses`, a pass and what follows the loop are rehearsed if no thread gets to them."""
        return Loop(self.mask, self._steps, rehearses or self.mask is NOBODY)

    def persists(self, loop: Loop, condition: Value) -> bool:
        """`stays`, for a loop that may never end."""
        most = self.core.simulation.max_steps
        if (self._steps - loop.first_step) * self.demand.warps > most and self.mask is not NOBODY:
            raise Fault(
                "step-limit",
                f"{self.who(self.lanes()[0])} is still in this loop after {most} steps, "
                "of which a statement takes one for each warp",
                "check that the loop ends for every thread, and that no thread waits for another; "
                "if it does end, write it with `range` or raise max_steps",
            )
        return self.stays(loop, condition)

    def stays(self, loop: Loop, condition: Value) -> bool:
        """Begin a pass with the threads for which the loop's condition holds."""
        is_untried, loop.is_untried = loop.is_untried, False
        if self.mask is not NOBODY:
            self.slots += 1
            self.demand.begin_pass(self.mask)
            self.become(self._where(condition))
            if self.mask is not False:
                return True
        if is_untried and (varies(condition) or condition):
            self.become(NOBODY)
            return True
        return False

    def unrolled(self, items: Any) -> Iterator[Any]:
        line = self.line
        for item in items:
            self.at(line)
            yield item

    def skip(self, loop: Loop) -> None:
        """`continue`."""
        loop.continued = self.union(loop.continued, self.mask)
        self.become(False)

    def rejoin(self, loop: Loop) -> bool:
        """End a pass, and say whether any thread is still in the loop."""
        if loop.continued is not False:
            self.become(self.union(loop.continued, self.mask))
            loop.continued = False
        return self.mask is not False

    def leave(self, loop: Loop, returned: Mask = False) -> None:
        if returned is False:
            self.become(loop.before)
        else:
            rest = np.logical_not(returned) & loop.before
            empty = NOBODY if loop.rehearses or self.mask is NOBODY else False
            self.become(rest if np.count_nonzero(rest) else empty)

    # Variables that some path reads before it assigns them.

    def assigned(self, value: Value, holders: Mask, name: str) -> Value:
        if holders is not True and (thread := self.culprit(np.logical_not(holders))) is not None:
            raise Fault(
                "bad-value", f"{self.who(thread)} reads `{name}` before it has a value", "assign it on every path"
            )
        return value
