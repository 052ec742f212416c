"""The LightningModule: one training step, and what a checkpoint needs to continue exactly."""

import shutil
import time
from collections.abc import Callable
from copy import deepcopy
from importlib.util import find_spec
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor

from uavlit.config.card import ModelCard
from uavlit.config.schema import FitConfig
from uavlit.errors import UserError
from uavlit.inference.detector import Detector
from uavlit.inference.engines.torch import gains_from_bfloat16, torch_engine
from uavlit.models.checkpoint import header
from uavlit.models.network import Network, channels_last
from uavlit.training.capture import Captured
from uavlit.training.optimizer import Optimizer
from uavlit.training.schedule import Budget, rates_at

LOSS_NAMES = ("box", "objectness", "class")


class DetectorModule(LightningModule):
    losses: Tensor  # (3,) summed since they were last taken

    def __init__(self, config: FitConfig, network: Network, card: ModelCard, budget: Budget) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.config, self.card, self.budget = config, card, budget
        self.network = channels_last(network)
        self.average = deepcopy(self.network).requires_grad_(False)
        if config.model.transfer == "frozen_backbone":
            self.network.freeze_backbone(config.model.frozen_layers, config.model.frozen_statistics)
        self.register_buffer("losses", torch.zeros(len(LOSS_NAMES)), persistent=False)
        self.seconds = 0.0  # of training, over all resumptions. The same in every process
        self._clock_start = 0.0

    @property
    def progress(self) -> float:
        return self.budget.progress(self.global_step, self.seconds)

    @property
    def uses_bfloat16(self) -> bool:
        precision = self.config.trainer.precision
        return (
            gains_from_bfloat16(self.trainer.strategy.root_device) if precision == "auto" else precision == "bf16-mixed"
        )

    def configure_optimizers(self) -> Optimizer:
        if self.config.trainer.fuse_norms and _triton_works(self.device):
            self.network.fuse_norms()
        capture = self.config.trainer.capture and self.device.type == "cuda" and self.trainer.world_size == 1
        self.optimizer = Optimizer(
            self.network, self.average, self.config.optimizer, bfloat16=self.uses_bfloat16, capture=capture
        )
        self._learn: Callable[[Tensor, Tensor], None] = (
            Captured(self._add_gradients) if capture else self._add_gradients
        )
        return self.optimizer

    def on_train_start(self) -> None:
        self._clock_start = time.monotonic() - self.seconds
        self.trainer.should_stop = self.progress >= 1

    def training_step(self, batch: Any, batch_idx: int) -> None:
        self._learn(batch.images, batch.targets)
        progress = self.budget.progress(self.global_step + 0.5, self.seconds)
        rates = rates_at(
            self.config.optimizer,
            self.global_step + 1,
            progress,
            self.budget.steps_per_epoch,
            self.config.data.batch_size,
        )
        if self.optimizer.prepare(rates) and self.trainer.world_size > 1:
            torch.distributed.all_reduce(self.optimizer.gradient.div_(self.trainer.world_size))
        self.optimizers().step()  # type: ignore[union-attr]
        self.seconds = self.trainer.strategy.broadcast(time.monotonic() - self._clock_start)
        self.trainer.should_stop |= self.progress >= 1

    def _add_gradients(self, images: Tensor, targets: Tensor) -> None:
        with torch.autocast(self.device.type, torch.bfloat16, self.uses_bfloat16, cache_enabled=False):
            losses = self.network.loss(images, targets)
        # YOLOv5's rates are for its loss summed over the batch.
        self.optimizer.add(losses.sum() * (self.config.data.batch_size if self.config.model.head == "anchor" else 1))
        self.losses.add_(losses.detach())

    def checked_losses(self) -> list[float]:
        """The sums, averaged over the processes. Stops the run if they or the weights are not finite."""
        state = (self.optimizer.weights, self.optimizer.statistics, self.optimizer.gradient)
        poison = 0 * torch.stack([tensor.sum() for tensor in state]).sum()  # zero, or not a number
        losses = self.trainer.strategy.reduce(self.losses + poison)
        if not losses.isfinite().all():
            raise UserError(
                f"The loss became non-finite (NaN or infinite) by step {self.global_step}, so training stopped and "
                f"nothing of it was saved. Lower optimizer.lr (it is {self.config.optimizer.lr:g}), or set "
                "trainer.precision to 32-true."
            )
        return losses.tolist()

    def detector(self) -> Detector:
        """The averaged weights as they are now, with the first process's BatchNorm statistics."""
        if self.trainer.world_size > 1:
            for statistics in self.average.buffers():
                torch.distributed.broadcast(statistics, 0)
        engine = torch_engine(self.average, self.trainer.strategy.root_device, float32=not self.uses_bfloat16)
        return Detector(engine, self.card, self.config.eval)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(header(self.config.model, self.card), config=self.config.model_dump(mode="json"))
        if "optimizer_states" in checkpoint:
            checkpoint.update(seconds=self.seconds, losses=self.losses, random_state=torch.get_rng_state())
        else:
            checkpoint["state_dict"] = {
                key: value for key, value in checkpoint["state_dict"].items() if key.startswith("average.")
            }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.seconds = checkpoint["seconds"]
        self.losses.copy_(checkpoint["losses"])
        torch.set_rng_state(checkpoint["random_state"])


def _triton_works(device: torch.device) -> bool:
    recent_gpu = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
    return recent_gpu and find_spec("triton") is not None and bool(shutil.which("gcc") or shutil.which("clang"))
