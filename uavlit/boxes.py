"""Box geometry. Boxes are (..., 4) arrays of left, top, right, bottom in pixels unless a name says otherwise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# Labels of training targets that are not objects.
PADDING = -1  # only fills up the array
IGNORE = -2  # neither an object nor background


@dataclass(frozen=True)
class Detections:
    """What was found in one frame."""

    boxes: np.ndarray  # (n, 4)
    scores: np.ndarray  # (n,)
    labels: np.ndarray  # (n,) positions in a list of class names

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, chosen: np.ndarray | slice) -> "Detections":
        return Detections(self.boxes[chosen], self.scores[chosen], self.labels[chosen])

    @staticmethod
    def joined(parts: Sequence["Detections"]) -> "Detections":
        return Detections(
            np.concatenate([np.zeros((0, 4)), *(part.boxes for part in parts)]),
            np.concatenate([np.zeros(0), *(part.scores for part in parts)]),
            np.concatenate([np.zeros(0, np.int64), *(part.labels for part in parts)]),
        )


def sides(boxes: np.ndarray) -> np.ndarray:
    """(..., 2) widths and heights."""
    return boxes[..., 2:] - boxes[..., :2]


def areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def to_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[..., :2], sides(boxes)], -1)


def from_xywh(xywh: np.ndarray) -> np.ndarray:
    return np.concatenate([xywh[..., :2], xywh[..., :2] + xywh[..., 2:]], -1)


def from_cxcywh(cxcywh: np.ndarray) -> np.ndarray:
    centre, half = cxcywh[..., :2], cxcywh[..., 2:] / 2
    return np.concatenate([centre - half, centre + half], -1)


def clipped(boxes: np.ndarray, size_wh: np.ndarray | Sequence[int]) -> np.ndarray:
    """Boxes cut to a frame: one size for all, or (n, 2) sizes, one for each."""
    return np.clip(boxes, 0, np.concatenate([size_wh, size_wh], -1))


def intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(len(first), len(second)) areas."""
    low = np.maximum(first[:, None, :2], second[None, :, :2])
    high = np.minimum(first[:, None, 2:], second[None, :, 2:])
    return (high - low).clip(0).prod(-1)


def covered_share(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How much of each of the first boxes lies on each of the second."""
    return intersections(first, second) / np.maximum(areas(first), 1e-12)[:, None]


def pairwise_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    overlap = intersections(first, second)
    return overlap / np.maximum(areas(first)[:, None] + areas(second)[None] - overlap, 1e-12)
