"""Races with accesses from long ago, which the checker has packed away, and what it keeps of a long launch."""

import errno
import gc
import io
import tempfile

import numpy as np
import pytest
from random_programs import RandomProgram

import npuemu
from npuemu import asc
from npuemu.checks import arrays, ledger
from npuemu.engine.landings import Landings
from npuemu.isa.instruction import Instruction

TILE, TILES = 16, 300
TRACES = pytest.mark.parametrize("trace", ["full", "totals"])


@asc.jit
def copy_tiles(source, target, tiles: int, rows: asc.ConstExpr[int], then: asc.ConstExpr):
    """Each core copies every other tile, as `rows` bursts `2 * tiles` tiles apart. Core 1 then calls `then`."""
    x, z = asc.GlobalTensor(), asc.GlobalTensor()
    x.set_global_buffer(source)
    z.set_global_buffer(target)
    pipe, queue = asc.TPipe(), asc.TQueBind(asc.TPosition.VECIN, asc.TPosition.VECOUT, 1)
    pipe.init_buffer(queue, 2, rows * TILE * 2)
    for i in range(tiles):
        at, tile = (2 * i + asc.get_block_idx()) * TILE, queue.alloc_tensor(asc.int16)
        asc.data_copy(tile, x[at:], asc.DataCopyParams(rows, 1, 2 * tiles - 1, 0))
        queue.enque(tile)
        tile = queue.deque(asc.int16)
        asc.data_copy(z[at:], tile, asc.DataCopyParams(rows, 1, 0, 2 * tiles - 1))
        queue.free_tensor(tile)
    if asc.get_block_idx() == 1:
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        then(x, z, asc.LocalTensor(asc.int16, asc.TPosition.VECCALC, 4096, TILE))


def run(then, trace, in_place=False, rows=1, **settings):
    x = np.arange(2 * TILES * TILE * rows).astype(np.int16)
    with npuemu.Device(trace=trace, **settings) as device:
        try:
            copy_tiles[2](x, x if in_place else np.zeros_like(x), TILES, rows, then)
        except npuemu.KernelError as error:
            assert not error.launch.stopped, error
    return [finding for finding in device.launches[0].findings if finding.severity != "note"]


def storing(to, tile, value=-1):
    def then(x, z, spare):
        asc.duplicate(spare, value, TILE)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy({"x": x, "z": z}[to][tile * TILE :], spare, TILE)

    return then


@TRACES
@pytest.mark.parametrize("timing_only", [False, True])
def test_a_store_races_with_a_load_of_long_ago(trace, timing_only):
    (race,) = run(storing("x", 14), trace, timing_only=timing_only)
    assert (race.code, "write after read" in race.message) == ("race", True)
    assert "MTE2 reads elements 224-239 of `source` (bytes 448..480), in loop pass 8" in str(race)


@TRACES
@pytest.mark.parametrize(("in_place", "rows", "tile"), [(False, 1, 14), (True, 1, 14), (False, 3, 2 * TILES + 14)])
def test_a_store_races_with_a_store_of_long_ago(trace, in_place, rows, tile):
    found = run(storing("z", tile), trace, in_place, rows)
    (race,) = (race for race in found if "write after write" in race.message)
    assert race.code == "race"
    assert "in loop pass 8" in str(race)
    assert len(found) == 1 + in_place


@TRACES
@pytest.mark.parametrize(("to", "in_place"), [("x", False), ("z", False), ("z", True)])
def test_a_core_may_overwrite_what_it_has_finished_with(trace, to, in_place):
    assert run(storing(to, 15), trace, in_place) == []


@TRACES
def test_a_scalar_store_shares_a_line_with_a_copy_of_long_ago(trace):
    (shared,) = run(lambda x, z, _: z.set_value(15 * TILE, 1), trace)
    assert shared.code == "shared-cache-line"


class SmallDisk(io.BytesIO):
    """Takes two batches, then a part of one, then nothing."""

    writes = 0

    def write(self, data):
        self.writes += 1
        if self.writes > 3:
            raise OSError(errno.ENOSPC, "No space left on device")
        return super().write(data if self.writes < 3 else data[:100])


@pytest.mark.parametrize("disk", ["roomy", "small", "missing"])
@pytest.mark.parametrize("tile", [14, 400])
def test_a_ledger_that_is_sent_to_disk_gives_the_same_finding(monkeypatch, tmp_path, disk, tile):
    (in_memory,) = run(storing("x", tile), "totals")
    monkeypatch.setattr(ledger, "_IN_MEMORY", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone" if disk == "missing" else tmp_path))
    if disk == "small":
        monkeypatch.setattr(ledger, "TemporaryFile", lambda **_: SmallDisk())
    assert [str(race) for race in run(storing("x", tile), "totals")] == [str(in_memory)]


@pytest.mark.parametrize(("in_place", "rows"), [(False, 1), (True, 1), (False, 3)])
def test_with_totals_old_instructions_are_freed(monkeypatch, in_place, rows):
    def count(*_):
        alive.append(sum(isinstance(thing, Instruction) and thing.gm is not None for thing in gc.get_objects()))

    alive = []
    monkeypatch.setattr(ledger, "BATCH", 16)
    gc.collect()
    count()
    assert run(count, "totals", in_place, rows) == []
    assert alive[1] - alive[0] < TILES // 2  # of 4 * TILES copies


def test_a_first_store_to_one_array_hides_no_race_in_its_neighbour():
    @asc.jit
    def kernel(a, b):
        x, y = asc.GlobalTensor(), asc.GlobalTensor()
        x.set_global_buffer(a)
        y.set_global_buffer(b)
        ub = asc.LocalTensor(asc.int16, asc.TPosition.VECCALC, 0, 4 * TILE)
        asc.data_copy(ub, x, TILE)
        asc.pipe_barrier(asc.PipeID.PIPE_ALL)
        asc.data_copy(y[TILE:], ub, TILE)
        asc.data_copy(ub[TILE:], y, TILE)
        asc.data_copy(x, ub, TILE)
        asc.data_copy(y, ub, TILE)

    with pytest.raises(npuemu.KernelError, match="may overwrite `y` before `data_copy` has read it"):
        kernel[1](np.ones(TILE, np.int16), np.ones(2 * TILE, np.int16))


def outcome(seed):
    launch, recording = RandomProgram(seed).run()
    works = [work for issued in recording.cores.values() for work in issued if work in recording.stored]
    stored = [data.tobytes() for work in works for data in recording.stored[work]]
    return sorted((finding.code, finding.count) for finding in launch.findings), launch.cycles, stored


def test_the_short_cuts_change_no_result(monkeypatch):
    """Against a run in which every access goes straight to the index, and every effect has an event of its own."""
    seeds, expect = range(100, 140), Landings.expect
    monkeypatch.setattr(ledger, "BATCH", 1)
    quick = list(map(outcome, seeds))
    monkeypatch.setattr(arrays._History, "_clears", lambda *_: False)
    monkeypatch.setattr(Landings, "expect", lambda self, core, work, end, _: expect(self, core, work, end, True))
    assert quick == list(map(outcome, seeds))
