"""How far a run has come, and the rates that follow from that."""

import math
from dataclasses import dataclass

from uavlit.config.schema import OptimizerConfig, TrainerConfig


@dataclass(frozen=True)
class Budget:
    """The run ends when either is used up. A step is one batch."""

    steps: int | None
    seconds: float | None
    steps_per_epoch: int

    @staticmethod
    def of(config: TrainerConfig, steps_per_epoch: int) -> "Budget":
        from_epochs = None if config.max_epochs is None else config.max_epochs * steps_per_epoch
        steps = min((limit for limit in (config.max_steps, from_epochs) if limit is not None), default=None)
        return Budget(steps, config.max_seconds, steps_per_epoch)

    def progress(self, step: float, seconds: float) -> float:
        used = [(step, self.steps), (seconds, self.seconds)]
        return min(1.0, max(spent / limit if limit else 1.0 for spent, limit in used if limit is not None))


@dataclass(frozen=True)
class Rates:
    lr: float
    bias_lr: float
    momentum: float
    batches_per_update: int


def rates_at(config: OptimizerConfig, step: int, progress: float, steps_per_epoch: int, batch_size: int) -> Rates:
    """A linear warm-up, which lasts the longest of its three lengths, under a linear decay."""
    warmup_steps = max(config.warmup_steps, config.warmup_epochs * steps_per_epoch)
    warmth = min(
        1.0,
        step / warmup_steps if warmup_steps else math.inf,
        progress / config.warmup_fraction if config.warmup_fraction else math.inf,
    )

    def warming(start: float, end: float) -> float:
        return start + (end - start) * warmth

    lr = config.lr * (1 - (1 - config.final_lr_factor) * progress)
    return Rates(
        lr=warming(0, lr),
        bias_lr=warming(config.warmup_bias_lr, lr),
        momentum=config.momentum
        if config.warmup_momentum is None
        else warming(config.warmup_momentum, config.momentum),
        batches_per_update=max(1, round(warming(1, (config.accumulate_to or batch_size) / batch_size))),
    )
