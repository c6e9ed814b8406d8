"""Looking at a tensor from within a kernel. Each call first waits for all of its core's pipes."""

import math
from dataclasses import dataclass
from typing import Any

from npuemu.asc.arguments import bound, field, operand, typed
from npuemu.asc.console import NOT_COMPUTED, emit
from npuemu.asc.flags import send_barrier
from npuemu.asc.program import Program, running
from npuemu.asc.shapes import ShapeInfo
from npuemu.errors import Fault
from npuemu.files import atomic_write
from npuemu.isa.hardware import BLOCK, Pipe, Space
from npuemu.isa.memory import Array, Tensor
from npuemu.isa.scalar import ScalarWork
from npuemu.isa.span import Span

__all__ = ["dump_acc_chk_point", "dump_tensor"]

DUMP_BYTES = 2**20
"""What one core may dump in one launch."""
_U32 = 2**32 - 1
_DUMPABLE = (Space.GM, Space.UB, Space.L1, Space.L0C)


@dataclass
class _Dumped:
    nbytes: int = 0


class _Look(ScalarWork):
    """Copies elements out. They stay None where a timing-only launch does not know them."""

    elements: Array | None = None

    def __init__(self, name: str, span: Span) -> None:
        self.name = name
        self.reads = (span,) if span.length else ()
        self._span = span

    def execute(self) -> None:
        self.elements = self._span.read(self._span.tensor.dtype.numpy).copy()


def dump_tensor(tensor: Tensor, desc: int, dump_size: int, shape_info: ShapeInfo | None = None) -> None:
    """Print `dump_size` elements under the label `desc`, nested by `shape_info` if there is one."""
    sides = () if shape_info is None else typed(shape_info, ShapeInfo, "`shape_info`").sides
    _dump("dump_tensor", tensor, field(desc, "`desc`", _U32), 0, dump_size, sides)


def dump_acc_chk_point(tensor: Tensor, index: int, count_off: int, dump_size: int) -> None:
    """Print `dump_size` elements, from element `count_off` on, under the label `index`."""
    label, first = field(index, "`index`", _U32), field(count_off, "`count_off`", _U32)
    _dump("dump_acc_chk_point", tensor, label, first, dump_size, ())


def print_blocks(tensor: Tensor, count: int) -> None:
    """`LocalTensor.print`: a line for each 32-byte block, after the index of its first element."""
    program = running.get()
    if program.skips("print", tensor.memory.core_kind):
        return
    elements, step = _look(program, "print", tensor, 0, count), BLOCK // tensor.dtype.size
    if elements is None:
        emit(program, f"{NOT_COMPUTED}\n")
    else:
        words = _words(elements)
        emit(program, "".join(f"{at:04} : {' '.join(words[at : at + step])}\n" for at in range(0, count, step)))


def save_bytes(tensor: Tensor, count: int, file_name: str) -> None:
    """`LocalTensor.to_file`: the raw elements. Of several cores that name one file, the last wins."""
    program = running.get()
    if program.skips("to_file", tensor.memory.core_kind):
        return
    elements = _look(program, "to_file", tensor, 0, count)
    if elements is None:
        program.warn(
            "values-needed",
            f"`to_file` does not write {file_name}, because the values are not computed",
            "launch without timing_only",
            severity="note",
        )
    else:
        with atomic_write(file_name) as stream:
            stream.write(elements.tobytes())


def _dump(call: str, tensor: Tensor, label: int, first: int, dump_size: int, sides: tuple[int, ...]) -> None:
    program, memory, count = running.get(), bound(tensor, call, "tensor").memory, field(dump_size, "`dump_size`", _U32)
    if memory.space not in _DUMPABLE:
        raise Fault("wrong-memory", f"`{call}` cannot reach {memory.space}", "dump a tensor in GM, UB, L1 or L0C")
    if not memory.is_global and program.skips(call, memory.core_kind):
        return
    operand(tensor, call, "tensor", memory.space)
    dumped, size = program.state(_Dumped), tensor.dtype.size
    if dumped.nbytes + max(count, math.prod(sides)) * size > DUMP_BYTES:
        program.warn("dump-full", f"`{call}` prints nothing, because a core may dump 1 MiB", "dump fewer elements")
        return
    dumped.nbytes += count * size
    elements = _look(program, call, tensor, first, count)
    address = memory.address + tensor.address + first * size
    emit(
        program,
        f"[{program.core.run.name}] DumpTensor: desc={label}, addr={address:#x}, "
        f"data_type={tensor.dtype}, position={memory.space}, dump_size={count}\n"
        f"{NOT_COMPUTED if elements is None else _shaped(_words(elements), sides or (count,))}\n",
    )


def _look(program: Program, call: str, tensor: Tensor, first: int, count: int) -> Array | None:
    size = tensor.dtype.size
    if not size:
        raise Fault("dtype", f"`{call}` has no form for {tensor.dtype}", "view the bytes with reinterpret_cast")
    look = _Look(call, Span(tensor, count * size, (), first * size))
    program.admit(look)
    send_barrier(program, Pipe.S)
    program.core.issue(look)
    return look.elements


def _words(elements: Array) -> list[str]:
    values: list[Any] = elements.tolist()
    return [f"{value:f}" if isinstance(value, float) else str(value) for value in values]


def _shaped(words: list[str], sides: tuple[int, ...]) -> str:
    """Elements that the shape has and the dump lacks are dashes; those beyond the shape follow it."""
    size = math.prod(sides)
    rows, rest = words[:size] + ["-"] * (size - len(words)), words[size:]
    for depth, side in enumerate(reversed(sides) if size else ()):
        separator = ",\n" + " " * (len(sides) - depth) if depth else ", "
        rows = [f"[{separator.join(rows[at : at + side])}]" for at in range(0, len(rows), side)]
    return "".join(rows or ["[]"]) + (f"\n[{', '.join(rest)}]" if rest else "")
