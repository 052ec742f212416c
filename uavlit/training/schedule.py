"""How far a run has come, and the learning rates that follow from that."""

import math
from dataclasses import dataclass
from typing import Any

from lightning import Trainer
from lightning.pytorch.callbacks import Timer

from uavlit.config.schema import OptimizerConfig

_ENDLESS_WARMUP_STEPS = 100  # for a Trainer that has no limit


@dataclass(frozen=True)
class Budget:
    """The run ends when either is used up."""

    steps: float = math.inf
    seconds: float = math.inf
    steps_per_epoch: int = 1

    @staticmethod
    def of(trainer: Trainer) -> "Budget":
        """Whichever of max_epochs, max_steps and max_time it has."""
        timers = [callback for callback in trainer.callbacks if isinstance(callback, Timer)]  # type: ignore[attr-defined]
        limits = [left + timer.time_elapsed() for timer in timers if (left := timer.time_remaining()) is not None]
        steps, batches = trainer.estimated_stepping_batches, trainer.num_training_batches
        return Budget(
            steps=math.inf if steps == -1 else steps,
            seconds=round(min(limits), 3) if limits else math.inf,
            steps_per_epoch=math.ceil(batches / trainer.accumulate_grad_batches) if batches < math.inf else 1,
        )

    @property
    def is_endless(self) -> bool:
        return self.steps == self.seconds == math.inf

    def progress(self, step: float, seconds: float) -> float:
        """From 0 to 1."""
        if self.steps == 0 or self.seconds == 0:
            return 1.0
        return min(1.0, max(step / self.steps, seconds / self.seconds))


@dataclass(frozen=True)
class Rates:
    lr: float
    bias_lr: float
    momentum: float | None  # None leaves the optimiser's own
    batches_per_update: int


def rates_at(config: OptimizerConfig, budget: Budget, step: int, seconds: float, batch_size: int) -> Rates:
    """For the step after so many: a linear warm-up, which lasts the longest of its lengths, under a linear decay."""
    progress = budget.progress(step + 0.5, seconds)
    warmup_steps = max(config.warmup_steps, config.warmup_epochs * budget.steps_per_epoch)
    shares_of_warmup = [1.0, (step + 1) / warmup_steps if warmup_steps else 1]
    if config.warmup_fraction:
        by_budget = (step + 1) / _ENDLESS_WARMUP_STEPS if budget.is_endless else progress / config.warmup_fraction
        shares_of_warmup.append(by_budget)

    def warming(start: float, end: float) -> float:
        return start + (end - start) * min(shares_of_warmup)

    lr = config.peak_lr * (1 - (1 - config.final_lr_factor) * progress)
    return Rates(
        lr=warming(0, lr),
        bias_lr=warming(config.warmup_bias_lr, lr),
        momentum=None if config.warmup_momentum is None else warming(config.warmup_momentum, config.momentum),
        batches_per_update=max(1, round(warming(1, (config.accumulate_to or batch_size) / batch_size))),
    )


def set_rates(groups: list[dict[str, Any]], rates: Rates, fusion_lr_factor: float) -> None:
    own_rates = {"biases": rates.bias_lr, "fusion": rates.lr * fusion_lr_factor}
    for group in groups:
        group["lr"] = own_rates.get(group.get("name", ""), rates.lr)
        if rates.momentum is not None and "momentum" in group:
            group["momentum"] = rates.momentum
