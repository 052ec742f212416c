"""Runs a detector over labelled frames, to score it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from uavlit.boxes import Detections
from uavlit.data.frames import read_frame
from uavlit.data.records import Records, class_positions
from uavlit.inference.detector import Detector
from uavlit.io.prefetch import batched, prefetched_map


def detect_in(
    detector: Detector, records: Records, rank: int = 0, processes: int = 1
) -> Iterator[tuple[list[int], list[Detections]]]:
    """Frame numbers and their detections, labelled with the records' classes; other classes are left out.

    Processes take whole batches, so that the arithmetic is the same however many there are.
    """
    pixels = records.sizes.prod(1)
    batches = list(batched(range(len(records)), lambda frame: pixels[frame], detector.engine.batch_pixels))[
        rank::processes
    ]
    relabel = class_positions(detector.card.classes, records.classes)

    def read(frames: list[int]) -> list[np.ndarray]:
        return [read_frame(records, frame, detector.card.thermal_range) for frame in frames]

    for frames, images in zip(batches, prefetched_map(read, batches), strict=True):
        renamed = (replace(found, labels=relabel[found.labels]) for found in detector(images))
        yield frames, [found[found.labels >= 0] for found in renamed]
