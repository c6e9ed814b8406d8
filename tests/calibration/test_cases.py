from collections import Counter

import numpy as np
import pytest
from msgspec.structs import replace

import npuemu
from npuemu.asc import QuantModes, adv
from npuemu.asc.runtime.config import KernelType
from npuemu.calibration.cases import elementwise, explicit_matmul, grouped_matmul, library_matmul, load_cases, predict
from npuemu.calibration.cases.plans import line
from npuemu.calibration.cases.prediction import device_for, plan_of
from npuemu.chips import load_chip
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Kind

CASES = {case.id: case for case in load_cases()}
CHIP = load_chip("Ascend910B1")


def small(name, **params):
    return replace(CASES[name], params=CASES[name].params | params)


def work(case):
    """The instructions of the whole case, and their bytes, by pipe."""
    (term,) = plan_of(case, "full").terms
    with device_for(CHIP):
        rows = term.launch().trace.rows
    rows = rows[rows["kind"] == Kind.WORK]
    own = {pipe: rows[rows["pipe"] == pipe] for pipe in Pipe}
    return {pipe: (len(found), int(found["nbytes"].sum())) for pipe, found in own.items()}


def integers(*shape, dtype=np.float16):
    return np.random.default_rng(shape).integers(-1, 2, shape).astype(dtype)


def test_the_data_has_every_family_with_its_sources():
    families = {"elementwise": 4, "copy_gm_ub": 4, "copy_gm_l1": 5, "bank_conflict": 5, "matmul": 14, "cube_vector": 2}
    assert Counter(case.family for case in CASES.values()) == families
    for case in CASES.values():
        assert case.source.startswith("asc-devkit: ")
        assert case.measured[case.headline] > 0
        assert case.assumed or case.fidelity == "exact"
        assert all(plan_of(case, effort).terms for effort in ("full", "short"))


@pytest.mark.parametrize(
    ("case", "copies", "nbytes"),
    [
        (small("gm2ub_t64x1024", rows=256, cores=2), 4 * 12, 256 * 12288 * 2),
        (small("gm2ub_x4_quarters", rows=128, cores=2), 4 * 2 * 12, 4 * 128 * 12288 * 2),
        (small("gm2l1_t64x64", rows=128, cores=2), 2 * 192, 128 * 12288 * 2),
        (small("gm2l1_shared_rotated", cores=3), 3 * 24 * 8, 3 * 6144 * 512 * 2),
    ],
    ids=lambda value: getattr(value, "id", ""),
)
def test_copies_move_the_matrix(case, copies, nbytes):
    assert work(case)[Pipe.MTE2] == (copies, nbytes)


def test_the_bank_case_is_a_thousand_adds():
    assert work(CASES["bank_broadcast_rep8"])[Pipe.V][0] == 1000


@pytest.mark.parametrize(
    ("name", "copies", "nbytes"),
    [  # two tiles of 128 x 256 with K = 2048, or for the last, one core's five with K = 1024 and their bias
        ("mm8192_lib_4x6_depth1", 2 * 2 * 32, 2 * 384 * 2048 * 2),
        ("mm8192_lib_4x6_ka8", 2 * (4 + 8), 2 * 384 * 2048 * 2),
        ("mm8192_explicit_4x6", 2 * (4 + 8), 2 * 384 * 2048 * 2),
        ("mm_wide_4_blocks_per_copy", 5 * (4 + 4 + 1), 5 * (384 * 1024 * 2 + 256 * 4)),
    ],
)
def test_matmuls_fetch_their_operands_in_the_chunks_described(name, copies, nbytes):
    is_wide = "wide" in name
    shape = {"mnk": [128, 2560, 1024]} if is_wide else {"mnk": [256, 512, 2048], "per_core": [256, 256]}
    done, tiles, steps = work(small(name, cores=2, **shape)), *((5, 16) if is_wide else (2, 32))
    assert done[Pipe.MTE2] == (2 * copies, 2 * nbytes)
    assert (done[Pipe.M][0], done[Pipe.FIX][0]) == (2 * tiles * steps, 2 * tiles)


@pytest.mark.parametrize("buffers", [1, 2])
def test_the_add_covers_uneven_rows_and_a_short_last_tile(buffers):
    x, y, z = integers(7, 96), integers(96, 7).reshape(7, 96), np.full((7, 96), 9, np.float16)
    with npuemu.Device(CHIP):
        elementwise.add[3](x, y, z, 7, 96, 128, buffers, buffers == 2, False)
    assert np.array_equal(z, x + y)


