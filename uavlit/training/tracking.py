"""Weights & Biases. Its own settings and login decide where a run goes. It never prompts, and never stops a run."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import WandbLogger

from uavlit.config.schema import WandbConfig
from uavlit.io.folders import run_id
from uavlit.io.process import environment, unless_set

log = logging.getLogger(__name__)

_STEP_AXIS = "trainer/global_step"
_PATIENCE_SECONDS = 30


@contextmanager
def tracking(config: WandbConfig, folder: Path, settings: Mapping[str, Any]) -> Iterator["Tracker | None"]:
    """One W&B run for the length of the block, unless W&B is disabled. A resumed training continues its run."""
    if config.mode == "disabled" or (config.mode == "auto" and os.environ.get("WANDB_MODE") == "disabled"):
        yield None  # without the time that importing it takes
        return
    with environment(unless_set({"WANDB_ERROR_REPORTING": "false"})):  # or even an offline run reports to W&B
        import wandb

        had_service = "WANDB_SERVICE" in os.environ
        tracker, failed = _started(config, folder, settings), True
        try:
            yield tracker
            failed = False
        finally:
            if tracker:
                tracker.finish(failed)
            if not had_service:
                with suppress(Exception):  # its process may have died
                    wandb.teardown()


def _started(config: WandbConfig, folder: Path, settings: Mapping[str, Any]) -> "Tracker | None":
    with _surviving():
        mode = _mode(config)
        if mode == "disabled":
            return None
        if mode == "online":
            with _surviving():
                return Tracker(config, folder, settings, "online")
        return Tracker(config, folder, settings, "offline")
    return None


def _mode(config: WandbConfig) -> str:
    """`wandb offline`, `wandb disabled` and WANDB_MODE hold, unless the recipe asks for less."""
    import wandb

    if config.mode == "offline":
        return "offline"
    own_mode = wandb.setup().settings.mode
    if own_mode == "disabled" and config.mode == "auto":
        return "disabled"
    # With a run of the caller's under way, `login` does nothing and says no.
    is_logged_in = not wandb.run.offline if wandb.run else own_mode in ("online", "run", "shared")
    if is_logged_in and (wandb.run or wandb.login(prompt=False, verify=False)):
        return "online"
    if config.mode == "online":
        cause = "there is no `wandb login`" if is_logged_in else f"its own mode is {own_mode}"
        log.warning("Weights & Biases logs offline, as %s.", cause)
    return "offline"


@contextmanager
def _surviving() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("Weights & Biases failed: %s. The run goes on, and history.csv has its curves.", error)


class Tracker(WandbLogger):
    """After a failure it logs no more."""

    def __init__(self, config: WandbConfig, folder: Path, settings: Mapping[str, Any], mode: Any) -> None:
        import wandb

        run = wandb.init(
            project=config.project,
            entity=config.entity,
            group=config.group,
            name=config.name or folder.name,
            id=run_id(folder),
            resume="allow" if mode == "online" else None,
            dir=folder,
            config=dict(settings),
            mode=mode,
            reinit="create_new",
            settings=wandb.Settings(
                silent=True, console="off", init_timeout=_PATIENCE_SECONDS, finish_timeout=_PATIENCE_SECONDS
            ),
        )
        run.define_metric("*", step_metric=_STEP_AXIS)
        super().__init__(experiment=run, save_dir=folder, project=config.project)
        self._folder, self._is_online, self._has_failed = folder, mode == "online", False
        if self._is_online:
            log.info("Weights & Biases: %s", run.url)

    def log_hyperparams(self, *args: Any, **kwargs: Any) -> None:
        """The run has the whole recipe already."""

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        if not self._has_failed:
            self._has_failed = True
            with _surviving():
                super().log_metrics(metrics, None if step is None else int(step))
                self._has_failed = False

    def log_pictures(self, step: int, pictures: Mapping[str, Path]) -> None:
        import wandb

        with _surviving():
            self.log_metrics({name: wandb.Image(str(path)) for name, path in pictures.items()}, step)

    def log_rows(
        self, step: int, name: str, rows: Sequence[Mapping[str, Any]], line: tuple[str, str] | None = None
    ) -> None:
        """As a table. With `line`, the names of an x and a y column, it is shown as a curve."""
        import wandb

        columns: list[Any] = list(dict.fromkeys(key for row in rows for key in row))
        if rows:
            with _surviving():
                table = wandb.Table(
                    columns, [[row.get(key) for key in columns] for row in rows], allow_mixed_types=True
                )
                self.log_metrics({name: wandb.plot.line(table, *line, title=name) if line else table}, step)

    def finish(self, failed: bool) -> None:
        with _surviving():
            self.experiment.finish(exit_code=int(failed))
            if not self._is_online:
                log.info(
                    "Weights & Biases logged offline. To upload: wandb sync %s", self._folder / "wandb/offline-run-*"
                )
