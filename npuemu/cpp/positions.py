"""C++ has one TPosition, whose members the kernel language keeps in two enums."""

from enum import IntEnum
from typing import ClassVar

from npuemu import asc
from npuemu.asc import ext


class TPosition:
    """Looked into as an enum is."""

    __members__: ClassVar[dict[str, IntEnum]] = {**asc.TPosition.__members__, **ext.Position.__members__}

    def __class_getitem__(cls, name: str) -> IntEnum:
        return cls.__members__[name]
