"""Regroups detections and boxes into small scenes that can be matched on their own.

COCO's matching compares every detection of an image with every box, which takes gigabytes for a flock of 10,000
birds. But a detection competes only with those that fit one of its boxes. So each cluster of such rivals is matched
as an image of its own, and the result is the same as for the whole frames.
"""

from collections.abc import Iterator

import numpy as np

_DETECTIONS_PER_BATCH = 5000  # the evaluator answers in Python lists, which must not all exist at one time


def batches_of_scenes(
    pairs: np.ndarray, on_region: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]]]:
    """From (p, 2) detections and boxes that may match: some detections, their boxes, and the scene of each of both.

    An ignore region takes any number of detections, so it makes no rivals. Each scene that needs it gets a copy.
    """
    if not len(pairs):
        return
    cluster_of = _clusters(pairs[~on_region], pairs[:, 0].max() + 1)
    found = np.unique(pairs[:, 0])
    clusters, sizes = np.unique(cluster_of[found], return_counts=True)
    batch_of = np.zeros(len(cluster_of), np.int64)
    batch_of[clusters] = (np.cumsum(sizes) - sizes) // _DETECTIONS_PER_BATCH
    scene_boxes = np.unique(np.column_stack([cluster_of[pairs[:, 0]], pairs[:, 1]]), axis=0)
    for batch in np.unique(batch_of[clusters]):
        own = found[batch_of[cluster_of[found]] == batch]
        scenes, rows = scene_boxes[batch_of[scene_boxes[:, 0]] == batch].T
        yield own, rows, (cluster_of[own], np.ascontiguousarray(scenes))


def _clusters(pairs: np.ndarray, count: int) -> np.ndarray:
    """For each detection, the lowest one that it is linked to through boxes that they both fit."""
    detections, boxes = pairs[:, 0], np.unique(pairs[:, 1], return_inverse=True)[1]
    lowest = np.arange(count)
    while True:
        at_box = np.full(len(pairs), count)
        np.minimum.at(at_box, boxes, lowest[detections])
        if (at_box[boxes] == lowest[detections]).all():
            return lowest
        np.minimum.at(lowest, detections, at_box[boxes])
        lowest = lowest[lowest]
