"""The atomic modes, in which a store combines with what GM holds."""

from dataclasses import dataclass

from npuemu.asc.arguments import element_type, member, require_types
from npuemu.asc.enums import AtomicDtype, AtomicOp
from npuemu.asc.program import Program, running
from npuemu.asc.scalars import PlainValue, Runtime
from npuemu.errors import Fault
from npuemu.isa.dtypes import DataType, bfloat16, float16, float32, int8, int16, int32
from npuemu.isa.transfer import Transfer

__all__ = [
    "get_store_atomic_config",
    "set_atomic_add",
    "set_atomic_max",
    "set_atomic_min",
    "set_atomic_none",
    "set_atomic_type",
    "set_store_atomic_config",
]

_TYPES = {(dtype,) for dtype in (int8, int16, int32, float16, bfloat16, float32)}


@dataclass
class _StoreConfig:
    atomic_type: AtomicDtype = AtomicDtype.ATOMIC_NONE
    atomic_op: AtomicOp = AtomicOp.ATOMIC_SUM


def set_atomic_add(dtype: DataType) -> None:
    """Later copies and fixpipes to GM add to what is there, as `dtype`. Integers wrap. GM is not cleared first."""
    _set("set_atomic_add", dtype, "add")


def set_atomic_max(dtype: DataType) -> None:
    """Later copies and fixpipes to GM keep the greater of the old and the new element."""
    _set("set_atomic_max", dtype, "max")


def set_atomic_min(dtype: DataType) -> None:
    """Later copies and fixpipes to GM keep the lesser of the old and the new element."""
    _set("set_atomic_min", dtype, "min")


def set_atomic_type(dtype: DataType) -> None:
    """Change the type in which atomic stores combine, and keep their operation."""
    _set("set_atomic_type", dtype, running.get().registers.atomic)


def set_atomic_none() -> None:
    """Later stores overwrite again."""
    running.get().registers.atomic = None


def _set(call: str, dtype: DataType, operation: str | None) -> None:
    registers = running.get().registers
    require_types(call, (element_type(dtype, f"`dtype` of {call}"),), _TYPES)
    if operation != registers.atomic:
        registers.atomic_site, registers.atomic_stores = running.get().site(), {}
    registers.atomic, registers.atomic_type = operation, dtype


def set_store_atomic_config(atomic_type: AtomicDtype, atomic_op: AtomicOp) -> None:
    """Write the scalar unit's atomic register. Copies do not read it, and npuemu's scalar stores do not either."""
    config = running.get().state(_StoreConfig)
    config.atomic_type = member(atomic_type, AtomicDtype, "`atomic_type`")
    config.atomic_op = member(atomic_op, AtomicOp, "`atomic_op`")


def get_store_atomic_config() -> tuple[Runtime, Runtime]:
    """The type and the operation that `set_store_atomic_config` wrote."""
    config = running.get().state(_StoreConfig)
    return PlainValue(int(config.atomic_type), int16), PlainValue(int(config.atomic_op), int16)


def issue_copy(program: Program, copy: Transfer) -> None:
    """Issue a copy, which takes the atomic mode if it stores to GM."""
    registers, target = program.registers, copy.target
    if registers.atomic and target.memory.is_global:
        copy.atomic, copy.atomic_type = registers.atomic, registers.atomic_type
        if target.tensor.dtype is not copy.atomic_type:
            message = (
                f"`{copy.name}` stores {target.tensor.dtype}, and atomic {copy.atomic} is on for {copy.atomic_type}"
            )
            fix = "give set_atomic_type the tensor's type, or call set_atomic_none first"
            if target.length % copy.atomic_type.size:
                raise Fault("dtype", message, fix)
            program.warn("dtype", message, fix)
    program.issue(copy)
