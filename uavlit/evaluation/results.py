"""What metrics.json holds, with types. Each is a dict too: `metrics.ap50` is `metrics["ap50"]`."""

from collections.abc import Mapping
from typing import Any


class _Fields(dict[str, Any]):
    def __getattr__(self, name: str) -> Any:
        if name in self:
            return self[name]
        raise AttributeError(f"{type(self).__name__} has no '{name}'")


class Scores(_Fields):
    """AP is a fraction of 1, and None where there is no object."""

    images: int
    objects: int
    ap50: float | None
    ap: float | None
    ap50_11pt: float | None
    ap50_interval: list[float] | None


class Slice(Scores):
    by: str
    value: str


class OperatingPoint(_Fields):
    threshold: float
    precision: float
    recall: float
    f1: float
    false_alarms_per_frame: float


class OperatingPoints(_Fields):
    stored: OperatingPoint | None  # at the threshold that `predict` uses
    best_f1: OperatingPoint | None
    recall: OperatingPoint | None
    false_alarms: OperatingPoint | None


class ClassScores(_Fields):
    objects: int
    shared_threshold: OperatingPoint | None  # at the stored threshold, or else at that of the best F1 over all classes
    best_f1: OperatingPoint | None
    precision_curve: list[float]


class Metrics(Scores):
    slices: list[Slice]
    operating_points: OperatingPoints
    # Only with several classes:
    classes: dict[str, ClassScores]
    confusion: list[list[int]]  # by true and by found class, in the order of `classes`, and then "nothing"
    # Only from `fit`:
    test: dict[str, "Metrics"]
    steps: int
    out: str  # the run's folder

    @staticmethod
    def of(content: Mapping[str, Any]) -> "Metrics":
        metrics = Metrics(content)
        metrics["slices"] = [Slice(part) for part in content["slices"]]
        metrics["operating_points"] = OperatingPoints(_with_typed_points(content["operating_points"]))
        if "classes" in content:
            by_class = content["classes"].items()
            metrics["classes"] = {name: ClassScores(_with_typed_points(scores)) for name, scores in by_class}
        if "test" in content:
            metrics["test"] = {name: Metrics.of(scores) for name, scores in content["test"].items()}
        return metrics


def _with_typed_points(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: OperatingPoint(value) if isinstance(value, dict) else value for name, value in fields.items()}
