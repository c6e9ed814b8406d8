"""pyasc's core modules. The three that are files have names that `asc` does not export."""

from importlib import import_module

from npuemu.asc.language.core import dtype as dtype
from npuemu.asc.language.core import ir_value as ir_value
from npuemu.asc.language.core import struct as struct
from npuemu.asc.language.mirrors import mirror

_MIRRORS = "aipp_types array constexpr enums memory_allocator ops properties range tensor types utils"

mirror(__name__, import_module("npuemu.asc"), _MIRRORS.split())
