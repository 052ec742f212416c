"""Anti-UAV: a folder per sequence, with a video or its frames, and one box or none per frame."""

from functools import partial
from pathlib import Path

import numpy as np

from uavlit.config.schema import SourceConfig
from uavlit.data.formats import layout
from uavlit.data.formats.labels import Labels, Splits
from uavlit.errors import UserError
from uavlit.io.listing import list_images
from uavlit.io.text import read_json
from uavlit.io.video import VIDEO_SUFFIXES, Video

_CAMERAS = {"IR_label.json": "IR", "RGB_label.json": "RGB", "infrared.json": "infrared", "visible.json": "visible"}
_FRAMES_PER_SECOND = 25  # of the published videos; loose frames do not say


def find(path: Path, source: SourceConfig) -> Splits:
    if path.name in _CAMERAS:
        return {layout.UNSPLIT: partial(_read, path.parent, [path], source.fps)}
    if files := _label_files(path):
        return {layout.UNSPLIT: partial(_read, path, files, source.fps)}
    folders = [folder for folder in layout.subfolders(path) if layout.split_in(folder.name)]
    named = layout.by_split(folders, [folder.name for folder in folders])
    return {
        split: partial(_read, path, files, source.fps)
        for split, folder in named.items()
        if (files := _label_files(folder))
    }


def _label_files(folder: Path) -> list[Path]:
    """Those of one sequence, or of a folder of sequences."""
    return sorted(file for name in _CAMERAS for pattern in (name, f"*/{name}") for file in folder.glob(pattern))


def _read(root: Path, files: list[Path], fps: float | None) -> Labels:
    labels = Labels(root)
    labels.classes = {0: "drone"}
    for file in files:
        _add_sequence(labels, file, fps)
    return labels


def _add_sequence(labels: Labels, file: Path, fps: float | None) -> None:
    content, camera = read_json(file), _CAMERAS[file.name]
    try:
        targets = [
            [float(value) for value in box] if present else []
            for present, box in zip(content["exist"], content["gt_rect"], strict=True)
        ]
    except (KeyError, TypeError, ValueError):
        raise UserError(f"{file} needs two lists of the same length, 'exist' and 'gt_rect'.") from None
    metadata = {"sequence": layout.relative_name(str(file.parent), labels.root) or file.parent.name, "camera": camera}
    video_file = layout.child(file.parent, *(camera + suffix for suffix in VIDEO_SUFFIXES))
    video = Video(str(video_file), threads=False) if video_file else None
    stills = [] if video else list_images(layout.child(file.parent, camera) or file.parent)
    count = video.frame_count if video else len(stills)
    if count not in (0, len(targets)):
        raise UserError(f"{file} labels {len(targets)} frames, but there are {count} beside it.")
    stride = max(1.0, (video.fps if video else _FRAMES_PER_SECOND) / fps) if fps else 1.0
    for number in np.arange(0, len(targets), stride).astype(int).tolist():
        if video:
            name = f"{layout.relative_name(str(video_file), labels.root)}#{number}"
            labels.add_frame(
                str(video_file), name, str(file), size_wh=video.size_wh, position=number, metadata=metadata
            )
        else:
            image = stills[number] if stills else str(file.parent / f"{number + 1:06}.jpg")
            labels.add_frame(image, layout.relative_name(image, labels.root), str(file), metadata=metadata)
        if len(targets[number]) == 4 and any(targets[number]):
            left, top, width, height = targets[number]
            labels.add_box((left, top, left + width, top + height), 0)
