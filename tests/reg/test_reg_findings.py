"""What is reported about a function, and what must stay silent."""

import gc
import weakref

import numpy as np
import pytest
from diagnosis import found, says
from register_bench import ON_950, findings_of, first, loaded, stored, through_ub, untouched

import npuemu
from npuemu import asc
from npuemu.asc.ext import reg

F32, MEM = asc.float32, reg.MemType
X = np.arange(128, dtype=np.float32)


def report(body, x=X, nbytes=512):
    """The findings, which a timing-only launch gives too."""
    function = reg.simd_vf(body)
    full, timed = (findings_of(function, x, untouched(x.dtype, nbytes), timing_only=only) for only in (False, True))
    assert full == timed
    return full


@pytest.mark.parametrize("barrier", [None, (MEM.VEC_LOAD, MEM.VEC_STORE), (MEM.VEC_STORE, MEM.VEC_LOAD)])
def test_a_load_after_a_store_needs_its_own_kind_of_barrier(barrier):
    def body(y, x):
        a, b, every = loaded(x), reg.RegTensor(F32), reg.create_mask(F32)
        reg.store_align(y, a, every)
        if barrier:
            reg.local_mem_bar(*barrier)
        reg.load_align(b, y)
        reg.store_align(y + 64, b, every)

    if barrier == (MEM.VEC_STORE, MEM.VEC_LOAD):
        assert report(body) == []
    else:
        lines = ["reg.store_align(y, a, every)", "reg.load_align(b, y)", "vf_call"]
        says(report(body), "error[race]", lines, "read after write", "(MemType.VEC_STORE, MemType.VEC_LOAD)")


def test_stores_that_overlap_and_a_store_over_an_unrelated_load():
    def two_stores(y, x):
        reg.store_align(y, loaded(x), first(F32, 9))
        reg.store_align(y + 8, loaded(x, 1), first(F32, 9))

    def over_a_load(y, x):
        old, new = reg.RegTensor(F32), loaded(x)
        reg.load_align(old, y)
        reg.store_align(y, new, first(F32, 8))
        stored(y, old, 1)

    says(report(two_stores), "error[race]", ["(y, ", "(y + 8", "vf_call"], "write after write", "0x220..0x224")
    says(report(over_a_load), "error[race]", ["(old, y)", "(y, new", "vf_call"], "write after read")


@pytest.mark.parametrize(("count", "codes"), [(8, []), (9, ["overlap"])])
def test_blocks_stored_to_one_place_overlap(count, codes):
    findings = report(lambda y, x: reg.store_align(y, loaded(x), first(F32, count), block_stride=0))
    assert [finding.code for finding in findings] == codes


def test_registers_order_the_accesses_that_they_link():
    def body(y, x):
        a, b, every = loaded(x), reg.RegTensor(F32), reg.create_mask(F32)
        reg.store_align(y, a, every)
        reg.load_align(a, y)
        reg.adds(b, a, 1, every)
        reg.store_align(y, b, every)

    assert report(body) == []


def test_bytes_left_in_an_unaligned_register_are_reported_and_never_written():
    def body(y, x):
        reg.store_unalign(y + 1, loaded(x), reg.UnalignRegForStore(), 10)

    y = untouched(np.float32)
    says(findings_of(reg.simd_vf(body), X, y), "error[unaligned-stream]", ["store_unalign", "vf_call"], "12 bytes")
    assert y[1:8].tolist() == X[:7].tolist() and y[8:].tobytes() == untouched(np.float32)[8:].tobytes()


@pytest.mark.parametrize(("place", "codes"), [(0, ["unaligned-stream"]), (1, ["unaligned-stream"]), (2, [])])
def test_a_stream_must_read_its_first_block_after_the_barrier(place, codes):
    def body(y, x):
        stream, register = reg.UnalignRegForLoad(), reg.RegTensor(F32)
        steps = [lambda: stored(x, loaded(y)), lambda: reg.local_mem_bar(MEM.VEC_STORE, MEM.VEC_LOAD)]
        steps.insert(place, lambda: reg.load_unalign_pre(stream, x + 1))
        for step in steps:
            step()
        reg.load_unalign(register, stream, x + 1)
        stored(y, register, 1)

    assert [finding.code for finding in report(body)] == codes


