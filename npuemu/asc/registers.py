"""A core's mode registers. The scalar unit sets them, and an instruction takes their values at issue."""

from dataclasses import dataclass, field
from typing import Any

from npuemu.isa.dtypes import DataType, float32
from npuemu.isa.hardware import Pipe

FULL_MASK = (1 << 128) - 1


@dataclass(slots=True)
class Registers:
    mask: int = FULL_MASK
    """A bit for each lane or, in counter mode, the number of elements."""
    counter_mode: bool = False
    mask_written: bool = False
    """Whether the mask or its mode was written since the last vector instruction."""
    pad_value: bytes | None = None
    atomic: str | None = None
    """How stores to GM combine with what is there: "add", "max", "min", or None to overwrite."""
    atomic_type: DataType = float32
    loops: dict[Pipe, Any] = field(default_factory=dict)
    """For MTE2 and MTE3, the loop mode of copies between GM and UB, while it is on."""

    is_reset: bool = False
    mask_site: int = -1
    mode_site: int = -1
    atomic_site: int = -1
    """Where the kernel last set the mask, switched counter mode on, and switched an atomic mode on."""
    atomic_stores: dict[int, str] = field(default_factory=dict)
    """The site and the array of each atomic store since."""

    def reset_modes(self) -> None:
        """What `TPipe` and `init_soc_state` restore."""
        self.mask, self.counter_mode, self.atomic = FULL_MASK, False, None
        self.is_reset = True
        self.loops.clear()
