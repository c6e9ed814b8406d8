"""A built program: its kernels, the lines of its code, and its cores."""

import threading
from collections.abc import Sequence
from typing import Self

from npuemu.cpp.build import executable
from npuemu.cpp.lines import CppSite, refresh, site_of
from npuemu.cpp.processes import CoreProcess, Identity, Processes
from npuemu.cpp.rewrite import Global, Unit


class Binary:
    def __init__(self, units: Sequence[Unit]) -> None:
        self.units = units
        self.path = executable(units)
        self.globals: dict[str, tuple[Unit, Global]] = {
            function.key: (unit, function) for unit in units for function in unit.globals
        }
        self._users_files = {file for unit in units for file in unit.files}
        for file in self._users_files:
            refresh(file)
        self._places: dict[int, tuple[str, int]] = {}
        self._stacks: dict[tuple[bytes, str], tuple[CppSite, ...]] = {}
        self._on_line: dict[tuple[str, int, str], dict[int, int]] = {}
        self._running: Processes | None = None
        self._turn = threading.Lock()

    def ready(self) -> Self:
        """Start now what the first launch would have to wait for."""
        with self._turn:
            self._processes().places([0x400000])  # addr2line reads the program at its first question
        return self

    def start_core(self, identity: Identity, entry: int, closure: bytes) -> CoreProcess:
        """Run the function at `entry` in a new process."""
        with self._turn:
            return self._processes().start_core(identity, entry, closure)

    def sites(self, stack: bytes, op: str) -> tuple[CppSite, ...]:
        """The user's calls among some return addresses, innermost first."""
        if (stack, op) not in self._stacks:
            addresses = memoryview(stack).cast("I").tolist()
            with self._turn:
                if new := [address for address in addresses if address not in self._places]:
                    self._places.update(zip(new, self._processes().places(new), strict=True))
            users = [address for address in addresses if self._places[address][0] in self._users_files]
            self._stacks[stack, op] = tuple(self._site(address, "" if i else op) for i, address in enumerate(users))
        return self._stacks[stack, op]

    def _site(self, address: int, op: str) -> CppSite:
        """Like calls on one line are taken to be reached from left to right."""
        seen = self._on_line.setdefault((*self._places[address], op), {})
        return site_of(*self._places[address], op, seen.setdefault(address, len(seen)))

    def _processes(self) -> Processes:
        if self._running is None or not self._running.is_usable():
            if not self.path.is_file():  # the cache was emptied
                self.path = executable(self.units)
            self._running = Processes(self.path)
        return self._running
