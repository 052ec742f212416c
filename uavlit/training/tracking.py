"""Weights & Biases. It never prompts, and its failures never stop a run."""

import logging
import netrc
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

from uavlit.config.schema import WandbConfig

log = logging.getLogger(__name__)

STEP_AXIS = "trainer/global_step"
_PATIENCE_SECONDS = 30


def resolved_mode(config: WandbConfig) -> str:
    mode = os.environ.get("WANDB_MODE", "auto") if config.mode == "auto" else config.mode
    if mode in ("auto", "online"):
        return "online" if _logged_in() else "offline"
    return mode


def _logged_in() -> bool:
    host = urlparse(os.environ.get("WANDB_BASE_URL", "https://api.wandb.ai")).netloc
    try:
        return bool(os.environ.get("WANDB_API_KEY") or host in netrc.netrc(os.environ.get("NETRC")).hosts)
    except (OSError, netrc.NetrcParseError):
        return False


def prepare(config: WandbConfig) -> Any:
    """The wandb module, unless it is disabled."""
    if resolved_mode(config) == "disabled":
        return None
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")  # or even an offline run reports to W&B
    import wandb

    return wandb


class Tracker:
    """One W&B run. A resumed training passes the same `run_id`."""

    def __init__(self, config: WandbConfig, folder: Path, run_id: str, settings: Mapping[str, Any]) -> None:
        self._run: Any = None
        self._folder = folder
        self._mode = resolved_mode(config)
        if (wandb := prepare(config)) is None:
            return
        for self._mode in dict.fromkeys([self._mode, "offline"]):  # noqa: B020
            with self._surviving():
                self._run = wandb.init(
                    project=config.project,
                    entity=config.entity,
                    group=config.group,
                    name=config.name or folder.name,
                    id=run_id,
                    resume="allow" if self._mode == "online" else None,
                    dir=folder,
                    config=dict(settings),
                    mode=self._mode,
                    reinit="create_new",
                    settings=wandb.Settings(
                        silent=True, console="off", init_timeout=_PATIENCE_SECONDS, finish_timeout=_PATIENCE_SECONDS
                    ),
                )
                self._run.define_metric("*", step_metric=STEP_AXIS)
                if self._mode == "online":
                    log.info("Weights & Biases: %s", self._run.url)
                return

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            log.warning(
                "Weights & Biases (%s) failed: %s. The run goes on, and history.csv has its curves.", self._mode, error
            )
            self._run = None

    def log(self, step: int, values: Mapping[str, Any]) -> None:
        if self._run:
            with self._surviving():
                self._run.log({key: value for key, value in values.items() if value is not None} | {STEP_AXIS: step})

    def log_pictures(self, step: int, pictures: Mapping[str, Path]) -> None:
        if self._run:
            import wandb

            with self._surviving():
                self.log(step, {name: wandb.Image(str(path)) for name, path in pictures.items()})

    def log_table(
        self, step: int, name: str, rows: Sequence[Mapping[str, Any]], line: tuple[str, str] | None = None
    ) -> None:
        """With `line`, the names of an x and a y column, it is shown as a curve."""
        if self._run and rows:
            import wandb

            columns: list[Any] = list(dict.fromkeys(key for row in rows for key in row))
            with self._surviving():
                table = wandb.Table(
                    columns, data=[[row.get(key) for key in columns] for row in rows], allow_mixed_types=True
                )
                self.log(step, {name: wandb.plot.line(table, *line, title=name) if line else table})

    def finish(self, failed: bool = False) -> None:
        if self._run:
            with self._surviving():
                self._run.finish(exit_code=int(failed))
                if self._mode == "offline":
                    log.info(
                        "Weights & Biases logged offline. To upload: wandb sync %s",
                        self._folder / "wandb" / "offline-run-*",
                    )
        self._run = None
