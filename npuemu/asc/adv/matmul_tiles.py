"""The Matmul calls that compute one piece of C, tile by tile or all at once, and deliver it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from npuemu.asc import loops
from npuemu.asc.adv.matmul_job import Job, Matrix, Output, Task, Tile, global_view, result_group
from npuemu.asc.adv.matmul_links import DirectLink, Request
from npuemu.asc.adv.matmul_setup import MatmulSetup
from npuemu.asc.adv.matmul_staging import arrive, fetch
from npuemu.asc.arguments import field, operand, overloaded, require_types, typed, whole
from npuemu.asc.enums import CubeFormat, ScheduleType, TPosition
from npuemu.asc.flags import order
from npuemu.asc.scalars import PlainValue, Runtime
from npuemu.asc.tensors import BaseTensor, GlobalAddress, GlobalTensor, LocalTensor
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.cube import SIDE
from npuemu.isa.dtypes import int32
from npuemu.isa.hardware import BLOCK, Pipe, Space, round_up

_ATOMICS = (None, "add", "max", "min")
_IN_UB = (TPosition.VECIN, TPosition.VECOUT, TPosition.VECCALC)


class MatrixOffset(NamedTuple):
    """A tile's first element, counted from that of the piece; its place in the grid of tiles; and its size."""

    offset: Runtime
    row: Runtime
    col: Runtime
    height: Runtime
    width: Runtime


class Parked(NamedTuple):
    """A result in the kernel's workspace, which is there once `reply` has come."""

    tensor: GlobalTensor
    elements: int
    reply: int


