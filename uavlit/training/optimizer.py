"""Muon, AdamW and Nesterov SGD, with gradient clipping and the weight average, in one update that a GPU can replay."""

import math
from collections.abc import Callable
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn

from uavlit.config.schema import OptimizerConfig
from uavlit.training import flat
from uavlit.training.capture import Captured
from uavlit.training.schedule import Rates

_KINDS = ("matrices", "weights", "scales", "biases", "fusion")  # in their order in memory
_DECAYED = ("matrices", "weights")
_SECOND_MOMENTUM = 0.99
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Jordan et al., 2024
_NEWTON_SCHULZ_STEPS = 5


class Optimizer(torch.optim.Optimizer):
    """Use: `add` each batch's gradients, `prepare` the step's rates, then `step`."""

    def __init__(
        self,
        network: nn.Module,
        average: nn.Module,
        config: OptimizerConfig,
        *,
        bfloat16: bool = False,
        capture: bool = False,
    ) -> None:
        trained = [(name, parameter) for name, parameter in network.named_parameters() if parameter.requires_grad]
        trained.sort(key=lambda entry: (_KINDS.index(_kind(*entry)), _matrix_shape(entry[1])))
        self.config = config
        self.decay = (
            config.weight_decay if config.weight_decay is not None else 0.0005 if config.name == "sgd" else 0.05
        )
        groups = [
            {
                "name": kind,
                "params": [parameter for _, parameter in entries],
                "weight_decay": self.decay * (kind in _DECAYED),
            }
            for kind, entries in groupby(trained, lambda entry: _kind(*entry))
        ]
        super().__init__(groups, {"lr": config.lr})

        self.trained = [parameter for _, parameter in trained]
        self.weights = flat.gather_in_place(self.trained)
        self.average_weights = flat.gather_in_place([average.get_parameter(name) for name, _ in trained])
        self.statistics, self.average_statistics = (
            flat.gather_in_place([buffer for name, buffer in model.named_buffers() if "running_" in name])
            for model in (network, average)
        )
        self.gradient, self.first_moment, self.second_moment = (torch.zeros_like(self.weights) for _ in range(3))
        self._gradient_views = flat.views(self.gradient, self.trained)
        self.updates = 0
        self.batches_added = 0

        self._matrix_dtype = torch.bfloat16 if bfloat16 else torch.float32
        self._due = False
        self._rates = torch.zeros(len(groups) + 4)
        self._update: Callable[[Tensor], Any] = Captured(self._apply) if capture else self._apply

    def add(self, loss: Tensor) -> None:
        gradients = torch.autograd.grad(loss, self.trained, materialize_grads=True)
        torch._foreach_add_(self._gradient_views, gradients)

    def prepare(self, rates: Rates) -> bool:
        """Returns whether enough batches have been added for the next `step` to update the weights."""
        self.batches_added += 1
        self._due = self.batches_added >= rates.batches_per_update
        if self._due:
            self.updates, self.batches_added = self.updates + 1, 0
        for group in self.param_groups:
            special = {"biases": rates.bias_lr, "fusion": rates.lr * self.config.fusion_lr_factor}
            group["lr"] = special.get(group["name"], rates.lr)
        updates = max(self.updates, 1)
        self._rates = torch.tensor(
            [
                rates.momentum,
                1 - self.config.momentum**updates,
                1 - _SECOND_MOMENTUM**updates,
                _averaging_rate(self.config.average, updates),
                *(group["lr"] for group in self.param_groups),
            ]
        )
        return self._due

    def step(self, closure: Any = None) -> Any:
        result = closure() if closure else None
        if self._due:
            self._update(self._rates.to(self.weights.device, non_blocking=True))
        return result

    @torch.no_grad()
    def _apply(self, rates: Tensor) -> None:
        """All that changes from step to step arrives in a tensor, as a replayed graph cannot take numbers."""
        momentum, first_correction, second_correction, averaging, *learning_rates = rates
        if self.config.clip_norm:
            self.gradient.mul_((self.config.clip_norm / (self.gradient.norm() + 1e-6)).clamp(max=1))
        lengths = [sum(map(flat.padded_length, group["params"])) for group in self.param_groups]
        parts = (
            tensor.split(lengths) for tensor in (self.weights, self.gradient, self.first_moment, self.second_moment)
        )
        for group, lr, weights, gradient, first, second in zip(self.param_groups, learning_rates, *parts, strict=True):
            if self.config.name == "sgd":
                gradient.add_(weights, alpha=group["weight_decay"])
                direction = gradient.addcmul_(first.mul_(momentum).add_(gradient), momentum)
            else:
                weights.mul_(1 - lr * group["weight_decay"])
                first.lerp_(gradient, 1 - momentum)
                if self.config.name == "muon" and group["name"] == "matrices":
                    direction = self._orthogonalise(gradient.lerp_(first, momentum), group["params"])
                else:
                    second.mul_(_SECOND_MOMENTUM).addcmul_(gradient, gradient, value=1 - _SECOND_MOMENTUM)
                    direction = first / (first_correction * ((second / second_correction).sqrt() + 1e-8))
            weights.addcmul_(direction, lr, value=-1)
        self.gradient.zero_()
        self.average_weights.lerp_(self.weights, averaging)
        self.average_statistics.lerp_(self.statistics, averaging)

    def _orthogonalise(self, directions: Tensor, parameters: list[Tensor]) -> Tensor:
        """In place. Matrices of one shape lie side by side, and are done as one batch."""
        start = 0
        for (rows, columns), same in groupby(parameters, _matrix_shape):
            stop = start + len(list(same)) * rows * columns
            matrices = directions[start:stop].view(-1, rows, columns)
            # The factor gives the update the size of AdamW's, so one rate serves both (Liu et al., 2025).
            torch.mul(
                orthogonalised(matrices.to(self._matrix_dtype)), 0.2 * math.sqrt(max(rows, columns)), out=matrices
            )
            start = stop
        return directions

    def state_dict(self) -> dict[str, Any]:
        return {
            "first_moment": self.first_moment,
            "second_moment": self.second_moment,
            "gradient": self.gradient if self.batches_added else None,
            "updates": self.updates,
            "batches_added": self.batches_added,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        for name in ("first_moment", "second_moment", "gradient"):
            if state_dict[name] is not None:
                getattr(self, name).copy_(state_dict[name])
        self.updates, self.batches_added = state_dict["updates"], state_dict["batches_added"]


def orthogonalised(matrices: Tensor) -> Tensor:
    """Sets the singular values of (n, rows, columns) matrices to about one, by Newton-Schulz iteration."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    linear, cubic, quintic = _NEWTON_SCHULZ
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x


def _averaging_rate(kind: str, updates: int) -> float:
    """How far the average moves towards the weights."""
    if kind == "yolov5":
        return 1 - 0.9999 * (1 - math.exp(-updates / 2000))
    return 1 / max(1, 0.05 * updates)  # it spans the last twentieth of the run so far, however long that is


def _matrix_shape(parameter: Tensor) -> tuple[int, int]:
    return (len(parameter), parameter[0].numel()) if parameter.ndim else (1, 1)


def _kind(name: str, parameter: Tensor) -> str:
    if name.endswith(".fusion"):
        return "fusion"
    if parameter.ndim < 2:
        return "biases" if name.endswith("bias") else "scales"
    # Muon suits hidden layers: not the stem, depthwise filters, embeddings or the outputs.
    hidden = parameter.ndim in (2, 4) and min(parameter.shape[:2]) >= 8 and not name.startswith("head.outputs")
    return "matrices" if hidden and parameter.numel() == flat.padded_length(parameter) else "weights"
