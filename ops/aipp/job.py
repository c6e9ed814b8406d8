"""A whole call, checked: the arguments that `run`, `tiling` and `reference` share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import npuemu

from ..arguments import MAX_ELEMENTS, Array, element_type, input_array, whole_number
from .config import ConfigLike, read_config
from .fields import Fields
from .params import read_params, unpacked
from .settings import Frame, Key, Shape, Source, frame_of, refuse_unsupported, source_of

LAYOUTS = ("NCHW", "NHWC")


@dataclass(frozen=True)
class Job:
    """`frames` has one entry if the job is static. A dynamic one without its parameters has none, and no `source`."""

    images_shape: Shape
    is_planar: bool
    dtype: np.dtype[Any]
    channels: int
    size: Shape
    """The output's height and width."""
    source: Source | None
    frames: tuple[Frame, ...]
    is_dynamic: bool
    params: bytes | None

    @property
    def output_shape(self) -> Shape:
        batch = self.images_shape[0]
        return (batch, self.channels, *self.size) if self.is_planar else (batch, *self.size, self.channels)


def checked_job(
    name: str, shape: Any, config: ConfigLike, output_shape: Any, dtype: Any, layout: Any, params: Any, rank: int | None
) -> Job:
    """All that the tiler checks. `name` is what the caller calls the images' `shape`."""
    images = _shape(name, shape, "NHWC")
    element = element_type("output_dtype", dtype, ("float16", "uint8"))
    if not isinstance(layout, str) or (order := layout.strip().upper()) not in LAYOUTS:
        raise npuemu.UsageError(f"`output_layout` must be NCHW or NHWC, not {layout!r}")
    output = (
        None if output_shape is None else dict(zip(order, _shape("output_shape", output_shape, order), strict=True))
    )
    if output and output["N"] != images[0]:
        raise npuemu.UsageError(f"`output_shape` has a batch of {output['N']}, and the images have {images[0]}")

    fields = read_config(config).block(rank)
    is_dynamic = fields.choice("aipp_mode", ("static", "dynamic")) == "dynamic"
    refuse_unsupported(fields)
    if params is not None and not is_dynamic:
        raise fields.error("aipp_mode", "is static, so `params` would be ignored; leave them out, or make it dynamic")
    block = None if params is None else read_params(params)
    header, records = (fields, [fields]) if block is None else unpacked(block, images[0])
    source = None if is_dynamic and block is None else source_of(header, images)
    size, frames = (output["H"], output["W"]) if output else None, []
    if source:
        for record in records:
            refuse_unsupported(record)
            frames.append(frame := frame_of(record, source, size, element == np.float16))
            size = size or (frame.rows.padded, frame.columns.padded)
    if output and output["C"] != 3:
        _require_gray(output["C"], source, order)
    if size is None:
        raise _lacks_params(fields)
    channels = output["C"] if output else 3
    return Job(images, order == "NCHW", element, channels, size, source, tuple(frames), is_dynamic, block)


def checked_call(
    images: Any, config: ConfigLike, output_shape: Any, dtype: Any, layout: Any, params: Any, rank: int | None
) -> tuple[Array, Job, Source]:
    """With what only a launch checks."""
    array, config = input_array("images", images, ("uint8",)), read_config(config)
    job = checked_job("images.shape", array.shape, config, output_shape, dtype, layout, params, rank)
    if job.source is None:
        raise _lacks_params(config.block(rank))
    for number, frame in enumerate(job.frames):
        if (made := (frame.rows.padded, frame.columns.padded)) != job.size:
            what = ("the crop" if frame.crops else "the source") + f" of frame {number}" * job.is_dynamic
            raise npuemu.UsageError(
                f"{what} is {made[0]}x{made[1]}, and `output_shape` makes the output {job.size[0]}x{job.size[1]}; "
                "they must be equal, because this operator does not resize"
            )
    return array, job, job.source


def _lacks_params(fields: Fields) -> npuemu.UsageError:
    return fields.error("aipp_mode", "is dynamic, so the job needs `params`, the block of dynamic parameters")


def _require_gray(channels: int, source: Source | None, order: str) -> None:
    if channels != 1 or (source and source.key not in (Key.RGB_GRAY, Key.YUV_GRAY)):
        raise npuemu.UsageError(
            f"`output_shape`, read as {order}, has C = {channels}; it must be 3, or 1 if the result is gray"
        )


def _shape(name: str, value: Any, order: str) -> Shape:
    is_sequence = isinstance(value, tuple | list) or (isinstance(value, np.ndarray) and value.ndim == 1)
    if not is_sequence or len(value) != 4:
        raise npuemu.UsageError(f"`{name}` must be 4 sizes, [{', '.join(order)}], not {value!r}")
    return tuple(whole_number(f"{name}[{i}]", side, MAX_ELEMENTS) for i, side in enumerate(value))
