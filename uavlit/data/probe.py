"""Looks once at every image file: its upright size, whether it decodes, a thumbnail and its content's digest."""

import hashlib
import math
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC
from pathlib import Path
from stat import S_ISREG

import cv2
import numpy as np
from PIL import ExifTags, Image

from uavlit.data.cache import hashed, recalled, remember
from uavlit.io.files import digest
from uavlit.io.images import MAX_PIXELS, TOO_LARGE, capture_time, exif_of, is_deep
from uavlit.io.process import exit_with

_MISSING, _EMPTY, _DAMAGED, _HUGE = 1, 2, 3, 4
FAULTS = {
    _MISSING: "the image file is missing",
    _EMPTY: "this is not a readable image: the file is empty",
    _DAMAGED: "this is not a readable image: it is cut short or damaged",
    _HUGE: TOO_LARGE,
}
_WORTH_A_THREAD = 10_000  # bytes. Smaller files are mostly Python's work, which threads make twice as slow
_WORTH_PROCESSES, _MOST_AT_ONCE = 10_000, 256  # files
_ROW = np.dtype(
    [("key", "u8"), ("size", "i4", 2), ("fault", "u1"), ("time", "i8"), ("thumbnail", "u1", 64), ("digest", "u8")]
)


def probe(paths: Sequence[str]) -> np.ndarray:
    """For each file: size, fault (0 or a key of FAULTS), time, thumbnail and digest. Remembered between runs."""
    rows = np.zeros(len(paths), _ROW)
    if not paths:
        return rows
    files = np.fromiter(map(_key_and_length, paths), [("key", "u8"), ("length", "i8")])
    rows["key"] = files["key"]
    name = f"images in {Path(paths[0]).parent!a}, as {_ROW}"
    unknown = np.ones(len(paths), bool)
    if remembered := recalled(name):
        known = remembered["rows"]
        nearest = known[np.searchsorted(known["key"], rows["key"]).clip(max=len(known) - 1)]
        unknown = nearest["key"] != rows["key"]
        rows[~unknown] = nearest[~unknown]
    if unknown.any():
        new = np.flatnonzero(unknown)
        rows[new] = _look_at_all([paths[index] for index in new.tolist()], files[new])
        remember(name, {"rows": rows[np.argsort(rows["key"])]})
    return rows


def _look_at_all(paths: list[str], files: np.ndarray) -> np.ndarray:
    """On every core. Threads start at once, but share one for Python's part of the work."""
    workers = os.cpu_count() or 1
    size = min(_MOST_AT_ONCE, math.ceil(len(paths) / workers / 4))
    parts = [slice(start, start + size) for start in range(0, len(paths), size)]
    if len(paths) >= _WORTH_PROCESSES:
        from loky import ProcessPoolExecutor, cpu_count

        pool = ProcessPoolExecutor(cpu_count(), initializer=exit_with, initargs=(os.getpid(),))
    else:
        pool = ThreadPoolExecutor(workers if np.median(files["length"]) > _WORTH_A_THREAD else 1)
    with pool:
        return np.concatenate(list(pool.map(_rows, (paths[part] for part in parts), (files[part] for part in parts))))


def _rows(paths: list[str], files: np.ndarray) -> np.ndarray:
    rows = [(key, *_look(path, length)) for path, (key, length) in zip(paths, files.tolist(), strict=True)]
    return np.array(rows, _ROW)


def video_digests(paths: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """For frames of videos: of the file's content and the place in it."""
    files = {path: _video_digest(path) for path in set(paths.tolist())}
    frames = zip(paths.tolist(), positions.tolist(), strict=True)
    return np.array([int.from_bytes(hashed(f"{files[path]}#{position}")) for path, position in frames], np.uint64)


def _video_digest(path: str) -> str:
    name = f"digest of video {_key_and_length(path)}"
    if remembered := recalled(name):
        return str(remembered["digest"])
    remember(name, {"digest": np.array(found := digest(path))})
    return found


def _thumbnail(grey: np.ndarray) -> np.ndarray:
    is_deep_grey, levels = grey.dtype != np.uint8, grey.astype(np.float32)
    if is_deep_grey:
        levels = np.nan_to_num(levels, posinf=0, neginf=0).clip(-1e30, 1e30)
    small = cv2.resize(levels, (8, 8), interpolation=cv2.INTER_AREA).ravel()
    if is_deep_grey:
        small = np.nan_to_num((small - small.min()) * 255 / max(float(np.ptp(small)), 1e-9))
    return small.round().astype(np.uint8)


def _key_and_length(path: str) -> tuple[int, int]:
    """The length is -1 if there is no such file."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):  # a label file may give a name that no file can have
        return int.from_bytes(hashed(ascii(path))), -1
    key = hashed(f"{path}/{status.st_size}/{status.st_mtime_ns}/{status.st_ctime_ns}")
    return int.from_bytes(key), status.st_size if S_ISREG(status.st_mode) else -1


def _look(path: str, length: int) -> tuple[tuple[int, int], int, int, np.ndarray | int, int]:
    if length <= 0:
        return (0, 0), _MISSING if length else _EMPTY, 0, 0, 0
    try:
        with open(path, "rb") as file, Image.open(file) as image:  # noqa: PTH123
            width, height = image.size
            if width * height > MAX_PIXELS:
                return (0, 0), _HUGE, 0, 0, 0
            exif = exif_of(image)
            # Pillow reports a TIFF's size as upright already.
            if image.format != "TIFF" and exif.get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
                width, height = height, width
            taken = capture_time(exif)
            image.draft("L", (32, 32))  # a JPEG is then decoded at an eighth of its size
            grey = np.asarray(image if is_deep(image) else image.convert("L"))
            file.seek(0)
            content = hashlib.file_digest(file, "sha256").digest()
    except Image.DecompressionBombError:
        return (0, 0), _HUGE, 0, 0, 0
    except Exception:  # each of Pillow's decoders fails in ways of its own
        return (0, 0), _DAMAGED, 0, 0, 0
    if grey.min() == grey.max():  # two blank frames give nothing away of each other, so they are told apart by name
        content = hashed("/".join(Path(path).parts[-2:]))
    seconds = int(taken.replace(tzinfo=UTC).timestamp()) if taken else 0
    return (width, height), 0, seconds, _thumbnail(grey), int.from_bytes(content[:8])
