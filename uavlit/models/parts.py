"""Makes a network and its loss from the `model` keys."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from uavlit.boxes import PADDING
from uavlit.config.model import ModelConfig
from uavlit.config.parts import ClassSpec, spec_of
from uavlit.errors import UserError
from uavlit.models.backbones.csp import CspBackbone
from uavlit.models.backbones.plain import PlainBackbone
from uavlit.models.backbones.timm import TimmBackbone
from uavlit.models.blocks import Conv
from uavlit.models.heads.anchor import AnchorHead
from uavlit.models.heads.anchor_free import AnchorFreeHead
from uavlit.models.interfaces import Backbone, Head, Loss, Neck
from uavlit.models.losses.anchor import AnchorLoss
from uavlit.models.losses.anchor_free import AnchorFreeLoss
from uavlit.models.necks.pan import PanNeck
from uavlit.models.necks.top_down import TopDownNeck
from uavlit.models.network import Network

_BACKBONES = {"csp": CspBackbone, "plain": PlainBackbone}
_NECKS = {"pan": PanNeck, "top_down": TopDownNeck}


def new_network(config: ModelConfig, num_classes: int) -> Network:
    backbone = _module(_backbone_spec(config), Backbone, strides=config.strides, size=config.size)
    neck = _module(
        _neck_spec(config),
        Neck,
        in_channels=list(backbone.channels),
        strides=config.strides,
        size=config.size,
        learn_fusion=config.fusion.learn,
    )
    strides = config.strides[: len(neck.channels)]
    network = Network(backbone, neck, new_head(config, list(neck.channels), strides, num_classes), strides)
    for block in network.modules():
        if isinstance(block, Conv):
            block.activation = config.chosen_activation
    if config.has_own_parts:
        _try_out(network, config, num_classes)
    return network


def new_head(config: ModelConfig, in_channels: Sequence[int], strides: Sequence[int], num_classes: int) -> Any:
    return _module(_head_spec(config), Head, in_channels=in_channels, strides=strides, num_classes=num_classes)


def new_loss(config: ModelConfig, network: Network, num_classes: int) -> Loss:
    """Unless the recipe names one, that which goes with the head."""
    if own := config.loss.own_part:
        spec = own.model_copy(update={"init_args": config.loss.gains | own.init_args})
    elif isinstance(network.head, AnchorHead | AnchorFreeHead):
        spec = spec_of(AnchorLoss if isinstance(network.head, AnchorHead) else AnchorFreeLoss, **config.loss.gains)
    else:
        raise UserError("A head of your own needs a loss that understands its outputs. Set model.loss.class_path.")
    loss = spec.create(Loss, head=network.head, strides=network.strides, num_classes=num_classes)
    if own:
        _try_out_loss(loss, own, network, config)
    return loss


def _backbone_spec(config: ModelConfig) -> ClassSpec:
    if isinstance(config.backbone, ClassSpec):
        return config.backbone
    if config.backbone in _BACKBONES:
        return spec_of(_BACKBONES[config.backbone])
    return spec_of(TimmBackbone, name=config.backbone, pretrained=config.pretrained, arguments=config.backbone_args)


def _neck_spec(config: ModelConfig) -> ClassSpec:
    neck = config.chosen_neck
    return neck if isinstance(neck, ClassSpec) else spec_of(_NECKS[neck])


def _head_spec(config: ModelConfig) -> ClassSpec:
    if isinstance(config.head, ClassSpec):
        return config.head
    if config.head == "anchor":
        return spec_of(AnchorHead)
    return spec_of(AnchorFreeHead, hidden=config.chosen_neck != "top_down")  # which ends in a convolution of its own


def _module(spec: ClassSpec, interface: type, **offered: Any) -> Any:
    part = spec.create(interface, **offered)
    if not isinstance(part, nn.Module):
        raise UserError(f"{spec.class_path} cannot serve as {interface.__name__}: it is not a torch.nn.Module.")
    return part


@torch.no_grad()
def _try_out(network: Network, config: ModelConfig, num_classes: int) -> None:
    """On a small frame, so that a part that does not keep to its interface is found before training."""
    height, width = 2 * config.strides[-1], 3 * config.strides[-1]
    features: Any = torch.zeros(1, 3, height, width)
    network.eval()
    for name, strides in (("backbone", config.strides), ("neck", network.strides)):
        part = getattr(network, name)
        features = part(features)
        promised = [
            (1, count, height // step, width // step) for count, step in zip(part.channels, strides, strict=False)
        ]
        given = [tuple(one.shape) for one in features] if isinstance(features, list | tuple) else "no list"
        if given != promised or len(promised) != len(strides):
            raise UserError(
                f"model.{name}: for a {width}x{height} frame it gives {given}. By its `channels` and the strides "
                f"{list(strides)}, it should give a list of maps with the shapes {promised}."
            )
    candidates = network(torch.zeros(1, height, width, 3, dtype=torch.uint8))
    if candidates.ndim != 3 or candidates.shape[-1] != 4 + num_classes:
        raise UserError(f"model.head: `decode` must give centres, sizes and a score for each of {num_classes} classes.")
    network.train()


@torch.no_grad()
def _try_out_loss(loss: Loss, spec: ClassSpec, network: Network, config: ModelConfig) -> None:
    size, was_training = 2 * config.strides[-1], network.training
    outputs = network.eval().raw_outputs(torch.zeros(1, size, size, 3, dtype=torch.uint8))
    network.train(was_training)
    try:
        terms = loss(outputs, torch.tensor([[[2.0, 2, 10, 10, 0], [0, 0, 1, 1, PADDING]]]), size)
    except TypeError as error:
        raise UserError(f"{spec.class_path} is called with outputs, targets and image_size: {error}") from error
    if not isinstance(terms, dict) or not all(
        isinstance(term, torch.Tensor) and term.ndim == 0 for term in terms.values()
    ):
        raise UserError(f"{spec.class_path} must return a dict of named terms, each a tensor that holds one number.")
