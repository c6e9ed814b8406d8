"""Printing to a terminal or a pipe. Text is never read as markup, wrapped or cut short."""

from collections.abc import Collection, Sequence
from typing import IO, Any

from rich.console import Console
from rich.text import Text


class Terminal(Console):
    def __init__(self, file: IO[str] | None = None) -> None:
        super().__init__(file=file, markup=False, emoji=False, highlight=False, soft_wrap=True)

    def print(self, *texts: str | Text, **options: Any) -> None:
        """Characters that the stream's encoding lacks are escaped, so that they cannot stop a report."""
        escaped = (str(text).encode(self.encoding, "backslashreplace").decode(self.encoding) for text in texts)
        safe = (text if plain == str(text) else plain for text, plain in zip(texts, escaped, strict=True))
        super().print(*safe, **options)

    def on_broken_pipe(self) -> None:
        """Leave a closed pipe to the caller; rich would end the process."""
        raise BrokenPipeError

    def section(self, title: str) -> None:
        self.print("")
        self.print(Text(title, "bold"))

    def more(self, count: int, noun: str) -> None:
        """Say how many rows a table left out, if any."""
        if count > 0:
            self.print(Text(f"  and {count:,} more {noun}{'s' * (count > 1)}; --rows lists more", "dim"))

    def table(self, rows: Sequence[Sequence[str | Text]], right: Collection[int] = (), indent: int = 2) -> None:
        """Print rows under their first, which is the heading. The columns numbered in `right` hold numbers."""
        cells = [[Text(cell) if isinstance(cell, str) else cell.copy() for cell in row] for row in rows]
        for number, column in enumerate(zip(*cells, strict=True)):
            width = max(cell.cell_len for cell in column)
            for cell in column:
                cell.align("right" if number in right else "left", width)
        for number, row in enumerate(cells):
            line = Text(" " * indent, style="" if number else "bold") + Text("  ").join(row)
            line.rstrip()
            self.print(line)

    def bar(self, ratio: float, width: int = 20) -> Text:
        full, empty = "#." if self.options.ascii_only else "█·"
        filled = round(min(ratio, 1.0) * width)
        return Text.assemble((full * filled, "cyan"), (empty * (width - filled), "dim"))
