"""Running trials on the workers of a Dask cluster."""

import pickle
import queue
import secrets
import subprocess
import sys
import threading
import warnings
from contextlib import suppress
from multiprocessing.connection import Pipe
from typing import Any

from npuemu.errors import UsageError
from npuemu.tune.fingerprint import Fingerprint, file_digest, own_code, users_modules
from npuemu.tune.job import Job
from npuemu.tune.luggage import pack
from npuemu.tune.trial import Files, Task, Trial, outcome

CONNECT_SECONDS = 10


class Cluster:
    """`cluster` is a scheduler's address, a Dask cluster or a Client. Dask reruns what a lost worker was running."""

    def __init__(self, cluster: Any, job: Job, fingerprint: Fingerprint, timeout: float | None) -> None:
        try:
            import distributed
        except ImportError:
            raise UsageError("a cluster needs Dask: pip install 'npuemu[cluster]'") from None

        greeting = pickle.dumps(((own_code(), sys.version_info[:2]), timeout, pack(job, fingerprint)))
        if not cluster:
            raise UsageError("the cluster's address is empty; it is that of a Dask scheduler, as in tcp://HOST:8786")
        self._is_ours = not isinstance(cluster, distributed.Client)
        try:
            options = {"timeout": CONNECT_SECONDS, "set_as_default": False}
            self._client = distributed.Client(cluster, **options) if self._is_ours else cluster
        except (OSError, TypeError, ValueError) as error:
            raise UsageError(f"cannot reach a Dask scheduler at {cluster}: {error}") from None
        self._is_deserted = False
        self._count_workers()
        self._name = secrets.token_hex(8)
        with warnings.catch_warnings(action="ignore"):  # that it is large; scattered data would be lost with a worker
            self._greeting = self._client.submit(bytes, greeting, key=f"npuemu-job-{self._name}")
        self._files = {path: file_digest(path) for path in users_modules()}
        self._running: dict[Any, Task] = {}
        self._suspects: list[Task] = []
        """Dask blames all that were queued on a worker for its death, so each runs once more with no other."""
        self._done: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def submit(self, task: Task) -> None:
        future = self._client.submit(_run, self._name, self._greeting, _Sealed(task), pure=False)
        self._running[future] = task
        future.add_done_callback(self._done.put)

    def wait(self) -> tuple[Task, Trial, Files]:
        from distributed import KilledWorker

        trial = None
        while trial is None:
            if is_alone := not self._running:
                self.submit(self._suspects.pop())
            task = self._running.pop(future := self._finished())
            try:
                trial, files = future.result()
            except KilledWorker:
                if is_alone:
                    trial, files = outcome(task, "lost", "every worker that took it up was lost"), {}
                else:
                    self._suspects.append(task)
            except Exception as error:
                cause = f"{type(error).__name__}: {error}"
                raise UsageError(f"the cluster failed, and the sweep stopped: {cause}") from None
        if isinstance(trial, UsageError):
            raise trial
        self._files = files | self._files
        return task, trial, self._files

    def _finished(self) -> Any:
        while True:
            with suppress(queue.Empty):
                return self._done.get(timeout=CONNECT_SECONDS)
            self._count_workers()

    def _count_workers(self) -> None:
        """Dask keeps the trials until a worker comes, which would look like a hang."""
        with suppress(Exception):  # the futures tell of a scheduler that is gone
            was_deserted, self._is_deserted = self._is_deserted, not self._client.nthreads()
            if self._is_deserted and not was_deserted:
                print("npuemu: the cluster has no workers; waiting for some", file=sys.stderr)

    def close(self) -> None:
        with suppress(Exception):  # the cluster may be gone
            if self._client.status == "running" and self._client.scheduler:
                self._client.cancel([*self._running, self._greeting])
                self._client.run(_dismiss, self._name, on_error="ignore", callback_timeout=CONNECT_SECONDS)
        if self._is_ours:
            self._client.close()


class _Sealed:
    """Dask looks into tuples for tasks and keys of its own."""

    def __init__(self, task: Task) -> None:
        self.task = task


class _Guest:
    def __init__(self) -> None:
        self.pipe, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", "-m", "npuemu.tune.guest", str(theirs.fileno())]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])

    def end(self) -> None:
        self.process.terminate()
        self.process.wait()


_guests: dict[tuple[str, int], _Guest] = {}
"""On a worker: one for each sweep and thread."""


def _run(name: str, greeting: bytes, sealed: _Sealed) -> tuple[Trial | UsageError, Files]:
    key = name, threading.get_ident()
    for _ in range(2):  # the first may have ended while it was idle
        is_new = key not in _guests
        guest = _guests[key] = _guests.get(key) or _Guest()
        try:
            if is_new:
                guest.pipe.send_bytes(greeting)
            guest.pipe.send(sealed.task)
            answer: tuple[Trial | UsageError, Files] = guest.pipe.recv()
            return answer
        except (EOFError, OSError):
            guest.end()
            if not _guests.pop(key, None):
                break  # dismissed
    return outcome(sealed.task, "lost", "its worker could not keep a process running for it"), {}


def _dismiss(name: str) -> None:
    for key in [key for key in list(_guests) if key[0] == name]:
        if guest := _guests.pop(key, None):
            guest.end()
