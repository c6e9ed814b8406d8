"""Values too wide for their fields, and accesses that miss their tensors."""

import numpy as np
import pytest
from diagnosis import CUBE, F16, F32, I32, Bool, V, diagnose, found, load, ramp, says, store
from kernels import E, P, sync, tensor, ub

import npuemu
from npuemu import asc
from npuemu.asc.language.core.struct import Field, Struct

X = ramp(64)
NO_PADDING = asc.DataCopyPadExtParams(F32)


@pytest.mark.parametrize("fill", [False, True])
def test_f12_repeat_count_past_255(fill):
    @asc.jit
    def ones(values, repeats):
        if fill:
            asc.duplicate(values, 1.0, 64, repeats, 1, 8)
        else:
            asc.mins(values, values, 1.0, 64, repeats, asc.UnaryRepeatParams(1, 1, 8, 8))

    @asc.jit
    def kernel(x, y, mended: Bool):
        values = ub(0, 19200)
        if not fill:
            load(values, x, 19200)
        ones(values, 255 if mended else 300)
        ones(values[255 * 64 :], 45)
        store(y, values, 19200)

    findings = diagnose(kernel, ramp(0 if fill else 19200), np.ones(19200, np.float32))
    facts = ["repeat count is 300", "8 bits", "use 44", "the rest untouched", "255"]
    says(findings, "error[field-overflow]", ["64, repeats"], *facts)


@pytest.mark.parametrize("inwards", [False, True])
def test_f13_byte_length_past_16_bits(inwards):
    @asc.jit
    def kernel(x, y, mended: Bool):
        values, wide = ub(0, 20000), asc.DataCopyExtParams(1, 80000)
        narrow = wide if mended else asc.DataCopyParams(1, 80000)
        asc.data_copy_pad(values, tensor(x), narrow if inwards else wide, NO_PADDING)
        sync(E.MTE2_MTE3)
        asc.data_copy_pad(tensor(y), values, wide if inwards else narrow)

    facts = ["block_len is 80000", "65535", "14464", "DataCopyExtParams"]
    says(diagnose(kernel, ramp(20000), ramp(20000)), "error[field-overflow]", ["narrow ="], *facts)


@pytest.mark.parametrize("padded", [False, True])
def test_f14_too_many_bursts(padded):
    @asc.jit
    def kernel(x, y, mended: Bool):
        values, rows = ub(0, 32768), 2048 if mended else 4096
        for at in range(0, 32768, rows * 8):
            if padded:
                asc.data_copy_pad(values[at:], tensor(x + at), asc.DataCopyExtParams(rows, 32), NO_PADDING)
            else:
                asc.data_copy(values[at:], tensor(x + at), asc.DataCopyParams(rows, 1))
        sync(E.MTE2_V)
        store(y, values, 32768)

    facts = ["block_count is 4096", "4095", "C type is wider", "loop pass 1"]
    says(diagnose(kernel, ramp(32768), ramp(32768)), "error[field-overflow]", ["Params(rows"], *facts)


def test_f15_a_tiling_field_past_32_bits():
    class Narrow(Struct):
        offset = Field(dtype=asc.uint32, default=0)

    class Wide(Struct):
        offset = Field(dtype=asc.uint64, default=0)

    @asc.jit
    def kernel(tiling, y):
        tensor(y).set_value(0, tiling.offset)

    y = np.zeros(1, np.uint64)
    assert (found(kernel[1], Wide(offset=8192 * 600_000), y), y[0]) == ([], 4_915_200_000)
    with pytest.raises(npuemu.UsageError, match=r"Narrow.offset.*4915200000.*620232704"):
        Narrow(offset=8192 * 600_000)


def test_f15_an_offset_computed_in_32_bits():
    @asc.jit
    def kernel(x, y, rows, mended: Bool):
        tensor(y).set_value(0, (rows.cast(asc.uint64) if mended else rows) * 600_000)

    findings = diagnose(kernel, X[:0], np.uint64([4_915_200_000]), extra=lambda: [np.uint32(8192)])
    says(findings, "warning[integer-overflow]", ["600_000"], "4915200000", "uint32", "620232704")


def test_f16_too_many_blocks():
    @asc.jit
    def kernel(y, rows):
        share = rows // asc.get_block_num()
        asc.duplicate(ub(0, 35000), 1.0, share)
        store(y + asc.get_block_idx() * share, ub(0, 35000), share)

    y = np.zeros(70_000, np.float32)
    with pytest.raises(npuemu.UsageError, match=r"70000 blocks.*65535.*loop"):
        kernel[70_000](y, 70_000)
    assert not y.any()
    assert found(kernel[2], y, 70_000) == []
    assert y.all()


