"""Reads video through PyAV, which says when it meets damage."""

import heapq
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from uavlit.errors import UserError

if TYPE_CHECKING:
    import av

VIDEO_SUFFIXES = (
    *(".mp4", ".mov", ".avi", ".mkv", ".m4v", ".webm", ".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".wmv", ".flv"),
    *(".h264", ".h265", ".hevc", ".3gp", ".mxf"),
)
TIMEOUT_SECONDS = 10.0  # for a stream to open, and for each of its packets
_MOST_BYTES_BETWEEN_PACKETS = 512
_USUAL_FPS = 25.0
_MOST_FPS = 1000  # some sources give their clock's rate, such as 90,000


def is_video(name: str) -> bool:
    return name.lower().endswith(VIDEO_SUFFIXES)


def public_name(source: str) -> str:
    """A stream's address without its user, password and query, any of which may be a secret."""
    scheme, separator, rest = source.partition("://")
    if not separator:
        return source
    return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"


@dataclass(frozen=True)
class VideoFrame:
    number: int  # counting from 0, and counting frames that were lost
    seconds: float  # from the start
    pixels: np.ndarray  # upright RGB


class Video:
    """A file or a stream's address. After `frames` has ended, `damage` says what could not be read."""

    def __init__(self, source: str, threads: bool = True) -> None:
        """Turn `threads` off for a video that stays open while the process forks."""
        self._source, self._threads, self.name = source, threads, public_name(source)
        self._open()
        rates = (self._stream.average_rate, self._stream.guessed_rate)
        self.fps = next((float(rate) for rate in rates if rate and rate <= _MOST_FPS), _USUAL_FPS)
        self.stated_frames = self._stream.frames or round((self._container.duration or 0) / 1e6 * self.fps)
        self.has_an_end = (self._container.size or 0) > 0 or bool(self._container.duration)
        self._lost = self._packets_read = 0
        self._damaged_at: list[float] = []  # seconds
        self._seconds = self._end_seconds = 0.0  # of the last frame, and of the last packet of any kind
        self._decoding: Iterator[tuple[int, av.VideoFrame]] = iter(())
        self._next_wanted = 0

    def _open(self) -> None:
        import av

        is_stream = "://" in self._source
        try:
            self._container = av.open(
                self._source if is_stream else f"file:{self._source}",  # or a colon in a name starts a protocol
                timeout=TIMEOUT_SECONDS if is_stream else None,
            )
        except av.FFmpegError as error:  # whose text has the whole address
            raise UserError(f"Cannot open {self.name} as a video or a stream: {error.strerror}.") from None
        stream: Any = self._container.streams.best("video")
        if stream is None or stream.codec_context is None:
            self._container.close()
            raise UserError(f"{self.name} holds no video that can be decoded.")
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.thread_count = 0 if self._threads else 1
        self._stream = stream
        # AVI has no presentation times, and FFmpeg's guesses are wrong where frames are stored out of order.
        self._has_times = not (self._container.format.name == "avi" and stream.codec_context.has_b_frames)

    def close(self) -> None:
        self._container.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def frames(self, every: int = 1, first_number: int = 0) -> Iterator[VideoFrame]:
        """Every n-th frame, to the end. Damage is passed over."""
        indexed, start = len(self._stream.index_entries), self._stream.start_time
        for number, frame in self._numbered(first_number):
            if frame.pts is not None and self._has_times:
                start = frame.pts if start is None else start
                self._seconds = float((frame.pts - start) * self._stream.time_base)
            else:
                self._seconds = (number - first_number) / self.fps
            if number % every == 0:
                yield VideoFrame(number, self._seconds, _upright(frame))
        self._lost += max(0, indexed - self._packets_read, self._frames_beyond_the_end())

    def _frames_beyond_the_end(self) -> int:
        """AVI and Matroska have their index at the end, so a cut file has only its header to be held against."""
        kind = self._container.format.name
        if kind != "avi" and "matroska" not in kind:
            return 0
        missing = self.stated_frames - round(self._end_seconds * self.fps)
        return missing if missing > 1 else 0  # the last frame need not say how long it lasts

    @property
    def damage(self) -> str | None:
        if not self._lost and not self._damaged_at:
            return None
        state = (
            f"is damaged, first at about {self._damaged_at[0]:.1f} s" if self._damaged_at else "is cut short or damaged"
        )
        of_all = f" of its {self.stated_frames}" if self.stated_frames >= self._lost else ""
        loss = f"{self._lost}{of_all} frames could not be read" if self._lost else "some of it is missing or smeared"
        return f"{self.name} {state}: {loss}."

    def _numbered(self, number: int = 0) -> Iterator[tuple[int, "av.VideoFrame"]]:
        """Frames from where the container stands. One that is lost keeps its number, so later ones have theirs."""
        import av

        awaited: list[int] = []  # a heap of the presentation times of the packets that have not come back as frames
        given_up = set()
        for packet in self._packets():
            if packet and packet.pts is not None and self._has_times and not packet.is_discard:
                heapq.heappush(awaited, packet.pts)
            try:
                decoded = self._stream.decode(packet)
            except av.FFmpegError:
                self._damaged_at.append(self._seconds)
                if not awaited:
                    number, self._lost = number + 1, self._lost + 1
                continue
            for frame in decoded:
                if frame.pts in given_up:  # damage can upset the order
                    continue
                if frame.is_corrupt:
                    self._damaged_at.append(self._seconds)
                while awaited and frame.pts is not None and awaited[0] <= frame.pts:
                    # In sound video too a packet may give no frame: it may be the second field of one.
                    if (time := heapq.heappop(awaited)) < frame.pts and self._damaged_at:
                        given_up.add(time)
                        number, self._lost = number + 1, self._lost + 1
                yield number, frame
                number += 1
        self._lost += len(awaited) if self._damaged_at else 0

    def _packets(self) -> Iterator["av.Packet | None"]:
        """The stream's packets, and then None, which has the decoder give up the frames that it still holds."""
        import av

        # Matroska's reader skips damage without an error. It shows as bytes that belong to no packet.
        is_matroska, read_up_to = "matroska" in self._container.format.name, None
        try:
            for packet in self._container.demux():
                if not packet.size:
                    continue
                if is_matroska and packet.pos is not None:
                    if read_up_to and packet.pos - read_up_to > _MOST_BYTES_BETWEEN_PACKETS:
                        self._damaged_at.append(self._seconds)
                    read_up_to = max(read_up_to or 0, packet.pos) + packet.size
                ticks = (packet.pts or packet.dts or 0) + (packet.duration or 0)
                self._end_seconds = max(self._end_seconds, float(ticks * (packet.time_base or 0)))
                if packet.stream_index == self._stream.index:
                    if packet.is_corrupt:
                        self._damaged_at.append(self._seconds)
                    self._packets_read += 1
                    yield packet
        except av.FFmpegError:
            self._damaged_at.append(self._seconds)
        yield None

    @property
    def frame_count(self) -> int:
        """Exact. It takes a pass over the file, though no decoding."""
        return len(self._index[0])

    @cached_property
    def size_wh(self) -> tuple[int, int]:
        """Upright."""
        height, width, _ = self.frame(0).shape
        return width, height

    @cached_property
    def _index(self) -> tuple[list[int], list[int]]:
        """Each frame's presentation time, and the numbers of the frames that can be decoded on their own."""
        import av

        packets: list[tuple[Any, bool]] = []
        with Video(self._source, threads=False) as twin, suppress(av.FFmpegError):
            for packet in twin._container.demux(twin._stream):
                if packet.size and not packet.is_discard:
                    packets.append((packet.pts, packet.is_keyframe))
        if not self._has_times or any(time is None for time, _ in packets):
            return list(range(len(packets))), []
        packets.sort()
        return [time for time, _ in packets], [number for number, (_, is_key) in enumerate(packets) if is_key]

    def frame(self, number: int) -> np.ndarray:
        """The pixels of the frame that `frames` gives this number, whatever the file's frame rate does."""
        times, keyframes = self._index
        if number < len(times):
            earlier = keyframes[: bisect_right(keyframes, number)]
            is_on_the_way = max([1, *earlier[-1:]]) <= self._next_wanted <= number
            # Some containers seek only roughly. Then the keyframe before is tried, and then the start.
            attempts = [self._decoding] if is_on_the_way else []
            for attempt in (*attempts, *map(self._decoding_from, [*earlier[:-3:-1], 0])):
                self._decoding, self._next_wanted = attempt, 0
                reached, frame = next((pair for pair in attempt if pair[0] >= number), (None, None))
                if reached == number and frame is not None:
                    self._next_wanted = number + 1
                    return _upright(frame)
        raise UserError(f"{self.name} has no frame {number}: it is cut short or damaged.")

    def _decoding_from(self, keyframe: int) -> Iterator[tuple[int, "av.VideoFrame"]]:
        times, keyframes = self._index
        if keyframe:
            self._container.seek(times[keyframe], stream=self._stream)
        else:
            self.close()
            self._open()
        for counted, frame in self._numbered():
            yield (bisect_right(times, frame.pts) - 1 if keyframes and frame.pts is not None else counted), frame


def _upright(frame: "av.VideoFrame") -> np.ndarray:
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90)))
