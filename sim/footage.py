"""Unlabelled photographs and videos as backgrounds.

Whatever the shipped detector so much as suspects becomes an ignore region, and so is not taught as background.
"""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from uavlit.boxes import clipped, sides
from uavlit.data.frames import read_picture
from uavlit.data.probe import video_digests
from uavlit.data.records import ANY_CLASS, STILL
from uavlit.errors import UserError
from uavlit.inference.predictor import load
from uavlit.io.files import digest
from uavlit.io.images import is_image
from uavlit.io.listing import users_files
from uavlit.io.thermal import ThermalRange
from uavlit.io.video import Video, is_video
from uavlit.simulation.backgrounds import Background

log = logging.getLogger(__name__)

MOST_FRAMES = 200
SUSPECTED = 0.02  # the lowest score
MARGIN = 0.25  # of a box's sides, on each side: a faint detection is a rough one


def footage_backgrounds(paths: Sequence[Path], count: int, thermal_range: ThermalRange) -> list[Background]:
    """At most `count` frames, evenly spread."""
    places = [place for path in paths for place in _places(path)]
    if not places:
        raise UserError(f"backgrounds: {paths[0]} has no frames.")
    chosen = np.linspace(0, len(places) - 1, min(count, MOST_FRAMES, len(places))).round().astype(int)
    log.info("The backgrounds have no labels. %d of their %d frames are searched, and used.", len(chosen), len(places))
    detector, backgrounds = load(conf=SUSPECTED), []
    for file, position in map(places.__getitem__, chosen):
        image = read_picture(file, position, thermal_range)
        boxes = detector(image).boxes
        regions = clipped(boxes + MARGIN * np.hstack([-sides(boxes), sides(boxes)]), image.shape[1::-1]).round()
        labels = np.full(len(regions), ANY_CLASS), np.ones(len(regions), bool), np.full(len(regions), "")
        identity = (
            digest(file) if position == STILL else f"{video_digests(np.array([file]), np.array([position]))[0]:016x}"
        )
        backgrounds.append(
            Background(Path(file), identity, regions, *labels, thermal_range, position, is_labelled=False)
        )
    return backgrounds


def _places(path: Path) -> list[tuple[str, int]]:
    """The file of each frame, and its position there."""
    places = []
    for file in sorted(users_files(path)) if path.is_dir() else [str(path)]:
        if is_image(file):
            places.append((file, STILL))
        elif is_video(file):
            with Video(file) as video:  # its stated length may be a frame or two too long
                places += [(file, position) for position in range(max(video.stated_frames - 2, 1))]
    return places
