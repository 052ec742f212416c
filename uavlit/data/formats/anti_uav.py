"""Anti-UAV: a folder per sequence, with a video or its frames, and one box or none per frame."""

from functools import partial
from pathlib import Path

from uavlit.data.formats import layout
from uavlit.data.reading.clips import Clip
from uavlit.data.reading.files import Files
from uavlit.data.reading.labels import Labels
from uavlit.errors import UserError
from uavlit.io.names import name_of, relative_name
from uavlit.io.text import read_json
from uavlit.io.video import VIDEO_SUFFIXES, is_video

_CAMERAS = {"IR_label.json": "IR", "RGB_label.json": "RGB", "infrared.json": "infrared", "visible.json": "visible"}


class AntiUav:
    def __init__(self, fps: float | None = None) -> None:
        self._fps = fps

    def read(self, files: Files) -> dict[str, Labels]:
        candidates = [str(files.path)] if files.path.is_file() else files.below(files.root, ".json")
        found = sorted((file for file in candidates if name_of(file) in _CAMERAS), key=Path)
        splits = {}
        for split, label_files in layout.by_split_folder(files, found).items():
            splits[split] = labels = Labels(files.root)
            labels.classes = {0: "drone"}
            footage = {Path(file): _footage(files, Path(file)) for file in label_files}
            labels.used += label_files + [path for paths in footage.values() for path in paths]
            labels.postponed = partial(self._add_sequences, labels, footage)  # each video has to be opened
        return splits

    def _add_sequences(self, labels: Labels, footage: dict[Path, list[str]]) -> None:
        for file, paths in footage.items():
            targets = _targets(file)
            paths = paths or [str(file.parent / f"{number + 1:06}.jpg") for number in range(len(targets))]
            clip = Clip.of_video(paths[0]) if paths and is_video(paths[0]) else Clip(dict(enumerate(paths)))
            if (count := clip.video_frames or len(paths)) != len(targets):
                raise UserError(f"{file} labels {len(targets)} frames, but there are {count} beside it.")
            sequence = relative_name(str(file.parent), labels.root) or file.parent.name
            metadata = {"sequence": sequence, "camera": _CAMERAS[file.name]}
            for number in clip.add_frames(labels, range(len(targets)), str(file), self._fps, metadata):
                if len(targets[number]) == 4 and any(targets[number]):
                    left, top, width, height = targets[number]
                    labels.add_box((left, top, left + width, top + height), 0)


def _footage(files: Files, label_file: Path) -> list[str]:
    """Its video, or its frames."""
    folder, camera = label_file.parent, _CAMERAS[label_file.name]
    video = files.child(folder, *(camera + suffix for suffix in VIDEO_SUFFIXES))
    return [str(video)] if video else files.images(files.child(folder, camera) or folder)


def _targets(file: Path) -> list[list[float]]:
    content = read_json(file)
    try:
        return [
            [float(value) for value in box] if present else []
            for present, box in zip(content["exist"], content["gt_rect"], strict=True)
        ]
    except (KeyError, TypeError, ValueError, OverflowError):
        raise UserError(f"{file} needs two lists of the same length, 'exist' and 'gt_rect'.") from None
