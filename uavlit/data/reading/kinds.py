"""What a file holds, told by parsing it."""

import re
from enum import StrEnum
from typing import Any
from xml.etree.ElementTree import Element

from uavlit.data.reading.values import fields_of, is_number
from uavlit.io.images import is_image
from uavlit.io.names import folder_of, name_of, suffix_of
from uavlit.io.text import read_json, read_text, read_xml

LABEL_SUFFIXES = (".txt", ".json", ".xml", ".csv")
MAX_LABEL_FILE_BYTES = 16 * 2**20  # for one image


class Kind(StrEnum):
    """Each value completes "the file holds ..."."""

    ANTI_UAV = "Anti-UAV labels"
    COCO = "COCO labels"
    CREATE_ML = "Create ML labels"
    CVAT = "CVAT's XML"
    LABEL_STUDIO = "Label Studio's JSON"
    LABELME = "LabelMe labels"
    MOT = "MOT labels"
    VISDRONE = "VisDrone labels"
    VOC = "Pascal VOC labels"
    YOLO = "YOLO labels"

    # Labels that uavlit does not read.
    AU_AIR = "AU-AIR labels"
    BDD = "BDD100K labels"
    DATUMARO = "Datumaro's JSON"
    DOTA = "DOTA labels"
    FIFTYONE = "FiftyOne's own JSON"
    GEOJSON = "GeoJSON"
    KITTI = "KITTI labels"
    LABELME_XML = "LabelMe 3.0's XML"
    LINES = "a JSON object on each line"
    MATLAB = "MATLAB data"
    PARQUET = "a Parquet table"
    PIXEL_ROWS = "rows of boxes in pixels, in an order that it does not state"
    SUPERVISELY = "Supervisely labels"
    TABLE = "a CSV table of boxes"
    TFRECORD = "TensorFlow's TFRecords"
    VIA = "the VGG Image Annotator's JSON"
    VOTT = "VoTT labels"

    # No labels.
    ARCHIVE = "a packed archive"
    DAMAGED = "something that cannot be parsed"
    EMPTY = "nothing"
    IMAGE_LIST = "a list of images"
    RESULTS = "a detector's results"
    UNKNOWN = "no labels that uavlit knows"


WHOLE_SET_KINDS = {Kind.COCO, Kind.CVAT, Kind.LABEL_STUDIO}
PER_IMAGE_KINDS = {Kind.CREATE_ML, Kind.LABELME, Kind.VISDRONE, Kind.VOC, Kind.YOLO}
READ_KINDS = WHOLE_SET_KINDS | PER_IMAGE_KINDS | {Kind.ANTI_UAV, Kind.MOT}
LABEL_KINDS = set(Kind) - {Kind.ARCHIVE, Kind.DAMAGED, Kind.EMPTY, Kind.IMAGE_LIST, Kind.RESULTS, Kind.UNKNOWN}
FOREIGN_KINDS = LABEL_KINDS - READ_KINDS

BY_SUFFIX = {
    **dict.fromkeys([".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz", ".7z", ".rar"], Kind.ARCHIVE),
    **dict.fromkeys([".tfrecord", ".tfrecords", ".record"], Kind.TFRECORD),
    **dict.fromkeys([".jsonl", ".ndjson", ".manifest"], Kind.LINES),
    ".mat": Kind.MATLAB,
    ".parquet": Kind.PARQUET,
    ".geojson": Kind.GEOJSON,
}
# The keys that tell a JSON object, or the first object of a JSON list. The first that fits counts.
_OBJECTS = [
    ({"shapes"}, Kind.LABELME),
    ({"gt_rect"}, Kind.ANTI_UAV),
    ({"images"}, Kind.COCO),
    ({"annotations", "categories"}, Kind.COCO),
    ({"annotations", "data"}, Kind.LABEL_STUDIO),
    ({"items", "categories"}, Kind.DATUMARO),
    ({"classes", "labels"}, Kind.FIFTYONE),
    ({"samples"}, Kind.FIFTYONE),
    ({"objects", "size"}, Kind.SUPERVISELY),
    ({"asset", "regions"}, Kind.VOTT),
    ({"_via_img_metadata"}, Kind.VIA),
    ({"type", "features"}, Kind.GEOJSON),
]
_LISTS = [
    ({"data", "annotations"}, Kind.LABEL_STUDIO),
    ({"data", "completions"}, Kind.LABEL_STUDIO),
    ({"annotation_id"}, Kind.LABEL_STUDIO),
    ({"image", "annotations"}, Kind.CREATE_ML),
    ({"bbox", "score"}, Kind.RESULTS),
    ({"name", "labels"}, Kind.BDD),
]
_BOX_HEADINGS = re.compile(r"(?i)x_?min|x1|xtl|b?box|region_shape|rectanglelabels|\bleft\b|\bx\W+y\W+w")