@pytest.mark.parametrize(
    ("count", "facts"),
    [(4, ["16 bytes round down to 0", "elements 8-11 of `y`"]), (13, ["52 bytes round down to 32", "16-20 of `y`"])],
)
def test_f17_a_short_store(count, facts):
    @asc.jit
    def kernel(x, y, mended: Bool):
        values = ub(0)
        load(values, x, 64)
        store(y, values, 8)
        if mended:
            asc.data_copy_pad(tensor(y + 8), values[8:], asc.DataCopyExtParams(1, count * 4))
        else:
            asc.data_copy(tensor(y + 8), values[8:], count)

    says(diagnose(kernel, X, X[: 8 + count]), "warning[rounded-down]", ["count)"], *facts, "data_copy_pad")


def test_f17_a_short_load_is_not_reported_again_as_unwritten_bytes():
    @asc.jit
    def kernel(x, y, mended: Bool):
        load(ub(0), x, 16 if mended else 12)
        store(y, ub(0), 16)

    says(diagnose(kernel, X, X[:16]), "warning[rounded-down]", ["data_copy"], "48 bytes round down to 32")


def test_f19_hand_placed_scratch_is_misaligned():
    @asc.jit
    def kernel(x, y, mended: Bool):
        counter = asc.LocalTensor(I32, P.VECCALC, 0, 1)
        ones = asc.LocalTensor(F32, P.VECCALC, 32 if mended else 4, 64)
        counter.set_value(0, 0)
        asc.duplicate(ones, 1.0, 64)
        store(y, ones, 64)

    facts = ["`ones`", "`dst` of `duplicate`", "byte 4 of UB", "multiple of 32"]
    says(diagnose(kernel, X[:0], X * 0 + 1), "error[misaligned]", ["duplicate", "ones = "], *facts)


@pytest.mark.parametrize("line", ["get_with_offset", "[skip:]"])
def test_f19_a_view_is_misaligned_long_before_it_is_used(line):
    @asc.jit
    def kernel(x, y, mended: Bool):
        pipe, scratch, skip = asc.TPipe(), asc.TBuf(P.VECCALC), 32 if mended else 4
        pipe.init_buffer(scratch, 1024)
        carved = scratch.get_with_offset(512, skip, asc.int8)
        if line == "[skip:]":
            carved = scratch.get(asc.int8)[skip:]
        rows = carved.reinterpret_cast(F32)[8:]
        load(rows, x, 64)
        store(y, rows, 64)

    lines = ["data_copy", "asc.int8)[skip:]" if line == "[skip:]" else line]
    says(diagnose(kernel, X, X), "error[misaligned]", lines, "`local`", "byte 36 of UB")


@pytest.mark.parametrize("strided", [False, True])
def test_f21_the_last_tile_is_read_at_full_size(strided):
    @asc.jit
    def kernel(x, y, mended: Bool):
        rows = ub(0, 96)
        for row in range(0, 10, 4):
            count = 2 if mended and row == 8 else 4
            if strided:
                asc.data_copy(rows[row * 8 :], tensor(x + row * 16), asc.DataCopyParams(count, 1, 1, 0))
            else:
                asc.data_copy(rows[row * 8 :], tensor(x + row * 8), count * 8)
        sync(E.MTE2_V)
        store(y, rows, 80)

    x = ramp(160 if strided else 80).reshape(10, -1)
    facts = ["past the end of `x`", "MTE2 reads", "loop pass 3", "2 of its 4 rows" if strided else "2 rows"]
    says(diagnose(kernel, x, x[:, :8].copy()), "warning[overrun]", ["data_copy(rows"], *facts)


