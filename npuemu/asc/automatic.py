"""LocalTensorAuto: a tensor whose storage and synchronisation the compiler supplies."""

import math
import re
import sys
from collections.abc import Hashable
from itertools import islice

from npuemu.asc.arguments import whole
from npuemu.asc.enums import TPosition
from npuemu.asc.pipe import TPipe
from npuemu.asc.program import Program, running
from npuemu.asc.tensors import LocalTensor
from npuemu.errors import Fault
from npuemu.isa.dtypes import DataType
from npuemu.isa.hardware import BLOCK, Space, ceil_div, round_up

__all__ = ["LocalTensorAuto"]

_CUBE_CALL = re.compile(r"\b(mmad|mmad_with_sparse|fixpipe)\(")


class _Storage(dict[Hashable, tuple[int, int]]):
    """The address and size that each place in the inlined source has been given."""


class LocalTensorAuto(LocalTensor):
    """Storage in UB, set up once for each place in the source and not for each pass of a loop."""

    __slots__ = ()

    def __init__(self, dtype: DataType, shape: int | tuple[int, ...]) -> None:
        super().__init__(dtype)
        program = running.get()
        sides = shape if isinstance(shape, tuple | list) else (shape,)
        self.shape = tuple(whole(side, "a side of `shape`") for side in sides)
        if min(self.shape, default=-1) < 0:
            raise Fault("bad-value", f"the shape {self.shape} has a negative side, or none", "give sizes in elements")
        size = ceil_div(math.prod(self.shape) * dtype.bitwidth, 8)
        places, place, room = program.state(_Storage), _call_path(program), round_up(size, BLOCK)
        if place not in places or places[place][1] < size:
            name = program.kernel.sites[program.site()].target() or "LocalTensorAuto"
            pipe = program.pipe or TPipe._implicit()
            places[place] = pipe._reserve(program, Space.UB, 1, room, name), room
        self.memory, self.position = program.core.memories[Space.UB], TPosition.VECCALC
        self.address, room = places[place]
        self.end, self.limit = self.address + size, self.address + room
        self.extent, self.made_at = (self.address, self.limit), program.site()


def note_cube_calls(program: Program) -> None:
    """The kernel's own cube calls are ordered here and not by pyasc. A Matmul object has its own flags."""
    lines = {site[:2]: (number, site) for number, site in enumerate(program.kernel.sites)}
    for _, (number, site) in sorted(lines.items()):
        if call := _CUBE_CALL.search(site.text()):
            program.core.simulation.findings.report(
                "note",
                "portability",
                f"under insert_sync, pyasc deletes the kernel's flags and adds none for `{call[1]}`; npuemu orders it",
                "pass insert_sync=False, and order the cube's pipes with queues or flags",
                [(number, "")],
                key=site[:2],
            )


def _call_path(program: Program) -> Hashable:
    """Every call from the kernel down to here, and the passes of the loops that the compiler unrolls."""
    frame, path = sys._getframe(2), []
    while frame.f_back:
        path.append((id(frame.f_code), next(islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))))
        frame = frame.f_back
    return program.unrolled, *path
