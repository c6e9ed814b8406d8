"""The cube's matrix product, and its modes. The loads and `fixpipe` can be imported from here too."""

from dataclasses import dataclass
from typing import Any

from npuemu.asc.arguments import bound, operand, overloaded, require_types, same_type, typed, whole
from npuemu.asc.cube_loads import SparseIndices, load_data, load_data_with_transpose
from npuemu.asc.cube_stores import fixpipe
from npuemu.asc.cube_traps import note_mmad
from npuemu.asc.features import require
from npuemu.asc.params import MmadParams
from npuemu.asc.program import Program, running
from npuemu.asc.tensors import LocalTensor
from npuemu.asc.unit_flag import UnitFlag
from npuemu.asc.window_loads import check_left
from npuemu.errors import Fault, UnsupportedError
from npuemu.isa.cube import ACCUMULATORS, C_ROW, SIDE, Hf32, Mmad, SparseMmad
from npuemu.isa.dtypes import int8, int32
from npuemu.isa.hardware import CoreKind, Pipe, Space
from npuemu.isa.memory import Tensor

__all__ = [
    "fixpipe",
    "load_data",
    "load_data_with_transpose",
    "mmad",
    "mmad_with_sparse",
    "set_hf32_mode",
    "set_hf32_trans_mode",
    "set_mm_layout_transform",
]


@dataclass
class _Modes:
    hf32: bool = False
    ties: Hf32 = Hf32.TO_EVEN
    along_n_first: bool = False


def set_hf32_mode(hf32_mode: bool) -> None:
    """Make later `mmad` calls round float32 inputs to 11 mantissa bits, which doubles their rate."""
    running.get().state(_Modes).hf32 = bool(whole(hf32_mode, "`hf32_mode`"))


def set_hf32_trans_mode(trans_mode: bool) -> None:
    """HF32 rounds to nearest: ties go away from zero if `trans_mode`, and otherwise to even."""
    running.get().state(_Modes).ties = Hf32.AWAY_FROM_ZERO if whole(trans_mode, "`trans_mode`") else Hf32.TO_EVEN


def set_mm_layout_transform(mm_layout_mode: bool) -> None:
    """Choose whether the cube produces fractals along N or along M first.

    That changes no value. It changes no time here either, since an `mmad` completes as a whole.
    """
    running.get().state(_Modes).along_n_first = bool(whole(mm_layout_mode, "`mm_layout_mode`"))


def mmad(dst: LocalTensor, fm: LocalTensor, filter: LocalTensor, *args: Any, **kwargs: Any) -> None:
    """dst = fm x filter by `params`. Unless `cmatrix_init_val`, it is added to dst, or to a row of the bias table.

    The row is `bias`, given before `params`; or, with `cmatrix_source`, the one at the table's start.
    """
    program = running.get()
    if not program.skips("mmad", CoreKind.CUBE):
        note_mmad(program, overloaded("mmad", (_mmad, _mmad_with_bias), (program, dst, fm, filter), args, kwargs))


def mmad_with_sparse(dst: LocalTensor, fm: LocalTensor, filter: LocalTensor, mmad_params: MmadParams) -> None:
    """`mmad` of int8, with a `filter` of k / 2 rows that `load_data_with_sparse` has loaded."""
    call = "mmad_with_sparse"
    program, p = running.get(), typed(mmad_params, MmadParams, f"`mmad_params` of {call}")
    if program.skips(call, CoreKind.CUBE):
        return
    require(program, "sparse_mmad", f"`{call}`", "expand the weights, and use `mmad`")
    _check_operands(call, dst, fm, filter)
    require_types(call, (fm.dtype, dst.dtype), {(int8, int32)})
    note_mmad(program, p)
    if p.m and p.n and p.k:
        work = SparseMmad(dst, fm, filter, p.m, p.n, p.k, *_start(program, dst, p))
        work.indices = program.state(SparseIndices).bytes
        _issue(program, work, p.unit_flag)


def _mmad(program: Program, dst: Tensor, fm: Tensor, filter: Tensor, params: MmadParams) -> MmadParams:
    _check_operands("mmad", dst, fm, filter)
    _multiply(program, dst, fm, filter, params, *_start(program, dst, params))
    return params


def _mmad_with_bias(
    program: Program, dst: Tensor, fm: Tensor, filter: Tensor, bias: Tensor, params: MmadParams
) -> MmadParams:
    _check_operands("mmad", dst, fm, filter)
    in_l0c = bound(bias, "mmad", "bias").memory.space is Space.L0C
    operand(bias, "mmad", "bias", Space.L0C if in_l0c else Space.BIAS_TABLE)
    if bias.dtype is not dst.dtype:
        raise Fault(
            "dtype", f"`bias` of `mmad` is {bias.dtype}, and `dst` is {dst.dtype}", "give `bias` the type of `dst`"
        )
    counts = params.cmatrix_init_val is not None and not params.cmatrix_init_val
    if not counts:
        program.warn("no-effect", "`mmad` starts from zero, so `bias` is not added", "pass cmatrix_init_val=False")
    elif in_l0c and bias.address != dst.address:
        program.warn(
            "no-effect",
            "a `bias` in L0C is not read: `mmad` adds to what `dst` holds",
            "put the bias in the bias table, at TPosition.C2",
        )
    _multiply(program, dst, fm, filter, params, counts, bias if counts and not in_l0c else None)
    return params


def _check_operands(call: str, dst: Tensor, fm: Tensor, filter: Tensor) -> None:
    operand(dst, call, "dst", Space.L0C, SIDE * C_ROW)
    same_type(call, operand(fm, call, "fm", Space.L0A), operand(filter, call, "filter", Space.L0B))
    require_types(call, (fm.dtype, dst.dtype), ACCUMULATORS.items())


def _start(program: Program, dst: Tensor, p: MmadParams) -> tuple[bool, Tensor | None]:
    """Without a `bias` operand: whether the product is added to anything, and the row of the bias table if to that."""
    adds = bool(p.is_bias) or not (p.cmatrix_init_val is None or p.cmatrix_init_val)
    if not (adds and p.cmatrix_source):
        return adds, None
    table = program.core.memories[Space.BIAS_TABLE]
    return adds, Tensor(table, 0, dst.dtype, table.size)


def _multiply(
    program: Program, dst: Tensor, fm: Tensor, filter: Tensor, p: MmadParams, adds: bool, bias: Tensor | None
) -> None:
    if p.m and p.n and p.k:
        modes, chip = program.state(_Modes), program.chip
        in_nz = "nz_l0a" in chip.features
        work = Mmad(dst, fm, filter, p.m, p.n, p.k, adds, bias, modes.ties if modes.hf32 else None, in_nz)
        if work.mode not in chip.cube_k_per_cycle:
            raise UnsupportedError(f"{chip.name} has no `mmad` of {work.mode}; cast the operands to a wider type")
        if in_nz:
            check_left(program, work, fm)
        _issue(program, work, p.unit_flag)


def _issue(program: Program, work: Mmad, unit_flag: int | None) -> None:
    if unit_flag:
        with UnitFlag(program, Pipe.M, work.c, unit_flag):
            program.issue(work)
    else:
        program.issue(work)
