"""What a YOLO set says of itself: a data.yaml or Darknet's .data file, and its lists of class names."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations
from pathlib import Path
from typing import Any

from uavlit.config.recipes import MAX_YAML_BYTES, read_yaml
from uavlit.data.reading.files import Files
from uavlit.data.reading.split_names import by_split
from uavlit.data.reading.values import WRONG_VALUE, whole_number
from uavlit.data.records import Problem
from uavlit.errors import UserError, some_of
from uavlit.io.names import folded, name_of, parts_of, stem_of, suffix_of
from uavlit.io.text import read_json, read_lines, read_text

_SUFFIXES = (".yaml", ".yml", ".data")
_SPLIT_KEYS = ("train", "val", "valid", "validation", "test")
_NOTHING = ("", "null", "~", "/")


@dataclass
class Description:
    file: Path | None = None
    keys: dict[str, Any] = field(default_factory=dict)
    notes: list[Problem] = field(default_factory=list)

    @property
    def is_darknet(self) -> bool:
        return self.file is not None and self.file.suffix.lower() == ".data"


def description_at(files: Files, path: Path) -> Description:
    """That of a folder, or the file itself. It is empty if there is none."""
    if path.is_file():
        files.exists(path)
        return _read(path) if path.suffix.lower() in _SUFFIXES else Description()
    candidates = sorted(files.inside(path, *_SUFFIXES), key=lambda file: suffix_of(file) == ".data")
    if usual := [file for file in candidates if stem_of(file).lower() in ("data", "dataset")]:
        return _read(Path(usual[0]))
    found = [_read(Path(file)) for file in candidates if _has_names(file)]
    found = [one for one in found if not one.is_darknet] or found
    if any(other.keys != found[0].keys for other in found):
        raise UserError(f"{path} has several descriptions: {some_of(one.file for one in found)}. Give one as the path.")
    return found[0] if found else Description()


def _has_names(file: str) -> bool:
    try:
        return bool(re.search(r"(?im)^\W*names\W*[:=]", read_text(file, MAX_YAML_BYTES)))
    except (UserError, OSError):
        return False


def _read(file: Path) -> Description:
    if file.suffix.lower() == ".data":
        keys = dict(re.findall(r"(?m)^\s*(\w+)\s*=[ \t]*(.*?)\s*$", "\n".join(read_lines(file))))
    else:
        keys = read_yaml(file, as_text=True)
    return Description(file, {str(key).strip().lower(): value for key, value in keys.items()})


def stated_splits(files: Files, description: Description) -> dict[str, list[Path] | UserError]:
    """The folders or list files of each split. One that is not there fails only if it is read."""
    if description.file is None:
        return {}
    written = {
        key: [str(item) for item in (value if isinstance(value, list) else [value])]
        for key, value in description.keys.items()
        if value and value not in _NOTHING and (key in _SPLIT_KEYS or (key != "names" and str(value).endswith(".txt")))
    }
    bases = [description.file.parent]
    if isinstance(description.keys.get("path"), str) and (base := _located(files, description.keys["path"], bases)):
        bases.insert(0, base.path)
    located = {key: [_located(files, item, bases) for item in items] for key, items in written.items()}
    if description.is_darknet and None in located.get("train", [None]):
        return {}  # its lists were made by a script, and were not kept
    splits: dict[str, list[Path] | UserError] = {}
    for key, split in by_split(written).items():
        places = [place for place in located[key] if place]
        if len(places) == len(written[key]) and _are_trusted(description, key, located):
            splits[split] = [place.path for place in places]
        elif key in _SPLIT_KEYS and not _is_roboflows_blank(written, key):
            missing = written[key][located[key].index(None) if None in located[key] else 0]
            splits[split] = UserError(
                f"{description.file} names '{missing}', which is not there. Correct the path, or delete its line."
            )
    return splits


@dataclass(frozen=True)
class _Place:
    path: Path
    dropped: str  # the folders at the start of the written path that are not there


def _located(files: Files, written: str, bases: list[Path]) -> _Place | None:
    """A path written on another machine or from another folder: the longest tail of it that exists."""
    written = written.strip().replace("\\", "/")
    parts = [part for part in parts_of(written) if part != ".."]
    for base in bases:
        tails = [_Place(base.joinpath(*parts[start:]), "/".join(parts[:start])) for start in range(len(parts))]
        for place in [*tails[:1], _Place(Path(os.path.normpath(base / written)), ""), *tails[1:]]:
            if path := files.in_any_case(place.path, base):
                is_own_name = name_of(place.dropped) == base.name
                return _Place(path, "" if is_own_name else place.dropped)
    return None


def _are_trusted(description: Description, key: str, located: dict[str, list[_Place | None]]) -> bool:
    """A set that was moved has the same wrong start in all its paths. A path with one of its own means another set."""
    dropped = {name: {place.dropped for place in places if place} for name, places in located.items()}
    starts = set().union(*(own for name, own in dropped.items() if name != "test" or key == "test"))
    if dropped[key] <= {""} or len(starts) == 1:
        return True
    if key != "train" and dropped.get("train") == {""}:
        return False
    taken = some_of(place.path for place in located[key] if place)
    message = f"the path of {key} is not there as it is written, so it is taken to mean {taken}"
    description.notes.append(Problem(str(description.file), None, message))
    return True


def _is_roboflows_blank(written: dict[str, list[str]], key: str) -> bool:
    """Roboflow names all three splits, though an export may have only the first."""
    train, own = written.get("train", [""])[0], written[key][0]
    return train.endswith("train/images") and own.endswith(("valid/images", "test/images")) and key != "train"


def class_names(files: Files, description: Description, folders: list[Path]) -> dict[int, str]:
    """By id, from the description and from the lists in these folders, which have to agree."""
    stated = _stated_names(files, description)
    if description.is_darknet and stated:
        lists = []
    else:
        lists = [file for folder in folders for file in files.inside(folder, ".names", ".labels")]
    lists += [str(file) for folder in folders if (file := files.child(folder, "classes.txt"))]
    listed = {file: names for file in lists if (names := dict(enumerate(read_lines(file))))}
    if noted := _label_studio_names(files):
        # Its classes.txt has the same names without their ids, which need not count from 0.
        listed = {file: names for file, names in listed.items() if list(names.values()) != list(noted.values())}
        listed[str(files.root / "notes.json")] = noted
    for (first, first_names), (second, second_names) in combinations(_distinct(listed).items(), 2):
        if differing := _differing(first_names, second_names):
            raise UserError(_disagreement(first, first_names, second, second_names, differing[0]))
    longest = max(listed, key=lambda file: len(listed[file]), default=None)
    if longest and stated and (differing := _differing(stated, listed[longest])):
        message = _disagreement(str(description.file), stated, longest, listed[longest], differing[0])
        own = set(map(folded, stated.values()))
        if any(folded(listed[longest][class_id]) in own for class_id in differing):  # another order, not new names
            raise UserError(message)
        description.notes.append(Problem(longest, None, f"this list of classes is not used: {message}"))
    return stated or (listed[longest] if longest else {})


def _stated_names(files: Files, description: Description) -> dict[int, str]:
    names, file = description.keys.get("names"), description.file
    if file and isinstance(names, str) and (description.is_darknet or names.endswith((".names", ".txt"))):
        listing = _located(files, names, [file.parent])
        listed = read_lines(listing.path) if listing and listing.path.is_file() else []
        if not listed:
            description.notes.append(Problem(str(file), None, f"its list of classes, {names}, is missing or empty"))
        return dict(enumerate(listed))
    try:
        if not isinstance(names, dict):
            names = dict(enumerate([names] if isinstance(names, str) else names or []))
        return {int(class_id): name.strip() for class_id, name in names.items() if name.strip()}
    except (ValueError, AttributeError):
        raise UserError(f"{file}: names must be a list of class names, or a map from id to name.") from None


def _label_studio_names(files: Files) -> dict[int, str]:
    notes = files.child(files.root, "notes.json")
    with suppress(UserError, *WRONG_VALUE):  # anyone may keep notes
        categories = read_json(notes)["categories"] if notes else []
        return {whole_number(category["id"]): category["name"].strip() for category in categories}
    return {}


def _distinct(listed: dict[str, dict[int, str]]) -> dict[str, dict[int, str]]:
    """LabelImg leaves a copy in every folder."""
    file_of = {tuple(names.items()): file for file, names in listed.items()}
    return {file: listed[file] for file in file_of.values()}


def _differing(first: dict[int, str], second: dict[int, str]) -> list[int]:
    return [key for key in first if key in second and folded(first[key]) != folded(second[key])]


def _disagreement(first: str, first_names: dict[int, str], second: str, second_names: dict[int, str], key: int) -> str:
    return (
        f"Class {key} is '{first_names[key]}' in {first}, but '{second_names[key]}' in {second}. Correct or remove "
        "the one that is wrong. Folders that number their classes differently can be given as separate paths."
    )
