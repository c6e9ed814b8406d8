"""Writing files so that a failure never leaves half of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from npuemu.errors import UsageError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open `path` for writing. It appears, with its folders, only once the block has ended without error."""
    try:
        if Path(path).exists() and not Path(path).is_file():  # a pipe or terminal cannot be replaced
            with open(path, "wb") as stream:
                yield stream
            return
        target = Path(path).resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".npuemu-{secrets.token_hex(6)}.part")
        try:
            with draft.open("xb") as stream:
                yield stream
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}") from None
