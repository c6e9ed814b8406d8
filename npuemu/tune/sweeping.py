"""`sweep`: checking what was asked for, and keeping a pool busy with it."""

import inspect
import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import closing
from importlib import import_module
from typing import Any, Literal

from npuemu.checks.codes import CODES
from npuemu.chips import Chip, load_chip, with_figures
from npuemu.engine.device import MAX_STEPS, Overrides, current_device, current_overrides
from npuemu.errors import UsageError
from npuemu.report.wording import counted
from npuemu.tune import search as searches
from npuemu.tune.contest import Contest, contest
from npuemu.tune.fingerprint import Fingerprint
from npuemu.tune.job import Job
from npuemu.tune.processes import Processes, local_cores
from npuemu.tune.progress import Bar
from npuemu.tune.ranking import Ranking
from npuemu.tune.result import Sweep
from npuemu.tune.running import Conditions
from npuemu.tune.space import Space, knob_values
from npuemu.tune.store import Store
from npuemu.tune.trial import Pool, Task, Tiling, Trial, identity, plain

Constraint = str | Callable[..., Any]

MAX_WORKERS = 512


def sweep(
    function: Callable[..., Any] | str,
    space: Mapping[str, Iterable[Any]],
    *,
    where: Constraint | Sequence[Constraint] = (),
    shapes: Iterable[Any] | None = None,
    inputs: Any = None,
    reference: Callable[..., Any] | None = None,
    check: Callable[..., Any] | None = None,
    tolerance: float | None = None,
    default: Mapping[str, Any] | None = None,
    search: Literal["grid", "random", "optuna"] | None = None,
    trials: int | None = None,
    seed: int = 0,
    leaders: int = 4,
    allow: Collection[str] = (),
    chip: str | os.PathLike[str] | Chip | None = None,
    l2: Literal["cold", "keep"] | None = None,
    workers: int | None = None,
    cluster: Any = None,
    timeout: float | None = 300,
    results: str | os.PathLike[str] | None = None,
    retry: bool = False,
    progress: bool = True,
) -> Sweep:
    """Time `function(*arguments, **tiling)` for tilings of `space`, verify the fastest `leaders`, and rank them all.

    The arguments are a shape, or what `inputs` is or makes of a shape. The function returns its output, which must
    match `reference(*arguments)` or pass `check(output, *arguments)`. `timeout` is in seconds, for each trial.
    `results` names a file that keeps every trial, and from which a sweep resumes. docs/tuning.md has the rest.
    """
    if isinstance(function, str):
        function, reference = _operator(function, inputs, reference, check)
    for name, given in (("function", function), ("reference", reference), ("check", check)):
        if not callable(given) and (given is not None or name == "function"):
            raise UsageError(f"`{name}` must be a function, not {type(given).__name__}")
    if hasattr(function, "constants") and hasattr(function, "fn"):
        raise UsageError("that is a kernel; give a function that launches it, with the knobs as keywords")
    for name, number, least, most in (
        ("trials", trials, 1, searches.MAX_TRIALS),
        ("leaders", leaders, 1, searches.MAX_TRIALS),
        ("workers", workers, 1, MAX_WORKERS),
        ("seed", seed, 0, 2**32 - 1),
    ):
        is_left_out = number is None and name in ("trials", "workers")
        if not is_left_out and not (isinstance(number, int) and least <= number <= most):
            raise UsageError(f"`{name}` must be a whole number from {least} to {most:,}, not {number!r}")
    if timeout is not None and not (isinstance(timeout, int | float) and 0 < timeout < 1e8):
        raise UsageError(f"`timeout` must be a positive number of seconds, not {timeout!r}")
    if tolerance is not None and not (isinstance(tolerance, int | float) and 0 <= tolerance < 1):
        raise UsageError(f"`tolerance` must be a share from 0 to below 1, not {tolerance!r}")
    if l2 not in (None, "cold", "keep"):
        raise UsageError(f"`l2` must be 'cold' or 'keep', not {l2!r}")
    if workers and cluster is not None:
        raise UsageError("`workers` counts local processes, and a cluster has its own; leave out one of them")

    knobs, problems, conditions = knob_values(space), _shapes(shapes, inputs), _conditions(chip, l2, allow)
    job = Job(function, inputs, reference, check, tolerance, conditions)
    start = _default(function, knobs, default, problems if inputs is None else [])
    judge = "reference" if reference else "check" if check else "agreement"
    where = [where] if isinstance(where, str) or callable(where) else list(where or ())
    spaces = [Space(knobs, where, shape, conditions.chip) for shape in problems]
    contests = [contest(each, _search(each, search, trials, seed), start, judge, leaders, trials) for each in spaces]
    batches = [next(each) for each in contests]  # refuses a space before any file is made

    pool: Pool
    fingerprint = Fingerprint(job) if results is not None or cluster is not None else None
    store = Store(results, fingerprint.digest, timeout, retry) if fingerprint and results is not None else None
    if fingerprint and cluster is not None:
        from npuemu.tune.cluster import Cluster

        pool = Cluster(cluster, job, fingerprint, timeout)
    else:
        pool = Processes(job, workers or local_cores(), timeout)
    bar = Bar(progress, ((trials or 0) + leaders) * len(problems))
    try:
        with closing(pool):
            rankings = _drive(contests, batches, pool, store, bar)
    finally:
        bar.clear()

    notes = []
    if store and store.outdated and bar.ran:
        notes.append(f"not used: {counted(store.outdated, 'stored trial')} of other code, data, settings or chips")
    if store and store.accidents:
        notes.append(f"{counted(store.accidents, 'stored trial')} timed out, crashed or got lost; `retry` reruns such")
    if store and store.damaged:
        notes.append(f"skipped {counted(store.damaged, 'damaged line')} of {store.path}")
    if store and fingerprint and fingerprint.opaque:
        kinds = ", ".join(sorted(fingerprint.opaque))
        notes.append(f"this sweep cannot be resumed: its function uses objects whose state cannot be read ({kinds})")
    return Sweep(rankings, list(knobs), bar.ran, bar.reused, notes)


