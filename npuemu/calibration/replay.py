"""Recording a script's launches, and timing them again on other chips without the script."""

import copy
import hashlib
import weakref
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal

from npuemu.chips import Chip
from npuemu.engine.device import Device, launching_through
from npuemu.engine.launch import Launch
from npuemu.engine.simulation import Kernel

DURATION = "duration"
Times = dict[str, float]
"""Microseconds of the whole launch, under `DURATION`, and of each pipe, under the profiler's name for it."""


class _StandIn:
    """Takes the place of an array or a device, so that a recording keeps neither alive."""


@dataclass(frozen=True, eq=False)
class Recorded:
    """One launch. `twin` is the number of the first one that ran the same instructions at the same times."""

    kernel: Kernel
    twin: int
    chip: Chip
    device: _StandIn
    l2: Literal["cold", "keep"]
    max_steps: int
    times: Times
    instructions: frozenset[str]


@dataclass
class Recording:
    """Launches by number, from 0. Twins share one copy of their arrays, so a timing loop costs no more memory."""

    launches: list[Recorded] = field(default_factory=list)
    _twins: dict[Hashable, int] = field(default_factory=dict)
    _stand_ins: dict[int, tuple[weakref.ref[Any], _StandIn]] = field(default_factory=dict)

    @contextmanager
    def capturing(self) -> Iterator[None]:
        """Record every launch that succeeds within the block."""

        def run_and_record(device: Device, kernel: Kernel) -> Launch:
            inputs = {name: a.data if device.timing_only else a.data.copy() for name, a in kernel.arrays.items()}
            launch = device._launch(kernel)
            self._add(device, kernel, inputs, launch)
            return launch

        with launching_through(run_and_record):
            yield

    def replay(self, numbers: Collection[int], chip: Chip) -> dict[int, Times]:
        """Time these launches on `chip`, each after any that left it something in L2."""
        last = {self.launches[number].device: number for number in sorted(numbers)}
        devices: dict[_StandIn, Device] = {}
        times = {}
        for number, recorded in enumerate(self.launches):
            if number in numbers or (recorded.l2 == "keep" and number < last.get(recorded.device, 0)):
                if recorded.device not in devices:
                    devices[recorded.device] = Device(chip, True, "off", recorded.l2, max_steps=recorded.max_steps)
                device = devices[recorded.device]
                device._gm.unknown.discard(0, 2**62)  # the recorded arrays hold what earlier launches computed
                times[number] = _times(device._launch(recorded.kernel))
                device.launches.clear()
        return times

    def _add(self, device: Device, kernel: Kernel, inputs: dict[str, Any], launch: Launch) -> None:
        rows, names = launch.trace.rows, frozenset(launch.trace.names)
        digest = hashlib.blake2b(rows["end"].tobytes() + rows["nbytes"].tobytes()).digest()
        sizes = tuple((name, len(data)) for name, data in inputs.items())
        twin = self._twins.setdefault((kernel.name, kernel.blocks, sizes, names, digest), len(self.launches))
        first = self.launches[twin].kernel if twin < len(self.launches) else None
        kept = copy.copy(first or kernel)
        kept.arrays = {
            name: array._replace(
                data=first.arrays[name].data if first else inputs[name], owner=self._stand_in(array.owner)
            )
            for name, array in kernel.arrays.items()
        }
        self.launches.append(
            Recorded(
                kept, twin, launch.chip, self._stand_in(device), device.l2, device.max_steps, _times(launch), names
            )
        )

    def _stand_in(self, thing: object) -> _StandIn:
        if id(thing) not in self._stand_ins or self._stand_ins[id(thing)][0]() is not thing:
            self._stand_ins[id(thing)] = weakref.ref(thing), _StandIn()
        return self._stand_ins[id(thing)][1]


def _times(launch: Launch) -> Times:
    return {DURATION: launch.duration_us} | {pipe: use.time_us for pipe, use in launch.pipes.items()}
