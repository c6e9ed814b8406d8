"""The Matmul tiling of one pass, from the host's tiler."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

import npuemu
from npuemu import asc
from npuemu.asc.lib import host

from ..arguments import MAX_ELEMENTS, whole_number

SIDE = 16
"""Base tiles and slices are whole fractals."""
_TYPES = {"float32": "DT_FLOAT", "float16": "DT_FLOAT16", "bfloat16": "DT_BF16"}


@dataclass(frozen=True)
class Product:
    """Fields of TCubeTiling. The `single_core` sizes bound every product of the pass."""

    single_core_m: int
    single_core_n: int
    single_core_k: int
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


def whole_fractals(name: str, value: Any, limit: int | None = None) -> int:
    number = whole_number(name, value, limit, least=SIDE)
    if number % SIDE:
        raise npuemu.UsageError(f"`{name}` must be a multiple of {SIDE}, not {number}")
    return number


def product(
    chip: "npuemu.Chip", dtype: np.dtype[Any], shape: tuple[int, int, int], turned: bool, bases: dict[str, int | None]
) -> Product:
    """For pieces of at most `shape`, (M, N, K). A side of `bases` longer than the piece is cut down to it."""
    sides = [min(max(side, 1), MAX_ELEMENTS) for side in shape]
    fixed = [
        -1 if base is None else min(whole_fractals(name, base), -(-side // SIDE) * SIDE)
        for (name, base), side in zip(bases.items(), sides, strict=True)
    ]
    tiler = host.MatmulApiTiling(host.PlatformAscendC(chip))
    gm, nd, element = host.TPosition.GM, host.CubeFormat.ND, host.DataType[_TYPES[dtype.name]]
    tiler.set_a_type(gm, nd, element, turned)
    tiler.set_b_type(gm, nd, element, False)
    tiler.set_c_type(gm, nd, element)
    tiler.set_shape(*sides)
    cut = asc.adv.TCubeTiling()
    if tiler.set_fix_split(*fixed) == -1 or tiler.get_tiling(cut) == -1:
        given = ", ".join(f"{name}={base}" for name, base in bases.items() if base is not None) or "any size"
        raise npuemu.UsageError(
            f"{dtype.name} tiles of {given} do not fit {chip.name}, whose L0A, L0B and L0C hold "
            f"{chip.l0a_bytes}, {chip.l0b_bytes} and {chip.l0c_bytes} bytes; use smaller tiles"
        )
    return Product(*shape, *(getattr(cut, field.name) for field in fields(Product)[len(shape) :]))
