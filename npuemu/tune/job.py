"""What a worker needs to turn a task into a trial."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from npuemu.errors import UsageError
from npuemu.isa.memory import Array
from npuemu.tune.running import Conditions, Run, described, run, seeded
from npuemu.tune.trial import OK, Task, Tiling, Trial, identity, outcome
from npuemu.tune.values import arrays, mismatch, objection

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


@dataclass
class Job:
    function: Callable[..., Any]
    inputs: Any
    reference: Callable[..., Any] | None
    check: Callable[..., Any] | None
    tolerance: float | None
    conditions: Conditions
    _latest: dict[str, Arguments] = field(default_factory=dict)

    @property
    def has_judge(self) -> bool:
        return bool(self.reference or self.check)

    def run(self, task: Task) -> Trial:
        """Raises UsageError for a fault that is the sweep's and not the tiling's."""
        arguments = self._arguments(task.shape)
        if not task.with_values:
            timed = run(call := self._call(arguments, task.tiling), self.conditions, with_values=False)
            if timed.may_have_needed_values():
                timed = run(call, self.conditions, with_values=True)
                timed.undo()
            return outcome(task, *timed.verdict(), **timed.figures())

        expected = self._expected(task, arguments)
        # The function gets the originals: copies of views would lie elsewhere in GM, and take another time.
        call, arguments = self._call(arguments, task.tiling), copy.deepcopy(arguments)
        tried = run(call, self.conditions, with_values=True)
        status, reason = tried.verdict()
        if status == OK:
            if expected is None and not self.has_judge:
                expected = self._outputs(tried)
            reason = self._wrong(tried, expected, arguments)
            if not reason and (left_out := tried.left_out(even_if_filled=not self.has_judge)):
                tried.undo()
                again = run(call, self.conditions, True, left_out)
                if again.error or self._wrong(again, expected, arguments):
                    names = ", ".join(dict.fromkeys(f"`{name}`" for _, name in left_out))
                    reason = f"partial-output: nothing stores to some of {names}, which keeps whatever it held before"
            status = "wrong values" if reason else OK
        return outcome(task, status, reason, **tried.figures())

    def _arguments(self, shape: Any) -> Arguments:
        if (key := identity(shape)) not in self._latest:
            made = self.inputs
            arguments: Arguments = ((), shape) if isinstance(shape, dict) else (() if shape is None else (shape,), {})
            if callable(made):
                made = _asked("`inputs`", partial(made, *arguments[0], **arguments[1]))
            if isinstance(made, Mapping):
                arguments = (), dict(made)
            elif self.inputs is not None:
                arguments = tuple(made) if isinstance(made, tuple | list) else (made,), {}
            self._latest = {key: arguments}
        return self._latest[key]

    def _call(self, arguments: Arguments, tiling: Tiling) -> Callable[[], Any]:
        return partial(self.function, *arguments[0], **arguments[1], **tiling)

    def _expected(self, task: Task, arguments: Arguments) -> list[Array] | None:
        positional, named = copy.deepcopy(arguments)
        if self.reference:
            if expected := arrays(_asked("the reference", partial(self.reference, *positional, **named))):
                return expected
            raise UsageError("the reference returned no array")
        if task.against is None:
            return None
        standard = run(self._call((positional, named), task.against), self.conditions, with_values=True)
        outputs = self._outputs(standard)
        standard.undo()
        return outputs

    def _outputs(self, tried: Run) -> list[Array]:
        if not (outputs := [] if tried.returned_its_time() else arrays(tried.result)) and self.reference:
            raise UsageError("the function returned no array to compare with the reference; return its output")
        return outputs or tried.last_arrays()

    def _wrong(self, tried: Run, expected: list[Array] | None, arguments: Arguments) -> str:
        if expected is not None and (problem := mismatch(self._outputs(tried), expected, self.tolerance)):
            return problem
        if not self.check:
            return ""
        try:
            verdict = seeded(partial(self.check, tried.result, *arguments[0], **arguments[1]))
        except Exception as error:
            return described(error)
        return objection(verdict)


def _asked(what: str, call: Callable[[], Any]) -> Any:
    try:
        return seeded(call)
    except Exception as error:
        raise UsageError(f"{what} failed: {described(error)}") from None
