"""Unlabelled frames: from an image, a video, a folder of both, a stream or a camera."""

import logging
import os
from collections import defaultdict
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from uavlit.errors import UserError, some_of
from uavlit.inference.photographs import is_animation, read_photograph
from uavlit.io.images import is_image
from uavlit.io.listing import users_files, why_unreadable
from uavlit.io.live import Live
from uavlit.io.prefetch import prefetched, prefetched_map
from uavlit.io.thermal import ThermalRange
from uavlit.io.video import Video, VideoFrame, is_video

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Frame:
    pixels: np.ndarray  # (height, width, 3) RGB
    fields: dict[str, Any]  # what each of its detections says about it
    file: str | None  # None in a live stream
    fps: float | None = None  # of the frames that are taken, if they come from video


class Footage:
    """One bad file does not cost the results of the others. After the last frame, `gaps` says what was not searched."""

    def __init__(self, source: str | Path | int, every: int, thermal_range: ThermalRange, reconnect: float) -> None:
        self._every, self._thermal_range = every, thermal_range
        self.path = Path(str(source)).expanduser()
        self.images: list[str] = []
        self.videos: list[str] = []
        self.live: Live | None = None
        self.gaps: list[str] = []
        self.count: int | None = None  # of the frames that are taken, as far as it is known beforehand
        is_address = "://" in str(source) or str(source).isdecimal()
        if isinstance(source, int) or (is_address and not os.path.lexists(self.path)):
            self.live = Live(str(source), reconnect)
        elif self.path.is_dir():
            self._list_folder()
        elif not self.path.exists():
            raise UserError(f"The source {source} does not exist. Give an image, a folder, a video or a stream.")
        elif reason := why_unreadable(self.path.name):
            raise UserError(f"{source}: {reason}.")
        elif _is_still(str(self.path)):
            self.images = [str(self.path)]
        else:
            self.videos = [str(self.path)]
            with Video(str(self.path)) as video:
                self.count = -(-video.stated_frames // every) or None

    def _list_folder(self) -> None:
        files = sorted(users_files(self.path))
        self.images = list(islice(filter(_is_still, files), 0, None, self._every))
        self.videos = [file for file in files if is_video(file) or is_animation(file)]
        self.count = None if self.videos else len(self.images)
        unreadable = list(_unreadable(files))
        if not self.images and not self.videos:
            raise UserError(" ".join([f"There are no images or videos to search in {self.path}.", *unreadable]))
        for sentence in unreadable:
            log.warning("%s", sentence)

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    def name_of(self, file: str) -> str:
        return Path(os.path.relpath(file, self.folder)).as_posix()

    def frames(self) -> Generator[Frame, None, None]:
        """The photographs, and then each video."""
        yield from filter(None, prefetched_map(self._photograph, enumerate(self.images)))
        with closing(prefetched(self._moving_frames())) as frames:
            try:
                yield from frames
            finally:
                if self.live:
                    self.live.stop()

    def what_was_missed(self) -> str | None:
        return f"Not all of the footage was searched. {some_of(sorted(self.gaps), 10, ' ')}" if self.gaps else None

    def _photograph(self, numbered: tuple[int, str]) -> Frame | None:
        number, file = numbered
        try:
            pixels, fields = read_photograph(file, self._thermal_range)
        except UserError as error:
            self.gaps.append(str(error))
            return None
        return Frame(pixels, {"file_name": self.name_of(file), "image_id": number * self._every} | fields, file)

    def _moving_frames(self) -> Generator[Frame, None, None]:
        if self.live:
            for frame in self.live.frames(self._every):
                arrival = {"timestamp": datetime.now(UTC).isoformat(timespec="milliseconds")}
                yield Frame(frame.pixels, _fields(frame, self.live.name) | arrival, None, self.live.fps / self._every)
            self.gaps += filter(None, [self.live.damage])
        for file in self.videos:
            try:
                yield from self._video_frames(file)
            except UserError as error:
                self.gaps.append(str(error))

    def _video_frames(self, file: str) -> Iterator[Frame]:
        name = self.name_of(file)
        with Video(file) as video:
            for frame in video.frames(self._every):
                yield Frame(frame.pixels, _fields(frame, name), file, video.fps / self._every)
            self.gaps += filter(None, [video.damage])


def _is_still(file: str) -> bool:
    return is_image(file) and not is_animation(file)


def _unreadable(files: list[str]) -> Iterator[str]:
    """A sentence for each kind of picture or video among these that uavlit does not decode."""
    by_reason = defaultdict(list)
    for file in files:
        if reason := why_unreadable(file):
            by_reason[reason].append(file)
    for reason, own in by_reason.items():
        yield f"Not searched: {some_of(own, 20)}: {reason}."


def _fields(frame: VideoFrame, name: str) -> dict[str, Any]:
    return {"file_name": name, "image_id": frame.number, "frame": frame.number, "time_s": round(frame.seconds, 3)}
