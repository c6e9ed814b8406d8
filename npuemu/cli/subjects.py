"""What `npuemu tune` sweeps: a function of a script, or an operator. Each becomes arguments of `sweep`."""

import argparse
import math
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, chdir, contextmanager
from functools import partial
from importlib import import_module
from importlib.util import decode_source, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from npuemu.chips import load_chip
from npuemu.cli import arrays, tolerances
from npuemu.cli.comparison import compare
from npuemu.cli.operators import OPERATORS, Shape, dimensions
from npuemu.engine.device import current_device
from npuemu.errors import UsageError
from npuemu.isa.memory import Array
from npuemu.testing.alias import asc_alias

_USUAL_VALUES: dict[str, list[int]] = {
    "tile": [2**power for power in range(9, 15)],
    "rows": [2**power for power in range(6)],
    "tile_h": [2**power for power in range(1, 6)],
    "tile_w": [2**power for power in range(5, 9)],
    "base_m": [32, 64, 128, 256],
    "base_n": [32, 64, 128, 256],
    "base_k": [32, 64, 128],
    "buffers": [1, 2],
}
"""What is swept of an operator's knobs when no --knob is given."""


class ScriptFailed(Exception):
    """Loading the script raised its `__cause__`."""


def subject(args: argparse.Namespace, stack: ExitStack) -> dict[str, Any]:
    """A script stays loaded until `stack` is closed."""
    if args.target.lower() in OPERATORS:
        return _operator(args, args.target.lower())
    script, _, name = args.target.rpartition(":")
    if not script or not name.isidentifier():
        raise UsageError(
            f"{args.target!r} is neither SCRIPT:FUNCTION, such as add.py:run, nor an operator: {', '.join(OPERATORS)}"
        )
    _refuse(args, ("dtype", "fix"), "is for operators; give your function its keywords with --shape NAME=VALUE,...")
    if not args.knob:
        raise UsageError("name the knobs to sweep, as in --knob tile=1024,2048 --knob buffers=1,2")
    module = stack.enter_context(_imported(script, args.script_arguments))

    def function(name: str | None) -> Any:
        if name is not None and not callable(getattr(module, name, None)):
            own = [
                n for n, f in vars(module).items() if callable(f) and getattr(f, "__module__", "") == module.__name__
            ]
            raise UsageError(f"{script} has no function `{name}`; it has {', '.join(own) or 'none'}")
        return name and getattr(module, name)

    is_implied = not args.checker and callable(getattr(module, "reference", None))
    return {
        "function": function(name),
        "space": dict(args.knob),
        "shapes": args.shape or None,
        "inputs": function(args.inputs),
        "reference": function(args.reference or ("reference" if is_implied else None)),
        "check": function(args.checker),
    }


def _refuse(args: argparse.Namespace, options: tuple[str, ...], why: str) -> None:
    for option in options:
        if getattr(args, option) is not None:
            raise UsageError(f"--{option} {why}")


@contextmanager
def _imported(script: str, arguments: list[str]) -> Iterator[ModuleType]:
    """As a module and not as `__main__`, so that what is under its main guard does not run."""
    file = os.path.abspath(script)
    name = Path(file).stem if Path(file).stem.isidentifier() and Path(file).stem not in sys.modules else "_tuned"
    if not (spec := spec_from_file_location(name, file)) or not file.lower().endswith(".py"):
        raise UsageError(f"{script} is not a Python script, whose name would end in .py")
    try:
        source = Path(file).read_bytes()
        if "\0" in decode_source(source):
            raise UnicodeError
    except OSError as error:
        raise UsageError(f"cannot read the script {script}: {error.strerror}") from None
    except (SyntaxError, UnicodeError):
        raise UsageError(f"{script} is not UTF-8 text; save it as UTF-8") from None
    before = sys.argv, sys.path
    sys.argv, sys.path = [script, *arguments], [os.path.dirname(os.path.realpath(file)), *sys.path]
    module = sys.modules[name] = module_from_spec(spec)
    try:
        with asc_alias():
            try:
                with chdir(os.getcwd()):  # from the source: cached bytecode can miss an edit made within a second
                    exec(compile(source, file, "exec", dont_inherit=True), vars(module))
            except (Exception, SystemExit) as error:
                raise ScriptFailed from error
            yield module
    finally:
        sys.argv, sys.path = before
        sys.modules.pop(name, None)


