"""What `npuemu op` knows of each operator in `npuemu.ops`. An operator is one entry in `OPERATORS`."""

import argparse
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import npuemu
from npuemu.cli import defaults

Shape: TypeAlias = tuple[int, ...]


def dimensions(text: str) -> Shape:
    if not re.fullmatch(r"\s*\d+(\s*[xX\u00d7*]\s*\d+)*\s*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not whole numbers joined by x, such as 480x640")
    return tuple(map(int, re.findall(r"\d+", text)))


def pairs(text: str) -> tuple[tuple[int, int], ...]:
    if not re.fullmatch(r"\s*-?\d+\s*:\s*-?\d+(\s*,\s*-?\d+\s*:\s*-?\d+)*\s*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not BEFORE:AFTER for each axis, such as 0:0,2:2,3:3")
    numbers = list(map(int, re.findall(r"-?\d+", text)))
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


class Knob(NamedTuple):
    """A keyword of `run`. A `bool` is on by default, and its flag turns it off, unless `turns_on`."""

    about: str
    type: Callable[[str], Any] = int
    metavar: str = "N"
    default: str | None = None
    """As it would be typed."""
    flag: str | None = None
    is_mathematical: bool = False
    """Whether it changes the result, so that `reference` takes it too."""
    is_tiled: bool = True
    """Whether `tiling` takes it."""
    turns_on: bool = False
    reader: str | None = None
    """For a knob that may name a file, the function of the operator's module that reads it."""
    usually: str | None = None
    """The default in words, where `Operator.for_input` chooses it."""


@dataclass(frozen=True)
class Operator:
    about: str
    inputs: tuple[str, ...]
    dtypes: tuple[str, ...]
    """The default is first."""
    form: str
    """What `--shape` holds."""
    ranks: range
    """How many numbers `--shape` may have."""
    shape: str
    """The default `--shape`."""
    shapes: Callable[..., Sequence[Shape]]
    """From the numbers of `--shape` to the shape of each input."""
    problem: Callable[..., Mapping[str, Any]]
    """From the inputs to the arguments of `tiling`, less `dtype` and the knobs."""
    knobs: Mapping[str, Knob] = field(default_factory=dict)
    is_exact: bool = False
    """If not, the function of `tolerances` with the operator's name gives the error allowed in each element."""
    takes_images: bool = False
    is_planar: bool = False
    """Whether an image is read as [1, C, H, W] of the default type."""
    is_batched: bool = False
    """Whether an image is read as [1, H, W, C]."""
    gives_pictures: bool = True
    """Whether the result for an image is an image too."""
    companions: Callable[[Shape], Sequence[Shape]] | None = None
    """From the shape of a lone input file to those of the inputs to generate. With it, later files are optional."""
    for_input: Callable[[Shape, Mapping[str, Any]], dict[str, Any]] | None = None
    """From the shape of the first input and the options given, to the defaults that suit it better."""
    for_tiling: Callable[[dict[str, Any]], dict[str, Any]] = dict
    """Mends the arguments of `tiling`, where they are not in the terms of `run`."""
    chip: str | None = None
    """What it runs on without `--chip`, if not the default chip."""
    usual_sweep: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """What `npuemu tune` sweeps without a `--knob`, if not the knobs that most operators share."""
    simt_sweep: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """What it sweeps instead on a chip with SIMT, where the operator has another kernel."""

    def usual_options(self) -> dict[str, Any]:
        return {name: knob.type(knob.default) for name, knob in self.knobs.items() if knob.default}

    def with_files_read(self, module: Any, knobs: Mapping[str, Any]) -> dict[str, Any]:
        """So that a file is read once, however many calls get it."""
        readers = {name: getattr(module, knob.reader) for name, knob in self.knobs.items() if knob.reader}
        return {name: readers[name](value) if name in readers else value for name, value in knobs.items()}

    def flag(self, name: str) -> str:
        knob = self.knobs[name]
        return knob.flag or f"--{'no-' * (knob.type is bool and not knob.turns_on)}{name.replace('_', '-')}"


def _switch(about: str, is_mathematical: bool = False) -> Knob:
    return Knob(about, bool, is_mathematical=is_mathematical, turns_on=True)


def _bicubic_tiling(arguments: dict[str, Any]) -> dict[str, Any]:
    """The tiler takes the kernel's type, and scales of input over output."""
    mended = {name: 1 / value if name.startswith("scales_") and value else value for name, value in arguments.items()}
    has_simt = npuemu.current_device().chip.simt
    return mended if mended.pop("native") or has_simt else mended | {"dtype": "float32"}


_RGB = '{"aipp_mode": "static", "input_format": "RGB888_U8"}'
_THREADS = 128, 256, 512, 1024, 2048
_SHARED = {"buffers": Knob("buffers in each queue; 2 is double buffering"), "cores": Knob("the most cores to use")}

