"""The zoom, the network and its card, fitted to the training data."""

import logging

import numpy as np
import torch

from uavlit.boxes import sides
from uavlit.config.card import ModelCard
from uavlit.config.schema import FitConfig, ModelConfig
from uavlit.data.migration import with_frames_of_version_1
from uavlit.data.mixture import Mixture
from uavlit.data.sampling import windows
from uavlit.data.sampling.stream import Stream
from uavlit.data.sampling.zoom import fitting_zoom, halved_passes
from uavlit.data.seen import Seen
from uavlit.models.anchor_head import AnchorHead
from uavlit.models.anchors import fitted_anchors, matched_share
from uavlit.models.checkpoint import read_weights
from uavlit.models.network import Network
from uavlit.models.transfer import check_has_weights, initial_network

log = logging.getLogger(__name__)


def seen_before(config: ModelConfig) -> Seen:
    """The frames that the starting weights were trained on."""
    if not config.init_from:
        return Seen()
    check_has_weights(config)
    weights = read_weights(config.init_from)
    return Seen.of(with_frames_of_version_1(weights.card, weights.settings, config.init_from.parent))


def chosen_zoom(config: FitConfig, mixture: Mixture) -> float:
    """By the real objects, if there are any. Starting weights keep theirs, unless the objects are far from it."""
    if config.data.zoom != "auto":
        return config.data.zoom
    if config.data.sampling == "resize":
        return 1.0
    real = mixture.train.take(np.arange(mixture.real_count))
    zoom = fitting_zoom(real if real.has_objects.any() else mixture.train, config.model.strides[0])
    card = read_weights(config.model.init_from).card if config.model.init_from else None
    if card and not card.resize_to and 1 / 1.5 < card.zoom / zoom < 1.5:
        zoom = card.zoom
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
    objects = stream.labels >= 0
    return ModelCard(
        classes=stream.records.classes,
        category_ids=stream.records.category_ids,
        stride=config.model.strides[-1],
        resize_to=size if stream.resizes else None,
        zoom=stream.zoom,
        reach=None if stream.resizes else windows.reach(size),
        halvings=0 if stream.resizes else halved_passes(stream.boxes[objects], stream.labels[objects], size),
        thermal_range=config.data.thermal_range,
    )


def _object_sides(stream: Stream) -> np.ndarray:
    return sides(stream.boxes[stream.labels >= 0])
