"""A core's mode registers. The scalar unit sets them, and an instruction takes their values at issue."""

from dataclasses import dataclass

from npuemu.isa.dtypes import DataType, float32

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

    def reset_modes(self) -> None:
        """What `TPipe` and `init_soc_state` restore."""
        self.mask, self.counter_mode, self.atomic = FULL_MASK, False, None
