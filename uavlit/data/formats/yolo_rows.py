"""The rows of YOLO's label files: a class, and then a box or a polygon, in fractions of the image."""

from itertools import chain
from typing import NamedTuple

import numpy as np

from uavlit.boxes import from_cxcywh
from uavlit.data.reading.kinds import MAX_LABEL_FILE_BYTES
from uavlit.data.reading.labels import Labels
from uavlit.data.reading.values import around, hull, numbers_in
from uavlit.data.records import Problem, offsets_of
from uavlit.errors import UserError
from uavlit.io.text import read_text

_FILES_AT_ONCE = 500


class _Row(NamedTuple):
    frame: int
    line: int
    values: list[float]  # after the class
    class_id: float


def add_boxes(labels: Labels, has_keypoints: bool) -> None:
    """Those of all frames."""
    long_rows: list[_Row] = []
    for start in range(0, len(labels.frames), _FILES_AT_ONCE):
        frames = range(start, min(start + _FILES_AT_ONCE, len(labels.frames)))
        texts = [_text_rows(labels, frame) for frame in frames]
        counts = [len(text) for text in texts]
        rows = list(chain.from_iterable(texts))
        owners = np.repeat(np.arange(len(texts)), counts)
        lines = np.arange(len(rows)) - offsets_of(counts)[owners] + 1
        if (table := _plain_table(rows)) is not None:
            labels.add_boxes(start + owners, lines, table[:, 0], from_cxcywh(table[:, 1:5]))
        else:
            places = zip((start + owners).tolist(), lines.tolist(), rows, strict=True)
            parsed = [row for frame, line, text in places if (row := _parsed(labels, frame, line, text))]
            _add(labels, [row for row in parsed if len(row.values) <= 5], are_boxes=True)
            long_rows += [row for row in parsed if len(row.values) > 5]
    if long_rows:
        _add_long_rows(labels, long_rows, has_keypoints)


def _text_rows(labels: Labels, frame: int) -> list[str]:
    file = labels.frames[frame].label_file
    try:
        return read_text(file, MAX_LABEL_FILE_BYTES).rstrip().splitlines() if file else []
    except (UserError, OSError) as error:
        labels.reject(frame, str(error.strerror if isinstance(error, OSError) else error))
        return []


def _plain_table(rows: list[str]) -> np.ndarray | None:
    """Nearly all files have five numbers on every row, and then numpy parses them several times faster."""
    try:
        table = np.loadtxt(rows, ndmin=2, comments=None) if rows else None
    except ValueError:
        return None
    return table if table is not None and table.shape == (len(rows), 5) and _is_class_id(table[:, 0]).all() else None


def _is_class_id(values: np.ndarray) -> np.ndarray:
    return (np.floor(values) == values) & (values >= 0) & (values < 2**31)


def _parsed(labels: Labels, frame: int, line: int, text: str) -> _Row | None:
    try:
        if not (numbers := numbers_in(text)):
            return None
    except ValueError:
        numbers = []
    if len(numbers) >= 5 and numbers[0].is_integer() and 0 <= numbers[0] < 2**31:
        is_id_or_confidence = numbers[-1].is_integer() or 0 <= numbers[-1] <= 1
        if len(numbers) != 6 or is_id_or_confidence:
            return _Row(frame, line, numbers[1:], numbers[0])
    labels.reject(frame, f"'{text.strip()[:80]}' is neither 'class x y width height' nor a class and a polygon", line)
    return None


def _add_long_rows(labels: Labels, rows: list[_Row], has_keypoints: bool) -> None:
    """One such row may be a polygon, or a box with more after it. All the split's rows together tell which."""
    if not has_keypoints and _look_like_keypoints(rows):
        has_keypoints, file = True, labels.frames[rows[0].frame].label_file
        message = "its rows and their like are read as a box and keypoints. State their kpt_shape in a data.yaml"
        labels.problems.append(Problem(str(file), None, message))
    if has_keypoints:
        _add(labels, rows, are_boxes=True)
        return
    # Ultralytics writes a confidence and then a track id, if it has them. A polygon's values come in pairs.
    lasts = [row.values[-1] for row in rows]
    ends_with_id = all(last.is_integer() for last in lasts) and (max(lasts) > 1 or len(rows) > 2)
    trimmed = []
    for row in rows:
        extras = len(row.values) % 2 or (2 if ends_with_id else 0)
        trimmed.append(row._replace(values=row.values[: len(row.values) - extras]))
    _add(labels, [row for row in trimmed if len(row.values) == 4], are_boxes=True)
    _add(labels, [row for row in trimmed if len(row.values) > 4], are_boxes=False)


def _look_like_keypoints(rows: list[_Row]) -> bool:
    """Whether the rows have one length, and nearly all have points that lie in the box of their first four values."""
    if len({len(row.values) for row in rows}) > 1:
        return False
    table = np.array([row.values for row in rows])
    centres, sizes, rest = table[:, None, :2], table[:, None, 2:4], table[:, 4:]

    def are_inside(points: np.ndarray) -> np.ndarray:
        return (np.abs(points - centres) <= 0.75 * sizes).all(2)

    with np.errstate(invalid="ignore"):
        if rest.shape[1] % 3 == 0 and np.isin(rest[:, 2::3], (0, 1, 2)).all():  # each with its visibility
            return True
        if rest.shape[1] % 2:
            return False
        points = rest.reshape(len(rows), -1, 2)
        are_hidden = (points == 0).all(2)
        # In a small polygon, what would be the box's size is a point near all the others.
        fit = (are_inside(points) | are_hidden).all(1) & ~are_inside(sizes)[:, 0]
    return bool(fit.mean() >= 0.8)


def _add(labels: Labels, rows: list[_Row], are_boxes: bool) -> None:
    kept = []
    for frame, line, values, class_id in rows:
        if are_boxes:
            kept.append((frame, line, class_id, *around(values[0], values[1], values[2] / 2, values[3] / 2)))
        elif all(-0.5 <= value <= 1.5 for value in values):
            kept.append((frame, line, class_id, *hull(list(zip(values[::2], values[1::2], strict=True)))))
        else:
            labels.reject(frame, "this is no polygon in fractions of the image. For keypoints, state a kpt_shape", line)
    table = np.array(kept).reshape(-1, 7)
    labels.add_boxes(table[:, 0], table[:, 1], table[:, 2], table[:, 3:])
