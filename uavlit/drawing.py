"""Boxes on pictures, and pictures in a grid."""

from collections.abc import Sequence

import cv2
import numpy as np

from uavlit.boxes import Detections
from uavlit.images import resized, scaled_size

Colour = tuple[int, int, int]
LABELLED: Colour = (0, 200, 255)
FOUND: Colour = (255, 150, 0)
IGNORED: Colour = (150, 150, 150)
_BACKDROP = 24


def draw_boxes(image: np.ndarray, boxes: np.ndarray, colour: Colour, captions: Sequence[str] = ()) -> None:
    """In place. The line runs outside each box, so that it hides nothing of a tiny object."""
    thickness = max(1, max(image.shape) // 1200)
    corners = (np.round(boxes) + np.array([-1, -1, 0, 0]) * thickness).astype(int).tolist()
    for left, top, right, bottom in corners:
        cv2.rectangle(image, (left, top), (right, bottom), colour, thickness)
    for (left, top, _, _), caption in zip(corners, captions, strict=False):
        cv2.putText(
            image,
            caption,
            (left, max(top - 3, 10)),
            cv2.FONT_HERSHEY_SIMPLEX,
            0.4 * thickness,
            colour,
            thickness,
            cv2.LINE_AA,
        )


def annotated(image: np.ndarray, found: Detections, classes: Sequence[str]) -> np.ndarray:
    drawn = image.copy()
    captions = [f"{classes[label]} {score:.2f}" for label, score in zip(found.labels, found.scores, strict=True)]
    draw_boxes(drawn, found.boxes, FOUND, captions)
    return drawn


def thumbnail(image: np.ndarray, longest: int, layers: Sequence[tuple[np.ndarray, Colour]]) -> np.ndarray:
    """The image with this longer side, and with boxes in its original pixels drawn on it."""
    scale = longest / max(image.shape[:2])
    small = resized(image, scaled_size(np.array(image.shape[1::-1]), scale)).copy()
    for boxes, colour in layers:
        draw_boxes(small, boxes * scale, colour)
    return small


def sheet(pictures: Sequence[np.ndarray], columns: int, gap: int = 4) -> np.ndarray:
    height, width = (max(picture.shape[axis] for picture in pictures) + gap for axis in (0, 1))
    columns = min(columns, len(pictures))
    page = np.full((-(-len(pictures) // columns) * height - gap, columns * width - gap, 3), _BACKDROP, np.uint8)
    for number, picture in enumerate(pictures):
        top, left = number // columns * height, number % columns * width
        page[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
    return page
