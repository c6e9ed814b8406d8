"""Runs a few calls on one core whose memories are full of noise, and compares every byte with a model's."""

from queue import SimpleQueue

import numpy as np
import pytest

import npuemu
from npuemu import asc
from npuemu.asc.program import running
from npuemu.asc.runtime.config import KernelType
from npuemu.isa.hardware import Space

SIZE = 1 << 16
POSITIONS = {
    "UB": (asc.TPosition.VECCALC, Space.UB),
    "L1": (asc.TPosition.A1, Space.L1),
    "L0A": (asc.TPosition.A2, Space.L0A),
    "L0B": (asc.TPosition.B2, Space.L0B),
    "L0C": (asc.TPosition.CO1, Space.L0C),
    "BT": (asc.TPosition.C2, Space.BIAS_TABLE),
}
_NOISE = np.random.default_rng(0).integers(0, 256, 8 * SIZE, np.uint8)
_BODIES = SimpleQueue()
"""Bodies reach the kernel this way, since each new ConstExpr would have the kernel surveyed again."""


@asc.jit(kernel_type=KernelType.AIV_ONLY)
def _on_vector_core(gm):
    _BODIES.get_nowait()(gm)


@asc.jit(kernel_type=KernelType.AIC_ONLY)
def _on_cube_core(gm):
    _BODIES.get_nowait()(gm)


class Bench:
    """A test edits `before`, writes what should change into `after`, and hands its calls to `check`."""

    def __init__(self, cube=True, gm=asc.uint8, chip="Ascend910B1"):
        self.chip = chip
        self.kernel = _on_cube_core if cube else _on_vector_core
        self.gm_type = gm
        names = ["GM", "L1", "L0A", "L0B", "L0C", "BT"] if cube else ["GM", "UB"]
        self.bytes = {name: _NOISE[i * SIZE :][: 1024 if name == "BT" else SIZE].copy() for i, name in enumerate(names)}
        self.wanted = None

    def before(self, name, dtype=asc.uint8, address=0):
        return self.bytes[name][address:].view(dtype.numpy)

    def after(self, name, dtype=asc.uint8, address=0):
        self.wanted = self.wanted or {key: data.copy() for key, data in self.bytes.items()}
        return self.wanted[name][address:].view(dtype.numpy)

    def run(self, body, timing_only=False):
        """`body(at)` makes its tensors with `at(memory, dtype, address)`. Sets `result` and returns the launch."""
        result = self.result = {"GM": self.bytes["GM"].copy()}

        def prepared(pointer):
            for name in self.bytes.keys() - {"GM"}:
                result[name] = running.get().core.memories[POSITIONS[name][1]].bytes[: self.bytes[name].size]
                result[name][:] = self.bytes[name]

            def at(name, dtype=self.gm_type, address=0):
                if name != "GM":
                    return asc.LocalTensor(dtype, POSITIONS[name][0], address, 0)
                assert dtype is self.gm_type
                tensor = asc.GlobalTensor()
                tensor.set_global_buffer(pointer + address // dtype.size)
                return tensor

            body(at)

        with npuemu.Device(self.chip, timing_only=timing_only):
            _BODIES.put(prepared)
            return self.kernel[1](result["GM"].view(self.gm_type.numpy))

    def check(self, body):
        """Every byte of every memory is as the model says, and a timing-only run takes the same cycles."""
        cycles = self.run(body, timing_only=True).cycles
        launch = self.run(body)
        for name, data in self.result.items():
            wrong = np.flatnonzero(data != self.after(name))
            assert not wrong.size, f"{wrong.size} bytes of {name} differ, from byte {wrong[0]}"
        assert launch.cycles == cycles
        return launch

    def fault(self, body):
        with pytest.raises(npuemu.KernelError) as raised:
            self.run(body)
        return raised.value.launch.findings[0]


def codes(launch):
    """The codes of the findings, but for those that come of the bench reaching into memories behind the kernel."""
    return [f.code for f in launch.findings if f.severity != "note" and "writ" not in f.code and "init" not in f.code]


def nibble(data, index):
    return int(data[index // 2]) >> index % 2 * 4 & 15


def set_nibble(data, index, value):
    shift = index % 2 * 4
    data[index // 2] = int(data[index // 2]) & ~(15 << shift) & 255 | (value & 15) << shift


class Patterns:
    """Bytes as the bit patterns of elements of any width, int4 included."""

    def __init__(self, data, dtype):
        self.is_packed = dtype.bitwidth == 4
        self.data = data if self.is_packed else data.view(f"u{dtype.size}")

    def __getitem__(self, index):
        return nibble(self.data, index) if self.is_packed else int(self.data[index])

    def __setitem__(self, index, value):
        if self.is_packed:
            set_nibble(self.data, index, value)
        else:
            self.data[index] = value


def zz(m, k, columns, k0):
    return (m // 16 * -(-columns // k0) + k // k0) * 16 * k0 + m % 16 * k0 + k % k0


def zn(k, n, columns, k0):
    return (k // k0 * -(-columns // 16) + n // 16) * 16 * k0 + n % 16 * k0 + k % k0


def nz(m, n, rows):
    return n // 16 * rows * 16 + m * 16 + n % 16
