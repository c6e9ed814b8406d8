"""Single instructions and short loops that were timed on silicon, each with a small kernel that repeats the test."""

from npuemu.calibration.points.point import Point, load_points
from npuemu.calibration.points.probes import predict_point

__all__ = ["Point", "load_points", "predict_point"]
