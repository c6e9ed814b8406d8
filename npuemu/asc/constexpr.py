"""Compile-time values."""

from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeAlias, TypeVar

T = TypeVar("T")


class Constant(Generic[T]):
    """As an annotation, keeps a parameter a Python value. As a wrapper, marks a global as one."""

    value: T

    def __init__(self, value: T) -> None:
        self.value = self.unwrap(value)

    def __repr__(self) -> str:
        return f"ConstExpr({self.value!r})"

    def __str__(self) -> str:
        return str(self.value)

    @staticmethod
    def unwrap(obj: Any) -> Any:
        return obj.value if isinstance(obj, Constant) else obj


if TYPE_CHECKING:  # inside a kernel a ConstExpr[int] is an int, and type checkers should treat it so
    ConstExpr: TypeAlias = Annotated[T, "compile-time"]
else:
    ConstExpr = Constant
