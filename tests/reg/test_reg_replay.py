"""A recorded body is replayed only while all that it can read stays the same."""

from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
from memory_bench import Bench
from register_bench import stored

from npuemu import asc
from npuemu.asc.ext import reg

NUMBER, NESTED, ARRAY, OBJECT, MODULE = 0, {"list": [0]}, np.zeros(1), SimpleNamespace(), ModuleType("settings")


class Settings:
    number = 0


def number_of(module):
    return module.number


def global_number():
    return NUMBER


def change(number):
    global NUMBER
    NUMBER = NESTED["list"][0] = ARRAY[0] = OBJECT.number = MODULE.number = Settings.number = number


def fill(y, value):
    register = reg.RegTensor(asc.float32)
    reg.duplicate(register, value)
    stored(y, register)


def after_each(numbers, call, prepare=change):
    """What `call(y)` leaves in one place of UB, after each number has been prepared."""

    def body(at):
        for index, number in enumerate(numbers):
            prepare(number)
            call(at("UB"))
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)
            asc.data_copy(at("GM")[8 * index :], at("UB"), 8)
            asc.pipe_barrier(asc.PipeID.PIPE_ALL)

    bench = Bench(False, asc.float32, "Ascend950")
    bench.run(body)
    return bench.result["GM"].view(np.float32)[: 8 * len(numbers) : 8].tolist()


@pytest.mark.parametrize(
    "body",
    [
        lambda y: fill(y, NUMBER),
        lambda y: fill(y, global_number()),
        lambda y: fill(y, sum(NUMBER for _ in range(1))),
        lambda y: fill(y, NESTED["list"][0]),
        lambda y, table=NESTED: fill(y, table["list"][0]),
        lambda y: fill(y, float(ARRAY[0])),
        lambda y: fill(y, OBJECT.number),
        lambda y: fill(y, Settings.number),
        lambda y: fill(y, number_of(MODULE)),
    ],
)
def test_a_changed_global_is_seen(body):
    assert after_each([1, 2, 2, 1], reg.simd_vf(body)) == [1, 2, 2, 1]


def test_a_change_is_seen_through_an_argument():
    function = reg.simd_vf(lambda y, read, *arguments: fill(y, read(*arguments)))
    assert after_each([1, 2], lambda y: function(y, global_number)) == [1, 2]
    assert after_each([1, 2], lambda y: function(y, number_of, MODULE)) == [1, 2]


def test_a_captured_variable_is_seen():
    captured = 0

    def prepare(number):
        nonlocal captured
        captured = number

    assert after_each([1, 2], reg.simd_vf(lambda y: fill(y, captured)), prepare) == [1, 2]


def test_a_body_runs_again_only_after_a_change(capsys):
    def body(y):
        print(NUMBER)
        fill(y, NESTED["list"][0] + Settings.number + number_of(MODULE))

    assert after_each([1, 1, 1, 2, 2], reg.simd_vf(body)) == [3, 3, 3, 6, 6]
    assert capsys.readouterr().out.split() == ["1", "2"]
