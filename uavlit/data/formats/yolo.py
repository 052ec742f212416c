"""YOLO: a text file per image, with rows of class, centre and size as fractions of the image."""

import os
import re
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from uavlit.boxes import from_cxcywh
from uavlit.config.recipes import read_yaml
from uavlit.config.schema import SourceConfig
from uavlit.data.formats import layout
from uavlit.data.formats.labels import MAX_LABEL_FILE_BYTES, Labels, Splits, numbers_in
from uavlit.data.records import Problem, offsets_of
from uavlit.errors import UserError
from uavlit.io.listing import list_images
from uavlit.io.text import read_text

_FILES_AT_ONCE = 500
_NOT_LABELS = {"classes", "labels", "train", "val", "valid", "test", "readme", "readme.dataset", "readme.roboflow"}


def find(path: Path, source: SourceConfig) -> Splits:
    described = _description(path)
    if described is None and path.is_file():
        return {}
    root = described.parent if described else path
    keys = _keys(described) if described else {}
    places = _listed_splits(described, keys) if described else {}
    if not places:
        places = {split: [folder] for split, folder in _split_folders(root).items()}
    if described is None:  # one split's folder, inside a described set
        described = next(filter(None, map(_description, path.parents[:2])), None)
        keys = _keys(described) if described else {}
    names = _class_names(keys.get("names"), described) or _listed_names(
        layout.child(root, "classes.txt", "obj.names", "labels/classes.txt")
    )
    return {split: partial(_read, root, where, names) for split, where in places.items()}


def _description(path: Path) -> Path | None:
    if path.is_file():
        return path if path.suffix.lower() in (".yaml", ".yml") else None
    candidates = layout.files(path, ".yaml") + layout.files(path, ".yml") if os.access(path, os.R_OK) else []
    usual = [file for file in candidates if file.stem.lower() in ("data", "dataset")]
    named = (file for file in candidates if re.search(rb"(?im)^\W*names\s*:", file.read_bytes()))
    return next(iter(usual), None) or next(named, None)


def _keys(described: Path) -> dict[str, Any]:
    return {str(key).strip().lower(): value for key, value in read_yaml(described, as_text=True).items()}


def _listed_splits(described: Path, keys: dict[str, Any]) -> dict[str, list[Path | str]]:
    """The folders or list files of each split. One that is not there stays a string, and fails only if it is read."""
    bases = [described.parent]
    if isinstance(keys.get("path"), str) and (base := layout.locate(keys["path"], described.parent)):
        bases.append(base)
    places: dict[str, list[Path | str]] = {}
    for key, value in keys.items():
        if key in ("train", "val", "valid", "validation", "test") and value not in ("", "null", "~", []):
            written = [str(item) for item in (value if isinstance(value, list) else [value])]
            places[str(layout.split_in(key))] = [
                next(filter(None, (layout.locate(item, base) for base in reversed(bases))), item) for item in written
            ]
    return places


def _split_folders(root: Path) -> dict[str, Any]:
    images = layout.child(root, "images")
    for parent in filter(None, [images, root]):
        if folders := [folder for folder in layout.subfolders(parent) if layout.split_in(folder.name)]:
            return layout.by_split(folders, [folder.name for folder in folders])
    return {layout.UNSPLIT: images or root} if list_images(images or root) else {}


def _class_names(names: Any, described: Path | None) -> dict[int, str]:
    try:
        pairs = (
            names.items() if isinstance(names, dict) else enumerate([names] if isinstance(names, str) else names or [])
        )
        return {int(class_id): name.strip() for class_id, name in pairs if name.strip()}
    except (ValueError, AttributeError):
        raise UserError(f"{described}: names must be a list of class names, or a map from id to name.") from None


def _images_at(place: Path | str, root: Path) -> list[str]:
    if isinstance(place, str):
        raise UserError(f"The data.yaml in {root} names '{place}', which is not there. Correct the path.")
    if place.is_dir():
        return list_images(layout.child(place, "images") or place)
    rows = [row.strip() for row in read_text(place).splitlines() if row.strip()]
    found = (layout.locate(row, place.parent) or layout.locate(row, root) or root / row for row in rows)
    return [os.path.normpath(path) for path in found]


def _label_files(image_folder: str) -> dict[str, str]:
    """By stem: the text files beside the images, and those in the folder where "images" is replaced by "labels"."""
    folders = [Path(image_folder)]
    parts = folders[0].parts
    if at := [index for index, part in enumerate(parts) if part.casefold() in ("images", "jpegimages")]:
        labels = layout.child(Path(*parts[: at[-1]]), "labels")
        folders += [labels.joinpath(*parts[at[-1] + 1 :])] if labels else []
    return {
        name[:-4].casefold(): folder + os.sep + name
        for folder in map(str, filter(Path.is_dir, folders))
        for name in sorted(os.listdir(folder))  # noqa: PTH208
        if name.lower().endswith(".txt") and name[0] != "."
    }


