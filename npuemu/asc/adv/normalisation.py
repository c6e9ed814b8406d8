"""The library calls that normalise rows. They work in float32, and neither read nor write the padding of a row."""

import math

from npuemu.asc import arithmetic
from npuemu.asc.adv.rows import NARROWEST, Rows, Workspace, apply, convert
from npuemu.asc.adv.scratch import Scratch, expansion, extent, meet, passed_as
from npuemu.asc.arguments import field, operand, require_types, same_type, typed
from npuemu.asc.program import Program, running
from npuemu.asc.structs import Field, Struct, plain_fields
from npuemu.asc.tensors import LocalTensor
from npuemu.errors import Fault
from npuemu.isa.dtypes import float16, float32, int32
from npuemu.isa.hardware import BLOCK, CoreKind

__all__ = ["RmsNormTiling", "SoftmaxTiling", "rmsnorm", "softmax"]

_FLOATS = ((float16, float16), (float32, float32))


class SoftmaxTiling(Struct):
    """`softmax` makes its own plan from the shape and the scratch, so every field may be left at 0."""

    src_m = Field(int32, 0)
    src_k = Field(int32, 0)
    src_size = Field(int32, 0)
    out_max_m = Field(int32, 0)
    out_max_k = Field(int32, 0)
    out_max_size = Field(int32, 0)
    split_m = Field(int32, 0)
    split_k = Field(int32, 0)
    split_size = Field(int32, 0)
    reduce_m = Field(int32, 0)
    reduce_k = Field(int32, 0)
    reduce_size = Field(int32, 0)
    range_m = Field(int32, 0)
    tail_m = Field(int32, 0)
    tail_split_size = Field(int32, 0)
    tail_reduce_size = Field(int32, 0)


class RmsNormTiling(Struct):
    """`loop_round` groups of `main_bs_length` rows, `main_bsh_length` elements apart, and then `tail_bs_length` rows
    from element `input_tail_pos`. A row has `original_h_length` elements, and is padded to `h_length`.
    """

    b_length = Field(int32, 0)
    s_length = Field(int32, 0)
    h_length = Field(int32, 0)
    original_h_length = Field(int32, 0)
    reciprocal_of_h_length = Field(float32, 0.0)
    main_bsh_length = Field(int32, 0)
    main_bs_length = Field(int32, 0)
    main_bs_length_align = Field(int32, 0)
    loop_round = Field(int32, 0)
    input_tail_pos = Field(int32, 0)
    tail_bsh_length = Field(int32, 0)
    tail_bs_length = Field(int32, 0)


