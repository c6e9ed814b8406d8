"""Accesses to GM that are put by, in case a later one races with them.

An instruction and all that it holds take about 2.5 KiB. Here a copy is packed into 150 bytes, and those go to a
temporary file once they are many, so that a long launch needs no more memory than a short one. Where the file cannot
be made or cannot grow, they stay in memory.
"""

from collections.abc import Iterator
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, TypeAlias

import msgspec

from npuemu.checks.order import Clock, Order
from npuemu.isa.dtypes import DataType
from npuemu.isa.hardware import Pipe
from npuemu.isa.instruction import Instruction
from npuemu.isa.memory import Memory, Tensor
from npuemu.isa.span import Dims, Span

Entry: TypeAlias = tuple[Order, Instruction, Clock, Span, bool]
"""The arguments of an `Access`."""
_Origin: TypeAlias = tuple[Order, Pipe, Memory, DataType]
_Packed: TypeAlias = tuple[int, str, int, tuple[int, ...], tuple[int, ...], float, Clock, int, int, Dims, bool]
_Batch: TypeAlias = bytes | range
"""Packed entries, or their place in the file."""

BATCH = 128
"""A ledger packs its entries this many at a time."""
_IN_MEMORY = 1 << 20
_encode = msgspec.msgpack.Encoder(enc_hook=lambda number: number.item()).encode
_decode = msgspec.msgpack.Decoder(list[_Packed | int]).decode


class _Past(Instruction):
    """What the checks need of a copy or a scalar load that is over."""

    landed = True


class Archive:
    """The packed entries of all a launch's ledgers. Unless `effects_land`, no instruction is ever `landed`."""

    def __init__(self, effects_land: bool) -> None:
        self._effects_land = effects_land
        self._file: IO[bytes] | None = None
        self._held = self._filed = 0
        self._origins: dict[_Origin, int] = {}
        self._whole: list[Entry] = []
        """Entries that cannot be packed, since a report would ask their instructions for more."""

    def is_over(self, work: Instruction) -> bool:
        """Whether nobody can still need to be told when its effect lands."""
        return work.landed or not self._effects_land

    def pack(self, entries: list[Entry]) -> _Batch:
        packed: list[_Packed | int] = []
        origins = self._origins
        for order, work, clock, span, writes in entries:
            if span is not work.gm:
                packed.append(len(self._whole))
                self._whole.append((order, work, clock, span, writes))
                continue
            origin = origins.setdefault((order, work.pipe, span.memory, span.tensor.dtype), len(origins))
            when = origin, work.name, work.site, work.calls, work.passes, work.issued, clock
            packed.append(when + (span.start, span.length, span.dims, writes))  # noqa: RUF005 (quicker)
        return self._put(_encode(packed))

    def _put(self, data: bytes) -> _Batch:
        if self._held >= _IN_MEMORY:
            with suppress(OSError):
                self._file = self._file or TemporaryFile(buffering=0)  # noqa: SIM115 (see `close`)
                start = self._file.seek(self._filed)
                if self._file.write(data) == len(data):
                    self._filed += len(data)
                    return range(start, self._filed)
        self._held += len(data)
        return data

    def _get(self, batch: _Batch) -> bytes:
        if isinstance(batch, bytes):
            return batch
        assert self._file is not None
        self._file.seek(batch.start)
        return self._file.read(len(batch))

    def unpack(self, batches: list[_Batch]) -> Iterator[Entry]:
        origins = list(self._origins) if batches else []
        for batch in batches:
            for entry in _decode(self._get(batch)):
                if isinstance(entry, int):
                    yield self._whole[entry]
                    continue
                work = _Past()
                origin, work.name, work.site, work.calls, work.passes, work.issued, clock = entry[:7]
                first, length, dims, writes = entry[7:]
                order, work.pipe, memory, dtype = origins[origin]
                work.gm = span = Span(Tensor(memory, first, dtype, memory.size), length, dims)
                work.reads, work.writes = ((), (span,)) if writes else ((span,), ())
                yield order, work, clock, span, writes

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._whole.clear()


class Ledger:
    """The accesses to one array, in order."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._batches: list[_Batch] = []
        self._recent: list[Entry] = []

    def add(self, entry: Entry) -> None:
        recent = self._recent
        recent.append(entry)
        if not len(recent) % BATCH:
            is_over = self._archive.is_over
            over = next((i for i, old in enumerate(recent) if old[4] and not is_over(old[1])), len(recent))
            if over:
                self._batches.append(self._archive.pack(recent[:over]))
                del recent[:over]

    def __iter__(self) -> Iterator[Entry]:
        yield from self._archive.unpack(self._batches)
        yield from self._recent