def test_unaligned_runs_must_go_on_where_they_stopped():
    def forgets_the_pointer(y, x):
        stream = reg.UnalignRegForStore()
        reg.store_unalign(y, loaded(x), stream, 3)
        reg.store_unalign_post(y, stream)

    def jumps(y, x):
        register, stream = reg.RegTensor(F32), reg.UnalignRegForLoad()
        reg.load_unalign_pre(stream, x + 1)
        reg.load_unalign(register, stream, x + 9)
        stored(y, register)

    says(report(forgets_the_pointer), "error[unaligned-stream]", ["_post", "stream, 3", "vf_call"], "returns")
    says(report(jumps), "error[unaligned-stream]", ["x + 9", "vf_call"], "load_unalign_pre")


@pytest.mark.parametrize("count", [10, 11])
def test_a_register_may_be_unset_only_where_that_reaches_no_store(count):
    def body(y, x):
        merged = reg.RegTensor(F32)
        reg.move(merged, loaded(x), first(F32, 10))
        reg.store_align(y, merged, first(F32, count))

    if count == 10:
        assert report(body) == []
    else:
        says(report(body), "warning[unset-register]", ["reg.move", "vf_call"])


@reg.simd_vf
def doubled(y, x, count):
    value = loaded(x)
    reg.add(value, value, value, reg.create_mask(F32))
    reg.store_align(y, value, first(F32, count))


@asc.jit
def beside_a_load(x, y, written: int, used: int, waits: asc.ConstExpr[bool]):
    """The function's load spans a buffer of 16 elements, and the next one, which MTE2 is filling."""
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    tail = asc.LocalTensor(F32, asc.TPosition.VECCALC, 0, 16)
    neighbour = asc.LocalTensor(F32, asc.TPosition.VECCALC, 64, 64)
    result = asc.LocalTensor(F32, asc.TPosition.VECCALC, 1024, 64)
    asc.data_copy(tail, x_gm, written)
    if waits:
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(neighbour, x_gm, 64)
    doubled(result, tail, used)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy_pad(y_gm, result, asc.DataCopyExtParams(1, used * 4, 0, 0, 0))


@pytest.mark.parametrize(
    ("written", "used", "waits", "codes"),
    [
        (16, 16, True, set()),
        (8, 8, True, set()),
        (8, 9, True, {"unwritten"}),
        (16, 17, True, {"overrun", "race"}),
        (16, 16, False, {"race"}),
    ],
)
def test_a_tail_load_counts_only_with_the_lanes_that_reach_a_store(written, used, waits, codes):
    y = np.zeros(used, np.float32)
    assert {finding.code for finding in found(beside_a_load[1], X, y, written, used, waits, device=ON_950)} == codes
    assert codes or y.tolist() == (2 * X[:used]).tolist()


def gathers(y, x):
    value = reg.RegTensor(x.dtype)
    reg.gather(value, x, loaded(x), first(x.dtype, 4))
    stored(y, value)


@pytest.mark.parametrize(("index", "codes"), [(63, []), (64, ["overrun"]), (2**31, ["out-of-bounds"])])
def test_indices_from_memory_are_checked_when_the_function_runs(index, codes):
    x = np.full(64, 2**32 - 1, np.uint32)
    x[:4] = 0, 1, index, 3
    assert [finding.code for finding in findings_of(reg.simd_vf(gathers), x, untouched(np.uint32))] == codes


@reg.simd_vf
def look_up(y, table, indices):
    value = reg.RegTensor(F32)
    reg.gather(value, table, loaded(indices), reg.create_mask(F32))
    stored(y, value)


@asc.jit
def refills_half_a_table(x, indices, y):
    x_gm, indices_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    indices_gm.set_global_buffer(indices)
    y_gm.set_global_buffer(y)
    table = asc.LocalTensor(F32, asc.TPosition.VECCALC, 0, 128)
    places = asc.LocalTensor(asc.uint32, asc.TPosition.VECCALC, 512, 64)
    result = asc.LocalTensor(F32, asc.TPosition.VECCALC, 1024, 64)
    asc.data_copy(table, x_gm, 64)
    asc.data_copy(places, indices_gm, 64)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(table[64:], x_gm, 64)
    look_up(result, table, places)
    asc.pipe_barrier(asc.PipeID.PIPE_ALL)
    asc.data_copy(y_gm, result, 64)


@pytest.mark.parametrize("timing_only", [False, True])
@pytest.mark.parametrize(("index", "codes"), [(63, []), (64, ["race"])])
def test_a_gather_races_only_on_the_elements_that_it_takes(index, codes, timing_only):
    indices, device = np.full(64, index, np.uint32), ON_950 | {"timing_only": timing_only}
    findings = found(refills_half_a_table[1], X, indices, np.zeros(64, np.float32), device=device)
    assert [finding.code for finding in findings] == codes


