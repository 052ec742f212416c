"""Runs trials with Ray Tune. What is finished is read from the sweep's folder, so Tune's own state is not needed."""

import io
import logging
import warnings
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.schedulers import ASHAScheduler

from uavlit.io.files import write_atomically
from uavlit.io.process import environment, log_level
from uavlit.reporting.findings import points
from uavlit.tuning.results import ERROR_FILE, STOPPED_FILE, outcome
from uavlit.tuning.spec import Asha
from uavlit.tuning.worker import Job, trainable

log = logging.getLogger(__name__)

_ENVIRONMENT = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
}


class _Bookkeeper(tune.Callback):
    """Records at once how each trial ended, in case the driver does not live to the end."""

    def __init__(self, jobs: dict[str, Job]) -> None:
        self._jobs, self._ended = jobs, 0

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        job = self._jobs[trial.config["trial"]]
        if outcome(job.folder)["status"] == "pending":
            write_atomically(job.folder / STOPPED_FILE, "Stopped early by ASHA.\n")
        self._announce(job)

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        job = self._jobs[trial.config["trial"]]
        if outcome(job.folder)["status"] == "pending":
            write_atomically(job.folder / ERROR_FILE, str(trial.get_error()).strip().splitlines()[-1])
        self._announce(job)

    def _announce(self, job: Job) -> None:
        self._ended += 1
        row = outcome(job.folder)
        detail = row["error"] or f"{job.metric} {points(row.get(job.metric))}"
        log.info("[%d/%d] %s %s: %s", self._ended, len(self._jobs), job.folder.name, row["status"], detail)


def run_jobs(jobs: dict[str, Job], storage: Path, asha: Asha | None, retries: int) -> None:
    if not jobs:
        return
    request = next(iter(jobs.values())).request
    # A trial with several workers only directs them. If it held a CPU too, they might never all fit.
    held = {"CPU": request.cpus, "GPU": request.gpus} if request.workers == 1 else {"CPU": 0, "memory": 1e6}
    scheduler = None
    if asha:
        scheduler = ASHAScheduler(
            "validations", "score", "max", max_t=10**6, grace_period=asha.grace, reduction_factor=asha.reduction_factor
        )
    with (
        environment(_ENVIRONMENT),
        log_level(logging.ERROR, "ray.tune.analysis"),  # it misses the logs that are turned off here
        warnings.catch_warnings(action="ignore"),
        redirect_stdout(io.StringIO()),
    ):
        tune.Tuner(
            tune.with_resources(trainable(jobs), held),
            param_space={"trial": tune.grid_search(list(jobs))},
            tune_config=tune.TuneConfig(
                scheduler=scheduler,
                max_concurrent_trials=request.concurrent or None,
                reuse_actors=request.workers == 1,  # importing torch and Lightning takes longer than a short trial
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=str(storage),
                verbose=0,
                callbacks=[_Bookkeeper(jobs)],
                failure_config=tune.FailureConfig(retries),
            ),
        ).fit()
