"""What `npuemu op` knows of each operator in `npuemu.ops`. An operator is one entry in `OPERATORS`."""

import argparse
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from npuemu.isa.memory import Array

Shape: TypeAlias = tuple[int, ...]


def dimensions(text: str) -> Shape:
    if not re.fullmatch(r"\s*\d+(\s*[xX\u00d7*]\s*\d+)*\s*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not whole numbers joined by x, such as 480x640")
    return tuple(map(int, re.findall(r"\d+", text)))


class Knob(NamedTuple):
    """A keyword of `run` and of `tiling`. A `bool` is on by default, and its flag turns it off."""

    about: str
    type: Callable[[str], Any] = int
    metavar: str = "N"
    default: str | None = None
    flag: str | None = None
    is_mathematical: bool = False
    """Whether it changes the result, so that `reference` takes it too."""


@dataclass(frozen=True)
class Operator:
    about: str
    inputs: tuple[str, ...]
    dtypes: tuple[str, ...]
    """The default is first."""
    form: str
    """What `--shape` holds."""
    ranks: range
    """How many numbers `--shape` may have."""
    shape: str
    """The default `--shape`."""
    shapes: Callable[..., Sequence[Shape]]
    """From the numbers of `--shape` to the shape of each input."""
    problem: Callable[..., Mapping[str, Any]]
    """From the inputs to the arguments of `tiling`, less `dtype` and the knobs."""
    knobs: Mapping[str, Knob] = field(default_factory=dict)
    tolerance: "Callable[..., Array | None]" = lambda *_: None
    """From the expected result and the inputs to the error allowed in each element. None is no error at all."""
    takes_images: bool = False

    def flag(self, name: str) -> str:
        knob = self.knobs[name]
        return knob.flag or f"--{'no-' * (knob.type is bool)}{name.replace('_', '-')}"


def _matmul_tolerance(expected: "Array", a: "Array", b: "Array") -> "Array | None":
    """The bound on a float32 sum of K products in any order (Higham, 3.1), and on rounding it to the result's type."""
    import numpy as np

    if expected.dtype.kind != "f":
        return None
    depth, single, result = a.shape[1], np.finfo(np.float32), np.finfo(expected.dtype)
    growth = math.expm1(depth * math.log1p(float(single.eps) / 2))
    with np.errstate(invalid="ignore"):
        summed = growth * (np.abs(a, dtype=np.float64) @ np.abs(b, dtype=np.float64))
        rounded = float(result.eps) * (np.abs(expected, dtype=np.float64) + summed) + float(result.smallest_subnormal)
    allowed: Array = summed + depth * float(single.smallest_subnormal) + rounded
    return allowed


_SHARED = {"buffers": Knob("buffers in each queue; 2 is double buffering"), "cores": Knob("the most cores to use")}

OPERATORS = {
    "add": Operator(
        about="z = x + y, on the vector cores",
        inputs=("x", "y"),
        dtypes=("float32", "float16", "int32", "int16"),
        form="N[xN...]",
        ranks=range(1, 9),
        shape="1048576",
        shapes=lambda *shape: (shape, shape),
        problem=lambda x, _: {"length": x.size},
        knobs={"tile": Knob("elements in a tile"), **_SHARED},
    ),
    "matmul": Operator(
        about="C = A B, on the cube cores",
        inputs=("a", "b"),
        dtypes=("float16", "float32", "int8"),
        form="MxNxK",
        ranks=range(3, 4),
        shape="512x512x512",
        shapes=lambda m, n, k: ((m, k), (k, n)),
        problem=lambda a, b: {"m": a.shape[0], "n": b.shape[1], "k": a.shape[1]},
        knobs={
            "out_dtype": Knob("the type of C, if not float32 (int32 for int8)", str, "TYPE", is_mathematical=True),
            "base_m": Knob("rows in a tile of C"),
            "base_n": Knob("columns in a tile of C"),
            "base_k": Knob("terms that one mmad sums"),
            **_SHARED,
        },
        tolerance=_matmul_tolerance,
    ),
    "resize_bilinear": Operator(
        about="bilinear resize of an image, on the vector cores",
        inputs=("x",),
        dtypes=("uint8", "float32"),
        form="[Bx]HxW[xC]",
        ranks=range(2, 5),
        shape="480x640x3",
        shapes=lambda *shape: (shape,),
        problem=lambda x: {"shape": x.shape},
        knobs={
            "output_size": Knob("the result's height and width", dimensions, "HxW", "224x224", "--size", True),
            "tile_h": Knob("output rows in a tile"),
            "tile_w": Knob("output columns in a tile"),
            "row_cache": Knob("load and interpolate each source row every time it is needed", bool),
            **_SHARED,
        },
        takes_images=True,
    ),
}
