"""The user's own files below a folder. What uavlit wrote there is never taken for data."""

import os
from collections.abc import Iterator
from pathlib import Path

from uavlit.io.images import is_image
from uavlit.io.ledger import LEDGER, entries_in

RUN_ID = ".run_id"  # marks the folder of a run or a sweep
SIM_MANIFEST = "sim.json"  # marks a rendered set
FIGURES, CAPTIONS = "figures", "captions.json"  # a report's pictures, and the file that lists them


def is_our_folder(folder: Path | str) -> bool:
    """Whether it holds a run, a sweep, a rendered set or a report's pictures."""
    folder = Path(folder)
    is_rendered = (folder / SIM_MANIFEST).exists() and (folder / "sim.yaml").exists()
    return is_rendered or (folder / RUN_ID).exists() or (folder.name == FIGURES and (folder / CAPTIONS).exists())


def users_files(folder: Path) -> Iterator[str]:
    """Through links, in no order. Hidden files are left out, such as the "._" twins that macOS leaves on cards."""
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(os.path.realpath(parent))
        folders[:] = [name for name in folders if name[0] != "." and _is_to_be_entered(parent + os.sep + name, visited)]
        ours = _written_by_us(Path(parent)) if LEDGER in names else set()
        yield from (parent + os.sep + name for name in names if name[0] != "." and name not in ours)


def list_images(folder: Path) -> list[str]:
    """Every image of the user's at or below a folder, sorted."""
    return sorted(filter(is_image, users_files(folder)))


def _is_to_be_entered(folder: str, visited: set[str]) -> bool:
    return os.path.realpath(folder) not in visited and not is_our_folder(folder)


def _written_by_us(folder: Path) -> set[str]:
    """By size alone, as a copy of the folder has other times."""
    return {
        name
        for name, entry in entries_in(folder).items()
        if (folder / name).is_file() and entry.size in (None, (folder / name).stat().st_size)
    }
