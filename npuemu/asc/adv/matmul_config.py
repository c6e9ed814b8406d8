"""What a Matmul object is built from: the types of its matrices, and its compile-time switches."""

from dataclasses import dataclass
from typing import Any

from msgspec.structs import asdict, replace

from npuemu.asc.adv.cube_tiling import MatmulApiStaticTiling
from npuemu.asc.adv.matmul_plan import Room, deepened, plan_of
from npuemu.asc.arguments import element_type, member, typed, whole
from npuemu.asc.enums import (
    AnyPosition,
    BatchMode,
    CubeFormat,
    IterateMode,
    IterateOrder,
    LayoutMode,
    MatmulConfigMode,
    ScheduleType,
)
from npuemu.asc.params import U32, Params
from npuemu.asc.program import HOST, running
from npuemu.asc.tensors import checked_position
from npuemu.engine.device import current_device
from npuemu.errors import UsageError
from npuemu.isa.dtypes import DataType

__all__ = [
    "MatmulBatchParams",
    "MatmulConfig",
    "MatmulFuncParams",
    "MatmulQuantParams",
    "MatmulShapeParams",
    "MatmulType",
    "get_basic_config",
    "get_ib_share_norm_config",
    "get_matmul_api_tiling",
    "get_mdl_config",
    "get_mm_config",
    "get_normal_config",
    "get_special_basic_config",
    "get_special_mdl_config",
]


@dataclass(frozen=True)
class MatmulType:
    """`is_trans` only permits transposing; `set_tensor_a` and `set_tensor_b` ask for it."""

    position: AnyPosition
    format: CubeFormat
    dtype: DataType
    is_trans: bool = False
    layout: LayoutMode = LayoutMode.NONE

    def __post_init__(self) -> None:
        checked_position(self.position, "`position` of MatmulType")
        member(self.format, CubeFormat, "`format` of MatmulType")
        element_type(self.dtype, "`dtype` of MatmulType")
        member(self.layout, LayoutMode, "`layout` of MatmulType")


class MatmulConfig(Params, frozen=True):
    """Sizes that are not 0 replace the tiling's. Switches that only tune the vendor's code have no effect here."""

    do_norm: bool = True
    do_basic_block: bool = False
    do_multi_data_load: bool = False
    basic_m: U32 = 0
    basic_n: U32 = 0
    basic_k: U32 = 0
    intrinsics_check: bool = False
    is_n_batch: bool = False
    en_vec_nd2nz: bool = False
    do_special_basic_block: bool = False
    do_mte2_preload: U32 = 0
    single_core_m: U32 = 0
    single_core_n: U32 = 0
    single_core_k: U32 = 0
    step_m: U32 = 0
    step_n: U32 = 0
    base_mn: U32 = 0
    single_core_mn: U32 = 0
    en_unit_flag: bool = True
    is_per_tensor: bool = False
    has_anti_quant_offset: bool = False
    do_ib_share_norm: bool = False
    do_special_mdl: bool = False
    enable_init: bool = True
    batch_mode: int = BatchMode.BATCH_LESS_THAN_L1
    enable_end: bool = True
    enable_get_tensor_c: bool = True
    enable_set_org_shape: bool = True
    enable_set_bias: bool = True
    enable_set_tail: bool = True
    enable_quant_vector: bool = True
    enable_set_define_data: bool = True
    iterate_mode: int = IterateMode.ITERATE_MODE_DEFAULT
    enable_reuse: bool = True
    enable_ub_reuse: bool = False
    enable_l1_cache_ub: bool = False
    intra_block_part_sum: bool = False
    iterate_order: int = IterateOrder.UNDEF
    schedule_type: int = ScheduleType.INNER_PRODUCT
    enable_double_cache: int = 0
    is_bias_batch: bool = True
    enable_static_pad_zeros: bool = False
    is_partial_output: bool = False
    enable_mix_dual_master: bool = False
    is_a2b2_shared: bool = False
    is_enable_channel_split: bool = False
    enable_kdim_reorder_load: bool = False
    is_co1_shared: bool = False
    shared_co1_buffer_size: U32 = 64 * 1024
    batch_out_mode: int = 0


