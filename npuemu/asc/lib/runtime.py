"""Streams. A launch returns when it has finished, so one stream is enough and nothing is ever pending."""

_STREAM = object()


def current_stream(device_id: int | None = None) -> object:
    return _STREAM


def synchronize(stream_handle: object = None, timeout: int = 0) -> None:
    """Returns at once."""
