"""The forms of `data_copy` that Atlas A2 has no instruction for, and builds from a plain copy for each piece."""

from itertools import product
from typing import Any

from npuemu.asc.arguments import same_type, typed, whole
from npuemu.asc.atomics import issue_copy
from npuemu.asc.loop_mode import refuse_in_loop_mode
from npuemu.asc.params import Nz2NdParamsFull, SliceInfo
from npuemu.asc.paths import runs_here
from npuemu.asc.program import Program
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.cube import SIDE
from npuemu.isa.hardware import BLOCK, Space
from npuemu.isa.memory import Tensor
from npuemu.isa.span import Span
from npuemu.isa.transfer import Transfer

_MAX_DIMENSIONS = 8


def copy_to_nd(program: Program, dst: Tensor, src: Tensor, intri_params: Nz2NdParamsFull) -> None:
    """A copy for each column group of each matrix."""
    p = intri_params
    if not runs_here(program, "data_copy", dst, src, {(Space.UB, Space.GM)}):
        return
    refuse_in_loop_mode(program, dst, src, "from NZ to ND")
    size = _element_size(dst, src, "from NZ to ND", (2, 4))
    if p.d_value % SIDE:
        raise Fault("bad-value", f"`d_value` is {p.d_value}, which is not a multiple of 16", "round it up to 16")
    piece = SIDE * size
    for matrix, group in product(range(p.nd_num if p.n_value else 0), range(p.d_value // SIDE)):
        source = Span(
            src, p.n_value * piece, (), (matrix * p.src_nd_matrix_stride * SIDE + group * p.src_n_stride) * piece
        )
        start = matrix * p.dst_nd_matrix_stride * size + group * piece
        issue_copy(
            program, Transfer("data_copy", Span(dst, piece, ((p.n_value, p.dst_d_stride * size),), start), source)
        )


def copy_slices(
    program: Program, dst: Tensor, src: Tensor, slice_list1: list[Any], slice_list2: list[Any], dim_value: int
) -> None:
    """A copy for each row. The first list slices `dst` and the second `src`, innermost dimension first."""
    if not runs_here(program, "data_copy", dst, src, {(Space.GM, Space.UB), (Space.UB, Space.GM)}):
        return
    refuse_in_loop_mode(program, dst, src, "of slices")
    _element_size(dst, src, "of slices", (1, 2, 4))
    dimensions = whole(dim_value, "`dim_value`")
    if not (len(slice_list1) == len(slice_list2) == dimensions and 0 < dimensions <= _MAX_DIMENSIONS):
        raise UsageError(
            f"`data_copy` needs `dim_value` slices in each list, 1 to {_MAX_DIMENSIONS}; "
            f"it has {len(slice_list1)} and {len(slice_list2)} for {dimensions}"
        )
    (targets, written), (sources, read) = _rows(dst, slice_list1, "dst"), _rows(src, slice_list2, "src")
    if written != read:
        raise Fault(
            "bad-value",
            "the slices of `dst` are {} rows of {} x {} bytes, and those of `src` {} rows of {} x {}".format(
                *written, *read
            ),
            "give both sides the same burst_len and the same number of pieces",
        )
    for target, source in zip(targets, sources, strict=True):
        issue_copy(program, Transfer("data_copy", target, source))


def _element_size(dst: Tensor, src: Tensor, what: str, sizes: tuple[int, ...]) -> int:
    same_type("data_copy", dst, src)
    if src.dtype.size not in sizes:
        widths = " or ".join(str(8 * size) for size in sizes)
        raise Fault("dtype", f"`data_copy` {what} has no form for {src.dtype}", f"use a type of {widths} bits")
    return src.dtype.size


def _rows(tensor: Tensor, slices: list[Any], role: str) -> tuple[list[Span], tuple[int, int, int]]:
    """The span of each row; and the number of rows, of bursts in a row, and of bytes in a burst."""
    first, *outer = (typed(info, SliceInfo, f"a slice of `{role}`") for info in slices)
    size = tensor.dtype.size
    length = (first.burst_len or BLOCK) * BLOCK
    bursts = _pieces(first, length // size, role)
    starts, pitch = [first.start_index * size], size
    for inner, info in zip(slices, outer, strict=False):
        if not inner.shape_value:
            raise UnsupportedError("npuemu does not take the shape of a sliced copy from ShapeInfo; give shape_value")
        if info.burst_len != 1:
            raise Fault("bad-value", f"an outer slice of `{role}` has a burst_len other than 1", "pass burst_len=1")
        pitch *= inner.shape_value
        starts = [index * pitch + start for index in _pieces(info, 1, role) for start in starts]
    if not tensor.memory.is_global and any(at % BLOCK for at in (*starts, first.stride * size * (len(bursts) > 1))):
        raise Fault(
            "misaligned",
            f"a slice of `{role}` does not start at a multiple of 32 bytes in UB",
            f"make start_index, stride and shape_value of the first slice multiples of {BLOCK // size}",
        )
    dims = ((len(bursts), bursts.step * size),)
    return [Span(tensor, length, dims, start) for start in starts], (len(starts), len(bursts), length)


def _pieces(info: SliceInfo, length: int, role: str) -> range:
    end = BLOCK - 1 if info.end_index is None else info.end_index
    extent = end - info.start_index + 1
    if extent < length or (extent + info.stride) % (length + info.stride):
        raise Fault(
            "bad-value",
            f"elements {info.start_index} to {end} of `{role}` are not whole pieces of {length}, {info.stride} apart",
            "make end_index the last element of the last piece",
        )
    return range(info.start_index, end + 1, length + info.stride)
