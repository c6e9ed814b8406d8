"""Calls that sort and merge records of a score and an index, best score first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import msgspec

from npuemu.asc.arguments import element_type, field, operand, overloaded, require_types, same_type, typed
from npuemu.asc.flags import await_results, order
from npuemu.asc.masks import MAX_REPEATS, charge_mask
from npuemu.asc.params import U8, U16, Bit, Params
from npuemu.asc.program import Program, running
from npuemu.asc.rearrange import forbid_overlap, require_type
from npuemu.asc.reductions import FLOATS
from npuemu.asc.scalars import PlainValue, Runtime, number
from npuemu.asc.tensors import LocalTensor
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.dtypes import DataType, float32, uint16, uint32
from npuemu.isa.hardware import CoreKind, Pipe
from npuemu.isa.memory import Tensor
from npuemu.isa.sorting import RECORD, RUN, Merge, RunSort
from npuemu.isa.span import Span
from npuemu.isa.transfer import Transfer

__all__ = [
    "MrgSort4Info",
    "MrgSortSrcList",
    "get_mrg_sort_result",
    "get_sort_len",
    "get_sort_offset",
    "mrg_sort",
    "mrg_sort4",
    "proposal_concat",
    "proposal_extract",
    "rp_sort16",
    "sort",
    "sort32",
]

_LISTS = 4
_MAX_LENGTH = 4095
_VALID_LISTS = {0b11: 2, 0b111: 3, 0b1111: 4}


class MrgSortSrcList(Params, frozen=True):
    """Up to four sorted lists, each aligned to a record."""

    dtype: DataType
    src1: LocalTensor
    src2: LocalTensor
    src3: LocalTensor | None = None
    src4: LocalTensor | None = None


class MrgSort4Info(Params, frozen=True):
    """Lengths count records. `valid_bit` is 3, 7 or 15, for the first two, three or four lists."""

    element_lengths: Any
    if_exhausted_suspension: Bit = False
    valid_bit: U16 = 15
    repeat_times: U8 = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.element_lengths, list | tuple) or len(self.element_lengths) > _LISTS:
            raise UsageError("the lengths of a merge are a list of up to four numbers")
        lengths = tuple(field(length, "the length of a list", _MAX_LENGTH) for length in self.element_lengths)
        msgspec.structs.force_setattr(self, "element_lengths", lengths)


@dataclass
class _Progress:
    """Stands for the register in which a merge leaves how far it got."""

    merge: Merge | None = None


def sort32(dst: LocalTensor, src0: LocalTensor, src1: LocalTensor, repeat_time: int) -> None:
    """Each repeat sorts 32 scores of `src0`, with their uint32 indices in `src1`, into 8-byte records."""
    program = running.get()
    if not program.skips("sort32", CoreKind.VECTOR):
        _sort_runs(program, "sort32", dst, (src0, "src0"), (src1, "src1"), repeat_time)


def sort(
    dst: LocalTensor,
    concat: LocalTensor,
    index: LocalTensor,
    tmp: LocalTensor,
    repeat_time: int,
    is_full_sort: bool = False,
) -> None:
    """As `sort32`. With `is_full_sort` the runs are then merged into one, through a `tmp` as large as `dst`."""
    program = running.get()
    if program.skips("sort", CoreKind.VECTOR):
        return
    total = RUN * _sort_runs(program, "sort", dst, (concat, "concat"), (index, "index"), repeat_time)
    if not (is_full_sort and total):
        return
    same_type("sort", dst, operand(tmp, "sort", "tmp"))

    def copy(target: Tensor, source: Tensor, records: int) -> None:
        program.issue(Transfer("data_copy", Span(target, records * RECORD), Span(source, records * RECORD)))

    def save() -> None:
        order(program, Pipe.V, Pipe.V)
        copy(tmp, dst, total)
        order(program, Pipe.V, Pipe.V)

    save()
    length, step = RUN, RECORD // dst.dtype.size
    while length < total:
        rounds = total // (_LISTS * length)
        if rounds:
            _merge(program, dst, [(tmp[i * length * step], length) for i in range(_LISTS)], rounds, False)
        done = rounds * _LISTS * length
        rest = [(tmp[start * step], min(length, total - start)) for start in range(done, total, length)]
        if len(rest) == 1:
            copy(dst[done * step], *rest[0])
        elif rest:
            _merge(program, dst[done * step], rest, 1, False)
        save()
        length *= _LISTS


def mrg_sort(dst: LocalTensor, sort_list: MrgSortSrcList, *args: Any, **kwargs: Any) -> None:
    """Merge sorted lists. The call ends in a MrgSort4Info, or in its fields.

    Those are `element_count_list, sorted_num, valid_bit, repeat_time, is_exhausted_suspension=False`. A merge
    that is suspended stops once a list is used up. Repeats need four equal lists side by side, and no suspension.
    """
    program = running.get()
    if not program.skips("mrg_sort", CoreKind.VECTOR):
        typed(sort_list, MrgSortSrcList, "`sort_list`")
        overloaded("mrg_sort", (_by_info, _by_fields), (program, dst, sort_list), args, kwargs)


def get_mrg_sort_result() -> tuple[Runtime, ...]:
    """How many records the last merge took from each of its four lists. The scalar unit waits for it."""
    program = running.get()
    taken: list[int] | None = []
    if not program.skips("get_mrg_sort_result", CoreKind.VECTOR) and (merge := program.state(_Progress).merge):
        await_results(program, Pipe.V)
        taken = merge.taken
    return tuple(PlainValue(None if taken is None else [*taken, *[0] * _LISTS][i], uint16) for i in range(_LISTS))


def get_sort_len(elem_count: int, *, dtype: DataType = float32) -> Runtime:
    """The elements of `dtype` that so many records take."""
    return number(elem_count, uint32) * _elements_in_record("get_sort_len", dtype)


def get_sort_offset(elem_offset: int, *, dtype: DataType = float32) -> Runtime:
    """The offset of a record, in elements of `dtype`."""
    return number(elem_offset, uint32) * _elements_in_record("get_sort_offset", dtype)


def mrg_sort4(dst: LocalTensor, src: MrgSortSrcList, params: MrgSort4Info) -> None:
    _refuse("mrg_sort4", "mrg_sort")


def rp_sort16(dst: LocalTensor, src: LocalTensor, repeat_time: int) -> None:
    _refuse("rp_sort16", "sort32")


def proposal_concat(dst: LocalTensor, src: LocalTensor, repeat_time: int, mode_number: int) -> None:
    _refuse("proposal_concat", "adv.concat")


def proposal_extract(dst: LocalTensor, src: LocalTensor, repeat_time: int, mode_number: int) -> None:
    _refuse("proposal_extract", "adv.extract")


def _refuse(call: str, instead: str) -> NoReturn:
    raise UnsupportedError(f"`{call}` works on region proposals, which Atlas A2 does not have; use `{instead}`")


def _elements_in_record(call: str, dtype: DataType) -> int:
    require_types(call, (element_type(dtype, "`dtype`"),), FLOATS)
    return RECORD // dtype.size


def _sort_runs(
    program: Program,
    call: str,
    dst: LocalTensor,
    scores: tuple[LocalTensor, str],
    indices: tuple[LocalTensor, str],
    repeat_time: int,
) -> int:
    """The sources come with their parameters' names. Returns the number of runs."""
    same_type(call, operand(dst, call, "dst"), operand(scores[0], call, scores[1]))
    require_types(call, (dst.dtype,), FLOATS)
    require_type(indices[0], call, indices[1], uint32)
    if repeats := field(repeat_time, "the repeat count", MAX_REPEATS):
        work = RunSort(dst, scores[0], indices[0], repeats)
        program.admit(work)
        forbid_overlap(program, call, work.writes, work.reads)
        program.send(charge_mask(program, work))
    return repeats


