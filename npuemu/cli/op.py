"""`npuemu op`: one operator of the library, on generated data or on files, compared with its reference."""

import argparse
import math
import os
import re
import sys
import warnings
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from npuemu.cli.operators import OPERATORS, Operator, dimensions
from npuemu.cli.options import Commands, add_launch_options, path
from npuemu.cli.status import Status
from npuemu.errors import UsageError

if TYPE_CHECKING:
    from npuemu.isa.memory import Array


def register(commands: Commands) -> None:
    about = "run an operator of the library and check its result"
    parser = commands.add_parser("op", help=about, description=f"{about.capitalize()}.")
    parser.set_defaults(execute=_list_operators)
    names = parser.add_subparsers(title="operators", metavar="NAME")
    for name, operator in OPERATORS.items():
        sub = names.add_parser(name, help=operator.about, description=operator.about)
        sub.set_defaults(execute=execute, name=name)
        kinds = ".npy or image" if operator.takes_images else ".npy"
        saved = ".npy" if operator.is_planar or not operator.gives_pictures else kinds
        inputs = f"{', '.join(operator.inputs)}: a {kinds} file{' each' * (len(operator.inputs) > 1)}"
        inputs += " (default: seeded random data)"
        sub.add_argument("inputs", nargs="*", type=path, metavar="INPUT", help=inputs)
        shape = f"of generated data (default {operator.shape})"
        sub.add_argument("--shape", type=dimensions, metavar="SHAPE", help=f"{operator.form} {shape}")
        dtype = f"of generated data (default {operator.dtypes[0]}), or to convert the inputs to"
        sub.add_argument("--dtype", type=str.lower, choices=operator.dtypes, help=dtype)
        sub.add_argument("--save", type=path, metavar="FILE", help=f"write the result, as {saved}")
        knobs = sub.add_argument_group("operator and tiling")
        for keyword, knob in operator.knobs.items():
            how: dict[str, Any] = {"type": knob.type, "metavar": knob.metavar}
            how = {"action": "store_true" if knob.turns_on else "store_false"} if knob.type is bool else how
            about = f"{knob.about} (default {knob.usually or knob.default})" if knob.default else knob.about
            default = False if knob.turns_on else None
            knobs.add_argument(operator.flag(keyword), dest=keyword, default=default, help=about, **how)
        add_launch_options(sub)


def execute(args: argparse.Namespace) -> Status:
    from npuemu.cli import arrays, tolerances
    from npuemu.cli.comparison import compare
    from npuemu.cli.watch import Watch
    from npuemu.engine.device import overriding

    operator, module = OPERATORS[args.name], import_module(f"npuemu.ops.{args.name}")
    if args.save and args.timing_only:
        raise UsageError("--timing-only computes no result for --save to write; leave out one of them")
    args.chip = operator.chip if args.chip is None else args.chip
    knobs = {keyword: value for keyword in operator.knobs if (value := getattr(args, keyword)) is not None}
    files = [
        Path(value) for keyword, value in knobs.items() if operator.knobs[keyword].reader and os.path.isfile(value)
    ]
    watch = Watch(args, [*args.inputs, *files], {"--save": args.save})
    inputs, remarks = _inputs(args, operator)
    suited = operator.for_input(inputs[0].shape, knobs) if operator.for_input else {}
    knobs = operator.usual_options() | suited | knobs
    if args.save:
        is_picture = operator.takes_images and operator.gives_pictures
        arrays.check_savable(args.save, inputs[0] if is_picture else None, operator.is_planar)
    with warnings.catch_warnings(record=True, action="always") as caught:
        knobs = operator.with_files_read(module, knobs)
    for warning in caught or ():
        print(f"npuemu: warning: {warning.message}", file=sys.stderr)
    tiled = {keyword: value for keyword, value in knobs.items() if operator.knobs[keyword].is_tiled}
    mathematical = {keyword: value for keyword, value in knobs.items() if operator.knobs[keyword].is_mathematical}

    try:
        with overriding(watch.overrides):
            result = module.run(*inputs, **knobs)
            tiling = module.tiling(
                **operator.for_tiling({**operator.problem(*inputs), "dtype": inputs[0].dtype, **tiled})
            )
        remarks.append(f"result: {arrays.describe(result)}")
        remarks.append("tiling: " + " ".join(_described(tiling)))
        agrees, verdict = True, "not compared, because a timing-only launch computes no values"
        if not args.timing_only:
            with overriding(watch.overrides):  # a reference may ask which chip it stands for
                expected = module.reference(*inputs, **mathematical)
            allowed = None if operator.is_exact else getattr(tolerances, args.name)(expected, *inputs, **mathematical)
            agrees, verdict = compare(result, expected, allowed)
        remarks.append(f"reference: {verdict}")
        if args.save:
            arrays.save(result, args.save, operator.is_planar)
            remarks.append(f"wrote {args.save}")
    except (Exception, KeyboardInterrupt) as error:
        if isinstance(error, UsageError | MemoryError) and not watch.entries:
            raise UsageError(_with_flags(str(error) or "out of memory", operator)) from None
        return watch.finish(error, remarks)
    status = watch.finish(None, remarks)
    return status if agrees else Status.FAILED


