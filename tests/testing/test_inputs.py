"""The vendor's .bin files, and awkward sizes."""

import struct

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernels import operands, queue_add

import npuemu
from npuemu import asc
from npuemu.testing import compare, load_bin, save_bin, tail_shapes, tail_sizes


def test_bare_bytes_go_through_a_kernel(tmp_path):
    x, y, _ = operands(128)
    for name, array in (("input_x", x), ("input_y", y), ("golden", x + y)):
        array.tofile(tmp_path / f"{name}.bin")
    z = np.zeros((2, 64), np.float32)
    x, y = load_bin(tmp_path / "input_x.bin", "Float32", (2, -1)), load_bin(tmp_path / "input_y.bin", asc.float32)
    queue_add[2](x, y, z, 64, 64, 1)
    assert (x.shape, x.flags.writeable) == ((2, 64), True)
    assert compare(z, load_bin(tmp_path / "golden.bin", np.float32))
    save_bin(z, tmp_path / "output/z.bin")
    assert (tmp_path / "output/z.bin").read_bytes() == (tmp_path / "golden.bin").read_bytes()


def test_files_are_in_c_order_and_little_endian(tmp_path):
    save_bin(np.array([[1, 2], [3, 4]], ">i2").T, path := tmp_path / "a.bin")
    assert path.read_bytes() == struct.pack("<4h", 1, 3, 2, 4)
    save_bin(np.array([1, -2], ml_dtypes.bfloat16), path)
    assert path.read_bytes() == bytes.fromhex("803f00c0")
    assert load_bin(path, "bfloat16", 2).tolist() == [1, -2]


@pytest.mark.parametrize(
    ("content", "dtype", "shape", "words"),
    [
        (bytes(10), "float32", None, "10 bytes, which is no whole number of float32 elements, at 4 bytes each"),
        (bytes(24), "float32", (3, 4), r"24 bytes, and float32 of shape \(3, 4\) takes 48; .* 2-byte elements"),
        (bytes(40), "int8", 39, r"40 bytes, and int8 of shape \(39,\) takes 39$"),
        (bytes(24), "float16", (-1, 5), "slices of 5 float16"),
        (b"", "int8", None, "is empty"),
        (b"\x93NUMPY\x01\x00", "int8", None, "numpy.load"),
        (b"version https://git-lfs.github.com/spec/v1\n", "int8", None, "git lfs pull"),
        (None, "int8", None, "cannot read .*No such file"),
        (bytes(8), "float", None, "say float32 or float64"),
        (bytes(8), "f32", None, "no data type"),
        (bytes(8), object, None, "not a type of real numbers"),
        (bytes(8), "int4", None, "packed"),
        (bytes(8), "int8", (-1, -1), "a shape is whole numbers"),
    ],
)
def test_a_file_that_does_not_fit_is_named(tmp_path, content, dtype, shape, words):
    if content is not None:
        (tmp_path / "x.bin").write_bytes(content)
    with pytest.raises(npuemu.UsageError, match=words):
        load_bin(tmp_path / "x.bin", dtype, shape)


@given(st.integers(1, 5000), st.sampled_from([None, "int8", "float32"]), st.integers(1, 48))
def test_sizes_straddle_the_tile_and_the_cores(tile, dtype, cores):
    sizes = tail_sizes(tile, dtype, cores=cores)
    assert sizes == sorted(set(sizes)) and sizes[0] == 1 and len(sizes) <= 20
    assert {tile - 1, tile, tile + 1, cores * tile - 1, cores * tile + 1} - {0} <= set(sizes)


def test_a_type_adds_tails_around_its_block_and_its_repeat():
    assert set(tail_sizes(1024, "float16")) - set(tail_sizes(1024)) == {15, 17, 1039, 1040, 1041, 1151, 1153}


def test_shapes_have_tails_on_each_axis_and_on_all():
    shapes = tail_shapes((16, 64), np.float32)
    assert {(1, 1), (17, 64), (16, 65), (16, 73), (15, 63), (17, 65)} <= set(shapes)
    assert (23, 64) not in shapes


@pytest.mark.parametrize("call", [lambda: tail_sizes(0), lambda: tail_sizes(2.5), lambda: tail_shapes(64)])
def test_a_wrong_tile_is_refused(call):
    with pytest.raises(npuemu.UsageError, match="tile"):
        call()
