"""Tells whether anything has changed in some folders, without opening a file."""

import hashlib
import os
from array import array
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from uavlit.io.listing import is_folder, is_our_folder

Watched = Mapping[str, Collection[str]]  # for each folder, how the names that matter in it end. "" stands for all


class Fingerprint(NamedTuple):
    digest: str
    settled_at: float  # any change after this time gives another digest


def fingerprint(watched: Watched) -> Fingerprint:
    """Rests on each file's time of change (ctime), which no program can set back."""
    digest, newest = hashlib.sha256(), 0
    for folder, endings in sorted(watched.items()):
        names, marks = [folder], array("q")
        for entry in _entries(folder, tuple(endings)):
            names.append(entry.name)
            with suppress(OSError):  # what is missing or unreadable counts once it no longer is
                if not is_folder(entry):
                    status = os.stat(entry.path)  # noqa: PTH116
                    marks.extend((status.st_ctime_ns, status.st_size, status.st_ino % 2**63))
        digest.update(ascii(names).encode() + marks.tobytes())
        newest = max(newest, max(marks[::3], default=0))
        if "" in endings:
            with suppress(OSError, ValueError):  # a folder's own time shows that a name has gone
                newest = max(newest, os.stat(folder).st_ctime_ns)  # noqa: PTH116
    tick = 0.05 if newest % 10**9 else 2  # some file systems count time in steps of two seconds
    return Fingerprint(digest.hexdigest(), newest / 1e9 + tick)


def _entries(folder: str, endings: tuple[str, ...]) -> list[os.DirEntry[str]]:
    """In the order of the disk, which matters when the system has not cached them."""
    try:
        entries = sorted(os.scandir(folder), key=os.DirEntry.inode)
    except (OSError, ValueError):
        return []
    if "" not in endings:
        return [entry for entry in entries if entry.name.lower().endswith(endings)]
    # Those who work inside their set's folder add runs to it.
    return [entry for entry in entries if not (is_folder(entry) and is_our_folder(entry.path))]
