"""Running trials in forked processes, which inherit the function as it is, be it a closure or in a notebook."""

import ctypes
import faulthandler
import os
import signal
import sys
import traceback
import warnings
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NoReturn

from npuemu.errors import UsageError
from npuemu.tune.fingerprint import file_digest, is_users, users_modules, with_includes
from npuemu.tune.job import Job
from npuemu.tune.trial import Files, Task, Trial, outcome

_BLAS_SETTERS = (
    "scipy_openblas_set_num_threads64_",
    "openblas_set_num_threads64_",
    "openblas_set_num_threads",
    "MKL_Set_Num_Threads",
)


def local_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass
class _Worker:
    pid: int
    pipe: Connection
    task: Task | None = None


class Processes:
    """A worker times many tilings. A run with values gets a process to itself, and so sees no other's data."""

    def __init__(self, job: Job, size: int, timeout: float | None) -> None:
        if not hasattr(os, "fork"):
            raise UsageError("a sweep forks its workers, which this system cannot; use WSL, or a Dask cluster on Linux")
        self._job, self._size, self._timeout = job, size, timeout
        self._waiting: deque[Task] = deque()
        self._workers: list[_Worker] = []
        self._retried: set[str] = set()
        # As they were before any trial, so that an edit during the sweep outdates its results.
        self._files = {path: file_digest(path) for path in users_modules()}

    def submit(self, task: Task) -> None:
        self._waiting.append(task)

    def wait(self) -> tuple[Task, Trial, Files]:
        while True:
            self._deal()
            ready = wait([worker.pipe for worker in self._workers if worker.task])
            worker = next(worker for worker in self._workers if worker.pipe in ready)
            task, worker.task = worker.task, None
            assert task
            try:
                trial, files = worker.pipe.recv()
            except (EOFError, OSError):
                if trial := self._died(task, self._end(worker)):
                    return task, trial, self._files
                continue
            if isinstance(trial, UsageError):
                raise trial
            if task.with_values:
                self._end(worker)
            self._files = files | self._files
            self._deal()  # before the caller spends time on the result
            return task, trial, self._files

    def close(self) -> None:
        for worker in list(self._workers):
            self._end(worker)

    def _died(self, task: Task, code: int) -> Trial | None:
        if code == -signal.SIGALRM:
            return outcome(task, "timeout", f"still running after {self._timeout:g} s")
        if task.key not in self._retried:  # the system, or an earlier trial, may be to blame
            self._retried.add(task.key)
            self._waiting.appendleft(task)
            return None
        how = signal.strsignal(-code) if code < 0 else f"exit status {code}"
        return outcome(task, "crashed", f"its process ended twice, the second time with: {how}")

    def _deal(self) -> None:
        while self._waiting:
            idle = next((worker for worker in self._workers if not worker.task), None)
            if idle is None and len(self._workers) >= self._size:
                return
            task = self._waiting.popleft()
            if idle and (task.with_values or task.key in self._retried):
                self._end(idle)
                idle = None
            worker = idle or self._start()
            worker.task = task
            with suppress(OSError):  # `wait` finds that it has died
                worker.pipe.send(task)

    def _start(self) -> _Worker:
        ours, theirs = Pipe()
        # Ctrl-C reaches the whole group, and a worker must not meet it before it has chosen to ignore it.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of threads; it uses none
                pid = os.fork()
            if not pid:
                for pipe in (ours, *(worker.pipe for worker in self._workers)):
                    pipe.close()  # so that every worker sees the end of a sweep that is killed
                _serve(self._job, theirs, self._timeout)
            self._workers.append(_Worker(pid, ours))
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            theirs.close()
        return self._workers[-1]

    def _end(self, worker: _Worker) -> int:
        self._workers.remove(worker)
        worker.pipe.close()
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(worker.pid, signal.SIGKILL)
            return os.waitstatus_to_exitcode(os.waitpid(worker.pid, 0)[1])
        return 0


def _serve(job: Job, pipe: Connection, timeout: float | None) -> NoReturn:
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)  # so the system ends a hung trial, even with the sweep gone
        faulthandler.disable()
        with open(os.devnull, "w") as sys.stdout:
            _use_one_thread()
            reads = _Reads()
            while True:
                task = pipe.recv()
                signal.setitimer(signal.ITIMER_REAL, timeout or 0)
                try:
                    answer: Trial | UsageError = job.run(task)
                except UsageError as error:
                    answer = error
                signal.setitimer(signal.ITIMER_REAL, 0)
                pipe.send((answer, reads.new()))
    except (EOFError, ConnectionError):
        pass
    except BaseException:
        os.write(2, traceback.format_exc().encode())
    finally:
        os._exit(1)


def _use_one_thread() -> None:
    """The workers fill the cores already, and a float32 sum in BLAS depends on the number of its threads."""
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    with suppress(OSError, KeyError):
        blas = ctypes.CDLL(sys.modules["numpy.linalg._umath_linalg"].__file__)
        for name in _BLAS_SETTERS:
            if hasattr(blas, name):
                getattr(blas, name)(1)


class _Reads:
    """The user's files that trials in this process import or read, less those that they write themselves."""

    def __init__(self) -> None:
        self._read: set[str] = set()
        self._known = set(users_modules())
        self._modules = len(sys.modules)
        sys.addaudithook(self._heard)

    def _heard(self, event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(details[0], str | os.PathLike):
            is_written = details[2] & (os.O_WRONLY | os.O_RDWR)
            (self._known if is_written else self._read).add(os.path.abspath(details[0]))

    def new(self) -> Files:
        if len(sys.modules) != self._modules:
            self._modules = len(sys.modules)
            self._read.update(users_modules())
        paths = [
            path
            for path in self._read - self._known
            if is_users(path) and not path.endswith((".pyc", ".so")) and not path.startswith(("/proc/", "/sys/"))
        ]
        absent = {path for path in paths if not os.path.exists(path)}  # making one may change the result
        found = (with_includes(paths) | absent) - self._known
        self._known |= self._read | found
        return {path: file_digest(path) for path in found}
