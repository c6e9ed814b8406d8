"""The chip that a tiler plans for."""

from dataclasses import dataclass

from npuemu.chips import Chip, load_chip
from npuemu.engine.device import current_device


@dataclass(frozen=True)
class PlatformAscendC:
    chip: Chip


class PlatformAscendCManager:
    @staticmethod
    def get_instance(soc_version: str | None = None) -> PlatformAscendC:
        """The named chip, or the current device's. That one keeps its figures even when it is named."""
        chip = current_device().chip
        return PlatformAscendC(chip if soc_version is None or soc_version == chip.name else load_chip(soc_version))


def get_ascendc_platform() -> PlatformAscendC:
    return PlatformAscendCManager.get_instance()
