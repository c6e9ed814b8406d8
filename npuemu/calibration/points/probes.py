"""What npuemu predicts for a measured point."""

from npuemu.calibration.points import compute, memory
from npuemu.calibration.points.point import Point
from npuemu.chips import Chip, load_chip
from npuemu.errors import UnsupportedError


def predict_point(point: Point, chip: Chip | None = None) -> float:
    """Repeat a point's test, on its own chip unless another is given. The result is in the point's unit."""
    if not point.probe:
        raise UnsupportedError(f"{point.operation} cannot be predicted: {point.doubt}")
    arguments = {name: int(value) for name, value in (pair.split("=") for pair in point.arguments.split())}
    probe = getattr(memory, point.probe, None) or getattr(compute, point.probe)
    return float(probe(chip or load_chip(point.chip), point, **arguments))
