"""Finds objects in frames of any size, with any network that takes pixels and gives candidates."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from uavlit.boxes import Detections, areas, clipped, sides
from uavlit.config.card import ModelCard
from uavlit.config.schema import EvalConfig
from uavlit.inference.nms import candidates, suppressed
from uavlit.inference.tiling import Tile, tiles
from uavlit.io.images import PADDING_GREY, resized, scaled_size

_WHOLE_FRAME_PIXELS = 4_200_000  # a larger frame is tiled, which bounds the memory
_TILE = 1536


@dataclass(frozen=True)
class Engine:
    """A network on its hardware: from (B, H, W, 3) uint8 to (B, candidates, 4 + classes) float32."""

    run: Callable[[np.ndarray], np.ndarray]
    batch_pixels: int
    fixed_size_wh: tuple[int, int] | None = None


@dataclass(frozen=True)
class _View:
    """One input to the network: a tile of one frame at one scale."""

    frame: int
    pixels: np.ndarray
    tile: Tile
    scale: np.ndarray  # (2,) of the view's pixels to the frame's
    shortest: float  # boxes whose longer side is less than this, in the view's pixels, are left to a finer view


@dataclass(frozen=True)
class Detector:
    engine: Engine
    card: ModelCard
    config: EvalConfig

    def __call__(self, frames: Sequence[np.ndarray]) -> list[Detections]:
        """Boxes are in each frame's own pixels."""
        by_shape = defaultdict(list)
        for number, frame in enumerate(frames):
            for view in self._views(number, frame):
                by_shape[self._input_shape(view)].append(view)
        found: list[list[Detections]] = [[] for _ in frames]
        for (height, width), views in by_shape.items():
            count = max(1, self.engine.batch_pixels // (height * width))
            for batch in (views[start : start + count] for start in range(0, len(views), count)):
                inputs = np.full((len(batch), height, width, 3), PADDING_GREY, np.uint8)
                for slot, view in zip(inputs, batch, strict=True):
                    slot[: view.pixels.shape[0], : view.pixels.shape[1]] = view.pixels
                for outputs, view in zip(self.engine.run(inputs), batch, strict=True):
                    found[view.frame].append(
                        self._in_frame(candidates(outputs, self.config.conf, height * width), view)
                    )
        return [self._merged(parts, frame) for parts, frame in zip(found, frames, strict=True)]

    def _views(self, number: int, frame: np.ndarray) -> list[_View]:
        card, views = self.card, []
        size = np.array(frame.shape[1::-1])
        for halving in range(card.halvings + 1):
            frame = resized(frame, scaled_size(size, card.scale(size) / 2**halving))
            shortest = 0.4 * (card.reach or 0) if halving else 0  # a little below where the finer view's reach ends
            for tile in self._tiles(frame.shape[1], frame.shape[0]):
                left, top, right, bottom = tile.rect
                views.append(
                    _View(number, frame[top:bottom, left:right], tile, np.array(frame.shape[1::-1]) / size, shortest)
                )
        return views

    def _tiles(self, width: int, height: int) -> list[Tile]:
        longest = self.config.tile or (_TILE if width * height > _WHOLE_FRAME_PIXELS else max(width, height))
        if (fixed := self.engine.fixed_size_wh) and (min(width, longest) > fixed[0] or min(height, longest) > fixed[1]):
            longest = min(fixed)
        stride = self.card.stride
        overlap = stride * math.ceil(max(128, self.card.reach or 0) / stride)
        return tiles(
            width, height, longest // stride * stride if longest < max(width, height) else longest, overlap, stride
        )

    def _input_shape(self, view: _View) -> tuple[int, int]:
        if fixed := self.engine.fixed_size_wh:
            return fixed[1], fixed[0]
        height, width = (self.card.stride * math.ceil(side / self.card.stride) for side in view.pixels.shape[:2])
        return height, width

    def _in_frame(self, found: Detections, view: _View) -> Detections:
        boxes = found.boxes + view.tile.rect[:2] * 2
        kept = view.tile.owns(boxes) & (sides(boxes).max(1) >= view.shortest)
        return replace(found, boxes=boxes / np.tile(view.scale, 2))[kept]

    def _merged(self, parts: list[Detections], frame: np.ndarray) -> Detections:
        found = Detections.joined(parts)
        # Rounded here, once, so that a saved file holds exactly what was scored. 64ths are exact in binary.
        found = Detections(
            np.round(clipped(found.boxes, frame.shape[1::-1]) * 64) / 64, found.scores.round(7), found.labels
        )
        return suppressed(found[areas(found.boxes) > 0], self.config.nms_iou)
