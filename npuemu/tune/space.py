"""The tilings of one shape. They are numbered, so that a space need not fit in memory."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from npuemu.chips import Chip
from npuemu.errors import UsageError
from npuemu.tune.constraints import constraint
from npuemu.tune.trial import Tiling, identity, plain, spelled

_CHIP_FIGURES = ("vector_cores", "cube_cores", "ub_bytes", "l1_bytes", "l0a_bytes", "l0b_bytes", "l0c_bytes")


def knob_values(space: Mapping[str, Iterable[Any]]) -> dict[str, Sequence[Any]]:
    if not isinstance(space, Mapping) or not space or not all(isinstance(name, str) for name in space):
        raise UsageError("the space gives each knob its values, as in {'tile': [1024, 2048], 'buffers': [1, 2]}")
    knobs: dict[str, Sequence[Any]] = {}
    for name, values in space.items():
        if isinstance(values, str | bytes) or not isinstance(values, Iterable):
            raise UsageError(f"the values of `{name}` must be a list or a range, such as [{values!r}]")
        if isinstance(values, range):
            if values[2**62 :]:
                raise UsageError(f"`{name}` has more than 2**62 values")
            knobs[name] = values
        else:
            given = [plain(value, f"a value of `{name}`") for value in values]
            given = sorted(given, key=identity) if isinstance(values, set | frozenset) else given
            knobs[name] = list({identity(value): value for value in given}.values())
        if not knobs[name]:
            raise UsageError(f"`{name}` has no values")
    return knobs


class Space:
    def __init__(
        self, knobs: Mapping[str, Sequence[Any]], where: Sequence[str | Callable[..., Any]], shape: Any, chip: Chip
    ) -> None:
        self.knobs, self.shape = knobs, shape
        self.size = math.prod(map(len, knobs.values()))
        of_shape = shape if isinstance(shape, dict) else {} if shape is None else {"shape": shape}
        self._fixed = {**{name: getattr(chip, name) for name in _CHIP_FIGURES}, **of_shape}
        self._tests = [(given, constraint(given, [*knobs, *self._fixed])) for given in where]

    def at(self, number: int) -> Tiling:
        """The last knob changes fastest."""
        values = []
        for choices in reversed(list(self.knobs.values())):
            number, place = divmod(number, len(choices))
            values.append(choices[place])
        return dict(zip(self.knobs, reversed(values), strict=True))

    def number(self, places: Iterable[int]) -> int:
        number = 0
        for place, choices in zip(places, self.knobs.values(), strict=True):
            number = number * len(choices) + place
        return number

    def admits(self, default: Tiling) -> bool:
        """Whether it is known to meet the constraints, which it is not if they ask for a knob that it leaves out."""
        try:
            return self.allows(default)
        except UsageError:
            return False

    def allows(self, tiling: Tiling) -> bool:
        values = self._fixed | tiling
        for given, test in self._tests:
            try:
                if not test(values):
                    return False
            except Exception as error:
                name = given if isinstance(given, str) else getattr(given, "__name__", given)
                raise UsageError(f"the constraint `{name}` fails for {spelled(tiling)}: {error}") from error
        return True
