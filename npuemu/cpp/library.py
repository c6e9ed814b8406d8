"""The library calls whose C++ shape differs from the kernel language's. Headers name them as "library:NAME"."""

import math
from typing import TypeVar

from npuemu import asc
from npuemu.asc import adv, ext
from npuemu.asc.adv.rows import NARROWEST, Workspace
from npuemu.asc.adv.scratch import Scratch, extent
from npuemu.asc.pipe import pop_stack_buffer
from npuemu.asc.program import running
from npuemu.asc.structs import Struct, plain_fields
from npuemu.asc.tensor_lists import _within
from npuemu.errors import Fault
from npuemu.isa.hardware import BLOCK, CoreKind

__all__ = ["pop_stack_buffer"]

S = TypeVar("S", bound=Struct)
Local = asc.LocalTensor


def unpacked(kind: type[S], data: bytes) -> S:
    """A flat struct from the bytes of its C++ twin, which may have more fields at its end."""
    layout = kind._layout.from_buffer_copy(data)
    return kind(**{name: getattr(layout, name) for name in kind.struct_fields})


def softmax(
    dst: Local,
    sums: Local | None,
    maxima: Local | None,
    src: Local,
    data: bytes,
    tmp: Local | None,
    is_basic_block: bool,
    is_nz: bool,
) -> None:
    """The form without `sums` and `maxima` keeps them at the start of its scratch."""
    program, tiling = running.get(), unpacked(adv.SoftmaxTiling, data)
    if program.skips("adv.softmax", CoreKind.VECTOR):
        return
    if sums is None or maxima is None:
        sides = src.get_shape_info().sides or [plain_fields(tiling)[name] for name in ("src_m", "src_k")]
        nbytes = math.prod(sides[:-1]) * BLOCK
        extents = {role: extent(tensor, math.prod(sides)) for role, tensor in (("dst", dst), ("src", src))}
        scratch = Scratch(program, "adv.softmax", tmp, 2 * nbytes + Workspace.bytes_for(1, NARROWEST, 1), extents)
        sums, maxima = (scratch.take(src.dtype, nbytes // src.dtype.size) for _ in range(2))
        tmp = scratch.take(asc.uint8, scratch.nbytes - 2 * nbytes)
        tmp.set_buffer_len(scratch.nbytes - 2 * nbytes)
    adv.softmax(dst, sums, maxima, src, tiling, tmp, False, is_basic_block, is_nz)


def rmsnorm(
    dst: Local, src: Local, gamma: Local, epsilon: float, data: bytes, tmp: Local | None, is_basic_block: bool
) -> None:
    adv.rmsnorm(dst, src, gamma, epsilon, unpacked(adv.RmsNormTiling, data), tmp, is_basic_block)


def broadcast(
    dst: Local, src: Local, dst_shape: list[int], src_shape: list[int], axis: int, tmp: Local | None = None
) -> None:
    """A chip goes by `axis`, and the kernel language by the shapes, so the two must agree."""
    if dst_shape != src_shape and src_shape != [1 if i == axis else side for i, side in enumerate(dst_shape)]:
        raise Fault(
            "bad-value",
            f"`Broadcast` along axis {axis} cannot turn the shape {src_shape} into {dst_shape}",
            "name the axis on which the source has length 1",
        )
    ext.broadcast(dst, src, dst_shape, src_shape, tmp)


def listed_pointer(tensors: asc.ListTensorDesc, index: int, desc: asc.TensorDesc | None = None) -> int:
    """A C++ table holds the pointers that the kernel uses, so they need no looking up."""
    if desc:
        tensors.get_desc(desc, index)
        return desc._pointer or 0
    return tensors._word(tensors._pointers + _within(index, tensors._count, "tensor"))


def store_atomic_config() -> int:
    kind, operation = asc.get_store_atomic_config()
    return int(kind.known()) << 16 | int(operation.known())


def arch_version() -> int:
    version = asc.number(0, asc.uint32)
    asc.get_arch_version(version)
    return int(version.known())
