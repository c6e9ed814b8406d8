import ctypes
import random

import numpy as np
import pytest
from kernels import P, codes, failure, line_of, ran, tensor, ub

import npuemu
from npuemu import asc
from npuemu.asc.runtime.config import KernelType


@asc.jit
def calling(body: asc.ConstExpr):
    body()


def c_printf(spec, value):
    text = ctypes.create_string_buffer(256)
    ctypes.CDLL(None).snprintf(text, ctypes.c_size_t(256), spec.encode(), value)
    return text.value.decode()


def test_printf_formats_integers_as_the_c_library_does(capsys):
    rng, cases = random.Random(1), []
    for _ in range(600):
        letter, is_long = rng.choice("diuoxX"), rng.random() < 0.5
        flags = "".join(flag for flag in "-+ #0" if rng.random() < 0.3 and (flag != "#" or letter in "oxX"))
        spec = f"%{flags}{rng.choice(['', 3, 24])}{rng.choice(['', '.', '.0', '.5'])}{'ll' * is_long}{letter}"
        value = rng.choice([0, 1, -1, 255, -(2**31), rng.getrandbits(63 if is_long else 31)])
        cases.append(
            (spec, np.int64(value) if is_long else value, (ctypes.c_int64 if is_long else ctypes.c_int)(value))
        )
    calling[1](lambda: [asc.printf(spec + r"\n", value) for spec, value, _ in cases])
    assert capsys.readouterr().out.split("\n")[:-1] == [c_printf(spec, value) for spec, _, value in cases]


@pytest.mark.parametrize(
    ("spec", "value", "expected"),
    [
        ("%f", 0.1, "0.100000"),
        ("%.10f", 0.1, "0.1000000015"),
        ("%+09.2e", 1250.0, "+1.25e+03"),
        ("%g", 1e-5, "1e-05"),
        ("%06f", float("inf"), "   inf"),
        ("%-4s|", "ab", "ab  |"),
        ("100%% %c", 65, "100% A"),
        (r"%u\t\"", np.uint8(200), '200\t"'),
    ],
)
def test_printf_formats_floats_and_text(capsys, spec, value, expected):
    assert not calling[1](lambda: asc.printf(spec, value)).findings
    assert capsys.readouterr().out == expected


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(("%d %d", 1), "takes 2 values"), (("50%",), "%%"), (("%n", 1), "no conversion"), (("%9999999d", 1), "at most")],
)
def test_printf_refuses_a_wrong_format(arguments, words):
    with pytest.raises(npuemu.UsageError, match=words):
        calling[1](lambda: asc.printf(*arguments))


def test_printf_reports_a_mismatched_type_and_a_bare_line_end():
    launch = calling[1](lambda: asc.printf("%d\n", 1.5))
    assert {"format", "portability"} == {finding.code for finding in launch.findings}


def test_cores_print_in_the_order_in_which_they_get_there(capsys):
    @asc.jit
    def kernel(x):
        if asc.get_block_idx() == 0:
            asc.data_copy(ub(0, 40000), tensor(x), 40000)
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.printf("%d ", asc.get_block_idx())

    kernel[3](np.zeros(40000, np.float32))
    assert capsys.readouterr().out == "1 2 0 "


def test_a_timing_only_launch_that_starts_over_prints_once(capsys):
    @asc.jit
    def kernel(x):
        asc.data_copy(ub(0), tensor(x), 8)
        asc.printf("before %f,", ub(0).get_value(0))
        if ub(0).get_value(0) > 0:
            asc.printf(" after %f", ub(0).get_value(0))

    with npuemu.Device(timing_only=True):
        kernel[1](np.full(8, 2, np.float32))
    assert capsys.readouterr().out == "before <not computed>, after 2.000000"


@asc.jit(auto_sync=False)
def looking(x, look: asc.ConstExpr):
    local = ub(64, 16, x.dtype)
    asc.data_copy(local, tensor(x), 16)
    look(local, tensor(x))


def looked(capsys, look, dtype=np.int32):
    launch = looking[1](np.arange(16, dtype=dtype), look)
    assert not codes(launch)
    return capsys.readouterr().out


def test_dump_tensor_waits_for_the_copy(capsys):
    assert looked(capsys, lambda local, _: asc.dump_tensor(local, 7, 3), np.float16) == (
        "[vector core 0] DumpTensor: desc=7, addr=0x40, data_type=float16, position=UB, dump_size=3\n"
        "[0.000000, 1.000000, 2.000000]\n"
    )


@pytest.mark.parametrize(
    ("count", "expected"),
    [(4, "[[0, 1],\n [2, 3]]\n"), (3, "[[0, 1],\n [2, -]]\n"), (6, "[[0, 1],\n [2, 3]]\n[4, 5]\n")],
)
def test_dump_tensor_nests_by_shape(capsys, count, expected):
    shape = asc.ShapeInfo(asc.array(asc.int32, [2, 2]))
    assert looked(capsys, lambda _, gm: asc.dump_tensor(gm, 0, count, shape)).partition("\n")[2] == expected


def test_dump_acc_chk_point_starts_at_an_offset(capsys):
    head, values = looked(capsys, lambda local, _: asc.dump_acc_chk_point(local, 5, 8, 2)).splitlines()
    assert "desc=5, addr=0x60" in head and values == "[8, 9]"


