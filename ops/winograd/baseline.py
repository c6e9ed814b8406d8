"""The direct convolution: the 3D load unfolds the input on its way into L0A, so no unfolded copy reaches GM.

The bias comes from the bias table and ReLU from `fixpipe`. Only the cap of ReLU6 needs the vector cores.
"""

from npuemu import asc
from npuemu.asc.runtime.config import KernelType

from .cube import FROM_BIAS, FROM_SUMS, FROM_ZERO, Window, accumulate, init_cube
from .cut import Cut, larger, run_start, smaller
from .formula import RELU6_CAP
from .problem import BLOCK, SIDE, TAPS

MAX_PITCH = 65535
"""The longest step, in elements, between the matrices of one ND-to-NZ copy."""
CAP_TILE = 8192


@asc.jit(kernel_type=KernelType.AIC_ONLY)
def direct_convolution(
    x: asc.GlobalAddress, w: asc.GlobalAddress, bias: asc.GlobalAddress, y: asc.GlobalAddress, cut: Cut
) -> None:
    x_gm, w_gm, bias_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    w_gm.set_global_buffer(w)
    bias_gm.set_global_buffer(bias)
    y_gm.set_global_buffer(y)
    pipe = asc.TPipe()
    a_l1, b_l1 = asc.TQue(asc.TPosition.A1, 1), asc.TQue(asc.TPosition.B1, 1)
    a_l0, b_l0 = asc.TQue(asc.TPosition.A2, 1), asc.TQue(asc.TPosition.B2, 1)
    c_l0, bias_l1, table = asc.TQue(asc.TPosition.CO1, 1), asc.TQue(asc.TPosition.C1, 1), asc.TQue(asc.TPosition.C2, 1)
    init_cube(pipe, cut, a_l1, b_l1, a_l0, b_l0, c_l0)
    pipe.init_buffer(bias_l1, 1, cut.base_n * 4)
    pipe.init_buffer(table, 1, cut.base_n * 4)

    depth, pitch, core, cores = cut.padded_channels, cut.padded_filters, asc.get_block_idx(), asc.get_block_num()
    down, across = asc.ceildiv(cut.out_height, cut.tile_h), asc.ceildiv(cut.out_width, cut.tile_w)
    blocks = asc.ceildiv(pitch, cut.base_n)
    for item in range(run_start(cut.items, core, cores), run_start(cut.items, core + 1, cores)):
        piece, start = item // blocks, item % blocks * cut.base_n
        image, top, left = piece // across // down, piece // across % down * cut.tile_h, piece % across * cut.tile_w
        rows, columns = smaller(cut.out_height - top, cut.tile_h), smaller(cut.out_width - left, cut.tile_w)
        filters, origin = smaller(pitch - start, cut.base_n), FROM_BIAS if cut.has_bias == 1 else FROM_ZERO

        # The input that the item needs, and the part of that which the image has.
        y0, y1 = top - cut.pad_y, top - cut.pad_y + rows + (TAPS - 1)
        x0, x1 = left - cut.pad_x, left - cut.pad_x + columns + (TAPS - 1)
        first_y, last_y, first_x, last_x = larger(y0, 0), smaller(y1, cut.height), larger(x0, 0), smaller(x1, cut.width)
        is_outside = (last_y <= first_y) | (last_x <= first_x)
        if is_outside:  # a 3D load needs a map, so it gets one of zeros
            first_y, last_y, first_x, last_x = y0 + 0, y1 + 0, x0 + 0, x1 + 0
        window = Window(
            height=last_y - first_y,
            width=last_x - first_x,
            left=first_x - x0,
            right=x1 - last_x,
            top=first_y - y0,
            bottom=y1 - last_y,
            taps=TAPS,
            first_pixel=0,
            pixels=rows * columns,
        )

        row = table.alloc_tensor(asc.float32)
        if cut.has_bias == 1:
            load_bias(row, bias_gm[start:], filters, bias_l1)
        table.enque(row)
        row, total = table.deque(asc.float32), c_l0.alloc_tensor(asc.float32)
        for channel in range(0, depth, cut.slab):
            channels, a1 = smaller(depth - channel, cut.slab), a_l1.alloc_tensor(x.dtype)
            if is_outside:
                blocks_of_map = window.height * window.width * channels * x.dtype.sizeof() // BLOCK
                asc.init_const_value(a1, asc.InitConstValueParams(1, blocks_of_map, 0, 0))
            else:
                corner = (image * cut.height + first_y) * cut.width + first_x
                load_map(cut, a1, x_gm[corner * depth + channel :], window, channels)
            a_l1.enque(a1)
            a1 = a_l1.deque(x.dtype)
            weights = w_gm[channel * (TAPS * TAPS) * pitch + start * (BLOCK // x.dtype.sizeof()) :]
            base = origin if channel == 0 else FROM_SUMS
            accumulate(cut, total, a1, window, channels, weights, filters, base, b_l1, a_l0, b_l0)
            a_l1.free_tensor(a1)
        table.free_tensor(row)
        c_l0.enque(total)

        total = c_l0.deque(asc.float32)
        pixel = (image * cut.out_height + top) * cut.out_width + left
        store_sums(cut, y_gm[pixel * pitch + start :], total, rows, columns, filters)
        c_l0.free_tensor(total)


@asc.jit
def load_bias(row: asc.LocalTensor, bias: asc.GlobalTensor, filters: int, bias_l1: asc.TQue) -> None:
    staged = bias_l1.alloc_tensor(asc.float32)
    asc.data_copy(staged, bias, filters)
    bias_l1.enque(staged)
    staged = bias_l1.deque(asc.float32)
    asc.data_copy(row, staged, filters)
    bias_l1.free_tensor(staged)


@asc.jit
def load_map(cut: Cut, a1: asc.LocalTensor, x: asc.GlobalTensor, window: Window, channels: int) -> None:
    """From channels last to [groups, height, width, the channels of one block]."""
    height, width, depth = window.height, window.width, cut.padded_channels
    row_in, row_out, area = cut.width * depth, width * (BLOCK // x.dtype.sizeof()), height * width
    if row_in <= MAX_PITCH:
        asc.data_copy(a1, x, asc.Nd2NzParams(height, width, channels, row_in, depth, area, 1, row_out))
    else:
        for i in range(height):
            asc.data_copy(a1[i * row_out :], x[i * row_in :], asc.Nd2NzParams(1, width, channels, 0, depth, area, 1, 0))


@asc.jit
def store_sums(cut: Cut, y: asc.GlobalTensor, total: asc.LocalTensor, rows: int, columns: int, filters: int) -> None:
    """A row of pixels at a time, unless the rows are whole and so follow each other in `y`."""
    narrowing = asc.QuantModes.NoQuant
    if y.dtype.sizeof() == 2:
        narrowing = asc.QuantModes.F322F16
    pitch, together = cut.padded_filters, rows if columns == cut.out_width else 1
    height = asc.ceildiv(rows * columns, SIDE) * SIDE
    by_rows = asc.FixpipeParamsV220(filters, together * columns, height, pitch, narrowing, relu_en=cut.has_floor == 1)
    for i in range(0, rows, together):
        asc.fixpipe(y[i * cut.out_width * pitch :], total[i * columns * SIDE :], by_rows)


@asc.jit(kernel_type=KernelType.AIV_ONLY)
def cap_at_six(y: asc.GlobalAddress, runs: int) -> None:
    """In place, on `runs` runs of 16 elements."""
    y_gm = asc.GlobalTensor()
    y_gm.set_global_buffer(y)
    pipe, loads, stores = asc.TPipe(), asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(loads, 2, CAP_TILE * y.dtype.sizeof())
    pipe.init_buffer(stores, 2, CAP_TILE * y.dtype.sizeof())
    core, cores = asc.get_block_idx(), asc.get_block_num()
    end = run_start(runs, core + 1, cores)
    for first in range(run_start(runs, core, cores), end, CAP_TILE // SIDE):
        count, sums = smaller(end - first, CAP_TILE // SIDE) * SIDE, loads.alloc_tensor(y.dtype)
        asc.data_copy(sums, y_gm[first * SIDE :], count)
        loads.enque(sums)
        sums, capped = loads.deque(y.dtype), stores.alloc_tensor(y.dtype)
        asc.mins(capped, sums, RELU6_CAP, count)
        loads.free_tensor(sums)
        stores.enque(capped)
        capped = stores.deque(y.dtype)
        asc.data_copy(y_gm[first * SIDE :], capped, count)
        stores.free_tensor(capped)
