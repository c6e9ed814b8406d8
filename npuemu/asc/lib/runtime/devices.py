"""Devices and streams. Queries answer for the current Device.

Every device id stands for that one emulated chip. A launch returns when it has finished, so nothing is ever
pending on a stream.
"""

from npuemu.asc.arguments import member
from npuemu.asc.lib.runtime.support import DeviceInfoType, DeviceModuleType, Stream
from npuemu.asc.runtime.choices import choices, choose_chip, require_device_id
from npuemu.asc.runtime.config import Platform
from npuemu.engine import device as engine
from npuemu.errors import UnsupportedError, UsageError


def use_model(custom_lib_prefix: str | None = None) -> None:
    """Changes only what `is_model` says. No library is loaded, so the prefix names nothing."""
    choices.is_model = True


def use_npu(custom_lib_prefix: str | None = None) -> None:
    choices.is_model = False


def is_model() -> bool:
    return choices.is_model


def is_available() -> bool:
    """True: the emulator needs no driver."""
    return True


def acl_init() -> None:
    choices.is_initialized = True


def acl_finalize() -> None:
    choices.is_initialized = False


def is_initialized() -> bool:
    """True except between `acl_finalize` and the next `acl_init`."""
    return choices.is_initialized


def set_soc_version(soc_verison: Platform | str) -> None:
    """Choose the chip for launches outside any `with Device(...)`. The parameter is spelled as in pyasc."""
    choose_chip(soc_verison.value if isinstance(soc_verison, Platform) else soc_verison)


def get_soc_version() -> Platform | str:
    """The chip as a Platform, or its name if it is a chip of your own."""
    name = current_platform()
    return next((platform for platform in Platform if platform.value == name), name)


def current_platform() -> str:
    return engine.current_device().chip.name


def device_count() -> int:
    return 1


def default_device() -> int:
    return 0


def check_device_handle(device_id: int) -> None:
    require_device_id(device_id)


def set_device(device_id: int) -> None:
    choices.device_id = require_device_id(device_id)


def current_device() -> int:
    return choices.device_id


def reset_device(device_id: int | None = None) -> None:
    """Forget a device's current stream and, if it is the current device, go back to the default one."""
    chosen = _chosen(device_id)
    destroy_stream(choices.current_streams.pop(chosen, None))
    if chosen == choices.device_id:
        choices.device_id = default_device()


def device_info(module_type: DeviceModuleType, info_type: DeviceInfoType, device_id: int | None = None) -> int:
    """The number of cube cores (RT_MODULE_TYPE_AICORE) or of vector cores (RT_MODULE_TYPE_VECTOR_CORE)."""
    _chosen(device_id)
    chip = engine.current_device().chip
    answers = {
        (DeviceModuleType.RT_MODULE_TYPE_AICORE, DeviceInfoType.INFO_TYPE_CORE_NUM): chip.cube_cores,
        (DeviceModuleType.RT_MODULE_TYPE_AICORE, DeviceInfoType.INFO_TYPE_CUBE_NUM): chip.cube_cores,
        (DeviceModuleType.RT_MODULE_TYPE_VECTOR_CORE, DeviceInfoType.INFO_TYPE_CORE_NUM): chip.vector_cores,
    }
    query = member(module_type, DeviceModuleType, "`module_type`"), member(info_type, DeviceInfoType, "`info_type`")
    if query not in answers:
        raise UnsupportedError(
            f"npuemu does not emulate {info_type.name} of {module_type.name}: it knows only the numbers of AI cores"
        )
    return answers[query]


def current_tick() -> int | None:
    """The core cycles of all launches on the current Device. None after `use_npu`, as in pyasc."""
    return engine.current_device().cycles if choices.is_model else None


def create_stream(priority: int = 0) -> Stream:
    choices.streams_made += 1
    return Stream(choices.streams_made)


def destroy_stream(stream_handle: Stream | None) -> None:
    if stream_handle is not None:
        if not isinstance(stream_handle, Stream):
            raise UsageError(f"expected a stream, not {stream_handle!r}")
        choices.destroyed_streams.add(stream_handle.value)


def current_stream(device_id: int | None = None) -> Stream:
    chosen, streams = _chosen(device_id), choices.current_streams
    if chosen not in streams or streams[chosen].value in choices.destroyed_streams:
        streams[chosen] = create_stream()
    return streams[chosen]


def synchronize(stream_handle: object = None, timeout: int = 0) -> None:
    """Returns at once, unless the stream has been destroyed."""
    if isinstance(stream_handle, Stream) and stream_handle.value in choices.destroyed_streams:
        raise UsageError("this stream has been destroyed; take another from current_stream()")


def synchronize_device() -> None:
    """Returns at once."""


def _chosen(device_id: int | None) -> int:
    return choices.device_id if device_id is None else require_device_id(device_id)
