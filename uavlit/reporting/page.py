"""The report of one run, or of the differences between several."""

import csv
import io
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from uavlit.evaluation.diagnosis import same_frames
from uavlit.io.listing import CAPTIONS, FIGURES
from uavlit.io.text import read_json, read_text
from uavlit.reporting.charts import Series, line_chart
from uavlit.reporting.findings import findings, headline
from uavlit.reporting.html import signed, write_page

REPORT = "report.html"


def write_report(runs: Mapping[Path, dict[str, Any]], path: Path) -> None:
    """`runs` has the metrics of each folder. Later runs are compared with the first."""
    depth = next((n for n in range(1, 9) if len({folder.resolve().parts[-n:] for folder in runs}) == len(runs)), 1)
    shown = [_run("/".join(folder.resolve().parts[-depth:]), folder, metrics) for folder, metrics in runs.items()]
    comparisons = [_comparison(shown[0], other) for other in shown[1:]]
    write_page(path, "runs.html", runs=shown, comparisons=comparisons, charts=_charts(shown))


def _run(name: str, folder: Path, metrics: dict[str, Any]) -> dict[str, Any]:
    history, captions = folder / "history.csv", folder / FIGURES / CAPTIONS
    return {
        "name": name,
        "metrics": metrics,
        "findings": findings(metrics),
        "history": list(csv.DictReader(io.StringIO(read_text(history)))) if history.exists() else [],
        "pictures": {
            figure: {"jpeg": (folder / FIGURES / f"{figure}.jpg").read_bytes(), "captions": texts}
            for figure, texts in (read_json(captions) if captions.exists() else {}).items()
        },
        **_laid_out(list(map(headline, metrics["slices"]))),
        "by_class": _by_class(metrics) if "classes" in metrics else None,
    }


def _by_class(metrics: dict[str, Any]) -> dict[str, Any]:
    """A detector may know many classes that neither occur nor are found. Those are left out."""
    names, counts = [*metrics["classes"], "nothing"], np.array(metrics["confusion"])
    shown = [*np.flatnonzero((counts.sum(0) + counts.sum(1))[:-1]), len(names) - 1]
    curves = [_precision_series(name, scores) for name, scores in metrics["classes"].items()]
    return {
        "names": [names[label] for label in shown],
        "counts": counts[np.ix_(shown, shown)].tolist(),
        "chart": line_chart("Precision at IoU 0.5 (%)", "recall (%)", curves, (0, 100)),
    }


def _precision_series(name: str, scores: dict[str, Any]) -> Series:
    return Series(name, [(recall, 100 * value) for recall, value in enumerate(scores["precision_curve"])])


def _laid_out(slices: list[dict[str, Any]]) -> dict[str, Any]:
    """Single fields become tables. Crossed ones become a grid of the first two, for each value of any others."""
    tables = defaultdict(list)
    grids: dict[str, dict[str, Any]] = {}
    for part in slices:
        if "cell" not in part:
            tables[part["by"]].append(part)
            continue
        fields, (row, column, *others) = part["by"].split(","), part["cell"]
        title = ", ".join([f"{fields[0]} by {fields[1]}", *map(" ".join, zip(fields[2:], others, strict=True))])
        grid = grids.setdefault(title, {"title": title, "fields": fields, "rows": defaultdict(dict), "columns": {}})
        grid["rows"][row][column] = part
        grid["columns"][column] = None
    return {"tables": {by: parts for by, parts in tables.items() if len(parts) > 1}, "grids": list(grids.values())}


def _comparison(first: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    before = {(part["by"], part["value"]): part["ap50"] for part in map(headline, first["metrics"]["slices"])}
    changes = [
        part | {"ap50": _change(before.get((part["by"], part["value"])), part["ap50"]), "ap50_interval": None}
        for part in map(headline, other["metrics"]["slices"])
    ]
    title = f"{other['name']} against {first['name']}"
    if not same_frames(first["metrics"], other["metrics"]):
        return {
            "title": title,
            "findings": ["The two were scored on different frames, so they are not compared."],
            **_laid_out([]),
        }
    sentences = [f"AP50 changes by {signed(_change(first['metrics']['ap50'], other['metrics']['ap50']))} points."]
    if any(first["metrics"][key] != other["metrics"][key] for key in ("objects", "protocol")):
        sentences.append("The two were scored on different labels or with different eval keys, so this says little.")
    return {"title": title, "findings": sentences, **_laid_out(changes)}


def _change(before: float | None, after: float | None) -> float | None:
    return None if before is None or after is None else after - before


def _charts(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    def named(run: dict[str, Any], what: str) -> str:
        return f"{run['name']} {what}".strip() if len(runs) > 1 else what

    def curves(*columns: str, factor: float = 1) -> list[Series]:
        """A column that ends in a slash stands for all that begin so."""
        return [
            Series(
                named(run, key.partition("/")[2]),
                [(float(row["step"]), factor * float(row[key])) for row in run["history"] if row[key]],
            )
            for run in runs
            for key in (run["history"][0] if run["history"] else ())
            if key in columns or f"{key.partition('/')[0]}/" in columns
        ]

    precision = [_precision_series(named(run, ""), run["metrics"]) for run in runs]
    by_length = [
        Series(
            named(run, ""),
            [(group["pixels"], 100 * group["recall"]) for group in run["metrics"]["range"]["recall_by_length"]],
        )
        for run in runs
    ]
    charts = [
        line_chart("Precision at IoU 0.5 (%)", "recall (%)", precision, (0, 100)),
        line_chart("Recall at the threshold (%)", "longer side of the object (px)", by_length, (0, 100)),
        line_chart("Validation (points)", "step", curves("val/ap50", "val/ap", factor=100)),
        line_chart("Training loss", "step", curves("train/loss")),
        line_chart("Fusion weights", "step", curves("fusion/")),
        line_chart("Learning rate", "step", curves("train/lr")),
    ]
    return [chart for chart in charts if chart]
