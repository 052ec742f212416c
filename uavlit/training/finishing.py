"""Scores a finished training's last.ckpt as `validate` would, and writes the results into its folder."""

import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Trainer

from uavlit.config.card import ModelCard
from uavlit.config.parts import ClassSpec
from uavlit.config.schema import EvalConfig, FitConfig
from uavlit.data.mixture import Mixture
from uavlit.data.records import Records
from uavlit.data.split_file import frames_id
from uavlit.data.subsets import sized
from uavlit.evaluation.diagnosis import Diagnosis, diagnose, headline_scores, quick_scores
from uavlit.inference.detector import Detector
from uavlit.inference.engines.torch import torch_engine
from uavlit.inference.labelled import detect_in
from uavlit.inference.network_summary import network_summary
from uavlit.io.files import write_csv
from uavlit.io.text import read_json
from uavlit.models.checkpoint import read_checkpoint, weights_in, write_checkpoint
from uavlit.reporting.scores_folder import METRICS, write_scores
from uavlit.training.callbacks.history import HISTORY, add_to
from uavlit.training.callbacks.run_checkpoints import BEST, LAST, best_entry
from uavlit.training.checkpoints import weights_only
from uavlit.training.scoring import fitness
from uavlit.training.stages import PRETRAINING
from uavlit.training.tracking import Tracker

_FRAMES_FOR_A_THRESHOLD = 20


def finish_run(config: FitConfig, mixture: Mixture, folder: Path, trainer: Trainer) -> None:
    """It works from the file, as under some launchers the weights were trained in another process."""
    ended_at, device = time.time(), trainer.strategy.root_device
    checkpoint = read_checkpoint(folder / LAST)
    weights, step, tally = weights_in(checkpoint, folder / LAST), checkpoint["global_step"], checkpoint["tally"]
    parts = (config.model.backbone, config.model.neck, config.model.head)
    network = replace(weights, model=config.model).network(
        [part.class_path for part in parts if isinstance(part, ClassSpec)]
    )
    detector = Detector(torch_engine(network, device, trainer.precision == "32-true"), weights.card, config.eval)

    val = _diagnosed(detector, mixture.val, config.eval)
    card = weights.card.with_threshold(val.threshold if len(mixture.val) else _threshold_by_training(detector, mixture))
    at_stored_threshold = config.eval.model_copy(update={"threshold": card.threshold})
    tests = {
        name: _diagnosed(detector, records, at_stored_threshold).metrics for name, records in mixture.tests.items()
    }
    final_scores = headline_scores(val.metrics, "val")
    for name, scores in tests.items():
        final_scores |= headline_scores(scores, f"test/{name}")
    best = _update_checkpoints(checkpoint, card, final_scores, folder, _best(checkpoint, mixture.val, val, config.eval))

    cost, feature_maps = network_summary(network, card, mixture.val if config.eval.gallery else None)
    metrics = val.metrics | {
        "weights": LAST,
        "steps": step,
        "training": {
            "seconds": tally["seconds"],
            "images_per_second": tally["batches"] * config.data.batch_size / max(tally["seconds"], 1e-9),
            "ended_at": ended_at,
            "device": str(device),
            "precision": trainer.precision,
            "gpu_bytes": torch.cuda.max_memory_reserved() if device.type == "cuda" else None,
            "zoom": card.zoom,
            "real_frames": mixture.real_count,
            "synthetic_frames": mixture.synthetic_count,
            "synthetic_share": tally["synthetic_batches"] / max(1, tally["batches"]),
        },
        "pretraining": _pretraining(folder),
        "model": cost,
        "stand_in": any((path / "sim.yaml").exists() for path in config.data.real.path),
        "best": {"weights": BEST, "note": "chosen on the validation set, so its score is optimistic"} | best,
        "test": tests,
    }
    pictures = write_scores(folder, metrics, mixture.val, val, config.eval.gallery, card.thermal_range, feature_maps)
    _log(trainer, checkpoint["callbacks"]["History"]["rows"][-1], metrics, pictures)


