"""Train detectors of tiny objects in UAV imagery. Each command is a function of the same name.

A mistake of the caller's raises `uavlit.UserError`. Every name is imported when it is first used.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from uavlit.errors import IncompleteError, UserError, explained_os_errors

if TYPE_CHECKING:
    from uavlit.commands.export import export
    from uavlit.commands.fit import fit
    from uavlit.commands.inspect import inspect
    from uavlit.commands.predict import predict
    from uavlit.commands.report import report
    from uavlit.commands.score import score
    from uavlit.commands.sim import sim
    from uavlit.commands.sweep import sweep
    from uavlit.commands.validate import validate
    from uavlit.evaluation.results import Metrics
    from uavlit.inference.predictor import Found, Predictor, load
    from uavlit.training.datamodule import DetectionDataModule
    from uavlit.training.module import DetectionModule

__version__ = "0.2.0"
__all__ = [
    "DetectionDataModule",
    "DetectionModule",
    "Found",
    "IncompleteError",
    "Metrics",
    "Predictor",
    "UserError",
    "export",
    "fit",
    "inspect",
    "load",
    "predict",
    "report",
    "score",
    "sim",
    "sweep",
    "validate",
]

_NOT_COMMANDS = {
    "DetectionDataModule": "uavlit.training.datamodule",
    "DetectionModule": "uavlit.training.module",
    "Found": "uavlit.inference.predictor",
    "Metrics": "uavlit.evaluation.results",
    "Predictor": "uavlit.inference.predictor",
    "load": "uavlit.inference.predictor",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'uavlit' has no attribute '{name}'")
    with explained_os_errors():
        return getattr(import_module(_NOT_COMMANDS.get(name, f"uavlit.commands.{name}")), name)


def __dir__() -> list[str]:
    return __all__
