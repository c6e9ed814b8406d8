"""Calls that reduce each repeat, block or pair with one instruction."""

from npuemu.asc.arguments import field, member, operand, require_types, same_type
from npuemu.asc.enums import ReduceOrder
from npuemu.asc.masks import Mask, charge_mask, masked
from npuemu.asc.program import Program, running
from npuemu.asc.tensors import LocalTensor
from npuemu.isa.dtypes import float16, float32
from npuemu.isa.hardware import BLOCK, REPEAT, CoreKind
from npuemu.isa.reduction import Reduction, Rule, extreme, tree_sum

__all__ = [
    "block_reduce_max",
    "block_reduce_min",
    "block_reduce_sum",
    "pair_reduce_sum",
    "repeat_reduce_sum",
    "whole_reduce_max",
    "whole_reduce_min",
    "whole_reduce_sum",
]

FLOATS = frozenset({(float16,), (float32,)})
MAX_STRIDE = 65535
_LAYOUTS = {
    ReduceOrder.ORDER_VALUE_INDEX: ("value", "index"),
    ReduceOrder.ORDER_INDEX_VALUE: ("index", "value"),
    ReduceOrder.ORDER_ONLY_VALUE: ("value",),
    ReduceOrder.ORDER_ONLY_INDEX: ("index",),
}


def whole_reduce_sum(
    dst: LocalTensor,
    src: LocalTensor,
    mask: Mask,
    repeat_time: int,
    dst_rep_stride: int,
    src_blk_stride: int,
    src_rep_stride: int,
    is_set_mask: bool = True,
) -> None:
    """One sum for each repeat, added as a tree of neighbours. `dst_rep_stride` counts elements."""
    strides = dst_rep_stride, src_blk_stride, src_rep_stride
    _reduce("whole_reduce_sum", dst, src, mask, repeat_time, strides, is_set_mask)


def whole_reduce_max(
    dst: LocalTensor,
    src: LocalTensor,
    mask: Mask,
    repeat_time: int,
    dst_rep_stride: int,
    src_blk_stride: int,
    src_rep_stride: int,
    order: ReduceOrder = ReduceOrder.ORDER_VALUE_INDEX,
    *,
    is_set_mask: bool = True,
) -> None:
    """Each repeat's greatest element and the first lane that holds it. `dst_rep_stride` counts results.

    The index is an unsigned integer as wide as the value, or a uint32 when it comes alone.
    """
    strides = dst_rep_stride, src_blk_stride, src_rep_stride
    _reduce("whole_reduce_max", dst, src, mask, repeat_time, strides, is_set_mask, order)


def whole_reduce_min(
    dst: LocalTensor,
    src: LocalTensor,
    mask: Mask,
    repeat_time: int,
    dst_rep_stride: int,
    src_blk_stride: int,
    src_rep_stride: int,
    order: ReduceOrder = ReduceOrder.ORDER_VALUE_INDEX,
    *,
    is_set_mask: bool = True,
) -> None:
    """As `whole_reduce_max`, for the least element."""
    strides = dst_rep_stride, src_blk_stride, src_rep_stride
    _reduce("whole_reduce_min", dst, src, mask, repeat_time, strides, is_set_mask, order)


def repeat_reduce_sum(
    dst: LocalTensor,
    src: LocalTensor,
    repeat_time: int,
    mask: int,
    dst_blk_stride: int,
    src_blk_stride: int,
    dst_rep_stride: int,
    src_rep_stride: int,
    is_set_mask: bool = True,
) -> None:
    """As `whole_reduce_sum`. A repeat has one result, so `dst_blk_stride` has no effect."""
    strides = dst_rep_stride, src_blk_stride, src_rep_stride
    _reduce("repeat_reduce_sum", dst, src, mask, repeat_time, strides, is_set_mask)


