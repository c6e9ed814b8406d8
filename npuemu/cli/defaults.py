"""The defaults of `npuemu op` that follow the input. Each function takes its shape and the options that were given."""

import json
from collections.abc import Mapping
from typing import Any

_AIPP_FORMATS = {1: "YUV400_U8", 4: "XRGB8888_U8"}
"""By the number of channels, where it is not RGB."""


def aipp(shape: tuple[int, ...], given: Mapping[str, Any]) -> dict[str, Any]:
    if "config" in given or len(shape) != 4 or shape[3] not in _AIPP_FORMATS:
        return {}
    batch, height, width, channels = shape
    config = json.dumps({"aipp_mode": "static", "input_format": _AIPP_FORMATS[channels]})
    if channels > 1:
        return {"config": config}
    is_planar = given.get("output_layout", "").strip().upper() != "NHWC"
    return {"config": config, "output_shape": (batch, 1, height, width) if is_planar else shape}


def pad_edge(shape: tuple[int, ...], _: Mapping[str, Any]) -> dict[str, Any]:
    return {"pads": tuple((3, 3) if axis >= len(shape) - 2 else (0, 0) for axis in range(len(shape)))}
