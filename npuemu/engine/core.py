"""One core running one block. Its scalar unit is a greenlet that runs ahead of the pipes on its own clock."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from greenlet import greenlet
from simpy import Event, Timeout

from npuemu.checks.deadlock import Standstill
from npuemu.checks.scene import Scene
from npuemu.engine.landings import Landings
from npuemu.engine.pipe import SETTLING, FlagState, PipeUnit
from npuemu.isa.hardware import PIPES, Pipe, Space
from npuemu.isa.instruction import Await, CoreKey, Flag, Instruction, Kind
from npuemu.isa.memory import Memory
from npuemu.isa.scalar import ScalarWork
from npuemu.timing.scalar import ScalarCosts
from npuemu.trace.record import CoreRun

if TYPE_CHECKING:
    from npuemu.engine.simulation import Simulation

_S = Pipe.S
_EVERY_PIPE = tuple(Pipe)
_RUN_AHEAD = 256
"""Instructions that the scalar unit may issue before it lets SimPy catch up, which bounds pending events."""


@dataclass
class Place:
    """What a physical core keeps from one block to the next."""

    memories: dict[Space, Memory]
    left_behind: dict[str, Any]
    """The front end's notes on registers. These outlast the launch."""


class Core:
    """A kernel body drives its core through `issue`, and by adding the time of scalar work to `clock`."""

    # With over 30 attributes and no slots, CPython would look each up in a dict.
    __slots__ = (
        "_body", "_held_at", "_hub", "_omits", "_ready", "_scalar", "_scalar_costs", "_units", "_waited", "announce",
        "apply", "arithmetic_cycles", "clock", "costs", "count", "env", "finished", "flag_cycles", "flags", "inputs",
        "inspect", "issue_cycles", "key", "landings", "left_behind", "memories", "pipes", "run", "runs_effects",
        "scene", "shared", "simulation", "spinning_at", "sub_block", "values",
    )  # fmt: skip

    def __init__(
        self, simulation: "Simulation", run: CoreRun, sub_block: int, place: Place, landings: Landings
    ) -> None:
        chip = simulation.chip
        self.landings = landings
        self.simulation = simulation
        self.run = run
        self.sub_block = sub_block
        self.key = CoreKey(run.kind, run.block, sub_block)
        self.memories = place.memories
        self.left_behind = place.left_behind
        self.scene = Scene(run)
        self.count = 0
        """Instructions issued so far."""
        self.spinning_at: int | None = None
        """If the body is in a loop that only another core's store can end, the launch's stores at that time."""
        self.clock = run.start
        self.finished = Event(simulation.env)

        self.env = simulation.env
        self.costs = simulation.costs
        self.inputs = simulation.inputs
        self.shared = simulation.shared
        self.values = simulation.values
        self.runs_effects = simulation.values.runs_effects
        self.announce = simulation.announcer(run)
        self.inspect = simulation.checker.watch(self.scene) if simulation.checker else None
        self.apply = simulation.effects(self.scene)
        self.issue_cycles = chip.issue_cycles
        self.flag_cycles = chip.flag_cycles
        self.arithmetic_cycles = chip.arithmetic_cycles

        self.flags: defaultdict[Flag, FlagState] = defaultdict(FlagState)
        self._scalar = PipeUnit(self, _S, 0, run.start)
        self.pipes = {
            pipe: PipeUnit(self, pipe, chip.queue_depth[pipe.name.lower()], run.start) for pipe in PIPES[run.kind][1:]
        }
        self._units = [self.pipes.get(pipe) for pipe in _EVERY_PIPE]
        self._scalar_costs = ScalarCosts(chip)
        self._omits = simulation.omits
        self._waited = 0.0
        self._ready: Callable[[], object] | None = None
        self._held_at: Instruction | None = None
        self._body = greenlet(self._main)
        self._hub = greenlet.getcurrent()
        self.at(run.start, self._resume)

    # What the kernel body calls, in the core's greenlet.

    def issue(self, instruction: Instruction) -> None:
        """Hand an instruction to its pipe. One for the scalar pipe has run by the time this returns."""
        if self._omits is not None and self._omits(instruction):
            return
        self.clock = clock = self.clock + self.issue_cycles
        pipe = self._units[instruction.pipe]
        if pipe is None:
            self._run_scalar(instruction)
        else:
            if not pipe.vacancies:
                self._ready, self._held_at = pipe.has_room, instruction
                self._hub.switch()
                self._ready = self._held_at = None
            vacant = pipe.vacancies.popleft()
            if vacant > clock:
                instruction.stalled = stalled = vacant - clock
                self._waited += stalled
                self.clock = clock = vacant
            instruction.issued = clock
            if self.inspect is not None:
                self.inspect(instruction)
            pipe.queue.append(instruction)
            if not pipe.held:
                pipe.advance()
        self.count = count = self.count + 1
        if not count % _RUN_AHEAD:
            self.simulation.tick()
            self.catch_up()

    def catch_up(self) -> None:
        """Let everything on the chip happen that is due before the scalar unit's clock."""
        self.at(self.clock, self._resume)
        self._hub.switch()

    def _run_scalar(self, instruction: Instruction) -> None:
        instruction.issued = instruction.start = self.clock
        if isinstance(instruction, ScalarWork):
            self.catch_up()
        elif isinstance(instruction, Await):
            self._await(instruction)
        if self.inspect:
            self.inspect(instruction)
        if isinstance(instruction, ScalarWork):
            self._take_effect(instruction)
            self.clock += self._scalar_costs.of(instruction)
        elif instruction.kind is Kind.BARRIER:
            self._drain(instruction)
        elif not isinstance(instruction, Await):
            scalar = self._scalar
            scalar.queue.append(instruction)
            scalar.advance()
            if scalar.queue:
                self._wait_until(lambda: not scalar.queue, instruction)
            self._stall(instruction.end)
            return
        instruction.end = self.clock
        self.announce(instruction)

    def _await(self, wait: Await) -> None:
        self.catch_up()
        counter = self.simulation.crossbar.counters[self.key, wait.counter]
        self._wait_until(counter.__len__, wait)
        wait.signals = counter.popleft()
        wait.cause = max(wait.signals, key=lambda signal: signal.end)
        self._stall(wait.cause.end + self.simulation.chip.cross_core_cycles)

    def _drain(self, barrier: Instruction | None) -> None:
        pipes = self.pipes.values()
        self._wait_until(lambda: not any(pipe.queue for pipe in pipes), barrier)
        self._stall(max(max(pipe.done, pipe.free) for pipe in pipes))

    def _wait_until(self, ready: Callable[[], object], instruction: Instruction | None) -> None:
        if not ready():
            self._ready, self._held_at = ready, instruction
            self._hub.switch()
            self._ready = self._held_at = None

    def _stall(self, until: float) -> None:
        if until > self.clock:
            self._waited += until - self.clock
            self.clock = until

    def _main(self) -> None:
        self.simulation.kernel.run_on(self)
        self._drain(None)
        self.at(self.clock + SETTLING, self._resume)
        self._hub.switch()
        self.close()
        if self.simulation.checker:
            self.simulation.checker.core_ended(self.scene)
        self.scene.release()
        self.finished.succeed()

    # What the pipes and the simulation call.

    def at(self, time: float, callback: Callable[[Any], None], value: object = None) -> None:
        delay = time - self.env.now
        Timeout(self.env, delay if delay > 0 else 0, value).callbacks.append(callback)

    def resolve(self, function: Instruction) -> tuple[float, float]:
        """Run a function that its pipe has reached, and show the checks the footprints that it turned out to have."""
        simulation = self.simulation
        assert function.resolve is not None
        self.landings.settle(self.env.now)
        self.inputs.expose(function)
        try:
            cost = function.resolve()
        except BaseException:
            simulation.culprit = simulation.culprit or (self.scene, function.site, function.passes)
            raise
        function.resolve = None
        if simulation.checker:
            simulation.checker.resolved(self.scene)
        return cost

    def _take_effect(self, work: Instruction) -> None:
        if work.writes:
            self.inputs.expose(work)
        self.apply(work)
        work.landed = True
        for tell in work.on_landing:
            tell()

    def is_still(self) -> bool:
        """Whether this core can change nothing unless another does first."""
        spinning = self.spinning_at == self.simulation.stores
        if not (spinning or (self._ready and not self._ready())):
            return False
        return all(
            (spinning and name is Pipe.MTE2) or (pipe.done <= self.env.now and not pipe.is_due)
            for name, pipe in self.pipes.items()
        )

    def resume_if_ready(self) -> None:
        if self._ready is not None and self._ready():
            self._body.switch()

    def _resume(self, _: Event) -> None:
        self.landings.settle(max(self.clock, self.env.now))
        self._body.switch()

    def close(self) -> None:
        """Complete the record of this run, whether or not the body has ended."""
        run, pipes = self.run, self.pipes.values()
        run.end = max(self.clock, *(max(pipe.done, pipe.free) for pipe in pipes))
        run.busy = {_S: self.clock - run.start - self._waited} | {pipe.pipe: pipe.busy for pipe in pipes}

    def abandon(self) -> None:
        """Unwind a body that will never be resumed."""
        if self._body:
            self._body.throw()

    @property
    def held_at(self) -> Instruction | None:
        """The instruction at which the scalar unit is held, if it is."""
        return self._held_at

    def standstill(self) -> Standstill:
        queues = {_S: [self._held_at] if self._held_at else []}
        queues |= {name: list(pipe.queue) for name, pipe in self.pipes.items()}
        sets = {flag: state.sets for flag, state in self.flags.items()}
        return Standstill(self.run, queues, sets, [up for state in self.flags.values() for up in state.raised])
