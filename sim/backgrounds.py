"""The user's training frames, to render targets into."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from uavlit.config.schema import SourceConfig
from uavlit.data.data_set import DataSet
from uavlit.data.frames import read_picture
from uavlit.data.records import STILL
from uavlit.data.seen import Seen
from uavlit.data.sources import chosen_frames, read_training
from uavlit.data.split_file import found_again
from uavlit.data.splits import TooFewToSplitError, hold_out
from uavlit.data.subsets import without_poses
from uavlit.errors import UserError
from uavlit.io.files import digest
from uavlit.io.thermal import ThermalRange, to_eight_bits

_FEWEST_GREY_LEVELS = 16  # so that a target shows on a frame that is nearly flat


@dataclass(frozen=True, eq=False)
class Background:
    path: Path
    digest: str
    boxes: np.ndarray  # (n, 4) xyxy
    labels: np.ndarray  # (n,) as in Records
    ignored: np.ndarray  # (n,)
    poses: np.ndarray  # (n,)
    thermal_range: ThermalRange = None
    position: int = STILL  # in a video
    is_labelled: bool = True  # if not, its boxes are ignore regions that a detector has found
    black_hot: bool = False

    def read(self) -> np.ndarray:
        """As targets are drawn on it: white-hot, and stretched if a fixed thermal range leaves it few grey levels."""
        image = read_picture(str(self.path), self.position, self.thermal_range)
        image = image if self.thermal_range is None else to_eight_bits(image, self.grey_levels)
        return 255 - image if self.black_hot else image

    @cached_property
    def grey_levels(self) -> tuple[int, int]:
        """What 0 and 255 of `read` are in training."""
        if self.thermal_range is None:
            return 0, 255
        image = read_picture(str(self.path), self.position, self.thermal_range)
        return int(image.min()), max(int(image.max()), int(image.min()) + _FEWEST_GREY_LEVELS)

    def objects(self, label: int) -> np.ndarray:
        return self.boxes[(self.labels == label) & ~self.ignored]


def load_backgrounds(
    source: SourceConfig, data_sets: list[DataSet], thermal_range: ThermalRange, earlier: Sequence[str] = ()
) -> tuple[list[Background], tuple[str, ...]]:
    """The training frames that `fit` would take from the same source, and its classes.

    A set that is being continued keeps to its `earlier` backgrounds, given by their files' digests.
    """
    held_out = {"val", "valid", "validation", "test"}
    for data_set in data_sets:
        path = data_set.path
        folder = path.parent if path.name == "images" else path
        if folder.name.casefold() in held_out or held_out.issuperset(data_set.contents.splits):
            raise UserError(f"backgrounds: {path} holds validation or test frames. Give the training frames.")
    records = read_training(source, with_val=False, data_sets=data_sets)[0]
    if earlier:
        digests = np.array([int(text[:16], 16) for text in earlier], np.uint64)
        records = without_poses(found_again(digests, records, "background"), source.exclude_poses)
    else:
        if not any("val" in data_set.contents.splits for data_set in data_sets) and records.has_objects.sum() > 1:
            with suppress(TooFewToSplitError):
                records = hold_out(records, Seen())[0]
        records = chosen_frames(records, source)
    if not len(records):
        raise UserError(f"backgrounds: {source.path[0]} gives no training frame. Check the path and the fraction.")
    if (records.positions != STILL).any():
        raise UserError(f"backgrounds: {source.path[0]} holds videos. Save the frames as image files and give those.")
    backgrounds = []
    for frame, path in enumerate(records.paths):
        span = records.span(frame)
        labels = records.boxes[span], records.labels[span], records.ignored[span], records.poses[span]
        backgrounds.append(Background(Path(path), digest(path), *labels, thermal_range))
    return backgrounds, records.classes
