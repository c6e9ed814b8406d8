"""As much of C++'s syntax as reading brackets and names takes."""

import re
from collections.abc import Iterator

NAME = re.compile(r"\b[A-Za-z_]\w*")
_LITERAL = re.compile(
    r"""R"([^\s()\\]{0,16})\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|(?<![0-9A-Fa-f])'(?:\\.|[^'\\\n])+'|//[^\n]*|/\*.*?\*/""",
    re.S,
)
_BRACKET = re.compile(r"[()\[\]{}]")


def blanked(code: str) -> str:
    """With spaces for its strings and comments."""
    return _LITERAL.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), code)


def closing(code: str, at: int) -> int:
    """The offset of the bracket that closes the one at `at`, or the length of the code."""
    depth = 0
    for found in _BRACKET.finditer(code, at):
        depth += 1 if found[0] in "([{" else -1
        if not depth:
            return found.start()
    return len(code)


def listed(code: str, angles: bool = False) -> Iterator[str]:
    """The parts of a list between its own commas. With `angles`, `<` and `>` are brackets too."""
    depth = start = 0
    for found in re.finditer(r"[()\[\]{},<>]" if angles else r"[()\[\]{},]", code):
        depth += (found[0] in "([{<") - (found[0] in ")]}>")
        if found[0] == "," and depth <= 0:
            yield code[start : found.start()]
            start = found.end()
    yield code[start:]


def opening(code: str, at: int) -> int:
    depth = 0
    while at > 0 and (depth := depth + (code[at] == ")") - (code[at] == "(")):
        at -= 1
    return at
