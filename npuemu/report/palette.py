"""The colours that every picture shares."""

from npuemu.isa.hardware import Pipe
from npuemu.trace.results import Cause

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = {
    Pipe.S: "#4d4d4d",
    Pipe.MTE2: "#0072b2",
    Pipe.MTE1: "#56b4e9",
    Pipe.V: "#009e73",
    Pipe.M: "#d55e00",
    Pipe.FIX: "#cc79a7",
    Pipe.MTE3: "#e69f00",
}
IDLE_COLOURS = {
    Cause.SCALAR: "#9fd8cb",
    Cause.FLAG: "#b8b8b8",
    Cause.BARRIER: "#a78fdc",
    Cause.FULL_QUEUE: "#e3d534",
    Cause.CROSS_CORE: "#6b4a1f",
    Cause.STOPPED: "#f2a9a0",
}
