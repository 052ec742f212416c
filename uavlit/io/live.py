"""Frames from a stream or a camera, which is opened again when it is lost."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from itertools import count
from threading import Event

import cv2

from uavlit.errors import UserError
from uavlit.io.video import Video, VideoFrame, public_name

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.5


class _Camera:
    """Through OpenCV, which knows each system's cameras by number."""

    has_an_end, damage = False, None

    def __init__(self, number: int) -> None:
        self._capture = cv2.VideoCapture(number)
        if not self._capture.isOpened():
            raise UserError(f"Cannot open camera {number}.")
        self.fps = self._capture.get(cv2.CAP_PROP_FPS) or 25.0

    def frames(self, every: int, first_number: int) -> Iterator[VideoFrame]:
        started = time.monotonic()
        for number in count(first_number):
            is_read, pixels = self._capture.read()
            if not is_read:
                return
            if number % every == 0:
                yield VideoFrame(number, time.monotonic() - started, cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB))

    def close(self) -> None:
        self._capture.release()


class Live:
    """A stream's address or a camera's number. `damage` says what was not seen."""

    def __init__(self, source: str, reconnect_seconds: float) -> None:
        self._source, self._patience = source, reconnect_seconds
        self.name = public_name(source)
        self._connection = self._connected()
        self.fps = self._connection.fps
        self._losses: list[str] = []
        self._stopped = Event()

    def _connected(self) -> Video | _Camera:
        return _Camera(int(self._source)) if self._source.isdecimal() else Video(self._source)

    @property
    def damage(self) -> str | None:
        return " ".join(self._losses) or None

    def stop(self) -> None:
        """From any thread. No further connection is made."""
        self._stopped.set()

    def frames(self, every: int = 1) -> Iterator[VideoFrame]:
        """Numbers and times go on across connections, and the time includes the gap."""
        number, seconds, interruptions = 0, 0.0, 0
        connection: Video | _Camera | None = self._connection
        last_seen = time.monotonic()
        while connection:
            offset = seconds + time.monotonic() - last_seen if number else 0.0
            with closing(connection):
                for frame in connection.frames(every, number):
                    number, seconds = frame.number + 1, offset + frame.seconds
                    yield replace(frame, seconds=seconds)
                    last_seen = time.monotonic()
            if connection.has_an_end:  # a file on a server. Another connection would start it again
                self._losses += filter(None, [connection.damage])
                return
            interruptions += 1
            log.warning("%s was lost after %d frames. Trying to connect again.", self.name, number)
            connection = self._reconnected(deadline=last_seen + self._patience)
        earlier = f", after {interruptions - 1} earlier interruptions" if interruptions > 1 else ""
        self._losses.append(
            f"{self.name} was lost after {number} frames{earlier}, and did not come back within {self._patience:g} s. "
            "--reconnect sets that time."
        )

    def _reconnected(self, deadline: float) -> Video | _Camera | None:
        while time.monotonic() < deadline and not self._stopped.wait(_RETRY_SECONDS):
            try:
                return self._connected()
            except UserError:
                continue
        return None
