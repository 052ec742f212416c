"""A bounded cache of decoded frames."""

import ctypes
import pickle
from multiprocessing.reduction import ForkingPickler
from multiprocessing.sharedctypes import RawArray
from typing import Any

import numpy as np

from uavlit.data.frames import read_frame
from uavlit.data.records import Records, offsets_of
from uavlit.io.images import resized
from uavlit.io.thermal import ThermalRange


class FrameCache:
    """Decoded frames at the given sizes, in memory that all loader workers share.

    Frames are drawn in a shuffled order, so none is likelier to be needed soon than another. The first ones that fit
    therefore keep their places for good, and memory is flat from the start.
    """

    def __init__(self, records: Records, sizes: np.ndarray, thermal_range: ThermalRange, limit_bytes: int) -> None:
        self.records, self.sizes, self.thermal_range = records, sizes, thermal_range
        offsets = offsets_of(sizes.prod(1) * 3)
        self._offsets = offsets[offsets <= limit_bytes]
        self._pixels = RawArray(ctypes.c_uint8, int(self._offsets[-1]))
        self._filled = RawArray(ctypes.c_bool, len(self._offsets) - 1)

    def __getstate__(self) -> bytes:
        """Only multiprocessing's own pickler can hand shared memory to a new process, and loky uses another."""
        return bytes(ForkingPickler.dumps(vars(self)))

    def __setstate__(self, state: Any) -> None:
        vars(self).update(pickle.loads(state))

    @property
    def bytes(self) -> int:
        return len(self._pixels)

    def __getitem__(self, frame: int) -> np.ndarray:
        if frame >= len(self._filled):
            return self._decoded(frame)
        width, height = self.sizes[frame]
        place = np.frombuffer(memoryview(self._pixels), np.uint8, width * height * 3, self._offsets[frame])
        image = place.reshape(height, width, 3)
        if not self._filled[frame]:  # two workers may both get here, and then write the same bytes
            image[:] = self._decoded(frame)
            self._filled[frame] = True
        return image

    def _decoded(self, frame: int) -> np.ndarray:
        return resized(read_frame(self.records, frame, self.thermal_range), self.sizes[frame])
