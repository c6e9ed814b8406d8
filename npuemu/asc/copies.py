"""`data_copy` and `data_copy_pad`."""

from collections.abc import Collection
from typing import Any

import numpy as np

from npuemu.asc.arguments import bound, field, operand, overloaded, same_type, scalar
from npuemu.asc.enums import TPosition
from npuemu.asc.params import (
    DataCopyExtParams,
    DataCopyPadExtParams,
    DataCopyPadParams,
    DataCopyParams,
    Nd2NzParams,
)
from npuemu.asc.program import Program, running
from npuemu.asc.scalars import materialised
from npuemu.asc.tensors import BaseTensor
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.hardware import BLOCK, Space, round_up
from npuemu.isa.memory import Tensor
from npuemu.isa.span import Span
from npuemu.isa.transfer import NdToNz, PaddedLoad, Transfer

GM, UB, L1 = Space.GM, Space.UB, Space.L1
_PLAIN = {(GM, UB), (UB, GM), (UB, UB), (GM, L1), (L1, GM)}
_NOT_EMULATED = {(UB, L1), (L1, UB), (L1, Space.BIAS_TABLE), (Space.L0C, GM), (Space.L0C, L1)}


def data_copy(dst: BaseTensor, src: BaseTensor, *args: Any, **kwargs: Any) -> None:
    """Copy `count` elements, rounded down to 32-byte blocks; or bursts, by DataCopyParams; or by Nd2NzParams."""
    overloaded("data_copy", (_by_count, _by_bursts, _to_nz), (running.get(), dst, src), args, kwargs)


def data_copy_pad(dst: BaseTensor, src: BaseTensor, *args: Any, **kwargs: Any) -> None:
    """Copy bursts of any byte length: from GM by `data_copy_params, pad_params`, or to GM by the first alone."""
    overloaded("data_copy_pad", (_pad_in, _pad_out), (running.get(), dst, src), args, kwargs)


def set_pad_value(padding_value: float, pos: TPosition = TPosition.MAX) -> None:
    """The padding of later loads whose `is_pad` is false. The register holds the value's bits."""
    program, value = running.get(), materialised(padding_value)
    program.registers.pad_value = np.array(value.known(), value.dtype.numpy).tobytes().ljust(8, b"\0")


def runs_here(program: Program, call: str, dst: Any, src: Any, paths: Collection[tuple[Space, Space]]) -> bool:
    """Check the two ends of a copy against the `paths` that it has. False if it is for the other kind of core."""
    source, target = bound(src, call, "src").memory, bound(dst, call, "dst").memory
    path = source.space, target.space
    if path not in paths:
        if path in _NOT_EMULATED and call.startswith("data_copy"):
            raise UnsupportedError(f"npuemu does not emulate this `{call}` from {path[0]} to {path[1]}")
        raise Fault(
            "wrong-memory",
            f"this form of `{call}` has no path from {path[0]} to {path[1]}",
            f"it goes {', '.join(sorted(f'from {a} to {b}' for a, b in paths))}",
        )
    if program.skips(call, (target if source.is_global else source).core_kind):
        return False
    operand(src, call, "src", source.space)
    operand(dst, call, "dst", target.space)
    return True


def _copies(program: Program, call: str, dst: Tensor, src: Tensor, paths: Collection[tuple[Space, Space]]) -> bool:
    if not runs_here(program, call, dst, src, paths):
        return False
    same_type(call, dst, src)
    return True


def _by_count(program: Program, dst: Tensor, src: Tensor, count: int) -> None:
    if not _copies(program, "data_copy", dst, src, _PLAIN):
        return
    wanted = field(count, "`count`") * dst.dtype.size
    length = wanted - wanted % BLOCK
    if length != wanted:
        size = dst.dtype.size
        program.warn(
            "rounded-down",
            f"`data_copy` moves whole 32-byte blocks, so {wanted} bytes round down to {length}: "
            f"elements {length // size} to {wanted // size - 1} are not copied",
            f"use data_copy_pad, or make the count a multiple of {BLOCK // size}",
        )
    if length:
        program.issue(Transfer("data_copy", Span(dst, length), Span(src, length)))


