"""The one evaluator: everything that metrics.json says about a set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from uavlit.boxes import Detections, sides
from uavlit.config.schema import EvalConfig
from uavlit.evaluation.confusion import Confusion, confusion_at
from uavlit.evaluation.matching import Matcher, Matches
from uavlit.evaluation.operating import detection_range, operating_points, recall_by_length, threshold_to_store
from uavlit.evaluation.precision import precision_curve
from uavlit.evaluation.slices import Slicer
from uavlit.evaluation.truth import Truth


@dataclass(frozen=True)
class Diagnosis:
    metrics: dict[str, Any]
    matches: Matches
    detections: Sequence[Detections]  # of each frame
    confusion: Confusion

    @property
    def threshold(self) -> float | None:
        """The stored one, or for a detector that has none, that of the best F1."""
        return shown_threshold(self.metrics["operating_points"])


def shown_threshold(points: dict[str, Any]) -> float | None:
    point = points.get("stored") or points["best_f1"]
    return point["threshold"] if point else None


def diagnose(
    truth: Truth, detections: Sequence[Detections], config: EvalConfig, *, chooses_threshold: bool = False
) -> Diagnosis:
    """`detections` has an entry for each frame, with labels that count the truth's classes.

    With `chooses_threshold`, these are a run's validation frames, and they set the threshold unless `config` does.
    """
    kept = [found[found.scores >= config.conf] for found in detections]
    matcher = Matcher(truth, kept, config.reference_size)
    slicer = Slicer(matcher, config)
    matches, frames = slicer.matches(None, None), len(truth.sizes)
    if chooses_threshold and config.threshold is None:
        config = config.model_copy(update={"threshold": threshold_to_store(matches)})
    points = operating_points(matches, frames, config)
    threshold = shown_threshold(points)
    lowest_kept = np.inf if threshold is None else threshold
    is_found = matches.object_scores >= lowest_kept
    by_length = recall_by_length(sides(truth.boxes[matches.objects]).max(1), is_found)
    metrics = slicer.scores(matches, np.ones(frames, bool)) | {
        "protocol": config.model_dump(include={"conf", "nms_iou", "reference_size", "max_size"}),
        "operating_points": points,
        "range": detection_range(by_length, config.recall, config.camera),
        "precision_curve": precision_curve(matches),
        "slices": slicer.slices(),
    }
    confusion = confusion_at(lowest_kept, matcher, matches)
    if len(truth.classes) > 1:
        metrics["classes"] = _by_class(truth, matches, config.model_copy(update={"threshold": threshold}))
        metrics["confusion"] = confusion.counts.tolist()
    return Diagnosis(metrics, matches, kept, confusion)


def _by_class(truth: Truth, matches: Matches, config: EvalConfig) -> dict[str, dict[str, Any]]:
    classes = {}
    for label, name in enumerate(truth.classes):
        own = matches.of_class(label)
        frames = len(truth.sizes) if truth.labelled is None else int(truth.labelled[:, label].sum())
        points = operating_points(own, frames, config)
        classes[name] = {
            "objects": len(own.objects),
            "shared_threshold": points["stored"],
            "best_f1": points["best_f1"],
            "precision_curve": precision_curve(own),
        }
    return classes


def quick_scores(truth: Truth, detections: Sequence[Detections], config: EvalConfig) -> dict[str, Any]:
    """For use during training: overall and by size, with the threshold to store and without intervals."""
    slicer = Slicer(Matcher(truth, detections, config.reference_size), config.model_copy(update={"resamples": 0}))
    matches = slicer.matches(None, None)
    threshold = threshold_to_store(matches) if config.threshold is None else config.threshold
    scores = slicer.scores(matches, np.ones(len(truth.sizes), bool))
    return scores | {"threshold": threshold, "slices": slicer.size_slices()}


def headline_scores(metrics: dict[str, Any], prefix: str, by: Sequence[str] = ("size",)) -> dict[str, float | None]:
    """Flat names, such as val/ap50 and val/size_8-16/ap50."""
    parts = {prefix: metrics} | {
        f"{prefix}/{part['by']}_{part['value']}": part for part in metrics["slices"] if part["by"] in by
    }
    return {f"{name}/{key}": part[key] for name, part in parts.items() for key in ("ap50", "ap", "ap50_11pt")}


def same_frames(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Whether two sets of scores may be compared. Those of format version 1 have only their number of frames."""
    key = "frames_id" if first.get("frames_id") and second.get("frames_id") else "images"
    return bool(first.get(key) == second.get(key))
