"""The three tilers. Setters and `get_tiling` return 0, or -1 if what they are given cannot work."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

from npuemu.asc.adv.cube_tiling import TCubeTiling
from npuemu.asc.adv.matmul_plan import MAX_BASE, Room
from npuemu.asc.arguments import INT32_MAX, member, typed, whole
from npuemu.asc.lib.host.enums import (
    CubeFormat,
    DataType,
    DequantType,
    MatrixMadType,
    MatrixTraverse,
    ScheduleType,
    TPosition,
)
from npuemu.asc.lib.host.platform import PlatformAscendC
from npuemu.asc.lib.host.search import Choice, Problem, solve
from npuemu.errors import UnsupportedError, UsageError
from npuemu.isa.cube import SIDE
from npuemu.isa.hardware import BLOCK

OK, FAILED = 0, -1
_MOST_PIECES = 1024

_INPUTS = {
    DataType.DT_FLOAT: 4,
    DataType.DT_FLOAT16: 2,
    DataType.DT_BF16: 2,
    DataType.DT_BFLOAT16: 2,
    DataType.DT_INT8: 1,
}
_SIZES = _INPUTS | {DataType.DT_INT32: 4, DataType.DT_UINT8: 1}
_IN_UB = (TPosition.VECIN, TPosition.VECOUT, TPosition.VECCALC)


@dataclass
class MatmulConfigParams:
    mm_config_type: int = 1
    enable_l1_cache_ub: bool = False
    schedule_type: ScheduleType = ScheduleType.INNER_PRODUCT
    traverse: MatrixTraverse = MatrixTraverse.NOSET
    en_vec_nd2nz: bool = False


class MatmulApiTilingBase:
    def __init__(self, platform: PlatformAscendC, /) -> None:
        self._chip = chip = typed(platform, PlatformAscendC, "the argument of a tiler").chip
        self._problem = Problem(Room.of(chip), chip.ub_bytes)
        self._types = dict.fromkeys("ab", DataType.DT_FLOAT16) | dict.fromkeys(("c", "bias"), DataType.DT_FLOAT)
        self._fields: dict[str, int] = {}
        """Fields of the tiling that the caller has given outright."""
        self._choice: Choice | None = None

    def set_a_type(self, pos: TPosition, type: CubeFormat, data_type: DataType, is_trans: bool = False) -> int:
        self._problem.transposed = bool(is_trans), self._problem.transposed[1]
        return self._set_type("a", pos, type, data_type)

    def set_b_type(self, pos: TPosition, type: CubeFormat, data_type: DataType, is_trans: bool = False) -> int:
        self._problem.transposed = self._problem.transposed[0], bool(is_trans)
        return self._set_type("b", pos, type, data_type)

    def set_c_type(self, pos: TPosition, type: CubeFormat, data_type: DataType) -> int:
        self._problem.ub_element = _SIZES.get(data_type, 0) if pos in _IN_UB else 0
        return self._set_type("c", pos, type, data_type)

    def set_bias_type(self, pos: TPosition, type: CubeFormat, data_type: DataType) -> int:
        return self._set_type("bias", pos, type, data_type)

    def enable_bias(self, is_bias_in: bool = False) -> int:
        self._problem.has_bias = bool(is_bias_in)
        return OK

    def set_shape(self, m: int, n: int, k: int) -> int:
        """The product to cut up. A size of -1 is that of `set_org_shape`."""
        return self._set_axes(extent=(m, n, k))

    def set_org_shape(
        self,
        org_m_in: int,
        org_n_in: int,
        org_k_in: int | None = None,
        org_kb_in: int | None = None,
        *,
        org_ka_in: int | None = None,
    ) -> int:
        """The whole matrices, from which row pitches come: (M, N, K) or (M, N, Ka, Kb)."""
        k_a = org_k_in if org_ka_in is None else org_ka_in
        return self._set_fields(m=org_m_in, n=org_n_in, k_a=k_a, k_b=k_a if org_kb_in is None else org_kb_in)

    def set_fix_split(self, base_m_in: int = -1, base_n_in: int = -1, base_k_in: int = -1) -> int:
        """Fix sides of the base block. They are whole fractals, and the tile must fit L0C."""
        m, n, k = (whole(side, "a size given to a tiler") for side in (base_m_in, base_n_in, base_k_in))
        if any(side > 0 and (side % unit or side > MAX_BASE) for side, unit in ((m, SIDE), (n, SIDE), (k, 8))):
            return FAILED
        return FAILED if max(m, SIDE) * max(n, SIDE) * 4 > self._chip.l0c_bytes else self._set_axes(base=(m, n, k))

    def set_split_range(
        self,
        max_base_m: int = -1,
        max_base_n: int = -1,
        max_base_k: int = -1,
        min_base_m: int = -1,
        min_base_n: int = -1,
        min_base_k: int = -1,
    ) -> int:
        most, least = (max_base_m, max_base_n, max_base_k), (min_base_m, min_base_n, min_base_k)
        return self._set_axes(most_base=most, least_base=least)

    def set_buffer_space(self, l1_size: int = -1, l0_c_size: int = -1, ub_size: int = -1, bt_size: int = -1) -> int:
        """The bytes that the Matmul may use of each memory, or -1 for all."""
        chip = self._chip
        sizes = [whole(size, "a size given to a tiler") for size in (l1_size, l0_c_size, ub_size, bt_size)]
        if min(sizes) < -1:
            return FAILED
        present = chip.l1_bytes, chip.l0c_bytes, chip.ub_bytes, chip.bias_table_bytes
        l1, l0c, ub, table = (most if size < 0 else min(size, most) for size, most in zip(sizes, present, strict=True))
        self._problem.room, self._problem.ub_bytes = Room(l1, chip.l0a_bytes, chip.l0b_bytes, l0c, table), ub
        return OK

    def set_traverse(self, traverse: MatrixTraverse) -> int:
        self._problem.n_first = member(traverse, MatrixTraverse, "`traverse`") is MatrixTraverse.FIRSTN
        return OK

    def set_dequant_type(self, dequant_type: DequantType) -> int:
        """A scale for each column needs room in L1."""
        self._problem.has_scales = member(dequant_type, DequantType, "`dequant_type`") is DequantType.TENSOR
        return OK

    def set_mad_type(self, mad_type: MatrixMadType) -> int:
        """HF32 needs the same buffers as float32. The chip has no MX mode."""
        return FAILED if member(mad_type, MatrixMadType, "`mad_type`") is MatrixMadType.MXMODE else OK

    def set_sparse(self, is_sparce_in: bool = False) -> int:
        """A sparse B is read in blocks of 64 along K, and takes no more room than a dense one."""
        self._problem.is_sparse = bool(is_sparce_in)
        return OK

    def set_double_buffer(
        self, a: bool, b: bool, c: bool, bias: bool, trans_nd2nz: bool = True, trans_nz2nd: bool = True
    ) -> int:
        """Reserved by the vendor, and without effect: the tiler double-buffers whatever fits."""
        return OK

    def set_matmul_config_params(
        self, *args: Any, config_params: MatmulConfigParams | None = None, **kwargs: Any
    ) -> None:
        """Takes a MatmulConfigParams, or its arguments. Only `traverse` changes the tiling."""
        if len(args) == 1 and isinstance(args[0], MatmulConfigParams):
            config_params = args[0]
        params = config_params or MatmulConfigParams(*args, **kwargs)
        if params.traverse is not MatrixTraverse.NOSET:
            self.set_traverse(params.traverse)

    def set_a_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        return self._set_layout("a", b=b, s=s, n=n, g=g, d=d)

    def set_b_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        return self._set_layout("b", b=b, s=s, n=n, g=g, d=d)

    def set_c_layout(self, b: int, s: int, n: int, g: int, d: int) -> int:
        return self._set_layout("c", b=b, s1=s, n=n, g=g, s2=d)

    def set_batch_num(self, batch: int) -> int:
        return self._set_fields(batch_num=batch)

    def set_batch_info_for_normal(self, batch_a: int, batch_b: int, m: int, n: int, k: int) -> int:
        batch = max(batch_a, batch_b)
        if min(batch_a, batch_b, m, n, k) <= 0 or batch % batch_a or batch % batch_b:
            return FAILED
        self.set_a_layout(batch_a, m, 1, 1, k)
        self.set_b_layout(batch_b, n, 1, 1, k)
        self.set_c_layout(batch, m, 1, 1, n)
        return self.set_batch_num(batch)

    def get_base_m(self) -> int:
        return self._choice.plan.a.base if self._choice else FAILED

    def get_base_n(self) -> int:
        return self._choice.plan.b.base if self._choice else FAILED

    def get_base_k(self) -> int:
        return self._choice.plan.a.base_k if self._choice else FAILED

    def get_tiling(self, tiling: TCubeTiling) -> int:
        """Fill in every field of `tiling`, or none."""
        if type(tiling).__name__ != "TCubeTiling" and not isinstance(tiling, TCubeTiling):  # it may be pyasc's own
            raise UsageError(f"`get_tiling` fills in a TCubeTiling, not {type(tiling).__name__}")
        problem = self._complete_problem()
        self._choice = choice = solve(problem) if problem else None
        if not (problem and choice):
            return FAILED
        m, n, k = (axis.extent for axis in problem.axes)
        fields = dict.fromkeys(TCubeTiling.struct_fields, 0) | {"m": m, "n": n, "k_a": k, "k_b": k} | self._fields
        fields |= dict(zip(("single_core_m", "single_core_n", "single_core_k"), choice.piece, strict=True))
        fields |= dict.fromkeys(("batch_m", "batch_n", "single_batch_m", "single_batch_n"), 1)
        fields |= {"is_bias": int(problem.has_bias), "iterate_order": int(problem.n_first)}
        fields |= choice.plan.fields() | {"used_core_num": min(prod(choice.counts), problem.cores)}
        for name, value in fields.items():
            setattr(tiling, name, value)
        return OK

    def _complete_problem(self) -> Problem | None:
        """The problem with its sizes and types filled in, if those are known and agree."""
        types, given = self._types, self._problem
        if not (types["a"] in _INPUTS and types["c"] in _SIZES and _INPUTS.get(types["b"]) == _INPUTS[types["a"]]):
            return None
        size = _INPUTS[types["a"]]
        whole_sides = [self._fields.get(name, -1) for name in ("m", "n", "k_a")]
        m, n, k = (
            replace(axis, extent=axis.extent if axis.extent > 0 else side)
            for axis, side in zip(given.axes, whole_sides, strict=True)
        )
        if min(m.extent, n.extent, k.extent) <= 0 or (k.base > 0 and k.base % min(SIDE, BLOCK // size)):
            return None
        cores = 1 if "batch_num" in self._fields else given.cores  # a batch is never cut along M or N
        return replace(given, axes=(m, n, k), size=size, cores=cores)

    def _set_type(self, matrix: str, pos: TPosition, format: CubeFormat, data_type: DataType) -> int:
        for value, kind, name in (
            (pos, TPosition, "pos"),
            (format, CubeFormat, "type"),
            (data_type, DataType, "data_type"),
        ):
            if not isinstance(value, kind):
                raise UsageError(f"`{name}` must be a member of asc.lib.host.{kind.__name__}, not {value!r}")
        if data_type is DataType.DT_INT4:
            raise UnsupportedError("npuemu does not emulate a Matmul of int4 matrices")
        self._types[matrix] = data_type
        return OK if data_type in (_INPUTS if matrix in ("a", "b") else _SIZES) else FAILED

    def _set_axes(self, **sizes: tuple[int, int, int]) -> int:
        numbers = {name: [whole(size, "a size given to a tiler") for size in three] for name, three in sizes.items()}
        if not all(size == -1 or 0 < size <= INT32_MAX for three in numbers.values() for size in three):
            return FAILED
        for name, three in numbers.items():
            for axis, size in zip(self._problem.axes, three, strict=True):
                setattr(axis, name, size)
        return OK

    def _set_layout(self, matrix: str, **sizes: int) -> int:
        return self._set_fields(**{f"{matrix}_layout_info_{axis}": size for axis, size in sizes.items()})

    def _set_fields(self, **sizes: Any) -> int:
        numbers = {name: whole(size, "a size given to a tiler") for name, size in sizes.items()}
        if not all(0 < size <= INT32_MAX for size in numbers.values()):
            return FAILED
        self._fields |= numbers
        return OK


class MatmulApiTiling(MatmulApiTilingBase):
    """For one core."""


class BatchMatmulTiling(MatmulApiTilingBase):
    """For one core that computes whole batches."""

    def get_core_num(self) -> tuple[int, int, int, int, int] | None:
        """After `get_tiling`: the cores in all, along M and N, and along the batches of A and B."""
        return (1, 1, 1, 1, 1) if self._choice else None


class MultiCoreMatmulTiling(MatmulApiTilingBase):
    """Gives each core one piece. In a mixed launch these are vector cores, two to a block."""

    def __init__(self, platform: PlatformAscendC, /) -> None:
        super().__init__(platform)
        self._problem.cores = self._chip.cube_cores

    def set_dim(self, dim: int) -> int:
        """The most cores to use."""
        if not 0 < whole(dim, "`dim`") <= _MOST_PIECES:
            return FAILED
        self._problem.cores = whole(dim, "`dim`")
        return OK

    def set_single_shape(self, single_m_in: int = -1, single_n_in: int = -1, single_k_in: int = -1) -> int:
        return self._set_axes(piece=(single_m_in, single_n_in, single_k_in))

    def set_single_range(
        self, max_m: int = -1, max_n: int = -1, max_k: int = -1, min_m: int = -1, min_n: int = -1, min_k: int = -1
    ) -> int:
        return self._set_axes(most_piece=(max_m, max_n, max_k), least_piece=(min_m, min_n, min_k))

    def set_align_split(self, align_m: int, align_n: int, align_k: int) -> int:
        return self._set_axes(piece_unit=(align_m, align_n, align_k))

    def enable_multi_core_split_k(self, flag: bool) -> None:
        """Allow pieces along K too, which the kernel then adds up with atomics."""
        self._problem.splits_k = bool(flag)

    def get_core_num(self) -> tuple[int, int, int] | None:
        """After `get_tiling`: the cores in all, and the pieces along M and along N."""
        if not self._choice:
            return None
        counts = self._choice.counts
        return min(prod(counts), self._problem.cores), counts[0], counts[1]

    def get_single_shape(self) -> tuple[int, int, int] | None:
        return self._choice.piece if self._choice else None