@pytest.mark.parametrize("queued", [False, True])
def test_f22_the_count_is_larger_than_the_tensor(queued):
    @asc.jit
    def kernel(x, y, mended: Bool):
        size = 2048 if mended else 1024
        if queued:
            pipe, ones, other = asc.TPipe(), asc.TBuf(P.VECCALC), asc.TBuf(P.VECCALC)
            pipe.init_buffer(ones, size)
            pipe.init_buffer(other, 1024)
            ones = ones.get(F16)
        else:
            ones = ub(0, size // 2, F16)
            other = ub(size, 512, F16)
        asc.duplicate(ones, 1.0, 1024)
        asc.pipe_barrier(V)
        asc.adds(ones, ones, 1.0, 1024)
        store(y, ones, 1024)

    facts = ["`ones`", "into `other`", "needs 2048 bytes", "owns 1024", "confused with elements", "V writes"]
    findings = diagnose(kernel, X[:0], np.full(1024, 2, np.float16))
    says(findings, "warning[overrun]", ["duplicate", "init_buffer(ones" if queued else "ones = ub"], *facts)


@pytest.mark.parametrize("scalar", [False, True])
def test_an_access_starts_before_its_buffer(scalar):
    @asc.jit
    def kernel(x, y, mended: Bool):
        before = ub(0)
        row = ub(256)
        load(before, x, 64)
        load(row, x, 64)
        if scalar:
            row.set_value(0, row.get_value(0 if mended else -1))
        else:
            asc.adds(row, row[-16:][16 if mended else 8 :], 0.0, 8)
        store(y, row, 64)

    facts = [f"{4 if scalar else 32} bytes before the start of `row`", "into `before`"]
    lines = ["get_value" if scalar else "adds", "row = ub"]
    says(diagnose(kernel, X, X, auto_sync=True), "warning[overrun]", lines, *facts)


def test_a_halo_starts_before_its_array():
    @asc.jit
    def kernel(x, y, mended: Bool):
        load(ub(0), x + (0 if mended else -1), 64)
        store(y, ub(0), 64)

    finding = says(diagnose(kernel, X, X), "warning[overrun]", ["data_copy"], "(1 element) before the start of `x`")
    assert "last tile" not in finding.fix


@pytest.mark.parametrize("allocator", [False, True])
def test_f23_the_ub_budget_grows_with_a_parameter(allocator):
    @asc.jit
    def kernel(x, y, n, mended: Bool):
        count = (16 if mended else 32) * n
        if allocator:
            memory = asc.LocalMemAllocator()
            first = memory.alloc(P.VECCALC, I32, count)
            second = memory.alloc(P.VECCALC, I32, count)
            third = memory.alloc(P.VECCALC, I32, count)
            asc.add(third, first, second, 0)
        else:
            pipe, first, second, third = asc.TPipe(), asc.TBuf(P.VECCALC), asc.TBuf(P.VECCALC), asc.TBuf(P.VECCALC)
            pipe.init_buffer(first, count * 4)
            pipe.init_buffer(second, count * 4)
            pipe.init_buffer(third, count * 4)

    assert found(kernel[1], X[:0], X[:0], 256, False) == []
    findings = diagnose(kernel, X[:0], X[:0], extra=lambda: [640])
    finding = says(findings, "error[memory-full]", ["third"], "240 KiB, of 192 KiB", "free 49152 bytes")
    assert [row.split()[0] for row in finding.message.splitlines()[2:]] == ["first", "second", "third"]


@pytest.mark.parametrize("queued", [False, True])
def test_f24_l0b_overflows(queued):
    @asc.jit(kernel_type=CUBE)
    def kernel(x, y, mended: Bool):
        columns, source = 128 if mended else 512, asc.LocalTensor(F16, P.B1, 0, 128 * 512)
        if queued:
            pipe, tiles = asc.TPipe(), asc.TBuf(P.B2)
            pipe.init_buffer(tiles, 128 * columns * 2)
            tile = tiles.get(F16)
        else:
            tile = asc.LocalTensor(F16, P.B2, 0, 128 * columns)
        for k in range(8):
            asc.load_data(tile[k * 16 * columns :], source, asc.LoadData2DParams(k * 32, columns // 16, 1))

    heading, lines = ("error[memory-full]", ["init_buffer"]) if queued else ("error[out-of-bounds]", ["load_data"])
    says(diagnose(kernel, X[:0], X[:0]), heading, lines, "L0B", "128 KiB", "of 64 KiB", "tile")


@pytest.mark.parametrize("view", [False, True])
def test_f25_the_size_was_never_given(view):
    @asc.jit
    def kernel(x, y, mended: Bool):
        source = asc.GlobalTensor()
        source.set_global_buffer(x, 8 if mended else None)
        if view:
            source = source[0:]
        for i in range(source.get_size()):
            tensor(y).set_value(i, source.get_value(i))

    says(
        diagnose(kernel, X, X[:8]), "error[undefined-size]", ["get_size", "set_global_buffer"], "undefined", "`source`"
    )


def test_a_padded_copy_needs_no_alignment_in_gm():
    @asc.jit
    def kernel(x, y):
        asc.data_copy_pad(ub(0), tensor(x + 3), asc.DataCopyExtParams(1, 44), NO_PADDING)
        sync(E.MTE2_MTE3)
        asc.data_copy_pad(tensor(y + 1), ub(0), asc.DataCopyExtParams(1, 44))
        asc.data_copy_pad(tensor(y), ub(0), asc.DataCopyExtParams(1, 4))

    y = np.zeros(12, np.float32)
    assert found(kernel[1], X, y) == []
    assert np.array_equal(y, np.r_[X[3], X[3:14]])
