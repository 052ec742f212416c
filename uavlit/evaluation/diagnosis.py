"""The one evaluator: everything that metrics.json says about a set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from uavlit.boxes import Detections, sides
from uavlit.config.schema import EvalConfig
from uavlit.evaluation.matching import Matcher, Matches
from uavlit.evaluation.operating import detection_range, operating_points, recall_by_length
from uavlit.evaluation.precision import precision_curve
from uavlit.evaluation.slices import Slicer
from uavlit.evaluation.truth import Truth


@dataclass(frozen=True)
class Diagnosis:
    metrics: dict[str, Any]
    matches: Matches
    detections: Sequence[Detections]  # of each frame

    @property
    def threshold(self) -> float | None:
        best = self.metrics["operating_points"]["best_f1"]
        return best["threshold"] if best else None


def diagnose(truth: Truth, detections: Sequence[Detections], config: EvalConfig) -> Diagnosis:
    """`detections` has an entry for each frame, with labels that count the truth's classes."""
    kept = [found[found.scores >= config.conf] for found in detections]
    slicer = Slicer(Matcher(truth, kept, config.reference_size), config)
    matches, frames = slicer.matches(None, None), len(truth.sizes)
    points = operating_points(matches, frames, config)
    threshold = points["best_f1"]["threshold"] if points["best_f1"] else np.inf
    by_length = recall_by_length(sides(truth.boxes[matches.objects]).max(1), matches.object_scores >= threshold)
    metrics = slicer.scores(matches, np.ones(frames, bool)) | {
        "protocol": config.model_dump(include={"conf", "nms_iou", "reference_size", "max_size"}),
        "operating_points": points,
        "range": detection_range(by_length, config.recall, config.camera),
        "precision_curve": precision_curve(matches),
        "slices": slicer.slices(),
    }
    return Diagnosis(metrics, matches, kept)


def quick_scores(truth: Truth, detections: Sequence[Detections], config: EvalConfig) -> dict[str, Any]:
    """For use during training: overall and by size, with the threshold of the best F1 and without intervals."""
    slicer = Slicer(Matcher(truth, detections, config.reference_size), config.model_copy(update={"resamples": 0}))
    matches, frames = slicer.matches(None, None), len(truth.sizes)
    best = operating_points(matches, frames, config)["best_f1"]
    return slicer.scores(matches, np.ones(frames, bool)) | {
        "threshold": best and best["threshold"],
        "slices": slicer.size_slices(),
    }


def headline_scores(metrics: dict[str, Any], prefix: str, by: Sequence[str] = ("size",)) -> dict[str, float | None]:
    """Flat names, such as val/ap50 and val/size_8-16/ap50."""
    parts = {prefix: metrics} | {
        f"{prefix}/{part['by']}_{part['value']}": part for part in metrics["slices"] if part["by"] in by
    }
    return {f"{name}/{key}": part[key] for name, part in parts.items() for key in ("ap50", "ap", "ap50_11pt")}
