"""From a network's candidates to detections: the one threshold and the one NMS."""

import cv2
import numpy as np

from uavlit.boxes import Detections, to_xywh

# No candidate above this score is ever left out for want of room, so no cap hides an object that was seen.
_CONFIDENT = 0.05
_PIXELS_PER_FAINT_CANDIDATE = 400
_FEWEST_CANDIDATES, _MOST_CANDIDATES = 1000, 100_000


def candidates(outputs: np.ndarray, conf: float, pixels: int) -> Detections:
    """From (n, 4 + classes) outputs. A box may stand for several classes."""
    scores = outputs[:, 4:]
    rows, labels = np.nonzero(scores >= conf)
    found = Detections(outputs[rows, :4].astype(np.float64), scores[rows, labels].astype(np.float64), labels)
    room = max(_FEWEST_CANDIDATES, pixels // _PIXELS_PER_FAINT_CANDIDATE, int((found.scores >= _CONFIDENT).sum()))
    return found[np.argsort(-found.scores, kind="stable")[: min(room, _MOST_CANDIDATES)]]


def suppressed(found: Detections, iou: float) -> Detections:
    """Non-maximum suppression within each class. The best come first."""
    if not len(found):
        return found
    boxes, scores, labels = to_xywh(found.boxes), found.scores.astype(np.float32), found.labels.astype(np.int32)
    kept = cv2.dnn.NMSBoxesBatched(boxes, scores, labels, 0, iou)  # type: ignore[arg-type]
    return found[np.asarray(kept, np.int64)]