def _by_bursts(program: Program, dst: Tensor, src: Tensor, repeat_params: DataCopyParams) -> None:
    p = repeat_params
    if _copies(program, "data_copy", dst, src, _PLAIN) and p.block_count and p.block_len:
        length = p.block_len * BLOCK
        target = Span(dst, length, ((p.block_count, length + p.dst_stride * BLOCK),))
        source = Span(src, length, ((p.block_count, length + p.src_stride * BLOCK),))
        program.issue(Transfer("data_copy", target, source))


def _to_nz(program: Program, dst: Tensor, src: Tensor, intri_params: Nd2NzParams) -> None:
    p = intri_params
    if _copies(program, "data_copy", dst, src, {(GM, L1), (GM, UB)}) and p.nd_num and p.n_value and p.d_value:
        size = src.dtype.size
        source = ((p.nd_num, p.src_nd_matrix_stride * size), (p.n_value, p.src_d_value * size))
        target = ((p.nd_num, p.dst_nz_matrix_stride * size), (p.n_value, p.dst_nz_n_stride * BLOCK))
        program.issue(NdToNz(dst, src, p.d_value * size, source, target, p.dst_nz_c0_stride * BLOCK))


def _pad_in(
    program: Program,
    dst: Tensor,
    src: Tensor,
    data_copy_params: DataCopyExtParams | DataCopyParams,
    pad_params: DataCopyPadExtParams | DataCopyPadParams,
) -> None:
    p, pad = data_copy_params, pad_params
    if not (_copies(program, "data_copy_pad", dst, src, {(GM, UB)}) and _moves_bytes(p, dst)):
        return
    dtype = dst.dtype
    left = field(pad.left_padding, f"`left_padding` in {dtype} elements", BLOCK // dtype.size) * dtype.size
    right = field(pad.right_padding, f"`right_padding` in {dtype} elements", BLOCK // dtype.size) * dtype.size
    if isinstance(pad, DataCopyPadExtParams) and pad.dtype is not dtype:
        raise Fault("dtype", f"the padding is {pad.dtype}, and the tensors are {dtype}", "make the types agree")
    if not pad.is_pad:
        bits = program.registers.pad_value
    elif isinstance(pad, DataCopyPadExtParams):
        bits = np.array(scalar(program, pad.padding_value, dtype), dtype.numpy).tobytes()
    else:
        bits = pad.padding_value.to_bytes(8, "little")
    source = Span(src, p.block_len, ((p.block_count, p.block_len + p.src_stride),))
    program.issue(PaddedLoad(dst, source, p.block_count, p.dst_stride * BLOCK, left, right, bits))


def _pad_out(program: Program, dst: Tensor, src: Tensor, data_copy_params: DataCopyExtParams | DataCopyParams) -> None:
    p = data_copy_params
    if bound(src, "data_copy_pad", "src").memory.is_global:
        raise UsageError("`data_copy_pad` from GM also takes `pad_params`, such as DataCopyPadExtParams(dtype)")
    if _copies(program, "data_copy_pad", dst, src, {(UB, GM)}) and _moves_bytes(p, dst):
        target = Span(dst, p.block_len, ((p.block_count, p.block_len + p.dst_stride),))
        source = Span(src, p.block_len, ((p.block_count, round_up(p.block_len, BLOCK) + p.src_stride * BLOCK),))
        program.issue(Transfer("data_copy_pad", target, source))


def _moves_bytes(params: DataCopyExtParams | DataCopyParams, tensor: Tensor) -> bool:
    if params.block_len % tensor.dtype.size:
        raise Fault(
            "misaligned",
            f"`block_len` is {params.block_len} bytes, which is not a whole number of {tensor.dtype} elements",
            f"data_copy_pad counts bytes: multiply the elements by {tensor.dtype.size}",
        )
    return bool(params.block_count and params.block_len)
