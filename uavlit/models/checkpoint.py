"""Reads trained weights: one of our checkpoints or a YOLOv5 release file. Neither can run code."""

import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from uavlit.config.card import ModelCard
from uavlit.config.schema import ModelConfig
from uavlit.errors import UserError
from uavlit.io.versions import FORMAT_VERSION, check_format_version
from uavlit.models import yolov5
from uavlit.models.network import Network

AVERAGE_PREFIX = "average."


@dataclass(frozen=True)
class Weights:
    model: ModelConfig
    card: ModelCard
    state: dict[str, Tensor]
    settings: dict[str, Any] = field(default_factory=dict)  # of the run that made them

    def network(self) -> Network:
        network = Network(self.model.model_copy(update={"pretrained": False}), len(self.card.classes))
        network.load_state_dict(self.state)
        return network.eval()


def header(model: ModelConfig, card: ModelCard) -> dict[str, Any]:
    """What a checkpoint holds beside Lightning's entries: plain values only."""
    return {
        "format_version": FORMAT_VERSION,
        "model": model.model_dump(mode="json"),
        "card": card.model_dump(mode="json"),
    }


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Any class that the file names is replaced by an inert stand-in."""
    if not path.is_file():
        raise UserError(f"There is no checkpoint at {path}.")
    try:
        named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        with torch.serialization.safe_globals([(yolov5.stand_in(name), name) for name in named]):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, ValueError, EOFError, KeyError, OSError):
        raise UserError(f"{path} is damaged, or is neither a uavlit checkpoint nor a YOLOv5 release file.") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} is neither a uavlit checkpoint nor a YOLOv5 release file.")
    check_format_version(content.get("format_version", 0), path)
    return content


def read_weights(path: Path) -> Weights:
    """The averaged weights."""
    content = read_checkpoint(path)
    if "format_version" not in content:
        return Weights(*yolov5.converted(content, path))
    state = {
        key.removeprefix(AVERAGE_PREFIX): value
        for key, value in content["state_dict"].items()
        if key.startswith(AVERAGE_PREFIX)
    }
    return Weights(
        ModelConfig.model_validate(content["model"]),
        ModelCard.model_validate(content["card"]),
        state,
        content["config"],
    )
