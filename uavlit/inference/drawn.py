"""The pictures and videos of `--draw`."""

from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path

import numpy as np

from uavlit.boxes import Detections
from uavlit.errors import UserError
from uavlit.inference.footage import Footage, Frame
from uavlit.io.drawing import annotated
from uavlit.io.images import OPENCV_SUFFIXES, write_image
from uavlit.io.names import suffix_of
from uavlit.io.outputs import LIVE, Guard, made_from
from uavlit.io.video_writer import VideoWriter


class Drawer:
    def __init__(self, folder: Path, footage: Footage, guard: Guard) -> None:
        """Refuses at once to replace anything that it should not."""
        own = footage.folder.resolve()
        if not footage.live and (folder == own or (footage.path.is_dir() and folder.is_relative_to(own))):
            raise UserError(f"--draw {folder} would write among the source's own files. Give another folder.")
        self._guard = guard
        self._targets = _targets(folder, footage)
        sources = {Path(file).resolve() for file in self._targets if file}
        for target in self._targets.values():
            if target.parent.resolve() / target.name in sources:
                raise UserError(f"--draw would replace {target}, which is the source itself. Give another folder.")
        guard.check(*self._targets.values())
        self._video: tuple[str | None, VideoWriter] | None = None  # with the file that it shows
        self._open = ExitStack()

    def draw(self, frame: Frame, found: Detections, classes: Sequence[str]) -> None:
        picture, target = annotated(frame.pixels, found, classes), self._targets[frame.file]
        if frame.fps is None:
            with self._guard.writing(made_from(str(frame.file), same_size=True), target):
                write_image(target, picture)
        else:
            self._writer(frame, frame.fps, picture).write(picture, frame.fields["time_s"])

    def _writer(self, frame: Frame, fps: float, picture: np.ndarray) -> VideoWriter:
        if self._video is None or self._video[0] != frame.file:
            self.close()
            target, (height, width, _) = self._targets[frame.file], picture.shape
            sources = LIVE if frame.file is None else made_from(frame.file, same_size=True)
            self._open.enter_context(self._guard.writing(sources, target))
            self._video = frame.file, self._open.enter_context(closing(VideoWriter(target, fps, (width, height))))
        return self._video[1]

    def close(self) -> None:
        self._open.close()


def _targets(folder: Path, footage: Footage) -> dict[str | None, Path]:
    """Where each file is drawn. A stream gets a new video each time, as an earlier one cannot be made again."""
    if footage.live:
        names = ("stream.mp4" if number == 1 else f"stream-{number}.mp4" for number in count(1))
        return {None: next(folder / name for name in names if not (folder / name).exists())}
    videos = {file: (folder / footage.name_of(file)).with_suffix(".mp4") for file in footage.videos}
    uses = Counter(videos.values())  # flight.mov and flight.avi would both become flight.mp4
    videos |= {file: folder / f"{footage.name_of(file)}.mp4" for file, target in videos.items() if uses[target] > 1}
    targets: dict[str | None, Path] = {file: folder / _drawn_name(footage.name_of(file)) for file in footage.images}
    targets.update(videos.items())
    return targets


def _drawn_name(name: str) -> str:
    """Many formats cannot be written, or cannot hold the colours of the boxes."""
    return name if suffix_of(name) in OPENCV_SUFFIXES else f"{name}.png"
