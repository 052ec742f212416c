"""From what a reader collected to Records, with the checks that hold for every format."""

from collections.abc import Mapping

import numpy as np

from uavlit.boxes import clipped, sides
from uavlit.data.probe import FAULTS, probe, video_digests
from uavlit.data.reading.labels import CLASS_ID, CORNERS, FRAME, IGNORED, LINE, Labels
from uavlit.data.records import BAD_LABELS, BAD_PIXELS, STILL, Problem, Records, offsets_of
from uavlit.errors import UserError

MAX_BOXES_PER_IMAGE = 20_000
_ANY_SIZE = 2**20  # stands in for that of an unreadable image, which is reported already


def checked_records(labels: Labels) -> Records:
    if labels.failure:
        raise labels.failure
    if labels.postponed:
        labels.postponed()
    paths, positions, names, ids, _ = zip(*labels.frames, strict=True)
    has_own_ids = None not in ids
    probed = _probed(np.array(paths), np.array(positions))
    sizes = _checked_sizes(labels, probed)

    rows = labels.rows
    order = np.argsort(rows[:, FRAME], kind="stable")
    rows, poses = rows[order], _column(labels.poses, len(rows))[order]
    owners = rows[:, FRAME].astype(np.int64)
    _check_as_a_whole(labels, rows, owners)
    _check_repeated_frames(labels, rows, owners)
    boxes, kept = _checked_boxes(labels, rows, np.where(sizes.all(1, keepdims=True), sizes, _ANY_SIZE)[owners])

    faults = np.where(probed["fault"] > 0, BAD_PIXELS, 0)
    faults[labels.rejected] |= BAD_LABELS
    class_ids = sorted(labels.classes)
    labelled = ~np.isin(class_ids, list(labels.unlabelled_classes))
    return Records(
        paths=np.array(paths),
        positions=np.array(positions),
        names=np.array(names),
        ids=np.array(ids) if has_own_ids else np.arange(len(paths)),
        sizes=sizes,
        faults=faults,
        times=probed["time"],
        thumbnails=probed["thumbnail"],
        digests=probed["digest"],
        offsets=offsets_of(np.bincount(owners[kept], minlength=len(paths))),
        boxes=boxes[kept],
        labels=np.searchsorted(class_ids, rows[kept, CLASS_ID]),
        ignored=rows[kept, IGNORED] > 0,
        poses=poses[kept],
        classes=tuple(labels.classes[class_id] for class_id in class_ids),
        category_ids=tuple(class_ids),
        metadata={key: _column(values, len(paths)) for key, values in labels.metadata.items()},
        problems=tuple(labels.problems),
        labelled=None if labelled.all() else np.tile(labelled, (len(paths), 1)),
        has_own_ids=has_own_ids,
    )


def _probed(paths: np.ndarray, positions: np.ndarray) -> np.ndarray:
    stills = positions == STILL
    seen = probe(paths[stills].tolist())
    probed = np.zeros(len(paths), seen.dtype)
    probed[stills] = seen
    probed["digest"][~stills] = video_digests(paths[~stills], positions[~stills])
    return probed


def _checked_sizes(labels: Labels, probed: np.ndarray) -> np.ndarray:
    for frame in np.flatnonzero(probed["fault"]).tolist():
        labels.problems.append(Problem(labels.frames[frame].path, None, FAULTS[probed["fault"][frame]], BAD_PIXELS))
    stated, actual = np.array(labels.stated_sizes).reshape(-1, 2), probed["size"]
    for frame in np.flatnonzero(stated.all(1) & actual.all(1) & (stated != actual).any(1)).tolist():
        found, expected = "{}x{}".format(*actual[frame]), "{}x{}".format(*stated[frame])
        labels.reject(frame, f"{labels.frames[frame].name} is {found} when upright, but its labels are for {expected}")
    return np.where(actual > 0, actual, stated)


