"""C = A B on the cube. A tile's path is GM -> L1 (Nz) -> L0A (Zz) or L0B (Zn) -> L0C (Nz) -> GM.

Every tile is packed to its own size, so a tile at an edge is only a smaller one. The padding of its last
fractals is never written, and never reaches C. On the Ascend 950, L0A holds Nz too, and loads move windows.
"""

from npuemu import asc
from npuemu.asc.runtime.config import KernelType

BLOCK = 32
FRACTAL = 512
SIDE = 16
MAX_PITCH = 65535
"""The longest row, in elements, that one ND-to-NZ copy can step over."""
ORDERED_FRACTALS = 10
"""The cube itself orders successive `mmad`s on a tile of C that has this many fractals."""


@asc.jit
def smaller(a: int, b: int) -> int:
    return a if a < b else b


@asc.jit
def load_nz(dst: asc.LocalTensor, src: asc.GlobalTensor, rows: int, columns: int, pitch: int, height: int) -> None:
    """Copy rows that lie `pitch` elements apart into column groups that are one block wide and `height` tall."""
    if pitch <= MAX_PITCH:
        asc.data_copy(dst, src, asc.Nd2NzParams(1, rows, columns, 0, pitch, height, 1, 0))
    else:
        one_row = asc.Nd2NzParams(1, 1, columns, 0, columns, height, 1, 0)
        for row in range(rows):
            asc.data_copy(dst[row * (BLOCK // dst.dtype.sizeof()) :], src[row * pitch :], one_row)


@asc.jit
def feed_a(a2: asc.LocalTensor, a1: asc.LocalTensor, rows: int, depth: int) -> None:
    """L1 to L0A: a row of fractals at a time, or the plain vector that `mmad` wants of a single row."""
    size = a1.dtype.sizeof()
    if rows == 1:
        asc.load_data(a2, a1, asc.LoadData2DParams(0, asc.ceildiv(depth * size, FRACTAL), 1, 0, 0, False, 0))
    else:
        down, across = asc.ceildiv(rows, SIDE), asc.ceildiv(depth * size, BLOCK)
        for i in range(down):
            strip = asc.LoadData2DParams(i, across, down, 0, 0, False, 0)
            asc.load_data(a2[i * across * (FRACTAL // size) :], a1, strip)


@asc.jit
def feed_b(b2: asc.LocalTensor, b1: asc.LocalTensor, down: int, across: int, side: asc.ConstExpr[int]) -> None:
    """L1 to L0B: transpose `down` x `across` squares of `side` elements, a row of them at a time."""
    size = b1.dtype.sizeof()
    for i in range(down):
        strip = b2[i * across * (side * side) :]
        if size == 2:
            asc.load_data(strip, b1, asc.LoadData2DParams(i, across, down, 0, 0, True, 0))
        elif size == 1:  # a square becomes two fractals that are neighbours along N
            asc.load_data_with_transpose(strip, b1, asc.LoadData2dTransposeParams(i, across, down, 1, 0, 0))
        else:  # along K
            squares = asc.LoadData2dTransposeParams(i * across, across, 1, 0, across - 1, 0)
            asc.load_data_with_transpose(strip, b1, squares)


@asc.jit
def feed_a_window(a2: asc.LocalTensor, a1: asc.LocalTensor, rows: int, depth: int) -> None:
    """The Ascend 950's way to L0A: the tile as it lies in L1."""
    size = a1.dtype.sizeof()
    down, across = asc.ceildiv(rows, SIDE), asc.ceildiv(depth * size, BLOCK)
    if rows == 1:
        across = asc.ceildiv(depth * size, FRACTAL)
    asc.load_data(a2, a1, asc.LoadData2DParamsV2(0, 0, down, across, down, down, False, 0))


@asc.jit
def feed_b_window(b2: asc.LocalTensor, b1: asc.LocalTensor, down: int, across: int, side: asc.ConstExpr[int]) -> None:
    """And to L0B: the whole tile transposed, or for float32 each of its rows of squares."""
    if b1.dtype.sizeof() == 4:
        for i in range(down):
            strip = asc.LoadData2DParamsV2(0, 2 * i * across, 1, 2 * across, 1, across, True, 0)
            asc.load_data(b2[i * across * (side * side) :], b1, strip)
    else:
        height = down * side // SIDE
        asc.load_data(b2, b1, asc.LoadData2DParamsV2(0, 0, height, across, height, across * side // SIDE, True, 0))


@asc.jit(kernel_type=KernelType.AIC_ONLY)
def matmul(
    a: asc.GlobalAddress,
    b: asc.GlobalAddress,
    c: asc.GlobalAddress,
    m: int,
    n: int,
    k: int,
    tiles: int,
    tiles_n: int,
    base_m: asc.ConstExpr[int],
    base_n: asc.ConstExpr[int],
    base_k: asc.ConstExpr[int],
    a_bytes: asc.ConstExpr[int],
    b_bytes: asc.ConstExpr[int],
    c_bytes: asc.ConstExpr[int],
    l1_buffers: asc.ConstExpr[int],
    l0_buffers: asc.ConstExpr[int],
    l0c_buffers: asc.ConstExpr[int],
    windows: asc.ConstExpr[bool],
) -> None:
    """`k` is at least 1."""
    size = a.dtype.sizeof()
    side, accumulator, narrowing = SIDE, asc.float32, asc.QuantModes.NoQuant
    if size == 1:
        side, accumulator = BLOCK, asc.int32
    if c.dtype.sizeof() == 2:
        narrowing = asc.QuantModes.F322F16
    a_gm, b_gm, c_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    a_gm.set_global_buffer(a)
    b_gm.set_global_buffer(b)
    c_gm.set_global_buffer(c)

    pipe = asc.TPipe()
    a_l1, b_l1 = asc.TQue(asc.TPosition.A1, 1), asc.TQue(asc.TPosition.B1, 1)
    a_l0, b_l0 = asc.TQue(asc.TPosition.A2, 1), asc.TQue(asc.TPosition.B2, 1)
    c_l0 = asc.TQue(asc.TPosition.CO1, 1)
    pipe.init_buffer(a_l1, l1_buffers, a_bytes)
    pipe.init_buffer(b_l1, l1_buffers, b_bytes)
    pipe.init_buffer(a_l0, l0_buffers, a_bytes)
    pipe.init_buffer(b_l0, l0_buffers, b_bytes)
    pipe.init_buffer(c_l0, l0c_buffers, c_bytes)

    for tile in range(asc.get_block_idx(), tiles, asc.get_block_num()):
        top, left = tile // tiles_n * base_m, tile % tiles_n * base_n
        rows, columns = smaller(m - top, base_m), smaller(n - left, base_n)
        height, across = asc.ceildiv(rows, SIDE) * SIDE, asc.ceildiv(columns, side)
        a_height = height
        if rows == 1:  # column groups one row tall are a plain vector
            a_height = rows
        width = columns
        if size == 1:  # L0B holds whole squares, and `mmad` takes its layout from the width
            width = across * side
        is_small = (rows // SIDE) * (width // SIDE) < ORDERED_FRACTALS

        total = c_l0.alloc_tensor(accumulator)
        for step in range((k - 1) // base_k + 1):
            start = step * base_k
            depth = smaller(k - start, base_k)
            down = asc.ceildiv(depth, side)

            a1 = a_l1.alloc_tensor(a.dtype)
            load_nz(a1, a_gm[top * k + start :], rows, depth, k, a_height)
            a_l1.enque(a1)
            b1 = b_l1.alloc_tensor(a.dtype)
            if size == 4:  # a square's two fractals must be adjacent, so each row of squares is a matrix of its own
                for row in range(0, depth, SIDE):
                    strip = b_gm[(start + row) * n + left :]
                    load_nz(b1[row * across * SIDE :], strip, smaller(depth - row, SIDE), columns, n, SIDE)
            else:
                load_nz(b1, b_gm[start * n + left :], depth, columns, n, down * side)
            b_l1.enque(b1)

            a1, a2 = a_l1.deque(a.dtype), a_l0.alloc_tensor(a.dtype)
            if windows:
                feed_a_window(a2, a1, rows, depth)
            else:
                feed_a(a2, a1, rows, depth)
            a_l1.free_tensor(a1)
            a_l0.enque(a2)
            b1, b2 = b_l1.deque(a.dtype), b_l0.alloc_tensor(a.dtype)
            if windows:
                feed_b_window(b2, b1, down, across, side)
            else:
                feed_b(b2, b1, down, across, side)
            b_l1.free_tensor(b1)
            b_l0.enque(b2)

            a2, b2 = a_l0.deque(a.dtype), b_l0.deque(a.dtype)
            product = asc.MmadParams(rows, width, depth, unit_flag=0, cmatrix_source=False, cmatrix_init_val=step == 0)
            asc.mmad(total, a2, b2, product)
            if is_small:
                asc.pipe_barrier(asc.PipeID.PIPE_M)
            a_l0.free_tensor(a2)
            b_l0.free_tensor(b2)
        c_l0.enque(total)

        total = c_l0.deque(accumulator)
        asc.fixpipe(c_gm[top * n + left :], total, asc.FixpipeParamsV220(columns, rows, height, n, narrowing))
        c_l0.free_tensor(total)
