"""Upstream's cases for AIPP, whose files name their sources, and the builders that the tests of it share."""

import hashlib
import json
import math
import re
import struct
from pathlib import Path

import numpy as np

import npuemu
from npuemu.ops import aipp

FOLDER = Path(__file__).parent / "ops" / "cases"
CASES = {
    case["name"].removeprefix("aipp_tiling_"): case
    for path in sorted(FOLDER.glob("aipp_*.json"))
    for case in json.loads(path.read_text())["cases"]
}
FORMATS = {1: "YUV420SP_U8", 2: "XRGB8888_U8", 5: "RGB888_U8", 10: "YUV400_U8"}
DYNAMIC = "aipp_op { aipp_mode: dynamic }"
_ATC_NAMES = {
    "inputSizeH": "src_image_size_h",
    "inputSizeW": "src_image_size_w",
    "cropSwitch": "crop",
    "cropStartPosH": "load_start_pos_h",
    "cropStartPosW": "load_start_pos_w",
    "paddingSwitch": "padding",
    "padValue": "padding_value",
    "inBias": "input_bias",
    "outBias": "output_bias",
    "dtcPixelMeanChn": "mean_chn",
    "dtcPixelMinChn": "min_chn",
    "dtcPixelVarReciChn": "var_reci_chn",
}
_SAME_NAMES = re.compile(r"\w+Switch|cropSize.|\w+PaddingSize")


def snake(name):
    return re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", name)


def atc(input_format="RGB888_U8", **fields):
    """A static block, a field to a line from line 4. A list stands for the fields that end in its indices."""
    lines = {"aipp_mode": "static", "input_format": input_format}
    for name, value in fields.items():
        if name == "matrix":
            lines |= {f"matrix_r{r}c{c}": value[r][c] for r in range(3) for c in range(3)}
        elif isinstance(value, list | tuple):
            lines |= {f"{name}_{index}": item for index, item in enumerate(value)}
        else:
            lines[name] = json.dumps(value) if isinstance(value, bool) else value
    return "aipp_op {\n" + "".join(f"  {name}: {value}\n" for name, value in lines.items()) + "}\n"


def config_of(case):
    """The case's own text or, for one that names a file, a block written from the tiling that upstream made of it."""
    if "config_json" in case["input"]:
        return case["input"]["config_json"]
    made = case["expected"]
    if made["tilingKey"] == 100:
        return DYNAMIC
    fields = {
        _ATC_NAMES.get(name, snake(name)): made[name]
        for name in made
        if name in _ATC_NAMES or _SAME_NAMES.fullmatch(name)
    }
    columns = [0, 1, 2] if not made["rbuvSwapSwitch"] else [0, 2, 1] if made["imageFormat"] == 1 else [2, 1, 0]
    return atc(FORMATS[made["imageFormat"]], matrix=np.array(made["cscMatrix"])[:, columns], **fields)


def tiling_of(case, config):
    return aipp.tiling(
        config=config, **{name: value for name, value in case["input"].items() if name.startswith(("images", "output"))}
    )


def assert_tiling(case, config):
    plan = tiling_of(case, config)
    for name, wanted in case["expected"].items():
        if name != "output":
            np.testing.assert_allclose(getattr(plan, snake(name)), wanted, rtol=1e-6, atol=0, err_msg=name)


def arguments_of(case, config):
    given = case["input"]
    index = np.arange(math.prod(given["images_shape"]), dtype=np.uint32)
    images = (167 * index + 13 * (index // 251) + 7).astype(np.uint8).reshape(given["images_shape"])
    params = bytes.fromhex(given["params_hex"]) if "params_hex" in given else None
    return images, config, given["output_shape"], given["output_dtype"], given["output_layout"], params


def has_output(case):
    return "output_sha256" in case or "output" in case["expected"]


def assert_output(case, y):
    assert (list(y.shape), y.dtype.name) == (case["input"]["output_shape"], case["input"]["output_dtype"])
    if "output_sha256" in case:
        assert hashlib.sha256(y.tobytes()).hexdigest() == case["output_sha256"]
    else:
        assert y.ravel().tolist() == case["expected"]["output"]


def strictly(*arguments, **knobs):
    """The result of `run`, whose only finding may be that pyasc has no SIMT."""
    with npuemu.Device("Ascend950", check="strict") as device:
        y = aipp.run(*arguments, **knobs)
    (launch,) = device.launches
    assert [finding for finding in launch.findings if "`simt`" not in finding.message] == []
    return y


def header(code=5, switches=(0, 0, 0), batch=1, size=(6, 8), matrix=(0,) * 9, out_bias=(0,) * 3, in_bias=(0,) * 3):
    return struct.pack("<Bbbbb3xii9h6x6B18x", code, *switches, batch, *size[::-1], *matrix, *out_bias, *in_bias)


def record(switches=(0, 0, 0, 0), crop=(0,) * 4, padding=(0,) * 4, mean=(0,) * 4, minimum=(0,) * 4, scale=(1,) * 4):
    """`crop` is x, y, width and height, and `padding` is top, bottom, left and right."""
    return struct.pack("<4b4x12i4h8e16x", *switches, *crop, 0, 0, 0, 0, *padding, *mean, *minimum, *scale)
