"""The process in which a Dask worker has its trials run: a thread can be neither stopped nor kept from crashing."""

import os
import signal
import sys
import tempfile
from contextlib import closing, suppress
from multiprocessing.connection import Connection

from npuemu.errors import UsageError
from npuemu.testing.alias import asc_alias
from npuemu.tune.fingerprint import own_code
from npuemu.tune.luggage import unpack
from npuemu.tune.processes import Processes

IDLE_SECONDS = 120
"""After which it ends, in case its sweep was killed. Another is started when it is needed."""


def serve(pipe: Connection) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with suppress(EOFError, ConnectionError), tempfile.TemporaryDirectory(prefix="npuemu-") as root, asc_alias():
        version, timeout, luggage = pipe.recv()
        task = pipe.recv()
        try:
            if version != (own_code(), sys.version_info[:2]):
                raise UsageError("a worker has another npuemu or Python than this machine; install the same on all")
            try:
                job = unpack(luggage, root := os.path.realpath(root))
            except Exception as error:
                raise UsageError(f"a worker cannot load the function: {type(error).__name__}: {error}") from None
            with closing(Processes(job, 1, timeout)) as pool:
                while True:
                    pool.submit(task)
                    _, trial, files = pool.wait()
                    pipe.send((trial, {path.removeprefix(root): digest for path, digest in files.items()}))
                    if not pipe.poll(IDLE_SECONDS):
                        return
                    task = pipe.recv()
        except UsageError as error:
            pipe.send((error, {}))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
