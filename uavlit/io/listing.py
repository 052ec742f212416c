"""The user's own files below a folder. What uavlit wrote there is never taken for data."""

import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from uavlit.io.images import is_image
from uavlit.io.ledger import LEDGER, entries_in
from uavlit.io.names import suffix_of

log = logging.getLogger(__name__)

RUN_ID = ".run_id"  # marks the folder of a run or a sweep
SIM_MANIFEST = "sim.json"  # marks a rendered set
FIGURES, CAPTIONS = "figures", "captions.json"  # a report's pictures, and the file that lists them

_UNREADABLE = {
    suffix: reason
    for reason, suffixes in {
        "uavlit does not decode a camera's RAW files. Convert them to JPEG or TIFF": (
            ".dng .raw .arw .cr2 .cr3 .crw .nef .nrw .orf .raf .rw2 .pef .srw .x3f .3fr .iiq .gpr"
        ),
        "uavlit does not decode this kind of image. Convert it to JPEG, PNG or TIFF": (
            ".heic .heif .hif .jxl .jxr .exr .hdr .ecw .sid .ntf .insp .irg .is2 .eps .wmf .emf"
        ),
        "uavlit does not read this kind of video. Convert it to MP4": (
            ".insv .360 .braw .r3d .seq .csq .ravi .dav .asf .ogv .vob .divx .mjpg .mjpeg .y4m .264 .265 .fli .flc"
        ),
        "this is a camera's small preview of a video. Use the video itself": ".lrv .lrf",
    }.items()
    for suffix in suffixes.split()
}


class Entries(NamedTuple):
    """What lies directly in one folder, as sorted paths."""

    folders: list[str]
    files: list[str]


def is_our_folder(folder: Path | str) -> bool:
    """Whether it holds a run, a sweep, a rendered set or a report's pictures."""
    folder = Path(folder)
    is_rendered = (folder / SIM_MANIFEST).exists() and (folder / "sim.yaml").exists()
    return is_rendered or (folder / RUN_ID).exists() or (folder.name == FIGURES and (folder / CAPTIONS).exists())


def entries_of(folder: str) -> Entries:
    """Hidden ones are left out, such as the "._" twins that macOS leaves on cards."""
    try:
        found = list(os.scandir(folder))
    except PermissionError:
        log.warning("%s cannot be opened, so nothing in it is used.", folder)
        return Entries([], [])
    except (OSError, ValueError):  # a label file may name any folder
        return Entries([], [])
    ours = _written_by_us(Path(folder)) if Path(folder, LEDGER).exists() else set()
    folders: list[str] = []
    files: list[str] = []
    for entry in found:
        if entry.name[0] != "." and entry.name not in ours:
            (folders if is_folder(entry) else files).append(entry.path)
    return Entries(sorted(path for path in folders if not is_our_folder(path)), sorted(files))


def is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link that leads to itself
        return False


def users_files(folder: Path | str, listed: Callable[[str], Entries] = entries_of) -> Iterator[str]:
    """Through links, in no order."""
    pending, visited = [str(folder)], set()
    while pending:
        visited.add(os.path.realpath(pending[-1]))
        entries = listed(pending.pop())
        yield from entries.files
        pending += [inner for inner in reversed(entries.folders) if os.path.realpath(inner) not in visited]


def list_images(folder: Path) -> list[str]:
    """Every image of the user's at or below a folder, sorted."""
    return sorted(filter(is_image, users_files(folder)))


def why_unreadable(file: str) -> str | None:
    """If it is a picture or a video of a kind that uavlit does not decode: what it is, and the way out."""
    return _UNREADABLE.get(suffix_of(file))


def _written_by_us(folder: Path) -> set[str]:
    """By size alone, as a copy of the folder has other times."""
    return {
        name
        for name, entry in entries_in(folder).items()
        if (folder / name).is_file() and entry.size in (None, (folder / name).stat().st_size)
    }
