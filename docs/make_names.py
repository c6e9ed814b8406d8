"""Write docs/names.md: which of pyasc's names are emulated, and why the others are refused.

    python docs/make_names.py

A name is refused if calling it raises UnsupportedError whatever its arguments. Any other counts as emulated only
if it is an enum, or if a test module that has assertions uses it, itself or through a module of tests/ that it
imports. A method is used where it is called and its class, or a subclass, is named.
"""

import ast
import enum
import inspect
import pkgutil
import re
import textwrap
from collections import defaultdict
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from npuemu import UnsupportedError
from npuemu.asc.runtime.choices import choices
from npuemu.files import atomic_write

PAGE = Path(__file__).resolve().with_name("names.md")
TESTS = PAGE.parents[1] / "tests"
NOT_EVIDENCE = {"test_names.py", "test_surface.py", "test_lowering.py"}
"""Tests that mention names without running them."""
MODULES = ("asc", "asc.adv", "asc.lib.host", "asc.lib.runtime", "asc.runtime.config", "asc.language.core")
EMULATED, REFUSED, UNTESTED, MISSING = "emulated", "refused", "untested", "missing"


@dataclass
class Name:
    path: str
    tier: int
    status: str = MISSING
    reason: str = ""

    @property
    def module(self):
        return max((module for module in MODULES if self.path.startswith(f"{module}.")), key=len)

    @property
    def short(self):
        return self.path.removeprefix(f"{self.module}.")


@dataclass
class Uses:
    """What some test code mentions."""

    paths: set = field(default_factory=set)
    """Dotted names under `asc`."""
    methods: set = field(default_factory=set)
    aliases: dict = field(default_factory=dict)


@cache
def resolved(path):
    with suppress(ImportError, AttributeError, ValueError):
        return pkgutil.resolve_name(f"npuemu.{path}")
    return None


def dotted(node, aliases):
    if isinstance(node, ast.Attribute):
        return (start := dotted(node.value, aliases)) and f"{start}.{node.attr}"
    return aliases.get(node.id) if isinstance(node, ast.Name) else None


@cache
def uses_in(file):
    nodes, uses = list(ast.walk(ast.parse(file.read_text(encoding="utf-8")))), Uses()
    aliases = uses.aliases
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            source = getattr(node, "module", None)
            for item in node.names:
                path, local = f"{source}.{item.name}" if source else item.name, item.asname or item.name
                if path.startswith("npuemu.asc"):
                    aliases[local] = path.removeprefix("npuemu.")
                elif (shared := TESTS / f"{source or item.name}.py").is_file():
                    theirs = uses_in(shared)
                    uses.paths |= theirs.paths
                    uses.methods |= theirs.methods
                    aliases[local] = theirs.aliases.get(item.name)
        elif isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name):
            aliases.setdefault(node.targets[0].id, dotted(node.value, aliases))
    # A test that runs a family of calls looks them up with getattr, by names that are in its strings.
    strings = (node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str))
    words = {word for text in strings if re.fullmatch(r"[\w\s]*", text) for word in text.split()}
    words |= {node.arg for node in nodes if isinstance(node, ast.keyword) and node.arg}
    for node in nodes:
        if isinstance(node, ast.Name | ast.Attribute) and (path := dotted(node, aliases)):
            uses.paths.add(path)
        if isinstance(node, ast.Attribute):
            uses.methods.add(node.attr)
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "getattr":
            if module := dotted(node.args[0], aliases):
                uses.paths |= {f"{module}.{word}" for word in words}
            else:
                uses.methods |= words
    return uses


def tested_paths(names):
    """Those of `names` that some test module uses."""
    found = set()
    for file in TESTS.rglob("test_*.py"):
        if file.name in NOT_EVIDENCE or not re.search(r"\bassert|pytest\.raises", file.read_text(encoding="utf-8")):
            continue
        uses = uses_in(file)
        named = uses.paths & names
        classes = [thing for path in named if isinstance(thing := resolved(path), type)]
        found |= named
        for path in names - found:
            owner, _, method = path.rpartition(".")
            if owner in names and method in uses.methods and any(has(kind, owner, method) for kind in classes):
                found.add(path)
    return found


def has(kind, owner, method):
    """Whether the class `kind` has the very method that is listed under `owner`."""
    return inspect.getattr_static(kind, method, None) is inspect.getattr_static(resolved(owner), method, False)


