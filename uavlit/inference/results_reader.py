"""Reads any detector's COCO results, and finds their frames and classes in a data set."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from uavlit.boxes import Detections, from_xywh
from uavlit.data.records import Records, class_positions
from uavlit.errors import UserError, some_of
from uavlit.inference.results import Row
from uavlit.io.text import read_json, read_text


def read_results(path: Path, records: Records) -> list[Detections]:
    """Any detector's results, for each frame. Names are trusted before ids, which differ from tool to tool."""
    aliases = records.class_aliases | {name.casefold(): name for name in records.classes}
    rows = _rows_in(path)
    frames, labels = _FrameFinder(records, path), {}
    try:
        owners = np.array([frames.find(row.get("file_name"), row.get("image_id")) for row in rows], np.int64)
        keys = [str(row["category"]).casefold() if "category" in row else int(row["category_id"]) for row in rows]
        boxes = from_xywh(np.array([row["bbox"] for row in rows], np.float64).reshape(len(rows), 4))
        scores = np.array([row["score"] for row in rows], np.float64)
    except (KeyError, TypeError, ValueError, AttributeError):
        raise UserError(
            f"{path}: each result needs image_id or file_name, category_id, a bbox of four numbers and a score."
        ) from None
    if not (np.isfinite(boxes).all() and np.isfinite(scores).all() and (boxes[:, 2:] >= boxes[:, :2]).all()):
        raise UserError(f"{path}: a result has a negative size, or a value that is not a number.")
    for key in set(keys):
        if isinstance(key, int) and key not in aliases:
            ids = sorted(known for known in aliases if isinstance(known, int))
            raise UserError(
                f"{path} has category_id {key}, but the data's ids are {ids}. "
                "Add each result's class name as 'category'."
            )
        labels[key] = class_positions([aliases.get(key, "")], records.classes)[0]
    if rows and max(labels.values()) < 0:
        raise UserError(
            f"{path} has the classes {some_of(labels)}, but the data has {some_of(records.classes)}. Set class_map."
        )
    found = Detections(boxes, scores, np.array([labels[key] for key in keys], np.int64))
    order = np.argsort(owners, kind="stable")
    order = order[found.labels[order] >= 0]
    return [found[part] for part in np.split(order, np.searchsorted(owners[order], np.arange(1, len(records))))]


def _rows_in(path: Path) -> list[Row]:
    if not path.is_file():
        raise UserError(f"There is no predictions file at {path}.")
    if path.suffix.lower() == ".jsonl":
        try:
            return [json.loads(line) for line in read_text(path).splitlines() if line.strip()]
        except (json.JSONDecodeError, RecursionError):
            raise UserError(f"{path} must hold one JSON object on each line.") from None
    rows = read_json(path)
    if not isinstance(rows, list):
        raise UserError(f"{path} must hold a JSON list of COCO results.")
    return rows


class _FrameFinder:
    """By any tail of the frame's path that is unique, by its stem, or by its id."""

    def __init__(self, records: Records, origin: Path) -> None:
        self.origin, self.records = origin, records
        claims = defaultdict(set)
        for frame, (path, name) in enumerate(zip(records.paths.tolist(), records.names.tolist(), strict=True)):
            parts = Path(path).parts
            for key in (name, Path(path).stem, *("/".join(parts[-depth:]) for depth in range(1, 5))):
                claims[key].add(frame)
        self.by_name = {key: min(frames) for key, frames in claims.items() if len(frames) == 1}
        counts = Counter(records.ids.tolist())
        self.by_id = {image_id: frame for frame, image_id in enumerate(records.ids.tolist()) if counts[image_id] == 1}

    def find(self, file_name: Any, image_id: Any) -> int:
        name = image_id if file_name is None and isinstance(image_id, str) and not image_id.isdecimal() else file_name
        if name is None:
            frame = self.by_id.get(int(image_id))
        else:
            tail = name.replace("\\", "/")
            while tail and tail not in self.by_name:
                tail = tail.partition("/")[2]
            frame = self.by_name.get(tail)
        if frame is None:
            raise UserError(
                f"{self.origin} has results for {name or f'image_id {image_id}'}, which is not one frame "
                f"of this split. Its frames are named like {self.records.names[0]}."
            )
        return frame
