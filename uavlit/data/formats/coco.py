"""COCO JSON, with the dialects of CVAT, FiftyOne, HIT-UAV, Label Studio, Roboflow and SeaDronesSee."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from uavlit.config.recipes import flattened
from uavlit.data.formats import layout
from uavlit.data.metadata import field_name
from uavlit.data.reading.files import Files
from uavlit.data.reading.finding import find_images, home_of
from uavlit.data.reading.kinds import Kind
from uavlit.data.reading.labels import Labels
from uavlit.data.reading.values import WRONG_VALUE, explaining, ignored_and_pose, size_of, turned, whole_number
from uavlit.data.records import Problem
from uavlit.errors import UserError, some_of
from uavlit.io.names import name_of

_STANDARD_FIELDS = {"id", "file_name", "filename", "width", "height", "license", "coco_url", "flickr_url", "path"}
_OTHER_TASKS = ("captions_", "person_keypoints_", "image_info_", "stuff_", "panoptic_", "labels_")


class Coco:
    def read(self, files: Files) -> dict[str, Labels]:
        def is_of_boxes(file: str) -> bool:
            return not name_of(file).startswith(_OTHER_TASKS) or file not in _other_tasks(files, Path(file).parent)

        splits = {}
        found = layout.whole_set_files(files, Kind.COCO, ".json", is_of_boxes)
        for split, file in layout.one_for_each_split(found).items():
            splits[split] = labels = Labels(home_of(Path(file)))
            labels.used += _other_tasks(files, Path(file).parent)
            with labels.reading(), explaining(file, "a COCO data set"):
                content = {key.lower(): value for key, value in files.document(file).items()}
                _add_frames(labels, files, file, content)
                _add_classes(labels, file, content)
        return splits


def _other_tasks(files: Files, folder: Path) -> list[str]:
    """The captions and the like that lie beside the files of boxes."""
    found = files.inside(folder, ".json")
    has_boxes = any(name_of(file).startswith("instances_") for file in found)
    return [file for file in found if has_boxes and name_of(file).startswith(_OTHER_TASKS)]


def _add_frames(labels: Labels, files: Files, file: str, content: dict[str, Any]) -> None:
    images = content["images"]
    ids = [_id(image["id"]) for image in images]
    by_image = defaultdict(list)
    for annotation in content["annotation" if "annotation" in content else "annotations"]:
        by_image[_id(annotation["image_id"])].append(annotation)
    _check_ids(labels, file, ids, set(by_image))

    names = [image["filename" if "filename" in image else "file_name"] for image in images]
    names = [str(name).strip() for name in names]
    are_numbered = all(isinstance(image_id, int) and abs(image_id) < 2**63 for image_id in ids)
    for image, image_id, name, path in zip(images, ids, names, find_images(files, file, names), strict=True):
        labels.add_frame(
            path,
            file,
            name=name,
            image_id=image_id if are_numbered else None,
            size_wh=size_of(image.get("width"), image.get("height")),
            metadata=_metadata(image),
        )
        for annotation in by_image.get(image_id, ()):
            try:
                _add_box(labels, annotation)
            except WRONG_VALUE:
                needs = "a category_id and a bbox of four numbers: x, y, width, height"
                labels.reject_frame(f"annotation {annotation.get('id')} needs {needs}")


def _id(value: Any) -> Any:
    is_whole = value.isdecimal() if isinstance(value, str) else isinstance(value, float) and value.is_integer()
    return int(value) if is_whole else value


def _check_ids(labels: Labels, file: str, ids: list[Any], named: set[Any]) -> None:
    """`named` are the image ids that the annotations name."""
    known = set(ids)
    if len(known) < len(ids):
        raise UserError(f"{file}: two images have the same id, so their boxes cannot be told apart.")
    if not (orphans := named - known):
        return
    if orphans == named:
        raise UserError(f"{file}: the labels match no image, as no image has an id that an annotation names.")
    if all(isinstance(image_id, int) for image_id in named):
        for step in (-1, 1):
            if {image_id + step for image_id in named} == known:
                raise UserError(
                    f"{file}: the annotations name the image ids {min(named)} to {max(named)}, but the images have "
                    f"{min(known)} to {max(known)}, so every box may lie on the wrong image. Correct the ids."
                )
    message = f"boxes are left out, as no image has the id that they name: {some_of(sorted(map(str, orphans)), 10)}"
    labels.notes.append(Problem(file, None, message))


def _add_box(labels: Labels, annotation: dict[str, Any]) -> None:
    left, top, width, height = annotation["bbox"]
    left, top = float(left), float(top)
    box = (left, top, left + float(width), top + float(height))
    if isinstance(attributes := annotation.get("attributes"), dict):
        # CVAT gives a rectangle as it was before it was turned. A shape with an outline has its true box.
        if not annotation.get("segmentation"):
            box = turned(box, float(attributes.get("rotation") or 0))
        annotation = annotation | attributes
    ignored, pose = ignored_and_pose(annotation)
    labels.add_box(box, whole_number(annotation["category_id"]), ignored=ignored, pose=pose)


def _add_classes(labels: Labels, file: str, content: dict[str, Any]) -> None:
    categories, used = content["categories"], labels.class_ids_used()
    parents = {category.get("supercategory") for category in categories}
    for category in categories:
        class_id, name = whole_number(category["id"]), category["name"]
        if name is None or not str(name).strip():
            raise UserError(f"{file}: category {class_id} has no name, and classes are matched by name.")
        # Roboflow lists the classes' common parent as one more class, which no box has.
        if name in parents and category.get("supercategory") == "none" and class_id not in used:
            continue
        if labels.classes.setdefault(class_id, str(name).strip()) != str(name).strip():
            raise UserError(f"{file}: the id {class_id} is given to {labels.classes[class_id]} and to {name}.")
    if isinstance(content.get("info"), dict) and content["info"].get("description") == "uavlit sim":
        labels.unlabelled_classes = _not_drawn(content, labels.classes)


def _not_drawn(content: dict[str, Any], classes: dict[int, str]) -> set[int]:
    """A rendered set has all its backgrounds' classes, but says nothing of those that it does not draw as such."""
    if drawn := content["info"].get("drawn_classes"):
        return {class_id for class_id, name in classes.items() if name not in drawn}
    # Format version 1 labelled one class.
    targets = {box["category_id"] for box in content["annotations"] if "mask_pixels" in box.get("attributes", {})}
    return classes.keys() - targets if targets else set()


def _metadata(image: dict[str, Any]) -> dict[str, str]:
    extra = {key: value for key, value in image.items() if key not in _STANDARD_FIELDS}
    return {
        field_name(key.rpartition(".")[2]): str(value)
        for key, value in flattened(extra)
        if isinstance(value, str | int | float)
    }
