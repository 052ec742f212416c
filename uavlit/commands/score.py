"""`uavlit score`"""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from uavlit.commands.arguments import Overrides, PathLike, absolute, with_flags
from uavlit.config.recipes import load
from uavlit.config.schema import ScoringConfig
from uavlit.data.classes import mapped_classes
from uavlit.data.data_set import DataSet
from uavlit.data.migration import recorded_split
from uavlit.data.records import Records
from uavlit.data.sources import chosen_frames, read_scored
from uavlit.data.split_file import frames_id, places_of
from uavlit.errors import UserError, explained_os_errors
from uavlit.evaluation.diagnosis import diagnose
from uavlit.evaluation.results import Metrics
from uavlit.evaluation.slices import check_fields
from uavlit.inference.results_reader import read_results, share_of_objects_found
from uavlit.io.outputs import made_from
from uavlit.io.text import read_json
from uavlit.reporting.scores_folder import METRICS, PREDICTIONS, ScoresFolder

log = logging.getLogger(__name__)

_HARDLY_ANY = 0.1  # share of the objects that are found


@explained_os_errors()
def score(
    data: PathLike,
    predictions: PathLike,
    split: str | None = None,
    out: PathLike | None = None,
    overrides: Overrides = None,
    overwrite: bool = False,
) -> Metrics:
    """Scores any detector's COCO results, as `validate` scores ours. Returns what metrics.json holds.

    Args:
        data: A folder, a data.yaml or a COCO file.
        predictions: A .json or .jsonl file. The predictions.json of a run is scored on the frames that it was made of.
        split: By default val, or the only one.
        out: A folder for metrics.json and the report.
        overrides: A source's keys and the `eval` keys, as {"any.key": value}.
        overwrite: Replaces files in `out` that uavlit did not write, or could not write again.
    """
    file = Path(predictions).expanduser()
    source = load(ScoringConfig, _stored_threshold(file), with_flags(overrides, {"path": data, "split": split}))
    folder = None if out is None else ScoresFolder(absolute(out), source.path, overwrite, with_predictions=False)
    scored = read_scored(source, needs_pixels=False)
    records = scored.records
    check_fields(records, source.eval)

    if own_frames := _frames_of_our_own(file, records):
        records = own_frames
    detections = read_results(file, records)
    if not own_frames and source.split is None and share_of_objects_found(records, detections) < _HARDLY_ANY:
        _check_other_splits(file, source, scored.splits[0])
    chosen = chosen_frames(replace(records, ids=np.arange(len(records))), source)  # whose ids say which they are
    records, detections = replace(chosen, ids=records.ids[chosen.ids]), [detections[frame] for frame in chosen.ids]
    with_results = np.array([len(found) > 0 for found in detections])
    if with_results[records.has_objects].sum() < records.has_objects.sum() / 2:
        log.warning(
            "%s has results for only %d of these %d frames. The objects of the others count as missed.",
            *(file, with_results.sum(), len(records)),
        )

    diagnosis = diagnose(records, detections, source.eval)
    metrics = diagnosis.metrics | {"predictions": file.name, "frames_id": frames_id(records)}
    if folder:
        gallery = 0 if records.faults.any() else source.eval.gallery
        folder.write(made_from(file, *source.path), metrics, records, diagnosis, gallery)
    return Metrics.of(metrics)


def _check_other_splits(file: Path, source: ScoringConfig, scored: str) -> None:
    """Results that give no folders fit any split whose files have the same names. Only their boxes can tell."""
    data_set = DataSet(source.path[0], source)
    for split in (split for split in data_set.contents.splits if split != scored):
        try:
            records = mapped_classes(data_set.records(split), source.class_map)
            share = share_of_objects_found(records, read_results(file, records))
        except UserError:
            continue
        if share > 3 * _HARDLY_ANY:
            raise UserError(
                f"{file} finds hardly any object of the split '{scored}', and {share:.0%} of those of '{split}', "
                "whose files have the same names. Say which is meant with --split."
            )


def _stored_threshold(file: Path) -> dict[str, float]:
    """That of the detector whose predictions these are, if uavlit wrote them."""
    if file.name != PREDICTIONS or not file.with_name(METRICS).is_file():
        return {}
    match read_json(file.with_name(METRICS)):
        case {"operating_points": {"stored": {"threshold": threshold}}}:
            return {"eval.threshold": threshold}
    return {}


def _frames_of_our_own(file: Path, records: Records) -> Records | None:
    """The frames that `fit` or `validate` made these predictions of, under the names that they had then."""
    split = recorded_split(file.parent) if file.name == PREDICTIONS else None
    if split is None or not split.validation.all():
        return None
    places = places_of(split.validation, records)
    if (places < 0).any():
        return None
    if len(places) < len(records):
        log.info("Of these %d frames, the %d that the predictions were made of are scored.", len(records), len(places))
    return replace(records.take(places), names=np.array(split.validation_names))
