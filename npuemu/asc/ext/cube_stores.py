"""The Ascend 950's Fixpipe into the UB of the block's vector cores."""

from msgspec.structs import replace

from npuemu.asc.arguments import field, member, typed
from npuemu.asc.cube_stores import store
from npuemu.asc.enums import CO2Layout, QuantModes
from npuemu.asc.neighbours import in_vector_core
from npuemu.asc.params import FixpipeParamsV220
from npuemu.asc.paths import runs_here
from npuemu.asc.program import running
from npuemu.asc.tensors import LocalTensor
from npuemu.errors import Fault, UnsupportedError
from npuemu.isa.cube import SIDE
from npuemu.isa.hardware import BLOCK, Space

_CALL = "fixpipe_to_ub"


def fixpipe_to_ub(
    dst: LocalTensor,
    src: LocalTensor,
    params: FixpipeParamsV220,
    layout: CO2Layout = CO2Layout.ROW_MAJOR,
    sub_block_id: int = 0,
    dual_dst_ctrl: int = 0,
) -> None:
    """As `fixpipe`, into the UB of vector core `sub_block_id`.

    With a `dual_dst_ctrl` of 1, each vector core gets half of the rows, and with 2 half of the columns.
    """
    program, p = running.get(), typed(params, FixpipeParamsV220, f"`params` of {_CALL}")
    if not runs_here(program, _CALL, dst, src, {(Space.L0C, Space.UB)}):
        return
    if member(layout, CO2Layout, "`layout`") is CO2Layout.COLUMN_MAJOR or p.is_channel_split:
        raise UnsupportedError(f"npuemu does not emulate `{_CALL}` with column-major output or channel split")
    row_major, dual = layout is CO2Layout.ROW_MAJOR, field(dual_dst_ctrl, "`dual_dst_ctrl`", 2)
    if row_major and any(count * dst.dtype.size % BLOCK for count in (p.n_size, p.dst_stride, p.dst_nd_stride)):
        raise Fault(
            "misaligned",
            f"the rows of `{_CALL}` are not whole blocks of UB",
            f"make n_size and the dst strides multiples of {BLOCK // dst.dtype.size}",
        )
    if not dual:
        store(program, _CALL, [(in_vector_core(program, _CALL, dst, sub_block_id), 0)], src, p, p, row_major, None)
        return
    if p.quant_pre is not QuantModes.NoQuant or p.relu_en:
        raise Fault("bad-value", f"`{_CALL}` cannot convert or rectify for two cores", "do that on the vector cores")
    name, size, unit = ("m_size", p.m_size, 2) if dual == 1 else ("n_size", p.n_size, 2 * SIDE)
    if size % unit:
        raise Fault("bad-value", f"`{name}` is {size}, which two cores cannot share", f"use a multiple of {unit}")
    second = size // 2 * SIDE if dual == 1 else size // 2 * p.src_stride
    halves = [(in_vector_core(program, _CALL, dst, core), core * second) for core in range(2)]
    store(program, _CALL, halves, src, p, replace(p, **{name: size // 2}), row_major, None)
