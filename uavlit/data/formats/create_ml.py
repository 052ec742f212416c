"""Create ML, as LabelImg and Roboflow write it: a JSON list of images, whose boxes have a centre and a size."""

from typing import Any

from uavlit.data.formats import layout
from uavlit.data.reading.files import Files
from uavlit.data.reading.finding import find_images
from uavlit.data.reading.kinds import Kind
from uavlit.data.reading.labels import Labels
from uavlit.data.reading.pairing import paired
from uavlit.data.reading.values import WRONG_VALUE, around, explaining
from uavlit.io.names import folded, stem_of
from uavlit.io.text import read_json


class CreateMl:
    def read(self, files: Files) -> dict[str, Labels]:
        candidates = files.below(files.root, ".json") if files.path.is_dir() else [str(files.path)]
        label_files = files.of_kind(Kind.CREATE_ML, candidates)
        if not label_files:
            return {}
        images = layout.ImagesOfLabels(
            files, paired(files.images(files.root) if files.path.is_dir() else [], label_files)
        )
        splits = {}
        for split, group in layout.by_split_folder(files, label_files).items():
            splits[split] = labels = Labels(files.root)
            for file in group:
                with labels.reading(), explaining(file, "a Create ML file"):
                    _add_file(labels, files, images, file)
        return splits


def _add_file(labels: Labels, files: Files, images: layout.ImagesOfLabels, file: str) -> None:
    entries = read_json(file)
    names = [entry["image"].strip() for entry in entries]
    if len(names) == 1 and folded(stem_of(names[0])) == folded(stem_of(file)):  # LabelImg's file for one image
        images.add_frame(labels, file, names[0])
        _add_boxes(labels, entries[0]["annotations"])
        return
    for entry, path in zip(entries, find_images(files, file, names), strict=True):
        labels.add_frame(path, file)
        _add_boxes(labels, entry["annotations"])


def _add_boxes(labels: Labels, annotations: list[dict[str, Any]]) -> None:
    for annotation in annotations:
        try:
            x, y, width, height = (float(annotation["coordinates"][key]) for key in ("x", "y", "width", "height"))
            labels.add_box(around(x, y, width / 2, height / 2), annotation["label"].strip())
        except WRONG_VALUE:
            needs = "a label, and coordinates with x, y, width and height"
            labels.reject_frame(f"a box of {labels.frames[-1].name} needs {needs}")
