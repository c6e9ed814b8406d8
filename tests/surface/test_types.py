import ctypes
import struct
from dataclasses import asdict

import numpy as np
import pytest
from kernels import codes, failure, ran, tensor, ub

import npuemu
from npuemu import asc
from npuemu.asc.language.core.dtype import KnownTypes
from npuemu.asc.language.core.ir_value import PlainValue
from npuemu.asc.language.core.struct import Field, Struct, StructField


class Tile(Struct):
    rows = Field(asc.int8, 3)
    scale = Field(asc.float32, 0.5)


class Plan(Struct):
    count = Field(asc.uint16)
    tile = StructField(Tile)
    total = Field(asc.int64, -1)


class Tight(Struct, pack=1):
    small = Field(asc.int8, 1)
    large = Field(asc.float64, 2.5)


@asc.jit
def calling(body: asc.ConstExpr):
    body()


def test_a_struct_packs_as_c_does():
    plan = Plan(count=7, tile=Tile(rows=-2))
    expected = struct.pack("=H2xb3xf4xq", 7, -2, 0.5, -1)
    assert plan.pack() == expected == ctypes.string_at(plan.addressof(), len(expected))
    assert Tight().pack() == struct.pack("=bd", 1, 2.5)


def test_each_core_has_its_own_copy_of_a_struct():
    @asc.jit
    def kernel(plan, out):
        plan.count = plan.count + 1
        plan.tile.rows = plan.tile.rows * 2
        tensor(out).set_value(asc.get_block_idx() * 16, plan.count * 100 + plan.tile.rows)

    plan, out = Plan(count=7), np.zeros((3, 16), np.int32)
    kernel[3](plan, out)
    assert out[:, 0].tolist() == [806] * 3
    assert (plan.count, plan.tile.rows) == (7, 3)


def test_nested_structs_are_held_by_value():
    tile = Tile()
    first, second, third = Plan(count=1, tile=tile), Plan(count=1), Plan(count=1)
    tile.rows = second.tile.rows = 9
    assert (first.tile.rows, second.tile.rows, third.tile.rows) == (3, 9, 3)


def test_a_struct_built_in_a_kernel_has_no_defaults():
    assert not codes(calling[1](lambda: Tile(rows=1).rows))
    assert codes(calling[1](lambda: Tile(rows=1).scale)) == ["unset-field"]


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (Plan, "no default"),
        (lambda: Tile(row=1), "no field 'row'"),
        (lambda: Tile(rows=200), "would see -56"),
        (lambda: Tile(rows=1.5), "is int8"),
        (lambda: Plan(count=1, tile=3), "is a Tile"),
        (lambda: Field(asc.half, 0), "not float16"),
    ],
)
def test_a_wrong_struct_is_refused(make, words):
    with pytest.raises(npuemu.UsageError, match=words):
        make()


def test_an_array_holds_typed_scalars():
    @asc.jit
    def kernel(out, at):
        values, filled = asc.array(asc.int16, [5, 6, 7]), asc.array(asc.int16, 2, fill_value=9)
        values[at] = filled[1] + len(values)
        for i in range(3):
            tensor(out).set_value(i, values[i])

    out = np.zeros(3, np.int16)
    kernel[1](out, 1)
    assert out.tolist() == [5, 12, 7]
    assert failure(kernel[1], out, 3).code == "out-of-bounds"
    assert codes(calling[1](lambda: asc.array(asc.int32, 2)[0])) == ["unset-field"]


def test_a_shape_has_a_stored_and_an_original_form():
    shape = asc.ShapeInfo(asc.array(asc.int32, [4, 16]), asc.array(asc.int32, [4, 13]), asc.DataFormat.ND)
    assert list(map(int, (shape.shape(1), shape.original_shape(1), asc.get_shape_size(shape)))) == [16, 13, 64]
    assert failure(calling[1], lambda: shape.shape(2)).code == "out-of-bounds"


