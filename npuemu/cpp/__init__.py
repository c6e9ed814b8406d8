"""The C++ front end. `load` gives a kernel of an Ascend C source, and `npuemu run` runs whole programs."""

from npuemu.cpp.loading import Kernel, load

__all__ = ["Kernel", "load"]
