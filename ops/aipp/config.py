"""A configuration: where its text comes from, which fields it may have, and which of its blocks is meant."""

import difflib
import json
import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import npuemu

from ..arguments import whole_number
from .fields import Entry, Fields, shown
from .syntax import Block, blocks

ConfigLike: TypeAlias = "str | bytes | os.PathLike[str] | Config"

MAX_BYTES = 1 << 18
_MOST_WARNINGS = 10
_NAMES = (
    *("aipp_mode", "input_format", "related_input_rank", "related_input_name", "max_src_image_size"),
    *("crop", "csc_switch", "rbuv_swap_switch", "ax_swap_switch", "padding", "padding_value"),
    *("resize", "support_rotation"),
    *(f"{name}_{axis}" for name in ("src_image_size", "load_start_pos", "crop_size") for axis in "hw"),
    *(f"matrix_r{row}c{column}" for row in range(3) for column in range(3)),
    *(f"{side}_bias_{channel}" for side in ("input", "output") for channel in range(3)),
    *(f"{name}_chn_{channel}" for name in ("mean", "min", "var_reci") for channel in range(4)),
    *(f"{side}_padding_size" for side in ("left", "right", "top", "bottom")),
)


@dataclass(frozen=True)
class Config:
    """The blocks of a configuration, by `related_input_rank`."""

    origin: str
    ranks: Mapping[int, Fields]

    def block(self, rank: int | None) -> Fields:
        """For None, the only block, or else that of rank 0."""
        if rank is None:
            rank = next(iter(self.ranks)) if len(self.ranks) == 1 else 0
        if whole_number("rank", rank, least=0) not in self.ranks:
            known = ", ".join(map(str, sorted(self.ranks)[:20]))
            raise npuemu.UsageError(f"{self.origin} has no block with related_input_rank {rank}; `rank` may be {known}")
        return self.ranks[rank]


def read_config(config: ConfigLike) -> Config:
    """Read ATC text or JSON once, for many calls: from a path, from text, or from a file's bytes.

    A string is text if it has a brace or a line break, and no file has it for a name. Unknown fields get a warning.
    """
    if isinstance(config, Config):
        return config
    text, origin = _text(config)
    ranks: dict[int, Fields] = {}
    for block in blocks(text, origin):
        fields = _fields(block)
        if (rank := fields.integer("related_input_rank", 0, 2**31 - 1)) in ranks:
            raise fields.error("related_input_rank", f"is {rank}, as in the block at {ranks[rank].place}; change one")
        ranks[rank] = fields
    if not ranks:
        raise npuemu.UsageError(f"{origin} is empty; it needs `aipp_op {{ ... }}`, or a JSON object")
    unknown = [entry for fields in ranks.values() for name, entry in fields.entries.items() if name not in _NAMES]
    for entry in unknown[:_MOST_WARNINGS]:
        hint = "".join(f"; is it `{name}`?" for name in difflib.get_close_matches(entry.name[:40], _NAMES, 1, 0.8))
        warnings.warn(f"{entry.place}: the unknown field {shown(entry.name)} is ignored{hint}", stacklevel=2)
    return Config(origin, ranks)


def file_bytes(path: Any, what: str) -> bytes:
    """At most a byte more than `MAX_BYTES`, so that an endless file ends."""
    try:
        with open(path, "rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise npuemu.UsageError(f"cannot read {what} {os.fsdecode(path)[:300]}: {reason}") from None


def _text(config: Any) -> tuple[str, str]:
    origin = "the configuration"
    is_name = isinstance(config, str) and (os.path.isfile(config) or (config.strip() and not set("{\n") & set(config)))
    if is_name or isinstance(config, os.PathLike):
        config, origin = file_bytes(config, origin), os.fsdecode(config)
    if not isinstance(config, str | bytes):
        raise npuemu.UsageError(f"`config` must be a path, ATC text or JSON text, not {type(config).__name__}")
    if len(config) > MAX_BYTES:
        raise npuemu.UsageError(f"{origin} is larger than the limit of {MAX_BYTES >> 10} KiB for a configuration")
    if isinstance(config, bytes):  # all that matters is ASCII, so comments in GBK may turn to anything
        config = config.decode(json.detect_encoding(config), "replace")
    return config, origin


def _fields(block: Block) -> Fields:
    entries: dict[str, Entry] = {}
    for entry in block.entries:
        first = entries.setdefault(name := entry.name.strip().lower(), entry)
        if first.value != entry.value and name in _NAMES:
            raise npuemu.UsageError(
                f"{entry.place}: `{name}` is {shown(entry.value)}, but was {shown(first.value)} at {first.place}"
            )
    return Fields(entries, block.place)
