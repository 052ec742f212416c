"""Which frames belong together. A grouping is an (n,) array in which the frames of one group have the same value."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from uavlit.data.dates import days_of

if TYPE_CHECKING:
    from uavlit.data.records import Records

_DATE_FIELDS = ("date_captured", "date", "capture_date", "day", "datetime", "date_time", "timestamp")
_PAUSE_SECONDS = 120  # a longer pause between two photographs starts a new flight
_ALIKE_LEVELS, _ALIKE_CORRELATION = 4.0, 0.9  # of the thumbnails of two frames from one clip
_ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.\w+\.\w+$")
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")  # Label Studio's


def stated_groupings(records: "Records") -> Iterator[tuple[str, np.ndarray]]:
    """Those that the metadata gives, with their names."""
    if (sequences := records.sequences) is not None:
        yield "sequence", sequences
    for key in _DATE_FIELDS:
        if key in records.metadata:
            yield "capture date", days_of(records.metadata[key])


def folders(records: "Records") -> np.ndarray:
    """Numbered in the natural order of their names."""
    names = [path.replace("\\", "/").rpartition("/")[0] for path in records.paths.tolist()]
    numbers = {name: number for number, name in enumerate(sorted(set(names), key=_natural_key))}
    return np.array([numbers[name] for name in names], np.int64)


def flights(records: "Records") -> np.ndarray | None:
    """By the pauses between the photographs, if the camera has stamped them all. Numbered in order of time."""
    if not records.times.all():
        return None
    order = np.argsort(records.times, kind="stable")
    return runs(order, np.diff(records.times[order]) > _PAUSE_SECONDS)


def originals(records: "Records") -> np.ndarray:
    """(n,) the name of the picture that a tool made each frame from, or an empty string."""
    copies = (_ROBOFLOW_COPY.match(name.rpartition("/")[2]) for name in records.names.tolist())
    names = np.array([match[1] if match else "" for match in copies], str)
    backgrounds = records.metadata.get("background_digest", names)
    return np.where(backgrounds == "", names, backgrounds)


def capture_order(records: "Records") -> np.ndarray:
    """The frames by their time if all have one, and then by name, with frame 9 before frame 10."""
    times = records.times.tolist() if records.times.all() else [0] * len(records)
    keys = [(time, _natural_key(name)) for time, name in zip(times, records.names.tolist(), strict=True)]
    return np.array(sorted(range(len(keys)), key=keys.__getitem__), np.int64)


def _natural_key(name: str) -> str:
    folder, _, file = name.rpartition("/")
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), f"{folder}/{_UPLOAD_PREFIX.sub('', file)}")


def runs(order: np.ndarray, breaks: np.ndarray) -> np.ndarray:
    """Groups of frames that follow each other in this order. `breaks` is true between two groups."""
    groups = np.empty(len(order), np.int64)
    groups[order] = np.concatenate([[0], np.cumsum(breaks)])
    return groups


def pairs_within(groups: np.ndarray, among: np.ndarray) -> Iterator[tuple[int, int]]:
    """Enough pairs of frames to hold each group together. Only frames under the mask `among` count."""
    frames = np.flatnonzero(among)
    _, first, group_of = np.unique(groups[frames], return_index=True, return_inverse=True)
    leaders = frames[first][group_of]
    return zip(leaders[leaders != frames].tolist(), frames[leaders != frames].tolist(), strict=True)


def joined(groups: np.ndarray, pairs: Iterable[Sequence[int]]) -> np.ndarray:
    """The grouping in which each of these pairs of frames is together too. Its groups are numbered from 0."""
    numbers = np.unique(groups, return_inverse=True)[1]
    leader = list(range(numbers.max(initial=0) + 1))

    def leader_of(group: int) -> int:
        while leader[group] != group:
            leader[group] = leader[leader[group]]  # which shortens the way for the next search
            group = leader[group]
        return group

    for one, other in pairs:
        leader[leader_of(numbers[one])] = leader_of(numbers[other])
    return np.unique(np.array(list(map(leader_of, range(len(leader)))))[numbers], return_inverse=True)[1]


def independent_groups(records: "Records") -> np.ndarray:
    """The groups that an interval may take for independent draws. A detector fails on a flight's frames together."""
    if not len(records):
        return np.zeros(0, np.int64)
    sources = originals(records)
    return joined(_coarsest_informative(records), pairs_within(sources, sources != ""))


def _coarsest_informative(records: "Records") -> np.ndarray:
    for name, groups in stated_groupings(records):
        if name == "sequence" or len(np.unique(groups)) > 1:  # an export's date is the same for all frames
            return groups
    if (by_time := flights(records)) is not None:
        return by_time
    order = capture_order(records)
    thumbnails = records.thumbnails[order].astype(np.float32)
    centred = thumbnails - thumbnails.mean(1, keepdims=True)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-6)
    is_alike = np.sqrt((np.diff(thumbnails, axis=0) ** 2).mean(1)) < _ALIKE_LEVELS
    is_alike |= (unit[1:] * unit[:-1]).sum(1) > _ALIKE_CORRELATION
    has_pixels = thumbnails.any(1)
    return runs(order, ~(is_alike & has_pixels[1:]))