def _drive(
    contests: list[Contest], batches: list[list[Task]], pool: Pool, store: Store | None, bar: Bar
) -> list[Ranking]:
    """Run the contests side by side. Each moves on when its own batch is complete."""
    rankings: dict[int, Ranking] = {}
    known: dict[str, Trial] = {}
    owners: dict[str, int] = {}
    missing = [0] * len(contests)

    def learn(task: Task, trial: Trial) -> None:
        known[task.key] = trial
        bar.rejected += not trial.ok

    def begin(number: int) -> None:
        bar.asked += len(batches[number])
        for task in batches[number]:
            if store and (stored := store.find(task)):
                learn(task, stored)
                bar.reused += 1
            else:
                owners[task.key] = number
                missing[number] += 1
                pool.submit(task)

    def advance(number: int) -> None:
        while not missing[number]:
            try:
                batches[number] = contests[number].send([known[task.key] for task in batches[number]])
            except StopIteration as end:
                rankings[number] = end.value
                return
            begin(number)

    for number in range(len(contests)):
        begin(number)
        advance(number)
    while owners:
        task, trial, files = pool.wait()
        if store:
            store.add(trial, files)
        learn(task, trial)
        bar.ran += 1
        bar.draw()
        missing[number := owners.pop(task.key)] -= 1
        advance(number)
    return [rankings[number] for number in range(len(contests))]


def _operator(name: str, inputs: Any, reference: Any, check: Any) -> tuple[Callable[..., Any], Any]:
    operators = import_module("npuemu.ops").__all__
    if name not in operators:
        raise UsageError(f"there is no operator {name!r}; there are {', '.join(operators)}")
    if inputs is None:
        raise UsageError(f"give `inputs`: the arguments of {name}.run, or a function from a shape to them")
    module = import_module(f"npuemu.ops.{name}")
    return module.run, reference or (None if check else module.reference)