class MatmulTiles(MatmulSetup):
    _passes: Callable[[int], Iterable[Runtime]] = loops.range
    """What counts the tiles of `iterate`."""
    _latest: tuple[Job, Tile] | None = None
    _is_looping = False
    _workspace: GlobalTensor | None = None
    _promised: deque[tuple[Job, Tile]] | None = None
    """Tiles of an asynchronous `iterate` that are computed when they are asked for."""
    _parked: deque[Parked] | None = None
    _awaited: tuple[str, int] | None = None

    def iterate(
        self, en_partial_sum: bool = False, sync: bool = True, local_c_matrix: BaseTensor | None = None
    ) -> Iterator[Runtime]:
        """Written `with matmul.iterate() as count:`, whose body runs once for each tile.

        Without `sync`, tiles bound for UB are all computed into the workspace while the caller goes on.
        """
        job, accumulates = self._job("iterate"), flag(en_partial_sum)
        if self._config.schedule_type == ScheduleType.OUTER_PRODUCT:
            raise UnsupportedError("npuemu does not emulate `iterate` with ScheduleType.OUTER_PRODUCT; use iterate_all")
        self._require_one_tile(job, accumulates)
        into = None if local_c_matrix is None else self._own_tile(local_c_matrix)
        tiles = [job.tile(index) for index in range(job.tile_count)]
        self._promised = self._parked = None
        if not (flag(sync) or accumulates or into):
            if self._types["c"].position in _IN_UB:
                self._park_tiles(job, tiles)
            else:
                self._promised = deque((job, tile) for tile in tiles)
            yield from self._passes(len(tiles))
            return
        self._is_looping = True
        for count, tile in zip(self._passes(len(tiles)), tiles, strict=True):
            self._latest = job, tile
            self._send([Task(job, tile, accumulates)], into=into)
            yield count
        self._is_looping = False
        if flag(sync):
            self._registered().link.settle(self._registered().owner)

    def get_tensor_c(self, *args: Any, **kwargs: Any) -> Any:
        """Write the latest tile to `tensor`: packed at its start if `en_sequential_write`, or else at its place.

        Without a tensor, return the next tile of an asynchronous `iterate`, where it lies in the workspace.
        """
        self._require_tiling("get_tensor_c", "enable_get_tensor_c")
        return overloaded("get_tensor_c", (MatmulTiles._get_into, MatmulTiles._get_parked), (self,), args, kwargs)

    def async_get_tensor_c(self, c: LocalTensor) -> None:
        """Start copying the next tile of an asynchronous `iterate` into UB. `wait_get_tensor_c` waits for it."""
        self._fetch_parked("async_get_tensor_c", c)

    def wait_get_tensor_c(self) -> None:
        arrive(self._program)

    def get_offset_c(self) -> MatrixOffset:
        job, tile = self._latest_tile("get_offset_c")
        offset = self._in_place(GlobalTensor()).offset(tile.top, tile.left)
        numbers = offset, tile.top // job.plan.a.base, tile.left // job.plan.b.base, tile.rows, tile.columns
        return MatrixOffset(*(PlainValue(number, int32) for number in numbers))

    def iterate_all(
        self,
        tensor: BaseTensor,
        en_atomic: int = 0,
        sync: bool = True,
        en_sequential_write: bool | None = None,
        wait_iterate_all: bool | None = None,
        fake_msg: bool | None = None,
    ) -> None:
        """Compute the whole piece. With `en_sequential_write`, its tiles are packed one after another."""
        job, atomic = self._job("iterate_all"), self._atomic("iterate_all", tensor, en_atomic)
        if isinstance(tensor, LocalTensor):
            c = self._in_ub("iterate_all", job)
            self._finish("iterate_all", self._tasks([job], c), True, False)
            self._fetch(tensor, c.tensor, self._reach(c, job.m, job.n))
            return
        if flag(en_sequential_write):
            tasks, place = [], global_view(tensor)
            for tile in map(job.tile, range(job.tile_count)):
                packed = self._packed(place, tile.rows, tile.columns)
                tasks.append(Task(job, tile, False, Output(packed, self._conversion(), atomic)))
                place = place[self._reach(packed, tile.rows, tile.columns) :]
        else:
            tasks = self._tasks([job], self._in_place(global_view(tensor)), atomic)
        self._finish("iterate_all", [] if flag(fake_msg) else tasks, flag(sync), flag(wait_iterate_all))

    def wait_iterate_all(self) -> None:
        self._wait("iterate_all")

    def set_workspace(self, addr: GlobalTensor | GlobalAddress, size: int | None = None) -> None:
        """Where asynchronous calls park their results. As on a chip, `size` bounds nothing."""
        if isinstance(addr, GlobalAddress):
            address, addr = addr, GlobalTensor()
            addr.set_global_buffer(address)
        self._workspace = global_view(operand(addr, "set_workspace", "addr", Space.GM), self.c_dtype)

    def end(self) -> None:
        """Give up the cube's memories, for another object to use."""
        self._send([], is_end=True)

    def _changed(self) -> None:
        super()._changed()
        self._promised = None

    def _send(self, tasks: list[Task], **rest: Any) -> int:
        """Returns the number of the last reply that has been asked for."""
        registration = self._registered()
        self._program.core.clock += self._program.chip.queue_call_cycles
        registration.link.send(Request(registration.owner, tasks, **rest))
        return registration.link.asked

    def _finish(self, call: str, tasks: list[Task], sync: bool, is_awaited: bool) -> None:
        if sync and is_awaited:
            raise UsageError(f"`wait_{call}` can be true only with sync=False")
        reply = self._send(tasks, reply_every=max(len(tasks), 1) if sync or is_awaited else 0)
        self._latest = (tasks[-1].job, tasks[-1].tile) if tasks else None
        if sync:
            self._registered().link.wait(reply)
        elif is_awaited:
            self._awaited = call, reply

    def _wait(self, call: str) -> None:
        if not self._awaited or self._awaited[0] != call:
            raise Fault(
                "deadlock",
                f"`wait_{call}` waits for a reply that was never asked for",
                f"call {call} with sync=False and wait_{call}=True first",
            )
        self._registered().link.wait(self._awaited[1])

    def _tasks(self, terms: list[Job], c: Matrix, atomic: str | None = None, accumulates: bool = False) -> list[Task]:
        """The sum of products of one shape, written to `c`."""
        tasks, conversion = [], self._conversion()
        for tile in map(terms[0].tile, range(terms[0].tile_count)):
            tasks += [Task(job, tile, accumulates or i > 0) for i, job in enumerate(terms)]
            tasks[-1] = tasks[-1]._replace(output=Output(c.moved(c.offset(tile.top, tile.left)), conversion, atomic))
        return tasks

    def _get_into(
        self,
        tensor: BaseTensor,
        en_atomic: int = 0,
        en_sequential_write: bool = False,
        sync: bool = True,
        optional_tensor: LocalTensor | None = None,
    ) -> None:
        call, is_packed = "get_tensor_c", flag(en_sequential_write)
        atomic, link = self._atomic(call, tensor, en_atomic), self._registered().link
        if self._parked is not None:  # a chip, too, leaves these packed
            self._fetch_parked(call, tensor)
            arrive(self._program)
            return
        if self._promised is not None:
            self._latest = self._promised.popleft() if self._promised else None
            self._send([Task(*self._latest_tile(call))])
        job, tile = self._latest_tile(call)

        def output(c: Matrix, atomic: str | None) -> Output:
            return Output(c if is_packed else c.moved(c.offset(tile.top, tile.left)), self._conversion(), atomic)

        outputs: tuple[Output, ...] = ()
        if not isinstance(tensor, LocalTensor):
            place = global_view(tensor)
            outputs = (output(self._packed(place, *tile[2:]) if is_packed else self._in_place(place), atomic),)
        elif optional_tensor is not None:
            raise UsageError("with `optional_tensor`, `tensor` of get_tensor_c must be a GlobalTensor")
        local = tensor if isinstance(tensor, LocalTensor) else optional_tensor
        if local is None:  # a cube core that waited here could not load for its next tile; the loop's end waits
            waits = flag(sync) and not (self._is_looping and isinstance(link, DirectLink))
            reply = self._send([], outputs=outputs, reply_every=int(waits))
            link.wait(reply if waits else 0)
            return
        self._atomic(call, local, 0)
        staged = self._in_ub(call, job, tile if is_packed else None)
        link.wait(self._send([], outputs=(*outputs, output(staged, None)), reply_every=1))
        first, size = staged.offset(tile.top, tile.left), self.c_dtype.size
        if is_packed:
            self._fetch(local, staged.tensor, self._reach(staged, tile.rows, tile.columns))
        elif staged.group or staged.pitch * size % BLOCK or first * size % BLOCK:  # only whole blocks can be placed
            self._fetch(local, staged.tensor, self._reach(staged, job.m, job.n))
        else:
            self._fetch(local[first:], staged.tensor[first:], tile.columns, tile.rows, staged.pitch)

    def _get_parked(self, en_atomic: int = 0, en_sequential_write: bool = False, sync: bool = True) -> GlobalTensor:
        if flag(sync) or whole(en_atomic, "`en_atomic`"):
            raise UsageError("`get_tensor_c` returns a tensor only with sync=False, and without `en_atomic`")
        return self._returned("get_tensor_c")

    def _returned(self, call: str) -> GlobalTensor:
        message = f"pyasc 1.1.1 loses the tensor that `{call}` returns, and gives None"
        self._program.warn("portability", message, "pass it a LocalTensor to fill", severity="note")
        return self._next_parked(call).tensor

    def _park_tiles(self, job: Job, tiles: list[Tile]) -> None:
        """Each tile is packed, in room for a whole base tile."""
        stride, tasks, counts = job.plan.a.base * job.plan.b.base, [], []
        workspace = self._parking("iterate")
        for index, tile in enumerate(tiles):
            packed = self._packed(workspace[index * stride :], tile.rows, tile.columns)
            tasks.append(Task(job, tile, False, Output(packed, self._conversion())))
            counts.append((packed.tensor, self._reach(packed, tile.rows, tile.columns)))
        self._park(tasks, counts)

    def _parking(self, call: str) -> GlobalTensor:
        if self._workspace is None:
            raise Fault("unbound-tensor", f"`{call}` has nowhere to park its results", "call set_workspace first")
        if self._registered().staging:
            order(self._program, Pipe.MTE2, Pipe.MTE3)  # earlier results may still be on their way out of it
        return self._workspace

    def _park(self, tasks: list[Task], results: list[tuple[GlobalTensor, int]]) -> None:
        """Each result takes an equal number of the tasks."""
        self._parked, self._latest = deque(), None
        if tasks:
            first = self._send(tasks, reply_every=len(tasks) // len(results)) - len(results) + 1
            self._parked.extend(Parked(*result, reply) for reply, result in enumerate(results, first))

    def _next_parked(self, call: str) -> Parked:
        if not self._parked:
            raise Fault(
                "deadlock",
                f"`{call}` waits for a parked result, and none is left",
                "call it once for each result of an iterate with sync=False whose C is in UB, or of iterate_n_batch",
            )
        parked = self._parked.popleft()
        self._registered().link.wait(parked.reply)
        return parked

    def _fetch_parked(self, call: str, tensor: BaseTensor) -> None:
        self._staging(call)
        self._atomic(call, typed(tensor, LocalTensor, f"the tensor of `{call}`, for a parked result,"), 0)
        parked = self._next_parked(call)
        fetch(self._program, typed(tensor, LocalTensor, "`tensor`"), parked.tensor, parked.elements)

    def _fetch(self, dst: LocalTensor, src: GlobalTensor, *bursts: int) -> None:
        fetch(self._program, dst, src, *bursts)
        arrive(self._program)

    def _atomic(self, call: str, tensor: BaseTensor, en_atomic: int) -> str | None:
        """Check where a result goes, and name how it combines with what is there."""
        self._require_type(call, tensor, "c")
        atomic = _ATOMICS[field(en_atomic, "`en_atomic`", 3)]
        if isinstance(tensor, LocalTensor):
            operand(tensor, call, "tensor", Space.UB)
            if atomic:
                raise Fault("wrong-memory", f"`{call}` has no atomic form into UB", "write the result to GM")
        return atomic

    def _latest_tile(self, call: str) -> tuple[Job, Tile]:
        if not self._latest:
            raise Fault("bad-value", f"`{call}` has no tile", "call it inside `with matmul.iterate():`, once a pass")
        return self._latest

    def _own_tile(self, tensor: BaseTensor) -> LocalTensor:
        require_types("iterate", (operand(tensor, "iterate", "local_c_matrix", Space.L0C).dtype,), {(self._sum_type,)})
        if self._registered().staging:
            raise Fault("wrong-core", "a vector core cannot give `iterate` a tensor in L0C", "use matmul_cube_only")
        return typed(tensor, LocalTensor, "`local_c_matrix`")

    def _require_one_tile(self, job: Job, accumulates: bool, results: int = 1) -> None:
        if accumulates and job.tile_count * results > 1:
            raise Fault(
                "bad-value",
                f"a partial sum stays in L0C, so it is one tile, and this call computes {job.tile_count * results}",
                "make base_m and base_n cover the piece, or add the parts in GM with en_atomic=1",
            )

    def _group(self) -> int:
        is_nz = self._types["c"].format is CubeFormat.NZ
        return result_group(self.c_dtype, self._config.is_enable_channel_split) if is_nz else 0

    def _packed(self, tensor: GlobalTensor, rows: int, columns: int) -> Matrix:
        return Matrix(tensor, rows if self._group() else columns, self._group())

    def _in_place(self, tensor: GlobalTensor) -> Matrix:
        return self._packed(tensor, self._whole["m"], self._whole["k_c"] or self._whole["n"])

    def _in_ub(self, call: str, job: Job, tile: Tile | None = None) -> Matrix:
        """An area of the workspace, laid out as UB will be: for one packed tile, or for the piece."""
        rows, columns = tile[2:] if tile else (job.m, job.n)
        shape = self._packed(GlobalTensor(), rows, columns)
        if not tile:
            height = max(min(self._whole["m"], self._fields["single_core_m"]), rows)
            width = self._whole["k_c"] or max(min(self._whole["n"], self._fields["single_core_n"]), columns)
            shape = self._packed(shape.tensor, height, width)
        area = self._staging(call).area((self, "c"), self.c_dtype, self._reach(shape, rows, columns))
        return Matrix(area, shape.pitch, shape.group)

    def _reach(self, c: Matrix, rows: int, columns: int) -> int:
        """The elements from the first of a result to its last. In NZ, a last group is written whole."""
        if not (c.group and rows and columns):
            return c.offset(rows - 1, columns) if rows and columns else 0
        last = (columns - 1) // c.group * c.group
        return c.offset(0, last) + rows * round_up(columns - last, min(c.group, SIDE))


def flag(value: Any) -> bool:
    return value is not None and bool(whole(value, "a switch of a Matmul call"))
