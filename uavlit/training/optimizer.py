"""Muon, AdamW and Nesterov SGD on one flat tensor, so that an update is a few kernels, which a GPU can replay."""

import math
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any, Literal

import torch
from torch import Tensor

from uavlit.training import flat
from uavlit.training.cuda.capture import Captured

_SECOND_MOMENTUM = 0.99
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Jordan et al., 2024
_NEWTON_SCHULZ_STEPS = 5


class FlatOptimizer(torch.optim.Optimizer):
    """With "muon", that rule moves the group called "matrices", and AdamW all others."""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float,
        momentum: float = 0.9,
        rule: Literal["muon", "adamw", "sgd"] = "muon",
        bfloat16: bool = False,
        capture: bool = False,
    ) -> None:
        super().__init__(params, {"lr": lr, "momentum": momentum, "weight_decay": 0.0})
        self.rule, self.updates = rule, 0
        self._matrix_dtype = torch.bfloat16 if bfloat16 else torch.float32
        self._captures = capture
        self._parameters = [parameter for group in self.param_groups for parameter in group["params"]]
        length = sum(map(flat.padded_length, self._parameters))
        self.first_moment, self.second_moment = torch.zeros(length), torch.zeros(length)
        self._gather()

    def _gather(self) -> None:
        """Makes the parameters views of one tensor. Moving or casting the module undoes that, so it is done again."""
        self._weights = flat.gather_in_place(self._parameters)
        self._addresses = [parameter.data_ptr() for parameter in self._parameters]
        self._gradient = torch.zeros_like(self._weights)
        self._gradient_views = flat.views(self._gradient, self._parameters)
        self.first_moment, self.second_moment = (
            self.first_moment.to(self._weights),
            self.second_moment.to(self._weights),
        )
        self._update: Callable[[Tensor], Any] = Captured(self._apply) if self._captures else self._apply

    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        if self._addresses != [parameter.data_ptr() for parameter in self._parameters]:
            self._gather()
        gradients = [torch.zeros_like(one) if one.grad is None else one.grad for one in self._parameters]
        flat.copy_each(self._gradient_views, gradients)
        self.updates += 1
        # All that changes from step to step goes in a tensor, as a replayed graph cannot take numbers.
        rates = [
            self.param_groups[0]["momentum"],
            1 - self.defaults["momentum"] ** self.updates,
            1 - _SECOND_MOMENTUM**self.updates,
            *(group["lr"] for group in self.param_groups),
        ]
        self._update(torch.tensor(rates).to(self._weights.device, non_blocking=True))
        return loss

    @torch.no_grad()
    def _apply(self, rates: Tensor) -> None:
        momentum, first_correction, second_correction, *learning_rates = rates.to(self._weights.dtype)
        lengths = [sum(map(flat.padded_length, group["params"])) for group in self.param_groups]
        state = (self._weights, self._gradient, self.first_moment, self.second_moment)
        parts = (tensor.split(lengths) for tensor in state)
        for group, lr, weights, gradient, first, second in zip(self.param_groups, learning_rates, *parts, strict=True):
            if self.rule == "sgd":
                gradient.add_(weights, alpha=group["weight_decay"])
                first.mul_(momentum).add_(gradient)
                direction = gradient.addcmul_(first, momentum)
            else:
                weights.mul_(1 - lr * group["weight_decay"])
                first.lerp_(gradient, 1 - momentum)
                if self.rule == "muon" and group.get("name") == "matrices":
                    direction = self._orthogonalise(gradient.lerp_(first, momentum), group["params"])
                else:
                    second.mul_(_SECOND_MOMENTUM).addcmul_(gradient, gradient, value=1 - _SECOND_MOMENTUM)
                    direction = first / (first_correction * ((second / second_correction).sqrt() + 1e-8))
            weights.addcmul_(direction, lr, value=-1)

    def _orthogonalise(self, directions: Tensor, parameters: list[Tensor]) -> Tensor:
        """In place. Matrices of one shape lie side by side, and are done as one batch."""
        start = 0
        for (rows, columns), same in groupby(parameters, matrix_shape):
            stop = start + len(list(same)) * rows * columns
            matrices = directions[start:stop].view(-1, rows, columns)
            # The factor gives the update the size of AdamW's, so one rate serves both (Liu et al., 2025).
            torch.mul(
                orthogonalised(matrices.to(self._matrix_dtype)), 0.2 * math.sqrt(max(rows, columns)), out=matrices
            )
            start = stop
        return directions

    def state_dict(self) -> dict[str, Any]:
        return {"first_moment": self.first_moment, "second_moment": self.second_moment, "updates": self.updates}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.first_moment.copy_(state_dict["first_moment"])
        self.second_moment.copy_(state_dict["second_moment"])
        self.updates = state_dict["updates"]


def matrix_shape(parameter: Tensor) -> tuple[int, int]:
    return (len(parameter), parameter[0].numel()) if parameter.ndim else (1, 1)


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
