"""Warnings for a value that is not what it would be under the declaration that a C programmer has in mind."""

import numpy as np

from npuemu.asc.ext.simt.threads import Threads
from npuemu.asc.ext.simt.values import I32, U32, U64, Unknown, Value, converted, is_typed


def mind_sign(threads: Threads, new: Value, old: Value, what: str, mend: str) -> Value:
    """Warn if a negative literal wraps because another path gives an unsigned type, which nothing declares."""
    for literal, other in ((new, old), (old, new)):
        if type(literal) is int and literal < 0 and is_typed(other) and other.dtype in (U32, U64):
            threads.report(
                "warning",
                "dtype",
                f"{what} is {other.dtype} on one path and {literal} on another, "
                f"which becomes {converted(literal, other.dtype)}",
                f"give it a signed type, as in `{mend}`",
            )
    return new


def mind_width(threads: Threads, value: Value, variable: str, narrow: str) -> Value:
    """Warn if an update takes a variable past the type that it was cast to, where C's variable would wrap."""
    if not is_typed(value) or type(value) is Unknown or value.dtype not in (I32, U32):
        return value
    if (thread := threads.culprit(value.astype(narrow) != value)) is not None:
        threads.report(
            "warning",
            "dtype",
            f"`{variable}` was cast to {narrow}, but arithmetic makes it {value.dtype}, "
            f"so it holds {np.broadcast_to(value, threads.count)[thread]} for {threads.who(thread)}",
            f"declare `{variable}: asc.{narrow}` to make it wrap, or `{variable}: asc.int32` to let it grow",
        )
    return value
