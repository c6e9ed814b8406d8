"""Exit statuses."""

from enum import IntEnum


class Status(IntEnum):
    OK = 0
    FAILED = 1
    WRONG_COMMAND = 2
    # What a shell reports for a process that SIGINT or SIGPIPE ended.
    INTERRUPTED = 130
    PIPE_CLOSED = 141
