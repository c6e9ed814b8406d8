"""The fields of one configuration as they were written. Each is checked when it is asked for."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import npuemu

_NUMBER = re.compile(r"([-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]+)?)f?")
_HEX = re.compile(r"[-+]?0x[0-9a-f]{1,16}")
_OCTAL = re.compile(r"[-+]?0+[1-9][0-9]+")
_SWITCH = {"true": True, "1": True, "false": False, "0": False}
_LONGEST_SHOWN = 40


class Entry(NamedTuple):
    name: str
    """As the user's file or block spells it."""
    value: str
    place: str


def shown(text: str) -> str:
    """A user's text, short and printable."""
    return repr(text if len(text) <= _LONGEST_SHOWN else f"{text[:_LONGEST_SHOWN]}...")


@dataclass(frozen=True)
class Fields:
    """`entries` are by their names in ATC's files, in lower case."""

    entries: Mapping[str, Entry]
    place: str

    def error(self, name: str, complaint: str) -> npuemu.UsageError:
        """`complaint` follows the field's name."""
        entry = self.entries.get(name, Entry(name, "", self.place))
        return npuemu.UsageError(f"{entry.place}: `{entry.name}` {complaint}")

    def switch(self, name: str) -> bool:
        text = self._text(name, "false")
        if text not in _SWITCH:
            raise self._wrong(name, "true or false")
        return _SWITCH[text]

    def choice(self, name: str, options: Collection[str]) -> str:
        *others, last = options
        listed = f"{', '.join(others)} or {last}"
        if name not in self.entries:
            raise self.error(name, f"is missing; set it to {listed}")
        for option in options:
            if option.lower() == self._text(name, ""):
                return option
        raise self._wrong(name, listed)

    def integer(self, name: str, least: int, most: int, default: int = 0) -> int:
        if _OCTAL.fullmatch(self._text(name, "")):
            raise self._wrong(name, "written without a leading zero, which would make it octal to ATC")
        number = self._number(name, default)
        if number is None or not least <= number <= most or number != int(number):
            raise self._wrong(name, f"a whole number from {least} to {most}")
        return int(number)

    def real(self, name: str, least: int, most: int, default: int = 0) -> float:
        number = self._number(name, default)
        if number is None or not least <= number <= most:
            raise self._wrong(name, f"a number from {least} to {most}")
        return number

    def _number(self, name: str, default: int) -> float | None:
        text = self._text(name, str(default))
        if _HEX.fullmatch(text):
            return float(int(text, 16))
        return float(match[1]) if (match := _NUMBER.fullmatch(text)) else None

    def _text(self, name: str, default: str) -> str:
        return self.entries[name].value.strip().lower() if name in self.entries else default

    def _wrong(self, name: str, wanted: str) -> npuemu.UsageError:
        return self.error(name, f"is {shown(self.entries[name].value)}, and must be {wanted}")
