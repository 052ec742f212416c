"""Tells whether anything has changed in some files and folders, without opening a file."""

import hashlib
import os
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np


class Fingerprint(NamedTuple):
    digest: str
    files: int
    settled_at: float  # any change after this time gives another digest


def fingerprint(paths: Sequence[str], skipped: str, most_files: int) -> Fingerprint | None:
    """Rests on each file's time of change (ctime), which no program can set back. None if there are too many."""
    marks = array("q")
    for status in islice(_statuses(paths, skipped), most_files + 1):
        marks.extend((status.st_ctime_ns, status.st_size, status.st_ino % 2**63))
    table = np.frombuffer(marks, np.int64).reshape(-1, 3)
    if len(table) > most_files:
        return None
    newest = int(table[:, 0].max(initial=0))
    tick = 0.05 if newest % 10**9 else 2  # some file systems count time in steps of two seconds
    return Fingerprint(hashlib.sha256(marks).hexdigest(), len(table), newest / 1e9 + tick)


def _statuses(paths: Sequence[str], skipped: str) -> Iterator[os.stat_result]:
    """Of these and of all below them, through links. A folder's own status shows a name that has come or gone."""
    pending, visited = list(paths), set()
    while pending:
        with suppress(OSError):  # what is missing or unreadable counts once it no longer is
            status = os.stat(path := pending.pop())  # noqa: PTH116
            if (status.st_dev, status.st_ino) not in visited:
                visited.add((status.st_dev, status.st_ino))
                yield status
                # In the order of the disk, which matters when the system has not cached them.
                for entry in sorted(os.scandir(path), key=os.DirEntry.inode):
                    if entry.is_file(follow_symlinks=False):
                        yield os.stat(entry.path)  # noqa: PTH116
                    elif entry.name[0] != "." and entry.path != skipped:
                        pending.append(entry.path)
