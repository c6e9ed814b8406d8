import ctypes
import subprocess
import sys

import msgspec
import pytest
from kernels import operands, queue_add

import npuemu
from npuemu.asc.lib import runtime as rt
from npuemu.asc.lib.runtime import support
from npuemu.asc.runtime import config
from npuemu.asc.runtime.choices import choices
from npuemu.engine.device import Overrides, current_device, overriding


@pytest.fixture(autouse=True)
def fresh_process():
    with overriding(Overrides()):
        yield
    choices.__init__()


def add(where=1):
    return queue_add[where](*operands(64), 64, 64, 1)


def test_set_platform_chooses_the_chip_outside_any_device():
    config.set_platform(config.Backend.Model, config.Platform.Ascend910B4_1, device_id=2)
    assert (add().chip.name, rt.get_soc_version(), rt.current_device()) == (
        "Ascend910B4-1",
        config.Platform.Ascend910B4_1,
        2,
    )
    with npuemu.Device("Ascend910B3"):
        config.set_platform("Model")
        assert add().chip.name == rt.current_platform() == "Ascend910B3"
    assert add().chip.name == "Ascend910B1"


def test_the_npu_backend_and_the_same_chip_keep_the_device():
    rt.set_soc_version(config.Platform.Ascend910B4)
    device = current_device()
    config.set_platform("NPU")
    assert current_device() is device and not rt.is_model()
    config.set_platform("Model", "Ascend910B4")
    assert current_device() is device and rt.is_model() and device.chip.name == "Ascend910B4"


@pytest.mark.parametrize("arguments", [("GPU",), ("NPU", "Ascend123"), ("NPU", 910), ("NPU", "Ascend910B4", -1)])
def test_a_wrong_platform_changes_nothing(arguments):
    with pytest.raises(npuemu.UsageError):
        config.set_platform(*arguments)
    assert rt.is_model() and rt.current_platform() == "Ascend910B1"


@pytest.mark.parametrize(("chip", "counts"), [("Ascend910B1", [24, 48]), ("Ascend910B4", [20, 40])])
def test_device_info_counts_the_cores_of_the_current_device(chip, counts):
    modules = rt.DeviceModuleType.RT_MODULE_TYPE_AICORE, rt.DeviceModuleType.RT_MODULE_TYPE_VECTOR_CORE
    with npuemu.Device(chip):
        assert [rt.device_info(module, rt.DeviceInfoType.INFO_TYPE_CORE_NUM) for module in modules] == counts
    with pytest.raises(npuemu.UnsupportedError, match="INFO_TYPE_IP"):
        rt.device_info(modules[0], support.DeviceInfoType.INFO_TYPE_IP)


def test_a_chip_of_your_own_is_known_by_its_name():
    with npuemu.Device(msgspec.structs.replace(current_device().chip, name="Mine")):
        assert rt.get_soc_version() == "Mine"


def test_a_stream_serves_until_it_is_destroyed():
    stream, other = rt.current_stream(), rt.create_stream()
    assert isinstance(stream, rt.Stream) and rt.current_stream().value == stream.value != other.value
    assert add((1, other)).cycles == add().cycles
    rt.synchronize(other)
    rt.synchronize_device()
    rt.destroy_stream(other)
    with pytest.raises(npuemu.UsageError, match="destroyed"):
        rt.synchronize(other)


def test_devices_are_chosen_and_reset():
    assert (rt.is_available(), rt.device_count(), rt.current_device()) == (True, 1, rt.default_device())
    rt.set_device(3)
    stream = rt.current_stream()
    assert rt.current_device() == 3 and stream.value != rt.current_stream(0).value
    rt.reset_device()
    assert rt.current_device() == 0 and rt.current_stream(3).value != stream.value
    with pytest.raises(npuemu.UsageError, match="device id"):
        rt.check_device_handle(-1)


def test_the_runtime_is_initialised_until_it_is_finalised():
    rt.acl_finalize()
    assert not rt.is_initialized()
    rt.acl_init()
    assert rt.is_initialized()


def test_ticks_count_the_cycles_of_launches():
    with npuemu.Device():
        before = rt.current_tick()
        cycles = add().cycles + add().cycles
        rt.use_npu()
        assert rt.current_tick() is None
        rt.use_model()
        assert rt.current_tick() - before == cycles


def test_handles_are_pointers_and_sizes_a_record():
    assert rt.Memory is rt.Kernel is rt.Function is ctypes.c_void_p
    assert rt.MemorySizes(*range(12)).ub_size == 4


DEEP_IMPORTS = """
import asc.language.core.array, asc.language.core.range, asc.language.basic.vec_binary, asc.lib.runtime.support
from asc.language import *
from asc.language import adv, basic, core, fwk
from asc.language.adv.tiling import TCubeTiling
from asc.language.core.dtype import KnownTypes
from asc.language.core.enums import TPosition
from asc.language.core.tensor import LocalTensor
from asc.language.core.types import DataCopyParams
from asc.language.fwk.tpipe import TPipe
from npuemu import asc as ours
assert (add, basic.add, basic.vec_binary.add, asc.language.add) == (ours.add,) * 4
assert (core.array, core.range, core.struct.Struct) == (ours.array, ours.range, TCubeTiling.__base__)
assert (adv.TCubeTiling, fwk.TQue, KnownTypes.half) == (ours.adv.TCubeTiling, ours.TQue, ours.half)
assert (TPosition, LocalTensor, TPipe) == (ours.TPosition, ours.LocalTensor, ours.TPipe)
assert asc.lib.runtime.support.Stream is asc.lib.runtime.Stream and not hasattr(core, "nothing")
print("all imported")
"""


def test_the_deep_import_paths_give_the_same_objects(tmp_path):
    (tmp_path / "deep.py").write_text(DEEP_IMPORTS)
    done = subprocess.run([sys.executable, "-m", "npuemu", "run", tmp_path / "deep.py"], capture_output=True, text=True)
    assert "all imported" in done.stdout, done.stderr
