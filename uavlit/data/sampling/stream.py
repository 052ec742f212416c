"""The endless stream of training batches. A group of batches is a pure function of (seed, group index)."""

import math
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from uavlit.boxes import IGNORE, PADDING
from uavlit.config.schema import DataConfig
from uavlit.data.mixture import Mixture
from uavlit.data.sampling import augmentation, windows
from uavlit.data.sampling.frame_cache import FrameCache
from uavlit.data.sampling.zoom import zoomed
from uavlit.io.images import PADDING_GREY

_GROUP_SAMPLES = 128
_DECODED_PER_TRAINED_PIXEL = 12  # decoding then takes a fraction of the time of a training step, even with no cache
_FEWEST_TARGETS = 16
_OWN_BACKGROUND = 0.3  # the least share of the windows not placed on an object that come from frames with objects


class Batch(NamedTuple):
    images: np.ndarray  # (batch, size, size, 3) uint8
    # (batch, a power of two, 5): box, then a class, IGNORE or PADDING. If some source does not label every class, a
    # column follows for each class, which says whether an ignore region holds for it.
    targets: np.ndarray
    synthetic_share: float  # of the windows drawn


class _Pool(NamedTuple):
    """Frames that are gone through in shuffled passes of their own."""

    frames: np.ndarray
    share: float  # of all windows
    on_object: float  # the chance that a window is placed on an object, if its frame has any


