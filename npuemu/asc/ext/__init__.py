"""What a chip can do and pyasc cannot say. A kernel that uses this module runs here, but not through pyasc."""

from npuemu.asc.vector_index import create_vec_index
from npuemu.isa.dtypes import bfloat16, int4

__all__ = ["bfloat16", "create_vec_index", "int4"]
