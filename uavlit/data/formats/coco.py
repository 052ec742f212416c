"""COCO JSON, with the dialects of HIT-UAV, SeaDronesSee and Roboflow."""

import os
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from uavlit.config.recipes import flattened
from uavlit.config.schema import SourceConfig
from uavlit.data.classes import pose_name
from uavlit.data.formats import layout
from uavlit.data.formats.labels import Labels, Splits
from uavlit.data.metadata import field_name
from uavlit.data.records import Problem
from uavlit.errors import UserError
from uavlit.io.text import read_json

_STANDARD_FIELDS = {"id", "file_name", "filename", "width", "height", "license", "coco_url", "flickr_url", "path"}


def find(path: Path, source: SourceConfig) -> Splits:
    if path.is_file():
        if path.suffix.lower() == ".json":
            own = layout.split_in(path.stem) or layout.split_in(path.parent.name) or layout.UNSPLIT
            # The file itself comes first, and is read unless another split is asked for by name.
            return {own: partial(_read, path)} | {
                split: reader for split, reader in find(_root(path), source).items() if split != own
            }
        # A set rendered by uavlit has a data.yaml for other trainers, which holds less than its COCO files.
        rendered = path.name == "data.yaml" and (path.parent / "sim.yaml").is_file()
        return find(path.parent, source) if rendered else {}
    split_folders = [folder for folder in layout.subfolders(path) if layout.split_in(folder.name)]
    for folders in ([layout.child(path, "annotations") or path], [path], split_folders):
        if found := [file for folder in folders for file in layout.files(folder, ".json") if _is_coco(file)]:
            names = [file.parent.name if folders is split_folders else file.stem for file in found]
            return {split: partial(_read, file) for split, file in layout.by_split(found, names).items()}
    return {}


def _is_coco(file: Path) -> bool:
    if file.name.startswith(("captions_", "person_keypoints_")):
        return False
    # Either end shows a COCO file for what it is, even one cut short, which must not pass for "no labels".
    with file.open("rb") as content:
        ends = content.read(2**16)
        content.seek(max(0, file.stat().st_size - 2**16))
        ends = (ends + content.read()).replace(b"\0", b"").lower()
    return (
        (not ends and layout.split_in(file.stem) is not None)
        or b'"categories"' in ends
        or b'"file_name"' in ends.partition(b'"images"')[2]
    )


def _root(file: Path) -> Path:
    nested = file.parent.name.casefold() == "annotations" or (
        layout.split_in(file.parent.name) and not layout.split_in(file.stem)
    )
    return file.parents[1] if nested else file.parent


def _read(file: Path) -> Labels:
    content = read_json(file)
    if not isinstance(content, dict):
        raise UserError(f"{file} is not a COCO data set: it needs images, annotations and categories.")
    try:
        return _labels(file, {key.lower(): value for key, value in content.items()})
    except KeyError as error:
        raise UserError(
            f"{file} is not a COCO data set: {error} is missing from it, or from one of its entries."
        ) from None
    except (TypeError, ValueError, AttributeError, OverflowError, RecursionError) as error:
        raise UserError(f"{file} is not a COCO data set: an entry has a value of the wrong kind ({error}).") from None


def _labels(file: Path, content: dict[str, Any]) -> Labels:
    labels = Labels(_root(file))
    images = content["images"]
    by_image = defaultdict(list)
    for annotation in content["annotation" if "annotation" in content else "annotations"]:
        by_image[_id(annotation["image_id"])].append(annotation)
    if len({_id(image["id"]) for image in images}) < len(images):
        raise UserError(f"{file}: two images have the same id, so their boxes cannot be told apart.")
    if orphans := by_image.keys() - {_id(image["id"]) for image in images}:
        if len(orphans) == len(by_image):
            raise UserError(f"{file}: the labels match no image, as no image has an id that an annotation names.")
        labels.problems += [
            Problem(str(file), None, f"boxes name image id {orphan}, which no image has") for orphan in orphans
        ]

    names = [str(image["filename" if "filename" in image else "file_name"]) for image in images]
    path_of = _image_finder(file, names)
    numbered = all(isinstance(_id(image["id"]), int) for image in images)
    for image, name in zip(images, names, strict=True):
        labels.add_frame(
            path_of(name),
            name,
            str(file),
            image_id=int(image["id"]) if numbered else None,
            size_wh=(int(float(image.get("width") or 0)), int(float(image.get("height") or 0))),
            metadata=_metadata(image),
        )
        for annotation in by_image.get(_id(image["id"]), ()):
            _add_box(labels, annotation)

    used = labels.class_ids_used()
    # Roboflow lists the classes' common parent as one more class, which no box has.
    parents = {
        entry.get("supercategory") for entry in content["categories"] if entry.get("supercategory") != entry["name"]
    }
    for category in content["categories"]:
        if category["name"] in (None, ""):
            raise UserError(f"{file}: category {category['id']} has no name, and classes are matched by name.")
        if category["name"] not in parents or int(category["id"]) in used or category.get("supercategory") != "none":
            labels.classes[int(category["id"])] = str(category["name"]).strip()
    if isinstance(content.get("info"), dict) and content["info"].get("description") == "uavlit sim":
        # A rendered set has its backgrounds' classes. It also draws cars and birds, and labels only its targets.
        targets = {box["category_id"] for box in content["annotations"] if "mask_pixels" in box.get("attributes", {})}
        labels.unlabelled_classes = labels.classes.keys() - targets if targets else set()
    return labels


def _id(value: Any) -> Any:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


def _add_box(labels: Labels, annotation: dict[str, Any]) -> None:
    try:
        left, top, width, height = map(float, annotation["bbox"])
    except (KeyError, TypeError, ValueError):
        labels.reject_frame(f"annotation {annotation.get('id')} needs a bbox of four numbers: x, y, width, height")
        return
    fields = annotation | annotation["attributes"] if isinstance(annotation.get("attributes"), dict) else annotation
    ignored = any(fields.get(flag) in (1, "1", "true", "True") for flag in ("iscrowd", "ignore", "difficult"))
    pose = pose_name(fields["pose"]) if isinstance(fields.get("pose"), str) else ""
    labels.add_box((left, top, left + width, top + height), int(annotation["category_id"]), ignored=ignored, pose=pose)


def _metadata(image: dict[str, Any]) -> dict[str, str]:
    extra = {key: value for key, value in image.items() if key not in _STANDARD_FIELDS}
    return {
        field_name(key.rpartition(".")[2]): str(value)
        for key, value in flattened(extra)
        if isinstance(value, str | int | float)
    }


def _image_finder(file: Path, names: list[str]) -> Callable[[str], str]:
    """Of the usual places for the images, the one that has most of a sample of them."""
    root, split = _root(file), layout.split_in(file.stem)
    images = layout.child(root, "images") or root / "images"
    own = [
        folder
        for parent in (images, root)
        for folder in layout.subfolders(parent)
        if folder.name in file.stem or (split and layout.split_in(folder.name) == split)
    ]
    folders = [*own, *(folder / "images" for folder in own), file.parent, file.parent / "images", images, root]

    def at(folder: Path, whole: bool, name: str) -> str:
        name = name.replace("\\", "/")
        return os.path.normpath(os.path.join(folder, name if whole else name.rpartition("/")[2]))  # noqa: PTH118

    finders = [partial(at, folder, whole) for whole in (True, False) for folder in folders]
    sample = names[:: len(names) // 50 + 1]
    return max(finders, key=lambda finder: sum(Path(finder(name)).is_file() for name in sample))
