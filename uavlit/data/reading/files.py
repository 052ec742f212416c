"""The files of a data set. Each folder is listed once, and each label file that a whole set shares is parsed once."""

import copy
import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, Self

from uavlit.data.reading.kinds import WHOLE_SET_KINDS, Kind, parsed
from uavlit.errors import UserError
from uavlit.io.images import is_image
from uavlit.io.listing import Entries, entries_of, users_files
from uavlit.io.names import folded, folder_of, name_of, stem_of, suffix_of

EVERYTHING = ""  # the ending that every name has
_FEW = 8  # files of one suffix in a folder. Of more, those that are named after images are told by a sample
_SAMPLE, _MOST_TRIED = 3, 50


class Files:
    """Paths are absolute. Hidden files, and those that uavlit wrote, are left out.

    Attributes:
        path: The folder or file that the user gave.
        root: That folder, or the one that holds that file.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.root = path if path.is_dir() else path.parent
        self.watched: dict[str, set[str]] = defaultdict(set)  # for each folder, the endings that were looked for in it
        self.errors: dict[str, str] = {}  # why each damaged file cannot be parsed
        self._skipped: tuple[str, ...] = ()
        self._entries: dict[str, Entries] = {}
        self._present: dict[str, set[str]] = {}
        self._folded: dict[str, dict[str, str]] = {}
        self._below: dict[str, dict[str, list[str]]] = {}  # by folder and suffix
        self._kinds: dict[str, Kind] = {}
        self._documents: dict[str, Any] = {}
        self._image_stems: dict[Path, set[str]] = {}

    def at(self, folder: Path, without: Iterable[Path] = ()) -> Self:
        """The files of a folder, less some of its subfolders. What is known already is shared."""
        other = copy.copy(self)
        other.path = other.root = folder
        other._skipped = tuple(f"{skipped}{os.sep}" for skipped in without)
        return other

    def entries(self, folder: Path | str) -> Entries:
        self.watched[str(folder)].add(EVERYTHING)
        return self._listed(folder)

    def _listed(self, folder: Path | str) -> Entries:
        if str(folder) not in self._entries:
            self._entries[str(folder)] = entries_of(str(folder))
        return self._entries[str(folder)]

    def subfolders(self, folder: Path) -> list[Path]:
        return [Path(inner) for inner in self.entries(folder).folders if inner + os.sep not in self._skipped]

    def inside(self, folder: Path, *suffixes: str) -> list[str]:
        """The files with these suffixes that lie directly in a folder, sorted."""
        self.watched[str(folder)].update(suffixes)
        return [file for file in self._listed(folder).files if suffix_of(file) in suffixes]

    def below(self, folder: Path, *suffixes: str) -> list[str]:
        """The files at or below a folder that have these suffixes, or any, sorted."""
        by_suffix = self._by_suffix(folder)
        found = [file for suffix in suffixes or by_suffix for file in by_suffix.get(suffix, ())]
        return sorted([file for file in found if not file.startswith(self._skipped)] if self._skipped else found)

    def images(self, folder: Path) -> list[str]:
        """Those at or below a folder, sorted."""
        suffixes = list(filter(is_image, self._by_suffix(folder)))
        return self.below(folder, *suffixes) if suffixes else []

    def _by_suffix(self, folder: Path) -> dict[str, list[str]]:
        if str(folder) not in self._below:
            self._below[str(folder)] = defaultdict(list)
            for file in users_files(folder, self.entries):
                self._below[str(folder)][suffix_of(file)].append(file)
        return self._below[str(folder)]

    def has(self, file: str) -> bool:
        folder = folder_of(file)
        if folder not in self._present:
            self._present[folder] = set(self.entries(folder).files)
        return file in self._present[folder]

    def exists(self, path: Path) -> bool:
        """For a single file or folder, anywhere."""
        self.watched[str(path.parent)].add(path.name.lower())
        return os.path.exists(path)  # noqa: PTH110  (which takes any name, however long)

    def child(self, folder: Path, *names: str) -> Path | None:
        """The file or folder that has the first of these names that is there, in any letter case."""
        for name in names:
            if self.exists(folder / name):
                return folder / name
        if str(folder) not in self._folded:
            paths = self._listed(folder).files + self._listed(folder).folders
            self._folded[str(folder)] = {folded(name_of(path)): path for path in paths if not is_image(path)}
        present = self._folded[str(folder)]
        return next((Path(present[folded(name)]) for name in names if folded(name) in present), None)

    def in_any_case(self, path: Path, start: Path) -> Path | None:
        """The path, if it is there, with its part below `start` in the letter case that it has on disk."""
        if self.exists(path):
            return path
        if path == start or not path.is_relative_to(start):
            return None
        folder = self.in_any_case(path.parent, start)
        return self.child(folder, path.name) if folder else None

    def kind(self, file: str) -> Kind:
        if file not in self._kinds:
            try:
                self._kinds[file], content = parsed(file)
            except (UserError, OSError) as error:
                self._kinds[file] = Kind.DAMAGED
                self.errors[file] = f"{file}: {error.strerror}." if isinstance(error, OSError) else str(error)
            if self._kinds[file] in WHOLE_SET_KINDS:
                self._documents[file] = content
        return self._kinds[file]

    def document(self, file: str) -> Any:
        """The content of a JSON or XML file. It is handed over, and not kept."""
        return self._documents.pop(file) if file in self._documents else parsed(file)[1]

    def usual_kind(self, alike: list[str]) -> Kind:
        """That of a sample of files that lie together."""
        kinds: Counter[Kind] = Counter()
        for file in alike[:: len(alike) // _MOST_TRIED + 1]:
            if (kind := self.kind(file)) not in (Kind.EMPTY, Kind.DAMAGED, Kind.UNKNOWN):
                kinds[kind] += 1
                if kinds[kind] == _SAMPLE:
                    break
        return kinds.most_common(1)[0][0] if kinds else self.kind(alike[0])

    def kinds(self, files: Collection[str]) -> dict[str, Kind]:
        """Of each of these. A folder of label files for single images is not parsed twice for that."""
        kinds: dict[str, Kind] = {}
        for group in by_folder(files).values():
            for suffix in set(map(suffix_of, group)):
                alike = [file for file in group if suffix_of(file) == suffix]
                named = [file for file in alike if self.is_named_after_an_image(file)] if len(alike) > _FEW else []
                if len(named) > _FEW:
                    kinds |= dict.fromkeys(named, self.usual_kind(named))
        return {file: kinds.get(file) or self.kind(file) for file in files}

    def of_kind(self, kind: Kind, files: Collection[str]) -> list[str]:
        """Those of these files that are of this kind, and with them the damaged ones of the same folders."""
        kinds = self.kinds(files)
        folders = {folder_of(file) for file in files if kinds[file] is kind}
        return [file for file in files if kinds[file] in (kind, Kind.DAMAGED) and folder_of(file) in folders]

    def is_named_after_an_image(self, file: str) -> bool:
        if self.root not in self._image_stems:
            self._image_stems[self.root] = {folded(stem_of(image)) for image in self.images(self.root)}
        return folded(stem_of(file)) in self._image_stems[self.root]


def by_folder(files: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for file in files:
        groups[folder_of(file)].append(file)
    return groups
