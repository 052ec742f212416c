"""`uavlit sweep`: checks everything, runs what is not finished, and writes the results."""

import hashlib
import logging
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from uavlit.config.recipes import Recipes, changed, flattened, load
from uavlit.config.schema import FitConfig
from uavlit.errors import UserError
from uavlit.io.cluster import ray_cluster
from uavlit.io.files import read_json, write_atomically, write_csv, write_json
from uavlit.io.folders import check_free, check_same_settings, claimed, record_settings, run_id
from uavlit.training.stages import STAGES, with_rendered_data
from uavlit.training.tracking import Tracker
from uavlit.tuning.placement import Request, request_for
from uavlit.tuning.plan import Plan, Trial
from uavlit.tuning.results import ERROR_FILE, Row, outcome
from uavlit.tuning.spec import SweepConfig
from uavlit.tuning.summary import Summary

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_TRIALS_FILE = "trials.json"
_MAY_CHANGE_ON_RESUME = ("resources.", "retries", "metric")


def planned(recipes: Recipes, overrides: Mapping[str, Any]) -> Plan:
    """An override is a key of the sweep file, or else a `fit` key, which then holds for every trial and stage."""
    if not recipes:
        raise UserError("Give a sweep file with --config, such as sweeps/demo.yaml.")
    own = {key: value for key, value in overrides.items() if key.partition(".")[0] in SweepConfig.model_fields}
    pinned = dict(flattened({key: value for key, value in overrides.items() if key not in own}))
    if "seed" in pinned:
        own["seeds"] = [pinned.pop("seed")]
    spec = load(SweepConfig, recipes, own | {"pinned": pinned})
    # The saved sweep holds its base in full and its paths absolute, so it resumes the same from anywhere.
    base = load(FitConfig, [*_beside(spec.base, recipes)])
    absolute = {name: _with_absolute_paths(value) for name, value in spec.model_dump(exclude={"base"}).items()}
    return Plan(load(SweepConfig, absolute | {"base": [base.model_dump(mode="json")]}))


def _beside(bases: list[Any], recipes: Recipes) -> list[Any]:
    """A base may be named relative to its sweep file."""
    files = [
        Path(recipe)
        for recipe in ([recipes] if isinstance(recipes, str | Path | Mapping) else recipes)
        if not isinstance(recipe, Mapping)
    ]
    return [
        next(
            (
                near
                for file in files
                if isinstance(base, str) and (near := file.parent / base).is_file() and near != file
            ),
            base,
        )
        for base in bases
    ]


def _with_absolute_paths(value: Any, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _with_absolute_paths(inner, key if name == "choice" else name) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_with_absolute_paths(inner, key) for inner in value]
    is_path = key.rpartition(".")[2] in ("path", "init_from") and isinstance(value, str | Path)
    return str(Path(value).expanduser().resolve()) if is_path else value


def run(plan: Plan, folder: Path, address: str | None, resume: bool) -> list[Row]:
    from uavlit.tuning.preflight import check_trials

    with claimed(folder):
        check_free(folder, resume, marker="sweep.yaml", results=(_TRIALS_FILE, "results.csv"))
        if resume and (folder / _TRIALS_FILE).exists():
            check_same_settings(load(SweepConfig, folder / "sweep.yaml"), plan.spec, folder, _MAY_CHANGE_ON_RESUME)
            _check_same_trials(plan, folder)
        unfinished = [trial for trial in plan.trials if outcome(folder / trial.name)["status"] in ("pending", "failed")]
        if unfinished:
            with ray_cluster(address, log_to_driver=False) as ray:
                request = request_for(plan.spec.resources, [node["Resources"] for node in ray.nodes() if node["Alive"]])
                record_settings(folder / "sweep.yaml", plan.spec)
                configs = {trial.name: _ready(trial, folder) for trial in plan.stages + plan.trials}
                check_trials(plan, configs, request.workers)
                write_json(folder / _TRIALS_FILE, _described(plan))
                _run_unfinished(plan, unfinished, configs, folder, request)
        else:
            log.info("Every trial has finished: there is nothing left to run.")
        rows = report(folder, folder / "report.html")
        tracker = Tracker(
            _wandb(plan.trials[0].config, folder, "summary").wandb,
            folder,
            run_id(folder),
            plan.spec.model_dump(mode="json"),
        )
        tracker.log_table(0, "results", rows)
        tracker.finish()
    return rows


