"""What a training counts as it goes, beside Lightning's steps."""

from dataclasses import dataclass, field, fields
from typing import Any

import torch
from torch import Tensor, nn


@dataclass
class Tally:
    seconds: float = 0.0  # of training, over all resumptions. The same in every process
    updates: int = 0  # of the weights
    steps_held_back: int = 0  # by `optimizer.accumulate_to`, since the last update
    batches_since_update: int = 0
    batches: int = 0
    synthetic_batches: float = 0.0  # the synthetic shares of all batches, summed
    # Since the last logged step:
    term_sums: Tensor = field(default_factory=lambda: torch.zeros(()))
    interval_batches: int = 0
    interval_images: int = 0
    interval_start: float = 0.0
    # Only from a checkpoint, until training starts:
    gradients: dict[str, Tensor] = field(default_factory=dict)
    random_state: Tensor | None = None

    def add(self, terms: Tensor, images: int, synthetic_share: float) -> None:
        self.term_sums = self.term_sums.to(terms.device) + terms if self.interval_batches else terms
        self.batches += 1
        self.batches_since_update += 1
        self.synthetic_batches += synthetic_share
        self.interval_batches += 1
        self.interval_images += images

    def count_update(self) -> None:
        self.updates += 1
        self.steps_held_back = self.batches_since_update = 0

    def mean_terms(self) -> Tensor:
        return self.term_sums / self.interval_batches

    @property
    def synthetic_share(self) -> float:
        return self.synthetic_batches / max(1, self.batches)

    def end_interval(self, seconds: float) -> float:
        """Returns its images a second."""
        speed = self.interval_images / max(seconds - self.interval_start, 1e-9)
        self.interval_batches, self.interval_images, self.interval_start = 0, 0, seconds
        return speed

    def state(self, network: nn.Module) -> dict[str, Any]:
        """With the gradients that are waiting for an update."""
        waiting = network.named_parameters() if self.batches_since_update else ()
        gradients = {name: one.grad.clone() for name, one in waiting if one.grad is not None}
        counts = {entry.name: getattr(self, entry.name) for entry in fields(self)}
        return counts | {"gradients": gradients or self.gradients, "random_state": torch.get_rng_state()}

    def restore_gradients(self, network: nn.Module) -> None:
        """And torch's random state, which a part with dropout draws from."""
        for name, gradient in self.gradients.items():
            parameter = network.get_parameter(name)
            parameter.grad = torch.empty_like(parameter).copy_(gradient)
        if self.random_state is not None:
            torch.set_rng_state(self.random_state)
        self.gradients, self.random_state = {}, None
