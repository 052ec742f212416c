"""`uavlit validate`"""

import logging
from collections.abc import Collection

from uavlit.commands.arguments import Overrides, PathLike, absolute, required, with_flags
from uavlit.config.card import ModelCard
from uavlit.config.recipes import load
from uavlit.config.schema import ScoringConfig
from uavlit.config.shipped import weights_path
from uavlit.data.migration import with_frames_of_version_1
from uavlit.data.records import Records, class_positions
from uavlit.data.split_file import frames_id
from uavlit.data.unseen import frames_to_score
from uavlit.errors import UserError, explained_os_errors, some_of
from uavlit.evaluation.diagnosis import diagnose
from uavlit.evaluation.results import Metrics
from uavlit.evaluation.slices import check_fields
from uavlit.inference.detector import Detector
from uavlit.inference.labelled import detect_in
from uavlit.inference.loading import load_trained
from uavlit.io.outputs import made_from
from uavlit.reporting.scores_folder import ScoresFolder

log = logging.getLogger(__name__)


@explained_os_errors()
def validate(
    ckpt: PathLike | None = None,
    data: PathLike | None = None,
    split: str | None = None,
    out: PathLike | None = None,
    overrides: Overrides = None,
    device: str | None = None,
    overwrite: bool = False,
    allow: Collection[str] = (),
) -> Metrics:
    """Scores a detector on frames that it was not trained on. Returns what metrics.json holds.

    Args:
        ckpt: A checkpoint, an ONNX file or a YOLOv5 release file. By default the shipped detector.
        data: A folder, a data.yaml or a COCO file.
        split: By default val, or the frames that the run held out.
        out: A folder for metrics.json, the predictions and the report.
        overrides: A source's keys and the `eval` keys, as {"any.key": value}.
        device: Such as "cpu" or "cuda:1". By default a GPU if there is one.
        overwrite: Replaces files in `out` that uavlit did not write, or could not write again.
        allow: The class_path of each part of your own that the checkpoint may import.
    """
    checkpoint, keys = weights_path(ckpt), with_flags(overrides, {"path": required(data, "data"), "split": split})
    paths = load(ScoringConfig, keys).path
    folder = None if out is None else ScoresFolder(absolute(out), paths, overwrite, with_predictions=True)
    trained = load_trained(checkpoint, device, allow)
    card = with_frames_of_version_1(trained.card, trained.settings, checkpoint.parent, paths)
    as_in_training = trained.settings.get("eval", {}) | {"by": (), "threshold": card.threshold}
    source = load(ScoringConfig, {"eval": as_in_training}, keys)

    records, seen_frames = frames_to_score(source, card)
    check_fields(records, source.eval)
    _check_classes(card, records)
    detector = Detector(trained.engine, card, source.eval)
    diagnosis = diagnose(records, detect_in(detector, records), source.eval)
    metrics = diagnosis.metrics | {
        "weights": checkpoint.name,
        "frames_id": frames_id(records),
        "seen_frames": seen_frames,
    }

    if folder:
        feature_maps = None
        if trained.network:
            from uavlit.inference.network_summary import network_summary

            metrics["model"], feature_maps = network_summary(trained.network, card, records)
        sources = made_from(checkpoint, *paths)
        folder.write(sources, metrics, records, diagnosis, source.eval.gallery, card.thermal_range, feature_maps)
    return Metrics.of(metrics)


def _check_classes(card: ModelCard, records: Records) -> None:
    unknown = [name for name in records.classes if class_positions([name], card.classes)[0] < 0]
    if unknown and len(unknown) == len(records.classes):
        raise UserError(
            f"The detector knows {some_of(card.classes)}, but the data has {some_of(unknown)}. Classes are matched by "
            f"name: pass --class_map '{{{unknown[0]}: {card.classes[0]}}}'."
        )
    if unknown:
        log.warning("The detector does not know %s, so any such object counts as missed.", some_of(unknown))
