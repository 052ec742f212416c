"""One picture of a rendered set: a dozen frames with their boxes, each with a target enlarged."""

from itertools import islice
from pathlib import Path

import numpy as np

from uavlit.boxes import centres, sides
from uavlit.io.drawing import FOUND, IGNORED, sheet, thumbnail
from uavlit.io.images import read_image, write_image
from uavlit.simulation.writer import Record, Writer

COLUMNS, TILES = 4, 12
TILE_PX, INSET_PX = 320, 96


def write_contact_sheet(writer: Writer) -> Path:
    path = writer.out / "contact_sheet.jpg"
    # An odd stride, so that frames over photographs and over built-in scenes, which alternate, both show.
    records = islice(writer.records(every=max(writer.count() // TILES - 1, 0) | 1), TILES)
    write_image(path, sheet([_tile(writer.out, record) for record in records], COLUMNS), quality=80)
    return path


def _tile(out: Path, record: Record) -> np.ndarray:
    image = read_image(out / "images" / record["split"] / record["image"]["file_name"])
    boxes = np.reshape([label["box"] for label in record["labels"]], (-1, 4))
    ignored = np.array([label["ignored"] for label in record["labels"]], bool)
    tile = thumbnail(image, TILE_PX, [(boxes[~ignored], FOUND), (boxes[ignored], IGNORED)])
    if not ignored.all() and min(tile.shape[:2]) > INSET_PX:
        box = boxes[~ignored][record["image"]["id"] % (~ignored).sum()]
        side = min(int(1.7 * sides(box).max()) + 2, *image.shape[:2])
        left, top = np.clip(centres(box) - side / 2, 0, np.subtract(image.shape[1::-1], side)).astype(int)
        crop = image[top : top + side, left : left + side]
        tile[-INSET_PX - 1 :, -INSET_PX - 1 :] = 255
        tile[-INSET_PX:, -INSET_PX:] = thumbnail(crop, INSET_PX, [(box[None] - (left, top, left, top), FOUND)])
    return tile
