"""Compares what lies under a data path with what its reader used, and says why each of the other files was not."""

import heapq
import os
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from uavlit.data.reading.files import Files
from uavlit.data.reading.finding import home_of
from uavlit.data.reading.kinds import (
    BY_SUFFIX,
    FOREIGN_KINDS,
    LABEL_KINDS,
    LABEL_SUFFIXES,
    READ_KINDS,
    WHOLE_SET_KINDS,
    Kind,
)
from uavlit.data.reading.labels import Labels
from uavlit.data.reading.pairing import paired, place_of
from uavlit.data.records import Problem
from uavlit.errors import some_of
from uavlit.io.images import is_image
from uavlit.io.listing import SIM_MANIFEST, why_unreadable
from uavlit.io.names import folded, folder_of, name_of, stem_of, suffix_of
from uavlit.io.video import is_video

_NO_LABELS = re.compile(r"(?i)(readme|licen[cs]e|notice|copying)\b.*|(classes|labels|labelmap)\.txt|meta\.csv")


def account(files: Files, splits: Mapping[str, Labels]) -> list[Problem]:
    """A problem for each image, video and label file that is left over. Rejects the frames that they put in doubt."""
    frames = [frame for labels in splits.values() for frame in labels.frames]
    label_files = {frame.label_file for frame in frames if frame.label_file}
    used = label_files.union((frame.path for frame in frames), *(labels.used for labels in splits.values()))
    present = _present(files, used)
    rest = [file for file in present if file not in used]
    media = [file for file in rest if is_image(file) or is_video(file) or why_unreadable(file)]
    strays = _label_files(files, rest, label_files)
    if not media and not strays:
        return []
    links = _links_to(used, [*media, *strays])
    media = [file for file in media if file not in links]
    strays = {file: kind for file, kind in strays.items() if file not in links}

    image_of = _images_of(strays, list(filter(is_image, present)))
    _reject_doubtful_backgrounds(splits.values(), strays, image_of)
    in_no_split = f"in none of the splits ({some_of(splits, 6)})"
    own_kinds = {files.kind(file) for file in heapq.nsmallest(10, label_files)} & READ_KINDS
    foreign = {file for file, kind in strays.items() if kind in LABEL_KINDS and own_kinds and kind not in own_kinds}
    label_of = {image: file for file, image in image_of.items()}

    def of_media(file: str) -> str:
        if file not in label_of:
            return why_unreadable(file) or "the splits have no labels for it"
        return (
            "its labels are in another format than the set's" if label_of[file] in foreign else f"it is {in_no_split}"
        )

    def of_label_file(file: str, kind: Kind) -> str:
        if kind is Kind.DAMAGED:
            return files.errors.get(file, "it cannot be parsed").removeprefix(file).strip(":,. ")
        if kind in FOREIGN_KINDS:
            return f"it holds {kind}, which uavlit does not read"
        if file in foreign:
            return f"it holds {kind}, and the set is read from {some_of(sorted(own_kinds))}"
        if file in image_of:
            return "its image has another label file" if image_of[file] in used else f"its image is {in_no_split}"
        return f"it is {in_no_split}" if kind in WHOLE_SET_KINDS else "it matches no image"

    problems = [Problem(file, None, f"this {_noun(file)} is not used: {of_media(file)}") for file in media]
    return problems + [
        Problem(file, None, f"this label file is not used: {of_label_file(file, kind)}")
        for file, kind in strays.items()
    ]


def _noun(file: str) -> str:
    if is_image(file):
        return "image"
    return "video" if is_video(file) else "file"


def _present(files: Files, used: set[str]) -> list[str]:
    """Everything under the path, and the neighbours of the used files that lie elsewhere."""
    # Listing a folder also has the cache watch it from now on.
    folders = {folder for folder in set(map(folder_of, used)) if files.entries(folder).files}
    scope: Path | None = files.root
    if files.path.is_file():  # which may lie among the user's other work, and describe a set anywhere
        around = Path(os.path.commonpath(folders)) if folders else None
        scope = around if around and around.is_relative_to(home_of(files.path)) else None
    present = files.below(scope) if scope else []
    for folder in sorted(folders):
        if scope is None or not Path(folder).is_relative_to(scope):
            present += files.entries(folder).files
    return _without_rendering_extras(files, present, scope or files.root)


