"""A network ready to train: new, or started from trained weights."""

import logging
from collections.abc import Sequence

import torch
from torch import Tensor

from uavlit.config.parts import ClassSpec
from uavlit.config.schema import ModelConfig
from uavlit.errors import UserError
from uavlit.io.names import folded
from uavlit.models.checkpoint import Weights, read_weights
from uavlit.models.heads.anchor import AnchorHead
from uavlit.models.necks.fusion import fusion_weights
from uavlit.models.network import Network
from uavlit.models.parts import new_head, new_network

log = logging.getLogger(__name__)


def check_has_weights(config: ModelConfig) -> None:
    if config.init_from and not config.init_from.is_file():
        raise UserError(f"model.init_from: there is no checkpoint at {config.init_from}.")
    if config.transfer == "frozen_backbone" and not (config.init_from or config.pretrained):
        raise UserError(
            "model.transfer is frozen_backbone, but the backbone has no trained weights to keep. "
            "Set model.init_from, or set model.transfer to full."
        )


def initial_network(config: ModelConfig, classes: Sequence[str]) -> Network:
    check_has_weights(config)
    needs_download = config.pretrained and not config.init_from
    network = new_network(config.model_copy(update={"pretrained": needs_download}), len(classes))
    if config.init_from:
        _transfer(read_weights(config.init_from), network, config, classes)
    if config.fusion.init is not None:
        for weight in fusion_weights(network.neck).values():
            weight.data.fill_(config.fusion.init)
    return network


def _transfer(source: Weights, network: Network, config: ModelConfig, classes: Sequence[str]) -> None:
    theirs = source.model
    same_backbone = _name(theirs.backbone) == _name(config.backbone)
    if not same_backbone or (config.backbone in ("csp", "plain") and theirs.size != config.size):
        key = "size" if same_backbone else "backbone"
        raise UserError(
            f"{config.init_from} has model.{key} {_name(getattr(theirs, key))}, and the recipe has "
            f"{_name(getattr(config, key))}. Set model.backbone to {_name(theirs.backbone)} and "
            f"model.size to {theirs.size}."
        )
    state = network.state_dict()
    taken = {
        key: tensor
        for key, tensor in source.state.items()
        if key in state and state[key].shape == tensor.shape and not key.startswith("head.outputs")
    }
    if theirs.strides != config.strides:
        taken.pop("head.anchors", None)
    if _name(theirs.head) == _name(config.head) and hasattr(network.head, "class_channels"):
        taken |= _output_layers(source, network, config, classes)
    network.load_state_dict(taken, strict=False)
    log.info("Took %d of %d tensors from %s.", len(taken), len(state), config.init_from)


def _name(part: str | ClassSpec) -> str:
    return part.class_path if isinstance(part, ClassSpec) else part


def _output_layers(source: Weights, network: Network, config: ModelConfig, classes: Sequence[str]) -> dict[str, Tensor]:
    """Box and objectness outputs carry over, and so do those of each class that has the same name in both."""
    shared, per_class = network.head.class_channels()
    their_head = new_head(config, network.neck.channels, network.strides, len(source.card.classes))
    their_shared, their_per_class = their_head.class_channels()
    their_position = {folded(name): position for position, name in enumerate(source.card.classes)}
    common = {ours: their_position[folded(name)] for ours, name in enumerate(classes) if folded(name) in their_position}
    if isinstance(network.head, AnchorHead) and len(source.card.classes) == 1 and len(classes) > 1:
        common = {}  # a lone class's logit was never trained, and says "certain" of every object
    rows = torch.cat([shared, per_class[list(common)].flatten()])
    their_rows = torch.cat([their_shared, their_per_class[list(common.values())].flatten()])
    layers = {}
    for key, tensor in network.state_dict().items():
        if key.startswith("head.outputs") and key in source.state and source.state[key].shape[1:] == tensor.shape[1:]:
            layers[key] = tensor.index_put((rows,), source.state[key][their_rows].to(tensor.dtype))
    return layers
