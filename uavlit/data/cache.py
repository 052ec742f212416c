"""Arrays remembered between runs, in the user's cache folder. They only ever save time."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np
from platformdirs import user_cache_path

CACHE_BYTES = 2**30


def hashed(text: str) -> bytes:
    return hashlib.blake2b(os.fsencode(text), digest_size=8).digest()


def _file(name: str) -> Path:
    return user_cache_path("uavlit") / f"{hashed(name).hex()}.npz"


def recalled(name: str) -> dict[str, np.ndarray] | None:
    # A damaged file can make the zip and array readers fail in almost any way.
    with suppress(Exception), _file(name).open("rb") as file:
        with suppress(OSError):
            os.utime(file.name)  # so that it is the last to make room
        return dict(np.load(file))
    return None


def remember(name: str, arrays: Mapping[str, Any]) -> None:
    """Replaces what had this name. The entries unused for longest make room."""
    if sum(array.nbytes for array in arrays.values()) > CACHE_BYTES * 3 // 4:
        return
    folder = _file(name).parent
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=folder, suffix=".npz", delete=False) as file:  # runs may share the cache
            np.savez(file, **arrays)
        Path(file.name).replace(_file(name))
        used = 0
        for path in sorted(folder.glob("*.np?"), key=lambda path: -path.stat().st_mtime):
            used += path.stat().st_size
            if used > CACHE_BYTES:
                path.unlink()