def misaligned(y, x):
    reg.load_align(reg.RegTensor(F32), x + 1)


def mixed_types(y, x):
    reg.add(reg.RegTensor(asc.int32), loaded(x), loaded(x), reg.create_mask(F32))


def no_such_form(y, x):
    reg.xor(loaded(x), loaded(x), loaded(x), reg.create_mask(F32))


def unsaid_saturation(y, x):
    reg.cast(reg.RegTensor(asc.int32), loaded(x), reg.create_mask(F32), reg.CastTrait())


@pytest.mark.parametrize(
    ("body", "code", "line"),
    [
        (misaligned, "misaligned", "x + 1"),
        (mixed_types, "dtype", "reg.add"),
        (no_such_form, "dtype", "reg.xor"),
        (unsaid_saturation, "bad-value", "reg.cast"),
    ],
)
def test_a_fault_shows_the_line_inside_the_function_and_then_the_call(body, code, line):
    says(report(body), f"error[{code}]", [line, "vf_call"])


@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        (lambda y, x: reg.histograms(y, x), npuemu.UnsupportedError, "does not emulate `reg.histograms`"),
        (lambda y, x: reg.RegTensor(asc.int64, reg.RegTrait.RegTraitNumTwo), npuemu.UnsupportedError, "RegTraitNumTwo"),
        (lambda y, x: x[3], npuemu.UnsupportedError, "scalar accesses"),
        (lambda y, x: reg.mask_not(y, x), npuemu.UsageError, "here it is not_"),
        (lambda y, x: asc.pipe_barrier(asc.PipeID.PIPE_V), npuemu.UsageError, "move this call to the kernel"),
        (lambda y, x: 1 if loaded(x) else 0, npuemu.UsageError, "cannot branch"),
        (lambda y, x: 1 if loaded(x) != 0 else 0, npuemu.UsageError, "use `compare` or `compares`"),
        (lambda y, x: loaded(x), npuemu.UsageError, "cannot return"),
        (lambda y, x: reg.exp(y, x, None), npuemu.UsageError, "load it into one first"),
        (lambda y, x: reg.store_align(y, loaded(x)), npuemu.UsageError, "must be a MaskReg"),
    ],
)
def test_refusals_name_their_cause(body, error, words):
    with pytest.raises(error, match=words):
        findings_of(reg.simd_vf(body), X, X.copy())


def test_register_calls_need_a_function_a_kernel_and_a_chip_that_has_the_unit():
    with pytest.raises(npuemu.UsageError, match="only inside a function"):
        reg.create_mask(F32)
    with pytest.raises(npuemu.UsageError, match="only when a kernel calls it"):
        doubled(X, X, 1)
    with npuemu.Device("Ascend910B1"), pytest.raises(npuemu.UnsupportedError, match="910B1 has no register-vector"):
        through_ub[1](X, X.copy(), reg.simd_vf(gathers), 128, 128)


@reg.simd_vf
def filled(y, value):
    register = reg.RegTensor(F32)
    reg.duplicate(register, value)
    stored(y, register)


@asc.jit
def fills_with_each(x, y):
    x_gm, y_gm = asc.GlobalTensor(), asc.GlobalTensor()
    x_gm.set_global_buffer(x)
    y_gm.set_global_buffer(y)
    row = asc.LocalTensor(F32, asc.TPosition.VECCALC, 0, 64)
    for i in range(asc.get_block_idx() * 3, asc.get_block_idx() * 3 + 3):
        filled(row, x_gm.get_value(i))
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy(y_gm[i * 64 :], row, 64)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)


def test_a_recording_is_reused_only_for_the_same_arguments():
    x, y = np.array([0.0, -0.0, 1.5, 1.5, 0.0, -0.0], np.float32), np.ones((6, 64), np.float32)
    assert found(fills_with_each[2], x, y, device=ON_950) == []
    assert y.tobytes() == x.repeat(64).tobytes()


def test_recordings_do_not_outlive_their_launch():
    x = X.copy()
    alive = weakref.ref(x)
    findings_of(reg.simd_vf(lambda y, x: stored(y, loaded(x))), x, X.copy())
    del x
    gc.collect()
    assert alive() is None


def test_a_function_that_never_ends_is_stopped(monkeypatch):
    def body(y, x):
        while True:
            reg.create_mask(F32)

    monkeypatch.setattr("npuemu.asc.ext.reg.recording.MAX_VALUES", 100)
    says(report(body), "error[step-limit]", ["create_mask", "vf_call"], "100 instructions")
