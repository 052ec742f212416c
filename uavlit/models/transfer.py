"""A network ready to train: new, or started from trained weights."""

import logging
from collections.abc import Sequence
from itertools import accumulate

import torch
from torch import Tensor

from uavlit.config.kinds import class_for, kind_of
from uavlit.config.model import ModelConfig
from uavlit.config.parts import name_of_part
from uavlit.errors import UserError, some_of
from uavlit.io.names import folded
from uavlit.models.checkpoint import Weights, read_weights
from uavlit.models.heads.anchor import AnchorHead
from uavlit.models.necks.fusion import fusion_weights
from uavlit.models.network import Network
from uavlit.models.parts import new_head, new_network

log = logging.getLogger(__name__)


def check_has_weights(config: ModelConfig) -> None:
    if config.starting_weights and not config.starting_weights.is_file():
        raise UserError(f"model.init_from: there is no checkpoint at {config.starting_weights}.")
    if config.transfer == "frozen_backbone" and not (config.starting_weights or config.pretrained):
        raise UserError(
            "model.transfer is frozen_backbone, but the backbone has no trained weights to keep. "
            "Set model.init_from, or set model.transfer to full."
        )


def initial_network(config: ModelConfig, classes: Sequence[str]) -> Network:
    check_has_weights(config)
    needs_download = config.pretrained and not config.starting_weights
    network = new_network(config.model_copy(update={"pretrained": needs_download}), len(classes))
    if config.starting_weights:
        _transfer(read_weights(config.starting_weights), network, config, classes)
    if config.fusion.init is not None:
        for weight in fusion_weights(network.neck).values():
            weight.data.fill_(config.fusion.init)
    return network


def _transfer(source: Weights, network: Network, config: ModelConfig, classes: Sequence[str]) -> None:
    theirs, state = source.model, network.state_dict()
    taken = {
        key: tensor
        for key, tensor in source.state.items()
        if key in state and state[key].shape == tensor.shape and not key.startswith("head.outputs")
    }
    if theirs.strides != config.strides:
        taken.pop("head.anchors", None)
    common = _common_classes(source, network, classes)
    if name_of_part(theirs.head) == name_of_part(config.head) and hasattr(network.head, "class_channels"):
        taken |= _output_layers(source, network, config, common)
    network.load_state_dict(taken, strict=False)

    random = _parts_of([key for key, _ in network.named_parameters() if key not in taken], list(state))
    if any(key.startswith("head.outputs") for key in taken):
        random += [f"the score of {name}" for label, name in enumerate(classes) if label not in common]
    origin = "the shipped weights" if config.init_from == "auto" else config.init_from
    log.info("Starting from %s.%s", origin, f" These start at random: {some_of(random, 12)}." if random else "")


def _parts_of(keys: list[str], all_keys: list[str]) -> list[str]:
    """The largest modules that hold only these parameters, and their statistics."""
    others = [key for key in all_keys if key not in keys and key.endswith("weight")]

    def outermost(key: str) -> str:
        prefixes = accumulate(key.split("."), lambda outer, name: f"{outer}.{name}")
        return next((one for one in prefixes if not any(other.startswith(f"{one}.") for other in others)), key)

    return list(dict.fromkeys(map(outermost, keys)))


def _common_classes(source: Weights, network: Network, classes: Sequence[str]) -> dict[int, int]:
    theirs = source.card.classes
    if isinstance(network.head, AnchorHead) and len(theirs) == 1 and len(classes) > 1:
        return {}  # a lone class's logit was never trained, and says "certain" of every object
    return matching_classes(classes, theirs)


def matching_classes(classes: Sequence[str], theirs: Sequence[str]) -> dict[int, int]:
    """For each of our labels, theirs of the same name, or else of the same meaning: "pedestrian" takes "person"."""
    by_name = {folded(name): label for label, name in enumerate(theirs)}
    found = (by_name.get(folded(name), class_for(kind_of(name), theirs)) for name in classes)
    return {ours: label for ours, label in enumerate(found) if label is not None}


def _output_layers(source: Weights, network: Network, config: ModelConfig, common: dict[int, int]) -> dict[str, Tensor]:
    """Box and objectness outputs carry over, and so do those of the common classes."""
    shared, per_class = network.head.class_channels()
    their_head = new_head(config, network.neck.channels, network.strides, len(source.card.classes))
    their_shared, their_per_class = their_head.class_channels()
    rows = torch.cat([shared, per_class[list(common)].flatten()])
    their_rows = torch.cat([their_shared, their_per_class[list(common.values())].flatten()])
    layers = {}
    for key, tensor in network.state_dict().items():
        if key.startswith("head.outputs") and key in source.state and source.state[key].shape[1:] == tensor.shape[1:]:
            layers[key] = tensor.index_put((rows,), source.state[key][their_rows].to(tensor.dtype))
    return layers
