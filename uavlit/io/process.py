"""Settings of the whole process. A library call undoes those that it needs; a process of uavlit's own keeps them."""

import ctypes
import gc
import logging
import os
import platform
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from malloc.h


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Sets these variables for the length of the block, for libraries that can be configured in no other way."""
    with unchanged_environment():
        os.environ.update(variables)
        yield


@contextmanager
def unchanged_environment() -> Iterator[None]:
    """Undoes whatever the block does to the environment variables."""
    before = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]
        os.environ.update(before)


def unless_set(variables: Mapping[str, str]) -> dict[str, str]:
    """Those that the user has not set."""
    return {name: value for name, value in variables.items() if name not in os.environ}


@contextmanager
def log_level(level: int, *loggers: str) -> Iterator[None]:
    before = [logging.getLogger(name).level for name in loggers]
    for name in loggers:
        logging.getLogger(name).setLevel(level)
    try:
        yield
    finally:
        for name, old in zip(loggers, before, strict=True):
            logging.getLogger(name).setLevel(old)


@contextmanager
def logging_to_terminal(level: int = logging.INFO) -> Iterator[None]:
    handler = logging.StreamHandler()
    logging.getLogger("uavlit").addHandler(handler)
    try:
        with log_level(level, "uavlit"):
            yield
    finally:
        logging.getLogger("uavlit").removeHandler(handler)


def tune_own_process() -> None:
    """For the command line and for workers. Call it before torch is imported."""
    # By default torch's idle threads spin for milliseconds, so that two programs that both want every core slow each
    # other down fifty times.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    # Imports and large JSON files make millions of objects that all stay, and looking them over takes seconds.
    gc.set_threshold(20_000, 50)
    # glibc hands every large tensor back to the kernel, and faulting it in again takes an eighth of a step.
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 * 2**20)  # the most that glibc allows
        libc.mallopt(_TRIM_THRESHOLD, 512 * 2**20)


def exit_with(parent: int) -> None:
    """Ends this worker process once its parent is gone, even after kill -9."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
