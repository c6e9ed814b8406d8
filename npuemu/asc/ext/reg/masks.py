"""Making masks, and combining them bit by bit."""

from collections.abc import Callable

import numpy as np

from npuemu.asc.arguments import field, member
from npuemu.asc.enums import CMPMODE
from npuemu.asc.ext.reg.enums import MaskPattern
from npuemu.asc.ext.reg.lanewise import unit_of
from npuemu.asc.ext.reg.operands import MaskReg, RegTensor, lane_type
from npuemu.asc.ext.reg.recording import Recording, lanes, recording
from npuemu.errors import Fault, UsageError
from npuemu.isa.dtypes import DataType
from npuemu.isa.hardware import REPEAT
from npuemu.isa.memory import Array
from npuemu.isa.register_formulas import NUMBERS, lanes_of
from npuemu.isa.register_tape import EVERY, Value, active_bytes, constant, leading_lanes, to_flags, whole_lanes

_TESTS = {
    CMPMODE.LT: np.less,
    CMPMODE.GT: np.greater,
    CMPMODE.EQ: np.equal,
    CMPMODE.LE: np.less_equal,
    CMPMODE.GE: np.greater_equal,
    CMPMODE.NE: np.not_equal,
}
_LOGIC: dict[str, tuple[Callable[..., Array], Callable[..., int]]] = {
    "not_": (lambda a, m: (a ^ 1) & m, lambda a, m: m),
    "and_": (lambda a, b, m: a & b & m, lambda a, b, m: a & b & m),
    "or_": (lambda a, b, m: (a | b) & m, lambda a, b, m: (a | b) & m),
    "xor": (lambda a, b, m: (a ^ b) & m, lambda a, b, m: (a | b) & m),
    "select": (lambda a, b, m: a & m | b & (m ^ 1), lambda a, b, m: a & m | b),
    "move": (lambda a, m=1: a & m, lambda a, m=EVERY: a & m),
}
"""What each gives, and the bits that it may set, from those that its operands may have."""


def create_mask(dtype: DataType, pattern: MaskPattern = MaskPattern.ALL) -> MaskReg:
    tape, size = recording("create_mask"), lane_type(dtype, "`dtype` of create_mask").size
    name, count = member(pattern, MaskPattern, "`pattern`").name, REPEAT // size
    if name.startswith("M"):
        return _fixed(tape, sum(1 << lane * size for lane in range(0, count, int(name[1]))))
    active = (
        int(name[2:]) if name.startswith("VL") else {"ALL": count, "ALLF": 0, "H": count // 2, "Q": count // 4}[name]
    )
    if active > count:
        raise Fault("bad-value", f"{name} is more than the {count} lanes of {dtype}", "use MaskPattern.ALL")
    return _fixed(tape, leading_lanes(active, size))


def update_mask(dtype: DataType, count: int) -> tuple[MaskReg, int]:
    """The mask of the first `count` lanes, or of all; and how many of `count` are left for later registers."""
    tape, size = recording("update_mask"), lane_type(dtype, "`dtype` of update_mask").size
    count = field(count, "`count` of update_mask", 2**32 - 1)
    return _fixed(tape, leading_lanes(count, size)), max(count - REPEAT // size, 0)


def _fixed(tape: Recording, bits: int) -> MaskReg:
    mask = MaskReg()
    tape.write(mask, constant("mask", to_flags(bits)))
    return mask


def compare(dst: MaskReg, a: RegTensor, b: RegTensor, mask: MaskReg, mode: CMPMODE = CMPMODE.EQ) -> None:
    """The active lanes in which the comparison holds."""
    tape, dtype = recording("compare"), lanes("compare", NUMBERS, a, b)
    _compare(tape, "compare", dst, dtype, (tape.read(a), tape.read(b)), mask, mode)


def compares(dst: MaskReg, a: RegTensor, scalar: float, mask: MaskReg, mode: CMPMODE = CMPMODE.EQ) -> None:
    tape, dtype = recording("compares"), lanes("compares", NUMBERS, a)
    number = tape.add(constant(None, tape.scalar(scalar, dtype)))
    _compare(tape, "compares", dst, dtype, (tape.read(a), number), mask, mode)


def _compare(
    tape: Recording, call: str, dst: MaskReg, dtype: DataType, inputs: tuple[Value, Value], mask: MaskReg, mode: CMPMODE
) -> None:
    size, test, active = dtype.size, _TESTS[member(mode, CMPMODE, "`mode`")], tape.mask(mask, call)
    possible = active_bytes(active.possible, size)
    tape.decides(*inputs)

    def compute(a: Array, b: Array, m: Array) -> Array:
        result = np.zeros(REPEAT, np.uint8)
        result[::size] = test(lanes_of(a, dtype), lanes_of(b, dtype)) & m[::size]
        return result

    def needs(wanted: int) -> list[int]:
        touched = whole_lanes(wanted, size)
        return [touched & possible, touched & possible, touched]

    value = Value(unit_of("arithmetic", dtype), compute, (*inputs, active), needs)
    value.possible = possible & leading_lanes(REPEAT, size)
    tape.operations += value.possible.bit_count()
    require_masks(call, dst)
    tape.write(dst, value)


def on_masks(call: str, dst: MaskReg, *sources: object) -> None:
    """`not_`, `and_`, `or_`, `xor`, `select` or `move`, given masks alone."""
    tape = recording(call)
    inputs = tuple([tape.read(source) for source in require_masks(call, *sources)])
    compute, bound = _LOGIC[call]
    live = EVERY if call == "select" else inputs[-1].possible
    value = Value("mask", compute, inputs, lambda wanted: [*[wanted & live] * (len(inputs) - 1), wanted])
    value.possible = bound(*[source.possible for source in inputs])
    tape.write(dst, value)


def require_masks(call: str, *registers: object) -> list[MaskReg]:
    masks = [register for register in registers if type(register) is MaskReg]
    if len(masks) < len(registers):
        other = next(register for register in registers if type(register) is not MaskReg)
        raise UsageError(f"`{call}` takes a MaskReg here, not {type(other).__name__}")
    return masks