def _read(root: Path, places: list[Path | str], names: dict[int, str]) -> Labels:
    labels = Labels(root, normalised=True, drops_repeats=True)
    images = sorted(dict.fromkeys(image for place in places for image in _images_at(place, root)))
    files_of = cache(_label_files)
    folders = [image.rpartition(os.sep)[0] for image in images]
    matched = [
        files_of(folder).get(layout.stem(image).casefold()) for image, folder in zip(images, folders, strict=True)
    ]
    unmatched = {file for folder in set(folders) for file in files_of(folder).values()} - set(matched)
    strays = sorted(file for file in unmatched if layout.stem(file).casefold() not in _NOT_LABELS)
    if images and not any(matched):
        found = f"{Path(strays[0]).name} is there" if strays else "there are no label files"
        raise UserError(
            f"The labels in {root} match no image: {images[0]} needs {layout.stem(images[0])}.txt, beside it or in "
            f"the matching labels folder, but {found}. An image with no objects may have an empty file."
        )
    labels.lists = [place for place in places if isinstance(place, Path) and place.is_file()]
    if labels.lists:
        strays = []  # a list file leaves images out on purpose
    labels.problems += [Problem(file, None, "this label file matches no image") for file in strays]
    stray_stems = "/".join(layout.stem(file) for file in strays[:1000])
    for image, label_file in zip(images, matched, strict=True):
        labels.add_frame(image, layout.relative_name(image, root), label_file or image)
        if not label_file and (near := _named_like(image, stray_stems)):
            labels.reject_frame(f"it has no label file, but {near}.txt has no image. Rename that file")
    for start in range(0, len(matched), _FILES_AT_ONCE):
        _add_boxes(labels, start, matched[start : start + _FILES_AT_ONCE])

    among_labels = (Path(file) for file in sorted(unmatched) if layout.stem(file).casefold() == "classes")
    names = names or _listed_names(next(among_labels, None))
    used = labels.class_ids_used()
    if len(names) == 1 and len(used) == 1:  # a lone class, whatever its id
        names = {min(used): next(iter(names.values()))}
    labels.classes = names or {class_id: str(class_id) for class_id in used}
    return labels


def _listed_names(listing: Path | None) -> dict[int, str]:
    return dict(enumerate(filter(None, map(str.strip, read_text(listing).splitlines())))) if listing else {}


def _named_like(image: str, stems: str) -> str | None:
    """One of the slash-separated stems that has the image's own as a whole word."""
    found = stems and re.search(rf"[^/]*(?<![^\W_]){re.escape(layout.stem(image))}(?![^\W_])[^/]*", stems)
    return found[0] if found else None


def _add_boxes(labels: Labels, first_frame: int, label_files: list[str | None]) -> None:
    texts = []
    for frame, file in enumerate(label_files, first_frame):
        try:
            texts.append(read_text(file, MAX_LABEL_FILE_BYTES).rstrip().splitlines() if file else [])
        except UserError as error:
            labels.reject(frame, str(error).removeprefix(str(file)).strip(",. "))
            texts.append([])
    counts = [len(text) for text in texts]
    rows = list(chain.from_iterable(texts))
    frames = np.repeat(np.arange(len(texts)), counts)
    lines = np.arange(len(rows)) - offsets_of(counts)[frames] + 1
    table = _plain_table(rows)
    if table is None:
        table = np.full((len(rows), 5), -1.0)
        for number, row in enumerate(rows):
            try:
                table[number] = _class_and_box(numbers_in(row.partition("#")[0]))
            except ValueError:
                message = f"'{row.strip()[:80]}' is neither 'class x y width height' nor a class and a polygon"
                labels.reject(first_frame + frames[number], message, int(lines[number]))
    kept = table[:, 0] >= 0
    labels.add_boxes(first_frame + frames[kept], lines[kept], table[kept, 0], from_cxcywh(table[kept, 1:]))


def _plain_table(rows: list[str]) -> np.ndarray | None:
    """Nearly all files have five numbers on every row, and then numpy parses them several times faster."""
    try:
        table = np.loadtxt(rows, ndmin=2, comments=None) if rows else None
    except ValueError:
        return None
    return table if table is not None and table.shape == (len(rows), 5) and _is_class_id(table[:, 0]).all() else None


def _is_class_id(values: np.ndarray | float) -> np.ndarray:
    return (np.floor(values) == values) & (values >= 0) & (values < 2**31)


def _class_and_box(values: list[float]) -> list[float]:
    """The class is -1 for an empty row."""
    if not values:
        return [-1] * 5
    if not _is_class_id(values[0]):
        raise ValueError
    if len(values) == 5:
        return values
    xs, ys = values[1::2], values[2::2]
    if len(xs) != len(ys) or len(xs) < 3 or not all(-0.5 <= value <= 1.5 for value in xs + ys):
        raise ValueError
    return [values[0], (min(xs) + max(xs)) / 2, (min(ys) + max(ys)) / 2, max(xs) - min(xs), max(ys) - min(ys)]
