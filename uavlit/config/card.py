"""What must be known beside a network's weights to use it. It travels in checkpoints and in ONNX files."""

from typing import Any

import numpy as np
from pydantic import Field

from uavlit.config.section import Section


class ScoredSet(Section):
    """A validation or test set of the run."""

    frames: str = Field(repr=False)  # their digests, packed
    reading: dict[str, Any]  # the source's keys that say how to read its labels


class ModelCard(Section):
    classes: tuple[str, ...]
    category_ids: tuple[int, ...]  # as the training data numbered the classes
    stride: int  # frames are padded to a multiple of this
    resize_to: int | None = None  # the longer side of the input; None leaves it to `zoom`
    zoom: float = 1.0  # of the input's pixels to the frame's
    reach: float | None = None  # the longest side of an object that was taught without halving, in the input's pixels
    halvings: int = 0  # further passes, each at half the size of the one before, for objects beyond that
    thermal_range: tuple[float, float] | None = None  # the 16-bit counts that become 0 and 255; None: each frame's own
    threshold: float = 0.25  # the lowest score that `predict` keeps
    # Signatures of the frames that these weights, and those that they started from, were trained on. None: unknown.
    seen_frames: str | None = Field(default=None, repr=False)
    scored_sets: dict[str, ScoredSet] = Field(default_factory=dict)  # "val", and "test.NAME"

    def scale(self, size_wh: np.ndarray) -> float:
        """What a frame of this size is resized by."""
        return self.resize_to / size_wh.max() if self.resize_to else self.zoom

    def with_threshold(self, threshold: float | None) -> "ModelCard":
        return self if threshold is None else self.model_copy(update={"threshold": threshold})
