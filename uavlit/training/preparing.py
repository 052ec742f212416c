"""The zoom, the network and its card, fitted to the training data."""

import logging

import numpy as np
import torch

from uavlit.boxes import sides
from uavlit.config.card import ModelCard
from uavlit.config.schema import FitConfig
from uavlit.data.mixture import Mixture
from uavlit.data.sampling import windows
from uavlit.data.sampling.stream import Stream
from uavlit.models.anchor_head import AnchorHead
from uavlit.models.anchors import fitted_anchors, matched_share
from uavlit.models.network import Network
from uavlit.models.transfer import initial_network

log = logging.getLogger(__name__)


def chosen_zoom(config: FitConfig, mixture: Mixture) -> float:
    """By the real objects, if there are any."""
    if config.data.zoom != "auto":
        return config.data.zoom
    if config.data.sampling == "resize":
        return 1.0
    records, objects = mixture.train, ~mixture.train.ignored
    real_objects = objects[: records.offsets[mixture.real_count]].sum()  # they come first
    chosen = slice(real_objects or None)
    zoom = windows.fitting_zoom(
        records.object_sizes()[chosen], records.labels[objects][chosen], config.model.strides[0]
    )
    if zoom != 1:
        log.info("To suit the objects' sizes, frames are resized by %.2g, in training and in prediction.", zoom)
    return zoom


def new_network(config: FitConfig, stream: Stream) -> Network:
    torch.manual_seed(config.seed)
    network = initial_network(config.model, stream.records.classes)
    if isinstance(network.head, AnchorHead):
        sizes, anchors = _object_sides(stream), network.head.anchors.numpy()
        if config.model.fit_anchors:
            anchors[:] = fitted_anchors(sizes, anchors)
        if (share := matched_share(sizes, anchors)) < 1:
            log.info(
                "%d of %d training boxes match no anchor at their own scale.",
                round((1 - share) * len(sizes)),
                len(sizes),
            )
    return network


def model_card(config: FitConfig, stream: Stream) -> ModelCard:
    size = config.data.image_size
    longest = float(np.percentile(_object_sides(stream).max(1), 99))
    return ModelCard(
        classes=stream.records.classes,
        category_ids=stream.records.category_ids,
        stride=config.model.strides[-1],
        resize_to=size if stream.resizes else None,
        zoom=stream.zoom,
        reach=None if stream.resizes else windows.reach(size),
        halvings=0 if stream.resizes else windows.halvings(longest, size),
        thermal_range=config.data.thermal_range,
    )


def _object_sides(stream: Stream) -> np.ndarray:
    return sides(stream.boxes[stream.labels >= 0])
