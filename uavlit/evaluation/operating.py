"""Where to set the threshold, and how far a camera then sees. All at IoU 0.5, over all classes."""

import math
from typing import Any

import numpy as np

from uavlit.config.schema import CameraConfig, EvalConfig
from uavlit.evaluation.matching import Matches

_OBJECTS_PER_GROUP = 20


def operating_points(matches: Matches, frames: int, config: EvalConfig) -> dict[str, dict[str, float] | None]:
    """A point is None if no threshold reaches it."""
    points: dict[str, dict[str, float] | None] = {"best_f1": None, "recall": None, "false_alarms": None}
    if not matches.hits[0].any():
        return points
    scores = matches.found.scores
    cuts = np.flatnonzero(np.append(scores[1:] < scores[:-1], True))  # a threshold cannot part equal scores
    hits, false_alarms = np.cumsum(matches.hits[0])[cuts], np.cumsum(matches.false_alarms[0])[cuts]
    table = {
        "threshold": scores[cuts],
        "precision": hits / np.maximum(hits + false_alarms, 1),
        "recall": hits / len(matches.objects),
        "f1": 2 * hits / (hits + false_alarms + len(matches.objects)),
        "false_alarms_per_frame": false_alarms / frames,
    }

    def point(row: int | np.integer) -> dict[str, float]:
        return {name: float(column[row]) for name, column in table.items()}

    points["best_f1"] = point(table["f1"].argmax())
    if (enough := table["recall"] >= config.recall).any():
        points["recall"] = {"asked": config.recall} | point(enough.argmax())
    if (quiet := table["false_alarms_per_frame"] <= config.false_alarms).any():
        points["false_alarms"] = {"asked": config.false_alarms} | point(hits[quiet].argmax())
    return points


def recall_by_length(lengths: np.ndarray, found: np.ndarray) -> list[dict[str, float]]:
    """Objects in groups of equal count by the longer side of their box, smallest first."""
    groups = np.array_split(np.argsort(lengths), min(12, max(1, len(lengths) // _OBJECTS_PER_GROUP)))
    return [
        {"pixels": float(np.median(lengths[group])), "recall": float(found[group].mean()), "objects": len(group)}
        for group in groups
        if len(group)
    ]


def detection_range(groups: list[dict[str, float]], recall: float, camera: CameraConfig | None) -> dict[str, Any]:
    """Archangel III-D. An object of s metres at distance d spans f s / d pixels, where f = width / (2 tan(fov / 2))."""

    def holds_from(start: int) -> bool:
        larger = groups[start:]
        pooled = np.average([group["recall"] for group in larger], weights=[group["objects"] for group in larger])
        return groups[start]["recall"] >= recall and bool(pooled >= recall)

    pixels = next((group["pixels"] for start, group in enumerate(groups) if holds_from(start)), None)
    metres = None
    if camera and pixels:
        metres = camera.width_px / (2 * math.tan(math.radians(camera.fov_deg) / 2)) * camera.object_m / pixels
    return {"recall": recall, "smallest_px": pixels, "range_m": metres, "recall_by_length": groups}
