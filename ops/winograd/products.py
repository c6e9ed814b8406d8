"""The 36 products on a cube core: M[e] = V[e] U[e], summed and stored in float32."""

from npuemu import asc

from .cube import FROM_SUMS, FROM_ZERO, Window, accumulate
from .cube_tiles import SLAB
from .cut import Cut, smaller
from .problem import BLOCK, SIDE


@asc.jit
def multiply(
    cut: Cut,
    v: asc.GlobalTensor,
    u: asc.GlobalTensor,
    m: asc.GlobalTensor,
    a_l1: asc.TQue,
    b_l1: asc.TQue,
    a_l0: asc.TQue,
    b_l0: asc.TQue,
    c_l0: asc.TQue,
    start: int,
    tiles: int,
    first: int,
    last: int,
) -> None:
    """Items `first` up to `last` among those of the `tiles` tiles from `start` on."""
    depth, pitch, blocks = cut.padded_channels, cut.padded_filters, asc.ceildiv(tiles, cut.m_block)
    for item in range(first, last):
        component, tile = item // blocks, item % blocks * cut.m_block
        row, rows = component * cut.tiles + start + tile, smaller(tiles - tile, cut.m_block)
        a1 = a_l1.alloc_tensor(v.dtype)
        asc.data_copy(a1, v[row * depth :], asc.Nd2NzParams(1, rows, depth, 0, depth, rows, 1, 0))
        a_l1.enque(a1)
        a1 = a_l1.deque(v.dtype)
        for top in range(0, rows, cut.base_m):
            height = smaller(rows - top, cut.base_m)
            window = Window(
                height=1, width=rows, left=0, right=0, top=0, bottom=0, taps=1, first_pixel=top, pixels=height
            )
            for left in range(0, pitch, cut.base_n):
                filters, total = smaller(pitch - left, cut.base_n), c_l0.alloc_tensor(asc.float32)
                for channel in range(0, depth, SLAB):
                    slab, channels = a1[channel * rows :], smaller(depth - channel, SLAB)
                    weights = u[(component * depth + channel) * pitch + left * (BLOCK // v.dtype.sizeof()) :]
                    origin = FROM_ZERO if channel == 0 else FROM_SUMS
                    accumulate(cut, total, slab, window, channels, weights, filters, origin, b_l1, a_l0, b_l0)
                c_l0.enque(total)
                total = c_l0.deque(asc.float32)
                by_rows = asc.FixpipeParamsV220(filters, height, asc.ceildiv(height, SIDE) * SIDE, pitch)
                asc.fixpipe(m[(row + top) * pitch + left :], total, by_rows)
                c_l0.free_tensor(total)
        a_l1.free_tensor(a1)
