"""Finds the images that a label file or a list names, on whichever machine it was written."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from uavlit.data.reading.files import Files
from uavlit.data.reading.pairing import uploaded_name
from uavlit.data.reading.split_names import split_in
from uavlit.errors import UserError, some_of
from uavlit.io.images import is_image
from uavlit.io.names import common_tail, folded, name_of, parts_of, relative_name

_SAMPLE = 50  # names, which decide where all are looked for


class _Fit(NamedTuple):
    """How well the folders in a written name fit those of an image. A greater one is better."""

    shared_folders: int
    agrees: bool  # one path is the end of the other
    closeness: int  # 0 if they are equally deep, and less otherwise


def home_of(label_file: Path) -> Path:
    """The folder of the set that a label file belongs to."""
    folder = label_file.parent
    is_of_one_split = split_in(folder.name) and not split_in(label_file.stem)
    return folder.parent if folder.name.casefold() == "annotations" or is_of_one_split else folder


def find_images(files: Files, named_in: Path | str, names: Sequence[str], subset: str | None = None) -> list[str]:
    """The image of each name in the file `named_in`. For one that is not there, the path where it was expected.

    `subset` is the name of the folder that they may lie in, if that is not part of the file's own name.
    """
    file, names = Path(named_in), [name.replace("\\", "/") for name in names]
    own = _own_folders(files, file, subset or file.stem)
    folder, prefix = _best_place(files, [*own, *_usual_folders(files, file)], names)
    paths = [_joined(folder, name.removeprefix(prefix)) for name in names]
    found = sum(map(files.has, paths))
    if found == len(names):
        return paths
    if found > len(names) / 2:  # the others are missing, or spelt in another way
        names = [name.removeprefix(prefix) for name in names]
    else:  # they lie somewhere else
        paths = [_joined(folder, name) for name in names]
        if not own:
            folder = home_of(file) if files.path.is_file() else files.root

    keys: list[Callable[[str], str]] = [folded, uploaded_name]
    if not found or not any(map(is_image, names)):  # as for frames that were named before they were saved
        keys.append(_bare_stem)
    for key in keys:
        missing = {number: names[number] for number, path in enumerate(paths) if not files.has(path)}
        if missing:
            free = sorted(set(files.images(folder)) - set(paths))
            candidates = _candidates(key, missing, free, folder, is_only_evidence=len(missing) == len(names))
            for number, image in _best_fits(candidates, missing, file).items():
                paths[number] = image
    return paths


def _own_folders(files: Files, file: Path, subset: str) -> list[Path]:
    """Those that are named after the file's split."""
    home, split = home_of(file), split_in(subset)
    own = [
        folder
        for parent in (files.child(home, "images"), home)
        if parent
        for folder in files.subfolders(parent)
        if f"_{folder.name}_" in f"_{subset}_" or (split and split_in(folder.name) == split)
    ]
    if file.parent != home and file.parent.name.casefold() != "annotations":
        own.append(file.parent)
    return own + [inner for folder in own if (inner := files.child(folder, "images", "data"))]


def _usual_folders(files: Files, file: Path) -> list[Path]:
    home = home_of(file)
    usual = [file.parent, files.child(file.parent, "images"), files.child(home, "images"), home]
    usual += [files.child(home, "data"), files.root]
    return list(dict.fromkeys(filter(None, usual)))


def _best_place(files: Files, folders: list[Path], names: list[str]) -> tuple[Path, str]:
    """The folder, and the start to drop from each name, with which most of a sample of the names are found."""
    found: dict[tuple[Path, str], set[str]] = {(folder, ""): set() for folder in folders}
    for name in names[:: len(names) // _SAMPLE + 1]:
        starts = [0, *(index + 1 for index, letter in enumerate(name) if letter == "/")]
        for start in starts:
            for folder in folders:
                if files.has(path := _joined(folder, name[start:])):
                    found.setdefault((folder, name[:start]), set()).add(path)
    return max(found, key=lambda place: len(found[place]))


def _joined(folder: Path, name: str) -> str:
    return os.path.normpath(os.path.join(folder, name))  # noqa: PTH118  (as strings, for speed)


def _bare_stem(name: str) -> str:
    return folded(name.rpartition(".")[0] if is_image(name) else name)


def _candidates(
    key: Callable[[str], str], names: dict[int, str], images: list[str], folder: Path, is_only_evidence: bool
) -> dict[int, dict[str, _Fit]]:
    """For each name, the images whose own names have the same key. Folders that differ rule one out, if any agree."""
    by_key = defaultdict(list)
    for image in images:
        by_key[key(name_of(image))].append(image)
    fits: dict[int, dict[str, _Fit]] = {number: {} for number in names}
    for number, name in names.items():
        written = parts_of(folded(name))[:-1]
        for image in by_key.get(key(name_of(name)), ()):
            actual = parts_of(folded(relative_name(image, folder)))[:-1]
            shared = common_tail(written, actual)
            fits[number][image] = _Fit(
                shared, shared == min(len(written), len(actual)), -abs(len(written) - len(actual))
            )
    if is_only_evidence and not any(fit.agrees for own in fits.values() for fit in own.values()):
        return fits
    return {number: {image: fit for image, fit in own.items() if fit.agrees} for number, own in fits.items()}


def _best_fits(candidates: dict[int, dict[str, _Fit]], names: dict[int, str], file: Path) -> dict[int, str]:
    """An image that several names lead to goes to the one that fits it best, or to none."""
    chosen: dict[int, str] = {}
    claims: dict[str, dict[str, _Fit]] = defaultdict(dict)  # by image and name
    for number, fits in candidates.items():
        most = max((fit.shared_folders for fit in fits.values()), default=0)
        best = [image for image, fit in fits.items() if fit.shared_folders == most]
        best = [image for image in best if fits[image].closeness == 0] or best
        if len(best) > 1:
            options = some_of(best, 3, " or ")
            raise UserError(f"{file} names {names[number]}, which may be {options}. Write its folder there too.")
        if best:
            chosen[number] = best[0]
            claims[best[0]][names[number]] = fits[best[0]]
    return {
        number: image
        for number, image in chosen.items()
        if all(fit < claims[image][names[number]] for name, fit in claims[image].items() if name != names[number])
    }