@pytest.mark.parametrize("gelu", [False, True])
def test_the_explicit_matmul_computes_its_product(gelu):
    a, b, c = integers(256, 1536), integers(256, 1536)[::-1] / np.float16(64), np.zeros((256, 256), np.float32)
    kind = KernelType.MIX_AIC_1_2 if gelu else KernelType.AIC_ONLY
    with npuemu.Device(CHIP):
        explicit_matmul.matmul[2](a, b, c, 256, 1536, 128, 512, 1536, 2, QuantModes.NoQuant, gelu, kernel_type=kind)
    x = a.astype(np.float64) @ b.astype(np.float64).T
    expected = x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) if gelu else x
    np.testing.assert_allclose(c, expected, atol=1e-5)


@pytest.mark.parametrize(("passes", "transposed", "staggered"), [(2, True, False), (1, False, True)])
def test_the_library_matmul_computes_its_product(passes, transposed, staggered):
    m, n, k = 64 * passes, 96, 192
    a, b, bias, c = integers(m, k), integers(k, n), integers(n, dtype=np.float32), np.zeros((m, n), np.float32)
    sides = {"m": m, "n": n, "k_a": k, "k_b": k, "single_core_m": 32, "single_core_n": 64, "single_core_k": k}
    tiling = adv.TCubeTiling(**sides, base_m=32, base_n=32, base_k=32, step_k_a=2, step_k_b=2, is_bias=1)
    stored, workspace = b.T.copy() if transposed else b, np.zeros(1024, np.uint8)
    with npuemu.Device(CHIP):
        library_matmul.matmul[4](a, stored, c, bias, workspace, tiling, 2, passes, transposed, True, False, staggered)
    assert np.array_equal(c, a.astype(np.float64) @ b.astype(np.float64) + bias)


def test_the_grouped_matmul_scales_and_activates_each_group():
    x, weights = integers(2, 128, 128, dtype=np.int8), integers(2, 128, 1024, dtype=np.int8)
    random = np.random.default_rng(0)
    by_column, by_row = random.random((2, 1, 1024), np.float32) / 4, random.random((2, 128, 1), np.float32)
    nz, y = weights.reshape(2, 128, 32, 32).transpose(0, 2, 1, 3).copy(), np.zeros((2, 128, 1024), np.float16)
    rest = np.zeros((128, 256), np.int32), np.zeros(1024, np.uint8), grouped_matmul.tiling_of(128, 1024, 128)
    with npuemu.Device(CHIP):
        grouped_matmul.grouped_matmul[1](x, nz, by_column, by_row, y, *rest, 2, 8)
    v = x.astype(np.float64) @ weights * by_column * by_row
    np.testing.assert_allclose(y, v / (1 + np.exp(-1.702 * v)), rtol=1e-3, atol=1e-6)


def test_a_line_counts_the_fixed_part_once():
    terms = line(lambda length: 7 + 3 * length, 2, 5, slowest=100, mean=90)
    assert sum(term.launch() * term.slowest for term in terms) == pytest.approx(307)
    assert sum(term.launch() * term.mean for term in terms) == pytest.approx(277)


@pytest.mark.parametrize(
    "case",
    [
        small("add_scalar_1core", rows=16, columns=64, tile=64),
        small("add_1core_t4096", rows=128),
        small("gm2l1_t64x256", rows=2048, cores=4),
        small("mm8192_explicit_4x6", mnk=[512, 1024, 4096], per_core=[256, 512], cores=4),
        small("mm8192_lib_4x6_ka8", mnk=[1024, 1024, 4096], per_core=[512, 512], cores=4),
        small("mm8192_lib_1core_64x64x64", mnk=[256, 256, 4096], per_core=[256, 256]),
        small("quant_gmm_1vec_1slot", mnk=[256, 3072, 1024], groups=2, cores=2),
    ],
    ids=lambda case: case.id,
)
def test_a_scaled_run_agrees_with_the_whole(case):
    scaled = predict(case, effort="short")
    entire = predict(case)
    assert scaled.scaling
    assert not entire.scaling
    assert scaled.figures[case.headline] == pytest.approx(entire.figures[case.headline], rel=0.05)


def test_an_unknown_effort_is_refused():
    with pytest.raises(npuemu.UsageError, match="effort"):
        predict(CASES["bank_in_place"], effort="quick")