def block_reduce_sum(
    dst: LocalTensor,
    src: LocalTensor,
    repeat: int,
    mask: Mask,
    dst_rep_stride: int,
    src_blk_stride: int,
    src_rep_stride: int,
    *,
    is_set_mask: bool = True,
) -> None:
    """One sum for each block that has an active lane. `dst_rep_stride` counts groups of 8 results."""
    _reduce("block_reduce_sum", dst, src, mask, repeat, (dst_rep_stride, src_blk_stride, src_rep_stride), is_set_mask)


def block_reduce_max(
    dst: LocalTensor,
    src: LocalTensor,
    repeat: int,
    mask: Mask,
    dst_rep_stride: int,
    src_blk_stride: int,
    src_rep_stride: int,
    *,
    is_set_mask: bool = True,
) -> None:
    """As `block_reduce_sum`, for the greatest element."""
    _reduce("block_reduce_max", dst, src, mask, repeat, (dst_rep_stride, src_blk_stride, src_rep_stride), is_set_mask)


def block_reduce_min(
    dst: LocalTensor,
    src: LocalTensor,
    repeat: int,
    mask: Mask,
    dst_rep_stride: int,
    src_blk_stride: int,
    src_rep_stride: int,
    *,
    is_set_mask: bool = True,
) -> None:
    """As `block_reduce_sum`, for the least element."""
    _reduce("block_reduce_min", dst, src, mask, repeat, (dst_rep_stride, src_blk_stride, src_rep_stride), is_set_mask)


def pair_reduce_sum(
    dst: LocalTensor,
    src: LocalTensor,
    repeat_time: int,
    mask: Mask,
    dst_rep_stride: int,
    src_blk_stride: int,
    src_rep_stride: int,
    is_set_mask: bool = True,
) -> None:
    """One sum for each pair of neighbours that has an active lane. `dst_rep_stride` counts 128 bytes."""
    strides = dst_rep_stride, src_blk_stride, src_rep_stride
    _reduce("pair_reduce_sum", dst, src, mask, repeat_time, strides, is_set_mask)


def rule_of(name: str, size: int, order: ReduceOrder = ReduceOrder.ORDER_ONLY_VALUE) -> Rule:
    """What the instruction `name` does to elements of `size` bytes."""
    scope, _, kind = name.split("_")
    group = {"pair": 2, "block": BLOCK // size}.get(scope, REPEAT // size)
    if kind == "sum":
        return Rule(tree_sum, group, size)
    layout = _LAYOUTS[member(order, ReduceOrder, "`order`")]
    return Rule(extreme(kind, layout), group, 4 if layout == ("index",) else len(layout) * size)


def issue_reduction(program: Program, work: Reduction) -> None:
    program.admit(work)
    if work.reads_own_results():
        program.warn(
            "overlap",
            f"the operands of `{work.name}` overlap in a way that a chip does not define: "
            "a repeat reads what an earlier repeat wrote",
            "write to a separate tensor, or start the destination where the source starts",
        )
    program.send(charge_mask(program, work))


def _reduce(
    name: str,
    dst: LocalTensor,
    src: LocalTensor,
    mask: Mask,
    repeats: int,
    strides: tuple[int, int, int],
    is_set_mask: bool,
    order: ReduceOrder = ReduceOrder.ORDER_ONLY_VALUE,
) -> None:
    program = running.get()
    if program.skips(name, CoreKind.VECTOR):
        return
    require_types(name, (operand(src, name, "src").dtype,), FLOATS)
    width, rule = REPEAT // src.dtype.size, rule_of(name, src.dtype.size, order)
    same_type(name, operand(dst, name, "dst", alignment=min(width // rule.group * rule.result_size, BLOCK)), src)
    dst_stride, *src_strides = (
        field(stride, f"`{what}`", MAX_STRIDE)
        for stride, what in zip(strides, ("dst_rep_stride", "src_blk_stride", "src_rep_stride"), strict=True)
    )
    lanes = masked(program, width, mask, repeats, is_set_mask)
    if lanes.elements:
        issue_reduction(program, Reduction(name, rule, lanes, dst, dst_stride, src, (src_strides[0], src_strides[1])))
