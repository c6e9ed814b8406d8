"""The way between UB and the cube, which leads through the GM workspace."""

from collections.abc import Hashable
from weakref import WeakKeyDictionary

from npuemu.asc.adv.matmul_cube import atomically
from npuemu.asc.adv.matmul_job import global_view
from npuemu.asc.copies import data_copy_pad
from npuemu.asc.enums import TPosition
from npuemu.asc.flags import order
from npuemu.asc.params import DataCopyExtParams, DataCopyPadExtParams
from npuemu.asc.program import Program
from npuemu.asc.tensors import GlobalAddress, GlobalTensor, LocalTensor
from npuemu.errors import Fault
from npuemu.isa.dtypes import DataType
from npuemu.isa.hardware import BLOCK, Pipe, ceil_div, round_up

SYSTEM_BYTES = 16 << 20
"""The library's part of the workspace. What follows is the kernel's."""
_ALIGNMENT = 512


_taken: "WeakKeyDictionary[object, int]" = WeakKeyDictionary()
"""The bytes in use in each launch. Cores take areas as they need them; blocks are unordered, so none is reused."""


class Staging:
    """One vector core's areas of the workspace."""

    def __init__(self, program: Program, workspace: GlobalAddress) -> None:
        self._program = program
        self._workspace = GlobalTensor()
        self._workspace.set_global_buffer(workspace)
        self._areas: dict[Hashable, range] = {}

    def area(self, purpose: Hashable, dtype: DataType, count: int) -> GlobalTensor:
        """Room for `count` elements, the same each time if that is enough."""
        if len(self._areas.get(purpose, ())) < count * dtype.size or purpose not in self._areas:
            self._areas[purpose] = self._allocate(count * dtype.size)
        return global_view(self._workspace, dtype, self._areas[purpose].start)

    def store(self, purpose: Hashable, src: LocalTensor, count: int) -> GlobalTensor:
        """Copy an operand out of UB, after the work that made it and before any that may overwrite it."""
        program, area = self._program, self.area(purpose, src.dtype, count)
        for pipe in (Pipe.V, Pipe.MTE2):
            order(program, pipe, Pipe.MTE3)
        with atomically(program, None, src.dtype):
            data_copy_pad(area, src, DataCopyExtParams(1, count * src.dtype.size))
        for pipe in (Pipe.V, Pipe.MTE2):
            order(program, Pipe.MTE3, pipe)
        return area

    def _allocate(self, size: int) -> range:
        simulation, workspace = self._program.core.simulation, self._workspace
        present = min(workspace.memory.size - workspace.address, SYSTEM_BYTES)
        start = round_up(_taken.get(simulation, 0), _ALIGNMENT)
        if start + size <= present:
            _taken[simulation] = start + size
            return range(start, start + size)
        raise Fault(
            "memory-full",
            f"the workspace `{workspace.memory.name}` is full: operands and results in UB travel through it, and this "
            f"one needs {size} bytes when {start} of its {present} are taken",
            f"pass a workspace of {SYSTEM_BYTES >> 20} MiB, as a chip requires"
            if present < SYSTEM_BYTES
            else "use smaller tiles, or launch one block for each cube core and loop within it",
        )


def fetch(program: Program, dst: LocalTensor, src: GlobalTensor, length: int, bursts: int = 1, pitch: int = 0) -> None:
    """Copy bursts of `length` elements into UB, `pitch` apart on both sides. `arrive` orders later work after it."""
    if dst.slot is None or dst.position is not TPosition.VECIN:  # a VECIN queue has ordered its earlier readers
        for pipe in (Pipe.V, Pipe.MTE3):
            order(program, pipe, Pipe.MTE2)
    size = dst.dtype.size
    gap, gap_blocks = (pitch - length) * size, pitch * size // BLOCK - ceil_div(length * size, BLOCK)
    params = DataCopyExtParams(bursts, length * size, *((gap, gap_blocks) if bursts > 1 else ()))
    data_copy_pad(dst, src, params, DataCopyPadExtParams(dst.dtype))


def arrive(program: Program) -> None:
    """The scalar unit is left to the compiler's auto-sync, if that is on."""
    for pipe in (Pipe.V, Pipe.MTE3) if program.auto_sync else (Pipe.S,):
        order(program, Pipe.MTE2, pipe)
