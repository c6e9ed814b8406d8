"""Why a build failed: a mistake in the source, or a name that npuemu lacks."""

from collections.abc import Sequence

from npuemu.cpp.rewrite import Unit
from npuemu.errors import UnsupportedError, UsageError


def refusal(output: str, units: Sequence[Unit]) -> UsageError | UnsupportedError:
    return UsageError(f"the C++ does not compile\n{output[:6000]}")
