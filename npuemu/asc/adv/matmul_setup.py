"""What a Matmul object is told before it computes: its tiling, shapes, operands and modes."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from npuemu.asc.adv.cube_tiling import MatmulApiStaticTiling, TCubeTiling
from npuemu.asc.adv.matmul_callbacks import require_plain_nz, single_blocks
from npuemu.asc.adv.matmul_config import MatmulConfig, MatmulType, fixed_fields
from npuemu.asc.adv.matmul_cube import Owner
from npuemu.asc.adv.matmul_job import CONVERSIONS, Callbacks, Conversion, Job, Matrix, Resident, global_view
from npuemu.asc.adv.matmul_links import Link
from npuemu.asc.adv.matmul_loads import MAX_STRIDE, SPARSE_K
from npuemu.asc.adv.matmul_plan import Plan, Room, plan_of
from npuemu.asc.adv.matmul_staging import Staging
from npuemu.asc.arguments import bound, field, operand, overloaded, require_types, typed, whole
from npuemu.asc.enums import CubeFormat, LayoutMode, Position, QuantModes, TPosition
from npuemu.asc.pipe import pop_stack_buffer, tscm_start
from npuemu.asc.program import running
from npuemu.asc.scalars import PlainValue, converted
from npuemu.asc.structs import plain_fields
from npuemu.asc.tensors import BaseTensor, GlobalAddress, GlobalTensor, LocalTensor
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.cube import ACCUMULATORS, C_ROW, SIDE
from npuemu.isa.dtypes import DataType, float16, float32, int4, int8, int32, uint8, uint64
from npuemu.isa.hardware import BLOCK, CoreKind, Space, round_up

_INDEX_GROUP = 8


@dataclass(frozen=True)
class Registration:
    owner: Owner
    link: Link
    staging: Staging | None


@dataclass(frozen=True)
class _Operand:
    source: GlobalTensor | Resident | float
    transpose: bool = False
    staged: int | None = None
    """The elements that were copied, if it came from UB."""


class MatmulSetup:
    def __init__(
        self,
        a: MatmulType | None = None,
        b: MatmulType | None = None,
        c: MatmulType | None = None,
        bias: MatmulType | None = None,
        matmul_config: MatmulConfig | None = None,
        matmul_policy: int = 0,
    ) -> None:
        self._program = running.get()
        given = {"a": a, "b": b, "c": c, "bias": bias or c}
        self._types = {name: typed(kind, MatmulType, f"`{name}` of Matmul") for name, kind in given.items()}
        self._config = config = typed(matmul_config or MatmulConfig(), MatmulConfig, "`matmul_config`")
        a, b, c, _ = self._types.values()
        self.a_dtype, self.b_dtype, self.c_dtype = a.dtype, b.dtype, c.dtype
        for what, is_asked in (
            ("int4 matrices", a.dtype is int4),
            ("a triangular `matmul_policy`", matmul_policy in (1, 2)),
            ("`intra_block_part_sum`", config.intra_block_part_sum),
            ("`is_partial_output`", config.is_partial_output),
            ("C or the bias in TSCM", Position.TSCM in (c.position, self._types["bias"].position)),
            ("ND in TSCM", any(t.position is Position.TSCM and t.format is CubeFormat.ND for t in (a, b))),
        ):
            if is_asked:
                raise UnsupportedError(f"npuemu does not emulate a Matmul with {what}")
        require_types("Matmul", (a.dtype, b.dtype), {(dtype, dtype) for dtype in ACCUMULATORS})
        self._sum_type = ACCUMULATORS[a.dtype]
        results = {(a.dtype, result) for total, result in CONVERSIONS if total is self._sum_type}
        require_types("Matmul", (a.dtype, c.dtype), results)
        self._registration: Registration | None = None
        self._fields: dict[str, int] = {}
        self._operands: dict[str, _Operand] = {}
        self._quantisation: Conversion | None = None
        self._hf32 = False, 0
        self._sparse_index: GlobalTensor | None = None
        self._callbacks = Callbacks()

    def init(self, tiling: TCubeTiling) -> None:
        if not isinstance(tiling, TCubeTiling | MatmulApiStaticTiling):
            raise UsageError(f"`tiling` of a Matmul must be a TCubeTiling, not {type(tiling).__name__}")
        fields = {name: max(value, 0) for name, value in plain_fields(tiling).items()} | fixed_fields(self._config)
        fields["k_b"] = fields["k_b"] or fields["k_a"]
        for axis, whole_side in (("m", "m"), ("n", "n"), ("k", "k_a")):
            fields[f"single_core_{axis}"] = fields[f"single_core_{axis}"] or fields[whole_side]
        self._fields = fields
        self._whole = {name: fields[name] for name in ("m", "n", "k_a", "k_b")} | {"k_c": 0}
        self._piece = [fields[f"single_core_{axis}"] for axis in "mnk"]
        self._plan((self._types["a"].is_trans, self._types["b"].is_trans), bool(fields["is_bias"]))
        self._changed()

    def set_org_shape(
        self, org_m: int, org_n: int, org_ka: int, org_kb: int | None = None, org_kc: int | None = None
    ) -> None:
        """The whole matrices, from which row pitches come. `org_kc` is the pitch of C, if that is not `org_n`."""
        self._require_tiling("set_org_shape", "enable_set_org_shape")
        sides = org_m, org_n, org_ka, org_ka if org_kb is None else org_kb, 0 if org_kc is None else org_kc
        names = zip(self._whole, sides, strict=True)
        self._whole = {name: field(side, f"`org_{name.replace('_', '')}`") for name, side in names}
        self._changed()

    def set_single_shape(self, single_m: int, single_n: int, single_k: int) -> None:
        self._set_piece("set_single_shape", single_m=single_m, single_n=single_n, single_k=single_k)

    def set_tail(self, tail_m: int = -1, tail_n: int = -1, tail_k: int = -1) -> None:
        """Change the piece until further notice. A size of -1 stays as it is."""
        self._set_piece("set_tail", tail_m=tail_m, tail_n=tail_n, tail_k=tail_k)

    def set_tensor_a(self, *args: Any, **kwargs: Any) -> None:
        """A `tensor`, stored as [K, M] if `transpose`; or a `scalar` that fills A."""
        self._set_operand("a", *overloaded("set_tensor_a", (_tensor, _scalar), (), args, kwargs))

    def set_tensor_b(self, *args: Any, **kwargs: Any) -> None:
        """A `tensor`, stored as [N, K] if `transpose`; or a `scalar` that fills B."""
        self._set_operand("b", *overloaded("set_tensor_b", (_tensor, _scalar), (), args, kwargs))

    def set_bias(self, tensor: BaseTensor) -> None:
        """One row, added to every row of C."""
        self._require_tiling("set_bias", "enable_set_bias")
        dtypes = {(int32,)} if self._sum_type is int32 else {(float16,), (float32,)}
        require_types("set_bias", (bound(tensor, "set_bias", "tensor").dtype,), dtypes)
        if not self._fields["is_bias"]:
            message = "the tiling's `is_bias` is 0, so a chip would leave no room for this bias"
            self._program.warn("portability", message, "set it to 1, or call enable_bias(True)", severity="note")
        self._set_operand("bias", tensor, False)

    def disable_bias(self) -> None:
        self._operands.pop("bias", None)
        self._changed()

    def set_quant_scalar(self, quant_scalar: int) -> None:
        """The scale and offset for all of C, packed as for `fixpipe`."""
        mode = self._quantising_modes("set_quant_scalar")[0]
        self._quantisation = Conversion(mode, whole(quant_scalar, "`quant_scalar`") & uint64.high)

    def set_quant_vector(self, quant_vector: GlobalTensor) -> None:
        """A packed scale and offset for each column of C."""
        mode = self._quantising_modes("set_quant_vector")[1]
        dtype = operand(quant_vector, "set_quant_vector", "quant_vector", Space.GM).dtype
        require_types("set_quant_vector", (dtype,), {(uint64,), (DataType("int64"),)})
        self._quantisation = Conversion(mode, scales=global_view(quant_vector))

    def set_hf32(self, enable_hf32: bool = False, trans_mode: int = 0) -> None:
        self._hf32 = bool(whole(enable_hf32, "`enable_hf32`")), field(trans_mode, "`trans_mode`", 1)
        self._changed()

    def set_sparse_index(self, index_global: GlobalTensor) -> None:
        """B then holds two of every four weights along K, as [N, K / 2]. The index is NZ, in groups of 8 bytes."""
        dtype = operand(index_global, "set_sparse_index", "index_global", Space.GM).dtype
        require_types("set_sparse_index", (dtype,), {(uint8,)})
        self._sparse_index = global_view(index_global)
        self._changed()

    def set_self_define_data(self, data_ptr: GlobalAddress | int) -> None:
        """For the functions of `asc.ext.set_matmul_callbacks`."""
        self._require_tiling("set_self_define_data", "enable_set_define_data")
        self._callbacks = self._callbacks._replace(data_ptr=data_ptr)

    def set_user_def_info(self, tiling_ptr: GlobalAddress) -> None:
        """For the functions of `asc.ext.set_matmul_callbacks`."""
        self._callbacks = self._callbacks._replace(tiling_ptr=typed(tiling_ptr, GlobalAddress, "`tiling_ptr`"))

    def _changed(self) -> None:
        """The next product is another one."""
        self._program.core.clock += self._program.chip.queue_call_cycles

    def _registered(self) -> Registration:
        if not self._registration:
            raise Fault("bad-value", "this Matmul has not been registered", "call register_matmul before using it")
        return self._registration

    def _require_tiling(self, call: str, switch: str = "") -> None:
        if not self._fields:
            raise Fault("bad-value", f"`{call}` needs a tiling", "give one to register_matmul, or call init first")
        if switch and not getattr(self._config, switch):
            raise Fault("bad-value", f"`{call}` is compiled out by {switch}=False", "leave that switch on")

    def _staging(self, call: str) -> Staging:
        if not (staging := self._registered().staging):
            raise Fault(
                "wrong-memory",
                f"`{call}` cannot use UB, because this Matmul is not served to a vector core",
                "keep the matrices in GM, or launch without matmul_cube_only",
            )
        return staging

    def _set_piece(self, call: str, **sizes: int) -> None:
        self._require_tiling(call, "enable_set_tail")
        for axis, (name, size) in enumerate(sizes.items()):
            if whole(size, f"`{name}`") != -1:
                self._piece[axis] = field(size, f"`{name}`")
        self._changed()

    def _set_operand(self, name: str, source: Any, transpose: bool) -> None:
        call, kind = "set_bias" if name == "bias" else f"set_tensor_{name}", self._types[name]
        self._require_tiling(call)
        self._changed()
        if not isinstance(source, BaseTensor) and kind.position is not Position.TSCM:
            require_types(f"{call} of a scalar", (kind.dtype,), {(float16,), (float32,)})
            self._operands[name] = _Operand(PlainValue(converted(source, kind.dtype), kind.dtype).known())
            return
        self._require_type(call, source, name)
        if transpose and not kind.is_trans:
            message = f"`{call}` transposes, and a chip gets that wrong unless the MatmulType permits it"
            self._program.warn("bad-value", message, "give the MatmulType is_trans=True")
        if kind.position is Position.TSCM:
            tensor = operand(source, call, "tensor", Space.L1)
            self._operands[name] = _Operand(Resident(tensor.address, tensor.limit), transpose)
            return
        if not isinstance(source, LocalTensor):
            self._operands[name] = _Operand(global_view(source), transpose)
            return
        operand(source, call, "tensor", Space.UB)
        staging, registration = self._staging(call), self._registered()
        count = ((source.end if source.end > source.address else source.limit) - source.address) // source.dtype.size
        if self._types["a"].layout is LayoutMode.NONE and kind.format is CubeFormat.ND:
            m, n, k_a, k_b, _ = self._whole.values()
            count = min(count, {"a": m * k_a, "b": k_b * n, "bias": n}[name])
        registration.link.settle(registration.owner)  # the cube may still be reading the last one
        self._operands[name] = _Operand(staging.store((self, name), source, count), transpose, count)

    def _require_type(self, call: str, tensor: BaseTensor, name: str) -> None:
        if bound(tensor, call, "tensor").dtype is not (dtype := self._types[name].dtype):
            raise Fault(
                "dtype",
                f"`tensor` of `{call}` is {tensor.dtype}, and the Matmul's `{name}` is {dtype}",
                "make the tensor and the MatmulType agree",
            )

    def _quantising_modes(self, call: str) -> tuple[QuantModes, ...]:
        self._require_tiling(call, "enable_quant_vector")
        if len(modes := CONVERSIONS[self._sum_type, self.c_dtype]) == 1:
            raise Fault(
                "dtype",
                f"`{call}` does not apply to a Matmul from {self.a_dtype} to {self.c_dtype}",
                "scales apply to results of 8 bits, and to float16 from int8; scale any other on a vector core",
            )
        return modes

    def _conversion(self) -> Conversion:
        modes = CONVERSIONS[self._sum_type, self.c_dtype]
        if len(modes) > 1 and not self._quantisation:
            raise Fault(
                "dtype",
                f"a Matmul from {self.a_dtype} to {self.c_dtype} needs a scale",
                "call set_quant_scalar or set_quant_vector first",
            )
        return self._quantisation or Conversion(modes[0])

    def _plan(self, transposed: tuple[bool, bool], has_bias: bool) -> tuple[Plan, int, int]:
        """The plan, and where it starts in L1 and L0C: after the kernel's own buffers."""
        room, l1_start = Room.of(self._program.chip), pop_stack_buffer(uint8, TPosition.A1).address
        l0c_start = round_up(pop_stack_buffer(uint8, TPosition.CO1).address, SIDE * C_ROW)
        if self._types["c"].position is TPosition.CO1:
            l0c_start = 0
        room = room._replace(l1=tscm_start() - l1_start, l0c=room.l0c - l0c_start)
        has_scales = bool(self._quantisation and self._quantisation.scales)
        fields = tuple((self._fields | single_blocks(self._callbacks, self._config)).items())
        resident = tuple(self._types[name].position is Position.TSCM for name in "ab")
        plan = _planned(fields, self.a_dtype.size, transposed, room, has_bias, has_scales, resident)
        return plan, l1_start, l0c_start

    def _job(self, call: str) -> Job:
        self._require_tiling(call)
        for name in "ab":
            if name not in self._operands:
                raise Fault("unbound-tensor", f"`{call}` has no {name.upper()}", f"call set_tensor_{name} first")
        (m, n, k), a, b, bias = self._piece, self._operands["a"], self._operands["b"], self._operands.get("bias")
        if not k:
            raise Fault("bad-value", f"`{call}` is asked for a piece whose K is 0", "skip the call, and clear C")
        plan, l1_start, l0c_start = self._plan((a.transpose, b.transpose), bool(bias))
        if bias and bias.staged is not None:
            _require_staged("the bias", bias.staged, n)
        require_plain_nz(plan, self._callbacks, bool(self._sparse_index))
        return Job(
            plan,
            self.a_dtype,
            self._matrix("a", *((("k_a", k), ("m", m)) if a.transpose else (("m", m), ("k_a", k)))),
            self._matrix("b", *((("n", n), ("k_b", k)) if b.transpose else (("k_b", k), ("n", n)))),
            bias.source if bias and isinstance(bias.source, GlobalTensor) else None,
            m,
            n,
            k,
            self._fields["iterate_order"] == 1,
            l1_start,
            l0c_start,
            tscm_start(),
            *self._hf32,
            self._index(plan),
            bool(self._config.en_unit_flag),
            self._callbacks,
        )

    def _matrix(self, name: str, rows: tuple[str, int], columns: tuple[str, int]) -> Matrix | Resident | float:
        """`rows` and `columns` each name a side of the whole matrix, and give the piece's."""
        given, (side, width) = self._operands[name], columns
        is_part = round_up(rows[1], SIDE) != round_up(self._whole[rows[0]], SIDE)
        if isinstance(given.source, Resident) and is_part and self._config.single_core_m:
            raise UnsupportedError("npuemu does not emulate a static tiling whose piece is a part of a matrix in TSCM")
        if not isinstance(given.source, GlobalTensor):
            return given.source
        if self._types[name].format is CubeFormat.NZ:
            side, width = rows
            matrix = Matrix(given.source, round_up(self._whole[side], SIDE), BLOCK // self.a_dtype.size)
        else:
            matrix = Matrix(given.source, self._whole[side] // (2 if self._sparse_index and name == "b" else 1))
        if self._types[name].layout is not LayoutMode.NONE:
            return matrix
        if width and not matrix.pitch:
            raise Fault("bad-value", f"the pitch of {name.upper()} is 0", f"set the tiling's `{side}`")
        if matrix.pitch > MAX_STRIDE and not (matrix.group or self._config.intrinsics_check):
            message = f"rows of {name.upper()} are {matrix.pitch} elements apart, and a copy steps at most {MAX_STRIDE}"
            self._program.warn("field-overflow", message, "give the MatmulConfig intrinsics_check=True")
        if given.staged is not None:
            _require_staged(name.upper(), given.staged, matrix.offset(rows[1] - 1, columns[1] - 1) + 1)
        return matrix

    def _index(self, plan: Plan) -> Matrix | None:
        if not self._sparse_index:
            return None
        is_direct = self._program.kind is CoreKind.CUBE
        if self.a_dtype is not int8 or plan.b.turned or plan.b.base_k % SPARSE_K or self._piece[2] % 4 or not is_direct:
            raise Fault(
                "bad-value",
                "a sparse Matmul is cube-only, of int8 with B transposed, with K in fours and base_k in 64s",
                "meet these conditions, or leave out set_sparse_index",
            )
        return Matrix(self._sparse_index, round_up(self._whole["n"], SIDE), _INDEX_GROUP)


@lru_cache(maxsize=256)
def _planned(fields: tuple[tuple[str, int], ...], *rest: Any) -> Plan:
    return plan_of(dict(fields), *rest)


def _require_staged(what: str, staged: int, needed: int) -> None:
    if needed > staged:
        raise Fault(
            "out-of-bounds",
            f"the piece reaches {needed} elements into {what}, of which UB had {staged}",
            "pitches come from the whole shape: call set_org_shape first, with the shape of the tensor in UB",
        )


def _tensor(tensor: BaseTensor, transpose: bool = False) -> tuple[Any, bool]:
    return tensor, bool(whole(transpose, "`transpose`"))


def _scalar(scalar: float) -> tuple[Any, bool]:
    return scalar, False
