"""`uavlit validate` and `uavlit score`."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from uavlit.config.recipes import load
from uavlit.config.schema import READING_KEYS, DataConfig, ScoringConfig
from uavlit.data.records import Records, class_positions
from uavlit.data.sources import read_scored
from uavlit.errors import UserError, some_of
from uavlit.evaluation.diagnosis import Diagnosis, diagnose
from uavlit.evaluation.slices import check_fields
from uavlit.inference.detector import Detector
from uavlit.inference.labelled import detect_in
from uavlit.inference.loading import load_trained
from uavlit.inference.results import read_results
from uavlit.io.files import write_json
from uavlit.reporting.figures import write_evidence
from uavlit.reporting.page import write_report

log = logging.getLogger(__name__)


def validate(checkpoint: Path, keys: Mapping[str, Any], out: Path | None, device: str | None) -> dict[str, Any]:
    _check_out(out)
    given = load(ScoringConfig, keys)
    trained = load_trained(checkpoint, device)
    source, records = _records_as_in_training(given, keys, trained.settings)
    check_fields(records, source.eval)
    card = trained.card
    unknown = [name for name in records.classes if class_positions([name], card.classes)[0] < 0]
    if unknown and len(unknown) == len(records.classes):
        raise UserError(
            f"The detector knows {some_of(card.classes)}, but the data has {some_of(unknown)}. Classes are matched by "
            f"name: pass --class_map '{{{unknown[0]}: {card.classes[0]}}}'."
        )
    if unknown:
        log.warning("The detector does not know %s, so any such object counts as missed.", some_of(unknown))
    detections = [
        found for _, batch in detect_in(Detector(trained.engine, card, source.eval), records) for found in batch
    ]
    diagnosis = diagnose(records, detections, source.eval)
    metrics, feature_maps = diagnosis.metrics | {"weights": checkpoint.name}, None
    if out and trained.network:
        from uavlit.inference.network_summary import anatomy

        metrics["model"], feature_maps = anatomy(trained.network, card, records)
    return _written(
        out,
        metrics,
        records,
        diagnosis,
        source.eval.gallery,
        thermal_range=card.thermal_range,
        feature_maps=feature_maps,
    )


def score(predictions: Path, keys: Mapping[str, Any], out: Path | None) -> dict[str, Any]:
    _check_out(out)
    source = load(ScoringConfig, keys)
    records = read_scored(source, needs_pixels=False)
    check_fields(records, source.eval)
    diagnosis = diagnose(records, read_results(predictions, records), source.eval)
    metrics = diagnosis.metrics | {"predictions": predictions.name}
    gallery = 0 if records.faults.any() else source.eval.gallery
    return _written(out, metrics, records, diagnosis, gallery, with_predictions=False)


def _records_as_in_training(
    given: ScoringConfig, keys: Mapping[str, Any], settings: dict[str, Any]
) -> tuple[ScoringConfig, Records]:
    """The run's own `eval` keys apply. So do its source's, on the very data that it used, so that its score repeats."""
    data = DataConfig.model_validate(settings.get("data", {}))
    inherited: dict[str, Any] = {"eval": settings.get("eval", {}) | {"by": ()}}
    used = next(
        (source for source in (data.val, data.real, data.synthetic, *data.test.values()) if source.path == given.path),
        None,
    )
    if used:
        inherited |= used.model_dump(include=READING_KEYS)
    source = load(ScoringConfig, inherited, keys)
    trained_on_it = given.path in (data.real.path, data.synthetic.path)
    return source, read_scored(source, held_out=trained_on_it and not data.val.path and source.split in (None, "val"))


def _check_out(out: Path | None) -> None:
    if out and (out / "last.ckpt").exists():
        raise UserError(f"{out} holds a training run, whose scores would be overwritten. Give another --out.")


def _written(
    out: Path | None, metrics: dict[str, Any], records: Records, diagnosis: Diagnosis, gallery: int, **evidence: Any
) -> dict[str, Any]:
    if out:
        write_evidence(out, records, diagnosis, gallery, **evidence)
        write_report({out: metrics}, out / "report.html")
        write_json(out / "metrics.json", metrics)
    return metrics
