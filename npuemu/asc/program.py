"""The language's view of one core as it runs a kernel body. Every call of the kernel API goes through here."""

import sys
from collections import defaultdict
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType
from typing import TYPE_CHECKING, Any, TypeVar

from npuemu.asc.autosync import automatic_sync
from npuemu.asc.bounds import report_overrun, report_use_after_free
from npuemu.asc.registers import Registers
from npuemu.checks.findings import Marks, Severity
from npuemu.checks.scene import in_pass
from npuemu.engine.core import Core
from npuemu.errors import UsageError
from npuemu.isa.hardware import CoreKind, Pipe, Space
from npuemu.isa.instruction import Flag, Instruction
from npuemu.isa.memory import Tensor
from npuemu.isa.span import Span
from npuemu.trace.record import Buffer

if TYPE_CHECKING:
    from npuemu.asc.compiled import Compiled
    from npuemu.asc.launching import Launching
    from npuemu.asc.pipe import TPipe

T = TypeVar("T")
_S = Pipe.S
_POLL = 4096
"""In a polling loop, a load of up to this many bytes is a poll, and a longer one is data."""


@dataclass(slots=True)
class Tally:
    """For one flag, the sets issued less the waits issued, and the site of the last set."""

    unmatched: int = 0
    site: int = -1


