"""Random calls that touch memory, as lines of a kernel. In a line, `i` is the loop's pass and `block` the block."""

import numpy as np

from npuemu import asc

GM_BYTES = 1 << 14
_LOCAL = {
    "ub": (asc.int16, asc.TPosition.VECCALC),
    "ub32": (asc.int32, asc.TPosition.VECCALC),
    "offsets": (asc.uint32, asc.TPosition.VECCALC),
    "l1": (asc.float16, asc.TPosition.A1),
    "l1_32": (asc.float32, asc.TPosition.C1),
    "l0a": (asc.float16, asc.TPosition.A2),
    "l0b": (asc.float16, asc.TPosition.B2),
    "l0c": (asc.float32, asc.TPosition.CO1),
    "bias": (asc.float32, asc.TPosition.C2),
}


def arguments():
    """`x`, a view that starts within it, two views of it as other types, and an array of its own."""
    x, other = (np.random.default_rng(seed).random(GM_BYTES // 2).astype(np.float16).view(np.int16) for seed in (0, 1))
    return {"x": x, "x_on": x[37:], "x16": x.view(np.float16), "x32": x.view(np.float32)[8:], "other": other}


def tensors(pointers):
    """The names that the lines use. Each local tensor is all of its memory."""
    named = {name: asc.LocalTensor(dtype, position, 0, 0) for name, (dtype, position) in _LOCAL.items()}
    for name, pointer in pointers.items():
        named[name] = asc.GlobalTensor()
        named[name].set_global_buffer(pointer)
    return named


class RandomWork:
    """Each method gives a pipe and a line. The smaller `spread`, the more often two lines meet."""

    def __init__(self, rng):
        self.rng = rng
        self.spread = rng.choice([1, 2, 4, 8])
        self.atomics = rng.choice([0, 0.2, 0.9])
        vector = [self.load, self.store, self.store, self.padded_load, self.padded_store, self.scalar]
        vector += [self.by_count, self.masked, self.fill, self.within_ub, self.gather]
        cube = [self.to_l1, self.to_nz, self.to_l0, self.to_l0, self.constant, self.mmad, self.mmad, self.to_bias]
        cube += [self.fixpipe, self.fixpipe, self.from_l1, self.scalar_in_gm]
        self._forms = {"vector": rng.sample(vector, rng.randint(3, 10)), "cube": rng.sample(cube, rng.randint(3, 12))}

    def line(self, kind):
        return self.rng.choice(self._forms[kind])()

    def _at(self, name, unit, places, steps=("", "", "i % 2", "i")):
        offset, step = self.rng.randrange(places * self.spread) * unit, self.rng.choice(steps)
        return f"{name}[{offset}" + (f" + {step} * {self.rng.randint(1, places) * unit}:]" if step else ":]")

    def _ub(self):
        return self._at("ub", 16, 6)

    def _gm(self, name=None):
        name = name or self.rng.choice(["x", "x", "x_on", "other"])
        return self._at(name, *self.rng.choice([(16, 8), (1, 128)]), ("", "", "i", "block"))

    def _bursts(self):
        r = self.rng.randint
        return self.rng.choice([f"{16 * r(1, 6)}", f"asc.DataCopyParams({r(1, 5)}, {r(1, 2)}, {r(0, 3)}, {r(0, 3)})"])

    def _atomically(self, line, dtype):
        if self.rng.random() >= self.atomics:
            return line
        operation = self.rng.choice(["add", "add", "add", "max"])
        return f"asc.set_atomic_{operation}(asc.{dtype}); {line}; asc.set_atomic_none()"

    def _mask(self):
        rng = self.rng
        alternate = rng.choice([0x5555555555555555, 0x3333333333333333, 0x00FF00FF00FF00FF]) << rng.randrange(2)
        return rng.choice([rng.randint(1, 128), [alternate, alternate], [rng.getrandbits(64) | 1, rng.getrandbits(8)]])

    def load(self):
        return "MTE2", f"asc.data_copy({self._ub()}, {self._gm()}, {self._bursts()})"

    def store(self):
        return "MTE3", self._atomically(f"asc.data_copy({self._gm()}, {self._ub()}, {self._bursts()})", "int16")

    def within_ub(self):
        return "V", f"asc.data_copy({self._ub()}, {self._ub()}, {self._bursts()})"

    def padded_load(self):
        r = self.rng.randint
        params = f"asc.DataCopyExtParams({r(1, 6)}, {2 * r(1, 20)}, {2 * r(0, 30)}, {r(0, 2)})"
        return "MTE2", f"asc.data_copy_pad({self._ub()}, {self._gm()}, {params}, asc.DataCopyPadExtParams(asc.int16))"

    def padded_store(self):
        r = self.rng.randint
        length = 2 * r(1, 8)
        gap = self.rng.choice([32 - length, 64 - length, 2 * r(0, 30)])
        params = f"asc.DataCopyExtParams({r(1, 12)}, {length}, {r(0, 1)}, {gap})"
        return "MTE3", self._atomically(f"asc.data_copy_pad({self._gm()}, {self._ub()}, {params})", "int16")

    def scalar(self):
        return self._scalar(self.rng.choice([self._ub(), self._ub(), self._gm()]))

    def scalar_in_gm(self):
        return self._scalar(self._gm())

    def _scalar(self, tensor):
        index = self.rng.randrange(4)
        return "S", tensor + self.rng.choice([f".get_value({index})", f".set_value({index}, {self.rng.randrange(2)})"])

    def by_count(self):
        count = self.rng.randint(1, 150)
        if self.rng.random() < 0.3:
            return "V", f"asc.adds({self._at('ub32', 8, 6)}, {self._at('ub32', 8, 6)}, 3, {count // 2 + 1})"
        return "V", f"asc.add({self._ub()}, {self._ub()}, {self._ub()}, {count})"

    def masked(self):
        r = self.rng.randint
        params = f"asc.UnaryRepeatParams({r(1, 2)}, {r(0, 2)}, {r(0, 16)}, {r(0, 16)})"
        return "V", f"asc.adds({self._ub()}, {self._ub()}, 1, {self._mask()}, {r(1, 2)}, {params})"

    def fill(self):
        r = self.rng.randint
        return "V", f"asc.duplicate({self._ub()}, {r(0, 1)}, {self._mask()}, {r(1, 2)}, {r(1, 2)}, {r(1, 16)})"

    def gather(self):
        """Its offsets lie beyond all else, behind barriers."""
        rng, barrier = self.rng, "asc.pipe_barrier(asc.PipeID.PIPE_V)"
        offset = f"{32 * rng.randrange(6 * self.spread)} + {rng.choice([0, 2, 64])} * i"
        fill = f"{barrier}; asc.duplicate(ub32[20000:], {offset}, 16); {barrier}"
        return "V", f"{fill}; asc.gather(ub[30000:], ub[{rng.choice([0, 0, 16])}:], offsets[20000:], 0, 16)"

    def _l1(self):
        return self._at("l1", *self.rng.choice([(16, 16), (256, 2)]))

    def _l0(self, name=None):
        return self._at(name or self.rng.choice(["l0a", "l0b"]), 256, 2)

    def to_l1(self):
        return "MTE2", f"asc.data_copy({self._l1()}, {self._gm('x16')}, {self._bursts()})"

    def from_l1(self):
        return "MTE3", self._atomically(f"asc.data_copy({self._gm('x16')}, {self._l1()}, {self._bursts()})", "float16")

    def to_nz(self):
        r = self.rng.randint
        rows, columns = r(1, 8), r(1, 40)
        params = f"asc.Nd2NzParams(1, {rows}, {columns}, 0, {columns + r(0, 30)}, {r(16, 20)}, {r(1, 2)}, 0)"
        return "MTE2", f"asc.data_copy({self._l1()}, {self._gm('x16')}, {params})"

    def to_l0(self):
        r = self.rng.randint
        pipe, source = self.rng.choice([("MTE1", self._l1()), ("MTE1", self._l1()), ("MTE2", self._gm("x16"))])
        return (
            pipe,
            f"asc.load_data({self._l0()}, {source}, asc.LoadData2DParams(0, {r(1, 3)}, {r(0, 2)}, 0, {r(0, 1)}))",
        )

    def to_bias(self):
        return "MTE1", f"asc.data_copy(bias[{16 * self.rng.randrange(4)}:], {self._at('l1_32', 8, 16)}, 16)"

    def constant(self):
        r = self.rng.randint
        pipe, target = self.rng.choice([("MTE2", self._l1()), ("MTE1", self._l0())])
        return pipe, f"asc.init_const_value({target}, asc.InitConstValueParams({r(1, 3)}, 1, {r(0, 2)}, {r(0, 1)}))"

    def mmad(self):
        rng = self.rng
        m, n = rng.choice([(16, 16), (7, 20), (32, 32), (48, 48), (47, 64), (32, 80), (32, 80), (64, 48)])
        row = rng.choice(["", "", f"bias[{16 * rng.randrange(4)}:], "])
        params = (
            f"asc.MmadParams({m}, {n}, {rng.choice([5, 16, 32])}, cmatrix_init_val={not row and rng.random() < 0.5})"
        )
        return "M", f"asc.mmad({self._at('l0c', 256, 3)}, {self._l0('l0a')}, {self._l0('l0b')}, {row}{params})"

    def fixpipe(self):
        r, source = self.rng.randint, self._at("l0c", 256, 3)
        if self.rng.random() < 0.3:
            params = f"asc.FixpipeParamsV220({16 * r(1, 2)}, {r(1, 16)}, 16, {r(16, 20)}, asc.QuantModes.F322F16)"
            return "FIX", f"asc.fixpipe({self._l1()}, {source}, {params}, asc.FixpipeConfig(asc.CO2Layout.NZ))"
        n = r(1, 24)
        params = f"asc.FixpipeParamsV220({n}, {r(1, 6)}, {16 * r(1, 2)}, {n + r(0, 30)})"
        return "FIX", self._atomically(f"asc.fixpipe({self._gm('x32')}, {source}, {params})", "float32")
