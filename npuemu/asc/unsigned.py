"""The note on unsigned runtime values, whose types are often known only once a kernel runs."""

import sys
from types import FrameType

from npuemu.asc.portability_rules import worded
from npuemu.asc.program import HOST, running
from npuemu.isa.dtypes import DataType

_OPERATORS = ("npuemu.asc.scalars", "npuemu.asc.rewrite")
"""The modules that carry out the operators which a kernel writes, `not` and `ceildiv` among them."""


def note_unsigned(use: str, dtype: DataType, depth: int = 2) -> None:
    """Note a line once, if the frame `depth` above this one is the kernel's. A library's sums are C++ on a chip."""
    program = running.get()
    frame: FrameType | None = sys._getframe(depth)
    while frame and frame.f_globals.get("__name__") in _OPERATORS:
        frame = frame.f_back
    if program is HOST or frame is None or frame.f_code is not program.function.code:
        return
    number = program.site()
    site, message, fix = worded("unsigned", program.kernel.sites[number], use, dtype)
    findings, key = program.core.simulation.findings, ("unsigned", site.file, site.line)
    findings.report("note", "portability", message, fix, [(number, "")], program.core.run, key=key)
