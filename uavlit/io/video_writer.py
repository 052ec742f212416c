"""Writes H.264 that a browser plays."""

from fractions import Fraction
from pathlib import Path

import numpy as np

from uavlit.io.images import resized

_CLOCK = Fraction(1, 90_000)
_FRAGMENT_MICROSECONDS = 1_000_000


class VideoWriter:
    """The file grows by fragments, so all but its last moments can be played even after a power cut."""

    def __init__(self, path: Path, fps: float, size_wh: tuple[int, int]) -> None:
        import av

        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # it may be a link to another file
        options = {"movflags": "hybrid_fragmented", "frag_duration": str(_FRAGMENT_MICROSECONDS), "flush_packets": "1"}
        self._container = av.open(f"file:{path}", "w", format="mp4", container_options=options)
        rate = Fraction(fps).limit_denominator(1001)
        self._stream = self._container.add_stream("libx264", rate, {"preset": "veryfast", "crf": "20", "bf": "0"})
        encoder = self._stream.codec_context
        encoder.width, encoder.height = (side + side % 2 for side in size_wh)  # 4:2:0 needs even sides
        encoder.pix_fmt, encoder.time_base = "yuv420p", _CLOCK
        self._size_wh, self._last_tick = np.array(size_wh), -1

    def write(self, image: np.ndarray, seconds: float) -> None:
        """An RGB frame, shown at this time. One of another size than the first is resized."""
        import av

        width, height = self._size_wh
        even = np.pad(resized(image, self._size_wh), ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        frame = av.VideoFrame.from_ndarray(even, format="rgb24")
        self._last_tick = max(self._last_tick + 1, round(seconds / _CLOCK))
        frame.pts, frame.time_base = self._last_tick, _CLOCK
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            self._container.mux(self._stream.encode(None))
