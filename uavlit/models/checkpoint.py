"""Our checkpoints, and YOLOv5's release files. Reading either runs no code."""

import os
import pickle
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from uavlit.config.card import ModelCard
from uavlit.config.model import ModelConfig
from uavlit.config.parts import permitted
from uavlit.errors import UserError
from uavlit.io.files import replacing
from uavlit.io.versions import FORMAT_VERSION, check_format_version
from uavlit.models import yolov5
from uavlit.models.network import Network
from uavlit.models.parts import new_network

AVERAGE_PREFIX = "average."


@dataclass(frozen=True)
class Weights:
    model: ModelConfig
    card: ModelCard
    state: dict[str, Tensor]
    settings: dict[str, Any] = field(default_factory=dict)  # of the run that made them
    path: Path | None = None

    def network(self, allow: Collection[str] = ()) -> Network:
        """`allow` has the class_path of each part of the user's own that may be imported for it."""
        parts = self.model.model_dump(include={"backbone", "neck", "head"})
        keys = self.model.model_dump() | permitted(parts, allow, self.path) | {"pretrained": False}
        network = new_network(ModelConfig.model_validate(keys), len(self.card.classes))
        network.load_state_dict(self.state)
        return network.eval()


def header(model: ModelConfig, card: ModelCard) -> dict[str, Any]:
    """What a checkpoint holds beside Lightning's entries: plain values only."""
    return {
        "format_version": FORMAT_VERSION,
        "model": model.model_dump(mode="json"),
        "card": card.model_dump(mode="json"),
    }


def write_checkpoint(content: dict[str, Any], path: Path) -> None:
    """The file is whole, or as it was before."""
    with replacing(path) as partial, partial.open("wb") as file:
        try:
            torch.save(content, file)
        except RuntimeError as error:  # how torch reports that closing failed after a failed write
            raise error.__context__ or error from None
        file.flush()
        os.fsync(file.fileno())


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
    if "config" in content and "activation" not in content["model"]:  # format version 1 had only SiLU
        for keys in (content, content["config"], content.get("hyper_parameters", {})):
            keys.get("model", {})["activation"] = "silu"
    return content


def read_weights(path: Path) -> Weights:
    """The EMA weights."""
    return weights_in(read_checkpoint(path), path)


def weights_in(content: dict[str, Any], path: Path) -> Weights:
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
        path,
    )
