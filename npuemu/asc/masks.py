"""The vector mask: the calls that set it, and the lanes that a count or a mask argument selects."""

from typing import Any, TypeAlias

from npuemu.asc.arguments import element_type, field, member
from npuemu.asc.enums import MaskMode
from npuemu.asc.leftovers import report_inherited_mask
from npuemu.asc.program import Program, running
from npuemu.asc.registers import FULL_MASK, Registers
from npuemu.errors import UsageError
from npuemu.isa.dtypes import DataType
from npuemu.isa.hardware import REPEAT
from npuemu.isa.lanes import Lanes, leading
from npuemu.isa.vector import Vector

Mask: TypeAlias = int | list[int] | tuple[int, ...]
"""A number of leading lanes, or a bit for each lane in two 64-bit words, low word first."""

MAX_REPEATS = 255
_WORD = 2**64 - 1
_MAX_COUNT = 2**32 - 1


def set_mask_count() -> None:
    """From now on the mask is the total number of elements, and repeat counts are ignored."""
    registers = _written()
    registers.counter_mode, registers.mode_site = True, running.get().site()


def set_mask_norm() -> None:
    _written().counter_mode = False


def reset_mask() -> None:
    _write_mask(FULL_MASK)


def set_vector_mask(*mask: Any, dtype: DataType | None = None, mode: MaskMode | None = None) -> None:
    """`(length, dtype, mode)` or `(mask_high, mask_low, dtype, mode)`. The mode itself is not changed."""
    if mode is None and mask:
        *mask, mode = mask  # type: ignore[assignment]
    if dtype is None and mask:
        *mask, dtype = mask  # type: ignore[assignment]
    if len(mask) not in (1, 2):
        raise UsageError("set_vector_mask takes (length, dtype, mode) or (mask_high, mask_low, dtype, mode)")
    width = REPEAT // max(element_type(dtype, "`dtype` of set_vector_mask").size, 2)
    counter = member(mode, MaskMode, "`mode` of set_vector_mask") is MaskMode.COUNTER
    _write_mask(register_value(mask[0] if len(mask) == 1 else mask[::-1], width, counter))


def init_soc_state() -> None:
    """Restore the default modes, as making a TPipe does."""
    _written().reset_modes()


def counted(program: Program, width: int, count: int, is_set_mask: bool = True) -> Lanes:
    """The lanes of a call that ends in a count. It leaves the mask full, in normal mode."""
    if not is_set_mask:
        return masked(program, width, 0, 1, False)
    registers = program.registers
    registers.mask, registers.counter_mode, registers.mask_written = FULL_MASK, False, True
    registers.is_reset = True
    return leading(field(count, "`count`"), width)


def masked(program: Program, width: int, mask: Mask, repeats: int, is_set_mask: bool = True) -> Lanes:
    """The lanes of a call that ends in a mask and a repeat count. It leaves its mask in the register."""
    registers = program.registers
    if is_set_mask:
        registers.mask, registers.mask_written = register_value(mask, width, registers.counter_mode), True
        registers.mask_site = program.site()
    elif registers.mask_site < 0 and not registers.is_reset:
        report_inherited_mask(program)
    if registers.counter_mode:
        return leading(registers.mask & _MAX_COUNT, width)
    return Lanes(width, registers.mask & (1 << width) - 1, field(repeats, "the repeat count", MAX_REPEATS))


def charge_mask(program: Program, work: Vector) -> Vector:
    """Give a vector instruction the cost of any mask write since the one before."""
    work.writes_mask, program.registers.mask_written = program.registers.mask_written, False
    return work


def register_value(mask: Mask, width: int, counter: bool) -> int:
    if not isinstance(mask, list | tuple):
        number = field(mask, "`mask`", _MAX_COUNT if counter else _WORD)
        return number if counter else (1 << min(number, width)) - 1
    if not 1 <= len(mask) <= 2:
        raise UsageError(f"a bit mask is [low 64 bits, high 64 bits], not {len(mask)} numbers")
    return sum(field(word, "a word of `mask`", _WORD) << 64 * i for i, word in enumerate(mask))


def _write_mask(mask: int) -> None:
    registers = _written()
    registers.mask, registers.mask_site = mask, running.get().site()


def _written() -> Registers:
    program = running.get()
    program.core.clock += program.chip.issue_cycles
    program.registers.mask_written = True
    return program.registers