def _check_as_a_whole(labels: Labels, rows: np.ndarray, owners: np.ndarray) -> None:
    """For faults that make every box wrong, though few would show it."""
    if not len(rows):
        return
    counts, example = np.bincount(owners), labels.frames[owners[0]].label_file
    if counts.max() > MAX_BOXES_PER_IMAGE:
        crowded = labels.frames[counts.argmax()].path
        raise UserError(f"{crowded} has more than {MAX_BOXES_PER_IMAGE:,} boxes, the limit.")
    if not labels.normalised and 0 < rows[:, CORNERS].max() <= 1.5:
        raise UserError(f"{example}: the boxes seem to be in fractions of the image. This format needs pixels.")
    used, named = labels.class_ids_used(), set(labels.classes)
    if not used <= named and any({class_id + step for class_id in used} <= named for step in (-1, 1)):
        raise UserError(
            f"The class ids in {example} and its like run from {min(used)} to {max(used)}, but the names are for "
            f"{min(named)} to {max(named)}, so every class may be off by one. Correct the ids or the names."
        )


def _check_repeated_frames(labels: Labels, rows: np.ndarray, owners: np.ndarray) -> None:
    """Of an image that is labelled twice, each copy would teach the other's objects as background."""
    first_of: dict[tuple[str, int], int] = {}
    offsets = offsets_of(np.bincount(owners, minlength=len(labels.frames)))

    def boxes_of(frame: int) -> list[list[float]]:
        return sorted(rows[offsets[frame] : offsets[frame + 1], CLASS_ID:].tolist())

    for number, frame in enumerate(labels.frames):
        first = first_of.setdefault((frame.path, frame.position), number)
        if first == number:
            continue
        if boxes_of(first) == boxes_of(number):
            labels.problems.append(Problem(frame.label_file or frame.path, None, f"{frame.name} comes twice"))
        else:
            for copy in (first, number):
                labels.reject(copy, f"{frame.name} is labelled twice, with different boxes. Keep one of them")


def _checked_boxes(labels: Labels, rows: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Boxes in pixels, clipped to their frames, and which of them to keep."""
    with np.errstate(invalid="ignore", over="ignore"):
        written = rows[:, CORNERS] * np.tile(sizes, 2) if labels.normalised else rows[:, CORNERS]
        boxes = clipped(written, sizes)
        shorter = np.minimum(*sides(written).T)
        malformed = ~np.isfinite(written).all(1) | (shorter < 0)
        empty = (shorter == 0) & ~malformed
        outside = (np.minimum(*sides(boxes).T) <= 0) & ~malformed & ~empty
        overshoots = (np.abs(boxes - written) > 1).any(1)
        repeated = _repeats(rows) if labels.drops_repeats else np.zeros(len(rows), bool)
    unnamed = ~np.isin(rows[:, CLASS_ID], list(labels.classes))
    kept = ~(malformed | empty | outside | unnamed | repeated)

    hint = " (values must be fractions of the image size)" if labels.normalised else ""
    for wrong, message in [
        (malformed, "has a negative size, or a value that is not a number"),
        (outside, f"lies wholly outside the image{hint}"),
        (unnamed, f"has a class id that is not one of the named ones, {sorted(labels.classes)}"),
    ]:
        for frame, line in rows[wrong][:, [FRAME, LINE]].astype(int).tolist():
            labels.reject(frame, f"a box of {labels.frames[frame].name} {message}", line)
    for noted, message in [
        (repeated, "repeats an earlier row and is left out"),
        (empty, "has no area and is left out"),
        (kept & overshoots, "overshoots the image and is clipped"),
    ]:
        for frame, line in rows[noted][:, [FRAME, LINE]].astype(int).tolist():
            path, _, name, _, label_file = labels.frames[frame]
            labels.problems.append(Problem(label_file or path, line or None, f"a box of {name} {message}"))
    return boxes, kept


def _repeats(rows: np.ndarray) -> np.ndarray:
    """(m,) whether a row has the frame, class and box of an earlier one."""
    # Comparing millions of whole rows takes seconds. Equal rows have equal sums, and few others do.
    sums = 8 * rows[:, FRAME] + rows[:, CORNERS].sum(1)
    _, group, counts = np.unique(sums, return_inverse=True, return_counts=True)
    repeated = counts[group] > 1
    suspects = np.flatnonzero(repeated)
    _, firsts = np.unique(np.delete(rows[suspects], LINE, axis=1), axis=0, return_index=True)
    repeated[suspects[firsts]] = False
    return repeated


def _column(values: Mapping[int, str], length: int) -> np.ndarray:
    given = np.array(list(values.values()), str)
    column = np.full(length, "", given.dtype)
    column[list(values)] = given
    return column
