"""YOLO: a text file per image, as Darknet, Ultralytics, Roboflow, CVAT, Label Studio and LabelImg lay it out."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from uavlit.data.formats import layout, yolo_rows
from uavlit.data.formats.yolo_description import Description, class_names, description_at, stated_splits
from uavlit.data.reading.files import Files, by_folder
from uavlit.data.reading.finding import find_images
from uavlit.data.reading.kinds import LABEL_KINDS, Kind
from uavlit.data.reading.labels import Labels
from uavlit.data.reading.pairing import Pairs, paired
from uavlit.data.reading.split_names import IMAGE_FOLDERS, UNSPLIT, by_split, split_in, splits_of_folders
from uavlit.errors import UserError
from uavlit.io.names import folder_of, name_of, stem_of
from uavlit.io.text import read_lines

_NOT_LABELS = ("classes.txt", "labels.txt", "readme.txt")
_Images = list[str] | UserError  # of one split, or why they cannot be listed


class Yolo:
    def read(self, files: Files) -> dict[str, Labels]:
        description = description_at(files, files.path)
        places = stated_splits(files, description)
        if files.path.is_file() and description.file is None:
            if files.kind(str(files.path)) is not Kind.IMAGE_LIST:
                return {}
            places = {split_in(files.path.stem) or UNSPLIT: [files.path]}

        images = {split: _images_or_error(files, where) for split, where in places.items()}
        stated = sorted({image for own in images.values() if isinstance(own, list) for image in own})
        is_whole_folder = not places or files.path.is_dir()
        pairs, label_files = _pairs(files, stated if places else files.images(files.root), is_whole_folder)
        if description.file is None and not _has_rows(files, pairs, label_files):
            return {}
        images = images or _unstated_splits(files, pairs)
        description = description if description.file else _description_around(files)
        names = class_names(files, description, _and_above(files, map(folder_of, pairs.label_of.values())))

        splits = {}
        for split, own in images.items():
            if not own and split not in ("train", UNSPLIT):  # an empty val split is as good as none
                continue
            splits[split] = labels = Labels(files.root, normalised=True, drops_repeats=True)
            with labels.reading():
                _add_frames(labels, own, pairs, label_files)
            if labels.frames:
                labels.postponed = partial(_add_boxes, labels, names, description)
        if splits:
            next(iter(splits.values())).notes += description.notes + pairs.notes
        return splits


def _description_around(files: Files) -> Description:
    """For the folder of one split, inside a described set. What lies there may also be unrelated, and broken."""
    for parent in files.root.parents[:2]:
        with suppress(UserError):
            if (description := description_at(files, parent)).file:
                return description
    return Description()


def _images_or_error(files: Files, places: list[Path] | UserError) -> _Images:
    """Those in some folders and list files."""
    if isinstance(places, UserError):
        return places
    images = []
    try:
        for place in places:
            if place.is_dir():
                images += _without_extras(files, place, files.images(place))
            else:
                images += _listed_images(files, place)
    except UserError as error:
        return error
    return sorted(set(images))


def _listed_images(files: Files, listing: Path) -> list[str]:
    rows = read_lines(listing)
    images = find_images(files, listing, rows)
    if images and not any(map(files.has, images)):
        raise UserError(
            f"None of the images that {listing} lists is there, such as {rows[0]}. Export the set with its images, or "
            "put them beside their label files."
        )
    return images


def _without_extras(files: Files, folder: Path, images: list[str]) -> list[str]:
    """Where the labelled images are in a folder called images, the pictures beside it are plots and the like."""
    inner = files.child(folder, "images")
    if inner is None:
        return images
    start = f"{inner}{os.sep}"
    others = [image for image in images if not image.startswith(start)]
    if not files.child(folder, "labels") and paired(others, files.below(folder, ".txt"), across_folders=False).label_of:
        return images
    return [image for image in images if image.startswith(start)]


def _pairs(files: Files, images: list[str], is_whole_folder: bool) -> tuple[Pairs, list[str]]:
    """The label file of each image, and all the files that were candidates."""
    label_files = set(files.below(files.root, ".txt")) if is_whole_folder else set()
    for folder in map(Path, set(map(folder_of, images))):
        if not is_whole_folder or not _has_labels_within(folder, files.root):
            for place in [folder, *_mirrors(files, folder)]:
                label_files.update(files.inside(place, ".txt"))
    candidates = _that_may_be_yolo(files, sorted(label_files))
    # Images that are in no split keep their own label files from being taken for those of others.
    others = sorted(set(files.images(files.root)) - set(images)) if is_whole_folder else []
    return paired([*filter(files.has, images), *others], candidates), candidates


def _that_may_be_yolo(files: Files, texts: list[str]) -> list[str]:
    """Folder by folder. Where some hold another format and none holds this one, the empty files are the other's."""
    groups = by_folder(file for file in texts if name_of(file).lower() not in _NOT_LABELS)
    kinds = {folder: files.usual_kind(group) for folder, group in groups.items()}
    foreign = {folder for folder, kind in kinds.items() if kind in LABEL_KINDS and kind is not Kind.YOLO}
    if foreign and Kind.YOLO not in kinds.values():
        return []
    return [file for folder, group in groups.items() if folder not in foreign for file in group]


