"""From a network's candidates to detections: the one threshold and the one NMS."""

import cv2
import numpy as np

from uavlit.boxes import Detections, centres, to_xywh

# No candidate above this score is ever left out for want of room, so no cap hides an object that was seen.
_CONFIDENT = 0.05
_PIXELS_PER_FAINT_CANDIDATE = 400
_FEWEST_CANDIDATES, _MOST_CANDIDATES = 1000, 100_000
_AT_ONCE = 4000


def candidates(outputs: np.ndarray, conf: float, pixels: int) -> Detections:
    """From (n, 4 + classes) outputs. A box may stand for several classes."""
    scores = outputs[:, 4:]
    rows, labels = np.nonzero(scores >= conf)
    found = Detections(outputs[rows, :4].astype(np.float64), scores[rows, labels].astype(np.float64), labels)
    room = max(_FEWEST_CANDIDATES, pixels // _PIXELS_PER_FAINT_CANDIDATE, int((found.scores >= _CONFIDENT).sum()))
    return found[np.argsort(-found.scores, kind="stable")[: min(room, _MOST_CANDIDATES)]]


def suppressed(found: Detections, iou: float) -> Detections:
    """Non-maximum suppression within each class. The best come first.

    It compares every pair, so a great many boxes are done in two halves of the frame, and then along the seam.
    """
    if len(found) <= _AT_ONCE:
        return _greedily(found, iou)
    middles = centres(found.boxes)
    axis = int(np.ptp(middles, axis=0).argmax())
    first, second = (
        suppressed(found[half], iou) for half in np.array_split(np.argsort(middles[:, axis], kind="stable"), 2)
    )
    both = Detections.joined([first, second])
    near = np.concatenate(
        [
            first.boxes[:, axis + 2] > second.boxes[:, axis].min(initial=np.inf),
            second.boxes[:, axis] < first.boxes[:, axis + 2].max(initial=0),
        ]
    )
    kept = Detections.joined([both[~near], _greedily(both[near], iou)])
    return kept[np.argsort(-kept.scores, kind="stable")]


def _greedily(found: Detections, iou: float) -> Detections:
    if not len(found):
        return found
    boxes, scores, labels = to_xywh(found.boxes), found.scores.astype(np.float32), found.labels.astype(np.int32)
    kept = cv2.dnn.NMSBoxesBatched(boxes, scores, labels, 0, iou)  # type: ignore[arg-type]
    return found[np.asarray(kept, np.int64)]