class Stream:
    def __init__(
        self, mixture: Mixture, config: DataConfig, seed: int, batch_size: int, cache_bytes: int, zoom: float = 1.0
    ) -> None:
        """`batch_size` is that of one process. Windows are cut from frames resized by `zoom`."""
        self.config, self.seed, self.batch_size, self.zoom = config, seed, batch_size, zoom
        self.records, self.real_count, self.ratio = mixture.train, mixture.real_count, mixture.synthetic_ratio
        self.resizes = config.sampling == "resize"
        self.batches_per_group = self.batches_in_a_group(config, batch_size)
        self.sizes, self.boxes = zoomed(self.records, config, zoom)
        self.labels = np.where(self.records.ignored, IGNORE, self.records.labels)
        self.frames = FrameCache(self.records, self.sizes, config.thermal_range, cache_bytes)
        self.augmentations = augmentation.augmentations(config.augment)

        self.has_objects = self.records.has_objects
        self.pools = self._pools()
        self.frames_per_group = [self._frames_to_decode(pool) for pool in self.pools]
        self.on_object = np.zeros(len(self.records))  # for each frame
        for pool in self.pools:
            self.on_object[pool.frames] = pool.on_object

    @staticmethod
    def batches_in_a_group(config: DataConfig, batch_size: int) -> int:
        return 1 if config.sampling == "resize" else math.ceil(_GROUP_SAMPLES / batch_size)

    def _pools(self) -> list[_Pool]:
        everything = np.arange(len(self.records))
        sources = [(everything, 1.0)]
        if self.ratio is not None:
            sources = [(everything[: self.real_count], 1 - self.ratio), (everything[self.real_count :], self.ratio)]
        on_object, pools = self.config.augment.on_object, []
        least = on_object + _OWN_BACKGROUND * (1 - on_object)  # of the windows come from frames with objects
        for frames, share in sources:
            labelled = self.has_objects[frames]
            if self.resizes or not labelled.any():
                pools.append(_Pool(frames, share, 0))
            elif labelled.mean() >= least:
                pools.append(_Pool(frames, share, on_object / labelled.mean()))
            else:  # drawn as they come, the frames with objects would be too few to give their share of the windows
                pools.append(_Pool(frames[labelled], share * least, on_object / least))
                pools.append(_Pool(frames[~labelled], share * (1 - least), 0))
        return pools

    @property
    def samples_per_epoch(self) -> int:
        """With `resize`, one per frame. With `windows`, as many as have the pixels of all frames."""
        return len(self.records) if self.resizes else math.ceil(self.sizes.prod(1).sum() / self.config.image_size**2)

    def _frames_to_decode(self, pool: _Pool) -> int:
        samples = self.batches_per_group * self.batch_size * pool.share
        most = samples * (1 + 3 * self.config.augment.mosaic)
        # At the larger of the size in the file and the zoomed one.
        frame_pixels = self.sizes[pool.frames].prod(1).mean() / min(1, self.zoom) ** 2
        affordable = samples * _DECODED_PER_TRAINED_PIXEL * self.config.image_size**2 / frame_pixels
        return max(1, math.ceil(most if self.resizes else min(most, max(affordable, 8))))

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
            pixels = self.frames[frame]
            for sample, placement in uses[frame]:
                painted = windows.paint(images[sample], pixels, placement)
                parts[sample].append(self._targets(frame, painted))

        targets = [np.concatenate(part) for part in parts]
        for sample in range(count):
            images[sample], targets[sample] = augmentation.applied(
                self.augmentations, images[sample], targets[sample], random
            )
        return [
            Batch(
                images[batch := slice(start, start + self.batch_size)],
                padded(targets[batch]),
                float((np.concatenate(per_sample[batch]) >= self.real_count).mean()),
            )
            for start in range(0, count, self.batch_size)
        ]

    def _targets(self, frame: int, placement: windows.Placement) -> np.ndarray:
        span = self.records.span(frame)
        targets = windows.placed_targets(self.boxes[span], self.labels[span], placement)
        if self.records.labelled is None:
            return targets
        # The whole window is an ignore region for the classes that its source does not label.
        unlabelled = ~self.records.labelled[frame]
        for_all_classes = np.repeat(targets[:, 4:] == IGNORE, len(unlabelled), axis=1)
        return np.vstack([np.hstack([targets, for_all_classes]), [*placement.rect, IGNORE, *unlabelled]])

    def _drawn_frames(self, index: int, tiles_per_batch: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """A frame for each tile of a group. In every batch each pool has its share, to within one tile."""
        # Counted from the last pool, tiles are given out at evenly spaced points that start at random.
        bounds = np.cumsum([pool.share for pool in reversed(self.pools)])[:-1]
        places = []
        for tiles in tiles_per_batch:
            ends = (tiles * bounds + random.random()).astype(int)
            places.append(len(bounds) - np.searchsorted(ends, random.permutation(tiles), side="right"))
        pool_of = np.concatenate(places)
        drawn = np.empty(len(pool_of), np.int64)
        for number, (pool, count) in enumerate(zip(self.pools, self.frames_per_group, strict=True)):
            # A group takes the next `count` frames of the pool's passes.
            length = len(pool.frames)
            turns = (divmod(turn, length) for turn in range(index * count, (index + 1) * count))
            frames = [pool.frames[_shuffled(self.seed, number, passes, length)[place]] for passes, place in turns]
            chosen = pool_of == number
            drawn[chosen] = random.permutation(np.resize(frames, chosen.sum()))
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
            is_on_object = len(objects) and draws[1] < self.on_object[frame]
            target = objects[int(draws[0] * len(objects))] if is_on_object else None
            scale = augment.scale[0] + (augment.scale[1] - augment.scale[0]) * draws[2]
            placements.append(windows.window(rect, self.sizes[frame], scale, target, size, draws[3:]))
        return placements


@lru_cache(maxsize=8)
def _shuffled(seed: int, pool: int, passes: int, length: int) -> np.ndarray:
    return np.random.default_rng([seed, passes, pool + 1]).permutation(length)


def padded(targets: list[np.ndarray]) -> np.ndarray:
    """One array whose length is a power of two, so that few shapes occur. No target is ever cut off."""
    length = max(_FEWEST_TARGETS, 1 << (max(map(len, targets)) - 1).bit_length())
    result = np.zeros((len(targets), length, targets[0].shape[1]), np.float32)
    result[..., :5] = 0, 0, 1, 1, PADDING
    for row, boxes in zip(result, targets, strict=True):
        row[: len(boxes)] = boxes
    return result