TYPES = [
    *((asc.int8, np.int8), (asc.int16, np.int16), (asc.int32, np.int32), (asc.int64, np.int64)),
    *((asc.uint8, np.uint8), (asc.uint16, np.uint16), (asc.uint32, np.uint32), (asc.uint64, np.uint64)),
    *((asc.float16, np.float16), (asc.float32, np.float32), (asc.float64, np.float64)),
    *((asc.half, np.half), (asc.float_, np.single), (asc.double, np.double), (asc.int_, np.int32)),
]


@pytest.mark.parametrize(("ours", "theirs"), TYPES)
def test_a_data_type_describes_itself_as_numpy_does(ours, theirs):
    theirs = np.dtype(theirs)
    assert ours == asc.DataType(theirs.name) == getattr(KnownTypes, theirs.name)
    assert (str(ours), ours.sizeof()) == (theirs.name, theirs.itemsize)
    answers = ours.is_signed(), ours.is_unsigned(), ours.is_int(), ours.is_float(), ours.is_numeric(), ours.is_void()
    assert answers == tuple(theirs.kind in kinds for kinds in ("i", "u", "iu", "f", "iuf", ""))


def test_void_is_no_number():
    assert asc.void.is_void() and not asc.void.is_numeric()
    with pytest.raises(npuemu.UsageError, match="no size"):
        asc.void.sizeof()


HALF = asc.ConstExpr(2)


def test_a_constexpr_keeps_python_arithmetic_and_a_runtime_value_follows_c():
    @asc.jit
    def kernel(fixed: asc.ConstExpr[int], runtime, seen: asc.ConstExpr):
        seen.extend([fixed // HALF, runtime // HALF, isinstance(runtime, PlainValue), isinstance(fixed, PlainValue)])

    seen = []
    kernel[1](asc.ConstExpr(-7), -7, seen)
    assert list(map(int, seen)) == [-4, -3, 1, 0]
    assert (asc.ConstExpr.unwrap(HALF), asc.ConstExpr.unwrap(5), HALF.value) == (2, 5, 2)
    with pytest.raises(npuemu.UsageError, match=r"ConstExpr\[int\]"):
        kernel[1](1.5, 0, seen)


def test_runtime_values_have_methods():
    n = asc.number(300, asc.int32)
    answers = n.ceildiv(7), n.cast(asc.uint8), n.logical_and(0), n.logical_or(0), asc.ceildiv(300, 7)
    assert list(map(int, answers)) == [43, 44, 0, 1, 43]


def test_ranges_count_at_run_time_or_at_compile_time():
    seen = []
    calling[1](lambda: seen.extend([*asc.range(1, 6, 2), *asc.static_range(2)]))
    assert [(int(i), type(i)) for i in seen] == [(1, PlainValue), (3, PlainValue), (5, PlainValue), (0, int), (1, int)]


def test_the_fields_of_the_options_classes_are_the_options_of_jit():
    def body():
        asc.duplicate(ub(0), 1.0, 64)
        asc.duplicate(ub(0), 2.0, 64)

    every = asdict(asc.CompileOptions()) | asdict(asc.CodegenOptions()) | asdict(asc.LaunchOptions())
    with npuemu.Device(check="off"):
        ordered, bare = (ran(asc.jit(**every | {"auto_sync": on})(body)[1]()) for on in (True, False))
    assert (len(ordered), len(bare)) == (3, 2)
    with pytest.raises(npuemu.UsageError, match="no option 'autosync'"):
        asc.jit(autosync=False)(body)


def test_the_named_fixpipe_configs_choose_their_layouts():
    assert asc.FixpipeConfig.cfg_row_major() == asc.FixpipeConfig(asc.CO2Layout.ROW_MAJOR)
    assert asc.FixpipeConfig.cfg_nz() == asc.FixpipeConfig(asc.CO2Layout.NZ) != asc.FixpipeConfig.cfg_row_major()
