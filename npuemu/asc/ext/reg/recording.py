"""A function's body as it runs: each call adds values to a list, and touches no memory."""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple, NoReturn

import numpy as np

from npuemu.asc.arguments import require_types
from npuemu.asc.ext.reg.operands import MaskReg, Pointer, RegTensor
from npuemu.asc.program import Program, running
from npuemu.asc.scalars import converted
from npuemu.checks.findings import Severity
from npuemu.engine.values import ValueNeeded
from npuemu.errors import Fault, UsageError
from npuemu.isa.dtypes import DataType
from npuemu.isa.hardware import BLOCK, REPEAT
from npuemu.isa.memory import Array
from npuemu.isa.register_accesses import Access
from npuemu.isa.register_tape import Line, Unset, Value, to_bits

MAX_VALUES = 500_000
_LANGUAGE = "npuemu.asc"


class Remark(NamedTuple):
    """A finding inside a function. It is reported at each call."""

    severity: Severity
    code: str
    message: str
    fix: str
    lines: tuple[tuple[Line, str], ...]


class _Clock:
    """A function's own scalar unit works alongside it, so runtime scalars cost the kernel nothing there."""

    clock = arithmetic_cycles = 0.0

    def __getattr__(self, _: str) -> NoReturn:
        raise _no_kernel_calls()


class Recording:
    """Stands in for the Program while a body runs."""

    def __init__(self, program: Program) -> None:
        self.core = _Clock()
        self.target = program.chip
        self.steer = program.steer
        self.values: list[Value] = []
        self.remarks: list[Remark] = []
        self.operations = 0
        self.conflict = 0.0
        """Cycles that bank conflicts added to its loads and stores."""
        self.origin = 0
        self.has_unknown_scalar = False
        self.at_exit: list[Callable[[], None]] = []
        self.inlined: set[object] = set()

    def __getattr__(self, _: str) -> NoReturn:
        raise _no_kernel_calls()

    def warn(self, code: str, message: str, fix: str, severity: Severity = "warning") -> None:
        self.remarks.append(Remark(severity, code, message, fix, ((line(), ""),)))

    def close(self) -> None:
        """Registers name the recording that wrote them, and must not keep its launch alive through it."""
        vars(self).clear()

    def add(self, value: Value, is_mask: bool = False) -> Value:
        """Append a value. One that owes nothing to memory is computed now, so that it can decide footprints."""
        value.index, value.is_mask = len(self.values), is_mask
        self.values.append(value)
        if value.index > MAX_VALUES:
            raise Fault(
                "step-limit",
                f"a register function has run {MAX_VALUES:,} instructions without ending",
                "check that its loops end, or split the work over several calls",
            )
        for source in value.inputs:
            if not source.is_constant:
                return value
        if type(value) is not Access:
            value.data, value.is_constant = value.compute(*[source.data for source in value.inputs]), True
            if is_mask:
                value.possible = to_bits(value.data)
        return value

    def read(self, register: RegTensor | MaskReg) -> Value:
        cell = register._cell
        if cell.recording is not self:
            is_mask = type(register) is MaskReg
            cell.value, cell.recording = self.add(Unset(line(), is_mask), is_mask), self
        return cell.value

    def write(self, register: RegTensor | MaskReg, value: Value) -> None:
        cell = register._cell
        cell.value, cell.recording = self.add(value, type(register) is MaskReg), self

    def mask(self, mask: object, call: str) -> Value:
        if type(mask) is not MaskReg:
            raise UsageError(f"`mask` of `{call}` must be a MaskReg, not {type(mask).__name__}")
        return self.read(mask)

    def scalar(self, value: Any, dtype: DataType) -> Array:
        """A scalar operand in every lane. If a timing-only launch has not computed it, 0 stands in."""
        number = converted(value, dtype)
        self.origin = getattr(value, "origin", 0) or self.origin
        self.has_unknown_scalar |= number is None
        return np.full(REPEAT // dtype.size, 0 if number is None else number, dtype.numpy).view(np.uint8)

    def decides(self, *values: Value) -> None:
        """Constants are about to decide a mask or addresses, which a stand-in for a scalar must not."""
        if self.has_unknown_scalar and all(value.is_constant for value in values):
            raise ValueNeeded

    def access(self, call: str, access: Access, at: Pointer, register: RegTensor | MaskReg) -> Access:
        """Place a load or a store, and append it. A load goes into the register."""
        access.call, access.line, access.register = call, line(), register._cell
        access.address, access.tensor = at.address, at.tensor
        if access.is_store:
            self.add(access)
        else:
            self.write(register, access)
        return access


def _no_kernel_calls() -> UsageError:
    return UsageError(
        "a register function can make only the calls of asc.ext.reg and of other such functions; "
        "move this call to the kernel"
    )


def recording(call: str) -> Recording:
    current: Any = running.get()
    if type(current) is not Recording:
        raise UsageError(f"`reg.{call}` works only inside a function that is decorated with @reg.simd_vf")
    return current


def line() -> Line:
    """The user's line that is running."""
    frame: FrameType = sys._getframe(2)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_LANGUAGE):
        frame = frame.f_back
    return Line(frame.f_code.co_filename, frame.f_lineno)


def lanes(call: str, allowed: frozenset[DataType], *registers: Any) -> DataType:
    """The one type of some data registers."""
    for register in registers:
        if type(register) is not RegTensor:
            hint = "; load it into one first" if type(register) is Pointer else ""
            raise UsageError(f"`{call}` takes a RegTensor here, not {type(register).__name__}{hint}")
        if register.dtype is not registers[0].dtype:
            raise Fault(
                "dtype",
                f"`{call}` needs registers of one type, not {registers[0].dtype} and {register.dtype}",
                "cast one of them, or view its bytes as the other type with reinterpret_cast",
            )
    dtype: DataType = registers[0].dtype
    if dtype not in allowed:
        require_types(call, (dtype,), [(option,) for option in allowed])
    return dtype


def pointer(call: str, at: Any, alignment: int = BLOCK) -> Pointer:
    """A pointer into UB. With an `alignment` of 0, its elements' own will do."""
    if type(at) is not Pointer:
        hint = "; pass the tensor to the function as an argument" if hasattr(at, "memory") else ""
        raise UsageError(f"`{call}` takes a pointer here, not {type(at).__name__}{hint}")
    alignment = alignment or at.dtype.size
    if at.address < 0:
        raise Fault("out-of-bounds", f"`{call}` starts at UB byte {at.address}", "keep the offset from going negative")
    if at.address % alignment:
        streams = ", or use the unaligned loads and stores" if alignment == BLOCK and "align" in call else ""
        raise Fault(
            "misaligned",
            f"`{call}` starts at byte {at.address} of UB, which is not a multiple of {alignment}",
            f"round its offset to {alignment} bytes{streams}",
        )
    return at


def same_elements(call: str, at: Pointer, dtype: DataType) -> None:
    if at.dtype is not dtype:
        raise Fault(
            "dtype",
            f"`{call}` has a pointer to {at.dtype} and a register of {dtype}",
            "make the types agree; reinterpret_cast views the bytes of either as another type",
        )
