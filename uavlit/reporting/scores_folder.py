"""The files that `fit`, `validate` and `score` leave of a scored set."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from uavlit.data.records import Records
from uavlit.data.split_file import SPLIT_FILE, Split
from uavlit.evaluation.diagnosis import Diagnosis
from uavlit.inference.results import rows_for, write_results
from uavlit.io.files import write_csv, write_json
from uavlit.io.listing import CAPTIONS, FIGURES
from uavlit.io.outputs import Guard, Sources
from uavlit.io.thermal import ThermalRange
from uavlit.reporting.figures import FIGURE_NAMES, write_figures
from uavlit.reporting.page import REPORT, write_report

METRICS, PREDICTIONS, SLICES = "metrics.json", "predictions.json", "slices.csv"
_FIGURE_FILES = [f"{FIGURES}/{name}" for name in (CAPTIONS, *(f"{name}.jpg" for name in FIGURE_NAMES))]
SCORE_FILES = (METRICS, SLICES, REPORT, *_FIGURE_FILES)

FeatureMaps = tuple[np.ndarray, np.ndarray]


def write_scores(
    folder: Path,
    metrics: dict[str, Any],
    records: Records,
    diagnosis: Diagnosis,
    gallery: int,
    thermal_range: ThermalRange = None,
    feature_maps: FeatureMaps | None = None,
    with_predictions: bool = True,
) -> dict[str, Path]:
    """metrics.json comes last, as it marks a finished run. Returns the pictures by name."""
    if with_predictions:
        write_results(folder / PREDICTIONS, rows_for(records, diagnosis.detections))
    write_csv(folder / SLICES, [_table_row(part) for part in metrics["slices"]])
    pictures = write_figures(folder, records, diagnosis, gallery if len(records) else 0, thermal_range, feature_maps)
    write_report({folder: metrics}, folder / REPORT)
    write_json(folder / METRICS, metrics)
    return pictures


def _table_row(part: dict[str, Any]) -> dict[str, Any]:
    low, high = part["ap50_interval"] or (None, None)
    plain = {key: value for key, value in part.items() if key not in ("cell", "ap50_interval", "weighted")}
    return plain | {"ap50_low": low, "ap50_high": high, "ap50_weighted": part.get("weighted", part)["ap50"]}


class ScoresFolder:
    """The --out of `validate` or `score`, checked before the work is done."""

    def __init__(self, folder: Path, data: Sequence[Path], overwrite: bool, with_predictions: bool) -> None:
        self._folder, self._with_predictions = folder, with_predictions
        self._paths = [folder / name for name in (*SCORE_FILES, *((PREDICTIONS, SPLIT_FILE) * with_predictions))]
        self._guard = Guard("scores", overwrite)
        self._guard.check_folder(folder, data)
        self._guard.check(*self._paths)

    def write(
        self,
        sources: Sources,
        metrics: dict[str, Any],
        records: Records,
        diagnosis: Diagnosis,
        gallery: int,
        thermal_range: ThermalRange = None,
        feature_maps: FeatureMaps | None = None,
    ) -> None:
        with self._guard.writing(sources, *self._paths):
            if self._with_predictions:
                Split.only_scoring(records).write(self._folder / SPLIT_FILE)
            write_scores(
                self._folder, metrics, records, diagnosis, gallery, thermal_range, feature_maps, self._with_predictions
            )
