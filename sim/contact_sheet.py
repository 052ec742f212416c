"""One picture of a rendered set: a dozen frames with their boxes, each with a target enlarged."""

import math
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from uavlit.boxes import areas, centres, sides
from uavlit.images import read_image, write_image
from uavlit.simulation.writer import Record, Writer

COLUMNS, ROWS = 4, 3
TILE_PX, INSET_PX = 320, 104
OBJECT_COLOUR, IGNORED_COLOUR = (0, 255, 60), (255, 170, 0)


def write_contact_sheet(writer: Writer) -> Path:
    records = islice(writer.records(every=max(writer.count() // (COLUMNS * ROWS), 1)), COLUMNS * ROWS)
    tiles = [_tile(writer.out, record) for record in records]
    sheet = np.zeros((max(-(-len(tiles) // COLUMNS), 1) * TILE_PX, COLUMNS * TILE_PX, 3), np.uint8)
    for number, tile in enumerate(tiles):
        top, left = np.multiply(divmod(number, COLUMNS), TILE_PX)
        sheet[top : top + TILE_PX, left : left + TILE_PX] = tile
    write_image(writer.out / "contact_sheet.jpg", sheet, quality=80)
    return writer.out / "contact_sheet.jpg"


def _tile(out: Path, record: Record) -> np.ndarray:
    image = read_image(out / "images" / record["split"] / record["image"]["file_name"])
    height, width = image.shape[:2]
    tile = _view(image, record["labels"], np.array([width, height]) / 2, max(width, height), TILE_PX)
    if boxes := [np.array(label["box"]) for label in record["labels"]]:
        box = max(boxes[:3], key=lambda box: float(areas(box)))
        tile[-INSET_PX:, -INSET_PX:] = _view(image, record["labels"], centres(box), 1.7 * sides(box).max(), INSET_PX)
        cv2.rectangle(tile, (TILE_PX - INSET_PX, TILE_PX - INSET_PX), (TILE_PX, TILE_PX), (255, 255, 255))
    return tile


def _view(image: np.ndarray, labels: list[Record], centre: np.ndarray, side: float, pixels: int) -> np.ndarray:
    """A square of the image, with its boxes, at `pixels` across."""
    side, corner = math.ceil(side), np.round(centre - side / 2)
    crop = cv2.warpAffine(image, np.column_stack([np.eye(2), -corner]), (side, side))
    view = cv2.resize(crop, (pixels, pixels), interpolation=cv2.INTER_AREA)
    for label in labels:
        low, high = np.round((np.reshape(label["box"], (2, 2)) - corner) * pixels / side).astype(int)
        cv2.rectangle(view, low - 1, high, IGNORED_COLOUR if label["ignored"] else OBJECT_COLOUR)
    return view
