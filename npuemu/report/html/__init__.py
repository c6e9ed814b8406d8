"""The self-contained HTML report."""

import os

from npuemu.engine.launch import Launch
from npuemu.files import atomic_write
from npuemu.report.html.page import whole_page

__all__ = ["save_html"]


def save_html(launch: Launch, path: str | os.PathLike[str]) -> None:
    """Write a launch's timeline, source, analysis, findings and advice as one page that needs no network."""
    text = whole_page(launch)
    with atomic_write(path) as stream:
        stream.write(text.encode(errors="replace"))
