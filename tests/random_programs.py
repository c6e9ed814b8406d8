"""Seeded random programs, and their mending a few races at a time.

A program is one list of lines, which all its cores go through in a loop, each running those that are its own. Every
wait comes after its set in that list, or else nothing between the two can hold up the set, so no program hangs.
"""

import linecache
import random
from collections import Counter
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

from race_oracle import recorded
from random_work import RandomWork, arguments, tensors

import npuemu
from npuemu import asc
from npuemu.asc.program import running
from npuemu.asc.runtime.config import KernelType
from npuemu.isa.hardware import PIPES, CoreKind
from npuemu.isa.instruction import CoreKey

_FLAG_IDS, _CROSS_CORE_IDS = 6, 11
_LAUNCHES = {  # cube and vector cores in a block, and the numbers of blocks
    KernelType.MIX_AIV_1_0: (0, 1, (1, 1, 1, 2, 3, 4)),
    KernelType.MIX_AIC_1_0: (1, 0, (1, 1, 1, 2, 3)),
    KernelType.MIX_AIC_1_1: (1, 1, (1, 2)),
    KernelType.MIX_AIC_1_2: (1, 2, (1,)),
}
_PIPES = {kind: [pipe.name for pipe in pipes] for kind, pipes in PIPES.items()}
_EVENTS = {
    kind: [(a, b) for a in pipes for b in pipes if a != b and f"{a}_{b}" in asc.HardEvent.__members__]
    for kind, pipes in _PIPES.items()
}

_FIRST_LINE = 4
_HEAD = """def scripted(x, x_on, x16, x32, other, passes: asc.ConstExpr[int]):
    line = begin(x=x, x_on=x_on, x16=x16, x32=x32, other=other)
    for i in asc.static_range(passes):
"""
_scope = {"asc": asc, "__name__": __name__}


@cache
def _kernel(length):
    """A kernel with a line for each line of a program. Programs share it, which spares compiling each."""
    file, source = f"<{length} random lines>", _HEAD + "".join(f"        line({n}, i)\n" for n in range(length))
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), _scope)
    return asc.jit(_scope["scripted"])


class Line(NamedTuple):
    cores: tuple
    text: str
    pipe: str | None = None
    """The pipe of a line that touches memory."""
    follows_closely: bool = False
    """Whether a wait is still ahead of its set here, so that nothing may be put before this line."""


class NoRoom(Exception):
    """There is no id, or no place, for more synchronisation."""


@cache
def _compiled(text):
    return compile(text, "<line>", "exec")


