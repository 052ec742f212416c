"""Reads any detector's COCO results, and finds their frames and classes in a data set."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from uavlit.boxes import Detections, from_xywh, pairwise_iou
from uavlit.data.reading.values import WRONG_VALUE, whole_number
from uavlit.data.records import STILL, Records, class_positions
from uavlit.errors import UserError, some_of
from uavlit.inference.result_frames import FrameFinder
from uavlit.inference.results import Row
from uavlit.io.names import folded, stem_of
from uavlit.io.text import read_json, read_lines

log = logging.getLogger(__name__)

_EVIDENCE = 2000  # results, those with the highest scores, by which two readings are compared
_NO_FRAME = -1
Readings = dict[str, np.ndarray]  # each way to read some ids, in words, with the frame or class that it gives each row


def read_results(path: Path, records: Records) -> list[Detections]:
    """Any detector's results, for each frame. Names are trusted before ids, which differ from tool to tool."""
    rows = _rows_in(path)
    try:
        boxes = from_xywh(np.array([row["bbox"] for row in rows], np.float64).reshape(len(rows), 4))
        scores = np.array([row["score"] for row in rows], np.float64)
        frame_keys = [_frame_key(row) for row in rows]
        class_keys = [_class_key(row) for row in rows]
    except WRONG_VALUE:
        raise UserError(
            f"{path}: each result needs image_id or file_name, category_id, a bbox of four numbers and a score."
        ) from None
    if not (np.isfinite(boxes).all() and np.isfinite(scores).all() and (boxes[:, 2:] >= boxes[:, :2]).all()):
        raise UserError(f"{path}: a result has a negative size, or a value that is not a number.")
    surest = np.argsort(-scores, kind="stable")[:_EVIDENCE]

    readings = _frame_readings(path, records, rows, frame_keys)
    owners = _likeliest(path, "image_id", readings, lambda frames: _hits(records, boxes[surest], frames[surest]))
    readings = _class_readings(path, records, class_keys, _is_from_a_yolo_trainer(records, rows, owners))
    labels = _likeliest(
        path, "category_id", readings, lambda labels: _hits(records, boxes[surest], owners[surest], labels[surest])
    )
    if rows and labels.max() < 0:
        raise UserError(
            f"{path} has the classes {some_of(dict.fromkeys(class_keys))}, but the data has "
            f"{some_of(records.classes)}. Set class_map."
        )
    found = Detections(boxes, scores, labels)
    order = np.argsort(owners, kind="stable")
    order = order[(labels[order] >= 0) & (owners[order] != _NO_FRAME)]
    return [found[part] for part in np.split(order, np.searchsorted(owners[order], np.arange(1, len(records))))]


def _rows_in(path: Path) -> list[Row]:
    if not path.is_file():
        raise UserError(f"There is no predictions file at {path}.")
    if path.suffix.lower() == ".jsonl":
        try:
            return list(map(json.loads, read_lines(path)))
        except (ValueError, RecursionError):
            raise UserError(f"{path} must hold one JSON object on each line.") from None
    rows = read_json(path)
    if not isinstance(rows, list):
        raise UserError(f"{path} must hold a JSON list of COCO results.")
    return rows


def _frame_key(row: Row) -> str | int:
    """A name, or a number whose meaning is still open."""
    if row.get("file_name") is not None:
        return row["file_name"].strip()
    image_id = row["image_id"]
    if isinstance(image_id, str):
        return int(image_id) if image_id.isdecimal() else image_id
    return whole_number(image_id)


def _class_key(row: Row) -> str | int:
    return folded(str(row["category"]).strip()) if "category" in row else whole_number(row["category_id"])


def _frame_readings(path: Path, records: Records, rows: list[Row], keys: list[Any]) -> Readings:
    keys = _with_video_frames(records, rows, keys)
    names = dict.fromkeys(key for key in keys if isinstance(key, str))
    is_ours = all("category" in row for row in rows)
    finder = FrameFinder(records, path, has_folders=is_ours or any("/" in name or "\\" in name for name in names))
    by_name = finder.frames_of(names)
    numbers = {key for key in keys if isinstance(key, int)}
    meanings = _meanings_of_numbers(records)
    fitting = {words: frames for words, frames in meanings.items() if all(len(frames[n]) == 1 for n in numbers)}
    if not fitting:
        words, frames = max(meanings.items(), key=lambda pair: sum(bool(pair[1][number]) for number in numbers))
        number = min(number for number in numbers if len(frames[number]) != 1)
        raise UserError(
            f"{path} has results for image_id {number}, which as {words} is not one frame of this split. Its frames "
            f"are named like {records.names[0]}. Choose their split with --split, or add each result's file_name."
        )
    return {
        words: np.array(
            [frames[key][0] if isinstance(key, int) else by_name.get(key, _NO_FRAME) for key in keys], np.int64
        )
        for words, frames in fitting.items()
    }


def _with_video_frames(records: Records, rows: list[Row], keys: list[Any]) -> list[Any]:
    """`predict` gives a video's name and a frame's number. The key is None for a frame that `fps` passes over."""
    moving = records.positions != STILL
    if not moving.any():
        return keys
    videos: dict[str, dict[int, str]] = defaultdict(dict)
    for video, position, name in zip(
        records.paths[moving], records.positions[moving], records.names[moving], strict=True
    ):
        videos[Path(video).as_posix()][int(position)] = str(name)
    frames_of = {}
    for key in set(keys):
        if len(fitting := [video for video in videos if f"/{video}".endswith(f"/{key}")]) == 1:
            frames_of[key] = videos[fitting[0]]
    return [
        frames_of[key].get(row["frame"]) if key in frames_of and isinstance(row.get("frame"), int) else key
        for row, key in zip(rows, keys, strict=True)
    ]


