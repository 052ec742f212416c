"""What a format's reader collects, and the checks that turn it into Records."""

import os
from array import array
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from uavlit.boxes import clipped, sides
from uavlit.data.probe import FAULTS, probe, video_digests
from uavlit.data.records import BAD_LABELS, BAD_PIXELS, STILL, Problem, Records, offsets_of
from uavlit.errors import UserError

MAX_BOXES_PER_IMAGE = 20_000
MAX_LABEL_FILE_BYTES = 16 * 2**20


class Labels:
    """One split. Add a frame, then its boxes, then the next frame."""

    def __init__(self, root: Path, *, normalised: bool = False, drops_repeats: bool = False) -> None:
        self.root = root  # where a meta.csv would be
        self.normalised = normalised  # boxes are in fractions of the frame
        self.drops_repeats = drops_repeats
        self.classes: dict[int, str] = {}  # by the source's id
        self.unlabelled_classes: set[int] = set()  # ids of classes that show in the frames without having boxes
        self.problems: list[Problem] = []
        self.lists: list[Path] = []  # files that were read, and may lie outside the folders of images and labels
        self._frames: list[tuple[str, int, str, int, str]] = []
        self._declared_sizes = array("q")
        self._metadata: dict[str, dict[int, str]] = {}
        self._bad_frames: list[int] = []
        self._rows = array("d")  # frame, line, class id, ignored, left, top, right, bottom
        self._poses: dict[int, str] = {}

    def add_frame(
        self,
        path: str,
        name: str,
        label_file: str,
        *,
        image_id: int | None = None,
        size_wh: tuple[int, int] = (0, 0),
        position: int = STILL,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        frame = len(self._frames)
        self._frames.append((path, position, name, frame if image_id is None else image_id, label_file))
        self._declared_sizes.extend(size_wh)
        for key, value in (metadata or {}).items():
            self._metadata.setdefault(key, {})[frame] = value

    def add_box(
        self, box: Sequence[float], class_id: int, line: int = 0, ignored: bool = False, pose: str = ""
    ) -> None:
        if pose:
            self._poses[len(self._rows) // 8] = pose
        self._rows.extend((len(self._frames) - 1, line, class_id, ignored, *box))

    def add_boxes(self, frames: np.ndarray, lines: np.ndarray, class_ids: np.ndarray, boxes: np.ndarray) -> None:
        """Those of many frames, in the order of the frames."""
        self._rows.frombytes(np.column_stack([frames, lines, class_ids, np.zeros(len(frames)), boxes]).tobytes())

    def reject_frame(self, message: str, line: int | None = None) -> None:
        """The frame added last has a label that cannot be understood, so its objects would pass for background."""
        self.reject(len(self._frames) - 1, message, line)

    def class_ids_used(self) -> set[int]:
        return set(map(int, set(self._rows[2::8])))

    def folders(self) -> list[str]:
        """Those that hold the images and the label files."""
        return sorted({file.rpartition(os.sep)[0] for frame in self._frames for file in (frame[0], frame[4])})

    def reject(self, frame: int, message: str, line: int | None = None) -> None:
        self._bad_frames.append(frame)
        self.problems.append(Problem(self._frames[frame][4], line or None, message, BAD_LABELS))

    def records(self) -> Records:
        if not self._frames:
            raise UserError(f"{self.root}: a split has no images.")
        paths, positions, names, ids, _ = (np.array(column) for column in zip(*self._frames, strict=True))
        stills = positions == STILL
        seen = probe(paths[stills].tolist())
        probed = np.zeros(len(paths), seen.dtype)
        probed[stills] = seen
        probed["digest"][~stills] = video_digests(paths[~stills], positions[~stills])
        sizes = self._checked_sizes(probed)

        rows = np.frombuffer(self._rows).reshape(-1, 8)
        owners = rows[:, 0].astype(np.int64)
        if len(rows) and (counts := np.bincount(owners)).max() > MAX_BOXES_PER_IMAGE:
            raise UserError(f"{paths[counts.argmax()]} has more than {MAX_BOXES_PER_IMAGE:,} boxes, the limit.")
        unknown_size = sizes.min(1, keepdims=True) == 0  # the image is unreadable, which is reported already
        boxes, kept = self._checked_boxes(rows, np.where(unknown_size, 2**20, sizes)[owners])
        faults = np.where(probed["fault"] > 0, BAD_PIXELS, 0)
        faults[self._bad_frames] |= BAD_LABELS
        class_ids = sorted(self.classes)
        labelled = ~np.isin(class_ids, list(self.unlabelled_classes))
        return Records(
            paths=paths,
            positions=positions,
            names=names,
            ids=ids,
            sizes=sizes,
            faults=faults,
            times=probed["time"],
            thumbnails=probed["thumbnail"],
            digests=probed["digest"],
            offsets=offsets_of(np.bincount(owners[kept], minlength=len(paths))),
            boxes=boxes[kept],
            labels=np.searchsorted(class_ids, rows[kept, 2]),
            ignored=rows[kept, 3] > 0,
            poses=_column(self._poses, len(rows))[kept],
            classes=tuple(self.classes[class_id] for class_id in class_ids),
            category_ids=tuple(class_ids),
            metadata={key: _column(values, len(paths)) for key, values in self._metadata.items()},
            problems=tuple(self.problems),
            labelled=None if labelled.all() else np.tile(labelled, (len(paths), 1)),
        )

    def _checked_sizes(self, probed: np.ndarray) -> np.ndarray:
        for frame in np.flatnonzero(probed["fault"]).tolist():
            self.problems.append(Problem(self._frames[frame][0], None, FAULTS[probed["fault"][frame]], BAD_PIXELS))
        declared, actual = np.frombuffer(self._declared_sizes, np.int64).reshape(-1, 2), probed["size"]
        for frame in np.flatnonzero(declared.all(1) & actual.all(1) & (declared != actual).any(1)).tolist():
            found, stated = ("{}x{}".format(*size[frame]) for size in (actual, declared))
            message = f"{self._frames[frame][2]} is {found} when upright, but its labels are for {stated}"
            self.reject(frame, message, None)
        return np.where(actual > 0, actual, declared)

    def _checked_boxes(self, rows: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Boxes in pixels, clipped to their frames, and which of them to keep."""
        written = rows[:, 4:] * np.tile(sizes, 2) if self.normalised else rows[:, 4:]
        boxes = clipped(written, sizes)
        with np.errstate(invalid="ignore"):
            shorter = np.minimum(*sides(written).T)
            malformed = ~np.isfinite(written).all(1) | (shorter < 0)
            empty = (shorter == 0) & ~malformed
            outside = (np.minimum(*sides(boxes).T) <= 0) & ~malformed & ~empty
        unnamed = ~np.isin(rows[:, 2], list(self.classes))
        hint = " (values must be fractions of the image size)" if self.normalised else ""
        for wrong, message in [
            (malformed, "has a negative size, or a value that is not a number"),
            (outside, f"lies wholly outside the image{hint}"),
            (unnamed, f"has a class id that is not one of the named ones, {sorted(self.classes)}"),
        ]:
            for frame, line in rows[wrong, :2].astype(int).tolist():
                self.reject(frame, f"a box of {self._frames[frame][2]} {message}", line)
        repeated = _repeats(rows) if self.drops_repeats else np.zeros(len(rows), bool)
        kept = ~(malformed | empty | outside | unnamed | repeated)
        for noted, message in [
            (repeated, "repeats an earlier row and is left out"),
            (empty, "has no area and is left out"),
            (kept & (np.abs(boxes - written) > 1).any(1), "overshoots the image and is clipped"),
        ]:
            for frame, line in rows[noted, :2].astype(int).tolist():
                _, _, name, _, label_file = self._frames[frame]
                self.problems.append(Problem(label_file, line or None, f"a box of {name} {message}"))
        return boxes, kept


Splits = Mapping[str, partial[Labels]]  # a reader's arguments name its split in the cache


def _repeats(rows: np.ndarray) -> np.ndarray:
    """Sorting by frame and a mix of the values brings equal rows next to each other."""
    mix = np.nan_to_num(rows[:, 4:] @ np.sqrt([2.0, 3.0, 5.0, 7.0]) + rows[:, 2])
    order = np.argsort(rows[:, 0] + (np.sin(mix) + 1) / 4, kind="stable")
    close = np.flatnonzero(mix[order[1:]] == mix[order[:-1]])
    earlier, later = order[close], order[close + 1]
    repeated = np.zeros(len(rows), bool)
    repeated[later] = (np.delete(rows[earlier], 1, 1) == np.delete(rows[later], 1, 1)).all(1)
    return repeated


def _column(values: Mapping[int, str], length: int) -> np.ndarray:
    given = np.array(list(values.values()), str)
    column = np.full(length, "", given.dtype)
    column[list(values)] = given
    return column


def numbers_in(row: str) -> list[float]:
    """The fields of a label row. Commas separate them, unless spaces or semicolons already do."""
    try:
        return list(map(float, row.split()))
    except ValueError:
        fields = [field.strip(',"') for field in row.replace(";", " ").split()]
    if len(fields) < 5:
        fields = row.replace(",", " ").replace(";", " ").replace('"', " ").split()
    return [float(field.replace(",", ".")) for field in fields if field]
