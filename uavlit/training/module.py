"""The LightningModule."""

import time
from collections.abc import Collection, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, Self

import torch
from lightning import LightningModule
from torch import Tensor

from uavlit.config.card import ModelCard
from uavlit.config.model import ModelConfig
from uavlit.config.parts import permitted
from uavlit.config.recipes import load_section
from uavlit.config.schema import EvalConfig, OptimizerConfig, check_size_fits_strides
from uavlit.data.leaks import check_not_seen
from uavlit.data.mixture import with_frames_recorded
from uavlit.data.seen import Seen
from uavlit.errors import UserError
from uavlit.evaluation.diagnosis import headline_scores
from uavlit.inference.detector import Detector
from uavlit.inference.engines.torch import torch_engine
from uavlit.inference.labelled import Frames
from uavlit.inference.predictor import Found, Predictor
from uavlit.models.checkpoint import header, read_checkpoint
from uavlit.models.necks.fusion import fusion_weights
from uavlit.models.network import Network, channels_last
from uavlit.models.parts import new_loss, new_network
from uavlit.models.precision import without_autocast
from uavlit.training import checkpoints
from uavlit.training.cuda.captured_step import CapturedStep
from uavlit.training.cuda.fusing import can_fuse, fuse_norms
from uavlit.training.datamodule import DetectionDataModule
from uavlit.training.ema import ema_rate, update_ema
from uavlit.training.fine_tuning import settled
from uavlit.training.parameter_groups import new_optimizer
from uavlit.training.preparing import fitted_to_data, freeze, seen_by, starting_card
from uavlit.training.schedule import Budget, rates_at, set_rates
from uavlit.training.scoring import ScoringPass
from uavlit.training.tally import Tally

Keys = Mapping[str, Any] | None


