"""Label Studio's JSON and JSON-MIN: a list of tasks, whose regions are in percent of the image."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

from uavlit.data.formats import layout
from uavlit.data.reading.files import Files
from uavlit.data.reading.finding import find_images, home_of
from uavlit.data.reading.kinds import Kind
from uavlit.data.reading.labels import Labels
from uavlit.data.reading.values import WRONG_VALUE, Box, ellipse, explaining, hull, is_true, size_of, turned
from uavlit.errors import UserError
from uavlit.io.images import is_image
from uavlit.io.video import is_video

Region = dict[str, Any]
_SHAPE_KEYS = {"x", "points", "rle"}


class _Annotation(NamedTuple):
    """What one person made of one task."""

    regions: list[Region]
    is_ground_truth: bool = False


class LabelStudio:
    def read(self, files: Files) -> dict[str, Labels]:
        splits = {}
        found = layout.whole_set_files(files, Kind.LABEL_STUDIO, ".json")
        for split, label_files in layout.grouped_by_split(found).items():
            splits[split] = labels = Labels(home_of(Path(label_files[0])), normalised=True)
            for file in label_files:
                with labels.reading(), explaining(file, "an export of Label Studio"):
                    _add_file(labels, files, file)
        return splits


def _add_file(labels: Labels, files: Files, file: str) -> None:
    content = files.document(file)
    by_image: dict[str, list[_Annotation]] = defaultdict(list)
    for task in content if isinstance(content, list) else [content]:
        by_image[_image_name(file, task.get("data", task))] += _annotations(task)
    labels.used.append(file)
    for annotations, path in zip(by_image.values(), find_images(files, file, list(by_image)), strict=True):
        annotations = [one for one in annotations if one.is_ground_truth] or annotations
        if not annotations:  # nobody has looked at it, so it is not known to be background
            continue
        regions = annotations[0].regions
        sizes = [size_of(region.get("original_width"), region.get("original_height")) for region in regions]
        labels.add_frame(path, file, size_wh=max(sizes, default=(0, 0)))
        name = labels.frames[-1].name
        if any(other.regions != regions for other in annotations[1:]):
            labels.reject_frame(f"{name} has annotations that differ. Keep one, or mark one as the ground truth")
        for region in regions:
            try:
                _add_region(labels, region)
            except WRONG_VALUE:
                labels.reject_frame(f"a region of {name} is not a rectangle, a polygon or an ellipse with one label")


def _image_name(file: str, data: dict[str, Any]) -> str:
    """From an address such as /data/upload/1/a.jpg, /data/local-files/?d=a.jpg or s3://bucket/a.jpg."""
    names = []
    for address in (value.strip() for value in data.values() if isinstance(value, str)):
        parts = urlsplit(address, allow_fragments=False)
        query = parse_qs(parts.query.replace("+", "%2B"))
        names += query.get("d") or query.get("filepath") or [unquote(parts.path)]
    if image := next(filter(is_image, names), None):
        return image
    if any(map(is_video, names)):
        raise UserError(f"{file} labels videos, by a frame rate that it does not state. Label their frames as images.")
    raise UserError(f"{file}: a task names no image file. Its data is {str(data)[:100]}.")


def _annotations(task: dict[str, Any]) -> Iterator[_Annotation]:
    if "data" not in task:  # JSON-MIN has an entry for each annotation, with a list of regions for each control
        lists = {control: value for control, value in task.items() if isinstance(value, list)}
        regions = [
            region | {"from_name": control}
            for control, value in lists.items()
            for region in value
            if isinstance(region, dict) and _SHAPE_KEYS & region.keys()
        ]
        if regions or task.get("annotation_id") is not None:
            yield _Annotation(regions)
        return
    for annotation in task["completions" if "completions" in task else "annotations"]:
        if not is_true(annotation.get("was_cancelled")) and not is_true(annotation.get("skipped")):
            yield _Annotation(_regions(annotation["result"]), is_true(annotation.get("ground_truth")))


def _regions(results: list[dict[str, Any]]) -> list[Region]:
    """A region's shape and its label may be separate results with one id."""
    regions: dict[Any, Region] = defaultdict(dict)
    for number, result in enumerate(results):
        if result.get("type") != "relation" and _SHAPE_KEYS & result["value"].keys():
            about = {key: result.get(key) for key in ("from_name", "original_width", "original_height")}
            regions[result.get("id") or number] |= about | result["value"]
    return list(regions.values())


def _add_region(labels: Labels, region: Region) -> None:
    lists = [value for key, value in region.items() if key.endswith("labels")]
    [name] = {name.strip() for names in lists for name in names} if lists else [region["from_name"].strip()]
    if "keypointlabels" in region:
        labels.leave_out_shape("keypoint", name)
    else:
        labels.add_box(_box(region), name)


def _box(region: Region) -> Box:
    """In fractions of the image. A turn is worked out in pixels, as the image's sides differ."""
    degrees = float(region.get("rotation") or 0)
    width, height = (float(region["original_width"]), float(region["original_height"])) if degrees else (1, 1)

    def pixels(x: Any, y: Any) -> tuple[float, float]:
        return float(x) * width / 100, float(y) * height / 100

    if "points" in region:
        box = hull([pixels(x, y) for x, y in region["points"]])
    elif "radiusX" in region:
        box = ellipse(*pixels(region["x"], region["y"]), *pixels(region["radiusX"], region["radiusY"]), degrees)
    else:
        (left, top), (across, down) = pixels(region["x"], region["y"]), pixels(region["width"], region["height"])
        box = turned((left, top, left + across, top + down), degrees, pivot=(left, top))
    return box[0] / width, box[1] / height, box[2] / width, box[3] / height
