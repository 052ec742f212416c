"""Takes the tensors out of a YOLOv5 release file (v6.0 to v7.0; n, s or m; P5, P6 or P2) and gives them our names."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from uavlit.config.card import ModelCard
from uavlit.config.model import FusionConfig, ModelConfig
from uavlit.errors import UserError
from uavlit.models.blocks import C3, Bottleneck, PyramidPooling
from uavlit.models.network import Network
from uavlit.models.parts import new_network

_SIZE_BY_STEM_WIDTH = {16: "n", 32: "s", 48: "m"}
_THEIR_NAMES: dict[type, dict[str, str]] = {
    C3: {"entry": "cv1", "bypass": "cv2", "mixer": "cv3", "chain": "m"},
    Bottleneck: {"first": "cv1", "second": "cv2"},
    PyramidPooling: {"entry": "cv1", "mixer": "cv2"},
}


class _StandIn:
    """Keeps a pickled object's attributes and has none of its behaviour."""

    def __init__(self, *ignored: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):
            self.__dict__.update(state)


def stand_in(name: str) -> type:
    return type(name, (_StandIn,), {})


def converted(content: dict[str, Any], path: Path) -> tuple[ModelConfig, ModelCard, dict[str, Tensor]]:
    try:
        model: Any = content.get("ema") or content["model"]
        *body, head = model._modules["model"]._modules.values()
        strides = [int(stride) for stride in model.stride]
        size = _SIZE_BY_STEM_WIDTH[len(body[0]._modules["conv"]._parameters["weight"])]
        names = [model.names[number] for number in range(len(model.names))]
        config = ModelConfig.model_validate(
            {"size": size, "strides": strides, "head": "anchor", "fusion": FusionConfig(learn=False)}
        )
        network = new_network(config, len(names))
        theirs = [layer for layer in body if layer._modules] + list(head._modules["m"]._modules.values())
        state = network.state_dict()
        for name, layer in zip(_layer_names(network), theirs, strict=True):
            state.update(_tensors(name, network.get_submodule(name), layer))
        state["head.anchors"] = head._buffers["anchors"].float() * torch.tensor(strides)[:, None, None]
        network.load_state_dict(state)
    except (KeyError, AttributeError, TypeError, ValueError, RuntimeError):
        raise UserError(
            f"{path} is neither a uavlit checkpoint nor an anchor-based YOLOv5 n, s or m file of v6.0 to v7.0. "
            "The files whose names end in 'u' hold another model."
        ) from None
    card = ModelCard(
        classes=tuple(names),
        category_ids=tuple(range(len(names))),
        stride=strides[-1],
        resize_to=1280 if strides[-1] == 64 else 640,
        seen_frames="",  # none of the user's
    )
    return config, card, network.state_dict()


def _layer_names(network: Network) -> list[str]:
    """Ours are declared in the order of theirs, once upsampling and joins, which hold no tensors, are left out."""
    neck = [
        f"neck.{direction}.{stride}.{part}"
        for direction, joins in network.neck.named_children()
        for stride, join in joins.named_children()
        for part, _ in join.named_children()
    ]
    backbone = [f"backbone.layers.{number}" for number, _ in network.get_submodule("backbone.layers").named_children()]
    return backbone + neck + [f"head.outputs.{stride}" for stride in network.strides]


def _tensors(name: str, ours: nn.Module, theirs: Any) -> Iterator[tuple[str, Tensor]]:
    for key, tensor in (theirs._parameters | theirs._buffers).items():
        if tensor is not None:
            yield f"{name}.{key}", tensor.detach()
    if len(list(ours.children())) != sum(
        key not in ("act", "m") or bool(part._modules) for key, part in theirs._modules.items()
    ):
        raise ValueError(f"{name} has other parts than ours")
    renames = _THEIR_NAMES.get(type(ours), {"norm": "bn"})
    for key, part in ours.named_children():
        yield from _tensors(f"{name}.{key}", part, theirs._modules[renames.get(key, key)])
