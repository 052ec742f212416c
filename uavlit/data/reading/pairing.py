"""Which label file belongs to which image, for the formats that have one file for each."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from urllib.parse import unquote

from uavlit.data.reading.split_names import ROLE_FOLDERS, split_in
from uavlit.data.records import Problem
from uavlit.io.names import common_tail, folded, folder_of, name_of, parts_of, stem_of

_ROLE = "*"
_ROLE_WORDS = ROLE_FOLDERS | {"yolo", "voc", "labelme"}
_UPLOAD_PREFIX = re.compile(r"^(?:[0-9a-f]{8}(?:-|__))+")
Key = Callable[[str], Hashable]


@dataclass
class Pairs:
    label_of: dict[str, str] = field(default_factory=dict)  # by image. Images with one stem may share a file
    notes: list[Problem] = field(default_factory=list)

    def images_of(self) -> dict[str, list[str]]:
        """By label file."""
        images = defaultdict(list)
        for image, label_file in self.label_of.items():
            images[label_file].append(image)
        return dict(images)


def paired(images: Collection[str], label_files: Collection[str], across_folders: bool = True) -> Pairs:
    """From the strictest rule to the loosest, each for the files that the ones before have left."""
    pairs, lone_images, lone_labels = Pairs(), list(images), list(label_files)
    rules: list[tuple[Key, Key]] = [  # the key of an image, and that of a label file
        (_exact, _exact),
        (_any_spelling, _any_spelling),
        (_whole_name, _any_spelling),  # a.jpg and a.jpg.txt
        (_as_uploaded, _as_uploaded),
    ]
    for image_key, label_key in rules:
        if not lone_images or not lone_labels:
            return pairs
        # Of a file beside the image and one in a labels folder, the second counts, as it does for YOLO's trainers.
        by_key = {label_key(file): file for file in sorted(lone_labels, key=_is_in_labels_folder)}
        pairs.label_of |= {image: file for image in lone_images if (file := by_key.get(image_key(image)))}
        taken = set(pairs.label_of.values())
        lone_images = [image for image in lone_images if image not in pairs.label_of]
        lone_labels = [file for file in lone_labels if file not in taken]
    if across_folders and lone_images and lone_labels:
        _pair_by_stem_alone(pairs, images, lone_images, lone_labels)
    return pairs


def _pair_by_stem_alone(pairs: Pairs, images: Collection[str], lone_images: list[str], lone_labels: list[str]) -> None:
    """For one folder of label files over nested images, and for a folder of label files with a name of its own."""
    counts = Counter(folded(stem_of(file)) for file in (*images, *lone_labels))
    by_stem = {folded(stem_of(image)): image for image in lone_images}
    is_only_rule = not pairs.label_of
    noted: dict[str, Problem] = {}  # by folder
    for file in lone_labels:
        image = by_stem.get(folded(stem_of(file)))
        if image is None or counts[folded(stem_of(file))] != 2:
            continue
        label_way, image_way = _mirrored(folder_of(file)), _mirrored(folder_of(image))
        shared = common_tail(label_way[::-1], image_way[::-1])  # of their starts
        lies_above = shared == len(label_way)
        label_split, image_split = split_in("/".join(label_way[shared:])), split_in("/".join(image_way[shared:]))
        splits_differ = label_split and image_split and label_split != image_split
        if lies_above or (is_only_rule and not splits_differ):
            pairs.label_of[image] = file
            if not (lies_above and is_only_rule):
                message = f"this is taken for the labels of {image} by its name alone, as the folders differ"
                noted.setdefault(folder_of(file), Problem(file, None, message))
    pairs.notes += noted.values()


@lru_cache(maxsize=4096)
def _mirrored(folder: str) -> tuple[str, ...]:
    """The same for images/train and labels/train."""
    return tuple(_ROLE if part.casefold() in ROLE_FOLDERS else part for part in parts_of(folder))


@lru_cache(maxsize=4096)
def place_of(folder: str) -> tuple[str, ...]:
    """The same for a folder of images and any folder that may hold their labels, such as Day_1 and day_1/labels."""
    parts = (
        [word for word in re.split(r"[ _-]", part) if word not in _ROLE_WORDS] for part in parts_of(folded(folder))
    )
    return tuple("_".join(words) for words in parts if words)


def _is_in_labels_folder(file: str) -> int:
    return _labels_folders(folder_of(file))


@lru_cache(maxsize=4096)
def _labels_folders(folder: str) -> int:
    return sum(part in ("labels", "annotations") for part in parts_of(folder.casefold()))


def _exact(file: str) -> Hashable:
    folder, _, name = file.rpartition(os.sep)
    return _mirrored(folder), name.rpartition(".")[0]


def _any_spelling(file: str) -> Hashable:
    return place_of(folder_of(file)), folded(stem_of(file))


def _whole_name(file: str) -> Hashable:
    return place_of(folder_of(file)), folded(name_of(file))


def _as_uploaded(file: str) -> Hashable:
    return place_of(folder_of(file)), uploaded_name(stem_of(file))


def uploaded_name(name: str) -> str:
    """The same for a file's own name and the one that Label Studio gives it."""
    name = _UPLOAD_PREFIX.sub("", folded(name_of(unquote(name))))
    return re.sub(r"[^\w.-]", "", name.strip().replace(" ", "_"))
