"""A bounded store of results, for lookups so frequent that a call through `lru_cache` would show."""

from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")
_MOST = 4096


class Memo(dict[K, V]):
    """A dict that starts afresh when it is full."""

    def keep(self, key: K, value: V) -> V:
        if len(self) >= _MOST:
            self.clear()
        self[key] = value
        return value
