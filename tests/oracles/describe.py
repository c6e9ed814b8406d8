"""Print, as JSON, what the real pyasc has under each name given on standard input: its forms, members or fields.

A form is a list of `[parameter, default]`. Where a call picks an overload at run time, the forms are those that
its dispatcher holds; failing that, its typing stubs. `asc.lib.host` cannot be imported without CANN, so
its forms and members are read from the C++ bindings that pyasc ships, which do not give the members' values.
"""

import enum
import importlib
import inspect
import json
import pkgutil
import re
import sys
import types
import typing
from contextlib import suppress
from pathlib import Path
from unittest import mock

REQUIRED = "<required>"


def spelled(default):
    """A default in a form that compares across the two packages."""
    if default is inspect.Parameter.empty:
        return REQUIRED
    if isinstance(default, enum.Enum):
        return {"name": default.name, "value": default.value}
    if isinstance(default, tuple | list):
        return [spelled(item) for item in default]
    if isinstance(default, int | float | str | None):
        return default
    if type(default).__name__ == "DataType":
        return str(default)
    return "<factory>" if repr(default) == "<factory>" else getattr(default, "__name__", "<object>")


def form_of(function):
    stars = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    parameters = inspect.signature(function).parameters.values()
    return [[stars.get(p.kind, p.name), spelled(p.default)] for p in parameters if p.name not in ("self", "cls")]


def data_of(thing):
    """The members of an enum, or the fields of a Struct with their types and defaults."""
    if isinstance(thing, enum.EnumType):
        return {"members": {name: member.value for name, member in thing.__members__.items()}}
    fields = vars(thing).items() if isinstance(thing, type) else ()
    if found := [[name, str(f.dtype), f.default] for name, f in fields if type(f).__name__ == "Field"]:
        return {"fields": found}
    return None


class Dispatched(BaseException):
    pass


class AnyBuilder:
    """Stands in for the IR builder, whose methods pyasc looks up before it dispatches."""

    def __getattr__(self, name):
        return types.MethodType(mock.MagicMock(), self)


def dispatched_forms(function, form):
    """Call with stand-ins as far as the dispatcher, and take the overloads that it was about to try."""
    utils = importlib.import_module("asc.language.core.utils")

    def stop(dispatcher, *_, **__):
        raise Dispatched(dispatcher.overloads)

    def default(arg):
        return spelled(arg.default) if isinstance(arg, utils.DefaultValued) else REQUIRED

    function, names = inspect.unwrap(function), [name for name, _ in form]
    head, keywords = form[: names.index("*")], [item for item in form[names.index("*") :] if "*" not in item[0]]
    stand_ins = {name: mock.MagicMock() for name in inspect.signature(function).parameters}
    leading = [stand_ins[name] for name in list(stand_ins)[: len(head) + ("self" in stand_ins)]]
    with (
        mock.patch.object(utils.OverloadDispatcher, "__call__", stop),
        mock.patch.object(utils.global_builder, "builder", AnyBuilder()),
        mock.patch.object(utils.ir, "Builder", AnyBuilder),
        mock.patch.dict(function.__globals__, check_type=mock.Mock()),
        mock.patch("asc.language.basic.utils.check_type"),
        suppress(Exception),
    ):
        try:
            function(*leading, **{name: stand_ins[name] for name, _ in keywords})
        except Dispatched as caught:
            tails = [[[name, default(arg)] for name, arg in overload.args.items()] for overload in caught.args[0]]
            return [[item for item in head if item[0] not in dict(tail)] + tail for tail in tails]
    return []


def described(thing):
    if data := data_of(thing):
        return data
    if not (inspect.isroutine(thing) or isinstance(thing, type)) or thing.__module__ == "ctypes":
        return {}
    function = thing.__init__ if isinstance(thing, type) else thing
    if isinstance(function, types.WrapperDescriptorType):
        return {}
    forms = [form_of(function)]
    if "*" in dict(forms[0]):
        head = forms[0][: list(dict(forms[0])).index("*")]
        stubs = [form_of(stub) for stub in typing.get_overloads(function)]
        stubs = [stub for stub in stubs if list(dict(stub))[: len(head)] == list(dict(head))]
        forms = dispatched_forms(function, forms[0]) or stubs or [head]
    # An IR handle is how pyasc's own code builds an object. It is the first parameter, or else an optional extra.
    forms = [form for form in forms if form[:1] != [["handle", REQUIRED]]]
    return {"forms": [[item for item in form if item[0] != "handle"] for form in forms]}


def is_literal(text):
    return re.fullmatch(r"-?\d+|true|false", text)


def host_bindings():
    folder = Path(importlib.import_module("asc").__file__).parent / "lib/host/bindings"
    source = re.sub(r'R"doc\(.*?\)doc"', "", "".join(map(Path.read_text, sorted(folder.glob("*.cpp")))), flags=re.S)
    found = {"asc.lib.host.get_ascendc_platform": {"forms": [[]]}}
    for block in re.split(r"py::(?:class_|enum_)<", source)[1:]:
        owner = "asc.lib.host." + re.search(r'm,\s*"(\w+)"', block)[1].removesuffix("Base")
        entry = found.setdefault(owner, {})
        if members := re.findall(r'\.value\(\s*"(\w+)"', block):
            entry["members"] = dict.fromkeys(members)
        for method in re.split(r"\.def(?:_static)?\(", block)[1:]:
            name = re.match(r'\s*"(\w+)"', method)
            keywords = re.findall(r'"(\w+)"_a(?:\s*=\s*(?:\w+::)?([-\w]+))?', method)
            form = [[word, json.loads(text) if is_literal(text) else text or REQUIRED] for word, text in keywords]
            if name or form:
                found.setdefault(f"{owner}.{name[1]}" if name else owner, {}).setdefault("forms", []).append(form)
    return found


if __name__ == "__main__":
    host, names = host_bindings(), sys.stdin.read().split()
    print(json.dumps({n: host[n] if ".lib.host." in n else described(pkgutil.resolve_name(n)) for n in names}))
