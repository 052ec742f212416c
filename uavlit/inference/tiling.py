"""Cuts a frame into overlapping tiles, so that every place belongs to exactly one of them."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from uavlit.boxes import centres

_HANDOVER = 4  # pixels. Two tiles may disagree by this much on an object's centre; both keep it, and NMS picks one


@dataclass(frozen=True)
class Tile:
    rect: tuple[int, int, int, int]  # left, top, right, bottom in the frame
    core: tuple[float, float, float, float]  # up to the middle of the overlap with each neighbour

    def owns(self, boxes: np.ndarray) -> np.ndarray:
        """For boxes in the frame's pixels. A box no longer than the overlap lies wholly in the tile that owns it."""
        centre, core = centres(boxes), np.array(self.core)
        return ((centre >= core[:2] - _HANDOVER) & (centre <= core[2:] + _HANDOVER)).all(1)


def tiles(width: int, height: int, longest: int, overlap: int, stride: int) -> list[Tile]:
    """Tiles of one size, as far as the frame's edge allows. They start on the grid that a whole frame would have."""
    spans = product(_spans(height, longest, overlap, stride), _spans(width, longest, overlap, stride))
    return [Tile((x[0], y[0], x[1], y[1]), (x[2], y[2], x[3], y[3])) for y, x in spans]


def _spans(length: int, longest: int, overlap: int, stride: int) -> list[tuple[int, int, float, float]]:
    if length <= longest:
        return [(0, length, -math.inf, math.inf)]
    overlap = min(overlap, longest // 2)
    count = math.ceil((length - overlap) / (stride * max(1, (longest - overlap) // stride)))
    step = stride * math.ceil((length - overlap) / count / stride)
    starts = list(range(0, length - overlap, step))
    seams = [-math.inf, *(start + overlap / 2 for start in starts[1:]), math.inf]
    return [(start, min(start + step + overlap, length), seams[i], seams[i + 1]) for i, start in enumerate(starts)]
