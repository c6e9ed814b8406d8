"""Backends, platforms and kernel types."""

from enum import Enum

from npuemu.asc.runtime.choices import choices, choose_chip, require_device_id
from npuemu.errors import UsageError

__all__ = ["Backend", "KernelType", "Platform", "set_platform"]


class Backend(Enum):
    Model = "Model"
    NPU = "NPU"


class Platform(Enum):
    Ascend910B1 = "Ascend910B1"
    Ascend910B2 = "Ascend910B2"
    Ascend910B2C = "Ascend910B2C"
    Ascend910B3 = "Ascend910B3"
    Ascend910B4 = "Ascend910B4"
    Ascend910B4_1 = "Ascend910B4-1"
    Ascend910_9362 = "Ascend910_9362"
    Ascend910_9372 = "Ascend910_9372"
    Ascend910_9381 = "Ascend910_9381"
    Ascend910_9382 = "Ascend910_9382"
    Ascend910_9391 = "Ascend910_9391"
    Ascend910_9392 = "Ascend910_9392"


class KernelType(Enum):
    AIV_ONLY = 0
    AIC_ONLY = 1
    MIX_AIV_HARD_SYNC = 2
    MIX_AIC_HARD_SYNC = 3
    MIX_AIV_1_0 = 4
    MIX_AIC_1_0 = 5
    MIX_AIC_1_1 = 6
    MIX_AIC_1_2 = 7


def set_platform(
    backend: Backend | str,
    soc_version: Platform | str | None = None,
    device_id: int | None = None,
    check: bool = True,
) -> None:
    """Choose the chip for launches outside any `with Device(...)`. Both backends are the emulator.

    Without a version, Model means Ascend910B1, and NPU means whichever chip is there already.
    """
    if backend not in (*Backend, *Backend.__members__):
        raise UsageError(f"the backend is 'Model' or 'NPU', not {backend!r}")
    is_model = Backend(backend) is Backend.Model
    chosen_id = choices.device_id if device_id is None else require_device_id(device_id)
    if soc_version is not None or is_model:
        chip = soc_version or Platform.Ascend910B1
        choose_chip(chip.value if isinstance(chip, Platform) else chip)
    choices.is_model, choices.device_id = is_model, chosen_id
