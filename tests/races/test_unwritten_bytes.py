"""The tracker of unwritten bytes against a flag for every element, on random programs that are free of races."""

import random
import re

import numpy as np
from kernels import tensor
from race_oracle import recorded

import npuemu
from npuemu import asc
from npuemu.isa.scalar import ScalarLoad

UB, GM = 2048, 1024
"""Sizes in int16 elements."""


class Model:
    """Calls, and which elements hold something defined after them. Every call moves or computes whole int16."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.written = {"ub": np.zeros(UB, bool), "x": np.ones(GM, bool), "scratch": np.zeros(GM, bool)}
        self.calls = []
        forms = [self.load, self.load, self.save, self.padded_load, self.move, self.add, self.masked, self.fill]
        for _ in range(rng.randint(3, 14)):
            rng.choice(forms)()

    def _bursts(self, target, source, targets, sources):
        r = self.rng.randint
        count, length, source_gap, target_gap = r(1, 4), r(1, 4), r(0, 2), r(0, 2)
        to, of = self.rng.choice(targets), self.rng.choice(sources)
        params = f"asc.DataCopyParams({count}, {length}, {source_gap}, {target_gap})"
        self.calls.append(f"asc.data_copy({target}[{to}:], {source}[{of}:], {params})")
        for burst in range(count):
            for i in range(16 * length):
                value = self.written[source][of + 16 * burst * (length + source_gap) + i]
                self.written[target][to + 16 * burst * (length + target_gap) + i] = value

    def _halves(self):
        """Where a destination and a source may start, so that they do not overlap."""
        return self.rng.sample([range(0, 128, 16), range(UB // 2, UB // 2 + 128, 16)], 2)

    def load(self):
        self._bursts("ub", self.rng.choice(["x", "x", "scratch"]), self._halves()[0], range(64))

    def save(self):
        self._bursts("scratch", "ub", range(64), self._halves()[0])

    def move(self):
        self._bursts("ub", "ub", *self._halves())

    def padded_load(self):
        """Each burst is filled out to whole blocks with elements that are not data."""
        r, ub = self.rng.randint, self.written["ub"]
        count, length, to, of = r(1, 3), r(1, 40), self.rng.choice(self._halves()[0]), r(0, 63)
        source = self.rng.choice(["x", "scratch"])
        params = f"asc.DataCopyExtParams({count}, {2 * length}, 0, 0), asc.DataCopyPadExtParams(asc.int16)"
        self.calls.append(f"asc.data_copy_pad(ub[{to}:], {source}[{of}:], {params})")
        padded = -(-length // 16) * 16
        for burst in range(count):
            for i in range(padded):
                ub[to + burst * padded + i] = i < length and self.written[source][of + burst * length + i]

    def add(self):
        targets, sources = self._halves()
        to, count, ub = self.rng.choice(targets), self.rng.randint(1, 200), self.written["ub"]
        a, b = self.rng.choice(sources), self.rng.choice([to, *sources])
        self.calls.append(f"asc.add(ub[{to}:], ub[{a}:], ub[{b}:], {count})")
        ub[to : to + count] = ub[a : a + count] & ub[b : b + count]

    def _lanes(self):
        mask = self.rng.choice([self.rng.getrandbits(128) | 1, (1 << self.rng.randint(1, 128)) - 1])
        return [mask % 2**64, mask >> 64], [lane for lane in range(128) if mask >> lane & 1]

    def masked(self):
        (to, of), (mask, lanes), ub = map(self.rng.choice, self._halves()), self._lanes(), self.written["ub"]
        repeats, to_step, of_step = self.rng.randint(1, 2), self.rng.randint(1, 2), self.rng.randint(0, 2)
        params = f"asc.UnaryRepeatParams({to_step}, {of_step}, 16, 3)"
        self.calls.append(f"asc.adds(ub[{to}:], ub[{of}:], 3, {mask}, {repeats}, {params})")
        for repeat in range(repeats):
            for block, i in (divmod(lane, 16) for lane in lanes):
                ub[to + 16 * (16 * repeat + block * to_step) + i] = ub[of + 16 * (3 * repeat + block * of_step) + i]

    def fill(self):
        to, (mask, lanes) = self.rng.choice(self._halves()[0]), self._lanes()
        self.calls.append(f"asc.duplicate(ub[{to}:], -1, {mask}, 1, 1, 8)")
        self.written["ub"][[to + lane for lane in lanes]] = True

    def probes(self):
        """The elements of UB on both sides of each change between written and unwritten, and a few others."""
        ub = self.written["ub"]
        edges = np.flatnonzero(ub[1:] != ub[:-1]).tolist()
        return sorted({*edges, *(edge + 1 for edge in edges), *self.rng.sample(range(UB), 10)})


class Script:
    calls = ()

    def __call__(self, **tensors):
        for call in self.calls:
            exec(call, {"asc": asc, **tensors})
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)


script = Script()


@asc.jit
def scripted(x, scratch, out):
    ub = asc.LocalTensor(asc.int16, asc.TPosition.VECCALC, 0, UB)
    script(ub=ub, x=tensor(x), scratch=tensor(scratch), out=tensor(out))


def test_the_tracker_knows_which_elements_are_unwritten():
    outcomes = [agrees(seed) for seed in range(60)]
    assert 0.2 < np.mean(outcomes) < 0.8


def agrees(seed):
    """Compare one program with the model, and say whether its output has unwritten elements."""
    model = Model(seed)
    written, probes = model.written["ub"], model.probes()
    start = model.rng.choice([at for at in range(0, UB, 16) if written[at]] or [0])
    count = model.rng.randint(1, 48)
    store = f"asc.data_copy_pad(out, ub[{start}:], asc.DataCopyExtParams(1, {2 * count}, 0, 0))"
    script.calls = [*model.calls, store, "; ".join(f"ub.get_value({at})" for at in probes)]
    x = np.random.default_rng(seed).integers(-3, 3, GM, np.int16)
    with npuemu.Device(), recorded() as recording:
        launch = scripted[1](x, npuemu.workspace(2 * GM).view(np.int16), np.zeros(64, np.int16))

    story = f"seed {seed}:\n" + "\n".join(script.calls[:-1])
    (instructions,) = recording.cores.values()
    loads = [one for one in instructions if isinstance(one, ScalarLoad)]
    assert [at for at, load in zip(probes, loads, strict=True) if bool(load.origin) == written[at]] == [], story
    missing = np.flatnonzero(~written[start : start + count]).tolist()
    messages = [finding.message for finding in launch.findings if finding.code == "unwritten"]
    named = [re.search(r"the output, at elements? (\d+)(?:-(\d+))?", message) for message in messages]
    wanted = [(missing[0], missing[-1])] if missing else []
    assert [(int(match[1]), int(match[2] or match[1])) for match in named] == wanted, story
    return bool(missing)
