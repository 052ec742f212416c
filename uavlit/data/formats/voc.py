"""Pascal VOC: an XML file per image, as LabelImg, CVAT and Roboflow write it."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

from uavlit.data.classes import known_pose
from uavlit.data.formats import layout
from uavlit.data.reading.files import Files
from uavlit.data.reading.kinds import MAX_LABEL_FILE_BYTES, Kind
from uavlit.data.reading.labels import Labels
from uavlit.data.reading.pairing import paired
from uavlit.data.reading.split_names import by_split, split_in
from uavlit.data.reading.values import WRONG_VALUE, Box, around, ignored_and_pose, is_true, size_of, turned
from uavlit.errors import UserError
from uavlit.io.images import is_image
from uavlit.io.names import folded, name_of, parts_of, relative_name, stem_of
from uavlit.io.text import read_lines, read_xml

_Fields = dict[str, str]  # the text of each tag


class Voc:
    def __init__(self, origin: int = 0) -> None:
        """With `origin` 1, pixels count from 1 and a box includes both its ends."""
        self._origin = origin

    def read(self, files: Files) -> dict[str, Labels]:
        label_files = files.of_kind(Kind.VOC, files.below(files.root, ".xml")) if files.path.is_dir() else []
        if not label_files:
            return {}
        images = layout.ImagesOfLabels(files, paired(files.images(files.root), label_files))
        listings = _listings(files)
        groups = {} if listings else layout.by_split_folder(files, label_files)
        splits = {split: Labels(files.root) for split in listings or groups}
        for split, labels in splits.items():
            with labels.reading():
                if listings:
                    self._add_listed(labels, files, images, listings[split], label_files)
                else:
                    for file in images.in_use(groups[split]):
                        self._add_file(labels, images, file)
        return splits

    def _add_listed(
        self, labels: Labels, files: Files, images: layout.ImagesOfLabels, listing: str, label_files: list[str]
    ) -> None:
        folder = files.child(files.root, "Annotations", "xml", "xmls") or files.root
        labelled = _ByRow(folder, [file for file in label_files if file.startswith(str(folder))])
        # CVAT, whose exports have this file, writes no XML file for an image that has no objects.
        image_folder = files.child(files.root, "labelmap.txt") and files.child(files.root, "JPEGImages")
        backgrounds = _ByRow(image_folder or files.root, files.images(image_folder) if image_folder else [])
        for row in dict.fromkeys(read_lines(listing)):
            file = labelled.find(row)
            if not file and (image := backgrounds.find(row)):
                labels.add_frame(image, None)
            else:
                self._add_file(labels, images, file or str(folder / f"{row}.xml"))

    def _add_file(self, labels: Labels, images: layout.ImagesOfLabels, file: str) -> None:
        try:
            root = read_xml(file, MAX_LABEL_FILE_BYTES)
            if root.tag.lower() != "annotation":
                raise UserError("this is not a VOC file, whose outer tag is <annotation>")
        except (UserError, OSError) as error:
            images.add_frame(labels, file)
            labels.reject_frame(str(error.strerror if isinstance(error, OSError) else error))
            return
        fields = _fields(root, "size")
        size_wh = _size(fields)
        images.add_frame(labels, file, fields.get("filename", ""), size_wh)
        for number, element in enumerate((entry for entry in root if entry.tag.lower() == "object"), 1):
            try:
                self._add_object(labels, element)
            except WRONG_VALUE:
                labels.reject_frame(f"object {number} needs a name and a bndbox with xmin, ymin, xmax and ymax")

    def _add_object(self, labels: Labels, element: Element) -> None:
        fields = _fields(element, "bndbox", "robndbox")
        box, ignored, pose = self._box(fields), is_true(fields.get("difficult")), known_pose(fields.get("pose", ""))
        if "attributes" in fields:  # CVAT's
            attributes = {entry.findtext("name", ""): entry.findtext("value") for entry in element.iter("attribute")}
            box = turned(box, float(attributes.get("rotation") or 0))
            is_flagged, own_pose = ignored_and_pose(attributes)
            ignored, pose = ignored or is_flagged, pose or own_pose
        labels.add_box(box, fields["name"], ignored=ignored, pose=pose)

    def _box(self, fields: _Fields) -> Box:
        keys = ("xmin", "ymin", "xmax", "ymax") if "xmin" in fields else ("cx", "cy", "w", "h", "angle")
        values = [float(fields[key].replace(",", ".")) for key in keys]
        if "xmin" in fields:
            left, top, right, bottom = values
            return left - self._origin, top - self._origin, right, bottom
        x, y, width, height, radians = values  # roLabelImg's
        return turned(around(x, y, width / 2, height / 2), math.degrees(radians))


def _size(fields: _Fields) -> tuple[int, int]:
    try:
        return size_of(fields.get("width"), fields.get("height"))
    except WRONG_VALUE:  # some tools write "Unspecified"
        return 0, 0


def _listings(files: Files) -> dict[str, str]:
    """The list of each split. Those of one class, such as car_train.txt, are none."""
    sets = files.child(files.root, "ImageSets")
    found = files.inside(files.child(sets, "Main") or sets, ".txt") if sets else []
    named = {stem_of(file): file for file in found if stem_of(file).isalpha()}
    splits = by_split(name for name in named if split_in(name))
    return {split: named[name] for name, split in splits.items()}


class _ByRow:
    """Finds files by the rows of a list: paths from a folder, or stems, with or without the image's suffix."""

    def __init__(self, folder: Path, paths: list[str]) -> None:
        self._exact = {relative_name(path, folder).rpartition(".")[0]: path for path in paths}
        self._folded = {folded(name): path for name, path in self._exact.items()}

    def find(self, row: str) -> str | None:
        row = "/".join(parts_of(row))
        for name in (row, row.rpartition(".")[0] if is_image(row) else row):
            if path := self._exact.get(name) or self._folded.get(folded(name)):
                return path
        return self._exact.get(stem_of(row)) if name_of(row) != row and is_image(row) else None


def _fields(element: Element, *also: str) -> _Fields:
    """Of its children, and of theirs for those with these tags."""
    fields = {}
    for child in element:
        tag = child.tag.lower()
        fields[tag] = (child.text or "").strip()
        if tag in also:
            fields |= {inner.tag.lower(): (inner.text or "").strip() for inner in child}
    return fields
