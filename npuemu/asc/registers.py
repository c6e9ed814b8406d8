"""A core's mode registers. The scalar unit sets them, and an instruction takes their values at issue."""

from dataclasses import dataclass

FULL_MASK = (1 << 128) - 1


@dataclass(slots=True)
class Registers:
    mask: int = FULL_MASK
    """A bit for each lane or, in counter mode, the number of elements."""
    counter_mode: bool = False
    mask_written: bool = False
    """Whether the mask or its mode was written since the last vector instruction."""
    pad_value: bytes | None = None

    def reset_modes(self) -> None:
        """What `TPipe` and `init_soc_state` restore."""
        self.mask, self.counter_mode = FULL_MASK, False