def test_a_local_tensor_prints_a_block_to_a_line(capsys):
    assert looked(capsys, lambda local, _: local.print(10)) == "0000 : 0 1 2 3 4 5 6 7\n0008 : 8 9\n"


def test_a_local_tensor_saves_its_bytes(capsys, tmp_path):
    looked(capsys, lambda local, _: local.to_file(str(tmp_path / "x.bin")))
    assert (tmp_path / "x.bin").read_bytes() == np.arange(16, dtype=np.int32).tobytes()


def test_looking_takes_the_same_cycles_without_values(capsys, tmp_path):
    def look(local, gm):
        asc.dump_tensor(local, 0, 8)
        asc.dump_tensor(gm, 0, 8)
        local.print(8)
        local.to_file(str(tmp_path / "x.bin"))

    x = np.arange(16, dtype=np.int32)
    with npuemu.Device(timing_only=True):
        timed = looking[1](x, look)
    assert capsys.readouterr().out.count("<not computed>") == 3
    assert codes(timed) == ["values-needed"] and not list(tmp_path.iterdir())
    assert timed.cycles == looking[1](x, look).cycles


def test_only_a_core_that_has_the_memory_dumps_it(capsys):
    calling[1](lambda: asc.dump_tensor(ub(0), 0, 1), kernel_type=KernelType.MIX_AIC_1_1)
    out = capsys.readouterr().out
    assert out.count("DumpTensor") == 1 and "[vector core 0]" in out


def test_dumps_have_limits(capsys):
    x = np.zeros(2**18 + 1, np.float32)
    assert codes(looking[1](x, lambda _, gm: asc.dump_tensor(gm, 0, x.size))) == ["dump-full"]
    assert not capsys.readouterr().out
    assert codes(looking[1](x, lambda local, _: asc.dump_tensor(local, 0, 17))) == ["overrun"]
    in_l0a = failure(calling[1], lambda: asc.dump_tensor(asc.LocalTensor(asc.half, P.A2, 0, 256), 0, 1))
    assert in_l0a.code == "wrong-memory"


def test_the_system_counter_runs_at_50_mhz_and_waits_for_no_pipe(capsys):
    @asc.jit
    def kernel(x, ticks):
        tensor(ticks).set_value(0, asc.get_system_cycle())
        for _ in range(8):
            asc.data_copy(ub(0, 40000), tensor(x), 40000)
        issued = asc.get_system_cycle()
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        tensor(ticks).set_value(1, issued)
        asc.print_time_stamp(65577)

    ticks = np.zeros(2, np.int64)
    launch = kernel[1](np.zeros(40000, np.float32), ticks)
    head, _, stamp = capsys.readouterr().out.rpartition("=")
    assert head == "[vector core 0] desc_id=65577, time_stamp"
    assert 0 <= launch.duration_us * 50 - int(stamp) < 1.1
    assert 0 <= ticks[1] - ticks[0] < (int(stamp) - ticks[0]) / 10


def test_a_profiled_region_covers_its_own_work_only():
    @asc.jit
    def kernel(x):
        asc.data_copy(ub(0, 40000), tensor(x), 40000)
        asc.metrics_prof_start()
        asc.duplicate(ub(0, 12800), 1.0, 12800)
        asc.metrics_prof_stop()

    launch = kernel[1](np.zeros(40000, np.float32))
    (note,) = (finding for finding in launch.findings if finding.code == "profiled-region")
    (fill,) = (row for row in launch.trace.rows if launch.trace.names[row["name"]] == "duplicate")
    cycles = int(note.message.split("took ")[1].split()[0])
    assert 0 <= cycles - round(fill["end"] - fill["start"]) <= 2 * launch.chip.issue_cycles


def test_trap_stops_the_launch_at_its_line():
    @asc.jit
    def kernel(x):
        tensor(x).set_value(0, 1)
        asc.trap()
        tensor(x).set_value(1, 1)

    x = np.zeros(2, np.int32)
    finding = failure(kernel[1], x)
    assert (finding.code, finding.locations[0].line, x.tolist()) == ("trap", line_of(kernel, "asc.trap"), [1, 0])


def test_static_assert_takes_compile_time_conditions():
    @asc.jit
    def kernel(tile: asc.ConstExpr[int], n):
        asc.static_assert(tile % 8 == 0, "tiles are whole blocks")
        if n:
            asc.static_assert(n > 0)

    assert not codes(kernel[1](16, 0))
    assert failure(kernel[1], 12, 0).message == "tiles are whole blocks"
    with pytest.raises(npuemu.UsageError, match="compile-time"):
        kernel[1](16, 1)


def test_a_dump_is_a_read_in_the_trace(capsys):
    @asc.jit
    def kernel(x):
        asc.dump_tensor(tensor(x), 0, 2)
        asc.dump_tensor(tensor(x), 1, 0)

    launch = kernel[1](np.arange(2, dtype=np.int32))
    assert not codes(launch) and ran(launch).count("dump_tensor") == 2
    assert capsys.readouterr().out.splitlines()[1::2] == ["[0, 1]", "[]"]
