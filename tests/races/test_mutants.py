"""Take each flag and barrier out of each operator in turn. The checks must notice, unless it was not needed."""

from collections import Counter, defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
from race_oracle import RACE_CODES, disagreement, recorded, unordered_pairs

import npuemu
from npuemu import ops
from npuemu.chips import load_chip, with_figures
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Await, Barrier, Kind, SetFlag, Signal, WaitFlag
from npuemu.ops import (
    add,
    aipp,
    bicubic_aa,
    matmul,
    matmul_leaky_relu,
    pad_edge,
    resize_bilinear,
    rms_norm,
    softmax,
    winograd,
)


def data(*shape, dtype=np.float32):
    return (np.random.default_rng(shape).random(shape) * (255 if dtype is np.uint8 else 1)).astype(dtype)


def half(*shape):
    return data(*shape, dtype=np.float16)


SMALL_UB = with_figures(load_chip("Ascend910B1"), {"ub_bytes": 16384}, "so that short rows count as long")
SMALL_950 = with_figures(load_chip("Ascend950"), {"ub_bytes": 16384}, "so that a short copy has several tiles")
NV12 = "aipp_op { aipp_mode: static input_format: YUV420SP_U8 }"
CASES = {
    "add": (add, (data(700), data(700) + 1), {"tile": 64, "cores": 2}),
    "matmul": (matmul, (half(48, 80), half(80, 16)), {"base_m": 16, "base_n": 16, "base_k": 16, "cores": 1}),
    "matmul_leaky_relu": (
        matmul_leaky_relu,
        (half(96, 32), half(32, 32), data(32)),
        {"base_m": 16, "base_n": 16, "cores": 1},
    ),
    "resize_bilinear": (
        resize_bilinear,
        (data(6, 12, 3, dtype=np.uint8), (4, 16)),
        {"tile_h": 2, "tile_w": 8, "cores": 1},
    ),
    "rms_norm": (rms_norm, (half(9, 70), half(70)), {"rows": 2, "cores": 1}),
    "rms_norm of long rows": (rms_norm, (data(2, 1500), data(1500)), {"cores": 1}, SMALL_UB),
    "softmax": (softmax, (half(9, 70),), {"rows": 2, "cores": 1}),
    "softmax of long rows": (softmax, (data(2, 1500),), {"cores": 1}, SMALL_UB),
    "bicubic_aa": (bicubic_aa, (data(1, 3, 4, 8), (2, 50)), {"slice_size": 16, "cores": 1, "buffers": 2}),
    "winograd": (winograd, (data(1, 3, 8, 8), data(4, 3, 5, 5), data(4)), {"tile_block": 1, "cores": 1}),
    "winograd as a pipeline": (
        winograd,
        (data(1, 3, 10, 6), data(4, 3, 5, 5), data(4)),
        {"schedule": "pipeline", "chunk": 1, "cores": 1},
    ),
    "direct convolution": (
        SimpleNamespace(run=winograd.direct, __name__="direct"),
        (data(1, 40, 8, 8), data(20, 40, 5, 5), data(20)),
        {"tile_h": 1, "base_n": 16, "cores": 1},
    ),
    "aipp": (aipp, (data(2, 12, 16, 3, dtype=np.uint8), NV12), {"dynamic": True, "cores": 2}, "Ascend950"),
    "bicubic_aa as a copy": (bicubic_aa, (data(1, 1, 100, 100), (100, 100)), {"cores": 1}, SMALL_950),
    **{
        f"pad_edge by {strategy}": (
            pad_edge,
            (data(5, width), ((2, 1), (3, 5))),
            {"strategy": strategy, "cap": 512, "cores": 1},
            "Ascend950",
        )
        for strategy, width in (("huge_width", 300), ("normal_width", 40), ("gather", 20))
    },
}
"""Each operator, with arguments and a tiling for which it goes round its loops several times; then any chip."""


def launched(case, drop=None, check="default"):
    operator, arguments, tiling, *chip = CASES[case]
    with npuemu.Device(*chip, check=check) as device, recorded(drop) as recording:
        try:
            operator.run(*arguments, **tiling)
        except npuemu.KernelError:
            assert drop
    (launch,) = device.launches
    return launch, recording


class Places:
    """Names each instruction by its core, its name and how many of that name came before, which a mutant keeps."""

    def __init__(self):
        self._seen = Counter()

    def next(self, core, instruction):
        self._seen[core, instruction.name] += 1
        return core, instruction.name, self._seen[core, instruction.name]


def mutations(recording):
    """The places of the barriers and set/wait pairs, by event, sites, and whether work follows on their core."""
    places, groups, before_work = Places(), defaultdict(set), set()
    place = {one: places.next(core, one) for core, instructions in recording.cores.items() for one in instructions}
    for instructions in recording.cores.values():
        sets = defaultdict(list)
        for one in instructions:
            if isinstance(one, SetFlag):
                sets[one.flag].append(one)
        last_work = max((i for i, one in enumerate(instructions) if one.kind is Kind.WORK), default=-1)
        for i, one in enumerate(instructions):
            if isinstance(one, WaitFlag):
                event, together = f"{one.flag.source.name}_{one.flag.target.name}", [sets[one.flag].pop(0), one]
            elif isinstance(one, Await):
                is_message = not one.signals[0].route.limit
                event, together = one.name, [*one.signals] if is_message else [*one.signals, one]
            elif isinstance(one, Barrier):
                event, together = one.name, [one]
            else:
                continue
            key = event, recording.site(together[0]), recording.site(one)
            groups[key].update(map(place.get, together))
            if i < last_work:
                before_work.add(key)
    return {(*key, key in before_work): dropped for key, dropped in groups.items()}


def without(dropped):
    """A library cannot go on without its messages, so those are sent at once, ahead of the work that they follow."""
    places = Places()

    def drop(core, instruction):
        if instruction.kind is Kind.WORK or places.next(core, instruction) not in dropped:
            return False
        if isinstance(instruction, Signal) and not instruction.route.limit:
            instruction.pipe = Pipe.S
            return False
        return True

    return drop


def test_every_operator_has_a_case():
    assert {f"npuemu.ops.{name}" for name in ops.__all__} <= {operator.__name__ for operator, *_ in CASES.values()}


@pytest.mark.parametrize("case", CASES)
def test_an_operator_is_clean_and_ordered(case):
    launch, recording = launched(case, check="strict")
    assert [finding for finding in launch.findings if not (launch.chip.simt and finding.code == "portability")] == []
    assert unordered_pairs(recording) == []


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=pytest.mark.slow if case in ("winograd", "bicubic_aa") else ()) for case in CASES]
)
def test_a_mutant_is_reported_unless_it_is_still_ordered(case):
    """The waits that end a kernel have nothing left to order, so they do not count towards the share."""
    original, outcomes = launched(case)[1], []
    for (event, first, second, holds_up_work), dropped in mutations(original).items():
        launch, recording = launched(case, without(dropped))
        mutant = f"without {event} from {first} to {second}"
        if launch.stopped:
            assert "deadlock" in {finding.code for finding in launch.findings}, mutant
        else:
            assert disagreement(launch, recording, unordered_pairs(recording)) is None, mutant
        if holds_up_work:
            outcomes.append(launch.stopped or any(finding.code in RACE_CODES for finding in launch.findings))
    # The Matmul's messages double its own flags between products, and bicubic_aa makes many small ones.
    assert sum(outcomes) > len(outcomes) / (3 if case == "bicubic_aa" else 2)
