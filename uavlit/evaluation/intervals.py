"""A 95% interval for AP50 that holds with few sequences, or the reason why there is none.

A percentile bootstrap of ten sequences covers 88%, and one of two 48%. So the bootstrap gives only the variance, and
the interval is Wilson's for the number of objects that this variance is worth, widened by Student's t (after Korn and
Graubard, 1998). It stays within 0 and 1, and is never narrower than the objects' number allows.
"""

import math
from dataclasses import dataclass

import numpy as np

from uavlit.evaluation.matching import Matches
from uavlit.evaluation.precision import COCO_RECALLS, per_class, precision_at

FEWEST_GROUPS = 5
_STUDENT_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 6: 2.447, 10: 2.228, 30: 2.042, math.inf: 1.96}  # at 97.5%


@dataclass(frozen=True)
class Intervals:
    plain: list[float] | None = None  # of the mean over classes
    weighted: list[float] | None = None  # of the mean in which a class counts by its objects
    withheld: str | None = None


def ap50_intervals(matches: Matches, frame_groups: np.ndarray, frames: np.ndarray, resamples: int) -> Intervals:
    """`frames` masks those that were scored. Frames of one group are alike, so they are drawn together."""
    if not resamples or not len(matches.objects):
        return Intervals()
    groups = np.unique(frame_groups[frames])
    objects_per_group = np.unique(frame_groups[matches.object_frames], return_counts=True)[1]
    if len(objects_per_group) < FEWEST_GROUPS:
        reason = f"the objects are in {len(objects_per_group)} independent sequences, days or frames"
        return Intervals(withheld=f"{reason}, and an interval needs {FEWEST_GROUPS}")
    classes = []
    for own in per_class(matches):
        last = np.flatnonzero(own.hits[0]).max(initial=-1) + 1  # what comes after the last hit changes nothing
        found_in, objects_in = (np.searchsorted(groups, frame_groups[rows]) for rows in (own.frames, own.object_frames))
        classes.append((found_in[:last], objects_in, own.hits[0, :last], own.false_alarms[0, :last]))

    def means(times_drawn: np.ndarray) -> tuple[float, float] | None:
        scores, counts = [], []
        for found_in, objects_in, hits, false_alarms in classes:
            if count := times_drawn[objects_in].sum():
                weights = times_drawn[found_in]
                scores.append(precision_at(COCO_RECALLS, hits * weights, false_alarms * weights, count).mean())
                counts.append(count)
        return (float(np.mean(scores)), float(np.average(scores, weights=counts))) if scores else None

    random = np.random.default_rng(0)
    draws = (np.bincount(random.integers(len(groups), size=len(groups)), None, len(groups)) for _ in range(resamples))
    measured = means(np.ones(len(groups), int))
    assert measured is not None
    variances = np.var([measured, *filter(None, map(means, draws))], axis=0)
    # Kish's effective number: a few large groups are worth less than their count.
    effective_groups = max(2, objects_per_group.sum() ** 2 / (objects_per_group**2).sum())
    per_class_objects = np.array([len(objects_in) for _, objects_in, _, _ in classes])
    objects = (len(classes) ** 2 / (1 / per_class_objects).sum(), len(matches.objects))
    plain, weighted = (_wilson(*row, effective_groups) for row in zip(measured, variances, objects, strict=True))
    return Intervals(plain, weighted)


def _wilson(score: float, variance: float, objects: float, groups: float) -> list[float]:
    variance *= groups / (groups - 1)  # the bootstrap's is too small by this factor
    # With no spread at all, nothing shows that a group's objects are independent of each other.
    count = min(objects, score * (1 - score) / variance) if variance > 1e-12 and 0 < score < 1 else groups
    t = float(np.interp(-1 / (groups - 1), [-1 / freedom for freedom in _STUDENT_T], list(_STUDENT_T.values())))
    pull = t**2 / count
    centre, margin = score + pull / 2, math.sqrt(pull * score * (1 - score) + pull**2 / 4)
    return [max(0.0, (centre - margin) / (1 + pull)), min(1.0, (centre + margin) / (1 + pull))]
