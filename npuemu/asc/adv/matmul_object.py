"""The Matmul object: its batches, and its registration with a cube core."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from npuemu.asc.adv.cube_tiling import TCubeTiling
from npuemu.asc.adv.matmul_batches import Batch, Stack, g_axes, stack_of
from npuemu.asc.adv.matmul_cube import Cube, Owner
from npuemu.asc.adv.matmul_job import Matrix, Resident, Task, global_view
from npuemu.asc.adv.matmul_links import DirectLink, Link, ServedLink, serve
from npuemu.asc.adv.matmul_setup import Registration
from npuemu.asc.adv.matmul_staging import Staging, arrive
from npuemu.asc.adv.matmul_tiles import MatmulTiles, flag
from npuemu.asc.adv.matmul_tscm import fill_tscm
from npuemu.asc.arguments import field, overloaded, typed
from npuemu.asc.enums import LayoutMode, TPosition
from npuemu.asc.pipe import TPipe
from npuemu.asc.program import BodyEnded, Program, running
from npuemu.asc.tensors import BaseTensor, GlobalAddress, GlobalTensor, LocalTensor
from npuemu.asc.tscm import Server
from npuemu.errors import Fault, UnsupportedError, UsageError
from npuemu.isa.hardware import CoreKind

__all__ = ["Matmul", "register_matmul"]

MAX_OBJECTS = 4


class Matmul(MatmulTiles):
    """C = A B + bias, for one piece of C at a time, from the addresses that it is given."""

    _counts: tuple[int, int] | None = None

    def set_batch_num(self, batch_a: int, batch_b: int) -> None:
        """The counts for the cube-only form of `iterate_batch`."""
        self._counts = field(batch_a, "`batch_a`"), field(batch_b, "`batch_b`")

    def iterate_batch(self, *args: Any, **kwargs: Any) -> None:
        """Compute a piece for each matrix of a batch.

        The cube-only form takes `tensor, en_partial_sum, en_atomic, en_sequential_write` and then the strides. It
        is told from the other by those names, or by a bool in second place.
        """
        counted = {"batch_a", "batch_b"} & kwargs.keys() or (len(args) > 1 and not isinstance(args[1], bool))
        overloaded("iterate_batch", (Matmul._batch if counted else Matmul._batch_of_set_counts,), (self,), args, kwargs)

    def iterate_n_batch(
        self,
        batch_loop: int,
        batch_a: int,
        batch_b: int,
        en_sequential_write: bool,
        matrix_stride_a: int = 0,
        matrix_stride_b: int = 0,
        matrix_stride_c: int = 0,
        sync: bool = True,
        wait_iterate_batch: bool = False,
    ) -> None:
        """Compute `batch_loop` successive batches into the workspace. `matrix_stride_c` is reserved."""
        call = "iterate_n_batch"
        self._require_tiling(call, "is_n_batch")
        batch = self._batch_of(call, batch_a, batch_b, matrix_stride_a, matrix_stride_b)
        is_packed = flag(en_sequential_write) or self._types["c"].position is not TPosition.GM
        c = self._results(batch, self._parking(call), is_packed)
        loops = range(field(batch_loop, "`batch_loop`"))
        tasks = [task for loop in loops for task in self._batch_tasks(batch, c, loop)]
        if flag(sync) or flag(wait_iterate_batch):
            self._finish("iterate_batch", tasks, flag(sync), flag(wait_iterate_batch))
        else:
            self._park(tasks, [(c[loop * batch.results].tensor, self._stack_reach(batch, c)) for loop in loops])

    def get_batch_tensor_c(self, *args: Any, **kwargs: Any) -> Any:
        """The next batch of an asynchronous `iterate_n_batch`: copied to `tensor`, or else where it lies."""
        return overloaded("get_batch_tensor_c", (Matmul._batch_into, Matmul._parked_batch), (self,), args, kwargs)

    def wait_iterate_batch(self) -> None:
        self._wait("iterate_batch")

    def _batch(
        self,
        tensor: BaseTensor,
        batch_a: int,
        batch_b: int,
        en_sequential_write: bool,
        matrix_stride_a: int = 0,
        matrix_stride_b: int = 0,
        matrix_stride_c: int = 0,
        en_partial_sum: bool | None = None,
        en_atomic: int | None = None,
        sync: bool = True,
        wait_iterate_batch: bool | None = None,
    ) -> None:
        call, is_local = "iterate_batch", isinstance(tensor, LocalTensor)
        if flag(en_sequential_write) != is_local:
            raise UsageError(f"`en_sequential_write` of {call} must be True for a result in UB, and False for GM")
        batch = self._batch_of(call, batch_a, batch_b, matrix_stride_a, matrix_stride_b)
        atomic, accumulates = self._atomic(call, tensor, en_atomic or 0), flag(en_partial_sum)
        self._require_one_tile(batch.job, accumulates, batch.results)
        if not isinstance(tensor, LocalTensor):
            tasks = self._batch_tasks(batch, self._results(batch, global_view(tensor), False), 0, atomic, accumulates)
            self._finish(call, tasks, flag(sync), flag(wait_iterate_batch))
            return
        count = self._stack_reach(batch, self._results(batch, GlobalTensor(), True))
        area = self._staging(call).area((self, "c"), self.c_dtype, count)
        self._finish(
            call, self._batch_tasks(batch, self._results(batch, area, True), 0, None, accumulates), True, False
        )
        self._fetch(tensor, area, count)

    def _batch_of_set_counts(
        self,
        tensor: BaseTensor,
        en_partial_sum: bool,
        en_atomic: int,
        en_sequential_write: bool,
        matrix_stride_a: int = 0,
        matrix_stride_b: int = 0,
        matrix_stride_c: int = 0,
    ) -> None:
        if not self._counts:
            raise Fault("bad-value", "this form of `iterate_batch` has no counts", "call set_batch_num first")
        strides = matrix_stride_a, matrix_stride_b, matrix_stride_c
        self._batch(tensor, *self._counts, en_sequential_write, *strides, en_partial_sum, en_atomic)

    def _batch_into(
        self, tensor: LocalTensor, batch_a: int, batch_b: int, en_sequential_write: bool = False, sync: bool = True
    ) -> None:
        _require_asynchronous(sync)
        self._fetch_parked("get_batch_tensor_c", tensor)
        arrive(self._program)

    def _parked_batch(
        self, batch_a: int, batch_b: int, en_sequential_write: bool = False, sync: bool = True
    ) -> GlobalTensor:
        _require_asynchronous(sync)
        return self._returned("get_batch_tensor_c")

    def _batch_of(self, call: str, count_a: int, count_b: int, stride_a: int, stride_b: int) -> Batch:
        job, layouts = self._job(call), tuple(self._types[name].layout for name in "abc")
        if any(job.callbacks[:3]) or isinstance(job.a, Resident) or isinstance(job.b, Resident):
            raise UnsupportedError(f"npuemu does not emulate `{call}` with callbacks or TSCM; loop with iterate_all")
        if not (isinstance(job.a, Matrix) and isinstance(job.b, Matrix)) or self._quantisation or job.sparse_index:
            raise Fault(
                "bad-value",
                f"`{call}` has no form with a scalar operand, a scale or a sparse index",
                "loop over the batch with iterate_all",
            )
        a_shape = (job.k, job.m) if job.plan.a.turned else (job.m, job.k)
        b_shape = (job.k, job.n) if job.plan.b.turned else (job.n, job.k)
        return Batch(
            job,
            stack_of(job.a, "a", layouts[0], self._fields, *a_shape, field(stride_a, "`matrix_stride_a`")),
            stack_of(job.b, "b", layouts[1], self._fields, *b_shape, field(stride_b, "`matrix_stride_b`")),
            field(count_a, "`batch_a`"),
            field(count_b, "`batch_b`"),
            *g_axes(layouts, self._fields),
            job.n if self._config.is_bias_batch else 0,
        )

    def _results(self, batch: Batch, tensor: GlobalTensor, is_packed: bool) -> Stack:
        layout = LayoutMode.NORMAL if is_packed else self._types["c"].layout
        return stack_of(self._in_place(tensor), "c", layout, self._fields, batch.job.m, batch.job.n)

    def _stack_reach(self, batch: Batch, c: Stack) -> int:
        return (batch.results - 1) * c.stride + self._reach(c.first, batch.job.m, batch.job.n)

    def _batch_tasks(
        self, batch: Batch, c: Stack, loop: int, atomic: str | None = None, accumulates: bool = False
    ) -> list[Task]:
        results = enumerate(batch.terms(loop), loop * batch.results)
        return [task for index, terms in results for task in self._tasks(terms, c[index], atomic, accumulates)]


def _require_asynchronous(sync: bool) -> None:
    if flag(sync):
        raise UsageError("`get_batch_tensor_c` works only with sync=False")


@dataclass
class _Registry:
    """The objects of one core share one link and one workspace."""

    link: Link | None = None
    staging: Staging | None = None
    count: int = 0


def register_matmul(pipe: TPipe, workspace: GlobalAddress, matmul: Matmul, tiling: TCubeTiling | None = None) -> None:
    """In a mixed launch, the cube core runs no more of the kernel: it serves its vector cores until they finish."""
    program = running.get()
    typed(pipe, TPipe, "`pipe` of register_matmul")
    typed(workspace, GlobalAddress, "`workspace` of register_matmul")
    typed(matmul, Matmul, "`matmul` of register_matmul")
    if checker := program.core.simulation.checker:
        checker.waste.excuse(workspace._memory)
    registry = program.state(_Registry)
    if not registry.link:
        registry.link = _connect(program)
        if isinstance(registry.link, ServedLink):
            registry.staging = Staging(program, workspace)
            program.state(Server).fill = partial(fill_tscm, registry.link, registry.staging)
    if not matmul._registration:
        if registry.count == MAX_OBJECTS:
            raise Fault(
                "too-many-buffers", f"a kernel has at most {MAX_OBJECTS} Matmul objects", "reuse one, with init"
            )
        if registry.count and registry.staging:
            message = (
                "on a chip, the cube core never gets past the first `register_matmul`, and serves only that object"
            )
            program.warn("portability", message, "use one object, and call its init for each tiling", severity="note")
        matmul._registration = Registration(
            Owner(program.core.sub_block, registry.count), registry.link, registry.staging
        )
        registry.count += 1
    if tiling is not None:
        matmul.init(tiling)


def _connect(program: Program) -> Link:
    kernel = program.kernel
    if not kernel.mix.cube:
        raise Fault(
            "wrong-core",
            f"a Matmul needs a cube core, and a launch of type {kernel.kernel_type.name} has none",
            "leave kernel_type out of @asc.jit, or make it MIX_AIC_1_2",
        )
    is_served = kernel.mix.vector and not kernel.options.matmul_cube_only
    if program.kind is CoreKind.VECTOR:
        return ServedLink(program) if is_served else Link(program)
    if not is_served:
        return DirectLink(program)
    site = program.site()
    program.state(Cube)  # made first, so that it lowers its flags after the serving
    program.at_exit.append(lambda: serve(program, site))
    raise BodyEnded