def _operator(args: argparse.Namespace, name: str) -> dict[str, Any]:
    operator, module = OPERATORS[name], import_module(f"npuemu.ops.{name}")
    _refuse(args, ("inputs", "reference", "checker", "tolerance"), "is for scripts; an operator has its own")
    if (dtype := args.dtype or operator.dtypes[0]) not in operator.dtypes:
        raise UsageError(f"--dtype of {name} is one of {', '.join(operator.dtypes)}, not {dtype}")
    tunable = [keyword for keyword, knob in operator.knobs.items() if not knob.is_mathematical]
    given = dict(_fixed(name, text) for text in args.fix or ())
    chip = current_device().chip if args.chip is None else load_chip(args.chip)
    usual = (operator.simt_sweep if chip.simt else None) or operator.usual_sweep or _USUAL_VALUES
    space = dict(args.knob) or {k: list(values) for k, values in usual.items() if k in tunable and k not in given}
    for keyword in space:
        if keyword not in tunable or keyword in given:
            raise UsageError(f"`{keyword}` cannot be swept; unless fixed, {name} has the knobs {', '.join(tunable)}")
    needed = {k: value for k, value in operator.usual_options().items() if operator.knobs[k].is_mathematical}
    fixed = operator.with_files_read(module, needed | given)

    shapes = [(shape,) if isinstance(shape, int) else shape for shape in args.shape or [dimensions(operator.shape)]]
    for shape in shapes:
        if isinstance(shape, dict) or len(shape) not in operator.ranks:
            raise UsageError(f"--shape of {name} is {operator.form}, such as {operator.shape}")
        if max(*shape, *map(math.prod, operator.shapes(*shape))) > arrays.MAX_ELEMENTS:
            raise UsageError(f"--shape is too large: an input can have at most {arrays.MAX_ELEMENTS:,} elements")
    mathematical = {keyword: value for keyword, value in fixed.items() if operator.knobs[keyword].is_mathematical}
    return {
        "function": partial(module.run, **fixed),
        "space": space,
        "shapes": shapes,
        "inputs": partial(_generated, name, dtype),
        "check": partial(_check, name, mathematical),
    }


def _fixed(name: str, text: str) -> tuple[str, Any]:
    """A keyword of an operator, with its value read as `npuemu op` reads it."""
    keyword, _, typed = text.partition("=")
    known = OPERATORS[name].knobs
    if (keyword := keyword.strip().replace("-", "_")) not in known:
        raise UsageError(f"{name} has no argument `{keyword}` to fix; it has {', '.join(known)}")
    kind = known[keyword].type
    try:
        return keyword, {"true": True, "false": False}[typed.lower()] if kind is bool else kind(typed)
    except (KeyError, ValueError, argparse.ArgumentTypeError):
        form = "true|false" if kind is bool else known[keyword].metavar
        raise UsageError(f"--fix {text} is not {keyword}={form}; give each argument its own --fix") from None


def _generated(name: str, dtype: str, numbers: Shape) -> list[Array]:
    return [arrays.generate(shape, dtype, seed) for seed, shape in enumerate(OPERATORS[name].shapes(*numbers))]


def _check(name: str, mathematical: dict[str, Any], result: Array, *inputs: Array) -> None:
    """The comparison of `npuemu op`."""
    expected = import_module(f"npuemu.ops.{name}").reference(*inputs, **mathematical)
    allowed = None if OPERATORS[name].is_exact else getattr(tolerances, name)(expected, *inputs, **mathematical)
    agrees, verdict = compare(result, expected, allowed)
    if not agrees:
        raise UsageError(verdict)