class MatmulShapeParams(Params, frozen=True):
    single_core_m: U32 = 0
    single_core_n: U32 = 0
    single_core_k: U32 = 0
    basic_m: U32 = 0
    basic_n: U32 = 0
    basic_k: U32 = 0


class MatmulQuantParams(Params, frozen=True):
    is_per_tensor: bool = False
    has_anti_quant_offset: bool = False


class MatmulBatchParams(Params, frozen=True):
    is_b_batch: bool = False
    batch_mode: int = 1
    is_bias_batch: bool = False


class MatmulFuncParams(Params, frozen=True):
    intrinsics_limit: bool = False
    en_vec_nd2_nz: bool = False
    enable_double_cache: bool = False
    enable_l1_cache: bool = False
    do_mte2_pre_load: U32 = 0
    iterate_order: int = 0
    schedule_type: int = 0
    enable_reuse: bool = True
    enable_ub_reuse: bool = False
    is_partial_output: bool = False
    is_a2_b2_shared: bool = False
    is_enable_channel_split: bool = False
    enable_kdim_reorder_load: bool = False


_FIELD_OF = {
    "batch_loop": "is_n_batch",
    "bmm_mode": "batch_mode",
    "do_mte2_pre_load": "do_mte2_preload",
    "en_vec_nd2_nz": "en_vec_nd2nz",
    "enable_l1_cache": "enable_l1_cache_ub",
    "intrinsics_limit": "intrinsics_check",
    "is_a2_b2_shared": "is_a2b2_shared",
    "is_b_batch": "is_n_batch",
    "is_double_cache": "enable_double_cache",
    "is_msg_reuse": "enable_reuse",
    "is_vec_nd2_nz": "en_vec_nd2nz",
}
"""The field of MatmulConfig for each parameter that is spelled otherwise."""
_TEMPLATES = {
    MatmulConfigMode.CONFIG_NORM: "do_norm",
    MatmulConfigMode.CONFIG_MDL: "do_multi_data_load",
    MatmulConfigMode.CONFIG_SPECIALMDL: "do_special_mdl",
    MatmulConfigMode.CONFIG_IBSHARE: "do_ib_share_norm",
}


def _config(template: str, parameters: dict[str, Any]) -> MatmulConfig:
    given = {_FIELD_OF.get(name, name): value for name, value in parameters.items() if value is not None}
    return replace(MatmulConfig(**given), **{"do_norm": False, template: True})


def get_mm_config(*args: Any, **kwargs: Any) -> MatmulConfig:
    """A config from a MatmulConfigMode and any of the four parameter objects, in any order."""
    template = "do_norm"
    parameters: dict[str, Any] = {}
    for given in (*args, *kwargs.values()):
        if isinstance(given, MatmulConfigMode):
            template = _TEMPLATES[given]
        elif isinstance(given, MatmulShapeParams | MatmulQuantParams | MatmulBatchParams | MatmulFuncParams):
            parameters |= asdict(given)
        else:
            raise UsageError(f"`get_mm_config` takes a MatmulConfigMode and Matmul...Params objects, not {given!r}")
    if parameters and (program := running.get()) is not HOST:
        program.warn(
            "portability",
            "pyasc 1.1.1 drops the arguments of `get_mm_config`, so a chip would use the default config",
            "build a MatmulConfig directly",
            severity="note",
        )
    return _config(template, parameters)


def get_normal_config(
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    is_vec_nd2_nz: bool = False,
    bmm_mode: BatchMode = BatchMode.BATCH_LESS_THAN_L1,
    is_msg_reuse: bool = True,
    iterate_order: IterateOrder = IterateOrder.ORDER_M,
    schedule_type: ScheduleType = ScheduleType.INNER_PRODUCT,
    en_unit_flag: bool = True,
) -> MatmulConfig:
    return _config("do_norm", locals())


