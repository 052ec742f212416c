"""What the user's frames say about their camera, and about how their boxes are drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np
from scipy.stats import theilslopes

from uavlit.boxes import sides
from uavlit.simulation.backgrounds import Background

MEASURED_FRAMES = 200
MEASURED_PER_FRAME = 10  # of each class
MIN_MEASURED = 8  # with fewer clear objects than this, a class's boxes are taken to be tight
MASK_EXCESS_PX = 1  # a mask takes in every pixel that its object touches, so it is this much larger than it looks
GREY_TOLERANCE = 2.0  # the mean difference between channels, in grey levels, of a thermal frame


@dataclass(frozen=True, eq=False)
class Looseness:
    """By how much a drawn box is wider and taller than its object: fixed + growth * the object's longer side."""

    fixed_px: np.ndarray = field(default_factory=lambda: np.zeros(2))
    growth: np.ndarray = field(default_factory=lambda: np.zeros(2))

    def loosen(self, box: np.ndarray) -> np.ndarray:
        margin = np.maximum(self.fixed_px + self.growth * sides(box).max(), 0) / 2
        return box + np.concatenate([-margin, margin])

    def tight_sides(self, boxes: np.ndarray) -> np.ndarray:
        """The inverse: the (n, 2) width and height of the objects in these drawn boxes."""
        drawn = sides(boxes)
        longer = ((drawn - self.fixed_px) / (1 + self.growth)).max(1, keepdims=True)
        return np.clip(drawn - self.fixed_px - self.growth * longer, drawn / 6, drawn)

    def tight_sizes(self, boxes: np.ndarray) -> np.ndarray:
        return np.sqrt(self.tight_sides(boxes).prod(1))


class Measured(NamedTuple):
    is_grey: bool
    looseness: dict[int, Looseness]  # by label
    is_dark: dict[int, bool]  # by label: whether most of its objects are darker than what surrounds them


class _ClearObject(NamedTuple):
    drawn: np.ndarray  # the width and height of its box
    tight: np.ndarray  # and its own
    is_dark: bool


def measure(backgrounds: Sequence[Background], labels: set[int]) -> Measured:
    colourfulness = []
    clear: dict[int, list[_ClearObject]] = {label: [] for label in labels}
    for background in backgrounds[:: -(-len(backgrounds) // MEASURED_FRAMES)]:
        image = background.read()
        colourfulness.append(np.ptp(image[::8, ::8], axis=2).mean())
        for label, objects in clear.items():
            boxes = background.objects(label)[:MEASURED_PER_FRAME]
            objects += filter(None, (_clear_object(image, box) for box in boxes))
    enough = {label: objects for label, objects in clear.items() if len(objects) >= MIN_MEASURED}
    return Measured(
        bool(np.median(colourfulness) < GREY_TOLERANCE),
        {label: _looseness(objects) for label, objects in enough.items()},
        {label: bool(np.mean([one.is_dark for one in objects]) > 0.5) for label, objects in enough.items()},
    )


def _looseness(objects: list[_ClearObject]) -> Looseness:
    longer = np.array([one.tight.max() for one in objects])
    margins = np.array([one.drawn - one.tight for one in objects])
    growth = np.zeros(2)
    if np.ptp(longer):
        with np.errstate(invalid="ignore"):  # of the slope's interval, which is not used
            growth = np.maximum([theilslopes(margin, longer).slope for margin in margins.T], 0)
    return Looseness(np.median(margins - growth * longer[:, None], axis=0), growth)


def _clear_object(image: np.ndarray, box: np.ndarray) -> _ClearObject | None:
    """What stands out inside a box; None unless its surroundings are plain."""
    left, top, right, bottom = np.round(box).astype(int) + np.array([-2, -2, 2, 2])
    if min(left, top) < 0 or right > image.shape[1] or bottom > image.shape[0] or sides(box).min() < 3:
        return None
    crop = image[top:bottom, left:right].astype(np.float32)
    rim = np.ones(crop.shape[:2], bool)
    rim[2:-2, 2:-2] = False
    difference = crop - np.median(crop[rim], axis=0)
    contrast = np.linalg.norm(difference, axis=2)
    threshold = 0.3 * contrast[~rim].max()
    if threshold <= 1.5 * np.percentile(contrast[rim], 90):
        return None
    is_object = (contrast > threshold) & ~rim
    extent = np.array(cv2.boundingRect(is_object.astype(np.uint8))[2:], float) + MASK_EXCESS_PX
    return _ClearObject(sides(box), extent, bool(difference[is_object].mean() < 0))
