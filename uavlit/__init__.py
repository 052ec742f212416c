"""Train detectors of tiny objects in UAV imagery. Each command is a function of the same name."""

from uavlit.api import export, fit, inspect, predict, report, score, sim, sweep, validate
from uavlit.errors import UserError

__all__ = ["UserError", "export", "fit", "inspect", "predict", "report", "score", "sim", "sweep", "validate"]
