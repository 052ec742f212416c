"""Average precision from matches."""

import numpy as np

from uavlit.evaluation.matching import Matches

COCO_RECALLS = np.linspace(0, 1, 101)
ELEVEN_RECALLS = np.arange(11) / 10  # AF-YOLO, equation 7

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


def average_precisions(matches: Matches) -> Scores:
    curves, eleven_points = [], []
    for own in per_class(matches):
        count = len(own.objects)
        curves.append(
            [precision_at(COCO_RECALLS, *pair, count) for pair in zip(own.hits, own.false_alarms, strict=True)]
        )
        eleven_points.append(precision_at(ELEVEN_RECALLS, own.hits[0], own.false_alarms[0], count))
    if not curves:
        return {"ap50": None, "ap": None, "ap50_11pt": None}
    return {
        "ap50": float(np.array(curves)[:, 0].mean()),
        "ap": float(np.mean(curves)),
        "ap50_11pt": float(np.mean(eleven_points)),
    }


def precision_curve(matches: Matches) -> list[float]:
    """Precision at IoU 0.5 for recalls of 0, 0.01, ... 1, averaged over the classes."""
    curves = [
        precision_at(COCO_RECALLS, own.hits[0], own.false_alarms[0], len(own.objects)) for own in per_class(matches)
    ]
    return np.mean(curves, 0).round(4).tolist() if curves else []


def ap50_interval(matches: Matches, frame_groups: np.ndarray, groups: np.ndarray, resamples: int) -> list[float] | None:
    """A 95% bootstrap interval, drawing from `groups`. Frames of one sequence are alike, so they are drawn together."""
    if not resamples or len(np.unique(frame_groups[matches.object_frames])) < 2:
        return None
    classes = []
    for own in per_class(matches):
        last = np.flatnonzero(own.hits[0]).max(initial=-1) + 1  # what comes after the last hit changes nothing
        places = (np.searchsorted(groups, frame_groups[frames]) for frames in (own.frames[:last], own.object_frames))
        classes.append((*places, own.hits[0, :last], own.false_alarms[0, :last]))
    random = np.random.default_rng(0)
    results = []
    for _ in range(resamples):
        times_drawn = np.bincount(random.integers(len(groups), size=len(groups)), minlength=len(groups))
        scores = [
            precision_at(COCO_RECALLS, hits * times_drawn[found_in], false_alarms * times_drawn[found_in], count).mean()
            for found_in, objects_in, hits, false_alarms in classes
            if (count := times_drawn[objects_in].sum())
        ]
        if scores:
            results.append(np.mean(scores))
    return np.percentile(results, [2.5, 97.5]).tolist() if results else None
