"""What frames are resized by so that their objects suit the network, and which halved passes then find the rest."""

import logging
import math

import numpy as np

from uavlit.boxes import sides
from uavlit.config.card import ModelCard
from uavlit.config.schema import DataConfig
from uavlit.data.mixture import Mixture
from uavlit.data.records import Records
from uavlit.data.sampling import windows
from uavlit.io.images import scaled_size

log = logging.getLogger(__name__)

_NEAR_ENOUGH = 1.5  # a little over one step
_ENOUGH_PIXELS = 24  # for all but the smallest twentieth of each class. A loose box's object has half as many
_FEWEST_CELLS, _CELLS_FOR_OTHERS = 2.5, 4.5  # across the median object of each class
_FEWEST_OBJECTS = 10  # a class with fewer does not enlarge the frames for all others
_USUAL_STEPS, _MOST_STEPS = 1, 2  # of enlarging, each by the square root of two
_RESAMPLES, _MOST_FRAMES = 100, 500


def chosen_zoom(
    config: DataConfig,
    mixture: Mixture,
    finest_stride: int = 8,
    start: ModelCard | None = None,
    may_enlarge: bool = False,
) -> float:
    """By the real objects, if there are any. Starting weights keep their zoom, unless the objects are far from it.

    `may_enlarge` is for weights that have learned many sizes: smaller objects then always get the zoom that they need.
    """
    if config.zoom != "auto":
        return config.zoom
    if config.sampling == "resize":
        return 1.0
    real = mixture.train.take(np.arange(mixture.real_count))
    # Weights that learned on whole frames, as YOLOv5's did on COCO, know larger objects than ours do.
    cells = _CELLS_FOR_OTHERS if start and start.resize_to else _FEWEST_CELLS
    zoom = fitting_zoom(real if real.has_objects.any() else mixture.train, finest_stride, cells)
    inherited = start.zoom if start and not start.resize_to else None
    if inherited and max(inherited / zoom, zoom / inherited) < _NEAR_ENOUGH:
        zoom = max(zoom, inherited) if may_enlarge else inherited
    if zoom != 1:
        log.info("To suit the objects' sizes, frames are resized by %.2g, in training and in prediction.", zoom)
    return zoom


def zoomed(records: Records, config: DataConfig, zoom: float) -> tuple[np.ndarray, np.ndarray]:
    """The frames' sizes and their boxes, as the network gets them."""
    scale = config.image_size / records.sizes.max(1, keepdims=True) if config.sampling == "resize" else zoom
    sizes = scaled_size(records.sizes, scale)
    if (sizes == records.sizes).all():
        return sizes, records.boxes  # not a copy, which a large set would feel
    return sizes, records.boxes * np.tile(sizes / records.sizes, 2)[records.owners]


def fitting_zoom(records: Records, finest_stride: int, cells: float = _FEWEST_CELLS) -> float:
    """A power of the square root of two.

    Pixels beyond what the smallest objects need cost time and context. Objects of a cell or two are placed badly.
    """
    objects = ~records.ignored
    sizes, labels, frames = records.object_sizes(), records.labels[objects], records.owners[objects]
    classes, counts = np.unique(labels, return_counts=True)
    smallest = min(np.percentile(sizes[labels == label], 5) for label in classes)
    steps_allowed = min(_steps(_ENOUGH_PIXELS / smallest), 0)
    steps_needed = max(
        _steps_to_reach(cells * finest_stride, sizes[labels == label], frames[labels == label])
        for label in classes[counts >= min(_FEWEST_OBJECTS, counts.max())]
    )
    steps = min(max(steps_needed, steps_allowed), _MOST_STEPS)
    return 2 ** (steps / 2)


def _steps(ratio: float) -> int:
    return math.ceil(2 * math.log2(ratio))


def _steps_to_reach(pixels: float, sizes: np.ndarray, frames: np.ndarray) -> int:
    """For the median object. A few frames leave that uncertain, and then the usual zoom is taken if it may be right."""
    random = np.random.default_rng(0)
    by_frame = np.split(sizes, np.flatnonzero(np.diff(frames)) + 1)
    draws = random.integers(len(by_frame), size=(_RESAMPLES, min(len(by_frame), _MOST_FRAMES)))
    medians = [np.median(np.concatenate([by_frame[frame] for frame in draw])) for draw in draws]
    low, high = np.percentile(medians, [2.5, 97.5])
    return int(np.clip(_USUAL_STEPS, _steps(pixels / high), _steps(pixels / low)))


def halved_passes(boxes: np.ndarray, labels: np.ndarray, size: int) -> int:
    """How many a prediction needs, given the zoomed training objects and the windows' size.

    All but the largest hundredth of each class must come within a window's reach, and those within the window itself.
    """
    lengths = sides(boxes).max(1)
    usual = max(np.percentile(lengths[labels == label], 99) for label in np.unique(labels))
    return windows.halvings(float(max(usual, lengths.max() / 2)), size)