def parsed(file: str) -> tuple[Kind, Any]:
    """The file's kind, and its content if it is JSON or XML. Raises UserError if it cannot be parsed."""
    suffix = suffix_of(file)
    if suffix == ".json":
        content = read_json(file)
        return _of_json(content), content
    if suffix == ".xml":
        root = read_xml(file)
        return _of_xml(root), root
    if suffix == ".txt":
        return (Kind.MOT if name_of(file).lower() == "gt.txt" else _of_text(file)), None
    if suffix == ".csv":
        return _of_table(file), None
    return BY_SUFFIX.get(suffix, Kind.UNKNOWN), None


def _of_json(content: Any) -> Kind:
    if isinstance(content, list):
        entries, known = content[:1], _LISTS
    else:
        entries, known = [content], _OBJECTS
    keys = {key.lower() for entry in entries if isinstance(entry, dict) for key in entry}
    match content:
        case {"annotations": [{"image_name": _}, *_]}:
            return Kind.AU_AIR
        case dict() if any(isinstance(value, dict) and "regions" in value for value in content.values()):
            return Kind.VIA
    return next((kind for telling, kind in known if telling <= keys), Kind.UNKNOWN)


def _of_xml(root: Element) -> Kind:
    if root.tag.lower() == "annotation":
        return Kind.VOC if root.find("imagesize") is None else Kind.LABELME_XML
    return Kind.CVAT if root.tag == "annotations" else Kind.UNKNOWN


def _of_text(file: str) -> Kind:
    """By its first row."""
    rows = (row.partition("#")[0].strip() for row in read_text(file)[:100_000].splitlines())
    row = next(filter(None, rows), "")
    if not row:
        return Kind.EMPTY
    if is_image(row):
        return Kind.IMAGE_LIST
    if row.startswith("imagesource:"):
        return Kind.DOTA
    if is_image(row.split()[0]) and any(letter.isdigit() for letter in row.split(maxsplit=1)[-1]):
        return Kind.PIXEL_ROWS  # an image's name, and then its boxes
    return _of_row(fields_of(row), name_of(folder_of(file)).lower())


def _of_row(fields: list[str], folder: str) -> Kind:
    are_numbers = list(map(is_number, fields))
    if len(fields) >= 5 and all(are_numbers):
        are_fractions = all(abs(float(field)) <= 1.5 for field in fields[1:5])
        if are_fractions or len(fields) == 5:  # five values in pixels are a mistake in a YOLO file, and named so
            return Kind.YOLO
        return Kind.VISDRONE if len(fields) <= 8 and folder == "annotations" else Kind.PIXEL_ROWS
    if len(fields) in (15, 16) and all(are_numbers[1:]):
        return Kind.KITTI
    if len(fields) in (9, 10) and all(are_numbers[:8]):
        return Kind.DOTA
    is_mostly_numbers = sum(are_numbers) >= max(4, len(fields) / 2)
    in_pixels = any(abs(float(field)) > 1.5 for field in fields[1:] if is_number(field))
    return Kind.PIXEL_ROWS if is_mostly_numbers and in_pixels else Kind.UNKNOWN


def _of_table(file: str) -> Kind:
    heading = read_text(file).partition("\n")[0]
    cells = heading.split(",")
    has_no_heading = is_image(cells[0]) and sum(map(is_number, cells)) >= 4
    return Kind.TABLE if has_no_heading or _BOX_HEADINGS.search(heading) else Kind.UNKNOWN
