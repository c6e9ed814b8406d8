"""Registers and pointers. They live for one call of one function."""

from functools import total_ordering
from typing import TYPE_CHECKING, Any, NoReturn

from npuemu.asc.arguments import element_type, member, whole
from npuemu.asc.ext.reg.enums import RegTrait
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.dtypes import DataType
from npuemu.isa.hardware import REPEAT
from npuemu.isa.register_formulas import NUMBERS
from npuemu.isa.register_tape import Value

if TYPE_CHECKING:
    from npuemu.asc.ext.reg.recording import Recording

VECTOR_BYTES = REPEAT


def lane_type(dtype: Any, what: str) -> DataType:
    if element_type(dtype, what) not in NUMBERS:
        if not dtype.size:
            raise UnsupportedError(f"npuemu does not emulate registers of {dtype}")
        raise Fault("dtype", f"registers do not hold {dtype}", "use float32, or move the bits as int64")
    return dtype  # type: ignore[no-any-return]


class Cell:
    """One register's contents, which views of other types share."""

    __slots__ = ("recording", "value")

    def __init__(self) -> None:
        self.value: Value
        self.recording: Recording | None = None
        """The call that last wrote it."""


class _Register:
    __slots__ = ("_cell",)

    def __init__(self) -> None:
        self._cell = Cell()

    def __bool__(self) -> NoReturn:
        raise UsageError("a function cannot branch on a register; use `compare` and `select`, or a mask")

    def __eq__(self, other: object) -> NoReturn:
        raise UsageError("`==` and `!=` do not compare the lanes of a register; use `compare` or `compares`")

    __hash__ = object.__hash__


class RegTensor(_Register):
    """256 bytes, as lanes of `dtype`."""

    __slots__ = ("dtype",)

    def __init__(self, dtype: DataType, trait: RegTrait = RegTrait.RegTraitNumOne) -> None:
        if trait is not RegTrait.RegTraitNumOne and member(trait, RegTrait, "`trait`"):
            raise UnsupportedError(
                "npuemu does not emulate RegTraitNumTwo; use one register of 32 64-bit lanes, or pairs of 32-bit lanes"
            )
        self._cell = Cell()
        self.dtype = lane_type(dtype, "the argument of RegTensor")

    def reinterpret_cast(self, dtype: DataType) -> "RegTensor":
        """The same register, with lanes of another type."""
        view = RegTensor(dtype)
        view._cell = self._cell
        return view


class MaskReg(_Register):
    """A bit for each byte of a register. A lane is active if the bit of its first byte is set."""

    __slots__ = ()


class AddrReg:
    """An offset in bytes, from `create_addr_reg`."""

    __slots__ = ("_nbytes",)

    def __init__(self, nbytes: int) -> None:
        self._nbytes = nbytes


@total_ordering
class Pointer:
    """What a LocalTensor becomes inside a function. `p + n` and `p[n:]` are `n` elements further on."""

    __slots__ = ("address", "dtype", "tensor")

    def __init__(self, tensor: int, address: int, dtype: DataType) -> None:
        self.tensor = tensor
        """Which of the function's tensors it came from."""
        self.address = address
        self.dtype = dtype

    def __add__(self, elements: int | AddrReg) -> "Pointer":
        if type(elements) is int:
            step = elements * self.dtype.size
        else:
            step = elements._nbytes if type(elements) is AddrReg else whole(elements, "an offset") * self.dtype.size
        return Pointer(self.tensor, self.address + step, self.dtype)

    __radd__ = __add__

    def __sub__(self, elements: int) -> "Pointer":
        return self + -whole(elements, "an offset")

    def __eq__(self, other: object) -> bool:
        return self.address == other.address if type(other) is Pointer else NotImplemented

    def __lt__(self, other: "Pointer") -> bool:
        return self.address < other.address if type(other) is Pointer else NotImplemented

    def __hash__(self) -> int:
        return self.address

    def __getitem__(self, index: slice) -> "Pointer":
        if type(index) is not slice or index.stop is not None or index.step is not None:
            raise UnsupportedError(
                "npuemu does not emulate scalar accesses to UB in a register function; "
                "`p + n` or `p[n:]` is a pointer, and a DIST_BRC load reads one element"
            )
        return self + (0 if index.start is None else index.start)

    __iter__ = None

    def reinterpret_cast(self, dtype: DataType) -> "Pointer":
        return Pointer(self.tensor, self.address, lane_type(dtype, "the argument of reinterpret_cast"))

    def __repr__(self) -> str:
        return f"<pointer to {self.dtype} at UB byte {self.address}>"
