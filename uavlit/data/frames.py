"""The pixels of labelled frames."""

import os
from functools import lru_cache
from threading import get_ident

import numpy as np

from uavlit.data.records import STILL, Records
from uavlit.errors import UserError
from uavlit.io.images import read_image
from uavlit.io.thermal import ThermalRange
from uavlit.io.video import Video


def read_frame(records: Records, frame: int, thermal_range: ThermalRange = None) -> np.ndarray:
    path = str(records.paths[frame])
    image = read_picture(path, int(records.positions[frame]), thermal_range)
    if image.shape[1::-1] != tuple(records.sizes[frame]):
        raise UserError(f"{path} decodes to another size than it had when its labels were read. Save it again.")
    return image


def read_picture(path: str, position: int, thermal_range: ThermalRange = None) -> np.ndarray:
    """An image file, or the frame at that position in a video."""
    if position == STILL:
        return read_image(path, thermal_range)
    return _video(path, os.stat(path).st_mtime_ns, get_ident()).frame(position)  # noqa: PTH116


@lru_cache(maxsize=8)
def _video(path: str, modified_ns: int, thread: int) -> Video:
    """An open video has a position, so each thread needs its own."""
    return Video(path, threads=False)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_video.cache_clear)  # and so does each process
