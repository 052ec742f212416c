"""Where each frame of a mosaic goes, and which of its boxes come along."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from uavlit.boxes import IGNORE, areas, sides

_VISIBLE_SHARE = 0.4  # of a box's area; a smaller part of an object becomes an ignore region

Rect = tuple[int, int, int, int]  # left, top, right, bottom within a sample


@dataclass(frozen=True)
class Placement:
    """Maps a frame's pixels to a sample's by `scale * point + shift`, within `rect`."""

    rect: Rect
    scale: float
    shift: tuple[float, float]


def quarters(centre: tuple[int, int], size: int) -> list[Rect]:
    """Top left, top right, bottom left, bottom right. Some are empty if the centre is outside the sample."""
    x, y = (min(max(value, 0), size) for value in centre)
    return [(0, 0, x, y), (x, 0, size, y), (0, y, x, size), (x, y, size, size)]


def reach(size: int) -> float:
    """The longest side of an object that windows of this size teach at its own resolution."""
    return size / 2


def halvings(longest_side: float, size: int) -> int:
    """How often a frame is halved, in training and in prediction, for an object to come within reach."""
    return max(0, int(np.ceil(np.log2(max(longest_side, 1) / reach(size)))))


def window(
    rect: Rect, frame_wh: np.ndarray, scale: float, target: np.ndarray | None, size: int, draws: np.ndarray
) -> Placement:
    """A window that holds the target box, or lies anywhere. It stays inside the frame. `draws` are two in [0, 1)."""
    if target is not None:
        scale /= 2 ** halvings(float(sides(target).max()), size)
    shift = []
    for axis in (0, 1):
        extent = rect[axis + 2] - rect[axis]
        slack = frame_wh[axis] * scale - extent  # negative if the frame is smaller than the window
        low, high = min(0, slack), max(0, slack)
        if target is not None:
            ends = (target[axis] * scale, target[axis + 2] * scale - extent)
            low, high = min(max(min(ends), low), high), max(min(max(ends), high), low)
        shift.append(rect[axis] - (low + (high - low) * draws[axis]))
    return Placement(rect, scale, (shift[0], shift[1]))


def cornered(rect: Rect, quarter: int, centre: tuple[int, int], frame_wh: np.ndarray, scale: float) -> Placement:
    """YOLOv5's mosaic: a whole frame, with one corner at the centre."""
    left = centre[0] - (0 if quarter % 2 else frame_wh[0] * scale)
    top = centre[1] - (0 if quarter // 2 else frame_wh[1] * scale)
    return Placement(rect, scale, (left, top))


def paint(sample: np.ndarray, frame: np.ndarray, placement: Placement) -> Placement:
    """Returns where the frame went: up to half a pixel off, as resizing a crop is far quicker than warping."""
    rect, scale = placement.rect, placement.scale
    taken, corner, shift = [], [], []
    for axis, length in enumerate(frame.shape[1::-1]):
        first = max(0, math.floor((rect[axis] - placement.shift[axis]) / scale))
        taken.append(slice(first, min(length, math.ceil((rect[axis + 2] + 1 - placement.shift[axis]) / scale) + 1)))
        corner.append(round(first * scale + placement.shift[axis]))
        shift.append(corner[axis] - first * scale)
    if min(part.stop - part.start for part in taken) * scale >= 1:
        patch = cv2.resize(frame[taken[1], taken[0]], None, fx=scale, fy=scale, interpolation=cv2.INTER_LINEAR)
        left, top = max(rect[0], corner[0]), max(rect[1], corner[1])
        shown = patch[top - corner[1] : max(0, rect[3] - corner[1]), left - corner[0] : max(0, rect[2] - corner[0])]
        sample[top : top + shown.shape[0], left : left + shown.shape[1]] = shown
    return Placement(rect, scale, (shift[0], shift[1]))


def placed_targets(boxes: np.ndarray, labels: np.ndarray, placement: Placement) -> np.ndarray:
    """(n, 5) box and label of everything that shows in the placement's rectangle."""
    return cut_to(np.column_stack([boxes * placement.scale + placement.shift * 2, labels]), placement.rect)


def cut_to(targets: np.ndarray, rect: Rect) -> np.ndarray:
    """What shows of these targets in a rectangle. Too small a part of an object becomes an ignore region."""
    left, top, right, bottom = rect
    cut = targets.astype(np.float32)
    cut[:, :4] = np.minimum(np.maximum(targets[:, :4], (left, top, left, top)), (right, bottom, right, bottom))
    visible = areas(cut[:, :4])
    is_sliver = (visible < _VISIBLE_SHARE * areas(targets[:, :4])) & (cut[:, 4] >= 0)
    cut[is_sliver, 4], cut[is_sliver, 5:] = IGNORE, 1
    return cut[visible > 1e-3]
