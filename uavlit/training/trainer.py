"""The arguments of Lightning's Trainer, from a recipe's `trainer` keys."""

import inspect
import os
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from lightning import Callback, Trainer
from lightning.fabric.utilities.exceptions import MisconfigurationException
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import LightningEnvironment, TorchElasticEnvironment
from lightning.pytorch.strategies import DDPStrategy

from uavlit.config.model import ModelConfig
from uavlit.config.parts import ClassSpec
from uavlit.config.schema import FitConfig, TrainerConfig
from uavlit.errors import UserError, suggestion
from uavlit.inference.engines.devices import chosen_device, gains_from_bfloat16
from uavlit.training.callbacks.run_checkpoints import AtomicCheckpointIO

# Lightning's keys that would do nothing here, or harm, and what does their job.
_INSTEAD = {
    "default_root_dir": "--out",
    "fast_dev_run": "trainer.max_steps",
    "overfit_batches": "data.real.fraction",
    "plugins": "trainer.callbacks",
    "enable_checkpointing": "trainer.checkpoint_seconds",
}
_START_METHODS: dict[str, Any] = {
    "auto": "popen",
    "ddp": "popen",
    "ddp_spawn": "spawn",
    "ddp_fork": "fork",
    "ddp_notebook": "fork",
}


def check_keys(config: TrainerConfig) -> None:
    known = {*inspect.signature(Trainer).parameters, *TrainerConfig.model_fields}
    for key in config.for_lightning:
        if key in _INSTEAD:
            raise UserError(f"trainer.{key} is not used by uavlit. Use {_INSTEAD[key]} instead.")
        if key not in known:
            raise UserError(f"unknown key 'trainer.{key}'. {suggestion(key, known)}")
    if not str(config.for_lightning.get("strategy", "auto")).startswith(("auto", "ddp")):
        raise UserError("trainer.strategy must be auto, or one of the ddp strategies.")


def was_launched() -> bool:
    """Whether torchrun or SLURM's srun has started a process for each device.

    A batch script that runs uavlit once, without srun, has not, however many tasks it has asked for.
    """
    is_a_task = "SLURM_STEP_ID" in os.environ or "SLURM_NTASKS_PER_NODE" in os.environ
    return TorchElasticEnvironment.detect() or (int(os.environ.get("SLURM_NTASKS", 1)) > 1 and is_a_task)


def is_first_process() -> bool:
    rank = os.environ.get("RANK" if TorchElasticEnvironment.detect() else "SLURM_PROCID", "0")
    return rank == "0" if was_launched() else os.environ.get("NODE_RANK", "0") == "0"


def hardware(config: FitConfig, **fixed: Any) -> dict[str, Any]:
    """The Trainer's accelerator, devices, strategy and precision. `fixed` are those that a launcher has decided."""
    check_keys(config.trainer)
    options: dict[str, Any] = {"devices": 1, "benchmark": True} | config.trainer.for_lightning | fixed
    if options.get("deterministic"):
        options["benchmark"] = False
    if options.get("accelerator", "auto") == "auto":
        options["accelerator"] = chosen_device().type
    if "SLURM_NTASKS" in os.environ and not was_launched():
        options.setdefault("plugins", [LightningEnvironment()])  # or Lightning would wait for srun to start the others
    # A Trainer changes the strategy that it is given, so this one gets copies.
    trial = _checked_trainer(**deepcopy(options), logger=False, enable_checkpointing=False)

    count, device = trial.num_devices * trial.num_nodes, trial.strategy.root_device
    if config.data.batch_size % count:
        raise UserError(f"data.batch_size counts all processes, so it must be a multiple of {count}.")
    if count > 1 and options.get("sync_batchnorm") and device.type == "cpu":
        raise UserError("trainer.sync_batchnorm needs GPUs, as PyTorch's SyncBatchNorm does. Set it to false.")
    _check_task_count(count)
    precision = config.trainer.precision
    if precision == "auto":
        precision = "bf16-mixed" if gains_from_bfloat16(device) else "32-true"
    options |= {"devices": trial.device_ids if device.type == "cuda" else trial.num_devices, "precision": precision}
    name = options.get("strategy", "auto")
    if count > 1 and isinstance(name, str) and name in _START_METHODS:
        options["strategy"] = DDPStrategy(start_method=_START_METHODS[name], **ddp_options(config.model))
    return options


def ddp_options(model: ModelConfig) -> dict[str, Any]:
    """Each process keeps its own BatchNorm statistics. Others' networks may have layers that give no output."""
    return {"broadcast_buffers": False, "find_unused_parameters": model.is_timm or model.has_own_parts}


def process_count(options: dict[str, Any]) -> int:
    """Given what `hardware` returns."""
    devices = options["devices"]
    return (devices if isinstance(devices, int) else len(devices)) * options.get("num_nodes", 1)


def _check_task_count(count: int) -> None:
    launcher, variable = ("torchrun", "WORLD_SIZE") if TorchElasticEnvironment.detect() else ("SLURM", "SLURM_NTASKS")
    if was_launched() and int(os.environ[variable]) != count:
        raise UserError(
            f"{launcher} has started {os.environ[variable]} processes, but trainer.devices times trainer.num_nodes is "
            f"{count}. Make them the same."
        )


def new_trainer(config: TrainerConfig, folder: Path, options: dict[str, Any], callbacks: Sequence[Callback]) -> Trainer:
    """`options` come from `hardware`. The recipe's own callbacks are added to those given."""
    own = {
        "max_epochs": -1 if config.max_epochs is None else config.max_epochs,
        "max_steps": -1 if config.max_steps is None else config.max_steps,
        "max_time": config.max_time,
        "limit_train_batches": config.limit_train_batches,
        "log_every_n_steps": config.log_every_n_steps,
        "val_check_interval": 1,  # InterimValidation takes up a few of these offers
        "check_val_every_n_epoch": None,
        "callbacks": [*callbacks, *(_made(spec, Callback) for spec in config.callbacks)],
        "logger": [_made(spec, Logger, save_dir=str(folder)) for spec in config.logger] or False,
        "plugins": [AtomicCheckpointIO(), *options.get("plugins", ())],
        "default_root_dir": folder,
        "enable_progress_bar": False,
    }
    return _checked_trainer(**{"enable_model_summary": False, "num_sanity_val_steps": 0} | options | own)


def _made(spec: ClassSpec, kind: type, **offered: Any) -> Any:
    part = spec.create(None, **offered)
    if not isinstance(part, kind):
        raise UserError(f"trainer: {spec.class_path} is not a {kind.__name__} of the `lightning` package.")
    return part


def _checked_trainer(**options: Any) -> Trainer:
    try:
        return Trainer(**options)
    except (MisconfigurationException, ValueError, TypeError, RuntimeError) as error:
        raise UserError(f"trainer: {error}") from None


def described(trainer: Trainer) -> str:
    device = trainer.strategy.root_device
    name = (
        torch.cuda.get_device_name(device)
        if device.type == "cuda"
        else {"cpu": "the CPU"}.get(device.type, device.type)
    )
    count = trainer.num_devices * trainer.num_nodes
    return f"{name}{f' in {count} processes' if count > 1 else ''}, precision {trainer.precision}"
