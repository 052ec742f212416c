"""What each command prints."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from uavlit.errors import some_of
from uavlit.reporting.findings import at_threshold, caveats, findings, headline, mix_ups, points

_PROBLEMS_SHOWN = 50


def summary(command: str, result: Any, arguments: Mapping[str, Any]) -> str:
    if command == "inspect":
        lines = _contents(result) + (
            ["", "Synthetic set", *_contents(result["synthetic"])] if "synthetic" in result else []
        )
        lines += ["", *result["comparison"]] if "comparison" in result else []
        return "\n".join([*lines, "", _page(arguments["out"], "a contact sheet")])
    if command == "sweep":
        return _trials(result) if arguments["dry_run"] else _outcomes(result)
    if isinstance(result, dict):
        return "\n".join(
            [*_scores(result), _page(result.get("out") or arguments["out"], "metrics.json and the full report")]
        )
    if command == "predict" and isinstance(result, list):
        counts = Counter(row["category"] for row in result)
        found = ", ".join(f"{name} {count}" for name, count in counts.most_common()) or "nothing"
        return f"Found: {found}. The pictures are in {arguments['draw']}"
    return f"Wrote {result}"


def table(rows: Sequence[Sequence[object]]) -> list[str]:
    """The first column is set left, and the others right."""
    texts = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in texts]


def _page(folder: str | None, what: str) -> str:
    return f"Report: {Path(folder, 'report.html')}" if folder else f"Pass --out DIR for {what}."


def _scores(metrics: dict[str, Any]) -> list[str]:
    several_classes = sum(part["by"] == "class" for part in metrics["slices"]) > 1
    shown = ("size", "pose", "class") if several_classes else ("size", "pose")
    slices = {f"{part['by']} {part['value']}": headline(part) for part in metrics["slices"] if part["by"] in shown}
    tests = {f"test {name}": scores for name, scores in metrics.get("test", {}).items()}
    parts = ({"all": metrics} | slices if metrics["images"] else {}) | tests
    rows = [
        [
            name,
            part["objects"],
            points(part["ap50"]),
            span(part["ap50_interval"]),
            points(part["ap"]),
            points(part["ap50_11pt"]),
        ]
        for name, part in parts.items()
    ]
    lines = (
        table([["", "objects", "AP50", "95% interval", "AP", "AP50 11-point"], *rows]) if rows else findings(metrics)
    )
    for name, scores in ({"": metrics} | {f"{name}: ": scores for name, scores in tests.items()}).items():
        if scores["objects"]:
            lines += [name + sentence for sentence in (*caveats(scores), at_threshold(scores), *mix_ups(scores))]
    return lines + _classes(metrics.get("classes", {}))


def _classes(classes: dict[str, Any]) -> list[str]:
    rows = []
    for name, scores in classes.items():
        if (point := scores["shared_threshold"]) and scores["objects"]:
            best = f"{scores['best_f1']['threshold']:.2f}" if scores["best_f1"] else "-"
            rows.append([name, points(point["precision"]), points(point["recall"]), best])
    return ["", *table([["By class", "precision", "recall", "its own best threshold"], *rows]), ""] if rows else []


def span(interval: Sequence[float] | None) -> str:
    return " to ".join(map(points, interval)) if interval else "-"


def _contents(found: dict[str, Any]) -> list[str]:
    lines = [f"Format: {found['format']}. Classes: {', '.join(found['classes']) or 'none'}.", ""]
    if splits := found["splits"]:
        bins = list(next(iter(splits.values()))["sizes"])
        rows = [
            [name, part["images"], part["boxes"], part["ignored"], *part["sizes"].values()]
            for name, part in splits.items()
        ]
        lines += table([["split", "images", "boxes", "ignored", *(f"{name} px" for name in bins)], *rows])
    for name, counts in found["metadata"].items():
        lines.append(f"{name}: " + ", ".join(f"{value} ({count})" for value, count in counts.items()))
    if backgrounds := found["without_label_file"]:
        lines.append(f"{len(backgrounds)} images have no label file and count as background: {some_of(backgrounds)}")
    problems = found["problems"]
    lines += ["", f"{len(problems)} problems:" if problems else "No problems."]
    for problem in problems[:_PROBLEMS_SHOWN]:
        lines.append(
            f"  {problem['file']}{':' + str(problem['line']) if problem['line'] else ''}: {problem['message']}"
        )
    return lines + (["  --json lists the rest."] if len(problems) > _PROBLEMS_SHOWN else [])


def _trials(rows: list[dict[str, Any]]) -> str:
    return "\n".join(
        "  ".join([row["trial"], *(f"{key}={value}" for key, value in row.items() if key != "trial")]) for row in rows
    )


def _outcomes(rows: list[dict[str, Any]]) -> str:
    failed = [row for row in rows if row["status"] == "failed"]
    return "\n".join(
        [
            f"{len(rows) - len(failed)} of {len(rows)} trials ran.",
            *(f"{row['trial']} failed: {row['error']}" for row in failed),
        ]
    )