def _by_info(program: Program, dst: LocalTensor, sort_list: MrgSortSrcList, params: MrgSort4Info) -> None:
    require_types("mrg_sort", (operand(dst, "mrg_sort", "dst").dtype,), FLOATS)
    if params.valid_bit not in _VALID_LISTS:
        raise Fault("bad-value", f"`valid_bit` is {params.valid_bit}", "use 3, 7 or 15, for two, three or four lists")
    count = _VALID_LISTS[params.valid_bit]
    if len(params.element_lengths) < count:
        raise UsageError(f"`valid_bit` selects {count} lists, but there are {len(params.element_lengths)} lengths")
    lists = []
    for i, length in enumerate(params.element_lengths[:count], 1):
        tensor = operand(getattr(sort_list, f"src{i}"), "mrg_sort", f"src{i}", alignment=RECORD)
        same_type("mrg_sort", dst, tensor)
        lists.append((tensor, length))
    rounds, suspends = params.repeat_times, bool(params.if_exhausted_suspension)
    first, length = lists[0]
    side_by_side = [(first.address + i * length * RECORD, length) for i in range(_LISTS)]
    if rounds > 1 and (suspends or [(tensor.address, n) for tensor, n in lists] != side_by_side):
        program.warn(
            "bad-value",
            f"`mrg_sort` merges once, not {rounds} times: "
            "repeats need four equal lists side by side, and no suspension",
            "call it once for each group of lists",
        )
        rounds = 1
    program.state(_Progress).merge = None
    if rounds and any(length for _, length in lists):
        _merge(program, dst, lists, rounds, suspends)


def _by_fields(
    program: Program,
    dst: LocalTensor,
    sort_list: MrgSortSrcList,
    element_count_list: list[int],
    sorted_num: list[int],
    valid_bit: int,
    repeat_time: int,
    is_exhausted_suspension: bool = False,
) -> None:
    _by_info(program, dst, sort_list, MrgSort4Info(element_count_list, is_exhausted_suspension, valid_bit, repeat_time))
    if is_exhausted_suspension:
        sorted_num[:] = [count.cast(uint32) for count in get_mrg_sort_result()]
        program.warn(
            "portability",
            "pyasc does not pass the counts of a suspended `mrg_sort` back into `sorted_num`",
            "read them with get_mrg_sort_result",
            severity="note",
        )


def _merge(program: Program, dst: Tensor, lists: Sequence[tuple[Tensor, int]], rounds: int, suspends: bool) -> None:
    work = program.state(_Progress).merge = Merge(dst, lists, rounds, suspends)
    program.admit(work)
    forbid_overlap(program, "mrg_sort", work.writes, work.reads)
    program.send(charge_mask(program, work))
