"""Where a set's label files lie, and which split each is in."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

from uavlit.data.reading.files import Files, by_folder
from uavlit.data.reading.finding import home_of
from uavlit.data.reading.kinds import LABEL_SUFFIXES, PER_IMAGE_KINDS, Kind
from uavlit.data.reading.labels import Labels
from uavlit.data.reading.pairing import Pairs
from uavlit.data.reading.split_names import (
    IMAGE_FOLDERS,
    LABEL_FOLDERS,
    UNSPLIT,
    by_split,
    split_in,
    splits_among,
    splits_of_folders,
)
from uavlit.errors import UserError, some_of
from uavlit.io.images import is_image
from uavlit.io.names import folded, folder_of, name_of, stem_of, suffix_of


def whole_set_files(
    files: Files, kind: Kind, suffix: str, is_wanted: Callable[[str], bool] = lambda file: True
) -> dict[str, str]:
    """Files that each label many images, with the name that tells the split of each. One that was given comes first."""
    if files.path.is_file():
        given = str(files.path)
        if suffix_of(given) != suffix or files.kind(given) is not kind:
            return {}
        own = split_in(files.path.stem) or split_in(files.path.parent.name) or UNSPLIT
        beside = _in_usual_places(files, home_of(files.path), kind, suffix, is_wanted)
        others = {file: name for file, name in beside.items() if split_in(name) not in (own, None) and file != given}
        return {given: own} | others
    if found := _in_usual_places(files, files.root, kind, suffix, is_wanted):
        return found
    # Anywhere else such a file may be a copy for another tool. It counts unless the images have label files.
    elsewhere = [file for file in files.of_kind(kind, files.below(files.root, suffix)) if files.kind(file) is kind]
    if elsewhere and PER_IMAGE_KINDS.isdisjoint(files.kinds(files.below(files.root, *LABEL_SUFFIXES)).values()):
        return {file: stem_of(file) for file in elsewhere if is_wanted(file)}
    return {}


def _in_usual_places(
    files: Files, root: Path, kind: Kind, suffix: str, is_wanted: Callable[[str], bool]
) -> dict[str, str]:
    def inside(folder: Path | None) -> list[str]:
        found = files.inside(folder, suffix) if folder else []
        return files.of_kind(kind, list(filter(is_wanted, found)))

    if found := inside(files.child(root, "annotations")) or inside(root):
        # A damaged file counts if it is named after a split, so that the split is not quietly lost.
        return {file: stem_of(file) for file in found if files.kind(file) is kind or split_in(stem_of(file))}
    folders = {folder.name: folder for folder in files.subfolders(root)}
    held = {name: inside(folder) or inside(files.child(folder, "annotations")) for name, folder in folders.items()}
    splits = splits_among(folders, [name for name in held if held[name]])
    if not any(held[name] for name in splits):
        return {}
    named: dict[str, str] = {}
    for name in splits:
        own = held[name] or [file for file in files.inside(folders[name], suffix) if file in files.errors]
        named |= {file: name if len(own) == 1 else f"{name}-{stem_of(file)}" for file in own}
    return named


def grouped_by_split(named: dict[str, str]) -> dict[str, list[str]]:
    """For formats that name their classes, whose files can be read as one where they are not splits."""
    splits = splits_among(set(named.values()), set(named.values()))
    rest = "train" if splits and "train" not in splits.values() else UNSPLIT
    groups = defaultdict(list)
    for file, name in named.items():
        groups[splits.get(name, rest)].append(file)
    return dict(groups)


def one_for_each_split(named: dict[str, str]) -> dict[str, str]:
    splits = by_split(named.values())
    return {splits[name]: file for file, name in named.items()}


def by_split_folder(files: Files, label_files: Collection[str]) -> dict[str, list[str]]:
    """By the folders that they lie in. Those outside the splits, if there are splits, are left out."""
    folders = by_folder(label_files)
    splits = splits_of_folders(files.root, folders, folders) if folders else {}
    groups = defaultdict(list)
    for file in label_files:
        if split := splits.get(folder_of(file)):
            groups[split].append(file)
    return dict(groups)


class ImagesOfLabels:
    """For formats in which each label file is a frame."""

    def __init__(self, files: Files, pairs: Pairs) -> None:
        self._files, self._images_of = files, pairs.images_of()
        self._notes = {note.file: note for note in pairs.notes}

    def candidates(self, label_file: str) -> list[str]:
        return self._images_of.get(label_file, [])

    def in_use(self, label_files: list[str]) -> Iterator[str]:
        """A folder of label files none of which has an image, beside one that has, is left to the accounting."""
        with_images = {folder_of(file) for file in label_files if file in self._images_of}
        if not self._images_of and (images := self._files.images(self._files.root)):
            raise UserError(
                f"The labels in {self._files.root} match no image: {label_files[0]} needs an image of the same name, "
                f"but the images are named like {images[0]}."
            )
        return (file for file in label_files if not with_images or folder_of(file) in with_images)

    def add_frame(
        self,
        labels: Labels,
        label_file: str,
        written_name: str = "",
        size_wh: tuple[int, int] = (0, 0),
        **metadata: str,
    ) -> None:
        """`written_name` is what the label file calls its image. It settles which of a.jpg and a.png is meant."""
        images = self.candidates(label_file) or [self._expected(label_file, written_name)]
        if len(images) > 1:
            images = [image for image in images if folded(name_of(image)) == folded(name_of(written_name))] or images
        labels.add_frame(images[0], label_file, size_wh=size_wh, metadata=metadata)
        if len(images) > 1:
            labels.reject_frame(ambiguity(images))
        if label_file in self._notes:
            labels.notes.append(self._notes[label_file])

    def _expected(self, label_file: str, written_name: str) -> str:
        """Where its missing image would be."""
        file = Path(label_file)
        is_its_name = is_image(written_name) and stem_of(written_name) == file.stem
        name = name_of(written_name) if is_its_name else f"{file.stem}.jpg"
        for folder in file.parents:
            if folder.name.casefold() in LABEL_FOLDERS and folder.is_relative_to(self._files.root):
                images = self._files.child(folder.parent, *IMAGE_FOLDERS) or folder.parent
                return str(images / file.parent.relative_to(folder) / name)
        return str(file.with_name(name))


def ambiguity(images: list[str]) -> str:
    return f"it may label {some_of(map(name_of, images), 3, ' or ')}, which have one stem. Rename or remove one"
