"""One process's part in a training run, from the data to metrics.json."""

import logging
import time
from pathlib import Path
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.utilities.exceptions import SIGTERMException

from uavlit.config.schema import FitConfig, WandbConfig
from uavlit.data.mixture import Mixture, with_frames_recorded
from uavlit.data.records import Records
from uavlit.data.seen import Seen
from uavlit.data.split_file import frames_id
from uavlit.errors import UserError
from uavlit.evaluation.diagnosis import Diagnosis, diagnose, headline_scores
from uavlit.evaluation.slices import check_fields
from uavlit.inference.network_summary import network_summary
from uavlit.io.folders import run_id
from uavlit.models.checkpoint import read_weights
from uavlit.reporting.scores_folder import write_scores
from uavlit.training.datamodule import DetectionData
from uavlit.training.failures import explained_failures
from uavlit.training.history import History
from uavlit.training.module import DetectorModule
from uavlit.training.preparing import chosen_zoom, model_card, new_network, seen_before
from uavlit.training.saving import Saving
from uavlit.training.schedule import Budget
from uavlit.training.tracking import Tracker
from uavlit.training.validation import Validation, detect_together

log = logging.getLogger(__name__)

TERMINATED = 143  # the exit code after SIGTERM


class Run:
    """Continues from the folder's last.ckpt if there is one."""

    def __init__(self, config: FitConfig, mixture: Mixture, folder: Path, trainer: Trainer) -> None:
        self.config, self.mixture, self.folder, self.trainer = config, mixture, folder, trainer
        check_fields(mixture.val, config.eval)
        self.resumed = folder / "last.ckpt" if (folder / "last.ckpt").exists() else None
        saved = read_weights(self.resumed) if self.resumed else None
        zoom = saved.card.zoom if saved else chosen_zoom(config, mixture)
        self.data = DetectionData(config, mixture, zoom, trainer.num_devices * trainer.num_nodes, trainer.num_devices)
        if saved:
            if saved.card.classes != mixture.train.classes:
                raise UserError(f"{self.resumed} was trained on other classes than the data now has. Start a new run.")
            network, card = saved.network().train(), saved.card
        else:
            network, card = new_network(config, self.data.stream), model_card(config, self.data.stream)
        card = with_frames_recorded(card, mixture, config.data, Seen.of(card) if saved else seen_before(config.model))
        self.module = DetectorModule(config, network, card, Budget.of(config.trainer, self.data.steps_per_epoch))

    def execute(self) -> None:
        first = self.trainer.is_global_zero
        if first:
            (self.folder / "metrics.json").unlink(missing_ok=True)  # it says that the run has ended
            log.info(
                "Training on %d real and %d synthetic frames (%s), validating on %d, in %s.",
                *(self.mixture.real_count, self.mixture.synthetic_count, ", ".join(self.module.card.classes)),
                *(len(self.mixture.val), self.folder),
            )
        wandb = self.config.wandb if first else WandbConfig(mode="disabled")
        self.tracker = Tracker(
            wandb, self.folder, run_id(self.folder) if first else "", self.config.model_dump(mode="json")
        )
        failed = True
        try:
            with explained_failures(self.config):
                self._train()
                self._score()
                self.trainer.strategy.barrier()  # so that every process finds metrics.json
            failed = False
        except SIGTERMException:
            log.warning("Terminated. last.ckpt is saved: continue with --resume --out %s", self.folder)
            raise SystemExit(TERMINATED) from None
        finally:
            self.data.close()
            self.tracker.finish(failed)

    def _train(self) -> None:
        module, trainer = self.module, self.trainer
        self.history = History(module, self.folder, self.tracker)
        self.saving = Saving(module, self.history, self.folder)
        self.validation = Validation(module, self.mixture.val, self.history, self.saving)
        trainer.callbacks[:0] = [self.history, self.validation, self.saving]  # type: ignore[attr-defined]
        trainer.fit_loop.epoch_loop.max_steps = -1 if module.budget.steps is None else module.budget.steps
        try:
            trainer.fit(module, self.data, ckpt_path=self.resumed, weights_only=True)
        except SystemExit as stop:
            if isinstance(stop.__context__, KeyboardInterrupt):  # Lightning turns it into an exit
                raise KeyboardInterrupt from None
            raise
        self._ended_at = time.time()
        self.data.close()
        module.to(trainer.strategy.root_device)  # Lightning has moved it to the processor
        self.saving.save_last()

    def _score(self) -> None:
        module, first = self.module, self.trainer.is_global_zero
        records = self.mixture.val
        val = self._diagnosed(records, None)
        self.validation.consider([val.detections[frame] for frame in self.validation.frames or range(len(records))])
        module.card = module.card.with_threshold(val.threshold)
        tests = {name: self._diagnosed(source, val.threshold).metrics for name, source in self.mixture.tests.items()}
        self.history.add(headline_scores(val.metrics, "val"))
        for name, scores in tests.items():
            self.history.add(headline_scores(scores, f"test/{name}"))
        self.saving.save_last()
        if not first:
            return

        cost, feature_maps = network_summary(module.average, module.card, records if self.config.eval.gallery else None)
        metrics = val.metrics | {
            "weights": "last.ckpt",
            "steps": module.global_step,
            "training": {
                "seconds": module.seconds,
                "images_per_second": module.global_step * self.config.data.batch_size / max(module.seconds, 1e-9),
                "ended_at": self._ended_at,
                "gpu_bytes": torch.cuda.max_memory_reserved() if module.device.type == "cuda" else None,
                "zoom": module.card.zoom,
                "real_frames": self.mixture.real_count,
                "synthetic_frames": self.mixture.synthetic_count,
                "synthetic_share": self.history.synthetic_share,
            },
            "model": cost,
            "stand_in": any((path / "sim.yaml").exists() for path in self.config.data.real.path),
            "best": {"weights": "best.ckpt", "note": "chosen on the validation set, so its score is optimistic"}
            | (self.validation.best or {}),
            "test": tests,
        }
        pictures = write_scores(
            self.folder, metrics, records, val, self.config.eval.gallery, module.card.thermal_range, feature_maps
        )
        self._track(metrics, pictures)

    def _diagnosed(self, records: Records, threshold: Any) -> Diagnosis:
        detections = list(detect_together(self.module, records).values())
        config = self.config.eval.model_copy(update={"threshold": threshold}) if threshold else self.config.eval
        result = diagnose(records, detections, config, chooses_threshold=True)
        result.metrics["frames_id"] = frames_id(records)
        return result

    def _track(self, metrics: dict[str, Any], pictures: dict[str, Path]) -> None:
        step = self.module.global_step
        self.tracker.log_pictures(step, {f"val/{name}": path for name, path in pictures.items()})
        self.tracker.log_table(step, "val/slices", metrics["slices"])
        curve = [{"recall": index / 100, "precision": value} for index, value in enumerate(metrics["precision_curve"])]
        self.tracker.log_table(step, "val/precision_recall", curve, line=("recall", "precision"))
