"""Keeping what is scored apart from what is trained on."""

import logging
from collections.abc import Iterator

import cv2
import numpy as np

from uavlit.data.frames import read_frame
from uavlit.data.groups import originals
from uavlit.data.records import STILL, Records
from uavlit.data.seen import Seen
from uavlit.errors import UserError, some_of

log = logging.getLogger(__name__)

_RE_ENCODED = 0.75  # root-mean-square difference, in grey levels, of the thumbnails of one picture saved twice
_NEIGHBOURS = 500  # a frame is compared with at least this many darker and as many brighter ones
_MOST_LOOK_ALIKES = 200  # pairs compared pixel by pixel; a still camera makes every frame one


def same_pictures(first: Records, second: Records, groups: np.ndarray | None = None) -> list[tuple[int, int]]:
    """Pairs of frames that are one file, copies, or one picture encoded twice.

    To search within a set, pass it twice with its groups: pairs within a group are skipped.
    """
    pairs = []
    if groups is None:
        holder = dict(zip(first.digests.tolist(), range(len(first)), strict=True))
        holder.pop(0, None)  # of files that cannot be read
        pairs = [(holder[digest], frame) for frame, digest in enumerate(second.digests.tolist()) if digest in holder]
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
    backgrounds = train.background_digests
    leaking = (backgrounds > 0) & (
        np.isin(backgrounds, scored.digests) | np.isin(backgrounds, scored.background_digests)
    )
    if leaking.any():
        raise UserError(
            f"{train.paths[leaking][0]} was rendered over a picture of {name}. Render over training frames."
        )
    if pairs := same_pictures(train, scored):
        one, other = pairs[0]
        raise UserError(
            f"The same picture is in the training data and in {name}: {train.paths[one]} and {scored.paths[other]} "
            f"({len(pairs)} such). Its score would flatter the detector. Remove it from one side."
        )


def check_not_seen(seen: Seen, scored: Records, name: str) -> None:
    if (was_seen := seen.among(scored)).any():
        raise UserError(
            f"The starting weights were trained on {was_seen.sum()} of the {len(scored)} frames of {name}, such as "
            f"{scored.paths[was_seen][0]}. Its score would flatter the detector. Score other frames, start from other "
            "weights, or pass --data.val none."
        )


def kinship(first: Records, second: Records) -> Iterator[str]:
    """What two sets share short of the same picture, in words that follow "the two share"."""
    one, other = first.sequences, second.sequences
    if one is not None and other is not None and (shared := np.intersect1d(one, other).tolist()):
        yield f"the sequences {some_of(shared, 10)}"
    if shared := sorted(set(originals(first).tolist()) & set(originals(second).tolist()) - {""}):
        yield f"augmented copies of {len(shared)} pictures, such as {shared[0]}"


def warn_of_kinship(train: Records, scored: Records, name: str) -> None:
    for shared in kinship(train, scored):
        log.warning("Training and %s share %s, so its scores may be too high.", name, shared)
