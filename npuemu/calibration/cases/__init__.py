"""Kernels that were timed on silicon, written again in the kernel language, with their measurements."""

from npuemu.calibration.cases.case import ARCHITECTURES, Case, load_cases
from npuemu.calibration.cases.plans import Effort
from npuemu.calibration.cases.prediction import Prediction, predict

__all__ = ["ARCHITECTURES", "Case", "Effort", "Prediction", "load_cases", "predict"]