def _meanings_of_numbers(records: Records) -> dict[str, dict[int, list[int]]]:
    """What a numeric image_id may be, each with the frames that every number would stand for."""
    stems = [int(stem) if (stem := stem_of(path)).isdecimal() else None for path in records.paths.tolist()]
    has_numeric_stems = any(stem is not None for stem in stems)
    numberings: dict[str, list[Any]] = {}
    if records.has_own_ids:
        numberings["an id in the labels"] = records.ids.tolist()
    if has_numeric_stems:  # YOLOv5 and Ultralytics write 42 for 0042.jpg
        numberings["a file's stem"] = stems
    if not numberings:
        numberings["a position from 0"] = records.ids.tolist()
        numberings["a position from 1"] = (records.ids + 1).tolist()
    meanings: dict[str, dict[int, list[int]]] = {words: defaultdict(list) for words in numberings}
    for words, numbers in numberings.items():
        for frame, number in enumerate(numbers):
            meanings[words][number].append(frame)
    return meanings


def _is_from_a_yolo_trainer(records: Records, rows: list[Row], owners: np.ndarray) -> bool:
    """Their `save_json` gives a file's stem as the image_id."""
    image_ids = {frame: row.get("image_id") for frame, row in zip(owners.tolist(), rows, strict=True)}
    stems = {frame: stem_of(str(records.paths[frame])) for frame in image_ids}
    return all(str(image_ids[frame]).lstrip("0") == stem.lstrip("0") for frame, stem in stems.items())


def _class_readings(path: Path, records: Records, keys: list[str | int], counts_classes: bool) -> Readings:
    """With `counts_classes` an id may also be a class's place: YOLOv5 counts them from 0, and Ultralytics from 1."""
    aliases = records.class_aliases | {folded(name): name for name in records.classes}
    ids = sorted(key for key in aliases if isinstance(key, int))
    meanings = {"an id in the labels": dict(zip(ids, ids, strict=True))}
    if counts_classes:
        meanings["one more than an id in the labels"] = {class_id + 1: class_id for class_id in ids}
        meanings["a position from 0"] = dict(enumerate(ids))
        meanings["a position from 1"] = dict(enumerate(ids, 1))
    numbers = {key for key in keys if isinstance(key, int)}
    readings = {}
    for words, id_of in meanings.items():
        if numbers <= id_of.keys():
            names = {key: aliases.get(id_of[key] if isinstance(key, int) else key, "") for key in set(keys)}
            label_of = dict(zip(names, class_positions(list(names.values()), records.classes).tolist(), strict=True))
            readings[words] = np.array([label_of[key] for key in keys], np.int64)
    if not readings:
        raise UserError(
            f"{path} has category_id {min(numbers - set(ids))}, but the data's ids are {ids}. "
            "Add each result's class name as 'category'."
        )
    return readings


def _likeliest(path: Path, field: str, readings: Readings, hits: Callable[[np.ndarray], int]) -> np.ndarray:
    """The only reading, or the one under which more than twice as many results lie on objects as under any other."""
    distinct: Readings = {}
    for words, reading in readings.items():
        if not any(np.array_equal(reading, other) for other in distinct.values()):
            distinct[words] = reading
    if len(distinct) == 1:
        return next(iter(distinct.values()))
    counts = {words: hits(reading) for words, reading in distinct.items()}
    best, second = sorted(counts, key=counts.__getitem__, reverse=True)[:2]
    if counts[best] <= 2 * counts[second]:
        name = "file_name" if field == "image_id" else "class name as 'category'"
        raise UserError(
            f"{path}: {field} may be {best} or {second}, and the boxes fit both alike. Add each result's {name}."
        )
    log.info(
        "%s: %s is read as %s, so that %d results lie on objects. As %s, %d would.",
        *(path, field, best, counts[best], second, counts[second]),
    )
    return distinct[best]


def share_of_objects_found(records: Records, detections: list[Detections]) -> float:
    """Of any class and at any score, in a sample of the frames."""
    frames = np.flatnonzero(records.has_objects)
    found = []
    for frame in frames[:: len(frames) // 200 + 1]:
        ious = pairwise_iou(records.boxes[records.span(frame)][:_EVIDENCE], detections[frame].boxes[:_EVIDENCE])
        found.append((ious >= 0.5).any(1))
    return float(np.concatenate(found).mean()) if found else 0.0


def _hits(records: Records, boxes: np.ndarray, frames: np.ndarray, labels: np.ndarray | None = None) -> int:
    """How many of these results lie on an object, and are of its class if `labels` are given."""
    count = 0
    for frame in set(frames.tolist()) - {_NO_FRAME}:
        own, span = frames == frame, records.span(frame)
        lies_on = pairwise_iou(boxes[own], records.boxes[span]) >= 0.5
        if labels is not None:
            lies_on &= labels[own, None] == records.labels[span]
        count += int(lies_on.any(1).sum())
    return count
