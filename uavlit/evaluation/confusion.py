"""Which classes are taken for which, at one threshold and IoU 0.5."""

from dataclasses import dataclass

import numpy as np

from uavlit.evaluation.matching import Matcher, Matches

NONE = -1


@dataclass(frozen=True)
class Confusion:
    """A missed object and a false alarm of another class that fits it are one mistake, a mix-up."""

    counts: np.ndarray  # (classes + 1, classes + 1) by true and by found class. The last of each is "nothing"
    taken_for: np.ndarray  # (k,) for each of the matches' objects, the detection that mixes it up, or NONE


def confusion_at(threshold: float, matcher: Matcher, matches: Matches) -> Confusion:
    """Its diagonal has the hits, so it agrees with each class's precision and recall."""
    is_found = matches.object_scores >= threshold
    is_false_alarm = matches.false_alarms[0] & (matches.found.scores >= threshold)
    missed = dict(zip(matches.objects[~is_found].tolist(), np.flatnonzero(~is_found).tolist(), strict=True))
    taken_for = np.full(len(matches.objects), NONE)
    pairs = matcher.pairs_across_classes
    for detection, box in pairs[is_false_alarm[pairs[:, 0]]].tolist():
        if is_false_alarm[detection] and box in missed:
            taken_for[missed.pop(box)] = detection
            is_false_alarm[detection] = False

    nothing = len(matcher.truth.classes)
    found_as = np.where(is_found, matches.object_labels, nothing)
    found_as[taken_for != NONE] = matches.found.labels[taken_for[taken_for != NONE]]
    counts = np.zeros((nothing + 1, nothing + 1), np.int64)
    np.add.at(counts, (matches.object_labels, found_as), 1)
    np.add.at(counts[nothing], matches.found.labels[is_false_alarm], 1)
    return Confusion(counts, taken_for)
