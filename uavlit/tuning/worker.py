"""What runs on the cluster: one trial, by the same code as `uavlit fit`."""

import os
import threading
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray.train
import ray.tune
from lightning import Callback, Trainer
from ray.tune.trainable import wrap_function

from uavlit.config.recipes import changed
from uavlit.config.schema import FitConfig
from uavlit.data.split_file import Split
from uavlit.errors import UserError, explained_os_errors
from uavlit.io.files import write_atomically
from uavlit.io.folders import claimed
from uavlit.io.process import tune_own_process
from uavlit.training import resources
from uavlit.training.failures import host_left_alone
from uavlit.training.train import train
from uavlit.training.trainer import ddp_options, hardware
from uavlit.tuning.placement import Request
from uavlit.tuning.results import ERROR_FILE

_MOST_SECONDS_TO_END = 60
_training = threading.Lock()  # held for as long as this process runs a trial


@dataclass(frozen=True)
class Job:
    config: FitConfig
    split: Path
    folder: Path
    request: Request
    metric: str


class ReportScores(Callback):
    """Tells the scheduler of each interim validation, once that is saved: the trial may be stopped at once."""

    def __init__(self, metric: str, report: Callable[[dict[str, Any]], None]) -> None:
        self._metric, self._report, self._count = metric, report, 0
        self._is_due = False

    def on_validation_end(self, trainer: Trainer, pl_module: Any) -> None:
        self._count, self._is_due = self._count + 1, True

    def on_train_batch_start(self, trainer: Trainer, pl_module: Any, *batch: Any) -> None:
        if self._is_due:
            self._is_due = False
            self._report({"score": pl_module.latest_scores[self._metric] or 0.0, "validations": self._count})

    def state_dict(self) -> dict[str, Any]:
        return {"count": self._count}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._count = state_dict["count"]


def trainable(jobs: dict[str, Job]) -> type:
    class Trial(wrap_function(ray.tune.with_parameters(run_trial, jobs=jobs))):  # type: ignore[misc]
        def cleanup(self) -> None:
            """Tune would end the process of a stopped trial at once, before its W&B run is closed."""
            super().cleanup()
            _wait_for_the_trial()

    return Trial


def _wait_for_the_trial() -> None:
    if _training.acquire(timeout=_MOST_SECONDS_TO_END):
        _training.release()


def run_trial(point: dict[str, str], jobs: dict[str, Job]) -> None:
    job = jobs[point["trial"]]
    if not job.folder.parent.is_dir():
        raise UserError(f"This node cannot see {job.folder.parent}. Put --out on storage that all nodes share.")
    if job.request.workers == 1:
        with _training:
            _fit(job, ray.tune.report)
    else:
        _fit_on_workers(job)


def _fit_on_workers(job: Job) -> None:
    from ray.train.torch import TorchTrainer
    from ray.tune.integration.ray_train import TuneReportCallback

    request = job.request
    scaling = ray.train.ScalingConfig(
        num_workers=request.workers,
        use_gpu=bool(request.gpus),
        resources_per_worker={"CPU": request.cpus},
        placement_strategy="STRICT_SPREAD" if request.spread else "PACK",
    )
    run = ray.train.RunConfig(
        name=f"{job.folder.name}-{os.urandom(4).hex()}",
        storage_path=str(job.folder.parent / ".ray"),
        callbacks=[TuneReportCallback()],  # type: ignore[list-item]
    )
    TorchTrainer(_fit_as_worker, train_loop_config={"job": job}, scaling_config=scaling, run_config=run).fit()


def _fit_as_worker(arguments: dict[str, Job]) -> None:
    from ray.train.lightning import RayDDPStrategy, RayLightningEnvironment

    job = arguments["job"]
    strategy = RayDDPStrategy(**ddp_options(job.config.model))
    is_first = ray.train.get_context().get_world_rank() == 0
    options = {"strategy": strategy, "num_nodes": job.request.workers, "plugins": [RayLightningEnvironment()]}
    _fit(job, ray.train.report, is_first, **options)


def _fit(job: Job, report: Callable[[dict[str, Any]], None], is_first: bool = True, **options: Any) -> None:
    """A mistake in the settings or the data would only happen again, so it is recorded instead of retried."""
    tune_own_process()
    config = _within_its_share(job)
    options |= {"accelerator": "gpu" if job.request.gpus else "cpu", "devices": 1}
    try:
        with explained_os_errors(), host_left_alone(), claimed(job.folder) if is_first else nullcontext():
            callbacks = [ReportScores(job.metric, report)]
            train(config, job.folder, hardware(config, **options), Split.read(job.split), callbacks=callbacks)
    except UserError as error:
        write_atomically(job.folder / ERROR_FILE, str(error))
        if job.request.workers > 1:
            raise  # or the other workers would wait for this one


def _within_its_share(job: Job) -> FitConfig:
    data, cpus = job.config.data, job.request.cpus
    cache_mb = resources.cache_bytes(min(1, cpus / resources.usable_cpus())) // 2**20
    workers = resources.loader_workers(cpus, on_gpu=bool(job.request.gpus))
    return changed(
        job.config,
        {
            "data.cache_mb": cache_mb if data.cache_mb is None else data.cache_mb,
            "data.workers": workers if data.workers is None else data.workers,
            "trainer.enable_progress_bar": False,
        },
    )
