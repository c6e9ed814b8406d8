"""Softmax over the rows of a float16 matrix, in a register-vector function of the Ascend 950.

npuemu run examples/register_softmax.py
"""

import numpy as np

import npuemu
from npuemu import asc
from npuemu.asc.ext import reg

ROWS, WIDTH, ROWS_A_TILE, BLOCKS = 256, 400, 8, 8
LANES = reg.VECTOR_BYTES // 4
WIDEN = reg.CastTrait(reg.RegLayout.ZERO)
NARROW = reg.CastTrait(reg.RegLayout.ZERO, reg.SatMode.NO_SAT, round_mode=asc.RoundMode.CAST_RINT)


@reg.simd_vf
def softmax_rows(y: reg.Pointer, x: reg.Pointer, powers: reg.Pointer, rows: int, width: int) -> None:
    """Three passes over each row: its maximum, the powers and their sum, and the quotients."""
    halves = reg.RegTensor(asc.float16)
    value, greatest, total = (reg.RegTensor(asc.float32) for _ in range(3))
    every = reg.create_mask(asc.float32)
    pieces = [(start, reg.update_mask(asc.float32, width - start)[0]) for start in range(0, width, LANES)]

    for row in range(rows):
        reg.duplicate(greatest, -np.inf)
        for start, mask in pieces:  # the last load reads past the row, and the mask leaves that out
            reg.load_align(halves, x + row * width + start, reg.LoadDist.DIST_UNPACK_B16)
            reg.cast(value, halves, mask, WIDEN)
            reg.max(greatest, greatest, value, mask, reg.MaskMergeMode.MERGING)
        reg.reduce(greatest, greatest, every, reg.ReduceType.MAX)
        reg.duplicate(greatest, greatest)

        reg.duplicate(total, 0)
        for start, mask in pieces:
            reg.load_align(halves, x + row * width + start, reg.LoadDist.DIST_UNPACK_B16)
            reg.cast(value, halves, mask, WIDEN)
            reg.exp_sub(value, value, greatest, mask)
            reg.add(total, total, value, every)
            reg.store_align(powers + row * width + start, value, mask)
        reg.reduce(total, total, every, reg.ReduceType.SUM)
        reg.duplicate(total, total)

        reg.local_mem_bar(reg.MemType.VEC_STORE, reg.MemType.VEC_LOAD)
        power = reg.RegTensor(asc.float32)
        for start, mask in pieces:
            reg.load_align(power, powers + row * width + start)
            reg.div(value, power, total, mask)
            reg.cast(halves, value, mask, NARROW)
            reg.store_align(y + row * width + start, halves, mask, reg.StoreDist.DIST_PACK_B32)


@asc.jit
def softmax(x: asc.GlobalAddress, y: asc.GlobalAddress) -> None:
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    tile = ROWS_A_TILE * WIDTH
    pipe = asc.TPipe()
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    powers = asc.TBuf(asc.TPosition.VECCALC)
    pipe.init_buffer(inputs, 2, tile * 2)
    pipe.init_buffer(outputs, 2, tile * 2)
    pipe.init_buffer(powers, tile * 4)
    for start in range(asc.get_block_idx() * tile, ROWS * WIDTH, asc.get_block_num() * tile):
        x_local = inputs.alloc_tensor(asc.float16)
        asc.data_copy(x_local, x_gm[start:], tile)
        inputs.enque(x_local)
        x_local = inputs.deque(asc.float16)
        y_local = outputs.alloc_tensor(asc.float16)
        reg.vf_call(softmax_rows, y_local, x_local, powers.get(asc.float32), ROWS_A_TILE, WIDTH)
        inputs.free_tensor(x_local)
        outputs.enque(y_local)
        y_local = outputs.deque(asc.float16)
        asc.data_copy(y_gm[start:], y_local, tile)
        outputs.free_tensor(y_local)


if __name__ == "__main__":
    x = np.random.default_rng(0).normal(0, 2, (ROWS, WIDTH)).astype(np.float16)
    y = np.zeros_like(x)
    with npuemu.Device("Ascend950", check="strict"):
        launch = softmax[BLOCKS](x, y)
    powers = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(y, powers / powers.sum(1, keepdims=True), rtol=2**-10, atol=2**-24)
    print(f"softmax of {ROWS}x{WIDTH} agrees with NumPy, in {launch.duration_us:.2f} us")
