"""Types, shapes, formats and modes of the Matmul object, against float64 NumPy."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matmul_kernels import NZ, all_at_once, both_modes, integers, launch, load, matrices, product, tiling_for, to_nz

from npuemu import asc

DTYPES = ["float16", "bfloat16", "float32", "int8"]


@settings(max_examples=120)
@given(st.integers(0, 2**32))
def test_any_shape_type_transposition_format_and_tiling(seed):
    any_product(seed, "Ascend910B1")


@settings(max_examples=60)
@given(st.integers(0, 2**32))
def test_the_same_on_the_ascend_950(seed):
    any_product(seed, "Ascend950")


def any_product(seed, chip):
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    dtype, turn_a, turn_b, has_bias = pick(*DTYPES), pick(False, True), pick(False, True), pick(False, True)
    m, n, k = (int(pick(1, 17, 33, random.integers(1, 130), random.integers(1, 130))) for _ in range(3))
    is_nz, group = (pick(False, False, True), pick(False, False, True)), 32 // np.dtype(dtype).itemsize
    sides = (32, 64) if dtype == "int8" and any(is_nz) else (16, 32, 48, 64)
    base = pick(*sides), pick(*sides), pick(*sides, *((8, 24) if dtype == "float32" else ()))
    fields = {name: pick(0, 1, 2) for name in ("step_m", "step_n", "db_l0a", "db_l0b", "db_l0c")}
    fields |= {"step_k_a": pick(0, 1, 2, 3), "step_k_b": pick(0, 1, 2), "iterate_order": pick(0, 1)}
    fields["depth_a1"] = (fields["step_m"] or 1) * (fields["step_k_a"] or 1) * pick(0, 1, 2)
    fields["depth_b1"] = (fields["step_n"] or 1) * (fields["step_k_b"] or 1) * pick(0, 1, 2, 3)
    arrays = matrices(m, n, k, dtype)
    expected = product(arrays["a"], arrays["b"])
    for name, turned, nz in (("a", turn_a, is_nz[0]), ("b", turn_b, is_nz[1])):
        stored = np.ascontiguousarray(arrays[name].T) if turned else arrays[name]
        arrays[name] = to_nz(stored, group) if nz else stored
    if has_bias:
        arrays["bias"] = integers("int32" if dtype == "int8" else pick("float16", "float32"), n)
        expected += arrays["bias"]
    in_a_loop = pick(False, True)

    def script(mm, t):
        mm.set_tensor_a(t.a, turn_a)
        mm.set_tensor_b(t.b, transpose=turn_b)
        if has_bias:
            mm.set_bias(t.bias)
        if in_a_loop:
            for _ in mm.iterate():
                mm.get_tensor_c(t.c)
        else:
            mm.iterate_all(t.c)

    a, b = (
        {"is_trans": turned, "format": asc.CubeFormat(nz)} for turned, nz in zip((turn_a, turn_b), is_nz, strict=True)
    )
    tiling = tiling_for(m, n, k, base, is_bias=int(has_bias), **fields)
    launch(script, tiling, arrays, cube_only=pick(False, True), device={"chip": chip}, a=a, b=b)
    np.testing.assert_array_equal(arrays["c"], expected)


@both_modes
@pytest.mark.parametrize(("dtype", "result"), [("float16",) * 2, ("bfloat16",) * 2, ("float32", "float16")])
def test_narrow_results_are_summed_wide_and_rounded_once(cube_only, dtype, result):
    arrays = matrices(37, 45, 700, dtype, result)
    arrays["a"], arrays["b"] = abs(arrays["a"]), abs(arrays["b"])
    launch(all_at_once, tiling_for(37, 45, 700, (32, 32, 128)), arrays, cube_only=cube_only)
    exact = product(arrays["a"], arrays["b"])
    rounded = exact.astype(ml_dtypes.bfloat16 if result == "bfloat16" else result)
    assert (rounded.astype(np.float64) != exact).any()
    np.testing.assert_array_equal(arrays["c"], rounded)


@both_modes
def test_a_piece_of_larger_matrices_at_unaligned_addresses(cube_only):
    arrays = {
        "a": integers("float16", 60, 91),
        "b": integers("float16", 75, 83),
        "c": np.full((60, 101), 77, "float32"),
    }

    def script(mm, t):
        mm.set_org_shape(60, 83, 91, 75, 101)
        mm.set_single_shape(50, 40, 70)
        mm.set_tail(tail_n=35)
        mm.set_tensor_a(t.a[3 * 91 + 5 :])
        mm.set_tensor_b(t.b[1 * 83 + 7 :])
        mm.iterate_all(t.c[2 * 101 + 9 :])

    launch(script, tiling_for(64, 64, 64), arrays, cube_only=cube_only)
    expected = np.full((60, 101), 77.0)
    expected[2:52, 9:44] = product(arrays["a"][3:53, 5:75], arrays["b"][1:71, 7:42])
    np.testing.assert_array_equal(arrays["c"], expected)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_rows_further_apart_than_one_copy_can_step(dtype):
    pitch = 70001
    arrays = {"a": integers(dtype, 5, pitch), "b": integers(dtype, 20, pitch), "c": np.zeros((5, 9), "float32")}

    def script(mm, t):
        mm.set_org_shape(5, pitch, pitch, 20, 9)
        all_at_once(mm, t)

    launch(script, tiling_for(5, 9, 20), arrays, config=asc.adv.get_normal_config(intrinsics_limit=True))
    np.testing.assert_array_equal(arrays["c"], product(arrays["a"][:, :20], arrays["b"][:, :9]))


@both_modes
@pytest.mark.parametrize(("result", "group"), [("float32", 16), ("float16", 16), ("float32", 8)])
def test_a_result_in_nz(cube_only, result, group):
    arrays = matrices(48, 80, 50, result=result)
    config = asc.adv.MatmulConfig(is_enable_channel_split=group == 8)
    launch(all_at_once, tiling_for(48, 80, 50), arrays, cube_only=cube_only, config=config, c={"format": NZ})
    np.testing.assert_array_equal(arrays["c"].ravel(), to_nz(product(arrays["a"], arrays["b"]), group).ravel())


@both_modes
def test_the_bias_can_be_turned_off_again(cube_only):
    arrays = matrices(20, 40, 30) | {"bias": integers("float32", 40), "plain": np.zeros((20, 40), "float32")}

    def script(mm, t):
        all_at_once(mm, t)
        mm.disable_bias()
        mm.iterate_all(t.plain)

    launch(script, tiling_for(20, 40, 30, is_bias=1), arrays, cube_only=cube_only)
    np.testing.assert_array_equal(arrays["plain"], product(arrays["a"], arrays["b"]))
    np.testing.assert_array_equal(arrays["c"], arrays["plain"] + arrays["bias"])


@both_modes
@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_a_scalar_operand_sums_the_other_along_k(cube_only, dtype):
    arrays = matrices(21, 45, 70, dtype) | {"c": np.zeros(45, "float32"), "rows": np.zeros(21, "float32")}

    def script(mm, t):
        load(mm, t)
        mm.set_tensor_a(2)
        mm.set_tail(1, 45)
        mm.iterate_all(t.c)
        mm.set_org_shape(21, 1, 70)
        mm.set_tensor_a(t.a)
        mm.set_tensor_b(scalar=-0.5)
        mm.set_tail(21, 1)
        mm.iterate_all(t.rows)

    launch(script, tiling_for(21, 45, 70), arrays, cube_only=cube_only)
    np.testing.assert_array_equal(arrays["c"], 2 * arrays["b"].astype(np.float64).sum(0))
    np.testing.assert_array_equal(arrays["rows"], -0.5 * arrays["a"].astype(np.float64).sum(1))


@both_modes
@pytest.mark.parametrize(("hf32", "trans_mode", "seen"), [(False, 0, 1 + 2**-12), (True, 0, 1), (True, 1, 1 + 2**-11)])
def test_hf32_rounds_the_inputs(cube_only, hf32, trans_mode, seen):
    arrays = matrices(19, 21, 23, "float32") | {"a": np.full((19, 23), 1 + 2**-12, "float32")}  # midway

    def script(mm, t):
        mm.set_hf32(hf32, trans_mode)
        all_at_once(mm, t)

    launch(script, tiling_for(19, 21, 23), arrays, cube_only=cube_only)
    np.testing.assert_array_equal(arrays["c"], product(np.full((19, 23), seen), arrays["b"]))


@both_modes
@pytest.mark.parametrize("per_column", [False, True])
@pytest.mark.parametrize(("dtype", "result"), [("int8", "float16"), ("int8", "int8"), ("float16", "int8")])
def test_quantisation(cube_only, per_column, dtype, result):
    arrays = matrices(37, 75, 60, dtype, result)
    scales = np.resize(np.float32([0.25, 1.5, 0.375, 3, 0.625]), 75) if per_column else np.float32([1.5])
    offset = 3 if result == "int8" else 0
    arrays["words"] = scales.view(np.uint32).astype(np.uint64) | np.uint64(offset << 37 | (result == "int8") << 46)

    def script(mm, t):
        if per_column:
            mm.set_quant_vector(t.words)
        else:
            mm.set_quant_scalar(int(arrays["words"][0]))
        all_at_once(mm, t)

    launch(script, tiling_for(37, 75, 60), arrays, cube_only=cube_only)
    scaled = product(arrays["a"], arrays["b"]) * scales
    expected = (np.rint(scaled) + offset).clip(-128, 127) if result == "int8" else scaled.astype(np.float16)
    np.testing.assert_array_equal(arrays["c"], expected)


@both_modes
@pytest.mark.parametrize(("en_atomic", "combine"), [(1, np.add), (2, np.maximum), (3, np.minimum)])
def test_cores_combine_halves_of_k_with_atomics(cube_only, en_atomic, combine):
    arrays = matrices(35, 50, 90) | {"c": integers("float32", 35, 50)}
    a, b, before = arrays["a"], arrays["b"], arrays["c"].copy()

    def script(mm, t):
        mm.set_tensor_a(t.a[45 * t.core :])
        mm.set_tensor_b(t.b[45 * 50 * t.core :])
        if t.core:
            mm.iterate_all(t.c, en_atomic)
        else:
            for _ in mm.iterate():
                mm.get_tensor_c(t.c, en_atomic)

    launch(script, tiling_for(35, 50, 90, single_core_k=45), arrays, cube_only=cube_only, cores=2)
    expected = combine(combine(before, product(a[:, :45], b[:45])), product(a[:, 45:], b[45:]))
    np.testing.assert_array_equal(arrays["c"], expected)


@pytest.mark.parametrize("step_k_b", [1, 2])
def test_sparse_weights(step_k_b):
    m, n, k = 21, 43, 200
    random, arrays = np.random.default_rng(0), matrices(m, n, k, "int8") | {"bias": integers("int32", n)}
    first = random.integers(0, 3, (n, k // 4))
    second = random.integers(first + 1, 4)
    kept = integers("int8", n, k // 4, 2)
    dense = np.zeros((n, k // 4, 4))
    np.put_along_axis(dense, np.stack([first, second], -1), kept, -1)
    codes = np.stack([first, second - 1], -1).reshape(n, -1, 4)
    arrays |= {"b": kept, "index": to_nz((codes << [0, 2, 4, 6]).sum(-1).astype(np.uint8), 8)}

    def script(mm, t):
        load(mm, t)
        mm.set_tensor_b(t.b, True)
        mm.set_sparse_index(t.index)
        mm.iterate_all(t.c)

    tiling = tiling_for(m, n, k, (16, 32, 64), is_bias=1, step_k_b=step_k_b)
    launch(script, tiling, arrays, cube_only=True, config=asc.adv.get_mdl_config(), b={"is_trans": True})
    np.testing.assert_array_equal(arrays["c"], product(arrays["a"], dense.reshape(n, k).T) + arrays["bias"])
