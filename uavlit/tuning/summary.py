"""A sweep's results as a table for the terminal and as a page."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from uavlit.evaluation.diagnosis import same_frames
from uavlit.io.files import write_csv
from uavlit.reporting.charts import Series, line_chart
from uavlit.reporting.findings import points
from uavlit.reporting.html import signed, write_page
from uavlit.reporting.terminal import table
from uavlit.tuning.results import RESULTS_FILE, Estimate, Row, Setting, outcome, saved_trials, settings_of

log = logging.getLogger(__name__)

_NOT_COMPARED = (
    "The trials were scored on different frames, and only those with the same are compared. "
    "Set data.val.path to score them all on one set."
)


class Summary:
    def __init__(self, rows: Sequence[Row], keys: Sequence[str], metric: str) -> None:
        self.rows, self.keys, self.metric = rows, keys, metric
        scored = (column for row in rows for column, value in row.items() if value is not None)
        self.columns = list(dict.fromkeys(column for column in scored if column.endswith(f"/{metric}")))
        self.settings = settings_of(rows, keys, [metric, *self.columns])
        done = [row for row in rows if row["status"] == "done"]
        self.is_one_set = all(same_frames(row, done[0]) for row in done)

    def lines(self) -> list[str]:
        def shown(estimate: Estimate, form: Any) -> str:
            return form(estimate.mean) + (
                " ({} to {})".format(*map(form, estimate.interval)) if estimate.interval else ""
            )

        rows = [
            [
                *map(one.label, self.keys),
                one.scores[self.metric].count,
                shown(one.scores[self.metric], points),
                shown(one.gains[self.metric], signed),
            ]
            for one in self.settings
        ]
        lines = table([[*self.keys, "seeds", self.metric, "against baseline"], *rows])
        return lines if self.is_one_set else [*lines, _NOT_COMPARED]

    def write(self, path: Path, name: str) -> None:
        charts = [
            self._chart(column, key) for key in self._numeric_keys()[-2:] for column in [self.metric, *self.columns]
        ]
        write_page(
            path,
            "sweep.html",
            name=name,
            findings=self._findings(),
            metric=self.metric,
            keys=self.keys,
            columns=self.columns,
            settings=self.settings,
            charts=[chart for chart in charts if chart and self.is_one_set],
            unfinished=[row for row in self.rows if row["status"] != "done"],
        )

    def _described(self, setting: Setting, without: str = "") -> str:
        return ", ".join(f"{key} {setting.label(key)}" for key in setting.choices if key != without)

    def _findings(self) -> list[str]:
        sentences = [f"{sum(row['status'] == 'done' for row in self.rows)} of {len(self.rows)} trials finished."]
        if not self.is_one_set:
            sentences.append(_NOT_COMPARED)
        elif scored := [one for one in self.settings if one.scores[self.metric].mean is not None]:
            best = max(scored, key=lambda one: one.scores[self.metric].mean or 0)
            sentences.append(
                f"The highest mean is {points(best.scores[self.metric].mean)}, "
                f"with {self._described(best) or 'the base recipe'}."
            )
        gains = [gain for one in self.settings if (gain := one.gains[self.metric]).count]
        if gains and not any(gain.interval for gain in gains):
            sentences.append("With one seed, no difference from the baseline can be told from noise.")
        elif gains:
            clear = [gain.mean or 0 for gain in gains if gain.is_clear]
            sentences.append(
                f"Of {len(gains)} settings, {sum(mean > 0 for mean in clear)} are clearly better than their baseline, "
                f"{sum(mean < 0 for mean in clear)} are clearly worse, "
                f"and {len(gains) - len(clear)} cannot be told from it."
            )
        return sentences

    def _numeric_keys(self) -> list[str]:
        numbers = {
            key: {value for one in self.settings if type(value := one.choices.get(key)) in (int, float)}
            for key in self.keys
        }
        return [key for key, values in numbers.items() if len(values) > 1]

    def _chart(self, column: str, key: str) -> dict[str, Any] | None:
        """One line for each combination of the other keys, as in the papers' figures."""
        lines: dict[str, list[tuple[float, Estimate]]] = defaultdict(list)
        for one in self.settings:
            if type(one.choices.get(key)) in (int, float) and one.scores[column].mean is not None:
                lines[self._described(one, without=key)].append((one.choices[key], one.scores[column]))
        series = [
            Series(
                name,
                sorted((x, 100 * (score.mean or 0)) for x, score in line),
                {x: [100 * end for end in score.interval] for x, score in line if score.interval},
            )
            for name, line in lines.items()
        ]
        return line_chart(column, key, series) if any(len(line) > 1 for line in lines.values()) else None


def write_sweep_results(folder: Path, page: Path) -> list[Row]:
    """Writes results.csv and the page from whatever has finished."""
    saved = saved_trials(folder)
    keys = list(dict.fromkeys(key for trial in saved["trials"] for key in trial["choices"]))
    rows = [
        {
            "trial": trial["trial"],
            **trial["choices"],
            "seed": trial["seed"],
            "baseline": trial["baseline"],
            **outcome(folder / trial["trial"]),
        }
        for trial in saved["trials"]
    ]
    leading = dict.fromkeys(
        ["trial", *keys, "seed", "baseline", "status", "steps", "seconds", "ap50", "ap", "ap50_11pt"]
    )
    # A swept null is not the same as a key that does not apply, which stays empty.
    write_csv(
        folder / RESULTS_FILE,
        [leading | row | {key: "null" for key in keys if row.get(key, "") is None} for row in rows],
    )
    summary = Summary(rows, keys, saved["metric"])
    summary.write(page, folder.resolve().name)
    log.info("\n%s\n\nReport: %s", "\n".join(summary.lines()), page)
    return rows
