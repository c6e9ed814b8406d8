"""Flags, barriers, auto-sync and the two kinds of core."""

import numpy as np
import pytest
from kernels import E, P, codes, failure, line_of, ran, sync, tensor, ub

import npuemu
from npuemu import asc
from npuemu.asc.runtime.config import KernelType


def test_a_wait_holds_its_pipe_and_not_the_scalar_unit():
    @asc.jit
    def kernel(x, event: asc.ConstExpr):
        asc.data_copy(ub(0), tensor(x), 64)
        sync(event)
        asc.duplicate(ub(256), 0.0, 64)

    load, _, _, fill = kernel[1](np.zeros(64, np.float32), E.MTE2_V).trace.rows
    assert fill["issued"] < load["end"] < fill["start"]
    load, _, _, fill = kernel[1](np.zeros(64, np.float32), E.MTE2_S).trace.rows
    assert load["end"] < fill["issued"]


def test_barriers_wait_for_completion():
    @asc.jit
    def kernel(x, pipe: asc.ConstExpr):
        asc.data_copy(ub(0), tensor(x), 64)
        asc.pipe_barrier(pipe)
        asc.data_copy(ub(256), tensor(x), 64)

    for pipe, waits, stalls in (("V", False, False), ("MTE2", True, False), ("ALL", True, True)):
        rows = kernel[1](np.zeros(64, np.float32), asc.PipeID[f"PIPE_{pipe}"]).trace.rows
        first, second = rows[rows["kind"] == 0]
        assert (second["start"] >= first["end"], second["issued"] >= first["end"]) == (waits, stalls)
    assert failure(kernel[1], np.zeros(64, np.float32), asc.PipeID.PIPE_S).code == "bad-value"


def test_a_hang_says_who_waits_for_what_and_where():
    @asc.jit
    def unprimed(tiles):
        for _ in range(tiles):
            asc.wait_flag(E.V_MTE2, 1)
            sync(E.MTE2_V)
            asc.set_flag(E.V_MTE2, 1)

    for tiles in (1, 1000):  # with and without the issue queues filling
        finding = failure(unprimed[3], tiles)
        assert (finding.code, len(finding.cores)) == ("deadlock", 3)
        assert "MTE2 waits for V_MTE2 id 1" in finding.message
        wait, queued = finding.locations[:2]
        assert (wait.line, queued.line) == (line_of(unprimed, "wait_flag"), line_of(unprimed, "set_flag"))
        assert "set 0 times" in wait.remark


def test_a_hang_names_a_near_miss_and_keeps_the_trace():
    @asc.jit
    def mismatched():
        asc.set_flag(E.MTE2_V, 0)
        asc.wait_flag(E.MTE2_V, 1)

    with pytest.raises(npuemu.KernelError, match="one has MTE2_V id 0, the other MTE2_V id 1") as raised:
        mismatched[1]()
    assert ran(raised.value.launch) == ["set_flag MTE2_V id 0"]
    assert codes(raised.value.launch) == ["deadlock"]


def test_misused_flags():
    @asc.jit
    def sets(first, second):
        asc.set_flag(E.MTE2_V, first)
        asc.set_flag(E.MTE2_V, second)

    twice = failure(sets[1], 2, 2)
    assert twice.code == "double-set"
    assert [at.line for at in twice.locations] == [line_of(sets, "second)", 1), line_of(sets, "first)")]
    assert failure(sets[1], 0, 8).code == "field-overflow"
    assert codes(sets[1](0, 1)) == ["flag-left-set"] * 2


def test_v_v_is_a_barrier():
    @asc.jit
    def kernel():
        sync(E.V_V)

    assert ran(kernel[1]()) == ["pipe_barrier V"]


def test_auto_sync_orders_only_real_dependences():
    @asc.jit
    def kernel(out):
        a, b = ub(0), ub(256)
        asc.duplicate(a, 1.0, 64)
        asc.duplicate(b, 2.0, 64)
        asc.add(a, a, b, 64)
        b.set_value(0, a.get_value(63) + 1)
        asc.data_copy(tensor(out), b, 8)

    out = np.zeros(8, np.float32)
    with npuemu.Device(check="off"):
        assert [name.removesuffix(" (auto-sync)") for name in ran(kernel[1](out))] == [
            *("duplicate", "duplicate", "pipe_barrier V", "add"),
            *("set_flag V_S", "wait_flag V_S", "get_value", "set_value"),
            *("set_flag S_MTE3", "wait_flag S_MTE3", "data_copy"),
        ]
        assert out[0] == 4
        assert not any("auto-sync" in name for name in ran(kernel[1](out, auto_sync=False)))
        assert out[0] != 4


def test_auto_sync_orders_a_scalar_read_of_gm_after_a_store():
    @asc.jit
    def kernel(x):
        asc.duplicate(ub(0), 5.0, 8)
        sync(E.V_MTE3)
        asc.data_copy(tensor(x), ub(0), 8)
        tensor(x).set_value(16, tensor(x).get_value(3))

    x = np.zeros(32, np.float32)
    kernel[1](x)
    assert x[16] == 5


@pytest.mark.parametrize(
    ("kernel_type", "expected"),
    [
        (None, [(0, b, 0, 1) for b in range(2)]),
        (KernelType.AIC_ONLY, [(1, b, 0, 1) for b in range(2)]),
        (KernelType.MIX_AIC_1_1, [(cube, b, 0, 1) for cube in (0, 1) for b in range(2)]),
        (KernelType.MIX_AIC_1_2, [(0, i, i % 2, 2) for i in range(4)] + [(1, b, 0, 1) for b in range(2)]),
    ],
)
def test_every_core_knows_its_place(kernel_type, expected):
    seen = []

    @asc.jit(kernel_type=kernel_type)
    def kernel():
        assert asc.get_block_num() == 2
        assert asc.ascend_is_aiv() != asc.ascend_is_aic()
        assert asc.get_sub_block_num() == asc.get_task_ratio()
        assert asc.get_data_block_size_in_bytes() == 32
        places = asc.ascend_is_aic(), asc.get_block_idx(), asc.get_sub_block_idx(), asc.get_task_ratio()
        seen.append(tuple(map(int, places)))

    kernel[2]()
    assert sorted(seen) == expected


def test_calls_for_the_other_kind_of_core_are_skipped():
    @asc.jit
    def kernel(x):
        asc.data_copy(asc.LocalTensor(asc.float32, P.A1, 0, 64), tensor(x), 64)
        sync(E.MTE2_MTE1)
        asc.duplicate(ub(0), 0.0, 64)

    x = np.zeros(64, np.float32)
    mixed = kernel[1](x, kernel_type=KernelType.MIX_AIC_1_1)
    assert ran(mixed) == ["data_copy", "set_flag MTE2_MTE1 id 0", "wait_flag MTE2_MTE1 id 0", "duplicate"]
    assert "wrong-core" not in codes(mixed)
    vector_only = kernel[1](x)
    assert ran(vector_only) == ["duplicate"]
    assert vector_only.findings[0].code == "wrong-core"
    assert "AIC_ONLY" in vector_only.findings[0].fix