def _ready(trial: Trial, folder: Path) -> FitConfig:
    """With its data rendered, once for all trials that ask for the same."""

    def place(name: str, settings: Any) -> Path:
        return folder / STAGES / f"{name}-{hashlib.sha256(settings.model_dump_json().encode()).hexdigest()[:8]}"

    config = _wandb(with_rendered_data(trial.config, place), folder, trial.name)
    return (
        changed(config, {"model.init_from": folder / STAGES / trial.stage.name / "last.ckpt"})
        if trial.stage
        else config
    )


def _wandb(config: FitConfig, folder: Path, name: str) -> FitConfig:
    return changed(
        config, {"wandb.group": config.wandb.group or f"{folder.name}-{run_id(folder)[:6]}", "wandb.name": name}
    )


def _run_unfinished(
    plan: Plan, trials: list[Trial], configs: dict[str, FitConfig], folder: Path, request: Request
) -> None:
    from uavlit.tuning.tuner import run_jobs
    from uavlit.tuning.worker import Job

    def jobs(parent: Path, names: list[str]) -> dict[str, Job]:
        for name in names:
            parent.mkdir(exist_ok=True)
            (parent / name / ERROR_FILE).unlink(missing_ok=True)
        return {name: Job(configs[name], parent / name, request, plan.spec.metric) for name in names}

    def stage_outcome(name: str) -> Row:
        return outcome(folder / STAGES / name)

    stages = [
        name
        for name in dict.fromkeys(trial.stage.name for trial in trials if trial.stage)
        if stage_outcome(name)["status"] != "done"
    ]
    log.info("Running %d pre-trainings and %d trials in %s.", len(stages), len(trials), folder)
    run_jobs(jobs(folder / STAGES, stages), folder / ".ray", None, plan.spec.retries)
    runnable = []
    for trial in trials:
        if trial.stage and (row := stage_outcome(trial.stage.name))["status"] != "done":
            write_atomically(folder / trial.name / ERROR_FILE, f"{trial.stage.name} failed: {row['error']}")
        else:
            runnable.append(trial.name)
    run_jobs(jobs(folder, runnable), folder / ".ray", plan.spec.asha, plan.spec.retries)
    for parent in (folder, folder / STAGES):
        shutil.rmtree(parent / ".ray", ignore_errors=True)


def _described(plan: Plan) -> dict[str, Any]:
    trials = [
        {
            "trial": trial.name,
            "choices": trial.choices,
            "seed": trial.config.seed,
            "baseline": trial.baseline and trial.baseline.name,
        }
        for trial in plan.trials
    ]
    return {"format_version": FORMAT_VERSION, "metric": plan.spec.metric, "trials": trials}


def _saved_trials(folder: Path) -> dict[str, Any]:
    if not (folder / _TRIALS_FILE).exists():
        raise UserError(f"The sweep in {folder} has started no trial yet.")
    saved = read_json(folder / _TRIALS_FILE)
    if saved["format_version"] > FORMAT_VERSION:
        raise UserError(f"{folder} has format version {saved['format_version']}. Upgrade uavlit to read it.")
    return saved


def _check_same_trials(plan: Plan, folder: Path) -> None:
    if _saved_trials(folder)["trials"] != _described(plan)["trials"]:
        raise UserError(f"Cannot resume {folder}: its trials are not those of this sweep. Give another --out.")


def report(folder: Path, page: Path) -> list[Row]:
    """Writes results.csv and the page from whatever has finished."""
    saved = _saved_trials(folder)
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
        folder / "results.csv",
        [leading | row | {key: "null" for key in keys if row.get(key, "") is None} for row in rows],
    )
    summary = Summary(rows, keys, saved["metric"])
    summary.write(page, folder.resolve().name)
    log.info("\n%s\n\nReport: %s", "\n".join(summary.lines()), page)
    return rows
