"""Anchor sizes: YOLOv5's presets, and fitting them to a data set."""

from collections.abc import Sequence

import numpy as np

PER_LEVEL = 3
MATCH_RATIO = 4.0  # a box matches an anchor if each of its sides is within this factor of the anchor's
_GOOD_ENOUGH = 0.98  # share of boxes that match some anchor
_MOST_BOXES = 5000

_P5 = {
    4: [(5, 6), (8, 14), (15, 11)],  # YOLOv5 has none at this stride: half of the next
    8: [(10, 13), (16, 30), (33, 23)],
    16: [(30, 61), (62, 45), (59, 119)],
    32: [(116, 90), (156, 198), (373, 326)],
}
_P6 = {
    4: [(9, 13), (22, 20), (19, 47)],
    8: [(19, 27), (44, 40), (38, 94)],
    16: [(96, 68), (86, 152), (180, 137)],
    32: [(140, 301), (303, 264), (238, 542)],
    64: [(436, 615), (739, 380), (925, 792)],
}


def preset_anchors(strides: Sequence[int]) -> np.ndarray:
    return np.array([(_P6 if strides[-1] == 64 else _P5)[stride] for stride in strides], np.float32)


def matched_share(sizes: np.ndarray, anchors: np.ndarray) -> float:
    return float((_closeness(sizes, anchors) > 1 / MATCH_RATIO).mean())


def fitted_anchors(sizes: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """For (n, 2) box sizes in input pixels: the same anchors if nearly all boxes match them, or else better ones."""
    from scipy.cluster.vq import kmeans

    random = np.random.default_rng(0)
    sizes = random.permutation(sizes)[:_MOST_BOXES]
    if matched_share(sizes, anchors) > _GOOD_ENOUGH:
        return anchors
    usable = sizes[sizes.max(1) >= 2] if sizes.max() >= 2 else sizes
    count = anchors.size // 2
    spread = usable.std(0) + 1e-3
    means = kmeans(usable / spread, min(count, len(usable)), iter=10, rng=random)[0] * spread
    best = np.resize(means, (count, 2))
    best_fitness = _fitness(usable, best)
    for _ in range(1000):
        mutant = best * np.exp(random.normal(0, 0.1 * random.random(), best.shape))
        if (fitness := _fitness(usable, mutant)) > best_fitness:
            best, best_fitness = mutant, fitness
    best = best[np.argsort(best.prod(1))].reshape(anchors.shape)
    return best if matched_share(sizes, best) > matched_share(sizes, anchors) else anchors


def _closeness(sizes: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """(n,) in 0..1: the ratio of the worse side to the best anchor's."""
    apart = np.abs(np.log(sizes.T)[None] - np.log(anchors.reshape(-1, 2, 1)))
    return np.exp(-apart.max(1).min(0))


def _fitness(sizes: np.ndarray, anchors: np.ndarray) -> float:
    closeness = _closeness(sizes, anchors)
    return float((closeness * (closeness > 1 / MATCH_RATIO)).mean())
