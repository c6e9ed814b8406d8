"""Building HTML so that whatever is not made here is text."""

from collections.abc import Collection, Iterable, Sequence
from html import escape


class Markup(str):
    """HTML that is ready. Any other string is escaped on its way into a tag."""


def tag(element: str, /, *children: str, **attributes: object) -> Markup:
    """`class_` and `data_line` give class and data-line. An attribute that is None is left out."""
    pairs = "".join(
        f' {name.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for name, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{element}{pairs}>{joined(children)}</{element}>")


def joined(children: Iterable[str]) -> Markup:
    return Markup("".join(child if isinstance(child, Markup) else escape(child) for child in children))


def table(heads: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[int] = ()) -> Markup:
    """`right` has the columns of figures."""

    def row(element: str, cells: Sequence[str]) -> Markup:
        return tag("tr", *(tag(element, cell, class_="figure" if n in right else None) for n, cell in enumerate(cells)))

    return tag("table", tag("thead", row("th", heads)), tag("tbody", *(row("td", cells) for cells in rows)))


def bar(share: float, colour: str = "#555") -> Markup:
    return tag("span", tag("i", style=f"width:{min(share, 1):.2%};background:{colour}"), class_="bar")


def section(anchor: str, title: str, reading: str, *children: str) -> Markup:
    """`reading` tells a newcomer how to read what follows."""
    return tag("section", tag("h2", title), tag("p", reading, class_="reading"), *children, id=anchor)


def more(hidden: int, what: str) -> str:
    return tag("p", f"{hidden:,} more {what} are not listed.", class_="reading") if hidden > 0 else ""
