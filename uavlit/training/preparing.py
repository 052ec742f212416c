"""The network and its card, fitted to the training data."""

import logging

import numpy as np

from uavlit.boxes import sides
from uavlit.config.card import ModelCard
from uavlit.config.model import ModelConfig
from uavlit.config.schema import DataConfig
from uavlit.data.migration import with_frames_of_version_1
from uavlit.data.mixture import Mixture
from uavlit.data.sampling import windows
from uavlit.data.sampling.zoom import chosen_zoom, halved_passes, zoomed
from uavlit.data.seen import Seen
from uavlit.models.checkpoint import read_weights
from uavlit.models.heads.anchor import AnchorHead
from uavlit.models.heads.anchor_sizes import fitted_anchors, matched_share
from uavlit.models.network import Network
from uavlit.models.transfer import check_has_weights, initial_network

log = logging.getLogger(__name__)


def starting_card(config: ModelConfig) -> ModelCard | None:
    """That of `init_from`."""
    check_has_weights(config)
    if not (path := config.starting_weights):
        return None
    weights = read_weights(path)
    return with_frames_of_version_1(weights.card, weights.settings, path.parent)


def seen_by(card: ModelCard | None) -> Seen:
    return Seen.of(card) if card else Seen()


def fitted_to_data(
    config: ModelConfig, data: DataConfig, mixture: Mixture, start: ModelCard | None
) -> tuple[Network, ModelCard]:
    """`start` is the card of the starting weights."""
    zoom = chosen_zoom(data, mixture, config.strides[0], start, may_enlarge=config.init_from == "auto")
    is_object = ~mixture.train.ignored
    boxes, labels = zoomed(mixture.train, data, zoom)[1][is_object], mixture.train.labels[is_object]
    network = initial_network(config, mixture.train.classes)
    if isinstance(network.head, AnchorHead):
        _check_anchors(network.head.anchors.numpy(), sides(boxes), config.fit_anchors)
    resizes = data.sampling == "resize"
    card = ModelCard(
        classes=mixture.train.classes,
        category_ids=mixture.train.category_ids,
        stride=config.strides[-1],
        resize_to=data.image_size if resizes else None,
        zoom=zoom,
        reach=None if resizes else windows.reach(data.image_size),
        halvings=0 if resizes else halved_passes(boxes, labels, data.image_size),
        thermal_range=data.thermal_range,
        seen_frames=(start and start.seen_frames) or "",
        scored_sets=start.scored_sets if start else {},
    )
    return network, card


def freeze(network: Network, config: ModelConfig) -> None:
    """Whatever is not to change."""
    if config.transfer == "frozen_backbone":
        network.freeze_backbone(config.frozen_layers, config.frozen_statistics)
    if config.keep_statistics is True:
        network.keep_statistics()


def _check_anchors(anchors: np.ndarray, sizes: np.ndarray, fit: bool) -> None:
    """With `fit`, anchors that miss boxes are replaced, in place."""
    if fit:
        anchors[:] = fitted_anchors(sizes, anchors)
    if unmatched := round((1 - matched_share(sizes, anchors)) * len(sizes)):
        log.info("%d of %d training boxes match no anchor at their own scale.", unmatched, len(sizes))
