"""What is to be resized, checked: the arguments that `run`, `tiling` and `reference` share."""

import math
import numbers
import sys
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import npuemu

from ..arguments import MAX_ELEMENTS, Array, element_type, input_array, switch, whole_number
from .geometry import Axis, single

DTYPES = ("float32", "float16", "bfloat16")
MAX_RATIO = 50
"""The most that A2's operator shrinks an axis by. The tiler alone takes any ratio."""


@dataclass(frozen=True)
class Problem:
    batch: int
    channels: int
    height: Axis
    width: Axis

    @property
    def planes(self) -> int:
        return self.batch * self.channels

    @property
    def input_shape(self) -> tuple[int, int, int, int]:
        return self.batch, self.channels, self.height.inputs, self.width.inputs

    @property
    def output_shape(self) -> tuple[int, int, int, int]:
        return self.batch, self.channels, self.height.outputs, self.width.outputs


def checked_problem(
    name: str, shape: Any, output_size: Any, align_corners: Any, ratio_h: Any, ratio_w: Any, has_simt: bool
) -> Problem:
    """`name` is what the caller calls `shape`. A ratio is input over output, and not given unless above 0."""
    sides = _sides(name, shape, "[N, C, H, W]", 4)
    wanted = _sides("output_size", output_size, "(height, width)", 2)
    why = "sizes are int32"
    n, c, h, w = (whole_number(f"{name}[{i}]", side, MAX_ELEMENTS, least=min(i, 1), why=why) for i, side in sides)
    out_h, out_w = (whole_number(f"output_size[{i}]", side, MAX_ELEMENTS, why=why) for i, side in wanted)
    aligned = switch("align_corners", align_corners)
    height = Axis.of(h, out_h, aligned, _positive("scales_h", ratio_h), has_simt)
    return Problem(n, c, height, Axis.of(w, out_w, aligned, _positive("scales_w", ratio_w), has_simt))


def checked_call(
    x: Any, output_size: Any, align_corners: Any, scales_h: Any, scales_w: Any, has_simt: bool
) -> tuple[Array, Problem, tuple[float, float]]:
    """The input, the problem and the tiler's two ratios, from arguments in PyTorch's terms."""
    image = input_array("x", _bfloat16_as_numpy(x), DTYPES)
    scales = {"scales_h": _positive("scales_h", scales_h), "scales_w": _positive("scales_w", scales_w)}
    ratio_h, ratio_w = (scale and single(1 / scale) for scale in scales.values())
    problem = checked_problem("x.shape", image.shape, output_size, align_corners, ratio_h, ratio_w, has_simt)
    for side, axis, name, ratio in (
        ("height", problem.height, "scales_h", ratio_h),
        ("width", problem.width, "scales_w", ratio_w),
    ):
        if (shrinks := ratio or axis.inputs / axis.outputs) > MAX_RATIO and not has_simt:
            cause = f"`{name}` of {scales[name]:g}" if ratio else f"going from {axis.inputs} to {axis.outputs}"
            raise npuemu.UsageError(
                f"{cause} shrinks the {side} {shrinks:.7g} times, and the limit is {MAX_RATIO}; resize in two steps"
            )
    return image, problem, (ratio_h, ratio_w)


def refuse_knobs(chip: "npuemu.Chip", **are_set: bool) -> None:
    """Those of the other variant, which would do nothing."""
    for name, is_set in are_set.items():
        if is_set:
            other, own = ("Atlas A2", "; it has only `threads` and `cores`") if chip.simt else ("Ascend 950", "")
            raise npuemu.UsageError(f"`{name}` is for the kernel of the {other}, not for that of {chip.name}{own}")


def checked_type(dtype: DTypeLike) -> np.dtype[Any]:
    if "bfloat16" in str(dtype).lower():
        import_module("ml_dtypes")  # which teaches NumPy the name
    return element_type("dtype", dtype, DTYPES)


def _sides(name: str, value: Any, form: str, rank: int) -> list[tuple[int, Any]]:
    is_sequence = isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim == 1)
    if not is_sequence or len(value) != rank:
        raise npuemu.UsageError(f"`{name}` must be {rank} sizes, {form}, not {value!r}")
    return list(enumerate(value))


def _positive(name: str, value: Any) -> float:
    """The value, or 0 for one that is not given."""
    if value is None:
        return 0.0
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not -math.inf < float(value) < math.inf:
        raise npuemu.UsageError(f"`{name}` must be a finite number or None, not {value!r}")
    if float(value) > 0 and not 2.0**-31 <= float(value) <= 2.0**31:
        raise npuemu.UsageError(f"`{name}` is {value!r}, and no two int32 sizes have such a ratio")
    return max(float(value), 0.0)


def _bfloat16_as_numpy(x: Any) -> Any:
    """torch cannot hand bfloat16 to NumPy, so it goes as int16. Anything else is left to the shared checks."""
    torch = sys.modules.get("torch")
    if not (torch and isinstance(x, torch.Tensor) and x.dtype == torch.bfloat16):
        return x
    return input_array("x", x.detach().view(torch.int16), ("int16",)).view(checked_type("bfloat16"))
