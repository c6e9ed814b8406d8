"""What a thread asks of the hardware around it: its indices, barriers, shared memory and cache policies."""

import math
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from npuemu.asc.arguments import element_type
from npuemu.asc.ext.simt.calls import Intrinsic, Register
from npuemu.asc.ext.simt.pointers import Pointer
from npuemu.asc.ext.simt.threads import NOBODY, Dim3, Line, Threads
from npuemu.asc.ext.simt.values import U32, Value, described
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.dtypes import DataType
from npuemu.trace.source import Site


class Indices:
    """Three uint32 values."""

    x: Value
    y: Value
    z: Value

    def __init__(self, read: Callable[[Threads], tuple[Any, ...]]) -> None:
        self.x, self.y, self.z = (Register(lambda threads, i=i: read(threads)[i]) for i in range(3))  # type: ignore[misc]


@cache
def _thread_indices(shape: Dim3) -> tuple[Value, ...]:
    return shape.place(np.arange(shape.size, dtype=U32))


@cache
def _unsigned(sizes: tuple[int, ...]) -> tuple[Value, ...]:
    return tuple(map(np.uint32, sizes))


def _grid(threads: Threads) -> Dim3:
    if threads.core.simulation.kernel.mix.vector > 1:
        raise UnsupportedError(
            "npuemu does not know what `block_idx` and `grid_dim` are where a block has two vector cores; "
            "pass asc.get_block_idx() to the function"
        )
    return threads.grid


thread_idx = Indices(lambda threads: _thread_indices(threads.shape))
block_dim = Indices(lambda threads: _unsigned(threads.shape))
block_idx = Indices(lambda threads: _unsigned(_grid(threads).place(threads.core.run.block)))
grid_dim = Indices(lambda threads: _unsigned(_grid(threads)))


@Intrinsic
def syncthreads(threads: Threads) -> None:
    """Wait for every thread of the block. What they wrote before is then visible to all."""
    if threads.mask is NOBODY:
        return
    if threads.mask is not True:
        absent = np.flatnonzero(np.logical_not(threads.mask))
        raise Fault(
            "divergent-barrier",
            f"{len(absent)} of the {threads.count} threads of block {threads.core.run.block} do not reach this barrier "
            f"with the others; the first is {threads.name(absent[0])}",
            "move the barrier out of the branch, and guard the work instead of returning or leaving a loop early",
        )
    threads.at(threads.line)
    threads.demand.barrier()
    if threads.memory.hazards:
        threads.memory.hazards.barrier()


@Intrinsic
def threadfence(threads: Threads) -> None:
    """Order the caller's own accesses. It waits for no other thread, so it settles no race."""
    threads.slots += 1


threadfence_block = threadfence


@Intrinsic
def shared(threads: Threads, dtype: DataType, shape: int | tuple[int, ...]) -> Pointer:
    """An array in UB that the block's threads share, as `__ubuf__` declares one. It starts unwritten."""
    sizes = shape if isinstance(shape, tuple) else (shape,)
    if not sizes or not all(type(size) is int and size > 0 for size in sizes):
        raise UsageError("the sizes of a shared array are positive constants; for others, use simt.dynamic_shared")
    dtype = element_type(dtype, "the type of a shared array")
    caller = sys._getframe(2)  # as in C, each declaration is one array, however often it runs
    declaration = caller.f_code, caller.f_lasti
    if threads.mask is NOBODY:
        pointer = threads.ub.unplaced(dtype).pointer()
    else:
        site, name = threads.site(), _variable(threads.line)
        pointer = threads.ub.static(declaration, dtype, math.prod(sizes), site, name).pointer()
    pointer.pitches = tuple(math.prod(sizes[first:]) for first in range(1, len(sizes)))
    threads.demand.cache_bytes = threads.ub.cache_bytes()
    return pointer


@Intrinsic
def dynamic_shared(threads: Threads, dtype: DataType) -> Pointer:
    """The UB that `function[grid, threads, ub_bytes]` asked for."""
    if not threads.ub.dynamic_bytes:
        raise UsageError("no dynamic UB was asked for: launch function[grid, threads, ub_bytes], or pass a LocalTensor")
    dtype = element_type(dtype, "the type of a shared array")
    if threads.mask is NOBODY:
        return threads.ub.unplaced(dtype).pointer()
    return threads.ub.dynamic(dtype, threads.site(), _variable(threads.line)).pointer()


def _variable(line: Line) -> str:
    """The name that a line assigns."""
    name = Site(*line).text().partition("=")[0].partition(":")[0].strip()
    return name if name.isidentifier() else "shared"


def pointer_for(call: str, pointer: Any, in_gm: bool = False) -> Pointer:
    if type(pointer) is not Pointer:
        raise UsageError(f"`{call}` takes a pointer, such as `x + i`, not {described(pointer)}")
    if in_gm and not pointer.region.memory.is_global:
        raise Fault("wrong-memory", f"`{call}` takes a pointer into GM, and this one is into UB", "index it instead")
    return pointer.flat()


@Intrinsic
def volatile(threads: Threads, pointer: Pointer) -> Pointer:
    """The same pointer, whose loads skip the data cache."""
    pointer_for("volatile", pointer)
    return Pointer(pointer.region, pointer.dtype, pointer.offset, pointer.pitches, is_volatile=True)


@Intrinsic
def ldca(threads: Threads, pointer: Pointer) -> Value:
    """Load through the data cache, as `pointer[0]` does."""
    return threads.memory.load(pointer_for("ldca", pointer, True), 0, threads.is_dependent)


@Intrinsic
def ldcg(threads: Threads, pointer: Pointer) -> Value:
    """Load past the data cache."""
    return threads.memory.load(pointer_for("ldcg", pointer, True), 0, threads.is_dependent, is_cached=False)


@Intrinsic
def stcg(threads: Threads, pointer: Pointer, value: Value) -> None:
    """Store past the data cache."""
    threads.memory.store(pointer_for("stcg", pointer, True), 0, value)


@Intrinsic
def stwt(threads: Threads, pointer: Pointer, value: Value) -> None:
    """Store, and keep the line in the data cache."""
    threads.memory.store(pointer_for("stwt", pointer, True), 0, value, fills_cache=True)
