"""Keeping what is scored apart from what is trained on."""

import logging
from collections.abc import Iterator

import cv2
import numpy as np

from uavlit.data.frames import read_frame
from uavlit.data.records import STILL, Records
from uavlit.data.subsets import lottery
from uavlit.errors import UserError, some_of

log = logging.getLogger(__name__)

VALIDATION_SHARE = 0.2
_BREAK_SECONDS = 120  # a longer pause between two photographs starts a new sequence
_NEAR_DUPLICATE = 4.0  # root-mean-square difference of thumbnails, in grey levels
_RE_ENCODED = 0.75  # the same measure, for one picture saved twice
_NEIGHBOURS = 500  # a frame is compared with at least this many darker and as many brighter ones
_MOST_LOOK_ALIKES = 200  # pairs compared pixel by pixel; a still camera makes every frame one


class TooFewToSplitError(UserError):
    pass


def hold_out(records: Records) -> tuple[Records, Records, str]:
    """Training and validation parts that share no sequence, and what they were split by. Always the same."""
    has_objects = records.count_per_frame(~records.ignored) > 0
    for basis, groups in _groupings(records):
        if len(np.unique(groups)) < 2:
            continue
        names, group_of, counts = np.unique(_joining_copies(records, groups), return_inverse=True, return_counts=True)
        labelled = np.bincount(group_of, has_objects) > 0
        if labelled.sum() < 2:
            continue
        order = lottery(names, seed=0)
        candidates = order[labelled[order]]
        largest = candidates[counts[candidates].argmax()]  # always trained on
        first = candidates[candidates != largest][0]
        held = np.arange(len(names)) == first
        held_count = counts[first]
        for group in order[(order != first) & (order != largest)]:
            if held_count + counts[group] / 2 <= VALIDATION_SHARE * len(records):
                held[group] = True
                held_count += counts[group]
        return records.take(~held[group_of]), records.take(held[group_of]), basis
    raise TooFewToSplitError(
        "The data has no validation split, and too few different labelled frames to make one. Set data.val.path."
    )


