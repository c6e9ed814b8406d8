"""The element types, with the aliases that only this path has."""

from npuemu.isa.dtypes import (
    DataType,
    float16,
    float32,
    float64,
    int1,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
    void,
)

__all__ = [
    "DataType",
    "KnownTypes",
    "bit",
    "bool_",
    "double",
    "float16",
    "float32",
    "float64",
    "float_",
    "half",
    "int1",
    "int8",
    "int16",
    "int32",
    "int64",
    "int_",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "void",
]

bit, bool_, int_ = int1, int8, int32
half, float_, double = float16, float32, float64


class KnownTypes:
    """Every type as an attribute."""

    void, int1, bit, bool_ = void, int1, bit, bool_
    int8, int16, int32, int64, int_ = int8, int16, int32, int64, int_
    uint8, uint16, uint32, uint64 = uint8, uint16, uint32, uint64
    float16, float32, float64 = float16, float32, float64
    half, float_, double = half, float_, double
