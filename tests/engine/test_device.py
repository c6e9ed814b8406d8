import gc
import threading
import traceback
import weakref

import numpy as np
import pytest
from kernels import E, codes, failure, line_of, operands, queue_add, sync, tensor, ub

import npuemu
from npuemu import asc
from npuemu.asc.runtime import config


@asc.jit
def copy(x, z, count):
    asc.data_copy(ub(0, 1024), tensor(x), count)
    sync(E.MTE2_MTE3)
    asc.data_copy(tensor(z), ub(0, 1024), count)


def test_a_launch_reports_itself():
    x, y, z = operands(512)
    with npuemu.Device("ascend910b4") as device:
        launch = queue_add[2](x, y, z, 256, 256, 1)
    assert device.launches == [launch]
    assert (launch.kernel, launch.chip.name, launch.block_dim, launch.findings) == ("queue_add", "Ascend910B4", 2, [])
    assert launch.duration_us == launch.cycles / 1500
    assert launch.instructions == 2 * (4 + 12 + 1)  # three copies and an add, six flags set and waited for, a barrier


def test_devices_nest_and_the_default_one_follows_set_platform():
    try:
        config.set_platform(config.Backend.Model, config.Platform.Ascend910B3)
        with npuemu.Device("Ascend910B2") as outer:
            with npuemu.Device() as inner:
                assert npuemu.current_device() is inner
            assert npuemu.current_device() is outer
        x, _, z = operands(8)
        launches = [copy[1](x, z, 8) for _ in range(3)]
        assert launches[0].chip.name == "Ascend910B3"
        assert npuemu.current_device().launches == launches[-1:]
    finally:
        config.set_platform("Model")


def test_threads_have_devices_of_their_own():
    cycles = {}

    def launch(name):
        x, y, z = operands(1 << 14)
        with npuemu.Device(name):
            cycles.setdefault(name, set()).add(queue_add[4](x, y, z, 1 << 12, 64, 2).cycles)
        assert np.array_equal(z, x + y)

    names = ["Ascend910B1", "Ascend910B4"] * 2
    for name in names:
        launch(name)
    threads = [threading.Thread(target=launch, args=(name,)) for name in names]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [len(found) for found in cycles.values()] == [1, 1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"chip": "Ascend910Z"}, "unknown chip 'Ascend910Z'"),
        ({"chip": "nowhere.toml"}, "no chip file nowhere.toml"),
        ({"check": "on"}, "check must be one of"),
        ({"l2": "warm"}, "l2 must be one of"),
        ({"timing_only": "no"}, "timing_only must be one of"),
    ],
)
def test_wrong_settings_are_refused(settings, message):
    with pytest.raises(npuemu.UsageError, match=message):
        npuemu.Device(**settings)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((8, 8), np.float32).T, "`x` is not contiguous"),
        (np.zeros(16, np.float32)[::2], "`x` is not contiguous"),
        (np.zeros(8, bool), "`x` has elements of type bool"),
        (np.zeros(8, np.complex64), "complex64"),
        (np.zeros(8, ">f4"), "byte order"),
        ([1.0] * 8, "`x` of `copy` is a list"),
        (None, "`x` of `copy` is a NoneType"),
    ],
)
def test_wrong_arrays_are_refused(x, message):
    with pytest.raises(npuemu.UsageError, match=message):
        copy[1](x, np.zeros(8, np.float32), 8)


@pytest.mark.parametrize(("blocks", "message"), [(0, "1 to 65535"), (70000, "1 to 65535"), (1.5, "must be an integer")])
def test_wrong_block_counts_are_refused(blocks, message):
    with pytest.raises(npuemu.UsageError, match=message):
        copy[blocks](*operands(8)[:2], 8)


def test_missing_arguments_and_full_gm_are_refused():
    x, _, z = operands(1 << 18)
    with pytest.raises(npuemu.UsageError, match="cannot launch `copy`: missing a required argument: 'count'"):
        copy[1](x, z)
    with npuemu.Device(npuemu.load_chip("910B1", hbm_gib=0.001)), pytest.raises(npuemu.UsageError, match="GiB"):
        copy[1](x, z, 8)


def test_read_only_arrays_can_be_read_but_not_stored_to():
    x, _, z = operands(8)
    x.flags.writeable = False
    copy[1](x, z, 8)
    np.testing.assert_array_equal(z, x)
    with pytest.raises(npuemu.UsageError, match=rf":{line_of(copy, 'tensor(z)')}: .* `z`, which is a read-only"):
        copy[1](z, x, 8)


def test_running_past_an_array_never_touches_host_memory():
    host = np.arange(64, dtype=np.float32)
    x, z = host[:12], host[32:42]
    launch = copy[1](x, z, 16)
    np.testing.assert_array_equal(host, [*range(32), *range(10), *range(42, 64)])
    reads, writes = (finding for finding in launch.findings if finding.code == "overrun")
    assert "reads 16 bytes (4 elements) past the end of `x`" in reads.message
    assert "writes 24 bytes (6 elements) past the end of `z`" in writes.message


def test_check_decides_what_a_warning_is():
    x, _, z = operands(16)
    with npuemu.Device(check="off"):
        assert copy[1](x, z, 12).findings == []
    assert {(f.code, f.severity) for f in copy[1](x, z, 12).findings} >= {("rounded-down", "warning")}
    with npuemu.Device(check="strict") as device:
        z[:] = 0
        assert failure(copy[1], x, z, 12).code == "rounded-down"
    np.testing.assert_array_equal(z[:8], x[:8])  # the launch ran to its end
    assert len(device.launches) == 1


def test_an_exception_lands_on_the_users_line_and_the_launch_is_recorded():
    @asc.jit
    def inner(i):
        return [1, 2][i]

    @asc.jit
    def outer():
        asc.duplicate(ub(0), 0.0, 64)
        inner(5)

    with npuemu.Device() as device, pytest.raises(IndexError) as raised:
        outer[3]()
    frames = traceback.extract_tb(raised.value.__traceback__)
    assert [(f.name, f.lineno) for f in frames if f.filename == __file__][1:] == [
        ("outer", line_of(outer, "inner(5)")),
        ("inner", line_of(inner, "return")),
    ]
    assert frames[-1].name == "inner"
    assert not any("simpy" in frame.filename for frame in frames)
    (launch,) = device.launches
    assert (launch.instructions, codes(launch)) == (1, ["exception"])
    assert launch.errors[0].locations[0].line == line_of(inner, "return")


def test_the_device_does_not_keep_arrays_alive():
    with npuemu.Device() as device:
        x, _, z = operands(8)
        copy[1](x, z, 8)
        gone = weakref.ref(x)
        del x
        gc.collect()
        assert gone() is None
    assert len(device.launches) == 1


def test_a_workspace_is_scratch_of_any_type():
    scratch = npuemu.workspace(32).view(np.float32)
    x, _, z = operands(8)
    with npuemu.Device(check="strict"):
        copy[1](x, scratch, 8)
        copy[1](scratch, z, 8)
    np.testing.assert_array_equal(z, x)
    with pytest.raises(npuemu.UsageError, match="whole number of bytes"):
        npuemu.workspace(-1)
