"""The 3D forms of `load_data`, and the registers that they read."""

from dataclasses import dataclass, field

import numpy as np

from npuemu.asc import arguments
from npuemu.asc.features import require
from npuemu.asc.load_params import LoadData3DParamsV2, LoadData3DParamsV2Pro, LoadDataRepeatParam
from npuemu.asc.program import Program, running
from npuemu.asc.scalars import materialised
from npuemu.asc.window_loads import note_left
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.cube import SIDE
from npuemu.isa.dtypes import uint32
from npuemu.isa.hardware import BLOCK, Space
from npuemu.isa.img2col import Axis, Img2col, Runs, Window
from npuemu.isa.memory import Tensor

__all__ = ["set_load_data_boundary", "set_load_data_padding_value", "set_load_data_repeat"]

_LEAST_BOUNDARY = 1024


@dataclass
class _Registers:
    feature_map: tuple[int, ...] = ()
    """Height, width, and the padding on the left, right, top and bottom."""
    padding: int = 0
    boundary: int = 0
    repeat: LoadDataRepeatParam = field(default_factory=LoadDataRepeatParam)


def set_load_data_padding_value(pad_value: float) -> None:
    """The padding of later loads by LoadData3DParamsV2Pro. The register holds the value's bits."""
    value = materialised(pad_value)
    running.get().state(_Registers).padding = _bits(np.array(value.known(), value.dtype.numpy))


def set_load_data_boundary(boundary: int) -> None:
    """Make later 3D loads wrap from this byte of L1 round to its start. 0 turns that off."""
    at = arguments.field(boundary, "`boundary`", uint32.high)
    if 0 < at < _LEAST_BOUNDARY or at % BLOCK:
        raise Fault("bad-value", f"the boundary is {at}", "use 0, or a multiple of 32 bytes from 1024 up")
    if at:
        require(running.get(), "load_boundary", "boundary for 3D loads", "split the load where it would wrap")
    running.get().state(_Registers).boundary = at


def set_load_data_repeat(param: LoadDataRepeatParam) -> None:
    """Make each later 3D load move several windows, which together form one matrix."""
    running.get().state(_Registers).repeat = arguments.typed(param, LoadDataRepeatParam, "`param`")


def _bits(value: np.ndarray) -> int:
    return int.from_bytes(value.tobytes(), "little")


def load_3d(program: Program, dst: Tensor, src: Tensor, p: LoadData3DParamsV2) -> None:
    """Write the feature map and the padding into their registers, and load."""
    if not isinstance(p.pad_list, list | tuple) or len(p.pad_list) != 4:
        raise UsageError(f"`pad_list` must be four numbers, left, right, top and bottom, not {p.pad_list!r}")
    _check_type(dst, src, p)
    registers = program.state(_Registers)
    registers.feature_map = (p.l1_h, p.l1_w, *(arguments.field(pad, "`pad_list`", 255) for pad in p.pad_list))
    registers.padding = _bits(np.array(arguments.scalar(program, p.pad_value, src.dtype), src.dtype.numpy))
    _load(program, dst, src, p, registers)


def load_3d_packed(program: Program, dst: Tensor, src: Tensor, packed: LoadData3DParamsV2Pro) -> None:
    registers = program.state(_Registers)
    if packed.en_small_k:
        raise Fault("bad-value", "`en_small_k` is set, and this chip has no such mode", "leave it false")
    if not registers.feature_map:
        raise Fault(
            "bad-value",
            "LoadData3DParamsV2Pro takes the feature map's size from a register that nothing has written",
            "load once with LoadData3DParamsV2 first",
        )
    extents = (packed.ext_config >> shift & 0xFFFF for shift in range(0, 64, 16))
    filters = (packed.filter_config >> shift & 0xFF for shift in range(0, 48, 8))
    flags = [packed.en_transpose, 0, packed.filter_size_w, packed.filter_size_h, packed.f_matrix_ctrl]
    p = LoadData3DParamsV2((), 0, 0, packed.channel_size, *extents, *filters, *flags)
    _check_type(dst, src, p)
    _load(program, dst, src, p, registers)


