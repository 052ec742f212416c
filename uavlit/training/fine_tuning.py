"""The learning rate and the length of a run that leaves them to uavlit. docs/benchmarks.md has the measurements."""

import logging
import math
from typing import NamedTuple

from uavlit.config.model import ModelConfig
from uavlit.config.schema import DataConfig, FitConfig, OptimizerConfig, TrainerConfig
from uavlit.data.mixture import Mixture
from uavlit.models.adoption import with_network_of_weights
from uavlit.models.checkpoint import Weights, read_weights
from uavlit.models.transfer import matching_classes

log = logging.getLogger(__name__)

_USUAL_EPOCHS = 100
_PLAIN_LR = 0.008  # from random weights. Other backbones take the optimiser's usual rate
_FEW_FRAMES = 100  # that hold an object
_FEWEST_STEPS, _STEPS_PER_FRAME, _STEP_PIXELS = 100, 22, 8 * 224**2
_DEEP_WINDOW_PX = 320


class _Rates(NamedTuple):
    gentle: float
    usual: float
    afresh: float


# Other backbones may have learned from far more than ours, and so have more to lose.
_PLAIN_RATES, _OTHER_RATES = _Rates(0.0005, 0.002, _PLAIN_LR), _Rates(0.0001, 0.0004, 0.002)


def settled(model: ModelConfig, optimizer: OptimizerConfig, mixture: Mixture) -> tuple[ModelConfig, OptimizerConfig]:
    """With the starting weights' network, and with values for `lr: auto` and `keep_statistics: auto`."""
    model, lr, keeps = with_network_of_weights(model), optimizer.lr, False
    if lr == "auto" and model.starting_weights:
        lr, keeps = _fine_tuning(model, read_weights(model.starting_weights), mixture)
        log.info("Fine-tuning at a learning rate of %g.", lr)
    elif lr == "auto":
        lr = _PLAIN_LR if model.backbone == "plain" else optimizer.peak_lr
    if model.keep_statistics == "auto":
        model = model.model_copy(update={"keep_statistics": keeps and model.frozen_statistics})
    return model, optimizer.model_copy(update={"lr": lr})


def _fine_tuning(model: ModelConfig, start: Weights, mixture: Mixture) -> tuple[float, bool]:
    """The learning rate, and whether BatchNorm keeps its statistics: it would take a few frames' for the world's."""
    known = matching_classes(mixture.train.classes, start.card.classes)
    rates = _PLAIN_RATES if model.backbone == "plain" else _OTHER_RATES
    if not known:  # there is nothing to forget
        return rates.afresh, False
    has_few, is_whole = _labelled_frames(mixture) < _FEW_FRAMES, start.model.network == model.network
    is_gentle = has_few and is_whole and len(known) == len(mixture.train.classes)
    keeps_statistics = is_whole and (has_few or model.backbone != "plain")
    return (rates.gentle if is_gentle else rates.usual), keeps_statistics


def windows_for(model: ModelConfig, asked: FitConfig) -> dict[str, int]:
    """The `data` keys for a deep network that has taken the place of a recipe's shallow one: it needs more context."""
    data = asked.data
    if asked.model.backbone != "plain" or model.backbone == "plain" or data.image_size >= _DEEP_WINDOW_PX:
        return {}
    same_pixels = max(1, round(data.batch_size * (data.image_size / _DEEP_WINDOW_PX) ** 2))
    return {"data.image_size": _DEEP_WINDOW_PX, "data.batch_size": same_pixels}


def settled_budget(config: TrainerConfig, fine_tunes: bool, data: DataConfig, mixture: Mixture) -> TrainerConfig:
    """With a limit, if it has none. Even under max_time, fine-tuning ends before the frames are known by heart."""
    if config.max_steps is not None or config.max_epochs is not None:
        return config
    if fine_tunes:
        real_share = max(1 - (mixture.synthetic_ratio or 0), 0.25)
        worth = math.sqrt(data.batch_size * data.image_size**2 / _STEP_PIXELS)  # of a step, as its gradient is surer
        steps = round((_FEWEST_STEPS + _STEPS_PER_FRAME * _labelled_frames(mixture)) / real_share / worth)
        log.info("These frames call for at most %d steps. Set trainer.max_steps for another number.", steps)
        return config.model_copy(update={"max_steps": steps})
    return config if config.max_time else config.model_copy(update={"max_epochs": _USUAL_EPOCHS})


def _labelled_frames(mixture: Mixture) -> int:
    """The real ones, if there are any."""
    has_objects = mixture.train.has_objects
    return int(has_objects[: mixture.real_count].sum() or has_objects.sum())
