"""Detections as COCO results, plus the names of the file and of the class."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from uavlit.boxes import Detections, to_xywh
from uavlit.data.records import STILL, Records
from uavlit.io.files import replacing

Row = dict[str, Any]


def result_rows(
    found: Detections, frame: Mapping[str, Any], classes: Sequence[str], category_ids: Sequence[int]
) -> list[Row]:
    """`frame` has file_name, image_id and anything else that is known of the frame."""
    columns = zip(found.labels.tolist(), to_xywh(found.boxes).tolist(), found.scores.tolist(), strict=True)
    return [
        {**frame, "category_id": category_ids[label], "category": classes[label], "bbox": box, "score": score}
        for label, box, score in columns
    ]


def rows_for(records: Records, detections: Sequence[Detections]) -> Iterator[list[Row]]:
    for name, image_id, position, found in zip(records.names, records.ids, records.positions, detections, strict=True):
        frame = {"file_name": str(name), "image_id": int(image_id)} | (
            {} if position == STILL else {"frame": int(position)}
        )
        yield result_rows(found, frame, records.classes, records.category_ids)


def write_results(path: Path, frames: Iterable[list[Row]], is_live: bool = False) -> int:
    """Returns how many there were. A .jsonl file is flushed after every frame; a .json file appears when it is whole.

    What a live stream gave cannot be had again. So its .jsonl file is added to, and its .json file is also written
    if the search is interrupted.
    """
    if path.suffix.lower() == ".jsonl":
        return _write_lines(path, frames, append=is_live)
    count, interruption = 0, None
    with replacing(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.write("[")
        try:
            for rows in filter(None, frames):
                file.write(("," if count else "") + "\n" + json.dumps(rows)[1:-1])
                count += len(rows)
        except BaseException as error:
            if not is_live:
                raise
            interruption = error
        file.write("\n]\n")
    if interruption:
        raise interruption
    return count


def _write_lines(path: Path, frames: Iterable[list[Row]], append: bool) -> int:
    path.parent.mkdir(parents=True, exist_ok=True)
    count = 0
    with path.open("a+b" if append else "w+b") as file:
        if file.tell():
            file.seek(-1, os.SEEK_END)
            file.write(b"" if file.read() == b"\n" else b"\n")  # a power cut may have left half a line
        for rows in frames:
            file.write("".join(json.dumps(row) + "\n" for row in rows).encode())
            file.flush()
            count += len(rows)
    return count
