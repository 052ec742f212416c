"""Which split the name of a file or a folder stands for."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import Path

from uavlit.io.names import parts_of, relative_name

UNSPLIT = "all"
# Folders that say what kind of file they hold, and nothing of the split or the flight.
IMAGE_FOLDERS = ("jpegimages", "images", "img", "imgs", "image")
LABEL_FOLDERS = ("labels", "annotations", "xml", "xmls", "label", "annotation", "json", "jsons", "txt")
ROLE_FOLDERS = frozenset(IMAGE_FOLDERS + LABEL_FOLDERS)
_SPLIT_WORD = re.compile(r"(?<![a-z])(?:(trainval)|(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)(?![a-z])")


def split_in(name: str) -> str | None:
    """The split that a name such as instances_val2017, valid or VisDrone2019-DET-test-dev stands for."""
    found = _SPLIT_WORD.findall(name.casefold())
    return "".join(found[-1]) if found else None


def by_split(names: Iterable[str]) -> dict[str, str]:
    """The split of each name, or the whole name where several stand for one split."""
    splits = {name: split_in(name) or UNSPLIT for name in names}
    counts = Counter(splits.values())
    return {name: split if counts[split] == 1 else name for name, split in splits.items()}


def splits_among(names: Collection[str], labelled: Collection[str]) -> dict[str, str]:
    """The split of each of these neighbouring folders that is one. A test_flight beside park and river is none."""
    words = {name: word for name in sorted(names) if (word := split_in(name))}
    rests = {name: re.sub(r"[\W\d_]", "", _SPLIT_WORD.sub("", name.casefold())) for name in words}
    is_plain = "" in rests.values()  # val, train2017
    kinds = {(rests[name], word) for name, word in words.items()}
    are_alike = len(kinds) > len(set(rests.values()))  # obj_train_data and obj_valid_data
    all_differ = len({words[name] for name in labelled if name in words}) == len(labelled)
    return by_split(words) if is_plain or are_alike or all_differ else {}


def splits_of_folders(root: Path, folders: Collection[str], labelled: Collection[str]) -> dict[str, str]:
    """The split of each of the folders below `root` that is in one. `labelled` are those of them that have labels."""
    ways = {
        folder: [part for part in parts_of(relative_name(folder, root)) if part.casefold() not in ROLE_FOLDERS]
        for folder in folders
    }
    while True:
        heads = {folder: way[0] if way else "" for folder, way in ways.items()}
        labelled_heads = {heads[folder] for folder in labelled}
        if splits := splits_among(set(heads.values()), labelled_heads):
            break
        if len(labelled_heads) != 1 or "" in labelled_heads:
            return dict.fromkeys(folders, UNSPLIT)
        ways = {folder: way[1:] for folder, way in ways.items() if heads[folder] in labelled_heads}
    if not any(split_in(name) in ("train", "trainval") for name in splits):  # as in park, river and val
        splits = dict.fromkeys(labelled_heads, "train") | splits
    return {folder: splits[head] for folder, head in heads.items() if head in splits}
