"""Trains on several devices of one machine.

Lightning's launchers run the main program again for each device, which breaks notebooks and any script that does
more than train. So they are given a main program of their own: this file.
"""

import logging
import os
import pickle
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from lightning import Callback, Trainer

from uavlit.config.parts import module_folders
from uavlit.config.schema import FitConfig
from uavlit.errors import TERMINATED, UserError, explained_os_errors
from uavlit.io.process import exit_with, logging_to_terminal, tune_own_process
from uavlit.training.failures import host_left_alone
from uavlit.training.train import train
from uavlit.training.trainer import hardware


def train_in_processes(config: FitConfig, recipe: FitConfig, folder: Path) -> None:
    with TemporaryDirectory() as exchange:
        Path(exchange, "job").write_bytes(pickle.dumps((config, recipe, folder)))
        search_path = os.pathsep.join([*sys.path, *module_folders(config.model_dump())])  # as this process finds things
        variables = os.environ | {
            "PYTHONPATH": search_path,
            "GOMP_SPINCOUNT": os.environ.get("GOMP_SPINCOUNT", "10000"),
        }
        with _supervised(psutil.Popen([sys.executable, "-m", __name__, exchange], env=variables)) as child:
            code = child.wait()
        for message in sorted(Path(exchange).glob("error-*")):
            raise UserError(message.read_text("utf-8"))
    if code == TERMINATED:
        raise SystemExit(TERMINATED)
    if code:
        raise UserError(f"A training process ended with code {code}. Continue with --resume --out {folder}")


@contextmanager
def _supervised(child: psutil.Popen) -> Iterator[psutil.Popen]:
    """Passes SIGTERM on, and leaves no process behind."""

    def pass_on(*_: object) -> None:
        # Under ddp_spawn the child only waits for its own children, which train.
        is_waiting = any("multiprocessing" in " ".join(process.cmdline()) for process in child.children())
        for process in child.children() if is_waiting else [child]:
            process.terminate()

    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGTERM, pass_on) if in_main_thread else None
    try:
        yield child
    finally:
        with suppress(psutil.NoSuchProcess):
            child.kill()  # its own children end with it
        if in_main_thread:
            signal.signal(signal.SIGTERM, previous)


class _EndWithParent(Callback):
    """For the processes that Lightning spawns."""

    def setup(self, trainer: Trainer, *_: object, **__: object) -> None:
        exit_with(os.getppid())


def _work(exchange: Path) -> None:
    tune_own_process()
    exit_with(os.getppid())
    rank = os.environ.get("LOCAL_RANK", "0")
    try:
        with (
            logging_to_terminal(logging.INFO) if rank == "0" else nullcontext(),
            explained_os_errors(),
            host_left_alone(),
        ):
            config, recipe, folder = pickle.loads((exchange / "job").read_bytes())
            train(config, folder, hardware(config), recipe=recipe, callbacks=[_EndWithParent()])
    except UserError as error:
        (exchange / f"error-{rank}").write_text(str(error), "utf-8", "backslashreplace")
        sys.exit(2)


if __name__ == "__main__":
    _work(Path(sys.argv[1]))
