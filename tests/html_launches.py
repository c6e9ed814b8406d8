"""Launches that are awkward for the HTML report, and the lines of the sample kernel."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import sample_launches

import npuemu
from npuemu.advice.record import Advice
from npuemu.checks.findings import Finding, Location
from npuemu.trace.source import Site

MARKUP = "</script></title></style><img src=x onerror=alert(1)><!-- \"'&amp; $data ${title} \N{SNOWMAN}"

_MAIN = """\
from npuemu import asc

@asc.jit
def split(x):
    x_gm = asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    local = asc.LocalTensor(x.dtype, asc.TPosition.VECIN, 0, 4096)
    asc.data_copy(local, x_gm, 4096)
    compute(local)
"""
_PART = """\
from npuemu import asc

@asc.jit
def compute(local):
    asc.adds(local, local, 1.0, 4096)
"""


def line_of(text):
    """The first line of the sample kernels that has `text`."""
    lines = Path(sample_launches.__file__).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def racing_in_two_files(folder):
    """Both files are named kernel.py. The load on line 8 of one races with the add on line 5 of the other."""
    names = {}
    for inner, text in (("part", _PART), ("main", _MAIN)):
        (folder / inner).mkdir()
        (folder / inner / "kernel.py").write_text(text)
        names = runpy.run_path(str(folder / inner / "kernel.py"), names)
    with npuemu.Device():
        try:
            names["split"][1](np.ones(4096, np.float32))
        except npuemu.KernelError as error:
            return error.launch
    raise AssertionError("the kernel did not race")


def with_sources(launch, file, lines):
    sites = [Site(file, site.line, site.end).kept(lines) for site in launch.trace.sites]
    return replace(launch, trace=replace(launch.trace, sites=sites))


def marked_up():
    """MARKUP in every piece of text that a user can choose."""
    file = f"dir/{MARKUP.replace('/', '')}.cpp"
    launch = with_sources(sample_launches.doubling(), file, [f"{MARKUP}\r\n"] * 40)
    trace = replace(
        launch.trace,
        names=[f"{name} {MARKUP}" for name in launch.trace.names],
        buffers=[buffer._replace(name=MARKUP) for buffer in launch.trace.buffers],
        queues={f"{name} {MARKUP}": sites for name, sites in launch.trace.queues.items()},
    )
    places = (Location(file, line_of("asc.adds"), MARKUP, MARKUP), Location(MARKUP, 1, MARKUP, MARKUP))
    return replace(
        launch,
        kernel=MARKUP,
        trace=trace,
        findings=[Finding(MARKUP, "error", f"{MARKUP}\n{MARKUP}", f"`{MARKUP}`", 1, places, (MARKUP,))],
        given_advice=[Advice("bound", MARKUP), Advice(MARKUP, MARKUP, MARKUP, places, 5)],
    )
