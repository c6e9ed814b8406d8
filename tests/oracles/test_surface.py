"""Every public name of pyasc 1.1.1 is here, with its parameters, enum members and struct fields."""

import inspect
import json
import pkgutil
import runpy
import subprocess
import sys
from dataclasses import is_dataclass
from pathlib import Path

import pytest

pytestmark = pytest.mark.oracle

TOOL = Path(__file__).with_name("describe.py")
LINES = (Path(__file__).parents[1] / "surface/names.txt").read_text().splitlines()
NAMES = [line.split()[1] for line in LINES if not line.startswith("#")]
form_of, data_of, REQUIRED = map(runpy.run_path(TOOL).get, ("form_of", "data_of", "REQUIRED"))

BUILT_BY_THE_LAUNCH = {"asc.GlobalAddress", "asc.language.core.ir_value.PlainValue"}
"""Classes whose only constructor in pyasc takes an IR handle."""
NOT_COMPARED = {
    "asc.range": "its bounds go by place alone",
    "asc.static_range": "its bounds go by place alone",
    "asc.set_vector_mask": "its mask goes by place alone",
    "asc.scatter": "it is refused whatever follows its operands",
}


def run_with_pyasc(*arguments, text=""):
    done = subprocess.run([sys.executable, *arguments], input=text, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def pyasc():
    described = json.loads(run_with_pyasc(TOOL, text=" ".join(NAMES)))
    for name in ("asc.TBuf", "asc.TBufPool"):  # pyasc refuses its own default position
        (form,) = described[name]["forms"]
        assert form[0] == ["pos", None]
        form[0][1] = REQUIRED
    return described


def handed_on_to(function, owner):
    """The functions that `function` names, directly or in tuples, and through those that also take `args`."""
    found, pending = set(), [function]
    while pending:
        current = pending.pop()
        things = [current.__globals__.get(name, getattr(owner, name, None)) for name in current.__code__.co_names]
        things += [cell.cell_contents for cell in current.__closure__ or ()]
        for thing in (item for held in things for item in (held if isinstance(held, tuple) else [held])):
            if (inspect.isfunction(thing) or is_dataclass(thing)) and thing not in found:
                found.add(thing)
                if "args" in inspect.signature(thing).parameters:
                    pending.append(thing)
    return found


def our_forms(name, thing):
    """A call that takes `*args` hands them on to the last parameters of one of its overloads."""
    form = form_of(thing)
    if "*" not in dict(form):
        return [form]
    function, owner = thing.__init__ if isinstance(thing, type) else thing, ours(name.rpartition(".")[0])
    star = [parameter for parameter, _ in form].index("*")
    head, keywords = form[:star], [item for item in form[star:] if "*" not in item[0]]
    overloads = map(form_of, handed_on_to(function, thing if isinstance(thing, type) else owner))
    return [form] + [head + tail[fixed:] + keywords for tail in overloads for fixed in range(len(tail) + 1)]


def same_default(mine, theirs):
    """An enum member equals its name, which is all that the C++ bindings give, and its value."""
    if isinstance(mine, dict) != isinstance(theirs, dict) and theirs != REQUIRED:
        return theirs in mine.values() if isinstance(mine, dict) else mine == theirs["value"]
    return theirs in (REQUIRED, mine)


def takes(mine, theirs):
    """Whether every call of the form `theirs`, by place or by keyword, means the same to the form `mine`."""
    return (
        [name for name, _ in mine[: len(theirs)]] == [name for name, _ in theirs]
        and all(same_default(a, b) for (_, a), (_, b) in zip(mine, theirs, strict=False))
        and all(default != REQUIRED or "*" in name for name, default in mine[len(theirs) :])
    )


def merges(mine, theirs):
    """One signature that stands for several overloads can keep their keywords and defaults, but not every order."""
    defaults = dict(mine)
    return all(name in defaults and same_default(defaults[name], default) for name, default in theirs)


def ours(name):
    return pkgutil.resolve_name(f"npuemu.{name}")


def differences(name, theirs):
    try:
        thing = ours(name)
    except (ImportError, AttributeError):
        return ["is missing"]
    if "members" in theirs or "fields" in theirs:
        mine = data_of(thing) or {}
        if ".lib.host." in name:
            mine = {"members": dict.fromkeys(mine.get("members", ()))}
        return [] if mine == theirs else [f"has {mine}, not {theirs}"]
    wanted = theirs.get("forms", [])
    if not wanted or name in NOT_COMPARED:
        return []
    forms = our_forms(name, thing)
    is_merged = len(forms) == 1 and len({tuple(dict(form)) for form in wanted}) > 1
    unmatched = [
        form
        for form in wanted
        if not any(takes(mine, form) for mine in forms) and not (is_merged and merges(forms[0], form))
    ]
    return list(dict.fromkeys(f"lacks {written(form)}; it is {written(forms[0])}" for form in unmatched))


def written(form):
    return f"({', '.join(name if default == REQUIRED else f'{name}={default}' for name, default in form)})"


def test_the_list_has_every_name_that_pyasc_exports():
    script = """
import importlib, importlib.metadata, types
print(importlib.metadata.version("pyasc"))
for module in map(importlib.import_module, ("asc", "asc.language.adv", "asc.lib.runtime")):
    for name in module.__all__:
        if hasattr(module, name) and not isinstance(getattr(module, name), types.ModuleType):
            print(module.__name__.replace(".language", "") + "." + name)
"""
    version, *exported = run_with_pyasc("-c", script).split()
    assert version == "1.1.1" and len(exported) > 350
    assert set(exported) - set(NAMES) == set()


def test_every_name_is_as_in_pyasc(pyasc):
    assert list(pyasc) == NAMES
    found = [f"{name} {difference}" for name in NAMES for difference in differences(name, pyasc[name])]
    assert not found, "\n".join(found)


def test_only_values_and_handles_have_nothing_to_compare(pyasc):
    assert {name for name in NAMES if pyasc[name].get("forms") == []} == BUILT_BY_THE_LAUNCH
    calls = [name for name in NAMES if not pyasc[name] and inspect.isroutine(ours(name))]
    assert calls == []


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("asc.set_flag", [["event", REQUIRED], ["id", 0]]),
        ("asc.set_flag", [["event", REQUIRED], ["event_id", 1]]),
        ("asc.set_flag", [["event_id", 0], ["event", REQUIRED]]),
        ("asc.exp", [["dst", REQUIRED], ["src", REQUIRED], ["length", REQUIRED]]),
        ("asc.exp", [["dst", REQUIRED], ["src", REQUIRED], ["mask", REQUIRED], ["repeat_times", REQUIRED]]),
    ],
)
def test_the_comparison_sees_a_changed_form(name, form):
    assert differences(name, {"forms": [form]})


def test_every_module_of_the_language_can_be_imported():
    script = """
import asc.language, pkgutil
print(*(module.name for module in pkgutil.walk_packages(asc.language.__path__, "asc.language.")))
"""
    modules = [name for name in run_with_pyasc("-c", script).split() if not name.endswith(".utils")]
    assert len(modules) > 50 and all(inspect.ismodule(pkgutil.resolve_name(f"npuemu.{name}:")) for name in modules)
