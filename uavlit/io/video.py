"""Video files and live streams, through OpenCV."""

from collections.abc import Iterator

import cv2
import numpy as np

from uavlit.errors import UserError

VIDEO_SUFFIXES = (".mp4", ".mov", ".avi", ".mkv", ".m4v", ".webm", ".ts", ".mpg", ".mpeg", ".wmv")
_TIMEOUT_MS = 15_000
_SEEK_BEYOND = 30  # frames; nearer than this, decoding on is quicker than seeking


class Video:
    """A file, a stream's address or a camera's number."""

    def __init__(self, source: str | int) -> None:
        self.source = source
        timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _TIMEOUT_MS, cv2.CAP_PROP_READ_TIMEOUT_MSEC, _TIMEOUT_MS]
        self._capture = (
            cv2.VideoCapture(source) if isinstance(source, int) else cv2.VideoCapture(source, cv2.CAP_FFMPEG, timeouts)
        )
        if not self._capture.isOpened():
            raise UserError(f"Cannot open {source} as a video, a stream or a camera.")
        self.fps = self._capture.get(cv2.CAP_PROP_FPS) or 25.0
        self.frame_count = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        self.size_wh = (
            int(self._capture.get(cv2.CAP_PROP_FRAME_WIDTH)),
            int(self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT)),
        )
        self._next = 0

    def frame(self, number: int) -> np.ndarray:
        """One frame as RGB, counting from 0."""
        if not 0 <= number - self._next <= _SEEK_BEYOND:
            self._capture.set(cv2.CAP_PROP_POS_FRAMES, number)
            self._next = number
        if all(self._capture.grab() for _ in range(self._next, number + 1)):
            self._next = number + 1
            return self._retrieved()
        raise UserError(f"{self.source} has no frame {number}: it is cut short or damaged.")

    def frames(self, every: int = 1) -> Iterator[tuple[int, float, np.ndarray]]:
        """Number, seconds from the start and RGB pixels of every n-th frame, to the end."""
        while self._capture.grab():
            number, self._next = self._next, self._next + 1
            if number % every == 0:
                yield number, self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, self._retrieved()

    def _retrieved(self) -> np.ndarray:
        decoded, pixels = self._capture.retrieve()
        if not decoded:
            raise UserError(f"Frame {self._next - 1} of {self.source} cannot be decoded.")
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)