def _inputs(args: argparse.Namespace, operator: Operator) -> "tuple[list[Array], list[str]]":
    """The operator's inputs, and a line about each."""
    from npuemu.cli import arrays

    if args.inputs:
        if not (1 if operator.companions else len(operator.inputs)) <= len(args.inputs) <= len(operator.inputs):
            wanted = " and ".join(operator.inputs)
            raise UsageError(f"{args.name} takes a file for {wanted}, or none, and was given {len(args.inputs)}")
        if args.shape:
            raise UsageError("--shape is for generated data, and input files have their own; leave it out")
        as_image = operator.takes_images, operator.is_planar, operator.is_batched
        loaded = [arrays.load(file, operator.dtypes, args.dtype, *as_image) for file in args.inputs]
        if operator.is_batched and (picture := loaded[0][0]).ndim in (2, 3):
            loaded[0] = picture.reshape(1, *picture.shape[:2], -1), loaded[0][1]
        if operator.companions and len(loaded) == 1:
            first = loaded[0][0]
            shapes = operator.companions(first.shape)
            if max(map(math.prod, shapes)) > arrays.MAX_ELEMENTS:
                raise UsageError(f"{args.inputs[0]} is {arrays.describe(first)}, too large to generate weights for")
            loaded += [(arrays.generate(s, first.dtype.name, seed), "generated") for seed, s in enumerate(shapes, 1)]
    else:
        numbers = args.shape or dimensions(operator.shape)
        if len(numbers) not in operator.ranks:
            raise UsageError(f"--shape of {args.name} is {operator.form}, such as {operator.shape}")
        shapes, dtype = operator.shapes(*numbers), args.dtype or operator.dtypes[0]
        if max(*numbers, *map(math.prod, shapes)) > arrays.MAX_ELEMENTS:
            raise UsageError(f"--shape is too large: an input can have at most {arrays.MAX_ELEMENTS:,} elements")
        loaded = [(arrays.generate(shape, dtype, seed), "generated") for seed, shape in enumerate(shapes)]
    lines = [
        f"{name}: {arrays.describe(array)}, {origin}"
        for name, (array, origin) in zip(operator.inputs, loaded, strict=False)
    ]
    return [array for array, _ in loaded], lines


def _described(tiling: Any, prefix: str = "") -> Iterator[str]:
    """Each field as name=value, less the lists that have an entry for every core."""
    for field in fields(tiling):
        if is_dataclass(value := getattr(tiling, field.name)):
            yield from _described(value, f"{field.name}.")
        elif "_list" not in field.name:
            yield f"{prefix}{field.name}={value}"


def _with_flags(message: str, operator: Operator) -> str:
    """An operator's refusal, with its keywords spelled as they are on the command line."""
    for keyword in operator.knobs:
        flag = operator.flag(keyword)
        message = re.sub(rf"`{keyword}\[\d\]`", f"each number of {flag}", message)
        message = re.sub(rf"`{keyword}`|\b{keyword}(?==)", flag, message)
    return message


def _list_operators(_: argparse.Namespace) -> Status:
    from npuemu.report.terminal import Terminal

    terminal = Terminal()
    rows = [[name, operator.about, ", ".join(operator.dtypes)] for name, operator in OPERATORS.items()]
    terminal.table([["operator", "what it does", "types"], *rows], indent=0)
    terminal.print("`npuemu op NAME` runs one on generated data; `npuemu op NAME --help` gives its options.")
    return Status.OK