class Program:
    """Holds what the compiled kernel would keep in registers and globals, and issues its instructions."""

    def __init__(self, core: Core, kernel: "Launching", function: "Compiled") -> None:
        self.core = core
        self.kind = core.run.kind
        self.chip = core.simulation.chip
        self.kernel = kernel
        self.function = function
        """The jit function that is running, and below it its frame, once that has been looked for."""
        self.frame: FrameType | None = None
        self.calls: tuple[int, ...] = ()
        """The sites of the calls that led from the kernel to that function."""
        self.registers = Registers()
        self.pipe: TPipe | None = None
        self.buffers = core.scene.buffers
        self.unrolled: tuple[int, ...] = ()
        """The passes of the enclosing static_range loops."""
        self.polling = 0
        """How many of the enclosing loops wait for a value in memory."""
        self.has_copied_out = False
        """Whether the innermost such loop has copied to GM. Then it is at work, and its loads are data."""
        self.changes = 0
        """Instructions so far that could change what such a loop sees."""
        self.leaked_at: set[int] = set()
        self._interrupted: tuple[int, tuple[int, ...]] = (-1, ())
        self.tallies: defaultdict[Flag, Tally] = defaultdict(Tally)
        self.auto_sync = automatic_sync(self)
        core.scene.auto_sync = self.auto_sync is not None
        core.scene.inserts_sync = kernel.inserts_sync
        core.scene.orders_vector_work = bool(self.chip.register_vector)
        core.scene.site, core.scene.variable = self.site, self._variable
        self.operand_origin = 0
        self.has_unknown_operand = False
        self.at_exit: list[Callable[[], None]] = []
        """What libraries do once the body has returned, last first."""
        self._pinned = -1
        self._states: dict[type, Any] = {}

    def state(self, kind: type[T]) -> T:
        """This core's one instance of `kind`: registers or bookkeeping that a family of calls keeps."""
        if kind not in self._states:
            self._states[kind] = kind()
        return self._states[kind]  # type: ignore[no-any-return]

    def site(self) -> int:
        """The call in the user's source that is running."""
        frame = self.frame
        if frame is None:
            frame = sys._getframe(1)
            while frame and frame.f_code is not self.function.code:
                frame = frame.f_back
            if frame is None:
                return self._pinned if self._pinned >= 0 else self.function.definition
            self.frame = frame
        return self.function.sites[frame.f_lasti]

    def pin(self, site: int) -> None:
        """Attribute what is issued after the body has returned to `site`."""
        self.frame, self._pinned = None, site

    def issue(self, work: Instruction) -> None:
        """Check that an instruction stays within its tensors, order it as the compiler would, and issue it."""
        self.admit(work)
        if self.has_unknown_operand or self.operand_origin:
            self.send(work)
            return
        if self.auto_sync is not None:
            self.auto_sync.order(work)
        self.core.issue(work)

    def admit(self, work: Instruction) -> None:
        work.site = self.site()
        work.passes = self.core.scene.passes
        work.calls = self.calls
        for span in work.reads:
            tensor = span.tensor
            if span.end > tensor.limit or span.start < 0:
                report_overrun(self, work, span, "reads")
            if (slot := tensor.slot) is not None and slot.freed_at >= 0:
                report_use_after_free(self, work, span, "reads")
        for span in (writes := work.writes):
            tensor = span.tensor
            if span.end > tensor.limit or span.start < 0:
                report_overrun(self, work, span, "writes")
            if span.memory.is_global:
                self._store(work, span)
            elif (slot := tensor.slot) is not None and slot.freed_at >= 0:
                report_use_after_free(self, work, span, "writes")
        if self.polling and work.reads:
            is_small_load = work.pipe is Pipe.MTE2 and work.nbytes <= _POLL
            work.polls = work.pipe is Pipe.S or (is_small_load and not self.has_copied_out)
            if work.polls:
                return
        if writes:
            self.changes += 1

    def _store(self, work: Instruction, span: Span) -> None:
        if not span.memory.writable:
            raise UsageError(f"`{work.name}` stores to `{span.memory.name}`, which is a read-only array")
        self.core.simulation.stores += 1
        self.has_copied_out |= work.pipe is not _S
        if work.atomic:
            self.registers.atomic_stores[work.site] = span.memory.name

    def send(self, work: Instruction) -> None:
        if self.has_unknown_operand or self.operand_origin:
            work.has_unknown_operand, self.has_unknown_operand = self.has_unknown_operand, False
            work.operand_origin, self.operand_origin = self.operand_origin, 0
        if self.auto_sync is not None:
            self.auto_sync.order(work)
        self.core.issue(work)

    def steer(self, origin: int) -> None:
        """Control or an address is about to depend on a value that was computed from unwritten bytes."""
        if checker := self.core.simulation.checker:
            checker.unwritten.steers(self.core.scene, origin, self.site())

    def leave_loop(self, outer: tuple[int, ...], early: bool) -> None:
        """An exception unwinds the loops before it is reported, so the innermost one leaves a note."""
        if early and self._interrupted[0] != self.core.count:
            self._interrupted = self.core.count, self.core.scene.passes
        self.core.scene.passes = outer

    def passes_at_failure(self) -> tuple[int, ...]:
        return self._interrupted[1] if self._interrupted[0] == self.core.count else self.core.scene.passes

    def _variable(self, span: Span) -> str | None:
        """Of the variables that hold the span's tensor or one that it is a view of, the running line's first."""
        if self.frame is None:
            return None
        line = self.kernel.sites[self.site()].names()
        holders = [
            (name not in line, span.start - value.address, name)
            for name, value in self.frame.f_locals.items()
            if isinstance(value, Tensor)
            and getattr(value, "memory", None) is span.memory
            and value.address <= span.tensor.address < value.limit == span.tensor.limit
        ]
        return min(holders)[2] if holders else None

    def skips(self, call: str, kind: CoreKind | None) -> bool:
        """Whether `call` belongs to the other kind of core. A chip skips such calls, and mixed kernels rely on it."""
        if kind is self.kind:
            return False
        if kind is None:
            self.warn("wrong-core", f"`{call}` is skipped, because no core of this chip has it", "remove it")
        elif not getattr(self.kernel.mix, kind):
            kernel_type = "AIC_ONLY" if kind is CoreKind.CUBE else "AIV_ONLY"
            self.warn(
                "wrong-core",
                f"`{call}` is skipped, because it needs a {kind} core and this launch has none",
                f"give @asc.jit kernel_type=config.KernelType.{kernel_type}, or a MIX_AIC type for both kinds",
            )
        return True

    def place(self, space: Space, address: int, size: int, copies: int, name: str) -> None:
        """Record a buffer, for the summary and for diagnostics."""
        buffer = self.buffers[space, address] = Buffer(space, address, size, copies, name, self.site())
        if self.core.memories[space].core_kind is self.kind:
            self.core.simulation.recorder.buffers[buffer] = None

    def name_of(self, position: int, keyword: str) -> str:
        """What the running call's source calls one of its arguments. Position -1 is the receiver."""
        return self.kernel.sites[self.site()].argument(position, keyword) or keyword

    def warn(
        self,
        code: str,
        message: str,
        fix: str,
        marks: Marks = (),
        severity: Severity = "warning",
    ) -> None:
        marks = marks or [(self.site(), "" if severity == "note" else in_pass(self.core.scene.passes, ""))]
        self.core.simulation.findings.report(severity, code, message, fix, marks, self.core.run)


class BodyEnded(BaseException):
    """Raised by a library call after which this core runs no more of the kernel."""


class _Host:
    """Stands in for a Program outside kernels, where runtime scalars still work but nothing else does."""

    clock = arithmetic_cycles = 0.0

    @property
    def core(self) -> "_Host":
        return self

    def steer(self, origin: int) -> None:
        """The launch is over, so there is nothing to report to."""

    def warn(self, code: str, message: str, fix: str) -> None:
        raise UsageError(f"{message}; {fix}")

    def __getattr__(self, _: str) -> Any:
        raise UsageError("this call works only inside a kernel; launch one with kernel[blocks](...)")


HOST: Any = _Host()
running: ContextVar[Program] = ContextVar("program", default=HOST)
"""Each core's greenlet has its own value."""
