"""The survey finds what a launch would compile, and rewritten kernels give pyasc's values."""

import dataclasses
import enum
import functools
import types

import numpy as np
import pytest

import npuemu
from npuemu import asc
from npuemu.asc import get_task_ratio as renamed
from npuemu.asc import survey
from npuemu.asc.survey import called_names
from npuemu.engine.host import host_array

WANTED = "get_task_ratio"
ENABLED = asc.ConstExpr(False)


class Mode(enum.Enum):
    FAST = 1
    EXACT = 2


@dataclasses.dataclass(frozen=True)
class Config:
    mode: Mode


@asc.jit
def maybe(wanted: asc.ConstExpr[bool]):
    if wanted:
        asc.get_task_ratio()


def plain(wanted):
    if not wanted:
        return
    renamed()


class Plain:
    def run(self, wanted):
        plain(wanted)


library = types.ModuleType("library")
library.maybe = maybe
partial = functools.partial(plain)
TABLE = {"maybe": maybe}


def closing(callee):
    @asc.jit
    def through_a_closure(flag: asc.ConstExpr):
        callee(flag)

    return through_a_closure


@asc.jit
def through_a_module(flag: asc.ConstExpr):
    library.maybe(wanted=flag)


@asc.jit
def through_an_object(flag: asc.ConstExpr):
    Plain().run(flag)


@asc.jit
def through_a_table(flag: asc.ConstExpr):
    chosen = TABLE["maybe"]
    chosen(flag)


@asc.jit
def after_a_return(flag: asc.ConstExpr):
    size, other = 4 * flag, 3
    if size // 2 + other == 3:
        return
    for _ in range(0):
        if asc.get_block_idx() > 99:
            renamed()


@asc.jit
def in_the_last_pass(flag: asc.ConstExpr):
    total = 0
    for i in asc.static_range(4 + flag):
        total += i
        if total == 10:
            renamed()


@pytest.mark.parametrize(
    "kernel",
    [
        *map(closing, (maybe, plain, partial, Plain().run)),
        through_a_module,
        through_an_object,
        through_a_table,
        after_a_return,
        in_the_last_pass,
    ],
)
@pytest.mark.parametrize("flag", [False, True])
def test_a_call_counts_only_if_it_is_compiled(kernel, flag):
    assert (WANTED in called_names(kernel, {"flag": flag})) == flag


@pytest.mark.parametrize(("multiplies", "kinds"), [(False, {"vector"}), (True, {"cube", "vector"})])
def test_a_compiled_register_matmul_chooses_the_kernel_type(multiplies, kinds):
    register, seen = asc.adv.register_matmul, set()

    @asc.jit
    def kernel(x, multiplies: asc.ConstExpr[bool]):
        seen.add("cube" if asc.ascend_is_aic() else "vector")
        if multiplies:  # noqa: SIM102
            if asc.get_block_idx() < 0:
                register(asc.TPipe(), x, None)

    kernel[1](np.zeros(8, np.float32), multiplies)
    assert seen == kinds


def test_branches_on_types_and_attributes_are_skipped():
    @asc.jit
    def kernel(x, config: asc.ConstExpr):
        gm = asc.GlobalTensor()
        gm.set_global_buffer(x + 1)
        if gm[8:].dtype.sizeof() == 2:
            maybe(config.mode == Mode.EXACT)

    def is_called(dtype, mode):
        return WANTED in called_names(kernel, {"x": host_array("x", np.zeros(1, dtype)), "config": Config(mode)})

    assert [is_called(dtype, mode) for dtype in (np.float16, np.float32) for mode in Mode] == [0, 1, 0, 0]


def test_a_runtime_parameter_rules_nothing_out():
    @asc.jit
    def callee(wanted):
        if wanted:
            renamed()

    @asc.jit
    def kernel():
        callee(False)

    assert WANTED in called_names(kernel, {})


