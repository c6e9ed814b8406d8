"""The tiling as the kernels receive it, and how they share out its items."""

from npuemu import asc
from npuemu.asc.language.core.struct import Field, Struct

from .problem import Problem


class Cut(Struct):
    """Fields have the meaning that they have in the tilings. A kernel's own tiling leaves the others at 0."""

    # The problem.
    height = Field(dtype=asc.int32, default=0)
    width = Field(dtype=asc.int32, default=0)
    pad_y = Field(dtype=asc.int32, default=0)
    pad_x = Field(dtype=asc.int32, default=0)
    out_height = Field(dtype=asc.int32, default=0)
    out_width = Field(dtype=asc.int32, default=0)
    padded_channels = Field(dtype=asc.int32, default=0)
    padded_filters = Field(dtype=asc.int32, default=0)
    has_bias = Field(dtype=asc.int32, default=0)
    has_floor = Field(dtype=asc.int32, default=0)
    has_cap = Field(dtype=asc.int32, default=0)
    buffers = Field(dtype=asc.int32, default=0)

    # The vector cores of the Winograd convolution.
    tiles = Field(dtype=asc.int32, default=0)
    tiles_h = Field(dtype=asc.int32, default=0)
    tiles_w = Field(dtype=asc.int32, default=0)
    strips = Field(dtype=asc.int32, default=0)
    row_strips = Field(dtype=asc.int32, default=0)
    tile_block = Field(dtype=asc.int32, default=0)
    channel_block = Field(dtype=asc.int32, default=0)
    filter_block = Field(dtype=asc.int32, default=0)
    patch_elements = Field(dtype=asc.int32, default=0)
    v_elements = Field(dtype=asc.int32, default=0)
    chunk = Field(dtype=asc.int32, default=0)

    # The cube cores.
    m_block = Field(dtype=asc.int32, default=0)
    base_m = Field(dtype=asc.int32, default=0)
    base_n = Field(dtype=asc.int32, default=0)
    base_k = Field(dtype=asc.int32, default=0)
    load_k = Field(dtype=asc.int32, default=0)
    a1_bytes = Field(dtype=asc.int32, default=0)
    b1_bytes = Field(dtype=asc.int32, default=0)
    a2_bytes = Field(dtype=asc.int32, default=0)
    b2_bytes = Field(dtype=asc.int32, default=0)
    c_bytes = Field(dtype=asc.int32, default=0)
    l0_buffers = Field(dtype=asc.int32, default=0)
    l0c_buffers = Field(dtype=asc.int32, default=0)

    # The direct convolution.
    items = Field(dtype=asc.int32, default=0)
    tile_h = Field(dtype=asc.int32, default=0)
    tile_w = Field(dtype=asc.int32, default=0)
    slab = Field(dtype=asc.int32, default=0)


def cut_of(plan: Problem, has_bias: bool = False) -> Cut:
    activation = getattr(plan, "activation", None)
    fields = {name: getattr(plan, name) for name in Cut.struct_fields if hasattr(plan, name)}
    return Cut(**fields, has_bias=int(has_bias), has_floor=int(bool(activation)), has_cap=int(activation == "relu6"))


@asc.jit
def smaller(a: int, b: int) -> int:
    return a if a < b else b


@asc.jit
def larger(a: int, b: int) -> int:
    return a if a > b else b


@asc.jit
def run_start(items: int, core: int, cores: int) -> int:
    """Where a core's run of items starts, and the run before it ends. Runs differ in length by at most one."""
    spare = items % cores
    return core * (items // cores) + (core if core < spare else spare)


@asc.jit
def first_tile(cut: Cut, strip: int) -> int:
    """Strips follow each other as their tiles do, so this is also where the strip before ends."""
    tile: int = strip // cut.row_strips * cut.tiles_w + strip % cut.row_strips * cut.tile_block
    return tile