def _shapes(shapes: Iterable[Any] | None, inputs: Any) -> list[Any]:
    if shapes is None:
        return [None]
    if inputs is not None and not callable(inputs):
        raise UsageError("with `shapes`, `inputs` must be a function that makes the arguments for a shape")
    if isinstance(shapes, Mapping | str | int | tuple):
        raise UsageError(f"`shapes` is a list with an entry for each shape; for one, write [{shapes!r}]")
    made = [
        {name: plain(value, f"`{name}` of a shape") for name, value in shape.items()}
        if isinstance(shape, Mapping)
        else plain(shape, "a shape")
        for shape in shapes
    ]
    if not made:
        raise UsageError("`shapes` is empty")
    return list({identity(shape): shape for shape in made}.values())


def _conditions(
    chip: str | os.PathLike[str] | Chip | None, l2: Literal["cold", "keep"] | None, allow: Collection[str]
) -> Conditions:
    """What the caller names wins; then the options of the command that runs it; then its current device."""
    device, outer = current_device(), current_overrides()
    forced = outer.chip if chip is None else load_chip(chip)
    overrides = Overrides(
        forced,
        dict(outer.figures),
        l2=l2 or outer.l2 or ("keep" if device.l2 == "keep" else None),
        max_steps=outer.max_steps or (device.max_steps if device.max_steps != MAX_STEPS else None),
        max_instructions=outer.max_instructions or device.max_instructions,
    )
    return Conditions(
        with_figures(forced or device.chip, outer.figures, "set for this run"), overrides, _allowed(allow)
    )


def _allowed(allow: Collection[str]) -> tuple[str, ...]:
    codes = sorted({allow} if isinstance(allow, str) else set(allow))
    for code in codes:
        if code not in CODES:
            raise UsageError(f"no finding has the code {code!r}; `npuemu explain` lists them")
        if not {"warning", "note"} & set(CODES[code].severities):
            raise UsageError(f"`{code}` is an error, and only warnings can be allowed")
    return tuple(codes)


def _default(
    function: Callable[..., Any], knobs: Collection[str], given: Mapping[str, Any] | None, shapes: list[Any]
) -> Tiling | None:
    """The tiling to beat: the one given, with the function's own defaults for the rest. Checks the call, too."""
    signature, name = inspect.signature(function), getattr(function, "__name__", "the function")
    if not isinstance(given, Mapping | None):
        raise UsageError(f"`default` gives knobs their values, as in {{'tile': 2048}}, and is {given!r}")
    for knob in given or ():
        if knob not in knobs:
            raise UsageError(f"the default sets `{knob}`, which is not among the knobs: {', '.join(knobs)}")
    try:
        signature.bind_partial(**dict.fromkeys(knobs))
        for shape in shapes:
            positional, named = ((), shape) if isinstance(shape, dict) else ([shape] * (shape is not None), {})
            signature.bind(*positional, **named, **dict.fromkeys(knobs))
    except TypeError as error:
        raise UsageError(f"`{name}{signature}` cannot be called with these knobs and shapes: {error}") from None

    tiling = {}
    for knob in knobs:
        parameter = signature.parameters.get(knob)
        if given and knob in given:
            tiling[knob] = plain(given[knob], f"the default of `{knob}`")
        elif parameter and parameter.default is not parameter.empty:
            if parameter.default is not None:  # which leaves the choice to the function
                tiling[knob] = plain(parameter.default, f"the default of `{knob}`")
        elif given is None:
            return None
        elif parameter:
            raise UsageError(f"the default needs a value for `{knob}`, which has none in `{name}`")
    return tiling


def _search(space: Space, search: str | None, trials: int | None, seed: int) -> searches.Search:
    search = search or ("random" if trials else "grid")
    if search not in ("grid", "random", "optuna"):
        raise UsageError(f"`search` must be 'grid', 'random' or 'optuna', not {search!r}")
    if search == "grid":
        if trials:
            raise UsageError("a grid tries every tiling; leave out `trials`, or choose another search")
        return searches.grid(space)
    if not trials:
        raise UsageError(f"the {search} search needs `trials`, the number of tilings to try")
    return (searches.at_random if search == "random" else searches.with_optuna)(space, trials, seed)
