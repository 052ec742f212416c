"""`uavlit.load`: a detector for a loop of the user's own, on arrays."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, overload

import numpy as np

from uavlit.config import recipes
from uavlit.config.schema import EvalConfig
from uavlit.config.shipped import weights_path
from uavlit.errors import UserError, explained_os_errors
from uavlit.inference.detector import Detector
from uavlit.inference.loading import load_trained
from uavlit.io.thermal import ThermalRange, to_eight_bits


@dataclass
class Found:
    """The objects in one frame, the surest first."""

    boxes: np.ndarray  # (n, 4) left, top, right, bottom in the frame's pixels
    scores: np.ndarray  # (n,)
    names: list[str]  # of each one's class

    def __len__(self) -> int:
        return len(self.scores)


@dataclass(frozen=True)
class Predictor:
    """Call it with a frame, or with a list of frames of any sizes. A frame is an RGB, grey, 16-bit or float array."""

    detector: Detector

    @property
    def classes(self) -> tuple[str, ...]:
        return self.detector.card.classes

    @property
    def threshold(self) -> float:
        return self.detector.config.conf

    @overload
    def __call__(self, frames: np.ndarray) -> Found: ...
    @overload
    def __call__(self, frames: Sequence[np.ndarray]) -> list[Found]: ...
    def __call__(self, frames: Any) -> Found | list[Found]:
        is_several = isinstance(frames, list | tuple) or np.ndim(frames) == 4
        images = [_as_rgb(frame, self.detector.card.thermal_range) for frame in (frames if is_several else [frames])]
        results = [
            Found(found.boxes, found.scores, [self.classes[label] for label in found.labels])
            for found in self.detector(images)
        ]
        return results if is_several else results[0]


@explained_os_errors()
def load(
    ckpt: str | Path | None = None,
    *,
    conf: float | None = None,
    tile: int | None = None,
    device: str | None = None,
    allow: Collection[str] = (),
) -> Predictor:
    """Opens a detector, to call on frames. An ONNX file needs no torch.

    Args:
        ckpt: A checkpoint, an ONNX file or a YOLOv5 release file. By default the shipped detector.
        conf: The lowest score kept. By default the detector's stored threshold.
        tile: The longest side of a tile. By default only frames above 4.2 megapixels are tiled.
        device: Such as "cpu" or "cuda:1". By default a GPU if there is one.
        allow: The class_path of each part of your own that the checkpoint may import.
    """
    trained = load_trained(weights_path(ckpt), device, allow)
    keys = {"conf": trained.card.threshold if conf is None else conf, "tile": tile}
    config = recipes.load(EvalConfig, {**trained.settings.get("eval", {}), **keys})
    return Predictor(Detector(trained.engine, trained.card, config))


def _as_rgb(frame: Any, thermal_range: ThermalRange) -> np.ndarray:
    pixels = np.asarray(frame)
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not pixels.size or pixels.dtype.kind not in "uif":
        raise UserError(
            f"A frame is an array of numbers with the shape (height, width) or (height, width, 3), not {pixels.dtype} "
            f"with the shape {pixels.shape}. For files, use uavlit.predict."
        )
    pixels = pixels[..., :3]  # without any alpha channel
    if pixels.dtype != np.uint8:
        is_grey = pixels.shape[2] == 1
        pixels = np.atleast_3d(to_eight_bits(pixels[..., 0] if is_grey else pixels, thermal_range))
    return np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))
