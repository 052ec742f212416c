"""A row for each trial, and their means over seeds."""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from uavlit.config.parts import is_spec
from uavlit.errors import UserError
from uavlit.evaluation.diagnosis import headline_scores, same_frames
from uavlit.io.text import read_json, read_text
from uavlit.io.versions import check_format_version

TRIALS_FILE, RESULTS_FILE, SPLITS = "trials.json", "results.csv", "splits"  # of a sweep
ERROR_FILE, STOPPED_FILE = "error.txt", "stopped.txt"  # of a trial

_WHICH_FRAMES = ("images", "frames_id")

Row = dict[str, Any]


def saved_trials(folder: Path) -> dict[str, Any]:
    if not (folder / TRIALS_FILE).exists():
        raise UserError(f"The sweep in {folder} has started no trial yet.")
    saved = read_json(folder / TRIALS_FILE)
    check_format_version(saved["format_version"], folder)
    return saved


def outcome(folder: Path) -> Row:
    """The status (done, stopped, failed or pending) and the scores that a trial's folder shows."""
    if (folder / "metrics.json").exists():
        metrics = read_json(folder / "metrics.json")
        scores = headline_scores(metrics, "val", ("size", "pose"))
        for name, test in metrics["test"].items():
            scores |= headline_scores(test, f"test/{name}", ("size", "pose"))
            scores |= {f"test/{name}/{key}": test.get(key) for key in _WHICH_FRAMES}
        scores |= {key: metrics.get(key) for key in _WHICH_FRAMES}
        fusion = {f"fusion/stride_{stride}": weight for stride, weight in metrics["model"]["fusion"].items()}
        effort = {"status": "done", "steps": metrics["steps"], "seconds": round(metrics["training"]["seconds"], 1)}
        return effort | {key.removeprefix("val/"): value for key, value in scores.items()} | fusion | {"error": None}
    if (folder / STOPPED_FILE).exists():
        last = [row for row in csv.DictReader(io.StringIO(read_text(folder / "history.csv"))) if row.get("val/ap50")][
            -1
        ]
        interim = {key: float(last[f"val/{key}"]) for key in ("ap50", "ap", "ap50_11pt")}
        return {"status": "stopped", "steps": int(last["step"])} | interim | {"error": None}
    if (folder / ERROR_FILE).exists():
        return {"status": "failed", "error": read_text(folder / ERROR_FILE)}
    return {"status": "pending", "error": None}


@dataclass(frozen=True)
class Estimate:
    count: int
    mean: float | None
    interval: tuple[float, float] | None  # 95%, by Student's t

    @staticmethod
    def of(values: Sequence[float], lowest: float = 0) -> "Estimate":
        """Of scores, which cannot pass 1; or with `lowest` at -1, of their differences."""
        from scipy.special import stdtrit

        if len(values) < 2:
            return Estimate(len(values), values[0] if values else None, None)
        mean = float(np.mean(values))
        margin = float(stdtrit(len(values) - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(len(values)))
        return Estimate(len(values), mean, (max(lowest, mean - margin), min(1, mean + margin)))

    @property
    def is_clear(self) -> bool:
        """Whether, as a difference, it is told from zero."""
        return self.interval is not None and self.interval[0] * self.interval[1] > 0


@dataclass(frozen=True)
class Setting:
    """The trials that differ only in their seed."""

    choices: dict[str, Any]
    scores: dict[str, Estimate]
    gains: dict[str, Estimate]  # over the baseline, paired by seed

    def label(self, key: str) -> str:
        if key not in self.choices:
            return ""
        value = self.choices[key]
        if key.endswith(("path", "init_from")) and isinstance(value, str):
            return Path(value).name
        if is_spec(value):
            return " ".join(
                [value["class_path"], *(f"{name}={one}" for name, one in value.get("init_args", {}).items())]
            )
        return f"{value:.4g}" if isinstance(value, float) else "null" if value is None else str(value)


def settings_of(rows: Sequence[Row], keys: Sequence[str], columns: Sequence[str]) -> list[Setting]:
    """Only finished trials count: one that was stopped early has had less training."""
    done = {row["trial"]: row for row in rows if row["status"] == "done"}
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(repr([(key, row[key]) for key in keys if key in row]), []).append(row)
    settings = []
    for group in groups.values():
        finished = [row for row in group if row["trial"] in done]
        pairs = [(row, done[row["baseline"]]) for row in finished if row["baseline"] in done]
        scores = {column: [row[column] for row in finished if row.get(column) is not None] for column in columns}
        gains = {
            column: [
                row[column] - base[column]
                for row, base in pairs
                if None not in (row.get(column), base.get(column)) and _same_frames_for(column, row, base)
            ]
            for column in columns
        }
        settings.append(
            Setting(
                {key: group[0][key] for key in keys if key in group[0]},
                {column: Estimate.of(values) for column, values in scores.items()},
                {column: Estimate.of(values, lowest=-1) for column, values in gains.items()},
            )
        )
    return settings


def _same_frames_for(column: str, first: Row, second: Row) -> bool:
    """Whether two trials have that column from the same frames."""
    prefix = "/".join(column.split("/")[:2]) + "/" if column.startswith("test/") else ""
    return same_frames(*({key: row.get(prefix + key) for key in _WHICH_FRAMES} for row in (first, second)))
