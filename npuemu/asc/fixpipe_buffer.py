"""The Fixpipe buffer, from which a `data_copy` out of L0C takes a scale for each column."""

from dataclasses import dataclass
from typing import Any

from npuemu.asc.arguments import field, operand, overloaded, require_types, same_type, whole
from npuemu.asc.params import DataCopyParams
from npuemu.asc.paths import runs_here
from npuemu.asc.program import Program, running
from npuemu.asc.tensors import LocalTensor
from npuemu.errors import Fault, UnsupportedError
from npuemu.isa.dtypes import uint64
from npuemu.isa.hardware import CoreKind, Space
from npuemu.isa.memory import Tensor
from npuemu.isa.span import Span
from npuemu.isa.transfer import Transfer

_PATHS = {(Space.L1, Space.FIXPIPE_BUFFER)}


@dataclass
class _Register:
    scales: LocalTensor | None = None
    is_overwritten: bool = False


def set_fix_pipe_config(quant_pre: LocalTensor, is_unit_flag: bool = False) -> None:
    """Later `data_copy` calls out of L0C, in the modes whose names start with V, take their scales from here."""
    program, call = running.get(), "set_fix_pipe_config"
    if whole(is_unit_flag, "`is_unit_flag`"):
        raise UnsupportedError(f"npuemu does not emulate `{call}` with the unit flag; use M_FIX and FIX_M flags")
    if not program.skips(call, CoreKind.CUBE):
        operand(quant_pre, call, "quant_pre", Space.FIXPIPE_BUFFER)
        program.state(_Register).scales = quant_pre.reinterpret_cast(uint64)


def column_scales(program: Program, mode: str) -> LocalTensor:
    register = program.state(_Register)
    if register.scales is None or register.is_overwritten:
        cause = ", since a `fixpipe` has put its own in the Fixpipe buffer" * register.is_overwritten
        raise Fault(
            "bad-value",
            f"`data_copy` with {mode} has no scales{cause}",
            "copy them to C2PIPE2GM and call asc.ext.set_fix_pipe_config, or use fixpipe with cbuf_workspace",
        )
    return register.scales


def overwrite_scales(program: Program) -> None:
    """On a chip, the scales that `fixpipe` takes from L1 pass through the buffer and its register."""
    register = program.state(_Register)
    register.scales, register.is_overwritten = None, True


def copy_scales(program: Program, dst: Tensor, src: Tensor, args: Any, kwargs: Any) -> None:
    """`data_copy` into the buffer. It runs on FIX, and its blocks have 128 bytes, or 64 on the Ascend 950."""
    if runs_here(program, "data_copy", dst, src, _PATHS):
        same_type("data_copy", dst, src)
        require_types("data_copy into the Fixpipe buffer", (dst.dtype,), {(uint64,)})
        unit = 128 if program.chip.architecture == 2201 else 64
        if length := overloaded("data_copy", (_by_count, _by_bursts), (program, unit), args, kwargs):
            program.issue(Transfer("data_copy", Span(dst, length), Span(src, length)))
            program.state(_Register).is_overwritten = False


def _by_count(program: Program, unit: int, count: int) -> int:
    wanted = field(count, "`count`") * uint64.size
    if wanted % unit:
        program.warn(
            "rounded-down",
            f"`data_copy` moves whole {unit}-byte blocks into the Fixpipe buffer, "
            f"so the last {wanted % unit // uint64.size} scales are not copied",
            f"make the count a multiple of {unit // uint64.size}",
        )
    return wanted - wanted % unit


def _by_bursts(program: Program, unit: int, repeat_params: DataCopyParams) -> int:
    if repeat_params.block_count > 1:
        raise UnsupportedError("npuemu does not emulate several bursts into the Fixpipe buffer; copy each by itself")
    return repeat_params.block_count * repeat_params.block_len * unit
