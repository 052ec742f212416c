"""Lightning's Trainer, set up from a recipe."""

import inspect
import logging
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from lightning import Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.strategies import DDPStrategy

from uavlit.config.schema import TrainerConfig
from uavlit.errors import UserError, suggestion
from uavlit.training.saving import AtomicCheckpointIO

# Lightning's keys that would do nothing here, or harm, and what does their job.
_INSTEAD = {
    "accumulate_grad_batches": "optimizer.accumulate_to",
    "gradient_clip_val": "optimizer.clip_norm",
    "gradient_clip_algorithm": "optimizer.clip_norm",
    "default_root_dir": "--out",
    "fast_dev_run": "trainer.max_steps",
    "overfit_batches": "data.real.fraction",
    "min_epochs": "trainer.max_epochs",
    "min_steps": "trainer.max_steps",
    "plugins": "trainer.callbacks",
    "enable_checkpointing": "trainer.checkpoint_seconds",
}


def check_keys(config: TrainerConfig) -> None:
    known = {*inspect.signature(Trainer).parameters, *TrainerConfig.model_fields}
    extra = config.model_extra or {}
    for key in extra:
        if key in _INSTEAD:
            raise UserError(f"trainer.{key} is not used by uavlit. Use {_INSTEAD[key]} instead.")
        if key not in known:
            raise UserError(f"unknown key 'trainer.{key}'. {suggestion(key, known)}")
    if not str(extra.get("strategy", "auto")).startswith(("auto", "ddp")):
        raise UserError("trainer.strategy must be auto or ddp.")


def new_trainer(config: TrainerConfig, plugins: Sequence[Any] = (), **fixed: Any) -> Trainer:
    """Its step limit and our callbacks are set later, as they depend on the number of processes."""
    check_keys(config)
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    logging.getLogger("lightning.fabric").setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", module="lightning")  # advice on loaders and loops that uavlit does not use
    options: dict[str, Any] = {"devices": 1, "benchmark": True} | (config.model_extra or {}) | fixed
    options |= {
        "strategy": fixed.get("strategy", "auto"),
        "max_epochs": -1,
        "logger": [spec.create() for spec in config.logger] or False,
        "callbacks": [*(spec.create() for spec in config.callbacks), *fixed.get("callbacks", ())],
        "plugins": [AtomicCheckpointIO(), *plugins],
        "enable_checkpointing": False,
        "enable_progress_bar": False,
        "enable_model_summary": False,
        "use_distributed_sampler": False,
    }
    if options.get("deterministic"):
        options["benchmark"] = False
    if options.get("accelerator", "auto") == "auto" and not torch.cuda.is_available():
        options["accelerator"] = "cpu"
    try:
        trainer = Trainer(**options)
        if trainer.num_devices * trainer.num_nodes > 1 and "strategy" not in fixed:
            # Each process keeps its own BatchNorm statistics, and the module adds up the gradients itself.
            options["strategy"] = DDPStrategy(broadcast_buffers=False)
            return Trainer(**options)
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise UserError(f"trainer: {error}") from None
    return trainer
