"""The user's training frames, to render targets into."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uavlit.config.schema import SourceConfig
from uavlit.data.formats import recognise
from uavlit.data.records import STILL
from uavlit.data.sources import read_source, read_training
from uavlit.errors import UserError
from uavlit.io.files import digest
from uavlit.io.images import read_image


@dataclass(frozen=True, eq=False)
class Background:
    path: Path
    digest: str
    boxes: np.ndarray  # (n, 4) xyxy
    labels: np.ndarray  # (n,) as in Records
    ignored: np.ndarray  # (n,)
    poses: np.ndarray  # (n,)

    def read(self) -> np.ndarray:
        return read_image(self.path)

    def objects(self, label: int) -> np.ndarray:
        return self.boxes[(self.labels == label) & ~self.ignored]


def load_backgrounds(source: SourceConfig) -> tuple[list[Background], tuple[str, ...]]:
    """The training frames that `fit` would take from the same source, and its classes."""
    for path in source.path:
        held_out = {"val", "valid", "validation", "test"}
        folder = path.parent if path.name == "images" else path
        if folder.name.casefold() in held_out or recognise(path, source)[1].keys() <= held_out:
            raise UserError(f"backgrounds: {path} holds validation or test frames. Give the training frames.")
    # Without a val split `fit` holds some frames out, unless too few have objects for it to train on them at all.
    whole = read_source(source.model_copy(update={"fraction": 1.0}))
    trainable = np.count_nonzero(whole.count_per_frame(~whole.ignored)) > 1
    records = read_training(source, hold_out_validation=bool(trainable))[0]
    if not len(records):
        raise UserError(f"backgrounds: {source.path[0]} gives no training frame. Check the path and the fraction.")
    if (records.positions != STILL).any():
        raise UserError(f"backgrounds: {source.path[0]} holds videos. Save the frames as image files and give those.")
    columns = records.boxes, records.labels, records.ignored, records.poses
    backgrounds = [
        Background(Path(path), digest(path), *(column[records.span(frame)] for column in columns))
        for frame, path in enumerate(records.paths)
    ]
    return backgrounds, records.classes
