"""What runs on the cluster: one trial, by the same code as `uavlit fit`."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import ray.train
import ray.tune
from lightning import Callback, Trainer

from uavlit.config.recipes import changed
from uavlit.config.saved import record_settings
from uavlit.config.schema import FitConfig
from uavlit.data.split_file import Split
from uavlit.errors import UserError, explained_os_errors
from uavlit.io.files import write_atomically
from uavlit.training.fit import fit
from uavlit.tuning.placement import Request
from uavlit.tuning.results import ERROR_FILE


@dataclass(frozen=True)
class Job:
    config: FitConfig
    split: Path
    folder: Path
    request: Request
    metric: str


class ReportScores(Callback):
    """Tells the scheduler of each interim validation."""

    def __init__(self, metric: str, report: Callable[[dict[str, Any]], None]) -> None:
        self._key, self._report = f"val/{metric}", report
        self._last: Any = None
        self._count = 0
        self._metrics: dict[str, Any] = {}

    def on_train_start(self, trainer: Trainer, *ignored: Any) -> None:
        self._metrics = trainer.callback_metrics

    def on_train_batch_end(self, trainer: Trainer, *ignored: Any) -> None:
        if (score := trainer.callback_metrics.get(self._key)) is not self._last:
            self._last, self._count = score, self._count + 1
            self._report({"score": float(self._last), "validations": self._count})

    def state_dict(self) -> dict[str, Any]:
        unreported = self._metrics.get(self._key) is not self._last  # a checkpoint may come before the report
        return {"count": self._count + unreported}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._count = state_dict["count"]


def run_trial(point: dict[str, str], jobs: dict[str, Job]) -> None:
    job = jobs[point["trial"]]
    if not job.folder.parent.is_dir():
        raise UserError(f"This node cannot see {job.folder.parent}. Put --out on storage that all nodes share.")
    if job.request.workers == 1:
        _fit(job, ray.tune.report, devices=1)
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
    options = {"strategy": RayDDPStrategy(broadcast_buffers=False), "devices": 1, "num_nodes": job.request.workers}
    _fit(
        job,
        ray.train.report,
        plugins=[RayLightningEnvironment()],
        first=ray.train.get_context().get_world_rank() == 0,
        **options,
    )


def _fit(job: Job, report: Callable[[dict[str, Any]], None], first: bool = True, **options: Any) -> None:
    """A mistake in the settings or the data would only happen again, so it is recorded instead of retried."""
    config = _within_its_share(job)
    try:
        with explained_os_errors():
            if first:
                # The sweep has checked that nothing has changed but, perhaps, the place of its folder.
                record_settings(job.folder / "config.yaml", config)
            accelerator = "gpu" if job.request.gpus else "cpu"
            fit(
                config,
                job.folder,
                resume=True,
                split=Split.read(job.split),
                accelerator=accelerator,
                callbacks=[ReportScores(job.metric, report)],
                **options,
            )
    except UserError as error:
        write_atomically(job.folder / ERROR_FILE, str(error))
        if job.request.workers > 1:
            raise  # or the other workers would wait for this one


def _within_its_share(job: Job) -> FitConfig:
    data, cpus = job.config.data, job.request.cpus
    cache_mb = psutil.virtual_memory().total / 4 / 2**20 * min(1, cpus / (os.cpu_count() or 1))
    workers = max(1, int(cpus) - 1) if job.request.gpus else int(cpus) // 8
    return changed(
        job.config,
        {
            "data.cache_mb": round(cache_mb) if data.cache_mb is None else data.cache_mb,
            "data.workers": workers if data.workers is None else data.workers,
            "trainer.enable_progress_bar": False,
        },
    )