def get_mdl_config(
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    do_mte2_preload: int = 0,
    is_vec_nd2_nz: bool = False,
    is_per_tensor: bool = False,
    has_anti_quant_offset: bool = False,
    en_unit_flag: bool = False,
    is_msg_reuse: bool = True,
    enable_ub_reuse: bool = True,
    enable_l1_cache_ub: bool = False,
    enable_mix_dual_master: bool = False,
    enable_kdim_reorder_load: bool = False,
) -> MatmulConfig:
    return _config("do_multi_data_load", locals())


def get_special_mdl_config(
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    do_mte2_pre_load: int = 0,
    is_vec_nd2_nz: bool = False,
    is_per_tensor: bool = False,
    has_anti_quant_offset: bool = False,
) -> MatmulConfig:
    return _config("do_special_mdl", locals())


def get_basic_config(
    basic_m: int,
    basic_n: int,
    basic_k: int,
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    bmm_mode: BatchMode = BatchMode.BATCH_LESS_THAN_L1,
) -> MatmulConfig:
    return _config("do_basic_block", locals())


def get_special_basic_config(
    basic_m: int,
    basic_n: int,
    basic_k: int,
    single_core_m: int,
    single_core_n: int,
    single_core_k: int,
    step_m: int,
    step_n: int,
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    bmm_mode: BatchMode = BatchMode.BATCH_LESS_THAN_L1,
) -> MatmulConfig:
    return _config("do_special_basic_block", locals())


def get_ib_share_norm_config(
    intrinsics_limit: bool = False,
    batch_loop: bool = False,
    is_vec_nd2_nz: bool = False,
    bmm_mode: BatchMode = BatchMode.BATCH_LESS_THAN_L1,
    is_double_cache: bool = False,
    en_unit_flag: bool = True,
) -> MatmulConfig:
    return _config("do_ib_share_norm", locals())


def fixed_fields(config: MatmulConfig) -> dict[str, int]:
    """The fields of a tiling that a config decides."""
    names = ("basic_m", "basic_n", "basic_k", "single_core_m", "single_core_n", "single_core_k", "step_m", "step_n")
    return {name.replace("basic", "base"): size for name in names if (size := getattr(config, name))}


def get_matmul_api_tiling(
    mm_cfg: MatmulConfig,
    a_type: MatmulType,
    b_type: MatmulType,
    c_type: MatmulType,
    bias_type: MatmulType,
    l1_size: int | None = None,
) -> MatmulApiStaticTiling:
    """The tiling that a config's sizes fix. With all six of them it is complete, and may be given to a Matmul."""
    config, program = typed(mm_cfg, MatmulConfig, "`mm_cfg`"), running.get()
    fields = dict.fromkeys(MatmulApiStaticTiling.struct_fields, -1) | fixed_fields(config)
    m, n, k = (fields[f"single_core_{axis}"] for axis in "mnk")
    if min(m, n, k) > 0:
        room = Room.of(current_device().chip if program is HOST else program.chip)
        if l1_size is not None and whole(l1_size, "`l1_size`"):
            room = room._replace(l1=min(whole(l1_size, "`l1_size`"), room.l1))
        transposed, bias = (a_type.is_trans, b_type.is_trans), config.enable_set_bias
        bias = bias and fields["base_n"] * 4 <= room.bias_table
        scales = config.enable_quant_vector and (
            c_type.dtype.size == 1 or a_type.dtype.size == 1 < 4 // c_type.dtype.size
        )
        plan = plan_of(fields, a_type.dtype.size, transposed, room, bias, scales)
        fields |= deepened(plan, room, m, n, k, False).fields()
        fields |= {"m": m, "n": n, "k_a": k, "k_b": k, "is_bias": int(bias), "iterate_order": 0}
    return MatmulApiStaticTiling(**fields)