def softmax(
    dst: LocalTensor,
    sum: LocalTensor,
    max: LocalTensor,
    src: LocalTensor,
    tiling: SoftmaxTiling,
    temp_buffer: LocalTensor | None = None,
    reuse_source: bool = False,
    basic_block: bool = False,
    data_format_nz: bool = False,
) -> None:
    """Softmax along the last axis of the shape of `src`, which `dst` may overwrite.

    `max` gets a block for each row, filled with its maximum, and `sum` one filled with its sum of exp(x - max).
    In NZ format, a strip of 16 columns of every row is stored before the next strip.
    """
    program, call = running.get(), "adv.softmax"
    if program.skips(call, CoreKind.VECTOR):
        return
    for role, tensor in (("dst", dst), ("sum", sum), ("max", max), ("src", src)):
        operand(tensor, call, role)
    require_types(call, (src.dtype, dst.dtype), _FLOATS)
    same_type(call, sum, max)
    require_types(call, (src.dtype, sum.dtype), (*_FLOATS, (float16, float32)))
    stored_height, stride, height, width = _shape(program, src, typed(tiling, SoftmaxTiling, "`tiling`"))
    _check_rows(call, stride, width, NARROWEST if data_format_nz else BLOCK // src.dtype.size)
    if basic_block:
        _check_basic_block(program, call, stored_height, stride)
    if not height * width:
        return

    per_block, copies = BLOCK // sum.dtype.size, int(src.dtype is float16)
    extents = {role: extent(tensor, stored_height * stride) for role, tensor in (("dst", dst), ("src", src))}
    extents |= {role: extent(tensor, height * per_block) for role, tensor in (("sum", sum), ("max", max))}
    scratch = Scratch(program, call, temp_buffer, Workspace.bytes_for(1, NARROWEST, copies), extents)
    with expansion(program):
        space = Workspace(scratch, height, NARROWEST if data_format_nz else width, copies)

        def pieces(tensor: LocalTensor, row: int, count: int) -> list[Rows]:
            if not data_format_nz:
                return space.pieces(Rows(tensor[row * stride :], count, width, stride))
            return [
                Rows(tensor[start * stored_height + row * NARROWEST :], count, min(NARROWEST, width - start), NARROWEST)
                for start in range(0, width, NARROWEST)
            ]

        for row, count in space.groups(height):
            sums, maxima = (Rows(tensor[row * per_block :], count, per_block, per_block) for tensor in (sum, max))
            _softmax_rows(space, pieces(dst, row, count), sums, maxima, pieces(src, row, count))


def _softmax_rows(space: Workspace, targets: list[Rows], sums: Rows, maxima: Rows, sources: list[Rows]) -> None:
    """float32 keeps its powers in the destination. float16 keeps them in scratch, if that holds whole rows."""
    is_whole, is_half = len(sources) == 1, sources[0].tensor.dtype is float16

    for source in sources:
        wide = space.widened(source)
        space.reduce(arithmetic.max, wide, source is sources[0])
    peaks = space.spread_totals(maxima.height)
    convert(maxima, peaks)

    def powers_of(source: Rows, target: Rows) -> Rows:
        powers = space.matrix(source) if is_half else target
        apply(arithmetic.sub, powers, wide if is_whole else space.widened(source), peaks)
        apply(arithmetic.exp, powers, powers)
        return powers

    kept = []
    for source, target in zip(sources, targets, strict=True):
        kept.append(powers_of(source, target))
        space.reduce(arithmetic.add, kept[-1], source is sources[0])
    totals = space.spread_totals(sums.height)
    convert(sums, totals)

    for source, target, powers in zip(sources, targets, kept, strict=True):
        if is_half and not is_whole:
            powers_of(source, target)
        apply(arithmetic.div, powers, powers, totals)
        if is_half:
            convert(target, powers)


def _shape(program: Program, src: LocalTensor, tiling: SoftmaxTiling) -> tuple[int, int, int, int]:
    """The rows and columns as stored, and then those that hold data."""
    info, fix = src.shape_info, "call src.set_shape_info(asc.ShapeInfo(asc.array(asc.int32, [rows, columns]))) first"
    stored, original = (info.sides, info.original_sides) if info and info.sides else (src.shape, src.shape)
    if not (stored and original):
        fields = plain_fields(tiling)
        stored = original = (fields["src_m"], fields["src_k"])
        message = "`src` of `adv.softmax` has no shape"
        if not all(stored):
            raise Fault("undefined-size", message, fix)
        program.warn("undefined-size", f"{message}; that of its tiling is used here, but not on a chip", fix)
    for side in (*stored, *original):
        field(side, "a side of the shape of `src`")
    stored_height, height = math.prod(stored[:-1]), math.prod(original[:-1])
    if height > stored_height:
        raise Fault("bad-value", f"`src` of `adv.softmax` has {height} original rows, of {stored_height} stored", fix)
    return stored_height, stored[-1], height, original[-1]


def rmsnorm(
    dst: LocalTensor,
    src: LocalTensor,
    gamma: LocalTensor,
    epsilon: float,
    tiling: RmsNormTiling,
    temp_buffer: LocalTensor | None = None,
    basic_block: bool = False,
) -> None:
    """dst = src / sqrt(mean(src²) + epsilon) * gamma, for each row that `tiling` names. `dst` may be `src`.

    `epsilon` is rounded to the type of `src`, and the mean is the sum times the tiling's `reciprocal_of_h_length`.
    """
    program, call = running.get(), "adv.rmsnorm"
    if program.skips(call, CoreKind.VECTOR):
        return
    for role, tensor in (("dst", dst), ("src", src), ("gamma", gamma)):
        operand(tensor, call, role)
    same_type(call, src, gamma)
    require_types(call, (src.dtype, dst.dtype), _FLOATS)
    fields = plain_fields(typed(tiling, RmsNormTiling, "`tiling`"))
    reciprocal = fields.pop("reciprocal_of_h_length")
    groups = _groups(program, {name: field(value, f"RmsNormTiling.{name}") for name, value in fields.items()})
    stride, width = fields["h_length"], fields["original_h_length"]
    _check_rows(call, stride, width, BLOCK // src.dtype.size)
    if not groups:
        return
    if not (width and reciprocal > 0):
        raise Fault(
            "bad-value",
            f"the tiling of `{call}` has an original_h_length of {width} and a reciprocal_of_h_length of {reciprocal}",
            "set them to the length of a row without its padding, and to one over that",
        )
    if basic_block:
        _check_basic_block(program, call, sum(height for _, height in groups), stride)

    end = max(start + height * stride for start, height in groups)
    extents = {"dst": extent(dst, end), "src": extent(src, end), "gamma": extent(gamma, width)}
    if meet(extents["dst"], extents["gamma"]):
        program.warn("overlap", f"`dst` of `{call}` overlaps `gamma`", "write to a separate tensor, or to `src`")
    vectors, epsilon = int(src.dtype is float16), passed_as(src.dtype, epsilon)
    scratch = Scratch(program, call, temp_buffer, Workspace.bytes_for(1, NARROWEST, 1, vectors), extents)
    with expansion(program):
        space = Workspace(scratch, max(height for _, height in groups), width, 1, vectors)
        for start, height in groups:
            for row, count in space.groups(height):
                target, source = (Rows(tensor[start + row * stride :], count, width, stride) for tensor in (dst, src))
                _rmsnorm_rows(space, target, source, Rows(gamma, count, width, 0), reciprocal, epsilon)


def _rmsnorm_rows(space: Workspace, dst: Rows, src: Rows, gamma: Rows, reciprocal: float, epsilon: float) -> None:
    sources, totals = space.pieces(src), space.totals
    for source in sources:
        wide, squares = space.widened(source), space.matrix(source)
        apply(arithmetic.mul, squares, wide, wide)
        space.reduce(arithmetic.add, squares, source is sources[0])
    arithmetic.muls(totals, totals, reciprocal, src.height)
    arithmetic.adds(totals, totals, epsilon, src.height)
    arithmetic.sqrt(totals, totals, src.height)
    roots = space.spread_totals(src.height)

    for target, source, weights in zip(space.pieces(dst), sources, space.pieces(gamma), strict=True):
        scaled = target if target.tensor.dtype is float32 else space.matrix(source)
        apply(arithmetic.div, scaled, space.widened(source), roots)
        apply(arithmetic.mul, scaled, scaled, space.widened(weights))
        if scaled is not target:
            convert(target, scaled)


def _groups(program: Program, tiling: dict[str, int]) -> list[tuple[int, int]]:
    """The first element and the rows of each group. A chip does these and no others, whatever the shape is."""
    rounds = tiling["loop_round"]
    if rounds > program.chip.ub_bytes // BLOCK:
        raise Fault("out-of-bounds", f"RmsNormTiling.loop_round is {rounds}, more rows than UB holds", "count one tile")
    groups = [(i * tiling["main_bsh_length"], tiling["main_bs_length"]) for i in range(rounds)]
    groups = [group for group in (*groups, (tiling["input_tail_pos"], tiling["tail_bs_length"])) if group[1]]
    covered, wanted = sum(height for _, height in groups), tiling["b_length"] * tiling["s_length"]
    if covered < wanted or not any(tiling.values()):
        program.warn(
            "bad-value",
            f"the tiling of `adv.rmsnorm` covers {covered} rows, and its shape has {wanted}",
            "fill it in, so that loop_round * main_bs_length + tail_bs_length is b_length * s_length",
        )
    for rows, elements in (("main_bs_length", "main_bsh_length"), ("tail_bs_length", "tail_bsh_length")):
        if tiling[elements] < tiling[rows] * tiling["h_length"]:
            raise Fault(
                "bad-value",
                f"RmsNormTiling.{elements} is {tiling[elements]}, too few for {tiling[rows]} rows",
                f"set it to {rows} * h_length, which is {tiling[rows] * tiling['h_length']}",
            )
    return groups


def _check_rows(call: str, stride: int, width: int, unit: int) -> None:
    if stride % unit:
        raise Fault(
            "misaligned",
            f"the rows of `{call}` are stored with {stride} elements, which is not a multiple of {unit}",
            f"pad them to {stride + -stride % unit} elements, and give {width} as their original length",
        )
    if width > stride:
        raise Fault(
            "bad-value",
            f"the rows of `{call}` have an original length of {width}, and are stored with only {stride} elements",
            "the stored length is the padded one",
        )


def _check_basic_block(program: Program, call: str, height: int, stride: int) -> None:
    if height % 8 or stride % 64 or stride >= 2048:
        program.warn(
            "bad-value",
            f"`{call}` has basic_block=True for {height} rows of {stride} elements, which a chip may get wrong",
            "pass False, unless the rows are a multiple of 8, and their length a multiple of 64 and under 2048",
        )
