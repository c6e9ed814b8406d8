"""Sweeps over tilings: `sweep` times many, verifies the leaders, and ranks them."""

from npuemu.tune.ranking import Ranking
from npuemu.tune.result import Sweep
from npuemu.tune.sweeping import sweep
from npuemu.tune.trial import Trial

__all__ = ["Ranking", "Sweep", "Trial", "sweep"]