def refusal(thing):
    """The reason that a call gives, on the host and with meaningless arguments, for not being emulated."""
    if not callable(thing) or isinstance(thing, enum.EnumType):
        return None
    before = {name: copy(value) for name, value in vars(choices).items()}
    try:
        parameters = inspect.signature(thing).parameters.values()
        thing(*(object() for p in parameters if p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD))
    except UnsupportedError as error:
        return re.sub(r"^npuemu does not emulate `[\w.]+`[:,] ", "", str(error))
    except Exception:
        return None
    finally:
        vars(choices).update(before)
    return None


def survey():
    lines = (TESTS / "surface/names.txt").read_text().splitlines()
    names = [Name(line.split()[1], int(line.split()[0])) for line in lines if not line.startswith("#")]
    tested = tested_paths({name.path for name in names})
    for name in names:
        if (thing := resolved(name.path)) is None:
            continue
        if (reason := refusal(thing)) is not None:
            name.status, name.reason = REFUSED, reason.replace(f"`{name.short}`", "it")
        else:
            name.status = EMULATED if name.path in tested or isinstance(thing, enum.EnumType) else UNTESTED
    return names


def listed(words, indent=""):
    return textwrap.fill(", ".join(words), 120, subsequent_indent=indent, break_on_hyphens=False)


def grouped(names):
    """One module's names: a list for each kind, then a line for each class that has methods."""
    kinds, methods = defaultdict(list), defaultdict(list)
    for name in names:
        thing, owner = resolved(name.path), name.path.rpartition(".")[0]
        if isinstance(resolved(owner), type):
            methods[name.short.rpartition(".")[0]].append(f"`{name.path.rpartition('.')[2]}`")
        elif isinstance(thing, enum.EnumType):
            kinds["Enums"].append(f"`{name.short}`")
        else:
            is_class = isinstance(thing, type) and not name.short.islower()
            kinds["Classes" if is_class else "Calls" if callable(thing) else "Values"].append(f"`{name.short}`")
    rows = [*sorted(kinds.items()), *((f"Methods of `{owner}`", words) for owner, words in methods.items())]
    return "\n".join(listed([f"- **{title}:** {words[0]}", *words[1:]], "  ") for title, words in rows)


def page(names):
    def having(status, among=names):
        return [name for name in among if name.status == status]

    def counts(title, among):
        return f"| {title} | {len(among)} | {len(having(EMULATED, among))} | {len(having(REFUSED, among))} |"

    tiers = {1: "1: the vendor's tutorials", 2: "2: its wider examples", 3: "3: the rest"}
    reasons = defaultdict(list)
    for name in having(REFUSED):
        reasons[name.reason[0].upper() + name.reason[1:]].append(f"`{name.path.replace('asc.lib.runtime', 'rt')}`")
    parts = [
        "# pyasc's names in npuemu",
        f"Of the {len(names)} public names of pyasc 1.1.1, npuemu emulates {len(having(EMULATED))} and refuses "
        f"{len(having(REFUSED))}. A refused name exists, and calling it\nraises `npuemu.UnsupportedError`. "
        "[Assumptions](assumptions.md) lists what npuemu does where the vendor's\nsources are silent.",
        "| Tier | Names | Emulated | Refused |\n|---|---:|---:|---:|\n"
        + "".join(counts(title, [name for name in names if name.tier == tier]) + "\n" for tier, title in tiers.items())
        + counts("All", names),
        "A name counts as emulated only if a test module with assertions uses it, or if it is an enum. An emulated "
        "call may still\nrefuse a form or a type, and says so. `make test-oracles` compares parameters, defaults and "
        "enum members with an installed\npyasc. `python docs/make_names.py` writes this page.",
        "## Refused",
        "`rt` is `asc.lib.runtime`.",
        "| Names | Reason |\n|---|---|\n"
        + "\n".join(f"| {', '.join(words)} | {reason}. |" for reason, words in reasons.items()),
    ]
    for status, title in ((UNTESTED, "Present, but used by no test"), (MISSING, "Missing")):
        if having(status):
            parts += [f"## {title}", listed(f"`{name.path}`" for name in having(status))]
    parts.append("## Emulated")
    for module in MODULES:
        parts += [f"### `{module}`", grouped(name for name in having(EMULATED) if name.module == module)]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    with atomic_write(PAGE) as stream:
        stream.write(page(survey()).encode())
