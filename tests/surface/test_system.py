import math
import random

import numpy as np
import pytest
from kernels import codes, failure, tensor, ub

import npuemu
from npuemu import asc
from npuemu.asc.runtime.config import KernelType

R = asc.RoundMode


@asc.jit
def calling(x, body: asc.ConstExpr, results: asc.ConstExpr):
    results.append(body(x))


def value_of(body, x=None, **options):
    results = []
    launch = calling[1](np.zeros(8, np.int32) if x is None else x, body, results, **options)
    assert set(codes(launch)) <= {"unused-tensor"}
    return results[0]


def test_properties_have_their_documented_values_and_types():
    keys = asc.DEFAULT_C0_SIZE, asc.ONE_BLK_SIZE, asc.TOTAL_L1_SIZE, asc.TOTAL_L0C_SIZE
    found = value_of(lambda _: [(int(value), value.dtype) for value in map(asc.property, keys)])
    assert found == [(32, asc.int32), (32, asc.int16), (524160, asc.int32), (131072, asc.int32)]
    assert int(value_of(lambda _: asc.get_data_block_size_in_bytes())) == 32


def test_each_core_of_a_mixed_launch_knows_itself():
    def identity(_):
        answers = asc.ascend_is_aic(), asc.ascend_is_aiv(), asc.get_block_idx(), asc.get_block_num()
        return tuple(map(int, (*answers, asc.get_sub_block_idx(), asc.get_sub_block_num(), asc.get_task_ratio())))

    results = []
    calling[2](np.zeros(8, np.int32), identity, results, kernel_type=KernelType.MIX_AIC_1_2)
    assert sorted(results) == [(0, 1, i, 2, i % 2, 2, 2) for i in range(4)] + [(1, 0, i, 2, 0, 1, 1) for i in range(2)]


def test_get_arch_version_overwrites_a_runtime_uint32():
    @asc.jit
    def kernel(out, version):
        asc.get_arch_version(version)
        tensor(out).set_value(0, version)

    out = np.zeros(1, np.uint32)
    assert not codes(kernel[1](out, np.uint32(0))) and out[0] == 2201
    assert codes(kernel[1](out, 0)) == ["result-lost"] and out[0] == 0


def test_workspace_and_contexts_come_back_as_byte_pointers():
    def body(x):
        asc.set_sys_workspace(x + 1)
        asc.set_hccl_context(0, x + 2)
        asc.set_hccl_context(1, x + 3)
        for value, address in enumerate((asc.get_sys_workspace(), asc.get_hccl_context(0), asc.get_hccl_context(1))):
            tensor(address + 1).set_value(0, value + 1)

    x = np.zeros(4, np.int32)
    value_of(body, x)
    assert x.tolist() == [0, 256, 512, 768]
    assert failure(value_of, lambda _: asc.get_sys_workspace()).code == "null-pointer"
    assert failure(value_of, lambda x: asc.set_hccl_context(2, x)).code == "field-overflow"


def test_an_instruction_cache_preload_takes_an_issue_slot_and_is_then_idle():
    x = np.zeros(8, np.int32)
    idle, busy = (calling[1](x, lambda _, n=n: [asc.icache_preload(2) for _ in range(n)], []) for n in (0, 100))
    assert busy.cycles - idle.cycles == pytest.approx(100 * busy.chip.issue_cycles, abs=1)
    assert int(value_of(lambda _: asc.get_icache_preload_status())) == 0


def test_bit_counts_agree_with_the_binary_digits():
    rng = random.Random(2)
    numbers = [0, 1, 2**63, 2**64 - 1, 0x0F00_0000_0000_0000]
    numbers += [(rng.getrandbits(64) >> rng.randrange(64)) ^ rng.choice([0, 2**64 - 1]) for _ in range(200)]

    def counts(n):
        return [
            *(asc.scalar_get_sff_value(n, bit) for bit in (0, 1)),
            *(asc.scalar_get_count_of_value(n, bit) for bit in (0, 1)),
            asc.scalar_count_leading_zero(n),
            asc.count_bits_cnt_same_as_sign_bit(n - (n >> 63 << 64)),
        ]

    answers = value_of(lambda _: list(map(counts, numbers)))
    for n, found in zip(numbers, answers, strict=True):
        digits = f"{n:064b}"
        run = 64 - len(digits.lstrip(digits[0]))
        expected = [digits[::-1].find("0"), digits[::-1].find("1"), digits.count("0"), digits.count("1")]
        assert [int(count) for count in found] == [*expected, 64 - len(digits.lstrip("0")), run - 1 if run < 64 else -1]
        assert {count.dtype for count in found} == {asc.int64}
    assert int(value_of(lambda _: asc.scalar_get_count_of_value(-1, 1))) == 64


@pytest.mark.parametrize(
    ("mode", "model"),
    [
        (R.CAST_RINT, round),
        (R.CAST_FLOOR, math.floor),
        (R.CAST_CEIL, math.ceil),
        (R.CAST_ROUND, lambda x: int(x + math.copysign(0.5, x))),
    ],
)
def test_scalar_cast_rounds_to_int32(mode, model):
    values = [quarter / 4 for quarter in range(-12, 13)]
    found = value_of(lambda _: [int(asc.scalar_cast(x, asc.int32, mode)) for x in (*values, 1e20)])
    assert found == [*map(model, values), 2**31 - 1]


def test_scalar_cast_rounds_to_an_odd_half_and_has_no_other_forms():
    assert float(value_of(lambda _: asc.scalar_cast(2048.5, asc.half, R.CAST_ODD))) == 2050
    assert failure(value_of, lambda _: asc.scalar_cast(1.0, asc.half, R.CAST_RINT)).code == "bad-value"
    assert failure(value_of, lambda _: asc.scalar_cast(1.0, asc.int8, R.CAST_RINT)).code == "dtype"


def test_scalar_calls_pass_on_a_value_that_was_not_computed():
    with npuemu.Device(timing_only=True):
        count = value_of(lambda _: asc.scalar_count_leading_zero(ub(0, 8, asc.int32).get_value(0)))
    assert repr(count) == "<not computed>"


def test_a_watchpoint_checks_its_fields_and_is_refused():
    assert asc.CheckLocalMemoryIAParam(end_addr=64).end_addr == 64
    assert failure(value_of, lambda _: asc.CheckLocalMemoryIAParam(enable_bit=256)).code == "field-overflow"
    with pytest.raises(npuemu.UnsupportedError, match="watchpoint"):
        value_of(lambda _: asc.check_local_memory_ia(asc.CheckLocalMemoryIAParam()))
