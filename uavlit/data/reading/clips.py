"""A sequence of numbered frames, as a video or as image files."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from uavlit.data.reading.labels import Labels
from uavlit.errors import UserError
from uavlit.io.names import relative_name, stem_of
from uavlit.io.video import Video

_USUAL_FPS = 25.0  # image files do not say
_NUMBERED = re.compile(r"(.*?)(\d+)")


@dataclass(frozen=True)
class Clip:
    stills: dict[int, str] = field(default_factory=dict)  # by frame number
    video: str | None = None  # whose frames count from 0
    video_frames: int = 0
    size_wh: tuple[int, int] = (0, 0)
    fps: float = _USUAL_FPS

    @staticmethod
    def of_video(file: str) -> "Clip":
        with Video(file, threads=False) as video:
            return Clip(video=file, video_frames=video.frame_count, size_wh=video.size_wh, fps=video.fps)

    def add_frames(
        self, labels: Labels, numbers: Sequence[int], label_file: str, fps: float | None, metadata: dict[str, str]
    ) -> Iterator[int]:
        """Adds these frames, or `fps` of them a second, and yields the number of each for its boxes to be added."""
        labels.used += [self.video] if self.video else [self.stills[number] for number in numbers]
        step = min(np.diff(numbers), default=1)  # a task may have only every n-th frame
        stride = max(1.0, self.fps / step / fps) if fps else 1.0
        for place in np.arange(0, len(numbers), stride).astype(int).tolist():
            number = numbers[place]
            if self.video:
                name = f"{relative_name(self.video, labels.root)}#{number}"
                labels.add_frame(
                    self.video, label_file, name=name, size_wh=self.size_wh, position=number, metadata=metadata
                )
            else:
                labels.add_frame(self.stills[number], label_file, size_wh=self.size_wh, metadata=metadata)
            yield number


def numbered(images: Sequence[str]) -> dict[int, str]:
    """By the frame numbers in their names, as in 000001.jpg or frame_000000.png. Empty if most names have none."""
    series: dict[str, dict[int, str]] = {}
    for image in images:
        if match := _NUMBERED.fullmatch(stem_of(image)):
            other = series.setdefault(match[1].casefold(), {}).setdefault(int(match[2]), image)
            if other != image:
                raise UserError(f"{other} and {image} have the same frame number. Move or remove one.")
    prefix = max(series, key=lambda prefix: len(series[prefix]), default=None)
    if prefix is None or len(series[prefix]) < len(images) / 2:
        return {}
    # A camera's own count, as in DJI_0412.JPG, is no frame number.
    counts_frames = prefix.strip("_- ") in ("", "frame") or min(series[prefix]) <= 1
    return dict(sorted(series[prefix].items())) if counts_frames else {}


def expected_still(stills: dict[int, str], number: int) -> str:
    """The path that a missing frame would have."""
    start, _, suffix = next(iter(stills.values())).rpartition(".")
    prefix = start.rstrip("0123456789")
    return f"{prefix}{number:0{len(start) - len(prefix)}}.{suffix}"