def _groupings(records: Records) -> Iterator[tuple[str, np.ndarray]]:
    """Ways to group frames, the most trustworthy first."""
    if (known := records.sequences) is not None:
        yield "sequence", known
    yield "folder", np.array([name.rpartition("/")[0] for name in records.names.tolist()])
    if records.times.all():
        order = np.argsort(records.times, kind="stable")
        yield "capture time", _runs(order, np.diff(records.times[order]) > _BREAK_SECONDS)
    for key in ("date_captured", "date"):
        if key in records.metadata:
            yield "capture date", np.array([stamp[:10] for stamp in records.metadata[key].tolist()])
    order = np.argsort(records.names, kind="stable")
    steps = np.diff(records.thumbnails[order].astype(np.float32), axis=0)
    yield "near-duplicates", _runs(order, np.sqrt((steps**2).mean(1)) > _NEAR_DUPLICATE)
    yield "file order, as all frames look alike", _runs(order, np.diff(np.arange(len(order)) * 5 // len(order)) > 0)


def _runs(order: np.ndarray, breaks: np.ndarray) -> np.ndarray:
    groups = np.empty(len(order), np.int64)
    groups[order] = np.concatenate([[0], np.cumsum(breaks)])
    return groups


def _joining_copies(records: Records, groups: np.ndarray) -> np.ndarray:
    """Merges groups that hold the same picture."""
    groups = groups.copy()
    for first, second in same_pictures(records, records, np.unique(groups, return_inverse=True)[1]):
        groups[groups == groups[second]] = groups[first]
    return groups


def same_pictures(first: Records, second: Records, groups: np.ndarray | None = None) -> list[tuple[int, int]]:
    """Pairs of frames that are one file, copies, or one picture encoded twice.

    To search within a set, pass it twice with its groups: pairs within a group are skipped.
    """
    at_path = {key: frame for frame, key in enumerate(zip(first.paths.tolist(), first.positions.tolist(), strict=True))}
    keys = zip(second.paths.tolist(), second.positions.tolist(), strict=True)
    pairs = [] if groups is not None else [(at_path[key], frame) for frame, key in enumerate(keys) if key in at_path]
    same_file = {frame for _, frame in pairs}
    look_alikes = sorted(pair for pair in _look_alikes(first, second, groups) if pair[2] not in same_file)
    return pairs + [
        (one, other)
        for _, one, other in look_alikes[:_MOST_LOOK_ALIKES]
        if _same_pixels(read_frame(first, one), read_frame(second, other))
    ]


def _look_alikes(first: Records, second: Records, groups: np.ndarray | None) -> Iterator[tuple[float, int, int]]:
    """For frames of `second`: how far off the closest frame of `first` is, and the two, where that is very close."""
    brightness = first.thumbnails.mean(1)
    order = np.argsort(brightness, kind="stable")
    order = order[(first.positions[order] == STILL) & (first.faults[order] == 0)]
    thumbnails, brightness = first.thumbnails[order].astype(np.float32), brightness[order]
    # Copies have the same objects. That tells apart frames of a still camera, in which only a tiny target moves.
    first_marks, second_marks = _box_marks(first)[order], _box_marks(second)
    sought = np.flatnonzero((second.positions == STILL) & (second.faults == 0)) if len(order) else order
    places = np.searchsorted(brightness, second.thumbnails[sought].mean(1))
    blocks = places // _NEIGHBOURS
    for block in np.unique(blocks):
        near = slice(max(0, block - 1) * _NEIGHBOURS, (block + 2) * _NEIGHBOURS)
        members = sought[blocks == block]
        for frames in np.array_split(members, len(members) // _NEIGHBOURS + 1):
            squares = _squared_distances(second.thumbnails[frames].astype(np.float32), thumbnails[near])
            close = squares <= 64 * _RE_ENCODED**2
            if groups is not None:
                close &= groups[frames, None] != groups[order[near]]
            for row in np.flatnonzero(close.any(1)):
                frame, columns = frames[row], np.flatnonzero(close[row])
                moved = np.abs(first_marks[near][columns] - second_marks[frame]) > 1
                ranks = np.sqrt(squares[row, columns] / 64) + moved
                one = order[near][columns[ranks.argmin()]]
                if (first.sizes[one] == second.sizes[frame]).all():
                    yield float(ranks.min()), int(one), int(frame)


def _squared_distances(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Exact for thumbnails, whose sums stay below the 2**24 up to which float32 holds every integer."""
    return (rows**2).sum(1, keepdims=True) + (columns**2).sum(1) - (2 * rows) @ columns.T


def _box_marks(records: Records) -> np.ndarray:
    return np.bincount(records.owners, records.boxes @ np.array([1.0, 2.0, 3.0, 5.0]), len(records))


def _same_pixels(one: np.ndarray, other: np.ndarray) -> bool:
    """Compression noise averages out over a few pixels. A target that has moved, however small, does not."""
    one, other = (
        cv2.blur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32), (4, 4)) for image in (one, other)
    )
    difference = np.abs(one - other)
    # Two frames of an empty sky differ by as much as there is to see in either, and give nothing away.
    detail = np.abs(one - cv2.blur(one, (33, 33))).mean()
    return bool(difference.mean() < detail / 2 and difference.max() <= min(12 * difference.mean() + 1, 12))


def check_apart(train: Records, scored: Records, name: str) -> None:
    if pairs := same_pictures(train, scored):
        one, other = pairs[0]
        raise UserError(
            f"The same picture is in the training data and in {name}: {train.paths[one]} and {scored.paths[other]} "
            f"({len(pairs)} such). Its score would flatter the detector. Remove it from one side."
        )


def shared_sequences(first: Records, second: Records) -> list[str]:
    one, other = first.sequences, second.sequences
    return [] if one is None or other is None else np.intersect1d(one, other).tolist()


def warn_of_shared_sequences(train: Records, scored: Records, name: str) -> None:
    if shared := shared_sequences(train, scored):
        log.warning("Training and %s share the sequences %s, so its scores may be too high.", name, some_of(shared))
