"""MOT: a folder per sequence, with its frames or its video, and a gt.txt that has a row for each box."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from uavlit.data.formats import layout
from uavlit.data.reading.clips import Clip, expected_still, numbered
from uavlit.data.reading.files import Files
from uavlit.data.reading.labels import Labels
from uavlit.data.reading.values import WRONG_VALUE, Box, numbers_in, whole_number
from uavlit.data.records import Problem
from uavlit.errors import UserError, some_of
from uavlit.io.names import name_of, relative_name
from uavlit.io.text import read_lines, read_text
from uavlit.io.video import VIDEO_SUFFIXES

# MOTChallenge's, from 1. They hold unless a labels.txt gives others.
_CLASSES = (
    *("pedestrian", "person on vehicle", "car", "bicycle", "motorbike", "non motorized vehicle", "static person"),
    *("distractor", "occluder", "occluder on the ground", "occluder full", "reflection", "crowd"),
)
_NO_CLASS = "object"


class _Row(NamedTuple):
    box: Box
    name: str
    line: int
    ignored: bool


class Mot:
    def __init__(self, fps: float | None = None) -> None:
        self._fps = fps

    def read(self, files: Files) -> dict[str, Labels]:
        if files.path.is_file():
            candidates, files = [str(files.path)], files.at(_sequence_folder(files.path))
        else:
            candidates = files.below(files.root, ".txt")
        found = [file for file in candidates if name_of(file).lower() == "gt.txt"]
        splits = {}
        for split, label_files in layout.by_split_folder(files, found).items():
            splits[split] = labels = Labels(files.root)
            with labels.reading():
                for file in label_files:
                    self._add_sequence(labels, files, Path(file))
        return splits

    def _add_sequence(self, labels: Labels, files: Files, file: Path) -> None:
        folder = _sequence_folder(file)
        listing = files.child(file.parent, "labels.txt") or files.child(folder, "labels.txt")
        names = read_lines(listing) if listing else []
        for name in names:
            if name not in labels.classes.values():
                labels.classes[len(labels.classes) + 1] = name
        rows = _rows(file, names)
        if not rows:
            labels.notes.append(Problem(str(file), None, "this file is empty, so all its frames count as background"))
        clip, numbers, shift = _clip(labels, files, file, rows)
        metadata = {"sequence": relative_name(str(folder), labels.root) or folder.name}
        for number in clip.add_frames(labels, numbers, str(file), self._fps, metadata):
            for row in rows.get(number + shift, ()):
                labels.add_box(row.box, row.name, row.line, row.ignored)


def _sequence_folder(file: Path) -> Path:
    return file.parents[1] if file.parent.name.lower() == "gt" else file.parent


def _rows(file: Path, names: list[str]) -> dict[int, list[_Row]]:
    """By frame."""
    rows = defaultdict(list)
    for line, text in enumerate(read_text(file).splitlines(), 1):
        try:
            if values := numbers_in(text):
                frame, _, left, top, width, height, *rest = values
                ignored = rest[:1] == [0]
                # Rows of ten values end with a place in the world, and have no class.
                class_id = whole_number(rest[1]) if len(rest) in (2, 3) or (names and len(rest) > 1) else -1
                box = (left, top, left + width, top + height)
                rows[whole_number(frame)].append(_Row(box, _class_name(class_id, names, ignored), line, ignored))
        except LookupError:
            raise UserError(
                f"{file}, line {line}: its class has no name. List all in a labels.txt beside it."
            ) from None
        except WRONG_VALUE:
            raise UserError(
                f"{file}, line {line}: '{text[:80]}' is not 'frame,id,left,top,width,height,...'."
            ) from None
    return dict(rows)


def _class_name(class_id: int, names: list[str], ignored: bool) -> str:
    if class_id == -1 and len(names) < 2:
        return names[0] if names else _NO_CLASS
    if not names and ignored and class_id != 1:  # MOTChallenge's distractors, on which no detection counts
        return "ignored"
    return dict(enumerate(names or _CLASSES, 1))[class_id]


def _clip(labels: Labels, files: Files, file: Path, rows: dict[int, list[_Row]]) -> tuple[Clip, list[int], int]:
    """The footage, the numbers of its frames, and what to add to them to get those of gt.txt."""
    folder = _sequence_folder(file)
    info_file = files.child(folder, "seqinfo.ini")
    info = dict(re.findall(r"(?m)^(\w+)\s*=\s*(\S+)", read_text(info_file).lower())) if info_file else {}
    length = int(info["seqlength"]) if re.fullmatch(r"\d{1,9}", info.get("seqlength", "")) else None
    first, last = 0 if 0 in rows else 1, max(rows, default=0)
    if min(rows, default=0) < 0:
        raise UserError(f"{file} has the frame number {min(rows)}. Frames count from 1.")

    images = files.images(
        files.child(folder, name_of(info.get("imdir", "")) or "img1", "img1", "img", "images") or folder
    )
    if not images:
        clip = Clip.of_video(_video(files, file))
        if last - first >= clip.video_frames:
            raise UserError(f"{file} labels frame {last}, but {clip.video} has {clip.video_frames} frames.")
        return clip, list(range(min(clip.video_frames, length or clip.video_frames))), first

    stills = numbered(images)
    if not stills:
        stills = dict(enumerate(images, 1))
        if len(images) != (length or last + 1 - first):
            message = f"its frames are taken to be the {len(images)} images in the order of their names"
            labels.notes.append(Problem(str(file), None, message))
    shift = first - min(min(stills), 1)
    for number in sorted(frame - shift for frame in rows if frame - shift not in stills):
        if not min(stills) < number < max(stills):  # the rest may then be off by one
            missing = name_of(expected_still(stills, number)) if numbered(images) else "an image"
            raise UserError(
                f"{file} labels frame {number + shift}, for which {missing} is missing. The images run from "
                f"{stills[min(stills)]} to {name_of(stills[max(stills)])}."
            )
        stills[number] = expected_still(stills, number)
    numbers = [number for number in sorted(stills) if length is None or number + shift < max(first + length, last + 1)]
    rate = re.fullmatch(r"[1-9]\d*\.?\d*", info.get("framerate", ""))
    return (Clip(stills, fps=float(rate[0])) if rate else Clip(stills)), numbers, shift


def _video(files: Files, file: Path) -> str:
    folder = _sequence_folder(file)
    videos = files.below(folder, *VIDEO_SUFFIXES)
    if not videos:  # named after the folder, and beside it
        videos = [video for video in files.inside(folder.parent, *VIDEO_SUFFIXES) if Path(video).stem == folder.name]
    if len(videos) > 1:
        raise UserError(f"{file} may label {some_of(videos, 3, ' or ')}. Keep one video in {folder}.")
    if not videos:
        raise UserError(f"{file} has no frames. Put them in {folder / 'img1'}, or their video in {folder}.")
    return videos[0]