def _threshold_by_training(detector: Detector, mixture: Mixture) -> float:
    """For a run that has kept no frame for validation."""
    with_objects = np.flatnonzero(mixture.train.has_objects)
    real = with_objects[with_objects < mixture.real_count]
    frames = mixture.train.take(real if len(real) else with_objects)
    sample = sized(frames, min(len(frames), _FRAMES_FOR_A_THRESHOLD))
    return quick_scores(sample, detect_in(detector, sample), detector.config)["threshold"]


def _diagnosed(detector: Detector, records: Records, config: EvalConfig) -> Diagnosis:
    diagnosis = diagnose(records, detect_in(detector, records), config, chooses_threshold=True)
    return replace(diagnosis, metrics=diagnosis.metrics | {"frames_id": frames_id(records), "seen_frames": 0})


def _best(checkpoint: dict[str, Any], records: Records, val: Diagnosis, config: EvalConfig) -> dict[str, Any]:
    """The final weights' entry if they beat the best so far, on the frames that it was scored on. Or else its own."""
    earlier, frames = (checkpoint["callbacks"]["RunCheckpoints"][key] for key in ("best", "frames"))
    frames = [frame for frame in frames or range(len(records)) if frame < len(records)]
    scores = quick_scores(records.take(np.array(frames, int)), [val.detections[frame] for frame in frames], config)
    return (
        best_entry(scores, checkpoint["global_step"])
        if earlier is None or fitness(scores) >= fitness(earlier)
        else earlier
    )


def _update_checkpoints(
    checkpoint: dict[str, Any], card: ModelCard, scores: dict[str, Any], folder: Path, best: dict[str, Any]
) -> dict[str, Any]:
    """With the threshold and the scores that are known only now."""
    step, rows = checkpoint["global_step"], checkpoint["callbacks"]["History"]["rows"]
    steps_per_epoch = rows[-1]["step"] / rows[-1]["epoch"] if rows and rows[-1]["epoch"] else 1
    add_to(rows, {"step": step, "epoch": step / steps_per_epoch, "seconds": checkpoint["tally"]["seconds"]}, scores)
    checkpoint["card"] = card.model_dump(mode="json")
    checkpoint["callbacks"]["RunCheckpoints"]["best"] = best
    if best["step"] == step:
        write_checkpoint(weights_only(checkpoint), folder / BEST)
    write_checkpoint(checkpoint, folder / LAST)
    write_csv(folder / HISTORY, rows)
    return best


def _pretraining(folder: Path) -> dict[str, Any] | None:
    if not (folder / PRETRAINING / METRICS).exists():
        return None
    metrics = read_json(folder / PRETRAINING / METRICS)
    return {"steps": metrics["steps"], "seconds": metrics["training"]["seconds"], "ap50": metrics["ap50"]}


def _log(trainer: Trainer, last_row: dict[str, Any], metrics: dict[str, Any], pictures: dict[str, Path]) -> None:
    step = last_row["step"]
    # Lightning has passed the row's training values on only if the step is a multiple of its interval.
    is_passed_on = step % trainer.log_every_n_steps == 0  # type: ignore[attr-defined]
    prefixes = ("val/", "test/") if is_passed_on else ("val/", "test/", "train/", "fusion/")
    values = {key: value for key, value in last_row.items() if key.startswith(prefixes) and value is not None}
    for logger in trainer.loggers:
        logger.log_metrics(values, step)
        logger.save()
        if isinstance(logger, Tracker):
            curve = [
                {"recall": index / 100, "precision": value} for index, value in enumerate(metrics["precision_curve"])
            ]
            logger.log_pictures(step, {f"val/{name}": path for name, path in pictures.items()})
            logger.log_rows(step, "val/slices", metrics["slices"])
            logger.log_rows(step, "val/precision_recall", curve, line=("recall", "precision"))