class RandomProgram:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.kernel_type = rng.choice([*_LAUNCHES, KernelType.MIX_AIV_1_0])
        cubes, vectors, blocks = _LAUNCHES[self.kernel_type]
        self.blocks, self.passes, self.auto_sync = rng.choice(blocks), rng.choice([1, 1, 2, 3]), rng.random() < 0.5
        self.cores = [
            CoreKey(kind, block, sub)
            for block in range(self.blocks)
            for kind, count in ((CoreKind.CUBE, cubes), (CoreKind.VECTOR, vectors))
            for sub in range(count)
        ]
        self._work, self._ids, self.lines = RandomWork(rng), Counter(), []
        for _ in range(rng.randint(3, 10)):
            core = rng.choice(self.cores)
            if rng.random() < 0.1:
                self._try(self._early_wait, core)
            else:
                pipe, text = self._work.line(core.kind)
                self.lines.append(Line(self._alike(core) if rng.random() < 0.15 else (core,), text, pipe))
        for _ in range(rng.randint(0, 5)):
            a, b = rng.choice(self.cores), rng.choice(self.cores)
            self._try(self._join, a, rng.choice(_PIPES[a.kind]), b, rng.choice(_PIPES[b.kind]), -1, len(self.lines))

    def __str__(self):
        head = f"{self.kernel_type.name}[{self.blocks}], auto_sync={self.auto_sync}, {self.passes} passes"
        names = [" ".join(f"{c.kind[0]}{c.block}.{c.sub_block}" for c in line.cores) for line in self.lines]
        rows = zip(names, self.lines, strict=True)
        return "\n".join([head, *(f"{n:3} {name:9} {line.text}" for n, (name, line) in enumerate(rows, _FIRST_LINE))])

    def run(self):
        """The launch, and its recording."""
        _scope["begin"], kernel = partial(self._begin), _kernel(len(self.lines) // 4 * 4 + 4)
        options = {"kernel_type": self.kernel_type, "auto_sync": self.auto_sync}
        with npuemu.Device() as device, recorded() as recording:
            try:
                kernel[self.blocks](**arguments(), passes=self.passes, **options)
            except npuemu.KernelError as error:
                assert not error.launch.stopped, f"{error}\n{self}"
        return device.launches[0], recording

    def mend(self, recording, pairs):
        """Mend half of the pairs of lines that race."""
        races = sorted(
            {tuple(sorted((recording.site(side.work).line - _FIRST_LINE, side.core) for side in p[:2])) for p in pairs}
        )
        before = self._working()
        for (i, a), (j, b) in self.rng.sample(races, -(-len(races) // 2)):
            moved = dict(zip(before, self._working(), strict=True))
            self._mend(moved[i], a, moved[j], b)

    def _working(self):
        return [at for at, line in enumerate(self.lines) if line.pipe]

    def _mend(self, i, a, j, b):
        """Order line `i` of core `a` and line `j` of core `b`; or, where that cannot be done, delete one."""
        first, second = self.lines[i].pipe, self.lines[j].pipe
        if i == j and a != b:
            done = False
        elif i == j or (self.passes > 1 and self.rng.random() < 0.5):
            done = self._try(self._join_passes, b, second, a, first, j, i)
        else:
            done = self._try(self._join, a, first, b, second, i, j)
        if not done:
            self.lines[j] = self.lines[j]._replace(cores=tuple(core for core in self.lines[j].cores if core != b))

    def _begin(self, **pointers):
        core = running.get().core.key
        names = {"asc": asc, "block": core.block, "last": self.passes - 1, **tensors(pointers)}
        own = {number: _compiled(line.text) for number, line in enumerate(self.lines) if core in line.cores}

        def line(number, i):
            if number in own:
                exec(own[number], names, {"i": int(i)})

        return line

    def _try(self, change, *args):
        """Make a change whole or not at all."""
        before = list(self.lines)
        try:
            change(*args)
        except NoRoom:
            self.lines = before
            return False
        return True

    def _alike(self, core, in_block=False):
        return tuple(c for c in self.cores if c.kind is core.kind and (c.block == core.block or not in_block))

    def _id(self, pool, size):
        if self._ids[pool] == size:
            raise NoRoom
        self._ids[pool] += 1
        return self._ids[pool] - 1

    def _flag(self, core, source, target):
        event = f"asc.HardEvent.{source}_{target}, {self._id((core, source, target), _FLAG_IDS)}"
        return [Line((core,), f"asc.set_flag({event})"), Line((core,), f"asc.wait_flag({event})")]

    def _signal(self, senders, receivers, mode, pipe):
        flag = self._id("cross-core", _CROSS_CORE_IDS)
        pipe = self.rng.choice(_PIPES[senders[0].kind][1:]) if pipe == "S" else pipe
        return [
            Line(senders, f"asc.cross_core_set_flag({flag}, {mode}, asc.PipeID.PIPE_{pipe})"),
            Line(receivers, f"asc.cross_core_wait_flag({flag})"),
        ]

    def _chain(self, a, source, b, target):
        """Lines which, in this order, make pipe `target` of core `b` wait for pipe `source` of core `a`."""
        rng = self.rng
        if a == b and (source == "S" or rng.random() < 0.9):
            if rng.random() < 0.08 or source == target == "S":
                return [Line((a,), "asc.pipe_barrier(asc.PipeID.PIPE_ALL)")]
            if source == target and rng.random() < 0.7:
                return [Line((a,), f"asc.pipe_barrier(asc.PipeID.PIPE_{source})")]
            path = [source]
            while len(path) == 1 or path[-1] != target:
                onward = [to for start, to in _EVENTS[a.kind] if start == path[-1]]
                path.append(target if target in onward and rng.random() < 0.8 else rng.choice(onward))
            return [line for hop in pairwise(path) for line in self._flag(a, *hop)]
        if a.kind is not b.kind:
            across = self._signal(self._alike(CoreKey(a.kind, b.block), True), self._alike(b, True), 2, source)
            return across if a.block == b.block else self._signal(self._alike(a), self._alike(a), 0, source) + across
        in_block = a.block == b.block and self.kernel_type is KernelType.MIX_AIC_1_2 and a.kind is CoreKind.VECTOR
        return self._signal(self._alike(a, in_block), self._alike(a, in_block), int(in_block), source)

    def _join(self, a, source, b, target, after, before):
        self._scatter(self._chain(a, source, b, target), after, before)

    def _join_passes(self, a, source, b, target, after, before):
        """Make line `before` wait for line `after` of the previous pass."""
        chain = self._chain(a, source, b, target)
        cut = self.rng.randint(0, len(chain))
        self._scatter([c._replace(text=f"if i < last: {c.text}") for c in chain[:cut]], after, len(self.lines))
        self._scatter([c._replace(text=f"if i > 0: {c.text}") for c in chain[cut:]], -1, before)

    def _scatter(self, chain, after, before):
        places = [
            at for at in range(after + 1, before + 1) if not self.lines[at:] or not self.lines[at].follows_closely
        ]
        if not places:
            raise NoRoom
        for at, line in reversed(list(zip(sorted(self.rng.choices(places, k=len(chain))), chain, strict=True))):
            self.lines.insert(at, line)

    def _early_wait(self, core):
        """A wait, then work and flags that do not make its source or the scalar unit wait for it, then its set."""
        rng, events = self.rng, [event for event in _EVENTS[core.kind] if event[1] != "S"]
        source, target = rng.choice(events)
        the_set, wait = self._flag(core, source, target)
        between = []
        for _ in range(rng.randint(1, 4)):
            pipe, text = self._work.line(core.kind)
            if pipe != "S":
                between.append(Line((core,), text, pipe))
            if rng.random() < 0.4:
                between += self._flag(core, *rng.choice([event for event in events if event[1] != source]))
        self.lines += [wait, *(line._replace(follows_closely=True) for line in [*between, the_set])]
