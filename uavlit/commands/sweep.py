"""`uavlit sweep`: checks everything, runs what is not finished, and writes the results."""

import hashlib
import logging
import shutil
from functools import partial
from pathlib import Path
from typing import Any

from uavlit.commands.arguments import Overrides, PathLike, job_folder, recipes_or_saved, with_flags
from uavlit.config.recipes import Recipes, changed, load
from uavlit.config.saved import check_same_settings, record_settings
from uavlit.config.schema import FitConfig
from uavlit.errors import UserError, explained_os_errors
from uavlit.io.cluster import ray_cluster
from uavlit.io.files import write_atomically, write_json
from uavlit.io.folders import check_free, claimed, run_id
from uavlit.io.outputs import check_outside_of_data
from uavlit.io.versions import FORMAT_VERSION
from uavlit.reporting.page import REPORT
from uavlit.training.stages import STAGES, with_rendered_data
from uavlit.tuning.placement import Request, request_for
from uavlit.tuning.plan import Plan, Trial
from uavlit.tuning.results import ERROR_FILE, RESULTS_FILE, SPLITS, TRIALS_FILE, Row, outcome, saved_trials
from uavlit.tuning.summary import write_sweep_results
from uavlit.tuning.sweep_file import read_sweep

log = logging.getLogger(__name__)

_SWEEP_FILE = "sweep.yaml"
_MAY_CHANGE_ON_RESUME = ("resources.", "retries", "metric", "set.model.activation")


@explained_os_errors()
def sweep(
    config: Recipes = (),
    overrides: Overrides = None,
    out: PathLike | None = None,
    address: str | None = None,
    gpus_per_trial: float | None = None,
    dry_run: bool = False,
    resume: bool = False,
    overwrite: bool = False,
) -> list[Row]:
    """Runs a study on Ray, and returns the rows of results.csv.

    Args:
        config: Sweep files, names of shipped ones, or mappings. Later ones win.
        overrides: Keys of the sweep file, or `fit` keys that then hold for every trial, as {"any.key": value}.
        out: The folder. By default a new one in runs/.
        address: A Ray cluster. By default a private one is started on this machine.
        gpus_per_trial: A part of one, or several.
        dry_run: Runs nothing, and returns a row for each trial and stage.
        resume: Runs what is pending or failed in `out`.
        overwrite: Replaces the user's files in `out` that have the names of a sweep's. Results are never replaced.
    """
    recipes = recipes_or_saved(config, out, resume, _SWEEP_FILE)
    plan = Plan(read_sweep(recipes, with_flags(overrides, {"resources.gpus": gpus_per_trial})))
    if dry_run:
        return plan.outline()

    folder = job_folder(out, config)
    check_outside_of_data(folder, {path for trial in plan.trials for path in trial.config.data.paths})
    with claimed(folder):
        others = (REPORT, STAGES, SPLITS, "trial-*")
        check_free(folder, _SWEEP_FILE, (TRIALS_FILE, RESULTS_FILE), others, resume=resume, overwrite=overwrite)
        if resume and (folder / TRIALS_FILE).exists():
            check_same_settings(read_sweep(folder / _SWEEP_FILE, {}), plan.spec, folder, _MAY_CHANGE_ON_RESUME)
            if saved_trials(folder)["format_version"] == 1:  # whose finished trials had SiLU in every network
                plan = Plan(plan.spec.model_copy(update={"set": plan.spec.set | {"model.activation": "silu"}}))
            if saved_trials(folder)["trials"] != _described(plan):
                raise UserError(f"Cannot resume {folder}: its trials are not those of this sweep. Give another --out.")
        unfinished = [trial for trial in plan.trials if outcome(folder / trial.name)["status"] in ("pending", "failed")]
        if unfinished:
            _run_on_ray(plan, unfinished, folder, address)
        else:
            log.info("Every trial has finished: there is nothing left to run.")
        rows = write_sweep_results(folder, folder / REPORT)
        _log_table(plan, rows, folder)
    return rows


def _run_on_ray(plan: Plan, unfinished: list[Trial], folder: Path, address: str | None) -> None:
    from uavlit.tuning.preflight import check_trials

    with ray_cluster(address, log_to_driver=False) as ray:
        request = request_for(plan.spec.resources, [node["Resources"] for node in ray.nodes() if node["Alive"]])
        record_settings(folder / _SWEEP_FILE, plan.spec)
        configs = {trial.name: _ready(trial, folder) for trial in plan.stages + plan.trials}
        splits = check_trials(plan, configs, request.workers, folder)
        saved = {"format_version": FORMAT_VERSION, "metric": plan.spec.metric, "trials": _described(plan)}
        write_json(folder / TRIALS_FILE, saved | {"splits": splits})
        _run_unfinished(
            plan, unfinished, configs, {name: folder / file for name, file in splits.items()}, folder, request
        )


def _log_table(plan: Plan, rows: list[Row], folder: Path) -> None:
    from uavlit.training.tracking import tracking

    config = _wandb(plan.trials[0].config, folder, "summary").wandb
    with tracking(config, folder, plan.spec.model_dump(mode="json")) as tracker:
        if tracker:
            tracker.log_rows(0, "results", rows)


def _ready(trial: Trial, folder: Path) -> FitConfig:
    """With its data rendered, once for all trials that ask for the same."""
    config = _wandb(with_rendered_data(trial.config, partial(_rendered_folder, folder / STAGES)), folder, trial.name)
    if trial.stage:
        return changed(config, {"model.init_from": folder / STAGES / trial.stage.name / "last.ckpt"})
    return config


def _rendered_folder(stages: Path, name: str, settings: Any) -> Path:
    """The one that has these settings already, or else a new one."""
    from uavlit.simulation.writer import as_begun

    anywhere = {"workers", "address"}
    for saved in stages.glob(f"{name}-*/sim.yaml"):
        theirs, ours = (as_begun(one, saved.parent) for one in (load(type(settings), saved), settings))
        if theirs.model_dump(exclude=anywhere) == ours.model_dump(exclude=anywhere):
            return saved.parent
    return stages / f"{name}-{hashlib.sha256(settings.model_dump_json().encode()).hexdigest()[:8]}"


def _wandb(config: FitConfig, folder: Path, name: str) -> FitConfig:
    return changed(
        config, {"wandb.group": config.wandb.group or f"{folder.name}-{run_id(folder)[:6]}", "wandb.name": name}
    )


def _run_unfinished(
    plan: Plan,
    trials: list[Trial],
    configs: dict[str, FitConfig],
    splits: dict[str, Path],
    folder: Path,
    request: Request,
) -> None:
    from uavlit.tuning.tuner import run_jobs
    from uavlit.tuning.worker import Job

    def jobs(parent: Path, names: list[str]) -> dict[str, Job]:
        for name in names:
            parent.mkdir(exist_ok=True)
            (parent / name / ERROR_FILE).unlink(missing_ok=True)
        return {name: Job(configs[name], splits[name], parent / name, request, plan.spec.metric) for name in names}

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


def _described(plan: Plan) -> list[dict[str, Any]]:
    return [
        {
            "trial": trial.name,
            "choices": trial.choices,
            "seed": trial.config.seed,
            "baseline": trial.baseline and trial.baseline.name,
        }
        for trial in plan.trials
    ]
