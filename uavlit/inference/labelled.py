"""Runs a detector over labelled frames, to score it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from uavlit.boxes import Detections
from uavlit.data.frames import read_frame
from uavlit.data.records import Records, class_positions
from uavlit.inference.detector import Detector
from uavlit.io.prefetch import batched, prefetched_map
from uavlit.io.thermal import ThermalRange


class Frames(NamedTuple):
    """A batch of whole frames."""

    numbers: list[int]  # in their set
    images: list[np.ndarray]


def frame_batches(records: Records, batch_pixels: int) -> list[list[int]]:
    """The same for every caller, so that the arithmetic is too."""
    pixels = records.sizes.prod(1)
    return list(batched(range(len(records)), lambda frame: pixels[frame], batch_pixels))


def read_batches(records: Records, batches: Sequence[list[int]], thermal_range: ThermalRange) -> Iterator[Frames]:
    def read(numbers: list[int]) -> Frames:
        return Frames(numbers, [read_frame(records, frame, thermal_range) for frame in numbers])

    return prefetched_map(read, batches)


def detect_as(detector: Detector, images: Sequence[np.ndarray], classes: Sequence[str]) -> list[Detections]:
    """With labels that count these classes. Detections of any other are left out."""
    relabel = class_positions(detector.card.classes, classes)
    renamed = (replace(found, labels=relabel[found.labels]) for found in detector(images))
    return [found[found.labels >= 0] for found in renamed]


def detect_in(detector: Detector, records: Records) -> list[Detections]:
    """For each frame."""
    batches = read_batches(records, frame_batches(records, detector.engine.batch_pixels), detector.card.thermal_range)
    return [found for batch in batches for found in detect_as(detector, batch.images, records.classes)]
