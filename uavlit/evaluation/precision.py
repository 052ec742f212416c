"""Average precision from matches."""

import numpy as np

from uavlit.evaluation.matching import Matches

COCO_RECALLS = np.linspace(0, 1, 101)
ELEVEN_RECALLS = np.arange(11) / 10  # AF-YOLO, equation 7

SCORE_NAMES = ("ap50", "ap", "ap50_11pt")

Scores = dict[str, float | None]


def precision_at(recalls: np.ndarray, hits: np.ndarray, false_alarms: np.ndarray, objects: float) -> np.ndarray:
    """The best precision at each recall or beyond it (AF-YOLO, equation 8); zero where it is never reached.

    `hits` and `false_alarms` are the weights of the detections, best first.
    """
    steps = np.flatnonzero(hits)  # precision only peaks at a hit
    found = np.cumsum(hits[steps])
    precision = found / (found + np.cumsum(false_alarms)[steps])
    best_beyond = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
    return best_beyond[np.searchsorted(found / objects, recalls)]


def per_class(matches: Matches) -> list[Matches]:
    """Classes with no object have no AP, and are left out of the mean."""
    return [matches.of_class(label) for label in np.unique(matches.object_labels)]


def average_precisions(matches: Matches) -> tuple[Scores, Scores | None]:
    """COCO's plain means over the classes and, if there are several, those in which a class counts by its objects."""
    rows, counts = [], []
    for own in per_class(matches):
        count = len(own.objects)
        by_iou = [precision_at(COCO_RECALLS, *pair, count) for pair in zip(own.hits, own.false_alarms, strict=True)]
        eleven_points = precision_at(ELEVEN_RECALLS, own.hits[0], own.false_alarms[0], count)
        rows.append([by_iou[0].mean(), np.mean(by_iou), eleven_points.mean()])
        counts.append(count)
    if not rows:
        return dict.fromkeys(SCORE_NAMES), None

    def means(weights: list[int] | None) -> Scores:
        return dict(zip(SCORE_NAMES, np.average(rows, axis=0, weights=weights).tolist(), strict=True))

    return means(None), means(counts) if len(rows) > 1 else None


def precision_curve(matches: Matches) -> list[float]:
    """Precision at IoU 0.5 for recalls of 0, 0.01, ... 1, averaged over the classes."""
    curves = [
        precision_at(COCO_RECALLS, own.hits[0], own.false_alarms[0], len(own.objects)) for own in per_class(matches)
    ]
    return np.mean(curves, 0).round(4).tolist() if curves else []
