"""The endless stream of training batches. A group of batches is a pure function of (seed, group index)."""

import math
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from uavlit.boxes import IGNORE, PADDING
from uavlit.config.schema import DataConfig
from uavlit.data.frames import FrameCache
from uavlit.data.mixture import Mixture
from uavlit.data.sampling import augmentation, windows
from uavlit.io.images import PADDING_GREY, scaled_size

_GROUP_SAMPLES = 128
_DECODED_PER_TRAINED_PIXEL = 12  # decoding then takes a fraction of the time of a training step, even with no cache
_FEWEST_TARGETS = 16


class Batch(NamedTuple):
    images: np.ndarray  # (batch, size, size, 3) uint8
    targets: np.ndarray  # (batch, a power of two, 5): box, then a class, IGNORE or PADDING
    synthetic_share: float  # of the windows drawn


class Stream:
    def __init__(
        self, mixture: Mixture, config: DataConfig, seed: int, batch_size: int, cache_bytes: int, zoom: float = 1.0
    ) -> None:
        """`batch_size` is that of one process. Windows are cut from frames resized by `zoom`."""
        self.config, self.seed, self.batch_size, self.zoom = config, seed, batch_size, zoom
        self.records, self.real_count, self.ratio = mixture.train, mixture.real_count, mixture.synthetic_ratio
        self.resizes = config.sampling == "resize"
        self.batches_per_group = 1 if self.resizes else math.ceil(_GROUP_SAMPLES / batch_size)

        sizes = self.records.sizes
        self.sizes = scaled_size(sizes, config.image_size / sizes.max(1, keepdims=True) if self.resizes else zoom)
        self.boxes = self.records.boxes
        if (self.sizes != sizes).any():
            self.boxes = self.boxes * np.tile(self.sizes / sizes, 2)[self.records.owners]
        self.labels = np.where(self.records.ignored, IGNORE, self.records.labels)
        self.frames = FrameCache(self.records, self.sizes, config.thermal_range, cache_bytes)
        self.augment = augmentation.pipeline(config.augment.photometric)

        everything = range(len(self.records))
        self.sources = (
            [everything] if self.ratio is None else [everything[: self.real_count], everything[self.real_count :]]
        )
        shares = [1.0] if self.ratio is None else [1 - self.ratio, self.ratio]
        self.frames_per_group = [self._frames_to_decode(*pair) for pair in zip(self.sources, shares, strict=True)]

    @property
    def samples_per_epoch(self) -> int:
        """With `resize`, one per frame. With `windows`, as many as have the pixels of all frames."""
        return len(self.records) if self.resizes else math.ceil(self.sizes.prod(1).sum() / self.config.image_size**2)

    def _frames_to_decode(self, source: range, share: float) -> int:
        samples = self.batches_per_group * self.batch_size * share
        most = samples * (1 + 3 * self.config.augment.mosaic)
        # At the larger of the size in the file and the zoomed one.
        frame_pixels = self.sizes[source.start : source.stop].prod(1).mean() / min(1, self.zoom) ** 2
        affordable = samples * _DECODED_PER_TRAINED_PIXEL * self.config.image_size**2 / frame_pixels
        return math.ceil(most if self.resizes else min(most, max(affordable, 8)))

    def group(self, index: int) -> list[Batch]:
        random = np.random.default_rng([self.seed, index])
        size, count = self.config.image_size, self.batches_per_group * self.batch_size
        tiles = np.where(random.random(count) < self.config.augment.mosaic, 4, 1)
        drawn = self._drawn_frames(index, tiles.reshape(-1, self.batch_size).sum(1), random)
        per_sample = np.split(drawn, np.cumsum(tiles)[:-1])

        # Work frame by frame, so that each is decoded once and only one is held at a time.
        uses = defaultdict(list)
        for sample, frames in enumerate(per_sample):
            for frame, placement in zip(frames.tolist(), self._placements(frames, random), strict=True):
                if placement.rect[2] > placement.rect[0] and placement.rect[3] > placement.rect[1]:
                    uses[frame].append((sample, placement))
        images = np.full((count, size, size, 3), PADDING_GREY, np.uint8)
        parts: list[list[np.ndarray]] = [[] for _ in range(count)]
        for frame in sorted(uses):
            pixels, span = self.frames[frame], self.records.span(frame)
            for sample, placement in uses[frame]:
                painted = windows.paint(images[sample], pixels, placement)
                parts[sample].append(windows.placed_targets(self.boxes[span], self.labels[span], painted))

        targets = [np.concatenate(part) for part in parts]
        self._vary(images, targets, random)
        return [
            Batch(
                images[batch := slice(start, start + self.batch_size)],
                padded(targets[batch]),
                float((np.concatenate(per_sample[batch]) >= self.real_count).mean()),
            )
            for start in range(0, count, self.batch_size)
        ]

    def _drawn_frames(self, index: int, tiles_per_batch: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A frame for each tile of a group. Every batch has the set ratio, to within one tile."""
        kinds = []
        for tiles in tiles_per_batch:
            synthetic = int(tiles * (self.ratio or 0) + random.random())
            kinds.append(random.permutation(tiles) < synthetic)
        kind = np.concatenate(kinds)
        drawn = np.empty(len(kind), np.int64)
        for number, (source, count) in enumerate(zip(self.sources, self.frames_per_group, strict=True)):
            # Each source is gone through in passes, each shuffled anew; a group takes the next `count` frames.
            turns = (divmod(turn, len(source)) for turn in range(index * count, (index + 1) * count))
            pool = [source[_shuffled(self.seed, number, passes, len(source))[place]] for passes, place in turns]
            chosen = kind == number
            drawn[chosen] = random.permutation(np.resize(pool, chosen.sum()))
        return drawn

    def _placements(self, frames: np.ndarray, random: np.random.Generator) -> list[windows.Placement]:
        size, augment = self.config.image_size, self.config.augment
        whole = (0, 0, size, size)
        if self.resizes:
            scale = random.uniform(*augment.scale)
            middle = size * random.uniform(0.4, 0.6, 2)
            if len(frames) == 1:
                return [windows.Placement(whole, scale, tuple(middle - self.sizes[frames[0]] * scale / 2))]
            x, y = (middle + scale * size * random.uniform(-0.5, 0.5, 2)).astype(int).tolist()
            return [
                windows.cornered(rect, quarter, (x, y), self.sizes[frames[quarter]], scale)
                for quarter, rect in enumerate(windows.quarters((x, y), size))
            ]
        x, y = random.integers(size // 4, size - size // 4, 2).tolist()
        rects = windows.quarters((x, y), size) if len(frames) > 1 else [whole]
        placements = []
        for frame, rect, draws in zip(frames, rects, random.random((len(frames), 5)), strict=True):
            span = self.records.span(frame)
            objects = self.boxes[span][self.labels[span] >= 0]
            target = objects[int(draws[0] * len(objects))] if len(objects) and draws[1] < augment.on_object else None
            scale = augment.scale[0] + (augment.scale[1] - augment.scale[0]) * draws[2]
            placements.append(windows.window(rect, self.sizes[frame], scale, target, size, draws[3:]))
        return placements

    def _vary(self, images: np.ndarray, targets: list[np.ndarray], random: np.random.Generator) -> None:
        """Flips and photometric changes, in place."""
        if self.augment is not None:
            self.augment.set_random_seed(int(random.integers(2**31)))
        for image, boxes in zip(images, targets, strict=True):
            if random.random() < self.config.augment.flip:
                cv2.flip(image, 1, dst=image)
                boxes[:, [0, 2]] = self.config.image_size - boxes[:, [2, 0]]
            if self.augment is not None:
                image[:] = self.augment(image=image)["image"]


@lru_cache(maxsize=4)
def _shuffled(seed: int, source: int, passes: int, length: int) -> np.ndarray:
    return np.random.default_rng([seed, passes, source + 1]).permutation(length)


def padded(targets: list[np.ndarray]) -> np.ndarray:
    """One array whose length is a power of two, so that few shapes occur. No target is ever cut off."""
    length = max(_FEWEST_TARGETS, 1 << (max(map(len, targets)) - 1).bit_length())
    result = np.tile(np.array([0, 0, 1, 1, PADDING], np.float32), (len(targets), length, 1))
    for row, boxes in zip(result, targets, strict=True):
        row[: len(boxes)] = boxes
    return result
