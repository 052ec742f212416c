"""Changes to a finished training sample. Those that move pixels carry the boxes and ignore regions along."""

from collections.abc import Sequence
from typing import Any, Protocol

import cv2
import numpy as np

from uavlit.config.parts import ClassSpec, spec_of
from uavlit.config.schema import AugmentConfig
from uavlit.data.sampling.windows import cut_to
from uavlit.errors import UserError
from uavlit.io.images import resized
from uavlit.io.process import environment

Sample = tuple[np.ndarray, np.ndarray]


class Augmentation(Protocol):
    def __call__(self, image: np.ndarray, boxes: np.ndarray, random: np.random.Generator) -> Sample:
        """From a square RGB image and its (n, 5 or more) boxes to the changed ones, drawing only from `random`.

        A box's first four columns are its corners, and the others must stay with it. It may come to lie outside.
        """


class Flip:
    def __init__(self, p: float, vertical: bool = False) -> None:
        self.p, self.axis = p, int(vertical)  # the axis is 0 for x and 1 for y

    def __call__(self, image: np.ndarray, boxes: np.ndarray, random: np.random.Generator) -> Sample:
        if random.random() >= self.p:
            return image, boxes
        low, high = self.axis, self.axis + 2
        boxes[:, [low, high]] = len(image) - boxes[:, [high, low]]
        return cv2.flip(image, 1 - self.axis), boxes


class QuarterTurn:
    """To the left or to the right."""

    def __init__(self, p: float) -> None:
        self.p = p

    def __call__(self, image: np.ndarray, boxes: np.ndarray, random: np.random.Generator) -> Sample:
        if random.random() >= self.p:
            return image, boxes
        boxes[:, :4] = boxes[:, [1, 0, 3, 2]]
        # A transpose and a flip make a turn, and the flip's direction decides which way.
        return Flip(1, vertical=random.random() < 0.5)(cv2.transpose(image), boxes, random)


class Albumentations:
    """One of its transforms. It is not put in a Compose, which would drop the boxes that are mostly out of view."""

    def __init__(self, transform: Any) -> None:
        self.transform = transform

    def __call__(self, image: np.ndarray, boxes: np.ndarray, random: np.random.Generator) -> Sample:
        self.transform.set_random_seed(int(random.integers(2**31)))
        size = len(image)
        boxes[:, :4] /= size  # it takes fractions of the image
        changed = self.transform(image=image, bboxes=boxes)
        boxes = np.array(changed["bboxes"], np.float32).reshape(-1, boxes.shape[1])
        boxes[:, :4] *= size
        return resized(changed["image"], np.array([size, size])), boxes


def augmentations(config: AugmentConfig) -> list[Augmentation]:
    built_in = [
        spec_of(Flip, p=config.flip),
        spec_of(Flip, p=config.vertical_flip, vertical=True),
        spec_of(QuarterTurn, p=config.quarter_turn),
    ]
    first = [spec for spec in built_in if spec.init_args["p"]]
    # Importing albumentations would ask PyPI for a newer version.
    with environment({"NO_ALBUMENTATIONS_UPDATE": "1"}):
        return [*map(_augmentation, [*first, *config.transforms]), *map(_photometric, config.photometric)]


def applied(
    steps: Sequence[Augmentation], image: np.ndarray, targets: np.ndarray, random: np.random.Generator
) -> Sample:
    shape = image.shape
    for step in steps:
        image, targets = step(image, targets, random)
        if image.shape != shape:
            raise UserError(f"data.augment: {type(step).__name__} must give an image of the shape that it got.")
    return image, cut_to(targets, (0, 0, shape[1], shape[0]))


def _augmentation(spec: ClassSpec) -> Augmentation:
    step = spec.create(Augmentation)
    if not _is_a(step, "BasicTransform"):
        return step
    if not _is_a(step, "ImageOnlyTransform") and "bboxes" not in step.targets:
        raise UserError(f"data.augment: {spec.class_path} cannot carry boxes along. Remove it.")
    return Albumentations(step)


def _photometric(spec: ClassSpec) -> Augmentation:
    step = _augmentation(spec)
    if isinstance(step, Albumentations) and not _is_a(step.transform, "ImageOnlyTransform"):
        raise UserError(f"data.augment.photometric: {spec.class_path} moves pixels. Put it in data.augment.transforms.")
    return step


def _is_a(step: object, albumentations_class: str) -> bool:
    """By name, as importing albumentations takes seconds that a recipe without it need not spend."""
    return any(
        kind.__name__ == albumentations_class and kind.__module__.startswith("albumentations")
        for kind in type(step).__mro__
    )