def _has_labels_within(folder: Path, root: Path) -> bool:
    """Whether the labels of a folder of images must lie below the root too, unlike those of a root in images/."""
    return folder.is_relative_to(root) and not any(part.casefold() in IMAGE_FOLDERS for part in root.parts)


def _mirrors(files: Files, folder: Path) -> list[Path]:
    """The folders whose paths have "labels" for one of the "images" in this one's, or for all."""
    parts = folder.parts
    places = [index for index, part in enumerate(parts) if part.casefold() in IMAGE_FOLDERS]
    choices = {(index,) for index in places} | {tuple(places)}
    mirrors = []
    for chosen in filter(None, choices):
        mirror = Path(*("labels" if index in chosen else part for index, part in enumerate(parts)))
        mirrors.append(files.in_any_case(mirror, Path(*parts[: chosen[0]])))
    return list(filter(None, [*mirrors, files.child(folder, "labels")]))


def _has_rows(files: Files, pairs: Pairs, label_files: list[str]) -> bool:
    """Whether the files are YOLO's. Empty ones count if they are named after images."""
    if pairs.label_of:
        groups = by_folder(pairs.label_of.values()).values()
        return any(files.usual_kind(alike) in (Kind.YOLO, Kind.EMPTY) for alike in groups)
    return any(files.usual_kind(alike) is Kind.YOLO for alike in by_folder(label_files).values())


def _unstated_splits(files: Files, pairs: Pairs) -> dict[str, _Images]:
    """By their folders, or else by Darknet's train.txt and the like."""
    folders = by_folder(files.images(files.root))
    labelled = set(map(folder_of, pairs.label_of)) or folders.keys()
    splits = splits_of_folders(files.root, folders, labelled) if folders else {}
    groups: dict[str, list[str]] = defaultdict(list)
    for folder, split in splits.items():
        groups[split] += folders[folder]
    if not groups:
        return {UNSPLIT: []}
    if UNSPLIT in groups and (lists := _image_lists(files, folders)):
        return {split: _images_or_error(files, [Path(lists[name])]) for name, split in by_split(lists).items()}
    tops = {split: Path(os.path.commonpath(set(map(folder_of, own)))) for split, own in groups.items()}
    return {split: _without_extras(files, tops[split], sorted(own)) for split, own in groups.items()}


def _image_lists(files: Files, image_folders: Iterable[str]) -> dict[str, str]:
    """By stem. They lie among the images, or in a folder above them."""
    top = os.path.commonpath(list(image_folders))
    texts = [file for folder in _and_above(files, [top]) for file in files.inside(folder, ".txt")]
    named = (file for file in texts if split_in(stem_of(file)))
    return {stem_of(file): file for file in named if files.kind(file) is Kind.IMAGE_LIST}


def _and_above(files: Files, folders: Iterable[str]) -> list[Path]:
    """These folders, and those that hold them, up to the root."""
    own = set(map(Path, set(folders)))
    above = {parent for folder in own for parent in folder.parents if parent.is_relative_to(files.root)}
    return sorted({files.root} | own | above)


def _add_frames(labels: Labels, images: _Images, pairs: Pairs, label_files: list[str]) -> None:
    if isinstance(images, UserError):
        raise images
    if not images and label_files and not pairs.label_of:
        raise UserError(f"The labels in {labels.root} match no image: there is none for {label_files[0]} and its like.")
    matched = [pairs.label_of.get(image) for image in images]
    if images and not any(matched):
        strays = sorted(set(label_files) - set(pairs.label_of.values()))
        strays = [file for file in strays if not split_in(stem_of(file))]  # train.txt is a list of images
        found = f"{strays[0]} is there" if strays else "there are no label files"
        raise UserError(
            f"The labels in {labels.root} match no image: {images[0]} needs {stem_of(images[0])}.txt, beside it or in "
            f"the matching labels folder, but {found}. An image with no objects may have an empty file."
        )
    frames_of = defaultdict(list)
    for frame, (image, label_file) in enumerate(zip(images, matched, strict=True)):
        labels.add_frame(image, label_file)
        frames_of[label_file].append(frame)
    for label_file, frames in frames_of.items():
        if label_file and len(frames) > 1:
            for frame in frames:
                labels.reject(frame, layout.ambiguity([images[other] for other in frames]))


def _add_boxes(labels: Labels, names: dict[int, str], description: Description) -> None:
    yolo_rows.add_boxes(labels, has_keypoints="kpt_shape" in description.keys)
    used = labels.class_ids_used()
    if len(names) == 1 and len(used) == 1:  # a lone class, whatever its id
        names = {min(used): next(iter(names.values()))}
    labels.classes = names or {class_id: str(class_id) for class_id in used}