def test_a_name_alone_is_no_call():
    def get_task_ratio():
        pass

    @asc.jit
    def kernel(x):
        get_task_ratio()
        isinstance(x, asc.GlobalTensor)

    assert called_names(kernel, {}) == set()


def test_users_code_never_runs():
    ran = []

    class Spy:
        def __getattr__(self, name):
            ran.append(name)

        def __call__(self, *_):
            ran.append("call")

        __bool__ = __eq__ = __len__ = __add__ = __getitem__ = __hash__ = __call__
        size = property(__call__)

    @asc.jit
    def kernel(spy: asc.ConstExpr):
        if spy:
            asc.get_block_idx()
        if spy == 1 or spy.size or spy.other or spy() or len(spy) or spy[0] or spy + 1 or (spy,) == (1,):
            asc.get_block_num()
        else:
            renamed()

    assert called_names(kernel, {"spy": Spy()}) >= {"get_block_idx", "get_block_num", WANTED}
    assert ran == []


def test_a_list_that_the_kernel_changes_rules_nothing_out():
    shared = []

    @asc.jit
    def kernel():
        own = []
        own.append(1)
        shared.append(1)
        if len(own):
            asc.get_block_num()
        if len(shared):
            renamed()

    assert called_names(kernel, {}) >= {"get_block_num", WANTED}


def test_a_survey_is_kept_until_a_global_changes(monkeypatch):
    @asc.jit
    def kernel():
        maybe(ENABLED)

    first = survey.surveyed(survey.Survey, kernel, {})
    assert survey.surveyed(survey.Survey, kernel, {}) is first
    assert WANTED not in first.called
    monkeypatch.setitem(globals(), "ENABLED", True)
    assert WANTED in called_names(kernel, {})


def test_functions_without_source_count_all_that_they_name():
    scope = {"asc": asc, "library": library}
    exec("@asc.jit\ndef kernel():\n    library.maybe(True)", scope)
    assert WANTED in called_names(scope["kernel"], {})
    assert WANTED in called_names(closing(lambda _: renamed()), {"flag": True})


def test_endless_recursion_and_huge_unrolling_end():
    @asc.jit
    def kernel(depth: asc.ConstExpr[int]):
        for i in asc.static_range(10**12):
            if i == 10**11:
                renamed()
        kernel(depth + 1)

    assert WANTED in called_names(kernel, {"depth": 0})


@pytest.mark.parametrize(("a", "b"), [(0, 0), (0, 6), (4, 0), (4, 6)])
def test_logic_on_runtime_values_gives_one_bit(a, b):
    seen = []

    @asc.jit
    def kernel(a, b, three: asc.ConstExpr[int]):
        seen.extend([a and b, a or b, three and b, a or three, not a])

    kernel[1](a, b, 3)
    assert [int(value) for value in seen] == [a * b != 0, a + b != 0, b != 0, 1, a == 0]
    assert {str(value.dtype) for value in seen} == {"int1"}


def test_a_runtime_operand_does_not_guard_the_next():
    @asc.jit
    def kernel(a):
        if a != 0 and 8 // a > 1:
            pass

    with pytest.raises(npuemu.KernelError, match="8 // a > 1"):
        kernel[1](0)


def test_logic_on_other_values_is_pythons():
    seen = []

    @asc.jit
    def kernel(nothing: asc.ConstExpr):
        seen.extend(
            [nothing and nothing.size, nothing or nothing or "last", not nothing, [k or 5 for k in nothing or (0,)]]
        )

    kernel[1](None)
    assert seen == [None, "last", True, [5]]


def test_a_variable_that_a_runtime_if_rebinds_is_a_runtime_value():
    seen = []

    @asc.jit
    def kernel(flag, constant: asc.ConstExpr[bool]):
        a = b = 0
        if flag:
            a += -7
        else:
            a += 9
        if constant:
            b += -7
        else:
            b += 9
        seen.extend([int(a // 2), b // 2])

    kernel[1](True, True)
    assert seen == [-3, -4]
