"""Arrays remembered between runs, in the user's cache folder. They only ever save time."""

import hashlib
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np
from platformdirs import user_cache_path

CACHE_BYTES = 256 * 2**20
_SETTLED_SECONDS = 3  # some file systems count time in steps of two seconds


def recalled(name: str) -> np.ndarray | None:
    with suppress(OSError, ValueError, EOFError):
        return np.load(user_cache_path("uavlit") / f"{name}.npy")
    return None


def remember(name: str, rows: np.ndarray) -> None:
    """The oldest arrays make room."""
    if rows.nbytes > CACHE_BYTES * 3 // 4:
        return
    folder = user_cache_path("uavlit")
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=folder, suffix=".npy", delete=False) as file:  # runs may share the cache
            np.save(file, rows)
        Path(file.name).replace(folder / f"{name}.npy")
        used = 0
        for path in sorted(folder.glob("*.npy"), key=lambda path: -path.stat().st_mtime):
            used += path.stat().st_size
            if used > CACHE_BYTES:
                path.unlink()


def fingerprint(files: Sequence[str | None]) -> str | None:
    """Changes whenever a file's content does, since no program can set back its time of change (ctime).

    None where that cannot be relied on: on Windows, and for a file that could change again within one tick.
    """
    if os.name != "posix":
        return None
    statuses = (os.stat(file) for file in files if file)  # noqa: PTH116
    marks = np.array([(one.st_ctime_ns, one.st_mtime_ns, one.st_size, one.st_ino % 2**63) for one in statuses])
    if marks[:, 0].max() / 1e9 > time.time() - _SETTLED_SECONDS:
        return None
    return hashlib.sha256(os.fsencode("\0".join(file or "" for file in files)) + marks.tobytes()).hexdigest()
