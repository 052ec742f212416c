"""Opens whatever --ckpt names. An ONNX file is opened without importing torch."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from uavlit.config.card import ModelCard
from uavlit.errors import UserError
from uavlit.inference.detector import Engine


@dataclass(frozen=True)
class Trained:
    engine: Engine
    card: ModelCard
    settings: dict[str, Any] = field(default_factory=dict)  # of the run that made it, as far as they are known
    network: Any = None  # the PyTorch one, unless it is ONNX


def load_trained(path: Path, device: str | None = None, allow: Collection[str] = ()) -> Trained:
    if not path.is_file():
        raise UserError(f"There is no checkpoint at {path}. Give a file, such as last.ckpt in a run's folder.")
    if path.suffix.lower() == ".onnx":
        from uavlit.inference.engines.onnx import onnx_engine

        return Trained(*onnx_engine(path, device))
    from uavlit.inference.engines.devices import chosen_device
    from uavlit.inference.engines.torch import torch_engine
    from uavlit.models.checkpoint import read_weights

    weights = read_weights(path)
    network = weights.network(allow)
    # A release file runs in float32, as it does in the tool that made it.
    exact = weights.settings.get("trainer", {}).get("precision", "32-true") == "32-true"
    return Trained(torch_engine(network, chosen_device(device), exact), weights.card, weights.settings, network)
