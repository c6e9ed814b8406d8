"""C = LeakyReLU(A B + bias). The cube cores multiply, and the vector cores activate each strip as it is ready."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

import npuemu
from npuemu import asc
from npuemu.asc.lib import host

from .arguments import MAX_ELEMENTS, Array, ChipLike, core_count, element_type, input_array, target_chip, whole_number

__all__ = ["DTYPES", "Tiling", "reference", "run", "tiling"]

DTYPES = ("float16", "float32")
SIDE = 16
BLOCK = 32
RESULT_BYTES = 4
SYSTEM_WORKSPACE = 16 << 20
"""The bytes of workspace that a chip wants for the Matmul object."""
STRIP_TILES = 4
"""Tiles of one strip share their part of B in L1. Shorter strips let the vector core start sooner."""
LOAD_WEIGHT = 64
"""Elements of C that the cube advances by one step along K while it loads one element of A or B."""
SLICE_BYTES = 32 << 10
"""A strip goes through UB in slices of whole rows, of at most this size."""


@asc.jit
def smaller(a: int, b: int) -> int:
    return a if a < b else b


@asc.jit
def activate(
    strip: asc.GlobalTensor, inputs: asc.TQue, outputs: asc.TQue, rows: int, columns: int, pitch: int, alpha: float
) -> None:
    """Take a strip of C through UB and back. In UB, each row is filled out to whole blocks."""
    row_bytes, gap = columns * RESULT_BYTES, (pitch - columns) * RESULT_BYTES
    padded = asc.ceildiv(row_bytes, BLOCK) * BLOCK
    at_once = SLICE_BYTES // padded
    for row in range(0, rows, at_once):
        count = smaller(rows - row, at_once)
        x = inputs.alloc_tensor(asc.float32)
        rows_in = asc.DataCopyExtParams(count, row_bytes, gap, 0, 0)
        asc.data_copy_pad(x, strip[row * pitch :], rows_in, asc.DataCopyPadExtParams(asc.float32, False, 0, 0, 0))
        inputs.enque(x)
        x, y = inputs.deque(asc.float32), outputs.alloc_tensor(asc.float32)
        asc.leaky_relu(y, x, alpha, count * padded // RESULT_BYTES)
        inputs.free_tensor(x)
        outputs.enque(y)
        y = outputs.deque(asc.float32)
        asc.data_copy_pad(strip[row * pitch :], y, asc.DataCopyExtParams(count, row_bytes, 0, gap, 0))
        outputs.free_tensor(y)


@asc.jit
def matmul_leaky_relu(
    a: asc.GlobalAddress,
    b: asc.GlobalAddress,
    bias: asc.GlobalAddress,
    c: asc.GlobalAddress,
    workspace: asc.GlobalAddress,
    cut: asc.adv.TCubeTiling,
    alpha: float,
) -> None:
    """Each vector core has one piece. It activates one strip of that while its cube core computes the next."""
    gm, nd = asc.TPosition.GM, asc.CubeFormat.ND
    pipe = asc.TPipe()
    product = asc.adv.Matmul(
        a=asc.adv.MatmulType(gm, nd, a.dtype),
        b=asc.adv.MatmulType(gm, nd, b.dtype),
        c=asc.adv.MatmulType(gm, nd, c.dtype),
        bias=asc.adv.MatmulType(gm, nd, bias.dtype),
        matmul_config=asc.adv.MatmulConfig(intrinsics_check=True),
    )
    asc.adv.register_matmul(pipe, workspace, product, cut)
    inputs, outputs = asc.TQue(asc.TPosition.VECIN, 1), asc.TQue(asc.TPosition.VECOUT, 1)
    pipe.init_buffer(inputs, 2, SLICE_BYTES)
    pipe.init_buffer(outputs, 2, SLICE_BYTES)

    core = asc.get_block_idx()
    if core < cut.used_core_num:
        pieces_down = (cut.m - 1) // cut.single_core_m + 1
        first_row, first_column = core % pieces_down * cut.single_core_m, core // pieces_down * cut.single_core_n
        m, n = smaller(cut.m - first_row, cut.single_core_m), smaller(cut.n - first_column, cut.single_core_n)
        a_gm, b_gm, bias_gm, c_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
        a_gm.set_global_buffer(a + first_row * cut.k_a)
        b_gm.set_global_buffer(b + first_column)
        bias_gm.set_global_buffer(bias + first_column)
        c_gm.set_global_buffer(c + first_row * cut.n + first_column)

        height, width = STRIP_TILES * cut.base_m, cut.base_n
        down = (m - 1) // height + 1
        strips = down * ((n - 1) // width + 1)
        for step in range(strips + 1):
            if step < strips:
                top, left = step % down * height, step // down * width
                product.set_tensor_a(a_gm[top * cut.k_a :])
                product.set_tensor_b(b_gm[left:])
                if cut.is_bias == 1:
                    product.set_bias(bias_gm[left:])
                product.set_tail(smaller(m - top, height), smaller(n - left, width))
                product.iterate_all(c_gm[top * cut.n + left :], sync=False, wait_iterate_all=True)
            if step > 0:
                top, left = (step - 1) % down * height, (step - 1) // down * width
                rows, columns = smaller(m - top, height), smaller(n - left, width)
                activate(c_gm[top * cut.n + left :], inputs, outputs, rows, columns, cut.n, alpha)
            if step < strips:
                product.wait_iterate_all()
        product.end()


@dataclass(frozen=True)
class Tiling:
    """Each of `cores` vector cores has a piece of `single_core_m` x `single_core_n`, cut into base tiles.

    The fields from `base_m` to `db_l0c` are those of TCubeTiling.
    """

    m: int
    n: int
    k: int
    dtype: str
    has_bias: bool
    cores: int
    single_core_m: int
    single_core_n: int
    base_m: int
    base_n: int
    base_k: int
    step_k_a: int
    step_k_b: int
    depth_a1: int
    depth_b1: int
    db_l0a: int
    db_l0b: int
    db_l0c: int

    @property
    def blocks(self) -> int:
        """A block is one cube core and two vector cores."""
        return -(-self.cores // 2)


_CUBE_FIELDS = (
    *("single_core_m", "single_core_n", "base_m", "base_n", "base_k", "step_k_a", "step_k_b"),
    *("depth_a1", "depth_b1", "db_l0a", "db_l0b", "db_l0c"),
)


def tiling(
    *,
    m: int,
    n: int,
    k: int,
    dtype: DTypeLike,
    chip: ChipLike = None,
    has_bias: bool = False,
    base_m: int | None = None,
    base_n: int | None = None,
    cores: int | None = None,
) -> Tiling:
    """How `run` splits an [m, k] x [k, n] product over at most `cores` vector cores."""
    target, element = target_chip(chip), element_type("dtype", dtype, DTYPES)
    m, n, k = (whole_number(name, side, MAX_ELEMENTS, least=0) for name, side in (("m", m), ("n", n), ("k", k)))
    for name, rows, columns in (("A", m, k), ("B", k, n), ("C", m, n)):
        if rows * columns > MAX_ELEMENTS:
            raise npuemu.UsageError(
                f"{name} is {rows} x {columns}, and can have at most {MAX_ELEMENTS} elements: "
                "a kernel's offsets are int32"
            )
    whole_number("n", n, MAX_ELEMENTS // RESULT_BYTES, least=0, why="a row of C is stepped over in int32 bytes")
    cores = core_count(cores, min(target.vector_cores, 2 * target.cube_cores), "vector")
    sides = [
        -1 if side is None else whole_number(name, side) for name, side in (("base_m", base_m), ("base_n", base_n))
    ]
    if any(side > 0 and side % SIDE for side in sides):
        raise npuemu.UsageError(f"`base_m` and `base_n` must be multiples of {SIDE}, not {base_m} and {base_n}")

    tiler = host.MultiCoreMatmulTiling(host.PlatformAscendC(target))
    gm, nd = host.TPosition.GM, host.CubeFormat.ND
    data_type = host.DataType.DT_FLOAT16 if element.name == "float16" else host.DataType.DT_FLOAT
    tiler.set_a_type(gm, nd, data_type, False)
    tiler.set_b_type(gm, nd, data_type, False)
    tiler.set_c_type(gm, nd, host.DataType.DT_FLOAT)
    tiler.enable_bias(has_bias)
    tiler.set_dim(cores)
    tiler.set_shape(max(m, 1), max(n, 1), max(k, 1))
    tiler.set_single_shape(*_piece(max(m, 1), max(n, 1), cores, *sides))
    cut = asc.adv.TCubeTiling()
    if tiler.set_fix_split(*sides) == -1 or tiler.get_tiling(cut) == -1:
        raise npuemu.UsageError(
            f"tiles of base_m={base_m} and base_n={base_n} do not fit {target.name}: L0C holds "
            f"{target.l0c_bytes // RESULT_BYTES} sums, the bias table {target.bias_table_bytes // RESULT_BYTES} "
            f"columns, and L0A and L0B {min(target.l0a_bytes, target.l0b_bytes)} bytes; use smaller tiles"
        )
    chosen = {name: getattr(cut, name) for name in _CUBE_FIELDS}
    return Tiling(m, n, k, element.name, bool(has_bias), cut.used_core_num, **chosen)


def _piece(m: int, n: int, cores: int, base_m: int, base_n: int) -> tuple[int, int]:
    """The smallest piece that `cores` can cover C with. The tiler would give up cores to avoid tails."""

    def side(extent: int, cuts: int, base: int) -> int:
        unit = base if base > 0 else 4 * SIDE
        return min(-(-extent // (cuts * unit)) * unit, extent)

    pieces = [(side(m, down, base_m), side(n, cores // down, base_n)) for down in range(1, cores + 1)]
    return min(pieces, key=lambda piece: (piece[0] + LOAD_WEIGHT) * (piece[1] + LOAD_WEIGHT))


def run(
    a: Any,
    b: Any,
    bias: Any = None,
    alpha: float = 0.01,
    *,
    base_m: int | None = None,
    base_n: int | None = None,
    cores: int | None = None,
) -> Array:
    """For `a` [M, K], `b` [K, N] and `bias` [N], in one launch on the current device. The result is float32."""
    left, right, row = _operands(a, b, bias, alpha)
    (m, k), n = left.shape, right.shape[1]
    plan = tiling(m=m, n=n, k=k, dtype=left.dtype, has_bias=row is not None, base_m=base_m, base_n=base_n, cores=cores)
    c = np.empty((m, n), np.float32)
    if not k:  # the cube cannot sum nothing, so give it one term that is zero
        a, b, k = np.zeros((m, 1), left.dtype), np.zeros((1, n), left.dtype), 1
    sizes = {"m": m, "n": n, "k_a": k, "k_b": k, "single_core_k": k, "step_m": 1, "step_n": 1}
    cut = asc.adv.TCubeTiling(
        used_core_num=plan.cores if c.size else 0,
        is_bias=int(plan.has_bias),
        **sizes | {name: getattr(plan, name) for name in _CUBE_FIELDS},
    )
    bias = npuemu.workspace(RESULT_BYTES).view(np.float32) if row is None else bias
    matmul_leaky_relu[plan.blocks](a, b, bias, c, npuemu.workspace(SYSTEM_WORKSPACE), cut, float(alpha))
    return c


def reference(a: Any, b: Any, bias: Any = None, alpha: float = 0.01) -> Array:
    """The same in plain NumPy, computed in float64 and rounded once."""
    left, right, row = _operands(a, b, bias, alpha)
    with np.errstate(over="ignore", invalid="ignore"):
        total = left.astype(np.float64) @ right.astype(np.float64) + (0 if row is None else row.astype(np.float64))
        return np.where(total < 0, total * alpha, total).astype(np.float32)


def _operands(a: Any, b: Any, bias: Any, alpha: Any) -> tuple[Array, Array, Array | None]:
    left, right = input_array("a", a, DTYPES), input_array("b", b, DTYPES)
    for name, matrix in (("a", left), ("b", right)):
        if matrix.ndim != 2:
            raise npuemu.UsageError(f"`{name}` must be a matrix, with two dimensions, and has shape {matrix.shape}")
    if left.dtype != right.dtype:
        raise npuemu.UsageError(f"`a` is {left.dtype} and `b` is {right.dtype}; convert one to the other's type")
    if left.shape[1] != right.shape[0]:
        raise npuemu.UsageError(
            f"`a` has shape {left.shape} and `b` has {right.shape}; `a` needs a column for each row of `b`"
        )
    row = None if bias is None else input_array("bias", bias, DTYPES)
    if row is not None and row.shape not in (right.shape[1:], (1, right.shape[1])):
        raise npuemu.UsageError(f"`bias` has shape {row.shape}, and must be one row of {right.shape[1]}, as in `b`")
    if (
        isinstance(alpha, bool)
        or not isinstance(alpha, numbers.Real)
        or not abs(float(alpha)) <= float(np.finfo(np.float32).max)
    ):
        raise npuemu.UsageError(f"`alpha` must be a finite number that float32 can hold, not {alpha!r}")
    return left, right, row