OPERATORS = {
    "add": Operator(
        about="z = x + y, on the vector cores",
        inputs=("x", "y"),
        dtypes=("float32", "float16", "int32", "int16"),
        form="N[xN...]",
        ranks=range(1, 9),
        shape="1048576",
        shapes=lambda *shape: (shape, shape),
        problem=lambda x, _: {"length": x.size},
        knobs={"tile": Knob("elements in a tile"), **_SHARED},
        is_exact=True,
    ),
    "matmul": Operator(
        about="C = A B, on the cube cores",
        inputs=("a", "b"),
        dtypes=("float16", "float32", "int8"),
        form="MxNxK",
        ranks=range(3, 4),
        shape="512x512x512",
        shapes=lambda m, n, k: ((m, k), (k, n)),
        problem=lambda a, b: {"m": a.shape[0], "n": b.shape[1], "k": a.shape[1]},
        knobs={
            "out_dtype": Knob("the type of C, if not float32 (int32 for int8)", str, "TYPE", is_mathematical=True),
            "base_m": Knob("rows in a tile of C"),
            "base_n": Knob("columns in a tile of C"),
            "base_k": Knob("terms that one mmad sums"),
            **_SHARED,
        },
    ),
    "resize_bilinear": Operator(
        about="bilinear resize of an image, on the vector cores",
        inputs=("x",),
        dtypes=("uint8", "float32"),
        form="[Bx]HxW[xC]",
        ranks=range(2, 5),
        shape="480x640x3",
        shapes=lambda *shape: (shape,),
        problem=lambda x: {"shape": x.shape},
        knobs={
            "output_size": Knob("the result's height and width", dimensions, "HxW", "224x224", "--size", True),
            "tile_h": Knob("output rows in a tile"),
            "tile_w": Knob("output columns in a tile"),
            "row_cache": Knob("load and interpolate each source row every time it is needed", bool),
            **_SHARED,
        },
        is_exact=True,
        takes_images=True,
    ),
    "bicubic_aa": Operator(
        about="anti-aliased bicubic resize, on the cube and vector cores",
        inputs=("x",),
        dtypes=("float32", "float16", "bfloat16"),
        form="NxCxHxW",
        ranks=range(4, 5),
        shape="1x3x360x480",
        shapes=lambda *shape: (shape,),
        problem=lambda x: {"shape": x.shape},
        knobs={
            "output_size": Knob("the result's height and width", dimensions, "HxW", "224x224", "--size", True),
            "align_corners": _switch("take the scale from the corner pixels, as PyTorch does", is_mathematical=True),
            "scales_h": Knob("output over input, if not that of the heights", float, "X", is_mathematical=True),
            "scales_w": Knob("the same for the widths", float, "X", is_mathematical=True),
            "native": _switch("compute 16-bit types as they are, not as float32", is_mathematical=True),
            "slice_size": Knob("outputs that share a tile of weights"),
            "min_chunk": Knob("the fewest rows of a leftover slice that a block takes"),
            "buffers": Knob("slots for tiles of weights; 2 is double buffering"),
            "vector_cores": Knob("vector cores of each block that work, 1 or 2"),
            "vector_windows": _switch("find each output's window on the vector unit"),
            "base_m": Knob("rows in a tile of a product"),
            "base_n": Knob("columns in a tile of a product"),
            "base_k": Knob("terms that one mmad sums"),
            "threads": Knob("on an Ascend 950, threads on each vector core"),
            "cores": Knob("the most cube cores to use, or vector cores on an Ascend 950"),
        },
        takes_images=True,
        is_planar=True,
        for_tiling=_bicubic_tiling,
        simt_sweep={"threads": _THREADS},
    ),
    "softmax": Operator(
        about="softmax along the last axis, on the vector cores",
        inputs=("x",),
        dtypes=("float32", "float16"),
        form="[...x]WIDTH",
        ranks=range(1, 9),
        shape="1024x1024",
        shapes=lambda *shape: (shape,),
        problem=lambda x: {"shape": x.shape},
        knobs={"rows": Knob("rows in a tile"), **_SHARED},
    ),
    "rms_norm": Operator(
        about="RMS normalisation along the last axis, on the vector cores",
        inputs=("x", "gamma"),
        dtypes=("float32", "float16"),
        form="[...x]WIDTH",
        ranks=range(1, 9),
        shape="1024x1024",
        shapes=lambda *shape: (shape, shape[-1:]),
        problem=lambda x, _: {"shape": x.shape},
        knobs={
            "epsilon": Knob("added to the mean square", float, "X", "1e-6", is_mathematical=True, is_tiled=False),
            "rows": Knob("rows in a tile"),
            **_SHARED,
        },
    ),
    "matmul_leaky_relu": Operator(
        about="leaky_relu(A B + bias), on the cube and vector cores",
        inputs=("a", "b", "bias"),
        dtypes=("float16", "float32"),
        form="MxNxK",
        ranks=range(3, 4),
        shape="512x512x512",
        shapes=lambda m, n, k: ((m, k), (k, n), (n,)),
        problem=lambda a, b, _: {"m": a.shape[0], "n": b.shape[1], "k": a.shape[1], "has_bias": True},
        knobs={
            "alpha": Knob("the slope below zero", float, "X", "0.01", is_mathematical=True, is_tiled=False),
            "base_m": Knob("rows in a tile of C"),
            "base_n": Knob("columns in a tile of C"),
            "cores": Knob("the most vector cores to use"),
        },
    ),
    "winograd": Operator(
        about="5x5 convolution by Winograd's method, on the cube and vector cores",
        inputs=("x", "w", "bias"),
        dtypes=("float32", "float16"),
        form="NxCxHxWxFILTERS",
        ranks=range(5, 6),
        shape="1x32x56x56x32",
        shapes=lambda n, c, h, w, k: ((n, c, h, w), (k, c, 5, 5), (k,)),
        problem=lambda x, w, *_: {"shape": x.shape, "filters": len(w)},
        knobs={
            "padding": Knob("zeros on each side: one number, or two", dimensions, "YxX", is_mathematical=True),
            "activation": Knob("relu or relu6", str, "NAME", is_mathematical=True),
            "tile_block": Knob("tiles of 2x2 outputs in a strip"),
            "channel_block": Knob("channels that are transformed at once"),
            "m_block": Knob("tiles in one product"),
            "base_m": Knob("rows of an mmad"),
            "base_n": Knob("columns of an mmad"),
            "base_k": Knob("terms that one mmad sums"),
            "schedule": Knob("barriers or pipeline", str, "NAME", "barriers"),
            "chunk": Knob("strips that go through the pipeline at once"),
            **_SHARED,
        },
        takes_images=True,
        is_planar=True,
        gives_pictures=False,
        companions=lambda x: ((16, *x[1:2], 5, 5), (16,)),
    ),
    "aipp": Operator(
        about="crop, colour conversion, normalisation and padding of images, on an Ascend 950",
        inputs=("images",),
        dtypes=("uint8",),
        form="NxHxWxC",
        ranks=range(4, 5),
        shape="1x224x224x3",
        shapes=lambda *shape: (shape,),
        problem=lambda images: {"images_shape": images.shape},
        knobs={
            "config": Knob(
                "an ATC or JSON file, or its text",
                str,
                "FILE",
                _RGB,
                is_mathematical=True,
                reader="read_config",
                usually="grey, RGB or RGBA by the number of channels, with no crop or conversion",
            ),
            "rank": Knob("the related_input_rank of the block to use", is_mathematical=True),
            "params": Knob("the block of dynamic parameters", str, "FILE", is_mathematical=True, reader="read_params"),
            "output_shape": Knob("if not that of the crop and its padding", dimensions, "SHAPE", is_mathematical=True),
            "output_dtype": Knob("float16 or uint8", str, "TYPE", "float16", is_mathematical=True),
            "output_layout": Knob("NCHW or NHWC", str, "LAYOUT", "NCHW", is_mathematical=True),
            "threads": Knob("threads on each core, from 128 to 2048"),
            "item_side": Knob("a thread makes 1 pixel at a time, or a square of 2"),
            "contiguous": _switch("give each core one range of the items"),
            "dynamic": _switch("hand a static configuration to the kernel as dynamic parameters"),
            "cores": Knob("the most cores to use"),
        },
        is_exact=True,
        takes_images=True,
        is_batched=True,
        for_input=defaults.aipp,
        gives_pictures=False,
        for_tiling=lambda arguments: {name: value for name, value in arguments.items() if name != "dtype"},
        chip="Ascend950",
        usual_sweep={"threads": _THREADS, "item_side": (1, 2), "contiguous": (False, True)},
    ),
    "pad_edge": Operator(
        about="padding that repeats the edge, on the vector cores of an Ascend 950",
        inputs=("x",),
        dtypes=("float16", "float32", "float64", "bfloat16", "uint8", "int8", "int16", "int32", "int64"),
        form="N[xN...]",
        ranks=range(1, 9),
        shape="3x224x224",
        shapes=lambda *shape: (shape,),
        problem=lambda x: {"shape": x.shape},
        knobs={
            "pads": Knob(
                "BEFORE:AFTER for each axis, such as 3:3,3:3,0:0 for a colour picture; a negative number crops",
                pairs,
                "B:A,...",
                "0:0,3:3,3:3",
                is_mathematical=True,
                usually="3:3 for the last two axes",
            ),
            "strategy": Knob("simt, simt_huge, huge_width, normal_width or gather, if not the tiler's", str, "NAME"),
            "simt_elements": Knob("the most output elements that go to SIMT"),
            "gather_row_bytes": Knob("the longest output row that goes to gather"),
            "cap": Knob("the most bytes in a tile"),
            "ub_axis": Knob("the merged axis that tiles cut"),
            "ub_factor": Knob("steps of that axis in a tile"),
            "min_core_share": Knob("the share of the cores below which tiles shrink", float, "X"),
            "min_tile_bytes": Knob("tiles shrink to no fewer bytes of input than this"),
            "threads": Knob("threads in a SIMT block"),
            **_SHARED,
        },
        is_exact=True,
        takes_images=True,
        for_input=defaults.pad_edge,
        chip="Ascend950",
        usual_sweep={"strategy": ("simt", "huge_width", "normal_width", "gather"), "buffers": (1, 2)},
    ),
}
