"""Host arrays, and their places in the device's GM."""

import operator
import sys
import weakref
from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from npuemu.errors import UsageError
from npuemu.isa.dtypes import DataType
from npuemu.isa.hardware import round_up
from npuemu.isa.memory import POISON, Array, GlobalMemory
from npuemu.isa.ranges import Ranges

ALIGNMENT = 512
ELEMENT_TYPES = [
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "float16",
    "bfloat16",
    "float32",
    "float64",
]


class Workspace(np.ndarray[Any, np.dtype[np.uint8]]):
    """Scratch GM: its bytes start unwritten, and it is never an output."""

    known: Array
    """The bits of each byte that kernels have written."""


def workspace(nbytes: int) -> Array:
    """Scratch GM for a kernel, as a uint8 array; `.view(dtype)` gives it another element type."""
    try:
        size = operator.index(nbytes)
    except TypeError:
        size = -1
    if size < 0:
        raise UsageError(f"the size of a workspace is a whole number of bytes, not {nbytes!r}")
    scratch = Workspace((size,), np.uint8)
    scratch[...] = POISON
    scratch.known = np.zeros(size, np.uint8)
    return scratch


class HostArray(NamedTuple):
    """An argument's bytes, `offset` bytes into the `whole_size` bytes that `owner` holds."""

    dtype: DataType
    data: Array
    owner: Any
    offset: int
    whole_size: int


def host_array(name: str, value: Any) -> HostArray | None:
    """A NumPy array or a torch tensor as a kernel sees it, or None for anything else."""
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        if value.device.type != "cpu":
            raise UsageError(f"`{name}` is on the device '{value.device}'; pass a CPU tensor")
        dtype = _element_type(name, str(value.dtype).removeprefix("torch."))
        if not value.is_contiguous():
            raise UsageError(f"`{name}` is not contiguous; pass {name}.contiguous()")
        if value.is_neg():
            raise UsageError(f"`{name}` is a negated view, whose bytes have the other sign; pass {name}.resolve_neg()")
        storage = value.untyped_storage()
        data = value.detach().reshape(-1).view(torch.uint8).numpy()
        return HostArray(dtype, data, storage, value.storage_offset() * dtype.size, storage.nbytes())
    if not isinstance(value, np.ndarray):
        return None
    dtype = _element_type(name, value.dtype.name)
    if not value.dtype.isnative:
        raise UsageError(f"`{name}` has the wrong byte order; pass {name}.astype(np.{dtype})")
    if not value.flags.c_contiguous:
        raise UsageError(
            f"`{name}` is not contiguous in C order, and a kernel sees flat memory; "
            f"pass np.ascontiguousarray({name}), and read any results from that copy"
        )
    owner = value
    while isinstance(owner.base, np.ndarray) and owner.base.flags.forc:
        owner = owner.base
    data = np.asarray(value).reshape(-1).view(np.uint8)
    offset = value.ctypes.data - owner.ctypes.data if value.size else 0
    return HostArray(dtype, data, owner, offset, owner.nbytes)


def with_common_owners(arrays: Mapping[str, HostArray]) -> dict[str, HostArray]:
    """Arguments can share bytes under two owners, as a tensor and its `.numpy()` do. The larger owner takes both."""
    joined = dict(arrays)
    for names in combinations(arrays, 2):
        first, second = joined[names[0]], joined[names[1]]
        if first.owner is second.owner or not np.may_share_memory(first.data, second.data):
            continue
        large, small = (first, second) if first.whole_size >= second.whole_size else (second, first)
        shift = (small.data.ctypes.data - small.offset) - (large.data.ctypes.data - large.offset)
        for name, array in joined.items():
            if array.owner is small.owner:
                if not 0 <= array.offset + shift <= large.whole_size - array.data.size:
                    raise UsageError(
                        f"`{names[0]}` and `{names[1]}` share bytes, but no array holds them both; "
                        "make one array of the whole buffer, and pass slices of it"
                    )
                joined[name] = array._replace(
                    owner=large.owner, offset=array.offset + shift, whole_size=large.whole_size
                )
    return joined


def _element_type(name: str, dtype: str) -> DataType:
    if dtype not in ELEMENT_TYPES:
        raise UsageError(f"`{name}` has elements of type {dtype}; kernels take {', '.join(ELEMENT_TYPES)}")
    return DataType(dtype)


class AddressSpace:
    """Gives each base array a GM address in order of first use, so that host pointers never affect timing."""

    def __init__(self) -> None:
        self.unknown = Ranges()
        """Bytes that timing-only launches would have written, and whose host values are therefore wrong."""
        self._next = 0
        self._placed: dict[int, tuple[int, weakref.ref[Any]]] = {}

    def memory(self, name: str, array: HostArray) -> GlobalMemory:
        key, placed, unknown = id(array.owner), self._placed, self.unknown
        if key not in placed:
            start = self._next
            self._next = end = start + round_up(array.whole_size + 1, ALIGNMENT)

            def forget(_: object, exiting: Callable[[], bool] = sys.is_finalizing) -> None:
                if not exiting():
                    del placed[key]
                    unknown.discard(start, end)

            placed[key] = start, weakref.ref(array.owner, forget)
        address = placed[key][0]
        memory = GlobalMemory(name, array.data, address + array.offset, address)
        if isinstance(array.owner, Workspace) and hasattr(array.owner, "known"):
            memory.known = array.owner.known[array.offset :][: memory.size]
        return memory