def _without_rendering_extras(files: Files, present: list[str], root: Path) -> list[str]:
    """A rendered set has its labels twice more, and a picture of itself."""
    if not files.child(root, SIM_MANIFEST):
        return present
    extras = (f"{root / 'labels'}{os.sep}", f"{root / 'records'}{os.sep}", str(root / "contact_sheet.jpg"))
    return [file for file in present if not file.startswith(extras)]


def _label_files(files: Files, rest: list[str], label_files: set[str]) -> dict[str, Kind]:
    """Those of the files that hold labels, or that have the name or the place of a label file."""
    candidates = [
        file
        for file in rest
        if (suffix_of(file) in LABEL_SUFFIXES or suffix_of(file) in BY_SUFFIX)
        and not _NO_LABELS.fullmatch(name_of(file))
    ]
    if not candidates:
        return {}
    places = {(folder_of(file), suffix_of(file)) for file in label_files}
    strays = {}
    for file, kind in files.kinds(candidates).items():
        is_beside_labels = (folder_of(file), suffix_of(file)) in places
        if kind in (Kind.EMPTY, Kind.DAMAGED):
            is_label_file = (
                is_beside_labels or suffix_of(file) in (".json", ".xml") or files.is_named_after_an_image(file)
            )
        elif kind is Kind.UNKNOWN:
            is_label_file = files.is_named_after_an_image(file)
        else:
            is_label_file = kind in LABEL_KINDS
        if is_label_file:
            strays[file] = kind
    return strays


def _links_to(used: set[str], candidates: list[str]) -> set[str]:
    """Splits are often folders of links into one folder of all the frames."""
    identities = {identity for _, identity in _identities(used)}
    return {file for file, identity in _identities(candidates) if identity in identities}


def _identities(paths: Collection[str]) -> Iterator[tuple[str, tuple[int, int]]]:
    for path in paths:
        with suppress(OSError, ValueError):
            status = os.stat(path)  # noqa: PTH116
            if status.st_ino:  # some network drives have none
                yield path, (status.st_dev, status.st_ino)


def _images_of(strays: Collection[str], images: list[str]) -> dict[str, str]:
    """The image that each stray label file is named after, if there is one."""
    image_of: dict[str, str] = {}
    for suffix in set(map(suffix_of, strays)):
        pairs = paired(images, [file for file in strays if suffix_of(file) == suffix], across_folders=False)
        image_of |= {file: image for image, file in pairs.label_of.items()}
    return image_of


def _reject_doubtful_backgrounds(splits: Collection[Labels], strays: dict[str, Kind], image_of: dict[str, str]) -> None:
    """An image with no label file is background only if no label file that was left over may be its own."""
    with_objects = [file for file, kind in strays.items() if kind is not Kind.EMPTY and kind not in WHOLE_SET_KINDS]
    by_image = {image_of[file]: file for file in with_objects if file in image_of}
    orphans = [file for file in with_objects if file not in image_of]
    by_stem = {folded(stem_of(file)): file for file in orphans}
    by_place = {place_of(folder_of(file)): file for file in orphans}
    labelled_images = [frame.path for labels in splits for frame in labels.frames if frame.label_file]
    labelled = {place_of(folder_of(image)) for image in labelled_images}
    # Files that are named after labelled images are old copies, or a detector's output.
    unknown_stems = sorted(by_stem.keys() - {folded(stem_of(image)) for image in labelled_images})
    unknown = (by_stem[stem] for stem in unknown_stems)
    in_misnamed_folder = next((file for file in unknown if place_of(folder_of(file)) not in labelled), None)

    def stray_for(image: str) -> str | None:
        place = place_of(folder_of(image))
        stray = by_image.get(image) or by_stem.get(folded(stem_of(image))) or by_place.get(place)
        return stray or (None if place in labelled else in_misnamed_folder)

    for labels in splits:
        for number, frame in enumerate(labels.frames):
            if frame.label_file is None and (stray := stray_for(frame.path)):
                labels.reject(
                    number,
                    f"it has no label file, while {stray} is left over and may be its own. Rename, convert or remove "
                    "that file, or give this image an empty label file if it is background",
                )
