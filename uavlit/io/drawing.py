"""Boxes on pictures, and pictures in a grid."""

from collections.abc import Sequence

import cv2
import numpy as np

from uavlit.boxes import Detections
from uavlit.io.images import resized, scaled_size

Colour = tuple[int, int, int]
LABELLED: Colour = (0, 200, 255)
FOUND: Colour = (255, 150, 0)
IGNORED: Colour = (150, 150, 150)
_BACKDROP = 24


def draw_boxes(image: np.ndarray, boxes: np.ndarray, colour: Colour) -> None:
    """In place. The line runs outside each box, so that it hides nothing of a tiny object."""
    thickness = _thickness(image)
    corners = (np.round(boxes) + np.array([-1, -1, 0, 0]) * thickness).astype(int).tolist()
    for left, top, right, bottom in corners:
        cv2.rectangle(image, (left, top), (right, bottom), colour, thickness)


def _thickness(image: np.ndarray) -> int:
    return max(1, max(image.shape) // 1200)


def annotated(image: np.ndarray, found: Detections, classes: Sequence[str]) -> np.ndarray:
    """A caption is left out where it would cover a box or an earlier caption. A lone class is not named."""
    drawn, thickness = image.copy(), _thickness(image)
    draw_boxes(drawn, found.boxes, FOUND)
    font = cv2.FONT_HERSHEY_SIMPLEX, 0.4 * thickness
    taken = np.zeros(image.shape[:2], bool)
    corners = found.boxes.round().astype(int).tolist()
    for left, top, right, bottom in corners:
        taken[top:bottom, left:right] = True
    for (left, top, _, bottom), label, score in zip(corners, found.labels, found.scores, strict=True):
        caption = f"{classes[label]} {score:.2f}" if len(classes) > 1 else f"{score:.2f}"
        (width, height), _ = cv2.getTextSize(caption, *font, thickness)
        x = max(0, min(left, image.shape[1] - width))
        for y in (top - 3 * thickness, bottom + 3 * thickness + height):  # of the baseline: above, or else below
            if height <= y < len(image) and not (room := taken[y - height : y + 1, x : x + width]).any():
                room[:] = True
                cv2.putText(drawn, caption, (x, y), *font, FOUND, thickness, cv2.LINE_AA)
                break
    return drawn


def titled(image: np.ndarray, title: str) -> np.ndarray:
    """With a line of text below it."""
    strip = np.full((16, image.shape[1], 3), _BACKDROP, np.uint8)
    cv2.putText(strip, title, (2, 12), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255, 255, 255), 1, cv2.LINE_AA)
    return np.vstack([image, strip])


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
