"""Launching SIMT functions in tests."""

import textwrap

import numpy as np
from simt_programs import defined

import npuemu
from npuemu import asc
from npuemu.asc.ext import simt


def run(launching, *arguments, **device):
    """The launch, failed or not."""
    with npuemu.Device("Ascend950", **device):
        try:
            return launching(*arguments)
        except npuemu.KernelError as error:
            return error.launch


def found(launching, *arguments, **device):
    findings = run(launching, *arguments, **device).findings
    return [finding for finding in findings if finding.severity != "note"]


def one_thread(body, mark, callees=""):
    """A function of `v`, an int32, and `t`, a uint32."""
    source = f"@mark\ndef f(v, t):\n{textwrap.indent(body, '    ')}\n{callees}"
    return defined(source, mark=mark, TABLE=[[1, 2], [3, 4]], simt=simt, asc=asc)["f"]


def mapped(function, dtype, *columns):
    """`function` of one element of each column, in a thread for each."""

    @simt.function(launch_bound=2048)
    def each(out, a, b, c):
        i = simt.thread_idx.x
        out[i] = function(*[column[i] for column in (a, b, c)[: len(columns)]])

    out = np.zeros(len(columns[0]), dtype)
    assert found(each[1, len(out)], out, *(columns * 3)[:3]) == []
    return out
