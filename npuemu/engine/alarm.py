"""A SimPy event for what happens to nearly every instruction, where a new Timeout each time would cost a tenth more."""

from collections.abc import Callable

from simpy import Environment, Event
from simpy.events import NORMAL


class Alarm(Event):
    """Calls `ring` once for each time that it is set. It may be set again before it has rung."""

    def __init__(self, env: Environment, ring: Callable[["Alarm"], None]) -> None:
        super().__init__(env)
        self._ok, self._value = True, None
        self.armed = [ring]
        """SimPy clears `callbacks` before it calls them, so `ring` must put these back."""
        self.callbacks = self.armed

    def set(self, time: float) -> None:
        env = self.env
        delay = time - env.now
        env.schedule(self, NORMAL, delay if delay > 0.0 else 0.0)
