"""Calls that transpose matrices within UB."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

from npuemu.asc.addresses import tensor_at
from npuemu.asc.arguments import element_type, field, member, operand, require_types, same_type, typed
from npuemu.asc.enums import TransposeType
from npuemu.asc.flags import await_results, order
from npuemu.asc.masks import MAX_REPEATS, charge_mask
from npuemu.asc.params import U8, U12, U16, Bit, Params
from npuemu.asc.program import Program, running
from npuemu.asc.rearrange import check_reach, forbid_overlap, require_type
from npuemu.asc.tensors import LocalTensor
from npuemu.engine.values import ValueNeeded
from npuemu.errors import Fault, UsageError
from npuemu.isa.dtypes import DataType, float16, float32, int8, int16, int32, uint8, uint16, uint32, uint64
from npuemu.isa.hardware import BLOCK, CoreKind, Pipe, Space
from npuemu.isa.memory import Tensor
from npuemu.isa.span import Span
from npuemu.isa.transposition import ROWS, AddressLoad, Rows, Transposition

__all__ = ["TransDataTo5HDParams", "TransposeParamsExt", "trans_data_to_5hd", "transpose"]

Blocks: TypeAlias = LocalTensor | Sequence[LocalTensor] | Sequence[int]

_5HD = "trans_data_to_5hd"
_16_BIT = frozenset((dtype,) for dtype in (int16, uint16, float16))
_ANY_WIDTH = _16_BIT | {(dtype,) for dtype in (int8, uint8, int32, uint32, float32)}
_MAX_PLANE = 4095


class TransDataTo5HDParams(Params, frozen=True):
    """The halves apply to 8-bit types alone. Strides count blocks; with one repeat, they are added before it."""

    dst_high_half: Bit = False
    src_high_half: Bit = False
    repeat_times: U8 = 1
    dst_rep_stride: U16 = 0
    src_rep_stride: U16 = 0


class TransposeParamsExt(Params, frozen=True):
    n_size: U16 = 0
    c_size: U12 = 0
    h_size: U16 = 0
    w_size: U16 = 0
    transpose_type: TransposeType = TransposeType.TRANSPOSE_ND2ND_B16


def transpose(
    dst: LocalTensor,
    src: LocalTensor,
    shared_tmp_buffer: LocalTensor | None = None,
    params: TransposeParamsExt | None = None,
) -> None:
    """Transpose 16 x 16 elements of 16 bits, or with scratch and `params` convert between NCHW and NHWC."""
    program = running.get()
    if program.skips("transpose", CoreKind.VECTOR):
        return
    same_type("transpose", operand(dst, "transpose", "dst"), operand(src, "transpose", "src"))
    if shared_tmp_buffer is None and params is None:
        require_types("transpose", (dst.dtype,), _16_BIT)
        _transpose_tile(program, dst, src)
        return
    params = typed(params, TransposeParamsExt, "`params` of transpose")
    scratch = typed(shared_tmp_buffer, LocalTensor, "`shared_tmp_buffer` of transpose")
    kind = member(params.transpose_type, TransposeType, "`transpose_type`")
    if kind is TransposeType.TRANSPOSE_ND2ND_B16:
        require_types("transpose", (dst.dtype,), {(uint16,)})
        if (params.h_size, params.w_size) != (ROWS, ROWS):
            raise Fault(
                "bad-value",
                f"{kind.name} transposes 16 x 16 elements, not {params.h_size} x {params.w_size}",
                "give an `h_size` and a `w_size` of 16",
            )
        _transpose_tile(program, dst, src)
    elif kind in (TransposeType.TRANSPOSE_NCHW2NHWC, TransposeType.TRANSPOSE_NHWC2NCHW):
        _change_layout(program, dst, src, scratch, params)
    elif kind is not TransposeType.TRANSPOSE_TYPE_NONE:
        raise Fault(
            "bad-value",
            f"`transpose` has no form for {kind.name}",
            "use TRANSPOSE_ND2ND_B16, TRANSPOSE_NCHW2NHWC or TRANSPOSE_NHWC2NCHW",
        )


def trans_data_to_5hd(
    dst_or_list: Blocks, src_or_list: Blocks, params: TransDataTo5HDParams, *, dtype: DataType | None = None
) -> None:
    """Read a block at each of 16 places, and write their transpose to 16 others.

    Each side is 16 tensors, 16 addresses, or a uint64 tensor of addresses, for which the scalar unit waits.
    With addresses, the element type is `dtype`, or else that of the tensor that gave the first of them.
    """
    program = running.get()
    if program.skips(_5HD, CoreKind.VECTOR):
        return
    typed(params, TransDataTo5HDParams, "`params`")
    sides = _listed(program, dst_or_list, src_or_list)
    if dtype is None and not isinstance(sides[0][0], Tensor):
        dtype = _addressed_type([*sides[0], *sides[1]])
    targets, sources = (
        [_block(program, place, role, dtype) for place in side]
        for side, role in zip(sides, ("dst_or_list", "src_or_list"), strict=True)
    )
    for tensor in (*targets, *sources):
        same_type(_5HD, targets[0], tensor)
    require_types(_5HD, (targets[0].dtype,), _ANY_WIDTH)

    def rows(tensors: list[Tensor], stride: int, high_half: int) -> Rows:
        start = stride * BLOCK if params.repeat_times == 1 else 0
        return Rows([(tensor, start) for tensor in tensors], stride * BLOCK, bool(high_half))

    if params.repeat_times:
        target = rows(targets, params.dst_rep_stride, params.dst_high_half)
        source = rows(sources, params.src_rep_stride, params.src_high_half)
        _issue(program, Transposition(_5HD, targets[0].dtype.size, params.repeat_times, target, source))


def _listed(program: Program, dst: Blocks, src: Blocks) -> Sequence[Sequence[Any]]:
    if isinstance(dst, LocalTensor) and isinstance(src, LocalTensor):
        require_type(dst, _5HD, "dst_or_list", uint64)
        require_type(src, _5HD, "src_or_list", uint64)
        load = AddressLoad(dst, src)
        program.issue(load)
        await_results(program, Pipe.V)
        if load.addresses is None:
            raise ValueNeeded
        return load.addresses
    sides = [side for side in (dst, src) if isinstance(side, list | tuple) and len(side) == ROWS]
    if len(sides) != 2 or len({isinstance(place, Tensor) for side in sides for place in side}) != 1:
        raise UsageError(f"`{_5HD}` takes two lists of 16 tensors, two lists of 16 addresses, or two uint64 tensors")
    return sides


def _addressed_type(addresses: list[int]) -> DataType:
    for address in addresses:
        if tensor := tensor_at(field(address, "an address", 2**64 - 1)):
            return tensor.dtype
    raise UsageError(f"`{_5HD}` cannot tell the element type from these addresses; pass tensors, or `dtype`")


def _block(program: Program, place: Any, role: str, dtype: DataType | None) -> Tensor:
    if not isinstance(place, Tensor):
        memory, address = program.core.memories[Space.UB], field(place, "an address", 2**64 - 1)
        owner = tensor_at(address)
        place = Tensor(memory, address, element_type(dtype, "`dtype`"), owner.limit if owner else memory.size)
    return operand(place, _5HD, role)


def _issue(program: Program, work: Transposition) -> None:
    program.admit(work)
    if work.repeats > 1 and work.reads_own_results():
        program.warn(
            "overlap",
            f"the operands of `{work.name}` overlap in a way that a chip does not define: "
            "a repeat reads what an earlier repeat wrote",
            "write to a separate tensor",
        )
    program.send(charge_mask(program, work))


def _transpose_tile(program: Program, dst: Tensor, src: Tensor) -> None:
    target, source = (Rows([(tensor, row * BLOCK) for row in range(ROWS)]) for tensor in (dst, src))
    _issue(program, Transposition("transpose", 2, 1, target, source))


class _Walk(NamedTuple):
    """Repeats that visit blocks of a tensor, all in blocks: where they start, and the steps between them."""

    tensor: Tensor
    start: int
    repeat_step: int
    row_step: int = 0

    def rows(self, first: int, numbers: Sequence[int], high_half: bool = False) -> Rows:
        start = self.start + first * self.repeat_step
        places = [(self.tensor, (start + number * self.row_step) * BLOCK) for number in numbers]
        return Rows(places, self.repeat_step * BLOCK, high_half)


def _change_layout(
    program: Program, dst: LocalTensor, src: LocalTensor, scratch: LocalTensor, params: TransposeParamsExt
) -> None:
    """Blocks are the least that an instruction addresses, and a pixel's channels need not fill any.

    So for one block of pixels at a time, each element is spread over a scratch block of its own, in NHWC
    order, and those blocks are then collected in the order of the destination.
    """
    require_types("transpose", (dst.dtype,), _ANY_WIDTH)
    require_type(scratch, "transpose", "shared_tmp_buffer", uint8)
    size, channels = dst.dtype.size, params.c_size
    pixels, per_block = field(params.h_size * params.w_size, "`h_size * w_size`", _MAX_PLANE), BLOCK // size
    if pixels % per_block:
        raise Fault(
            "misaligned",
            f"a plane of `transpose` has {pixels * size} bytes, which is not a multiple of {BLOCK}",
            f"make `h_size * w_size` a multiple of {per_block}",
        )
    to_nhwc, plane = params.transpose_type is TransposeType.TRANSPOSE_NCHW2NHWC, pixels // per_block
    by_channel, in_order = _Walk(scratch, 0, 1, channels), _Walk(scratch, 0, per_block, 1)
    for step in range(params.n_size * plane if channels else 0):
        image, block = divmod(step, plane)
        planar = _Walk(src if to_nhwc else dst, image * channels * plane + block, plane)
        packed = _Walk(dst if to_nhwc else src, step * channels, 1)
        walks = (planar, by_channel, in_order, packed) if to_nhwc else (packed, in_order, by_channel, planar)
        if step:
            order(program, Pipe.V, Pipe.V)
        for work in _spread(size, channels, *walks[:2]):
            _issue(program, work)
        order(program, Pipe.V, Pipe.V)
        for work in _collect(size, channels, *walks[2:]):
            _issue(program, work)
    if nbytes := params.n_size * channels * plane * BLOCK:
        forbid_overlap(program, "transpose", (Span(dst, nbytes),), (Span(src, nbytes),))
        tiles = channels + 2 if to_nhwc else 2 * channels + 1  # what a chip's library takes
        check_reach(program, work, Span(scratch, tiles * max(ROWS, per_block) * BLOCK))


def _spread(size: int, blocks: int, source: _Walk, target: _Walk) -> list[Transposition]:
    """Transposing 16 copies of a block gives a row for each of its elements."""
    return [
        Transposition(
            _5HD,
            size,
            min(MAX_REPEATS, blocks - first),
            target.rows(first, [row // 2 if size == 4 else half * ROWS + row for row in range(ROWS)]),
            source.rows(first, [0] * ROWS, bool(half)),
        )
        for first in range(0, blocks, MAX_REPEATS)
        for half in range(2 if size == 1 else 1)
    ]


def _collect(size: int, blocks: int, source: _Walk, target: _Walk) -> list[Transposition]:
    """The inverse of `_spread`: every row of the transpose is the block that is wanted."""
    return [
        Transposition(
            _5HD,
            size,
            min(MAX_REPEATS, blocks - first),
            target.rows(first, [0] * ROWS, bool(half)),
            source.rows(first, [row % 8 if size == 4 else half * ROWS + row for row in range(ROWS)]),
        )
        for first in range(0, blocks, MAX_REPEATS)
        for half in range(2 if size == 1 else 1)
    ]
