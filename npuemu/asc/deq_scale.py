"""The register that holds the scale, and perhaps an offset, for the conversions that dequantise."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from npuemu.asc.arguments import operand, overloaded, require_types, whole
from npuemu.asc.flags import order
from npuemu.asc.params import Params
from npuemu.asc.program import Program, running
from npuemu.asc.scalars import converted
from npuemu.asc.tensors import LocalTensor
from npuemu.errors import Fault, UsageError
from npuemu.isa.dequantisation import OFFSETS, TABLE_WORDS, byte_word, half_word
from npuemu.isa.dtypes import float16, float32, uint64
from npuemu.isa.hardware import BLOCK, CoreKind, Pipe
from npuemu.isa.memory import Tensor
from npuemu.isa.scalar import ScalarStore

__all__ = ["VdeqInfo", "set_deq_scale"]


class VdeqInfo(Params, frozen=True):
    """A scale, an offset and a sign mode for each of the 16 elements of a block."""

    scale: Sequence[float] | None = None
    offset: Sequence[int] | None = None
    sign_mode: Sequence[bool] | None = None

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            values = getattr(self, name)
            if not isinstance(values, list | tuple) or len(values) != TABLE_WORDS:
                raise UsageError(f"`{name}` of VdeqInfo must be a list of {TABLE_WORDS} values")


class Form(StrEnum):
    HALF = "set_deq_scale(scale)"
    BYTE = "set_deq_scale(scale, offset, sign_mode)"
    TABLE = "set_deq_scale(vdeq, vdeq_info)"


@dataclass
class DeqScale:
    form: Form | None = None
    word: int | None = 2**64 - 1
    """None where a timing-only launch does not know the scale."""
    table: Tensor | None = None


def set_deq_scale(*args: Any, **kwargs: Any) -> None:
    """`(scale)` for int32 to half; `(scale, offset, sign_mode)` or `(vdeq, vdeq_info)` for int16 to 8 bits."""
    program = running.get()
    if not program.skips("set_deq_scale", CoreKind.VECTOR):
        register = program.state(DeqScale)
        overloaded("set_deq_scale", (_for_half, _for_bytes, _as_table), (program, register), args, kwargs)
        program.core.clock += program.chip.issue_cycles


def scale_word(program: Program, call: str, form: Form) -> int:
    """The register, for the instruction about to be issued, which takes it to have been set in `form`."""
    register = program.state(DeqScale)
    if register.form is not form:
        found = f"was last set by {register.form}" if register.form else "has not been set"
        program.warn("unset-register", f"`{call}` reads the dequantisation scale, which {found}", f"call {form} first")
    if register.word is None:
        program.has_unknown_operand = True
    return register.word or 0


def scale_table(program: Program, call: str) -> Tensor:
    register = program.state(DeqScale)
    if register.form is not Form.TABLE or register.table is None:
        raise Fault("unset-register", f"`{call}` has no table of scales to read", f"call {Form.TABLE} first")
    return register.table


def _for_half(program: Program, register: DeqScale, scale: float) -> None:
    number = converted(scale, float16)
    register.form, register.word = Form.HALF, None if number is None else half_word(number)


def _for_bytes(program: Program, register: DeqScale, scale: float, offset: int, sign_mode: bool) -> None:
    register.form, register.word = Form.BYTE, _byte_word(scale, offset, sign_mode)


def _as_table(program: Program, register: DeqScale, vdeq: LocalTensor, vdeq_info: VdeqInfo) -> None:
    require_types("set_deq_scale", (operand(vdeq, "set_deq_scale", "vdeq").dtype,), {(uint64,)})
    rows = zip(vdeq_info.scale or (), vdeq_info.offset or (), vdeq_info.sign_mode or (), strict=True)
    for index, row in enumerate(rows):
        word = _byte_word(*row)
        program.has_unknown_operand = word is None
        program.issue(ScalarStore(vdeq, index, word or 0))
    order(program, Pipe.S, Pipe.V)
    register.form, register.word, register.table = Form.TABLE, vdeq.address // BLOCK, vdeq


def _byte_word(scale: float, offset: int, sign_mode: bool) -> int | None:
    number, shift = converted(scale, float32), whole(offset, "`offset`")
    if shift not in OFFSETS:
        raise Fault(
            "field-overflow",
            f"the offset of `set_deq_scale` is {shift}, but its field holds {OFFSETS[0]} to {OFFSETS[-1]} (9 bits)",
            "add the rest of it with another instruction",
        )
    return None if number is None else byte_word(number, shift, bool(sign_mode))