def _check_type(dst: Tensor, src: Tensor, p: LoadData3DParamsV2) -> None:
    turns = p.en_transpose or dst.memory.space is Space.L0B
    if src.dtype.bitwidth not in ((16, 32) if turns else (4, 8, 16, 32)):
        raise Fault(
            "dtype",
            f"a 3D `load_data` {'that transposes, as all into L0B do, ' if turns else ''}has no form for {src.dtype}",
            "use a type of 16 or 32 bits; load_data_with_transpose takes narrower ones",
        )


def _load(program: Program, dst: Tensor, src: Tensor, p: LoadData3DParamsV2, registers: _Registers) -> None:
    if p.f_matrix_ctrl:
        raise Fault("bad-value", "`f_matrix_ctrl` is set, and only the left feature map can be used", "leave it false")
    l1_h, l1_w, left, right, top, bottom = registers.feature_map
    height = Axis(l1_h, top, bottom, p.filter_h + 256 * p.filter_size_h, p.stride_h, p.dilation_filter_h)
    width = Axis(l1_w, left, right, p.filter_w + 256 * p.filter_size_w, p.stride_w, p.dilation_filter_w)
    repeat, c0 = registers.repeat, BLOCK * 8 // src.dtype.bitwidth
    if 0 in (l1_h, l1_w, p.channel_size, p.k_extension, p.m_extension, height.filter, width.filter, repeat.repeat_time):
        return
    rows, columns = Runs(p.m_start_pt, p.m_extension), Runs(p.k_start_pt, p.k_extension)
    if repeat.repeat_mode:
        columns = columns._replace(repeats=repeat.repeat_time, step=repeat.repeat_stride * c0)
    else:
        rows = rows._replace(repeats=repeat.repeat_time, step=repeat.repeat_stride * SIDE)
    window = Window(height, width, p.channel_size, c0, rows, columns)
    _check_window(window, src, dst.memory.size)
    if 0 < registers.boundary <= src.address:
        raise Fault(
            "out-of-bounds",
            f"`src` starts at byte {src.address} of L1, beyond the boundary at {registers.boundary}",
            "move the boundary, or turn it off with set_load_data_boundary(0)",
        )
    if in_nz := "nz_l0a" in program.chip.features:
        if repeat.repeat_time > 1 or not src.dtype.size:
            raise UnsupportedError(
                f"npuemu does not emulate a 3D load that repeats, or of int4, on {program.chip.name}"
            )
        note_left(program, dst, False)
    program.issue(Img2col(dst, src, window, bool(p.en_transpose), registers.padding, registers.boundary, in_nz))


def _check_window(window: Window, src: Tensor, room: int) -> None:
    height, width, channels, c0, rows, columns = window
    if not (height.stride and width.stride) or min(height.outputs, width.outputs) < 1:
        raise Fault(
            "bad-value",
            "the convolution of this `load_data` has no output pixels",
            "use strides of at least 1, and a filter that fits the padded feature map",
        )
    narrow = [n for n in (4, 8, 16, 32) if c0 // 8 <= n < c0]
    if channels % c0 not in (0, *narrow):
        raise Fault(
            "bad-value",
            f"`channel_size` is {channels}, which is not whole groups of {c0} {src.dtype} channels",
            f"pad it to a multiple of {c0}, with or without a last group of {' or '.join(map(str, narrow))}",
        )
    if columns.start % c0:
        raise Fault("misaligned", f"`k_start_pt` is {columns.start}, within a fractal", f"use a multiple of {c0}")
    for name, runs, unit, edge in (
        ("m_extension", rows, 1 if src.dtype.size == 4 else SIDE, height.outputs * width.outputs),
        ("k_extension", columns, c0, channels * height.filter * width.filter),
    ):
        if runs.length % unit and runs.start + runs.length <= (edge - 1) // unit * unit:
            raise Fault(
                "misaligned",
                f"`{name}` is {runs.length}, and ends within a fractal that is not the matrix's last",
                f"round it up to a multiple of {unit}",
            )
    if (nbytes := rows.length * rows.repeats * columns.length * columns.repeats * BLOCK // c0) > room:
        raise Fault("out-of-bounds", f"`load_data` moves {nbytes} bytes into a memory of {room}", "use smaller tiles")
