"""Scalar accesses to GM that go past the data cache, so that cores see each other's without a flush."""

from npuemu.asc.arguments import require_types, scalar, typed
from npuemu.asc.program import running
from npuemu.asc.scalars import PlainValue, Runtime
from npuemu.asc.tensors import GlobalAddress, GlobalTensor
from npuemu.isa.dtypes import DataType
from npuemu.isa.scalar import ScalarLoad, ScalarStore

_INTEGERS = frozenset((DataType(f"{sign}int{bits}"),) for sign in ("", "u") for bits in (8, 16, 32, 64))


class _Load(ScalarLoad):
    name = "read_gm_bypass_dcache"
    is_cached = False


class _Store(ScalarStore):
    name = "write_gm_bypass_dcache"
    is_cached = False


def read_gm_bypass_dcache(address: GlobalAddress) -> Runtime:
    """The integer at `address`. It takes as long as a miss, every time."""
    tensor = _element(_Load.name, address)
    running.get().issue(load := _Load(tensor, 0))
    return PlainValue(load.value, tensor.dtype, load.origin)


def write_gm_bypass_dcache(address: GlobalAddress, value: int) -> None:
    program, tensor = running.get(), _element(_Store.name, address)
    program.issue(_Store(tensor, 0, scalar(program, value, tensor.dtype)))


def _element(call: str, address: GlobalAddress) -> GlobalTensor:
    tensor = GlobalTensor()
    tensor.set_global_buffer(typed(address, GlobalAddress, f"`address` of {call}"))
    require_types(call, (tensor.dtype,), _INTEGERS)
    return tensor
