"""Starts one process for each device of this machine, and stops them all if one fails.

Lightning's launcher would run the user's whole script again in each, which breaks notebooks and any script that
trains twice.
"""

import logging
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from uavlit.config.schema import FitConfig
from uavlit.data.mixture import Mixture
from uavlit.errors import UserError, explained_os_errors
from uavlit.training.run import TERMINATED, Run
from uavlit.training.trainer import new_trainer


def train_in_processes(config: FitConfig, mixture: Mixture, folder: Path, count: int) -> None:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    threads = str(max(1, (os.cpu_count() or 1) // count))
    environment = (
        {"OMP_NUM_THREADS": threads} | dict(os.environ) | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
    )
    with TemporaryDirectory() as exchange:
        Path(exchange, "job").write_bytes(pickle.dumps((config, mixture)))
        command = [sys.executable, "-m", __name__, exchange, str(folder)]
        workers = [
            subprocess.Popen(
                command, stdin=subprocess.PIPE, env=environment | {"LOCAL_RANK": str(rank), "NODE_RANK": "0"}
            )
            for rank in range(count)
        ]
        code = _wait_for(workers)
        for message in sorted(Path(exchange).glob("error-*")):
            raise UserError(message.read_text("utf-8"))
    if code == TERMINATED:
        raise SystemExit(TERMINATED)
    if code:
        raise UserError(f"A training process ended with code {code}. Continue with --resume --out {folder}")


def _wait_for(workers: list[subprocess.Popen]) -> int:
    """The first exit code that is not zero."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    previous = signal.signal(signal.SIGTERM, lambda *_: workers[0].terminate()) if in_main_thread else None
    try:
        while True:
            codes = [worker.poll() for worker in workers]
            failures = [code for code in codes if code and code != TERMINATED]
            if failures or None not in codes:
                return failures[0] if failures else max(code or 0 for code in codes)
            time.sleep(0.1)
    finally:
        for worker in workers:
            worker.kill()
            worker.communicate()
        if in_main_thread:
            signal.signal(signal.SIGTERM, previous)


def _work(exchange: Path, folder: Path) -> None:
    def end_with_parent() -> None:
        os.read(0, 1)  # returns when the parent's end of the pipe closes, even after kill -9
        os._exit(1)

    if os.environ["LOCAL_RANK"] == "0":
        logging.getLogger("uavlit").addHandler(logging.StreamHandler())
        logging.getLogger("uavlit").setLevel(logging.INFO)
    threading.Thread(target=end_with_parent, daemon=True).start()
    try:
        with explained_os_errors():
            config, mixture = pickle.loads((exchange / "job").read_bytes())
            Run(config, mixture, folder, new_trainer(config.trainer)).execute()
    except UserError as error:
        (exchange / f"error-{os.environ['LOCAL_RANK']}").write_text(str(error), "utf-8")
        sys.exit(2)


if __name__ == "__main__":
    _work(Path(sys.argv[1]), Path(sys.argv[2]))
