"""The two spellings of a configuration, ATC's protobuf text and JSON, as blocks of entries."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import npuemu

from .fields import Entry, shown

_TOKEN = re.compile(
    r"""(?P<gap>[\s\ufeff]+|\#[^\n]*)
      | (?P<string>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')
      | (?P<word>[A-Za-z0-9_.+-]+)
      | (?P<mark>.)""",
    re.VERBOSE,
)
_NAME = re.compile(r"[A-Za-z_]\w*")
_CLOSERS = {"{": "}", "<": ">"}


class Block(NamedTuple):
    place: str
    entries: list[Entry]


class _Token(NamedTuple):
    kind: str | None
    text: str
    place: str

    def unexpected(self, wanted: str) -> npuemu.UsageError:
        found = shown(self.text) if self.kind else "the end of the text"
        hint = "" if self.text.isascii() or self.kind != "mark" else "; outside comments, use ASCII"
        hint = "; ATC's comments start with #, and JSON has none" if self.text == "/" else hint
        return npuemu.UsageError(f"{self.place}: expected {wanted}, and found {found}{hint}")


def blocks(text: str, origin: str) -> list[Block]:
    """`origin` names the text in messages."""
    text = re.sub(r"\r\n?", "\n", text)
    if "\0" in text:
        raise npuemu.UsageError(f"{origin} is not text; a configuration is ATC's `aipp_op {{ ... }}`, or JSON")
    is_json = next(_tokens(text, origin)).text in ("{", "[")
    return [_json_block(text, origin)] if is_json else list(_atc_blocks(_tokens(text, origin)))


def _tokens(text: str, origin: str) -> Iterator[_Token]:
    """After the last token come endless ends, on its line."""
    line, place = 1, f"{origin}, line 1"
    for match in _TOKEN.finditer(text):
        if match.lastgroup == "gap":
            line += match[0].count("\n")
        else:
            place = f"{origin}, line {line}"
            yield _Token(match.lastgroup, match[0], place)
    while True:
        yield _Token(None, "", place)


def _atc_blocks(tokens: Iterator[_Token]) -> Iterator[Block]:
    while (head := _after(tokens, ",", ";")).kind:
        if head.text.lower() != "aipp_op":
            raise head.unexpected("`aipp_op {`")
        if (opener := _after(tokens, ":")).text not in _CLOSERS:
            raise opener.unexpected("`{` after `aipp_op`")
        yield Block(head.place, list(_entries(tokens, _CLOSERS[opener.text])))


def _entries(tokens: Iterator[_Token], closer: str) -> Iterator[Entry]:
    wanted, name = f"a field or `{closer}`", _after(tokens, ",", ";")
    while name.text != closer:
        if not _NAME.fullmatch(name.text) or name.text.lower() == "aipp_op":
            raise name.unexpected(wanted)
        if (colon := next(tokens)).text != ":":
            raise colon._replace(place=name.place).unexpected(f"`:` after {_quoted(name)}")
        if (value := next(tokens)).kind not in ("word", "string"):
            raise value._replace(place=name.place).unexpected(f"a value for {_quoted(name)}")
        yield Entry(name.text, value.text[1:-1] if value.kind == "string" else value.text, name.place)
        wanted = f"a field or `{closer}` after {_quoted(name)} and its value {shown(value.text)}"
        if (following := _after(tokens, ",", ";")).text == ":":
            raise value._replace(place=name.place).unexpected(f"a value for {_quoted(name)}")
        name = following


def _quoted(name: _Token) -> str:
    return f"`{shown(name.text)[1:-1]}`"


def _after(tokens: Iterator[_Token], *optional: str) -> _Token:
    """The next token, or the one after it if it is among `optional`."""
    token = next(tokens)
    return next(tokens) if token.text in optional else token


def _json_block(text: str, origin: str) -> Block:
    """Numbers stay text, as they are in ATC's files."""
    try:
        pairs = json.loads(text.lstrip("\ufeff"), object_pairs_hook=tuple, parse_int=str, parse_float=str)
    except json.JSONDecodeError as error:
        names = re.findall(r'"(\w{1,40})"\s*:', text[: error.pos])
        near = f" after `{names[-1]}`" if names else ""
        raise npuemu.UsageError(f"{origin}, line {error.lineno}: broken JSON{near}: {error.msg}") from None
    except RecursionError:
        pairs = None
    if not isinstance(pairs, tuple):
        raise npuemu.UsageError(f'{origin}: JSON must be one flat object, as in {{"aipp_mode": "dynamic"}}')
    tokens, entries = _tokens(text, origin), []
    next(tokens)
    for name, value in pairs:
        place = next(tokens).place
        if isinstance(value, tuple | list):
            raise npuemu.UsageError(f"{place}: {shown(name)} holds several values; JSON must be one flat object")
        entries.append(Entry(name, value if isinstance(value, str) else json.dumps(value), place))
        for _ in ("colon", "value", "comma"):
            next(tokens)
    return Block(origin, entries)
