"""A recipe's network, changed to that of the file that it starts from."""

import logging
from collections.abc import Collection
from pathlib import Path
from typing import Any

from uavlit.config.model import ModelConfig
from uavlit.config.parts import ClassSpec, name_of_part
from uavlit.config.recipes import load_section
from uavlit.errors import UserError
from uavlit.models.checkpoint import read_weights
from uavlit.models.transfer import check_has_weights

log = logging.getLogger(__name__)

_BEHIND_THE_BACKBONE = ("strides", "neck", "head")  # these may differ from the file's, and then start at random
ADOPTED_KEYS = {*_BEHIND_THE_BACKBONE, "backbone", "backbone_args", "size", "pretrained", "activation", "fit_anchors"}


def with_network_of_weights(config: ModelConfig, insisted: Collection[str] = ()) -> ModelConfig:
    """`insisted` are the dotted keys that were given on their own, and so hold against the file, or are an error."""
    if not isinstance(config.init_from, Path):
        return config
    check_has_weights(config)
    taken = _taken(read_weights(config.init_from).model, config, insisted)
    for key, value in taken.items():
        if name_of_part(value) == name_of_part(own := getattr(config, key)):
            continue
        if isinstance(value, ClassSpec):
            raise UserError(
                f"{config.init_from} has a part of your own, {value.class_path}. A checkpoint imports nothing by "
                f"itself: set model.{key}.class_path to that."
            )
        if f"model.{key}" in insisted and key in ("backbone", "size"):
            raise UserError(f"{config.init_from} has model.{key} {value}, not {name_of_part(own)}. Leave that key out.")
    built_in = {key: value for key, value in taken.items() if not isinstance(value, ClassSpec)}
    settled = load_section(ModelConfig, "model", config.model_dump(mode="json") | built_in)
    if changes := [f"{key} {value}" for key, value in settled.network.items() if value != config.network[key]]:
        log.info("From %s the network takes %s.", config.init_from.name, ", ".join(changes))
    return settled


def _taken(theirs: ModelConfig, ours: ModelConfig, insisted: Collection[str]) -> dict[str, Any]:
    """With another backbone the recipe's network is of no use. With the same, the keys that the recipe sets hold."""
    if _has_same_backbone(theirs, ours):
        taken = {key: getattr(theirs, key) for key in _BEHIND_THE_BACKBONE if key not in ours.model_fields_set}
    else:
        keys = ["backbone", "backbone_args", "size"]
        keys += [key for key in _BEHIND_THE_BACKBONE if f"model.{key}" not in insisted]
        taken = {key: getattr(theirs, key) for key in keys} | {"pretrained": False}
    if ours.activation == "auto":
        taken["activation"] = theirs.chosen_activation
    if theirs.head == "anchor" and (ours.head != "anchor" or "fit_anchors" not in ours.model_fields_set):
        taken["fit_anchors"] = False  # its head has learned sizes in units of its own anchors
    return taken


def _has_same_backbone(theirs: ModelConfig, ours: ModelConfig) -> bool:
    has_sizes = ours.backbone in ("csp", "plain")
    return name_of_part(theirs.backbone) == name_of_part(ours.backbone) and (theirs.size == ours.size or not has_sizes)
