"""Calls in the user's source, and the names that the user gave to things there."""

import ast
import linecache
from functools import lru_cache
from typing import NamedTuple


class Site(NamedTuple):
    """One call. Its line and the position of its end tell it from any other in the file."""

    file: str
    line: int
    end: tuple[int, int] = (0, 0)

    def lines(self) -> list[str]:
        """The whole file, with line endings; empty if it could not be read. Callers must not change the list."""
        return linecache.getlines(self.file)

    def text(self) -> str:
        lines = self.lines()
        return lines[self.line - 1].strip() if 0 < self.line <= len(lines) else ""

    def kept(self, lines: list[str] | None = None) -> "Site":
        """An equal site that goes on reading `lines`, or else its file as it is now, whatever becomes of the file."""
        site = _KeptSite(*self)
        site.source = self.lines() if lines is None else lines
        return site

    def argument(self, position: int, keyword: str) -> str | None:
        """The source of one of the call's arguments, without any subscript. Position -1 is the receiver."""
        call = _calls(self).get(self.end, (None, None))[0]
        if call is None:
            return None
        node: ast.expr | None = next((given.value for given in call.keywords if given.arg == keyword), None)
        if position < 0 and isinstance(call.func, ast.Attribute):
            node = call.func.value
        elif node is None and 0 <= position < len(call.args):
            node = call.args[position]
        while isinstance(node, ast.Subscript):
            node = node.value
        return ast.unparse(node) if node else None

    def names(self) -> set[str]:
        """The variables that the call mentions."""
        call = _calls(self).get(self.end, (None, None))[0]
        return {node.id for node in ast.walk(call) if isinstance(node, ast.Name)} if call else set()

    def target(self) -> str | None:
        """The name to which the call's result is assigned."""
        return _calls(self).get(self.end, (None, None))[1]


class _KeptSite(Site):
    source: list[str]

    def lines(self) -> list[str]:
        return self.source


class Sites(list[Site]):
    """The sites of a launch. Instructions refer to them by number."""

    def __init__(self) -> None:
        self._numbers: dict[Site, int] = {}
        self.names: dict[tuple[int, str], str] = {}
        """What each site calls the buffer that it lays out, by its keyword. Every core asks."""

    def number(self, site: Site) -> int:
        if site not in self._numbers:
            self._numbers[site] = len(self)
            self.append(site)
        return self._numbers[site]


@lru_cache(maxsize=32)
def parse(source: str) -> ast.Module | None:
    """The tree of a whole file. Callers share it, and must not change it."""
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return None


def _calls(site: Site) -> dict[tuple[int, int], tuple[ast.Call, str | None]]:
    return _calls_in("".join(site.lines()))


@lru_cache(maxsize=32)
def _calls_in(source: str) -> dict[tuple[int, int], tuple[ast.Call, str | None]]:
    tree = parse(source)
    nodes = list(ast.walk(tree)) if tree else []
    targets = {node.value: ast.unparse(node.targets[0]) for node in nodes if isinstance(node, ast.Assign)}
    return {
        (node.end_lineno or 0, node.end_col_offset or 0): (node, targets.get(node))
        for node in nodes
        if isinstance(node, ast.Call)
    }
