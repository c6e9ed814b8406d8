"""Stopping a kernel on purpose."""

from typing import NoReturn

from npuemu.asc.console import take_turn
from npuemu.asc.constexpr import Constant
from npuemu.asc.program import running
from npuemu.errors import Fault, UsageError

__all__ = ["static_assert", "trap"]


def trap() -> NoReturn:
    """Stop the launch. Work that is still in the pipes is lost."""
    take_turn(running.get())
    raise Fault("trap", "the kernel called `trap`", "see which condition led here")


def static_assert(test: bool, message: str | None = None) -> None:
    """Fail unless a compile-time condition holds."""
    holds = Constant.unwrap(test)
    if not isinstance(holds, bool):
        raise UsageError(
            f"`static_assert` takes a compile-time bool, not {type(holds).__name__}; for a runtime test, call trap"
        )
    if not holds:
        raise Fault("static-assert", message or "a static assertion failed", "launch with values that satisfy it")
