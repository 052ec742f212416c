"""Where to set the threshold, and how far a camera then sees. All at IoU 0.5, over all classes."""

import math
from typing import Any

import numpy as np

from uavlit.config.schema import CameraConfig, EvalConfig
from uavlit.evaluation.matching import Matches

_OBJECTS_PER_GROUP = 20
_SHARE_OF_SUREST = 0.7  # near the best F1 on other frames, for detectors trained on 15 to 20 for 200 to 1,500 steps
_THRESHOLD_WITHOUT_EVIDENCE = 0.25
_OBJECTS_TO_TRUST = 300


def operating_points(matches: Matches, frames: int, config: EvalConfig) -> dict[str, dict[str, float] | None]:
    """A point is None if no threshold reaches it. "stored" is at `config.threshold`, the one that `predict` uses."""
    points: dict[str, dict[str, float] | None] = dict.fromkeys(["stored", "best_f1", "recall", "false_alarms"])
    if config.threshold is not None and frames:
        points["stored"] = _row(rates_at(np.array([config.threshold]), matches, frames), 0)
    if not matches.hits[0].any():
        return points
    table = rates_at(np.unique(matches.found.scores)[::-1], matches, frames)
    points["best_f1"] = _row(table, table["f1"].argmax())
    if (enough := table["recall"] >= config.recall).any():
        points["recall"] = {"asked": config.recall} | _row(table, enough.argmax())
    if (quiet := table["false_alarms_per_frame"] <= config.false_alarms).any():
        points["false_alarms"] = {"asked": config.false_alarms} | _row(table, table["recall"][quiet].argmax())
    return points


def rates_at(thresholds: np.ndarray, matches: Matches, frames: int) -> dict[str, np.ndarray]:
    kept = np.searchsorted(-matches.found.scores, -thresholds, side="right")  # how many detections each lets through
    hits, false_alarms = (np.append(0, np.cumsum(flags[0]))[kept] for flags in (matches.hits, matches.false_alarms))
    objects = len(matches.objects)
    return {
        "threshold": thresholds,
        "precision": hits / np.maximum(hits + false_alarms, 1),
        "recall": hits / max(objects, 1),
        "f1": 2 * hits / np.maximum(hits + false_alarms + objects, 1),
        "false_alarms_per_frame": false_alarms / frames,
    }


def _row(table: dict[str, np.ndarray], row: int | np.integer) -> dict[str, float]:
    return {name: float(column[row]) for name, column in table.items()}


def threshold_to_store(matches: Matches) -> float:
    """That of the best F1, as far as the objects are enough to tell it.

    With few, the best F1 lies almost anywhere. Then the threshold goes by the score of the surest hit, which rises as
    a detector is trained for longer.
    """
    if not matches.hits[0].any():
        return _THRESHOLD_WITHOUT_EVIDENCE
    candidates = np.unique(matches.found.scores)[::-1]
    best = candidates[rates_at(candidates, matches, frames=1)["f1"].argmax()]
    usual = _SHARE_OF_SUREST * matches.found.scores[matches.hits[0]].max()
    trust = min(1.0, len(matches.objects) / _OBJECTS_TO_TRUST) ** 2
    return float(trust * best + (1 - trust) * usual)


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
