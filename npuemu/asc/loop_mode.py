"""The Ascend 950's loop mode, in which each copy between GM and UB repeats along two outer loops."""

from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Annotated, NamedTuple

from npuemu.asc.arguments import field, member, typed
from npuemu.asc.features import require
from npuemu.asc.params import Params
from npuemu.asc.program import Program, running
from npuemu.checks.overlap import covered
from npuemu.errors import Fault, UnsupportedError
from npuemu.isa.hardware import BLOCK, Pipe, Space
from npuemu.isa.memory import Tensor
from npuemu.isa.span import Dims, Span

U21 = Annotated[int, 2**21 - 1]
U40 = Annotated[int, 2**40 - 1]
_PIPES = {(Space.GM, Space.UB): Pipe.MTE2, (Space.UB, Space.GM): Pipe.MTE3}
_MOST_BURSTS = 1 << 24
"""Passes that write the same bytes can make a copy of any length. A longer one than this is refused."""


class DataCopyMVType(Enum):
    UB_TO_OUT = 0
    OUT_TO_UB = 1


class LoopModeParams(Params, frozen=True):
    """Loop 1 is the inner one. Strides are in bytes, from start to start."""

    loop1_size: U21 = 0
    loop2_size: U21 = 0
    loop1_src_stride: U40 = 0
    loop1_dst_stride: U40 = 0
    loop2_src_stride: U40 = 0
    loop2_dst_stride: U40 = 0


class Loops(NamedTuple):
    """The outer dimensions of each side of a copy, and the site of the call that set them."""

    source: Dims = ()
    target: Dims = ()
    passes: int = 1
    site: int = -1


ONCE = Loops()


@dataclass
class _Watch:
    is_on: bool = False


def set_loop_mode_para(params: LoopModeParams, type: DataCopyMVType) -> None:
    """Repeat each later `data_copy` and `data_copy_pad` in one direction. A size of 0 makes them move nothing."""
    program, p = running.get(), typed(params, LoopModeParams, "`params` of set_loop_mode_para")
    pipe = _pipe(program, type)
    source = (p.loop2_size, p.loop2_src_stride), (p.loop1_size, p.loop1_src_stride)
    target = (p.loop2_size, p.loop2_dst_stride), (p.loop1_size, p.loop1_dst_stride)
    side, in_ub = ("dst", target) if pipe is Pipe.MTE2 else ("src", source)
    for loop, (count, stride) in zip((2, 1), in_ub, strict=True):
        name = f"`loop{loop}_{side}_stride`"
        if count > 1 and field(stride, f"{name}, which is in UB,", 2**21 - 1) % BLOCK:
            raise Fault("misaligned", f"{name} is {stride} bytes in UB", "round it up to a multiple of 32")
    for loop, from_, to in zip((2, 1), source, target, strict=True):
        if from_ == to == (0, 0) and (p.loop1_size or p.loop2_size):  # with a stride, it may be an empty tail
            program.warn(
                "no-effect",
                f"`loop{loop}_size` is left at 0, so the copies in this loop mode move nothing",
                "give a loop that you do not use a size of 1",
            )
    program.registers.loops[pipe] = Loops(source, target, p.loop1_size * p.loop2_size, program.site())
    if not (watch := program.state(_Watch)).is_on:
        watch.is_on = True
        program.at_exit.append(partial(_report_left_on, program))


def reset_loop_mode_para(type: DataCopyMVType) -> None:
    program = running.get()
    program.registers.loops.pop(_pipe(program, type), None)


def _pipe(program: Program, direction: DataCopyMVType) -> Pipe:
    require(program, "loop_mode", "loop mode for copies")
    program.core.clock += program.chip.issue_cycles
    return Pipe.MTE2 if member(direction, DataCopyMVType, "`type`") is DataCopyMVType.OUT_TO_UB else Pipe.MTE3


def _report_left_on(program: Program) -> None:
    for loops in program.registers.loops.values():
        program.warn(
            "loop-mode-left-on",
            "loop mode is still on when the kernel ends, so the copies of the next kernel may repeat",
            "call reset_loop_mode_para after the last copy that should repeat",
            [(loops.site, "switched on here")],
        )


def loops_of(program: Program, dst: Tensor, src: Tensor) -> Loops:
    if not (modes := program.registers.loops):
        return ONCE
    return modes.get(_PIPES.get((src.memory.space, dst.memory.space), Pipe.S), ONCE)  # type: ignore[no-any-return]


def refuse_in_loop_mode(program: Program, dst: Tensor, src: Tensor, form: str) -> None:
    if loops_of(program, dst, src) is not ONCE:
        raise UnsupportedError(f"npuemu does not emulate `data_copy` {form} in loop mode; call reset_loop_mode_para")


def check_passes(program: Program, call: str, target: Span) -> None:
    """Passes may interleave, but not write the same bytes."""
    if target.bursts > _MOST_BURSTS:
        raise Fault("bad-value", f"`{call}` would move {target.bursts:,} bursts in loop mode", "check the loop sizes")
    starts, ends = covered(target.length, target.dims).T
    if int((ends - starts).sum()) < target.nbytes:
        program.warn(
            "overlap",
            f"the passes of `{call}` in loop mode write some bytes twice, and a chip does not say which write is last",
            "make each loop's dst stride step over what one pass writes",
        )