class DetectionModule(LightningModule):
    """A detector, its loss and its optimiser. The network is made in `setup`, to suit the data's classes and sizes.

    It logs train/loss, val/ap50 and more. The learning rate's schedule fits whatever budget the Trainer has.

    Args:
        model: The keys of a recipe's `model`.
        optimizer: The keys of a recipe's `optimizer`.
        eval: The keys of a recipe's `eval`.
        capture: On a single GPU, replays each step as a CUDA graph.
        fuse_norms: On a GPU, runs BatchNorm and SiLU as one kernel.
    """

    network: Network  # the weights that learn
    average: Network  # their EMA, which is scored and predicts

    def __init__(
        self,
        model: Keys = None,
        optimizer: Keys = None,
        eval: Keys = None,
        capture: bool = True,
        fuse_norms: bool = True,
    ) -> None:
        super().__init__()
        self.model_config = load_section(ModelConfig, "model", model)
        self.optimizer_config = load_section(OptimizerConfig, "optimizer", optimizer)
        self.eval_config = load_section(EvalConfig, "eval", eval)
        self._wants_capture, self._wants_fused_norms = capture, fuse_norms
        self.save_hyperparameters(self._settings() | {"capture": capture, "fuse_norms": fuse_norms})
        self.card: ModelCard | None = None
        self.budget, self.tally = Budget(), Tally()
        self.latest_scores: dict[str, Any] = {}  # of the last validation
        self._starting_card: ModelCard | None = None
        self._captured: CapturedStep | None = None
        self._passes: list[ScoringPass] = []

    def _settings(self) -> dict[str, Any]:
        sections = {"model": self.model_config, "optimizer": self.optimizer_config, "eval": self.eval_config}
        return {name: section.model_dump(mode="json") for name, section in sections.items()}

    # Making the network

    def seen_frames(self) -> Seen:
        """Those that its weights, or the weights that it will start from, were trained on."""
        self._starting_card = self.card or self._starting_card or starting_card(self.model_config)
        return seen_by(self._starting_card)

    def setup(self, stage: str) -> None:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        if self.card is None and isinstance(data, DetectionDataModule) and len(data.mixture.train):
            self.build_for(data)

    def build_for(self, data: DetectionDataModule) -> None:
        """Makes the network now, which `setup` would do."""
        self.model_config, self.optimizer_config = settled(self.model_config, self.optimizer_config, data.mixture)
        self.hparams.update(self._settings())
        check_size_fits_strides(data.config, self.model_config)
        self.seen_frames()
        self._adopt(*fitted_to_data(self.model_config, data.config, data.mixture, self._starting_card))

    def build_from(self, card: ModelCard) -> None:
        """Makes a network for saved weights to be loaded into."""
        self._adopt(new_network(self.model_config.model_copy(update={"pretrained": False}), len(card.classes)), card)

    def _adopt(self, network: Network, card: ModelCard) -> None:
        self.card, self.network = card, channels_last(network)
        self.average = deepcopy(self.network).requires_grad_(False)
        self.loss = new_loss(self.model_config, self.network, len(card.classes))
        freeze(self.network, self.model_config)

    def _built_card(self) -> ModelCard:
        if self.card is None:
            raise UserError(
                "The network is made to suit its data. First fit the module on a DetectionDataModule that has training "
                "frames, call build_for(data), or load a checkpoint."
            )
        return self.card

    def forward(self, images: Tensor) -> Tensor:
        """From (B, H, W, 3) uint8 RGB, or (B, 3, H, W) in 0..1, to (B, candidates, 4 + classes): corners and scores.

        The sides are multiples of the coarsest stride. After `eval()`, the EMA weights are used.
        """
        self._built_card()
        if images.is_floating_point():
            images = 255 * images.permute(0, 2, 3, 1)
        return (self.network if self.training else self.average)(images)

    # Training

    def configure_optimizers(self) -> Any:
        self._built_card()
        if self._wants_fused_norms and can_fuse(self.device):
            fuse_norms(self.network)
        captures = self._wants_capture and self._can_capture()
        trained = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        self._captured = CapturedStep(self._losses, trained) if captures else None
        return new_optimizer(self.network, self.optimizer_config, self.trainer.precision == "bf16-mixed", captures)

    def _can_capture(self) -> bool:
        is_plain_precision = self.trainer.precision in ("32-true", "bf16-mixed")
        return self.device.type == "cuda" and self.trainer.world_size == 1 and is_plain_precision

    def on_fit_start(self) -> None:
        data, card = self.trainer.datamodule, self._built_card()  # type: ignore[attr-defined]
        if isinstance(data, DetectionDataModule):
            if data.mixture.train.classes != card.classes:
                raise UserError(
                    f"The weights know {', '.join(card.classes)}, and the data has other classes. Start a new run "
                    "from them with model.init_from."
                )
            check_not_seen(Seen.of(card), data.mixture.val, "data.val")
            self.card = with_frames_recorded(card, data.mixture, data.config, Seen.of(card))
        if self.trainer.ckpt_path is None:
            self.tally = Tally()

    def on_train_start(self) -> None:
        self.budget = Budget.of(self.trainer)
        self._clock_start = time.monotonic() - self.tally.seconds
        self.tally.restore_gradients(self.network)
        self._set_rates(self.global_step)

    @property
    def progress(self) -> float:
        """The share of the Trainer's budget that is used."""
        return self.budget.progress(self.global_step, self.tally.seconds)

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        loss, terms = (self._captured.forward if self._captured else self._losses)(batch.images, batch.targets)
        self.tally.add(terms.detach(), len(batch.images) * self.trainer.world_size, batch.synthetic_share)
        self._log_training(batch_idx)
        return loss

    def _losses(self, images: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """The loss to descend, and its terms."""
        outputs = self.network.raw_outputs(images)
        with without_autocast(images.device):
            named = self.loss(outputs, targets, images.shape[1])
        self._term_names, terms = list(named), torch.stack(list(named.values()))
        is_summed = getattr(self.loss, "is_summed_over_batch", False)
        return terms.sum() * (len(images) * self.trainer.world_size if is_summed else 1), terms

    def backward(self, loss: Tensor, *args: Any, **kwargs: Any) -> None:
        if self._captured:
            self._captured.backward(scale=1 / self.trainer.accumulate_grad_batches)
        else:
            super().backward(loss, *args, **kwargs)

    def configure_gradient_clipping(
        self, optimizer: Any, gradient_clip_val: float | None = None, gradient_clip_algorithm: str | None = None
    ) -> None:
        """The Trainer's `gradient_clip_val` comes before `optimizer.clip_norm`."""
        limit = self.optimizer_config.clip_norm if gradient_clip_val is None else gradient_clip_val
        self.clip_gradients(optimizer, limit, gradient_clip_algorithm)

    # `optimizer.accumulate_to` is YOLOv5's accumulation. Unlike Lightning's, it grows during the warm-up, carries
    # over from one epoch to the next, and leaves a step at one batch. These hooks hold its updates back.

    def optimizer_zero_grad(self, epoch: int, batch_idx: int, optimizer: Any) -> None:
        if not self.tally.steps_held_back:
            optimizer.zero_grad()

    def on_validation_model_zero_grad(self) -> None:
        if not self.tally.steps_held_back:
            self.zero_grad()

    def optimizer_step(self, epoch: int, batch_idx: int, optimizer: Any, optimizer_closure: Any = None) -> None:
        if self.tally.steps_held_back + 1 < self._batches_per_update:
            optimizer_closure()
            self.tally.steps_held_back += 1
        else:
            optimizer.step(closure=optimizer_closure)
            self.tally.count_update()
            update_ema(self.average, self.network, ema_rate(self.optimizer_config.average, self.tally.updates))
        self.tally.seconds = self.trainer.strategy.broadcast(time.monotonic() - self._clock_start)
        self._set_rates(self.global_step + 1)

    def _set_rates(self, steps_done: int) -> None:
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        batch_size = data.config.batch_size if isinstance(data, DetectionDataModule) else 1
        rates = rates_at(self.optimizer_config, self.budget, steps_done, self.tally.seconds, batch_size)
        set_rates(self.trainer.optimizers[0].param_groups, rates, self.optimizer_config.fusion_lr_factor)
        self._batches_per_update = rates.batches_per_update

    def _log_training(self, batch_idx: int) -> None:
        """The loss is the mean since the last logged step. Only at such a step does the host wait for a GPU."""
        trainer, step = self.trainer, self.global_step + 1
        is_last_of_step = (batch_idx + 1) % trainer.accumulate_grad_batches == 0 or trainer.is_last_batch
        is_due = is_last_of_step and (step % (trainer.log_every_n_steps or 50) == 0 or step == self.budget.steps)  # type: ignore[attr-defined]
        if not is_due:
            self.log("train/loss", self.tally.mean_terms().sum(), prog_bar=self.device.type == "cpu")
            return
        terms = trainer.strategy.reduce(self.tally.mean_terms())
        self._check_finite(terms, step)
        self.log("train/loss", terms.sum(), prog_bar=self.device.type == "cpu")
        values = {f"train/{name}_loss": term for name, term in zip(self._term_names, terms.tolist(), strict=True)}
        values |= {f"fusion/stride_{name}": weight.item() for name, weight in fusion_weights(self.network.neck).items()}
        values["train/lr"] = trainer.optimizers[0].param_groups[0]["lr"]
        values["train/images_per_second"] = self.tally.end_interval(time.monotonic() - self._clock_start)
        values["train/synthetic_share"] = self.tally.synthetic_share
        self.log_dict(values | {"step": float(step)})

    def _check_finite(self, losses: Tensor, step: int) -> None:
        sums = [tensor.sum().to(losses) for tensor in self.network.state_dict().values() if tensor.is_floating_point()]
        if not torch.stack([losses.sum(), *sums]).isfinite().all():
            raise UserError(
                f"The loss or the weights became non-finite (NaN or infinite) by step {step}, so training stopped and "
                f"nothing of it was saved. Lower optimizer.lr (it is {self.optimizer_config.peak_lr:g}), or set "
                "trainer.precision to 32-true."
            )

    # Scoring and predicting

    def _detector(self, config: EvalConfig) -> Detector:
        """The EMA weights as they are now, with the first process's BatchNorm statistics."""
        card = self._built_card()
        if self.trainer.world_size > 1:
            for statistics in self.average.buffers():
                torch.distributed.broadcast(statistics, 0)
        return Detector(torch_engine(self.average, self.device, self.trainer.precision == "32-true"), card, config)

    def _start_passes(self, loaders: Any) -> None:
        detector = self._detector(self.eval_config)
        self._passes = [
            ScoringPass(one, detector, self.device) for one in (loaders if isinstance(loaders, list) else [loaders])
        ]
        for scoring in self._passes if self.trainer.state.fn != "fit" else ():  # a fit has checked at its start
            check_not_seen(Seen.of(detector.card), scoring.records, f"data.{scoring.name.replace('/', '.')}")

    def _finish_passes(self) -> dict[str, Any]:
        """Logs the scores of each set, and returns those of the last."""
        scores: dict[str, Any] = {}
        for scoring in self._passes:
            scores = scoring.scores(self.eval_config)
            self.log_dict(
                {key: value for key, value in headline_scores(scores, scoring.name).items() if value is not None}
            )
        self._passes = []
        return scores

    def on_validation_epoch_start(self) -> None:
        self._start_passes(self.trainer.val_dataloaders)

    def validation_step(self, batch: Frames, batch_idx: int) -> None:
        self._passes[0].add(batch)

    def on_validation_epoch_end(self) -> None:
        self.latest_scores = self._finish_passes()
        if self.trainer.state.fn == "fit" and not self.trainer.sanity_checking:
            self.log("step", float(self.global_step))
            self.card = self._built_card().with_threshold(self.latest_scores["threshold"])

    def on_test_epoch_start(self) -> None:
        self._start_passes(self.trainer.test_dataloaders)

    def test_step(self, batch: Frames, batch_idx: int, dataloader_idx: int = 0) -> None:
        self._passes[dataloader_idx].add(batch)

    def on_test_epoch_end(self) -> None:
        self._finish_passes()

    def on_predict_epoch_start(self) -> None:
        self._predictor = Predictor(
            self._detector(self.eval_config.model_copy(update={"conf": self._built_card().threshold}))
        )

    def predict_step(self, batch: Any, batch_idx: int = 0, dataloader_idx: int = 0) -> list[Found]:
        """For each frame of a data module's batch, or of a batch of RGB arrays, at the stored threshold."""
        images = batch.images if isinstance(batch, Frames) else batch
        return self._predictor([image.cpu().numpy() if isinstance(image, Tensor) else image for image in images])

    # Checkpoints

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, allow: Collection[str] = (), **kwargs: Any) -> Self:
        """As Lightning's. `allow` has the class_path of each part of your own that the checkpoint may import."""
        settings = checkpoints.module_settings(read_checkpoint(Path(checkpoint_path)), checkpoint_path)
        kwargs = permitted(settings, allow, checkpoint_path) | {"weights_only": True} | kwargs
        return super().load_from_checkpoint(checkpoint_path, *args, **kwargs)

    def get_extra_state(self) -> dict[str, Any] | None:
        """The card goes with the weights wherever they go, as from a spawned process back to its parent."""
        return self.card.model_dump(mode="json") if self.card else None

    def set_extra_state(self, state: Any) -> None:
        card = ModelCard.model_validate(state)
        if self.card is None or len(self.card.classes) != len(card.classes):
            self.build_from(card)
        self.card = card

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._check_finite(self.tally.term_sums, self.global_step)
        data = self.trainer.datamodule  # type: ignore[attr-defined]
        settings = self._settings() | {"trainer": {"precision": self.trainer.precision}}
        settings |= {"data": data.config.model_dump(mode="json")} if isinstance(data, DetectionDataModule) else {}
        checkpoint.update(header(self.model_config, self._built_card()), config=settings)
        checkpoints.pack(checkpoint, self.tally.state(self.network))

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.tally = Tally(**checkpoints.unpack(checkpoint))
