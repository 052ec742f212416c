"""LabelMe and X-AnyLabeling: a JSON file per image, with a list of shapes."""

import math
import os
from typing import Any

from uavlit.data.formats import layout
from uavlit.data.reading.files import Files
from uavlit.data.reading.kinds import Kind
from uavlit.data.reading.labels import Labels
from uavlit.data.reading.pairing import paired
from uavlit.data.reading.values import WRONG_VALUE, around, explaining, hull, ignored_and_pose, size_of
from uavlit.errors import UserError
from uavlit.io.names import folder_of
from uavlit.io.text import read_json

_MAX_BYTES = 256 * 2**20  # a file may hold a copy of its image
_WITHOUT_AREA = ("point", "points", "line", "linestrip")


class LabelMe:
    def read(self, files: Files) -> dict[str, Labels]:
        label_files = files.of_kind(Kind.LABELME, files.below(files.root, ".json")) if files.path.is_dir() else []
        if not label_files:
            return {}
        images = layout.ImagesOfLabels(files, paired(files.images(files.root), label_files))
        splits = {}
        for split, group in layout.by_split_folder(files, label_files).items():
            splits[split] = labels = Labels(files.root)
            for file in group:
                _add_file(labels, files, images, file)
        return splits


def _add_file(labels: Labels, files: Files, images: layout.ImagesOfLabels, file: str) -> None:
    try:
        with explaining(file, "a LabelMe file"):
            content = read_json(file, _MAX_BYTES)
            shapes, written = list(content["shapes"]), (content.get("imagePath") or "").replace("\\", "/")
            size_wh = size_of(content.get("imageWidth"), content.get("imageHeight"))
    except UserError as error:
        if images.candidates(file):  # or else it is not a label file, or is left to the accounting
            images.add_frame(labels, file)
            labels.reject_frame(str(error))
        return

    named, by_stem = os.path.normpath(f"{folder_of(file)}/{written}"), images.candidates(file)
    if files.has(named) and (not by_stem or named in by_stem):
        labels.add_frame(named, file, size_wh=size_wh)
    else:
        images.add_frame(labels, file, written, size_wh)
        if files.has(named):
            labels.reject_frame(f"it is named after {by_stem[0]}, but its imagePath is {written}. Correct one of them")
    for number, shape in enumerate(shapes, 1):
        try:
            _add_shape(labels, shape)
        except WRONG_VALUE:
            labels.reject_frame(f"shape {number} needs a label, and points that are pairs of numbers")


def _add_shape(labels: Labels, shape: dict[str, Any]) -> None:
    kind, name, points = str(shape.get("shape_type")).strip().lower(), shape["label"].strip(), shape["points"]
    if kind in _WITHOUT_AREA:
        labels.leave_out_shape(kind, name)
        return
    if kind == "circle":
        (x, y), (rim_x, rim_y) = ([float(value) for value in point] for point in points)
        radius = math.hypot(rim_x - x, rim_y - y)
        box = around(x, y, radius, radius)
    else:  # a rectangle has two corners or four, in any order. A turned one has four, as they stand
        box = hull(points)
    ignored, pose = ignored_and_pose({**shape, **(shape.get("flags") or {}), **(shape.get("attributes") or {})})
    labels.add_box(box, "ignore" if name == "__ignore__" else name, ignored=ignored, pose=pose)
