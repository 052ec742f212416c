"""Makes the optimiser that the `optimizer` keys name, over the network's parameters in groups of a kind."""

from itertools import groupby
from typing import Any, Protocol

from torch import Tensor, nn

from uavlit.config.parts import spec_of
from uavlit.config.schema import OptimizerConfig
from uavlit.training import flat
from uavlit.training.optimizer import FlatOptimizer, matrix_shape

_KINDS = ("matrices", "weights", "scales", "biases", "fusion")  # in their order in memory
_DECAYED = ("matrices", "weights")


class Optimizer(Protocol):
    """As any torch.optim.Optimizer. Its constructor may ask for `params`, `lr` and `momentum`."""

    param_groups: list[dict[str, Any]]

    def step(self, closure: Any = None) -> Any: ...
    def zero_grad(self) -> None: ...
    def state_dict(self) -> dict[str, Any]: ...
    def load_state_dict(self, state_dict: dict[str, Any]) -> None: ...


def new_optimizer(network: nn.Module, config: OptimizerConfig, bfloat16: bool = False, capture: bool = False) -> Any:
    spec = config.own_part or spec_of(FlatOptimizer, rule=config.name, bfloat16=bfloat16, capture=capture)
    usual_decay = 0.0005 if config.name == "sgd" else 0.05
    decay = spec.init_args.get("weight_decay", usual_decay if config.weight_decay is None else config.weight_decay)
    return spec.create(Optimizer, params=_groups(network, decay), lr=config.peak_lr, momentum=config.momentum)


def _groups(network: nn.Module, weight_decay: float) -> list[dict[str, Any]]:
    """Matrices of one shape stand side by side, for Muon."""
    trained = [(_kind(name, one), one) for name, one in network.named_parameters() if one.requires_grad]
    trained.sort(key=lambda entry: (_KINDS.index(entry[0]), matrix_shape(entry[1])))
    return [
        {"name": kind, "params": [one for _, one in entries], "weight_decay": weight_decay * (kind in _DECAYED)}
        for kind, entries in groupby(trained, lambda entry: entry[0])
    ]


def _kind(name: str, parameter: Tensor) -> str:
    if name.endswith(".fusion"):
        return "fusion"
    if parameter.ndim < 2:
        return "biases" if name.endswith("bias") else "scales"
    # Muon suits hidden layers: not the stem, depthwise filters, embeddings or the outputs.
    hidden = parameter.ndim in (2, 4) and min(parameter.shape[:2]) >= 8 and not name.startswith("head.outputs")
    return "matrices" if hidden and parameter.numel() == flat.padded_length(parameter) else "weights"
