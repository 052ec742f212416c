"""Reads a run's data on another core while its process imports torch and Lightning. Each takes seconds."""

import gc
import logging
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from logging.handlers import BufferingHandler
from typing import BinaryIO, NoReturn

from uavlit.config.schema import DataConfig
from uavlit.data.mixture import Mixture, read_mixture

Reader = Callable[[DataConfig], Mixture]


@contextmanager
def reading_ahead(config: DataConfig) -> Iterator[Reader]:
    """Gives a `read_mixture` that has a head start on this config."""
    # A fork is unsafe beside other threads and on other systems, and gains nothing once torch is there.
    if sys.platform != "linux" or threading.active_count() > 1 or "torch" in sys.modules:
        yield read_mixture
        return
    receiving, sending = os.pipe()
    if not (child := os.fork()):
        os.close(receiving)
        _send(config, os.fdopen(sending, "wb"))
    os.close(sending)

    def read(wanted: DataConfig) -> Mixture:
        if wanted != config:
            return read_mixture(wanted)
        with suppress(EOFError, pickle.UnpicklingError):  # the child failed, and its error comes again below
            mixture, messages = pickle.load(pipe)
            for message in messages:
                logging.getLogger(message.name).handle(message)
            return mixture
        return read_mixture(wanted)

    with os.fdopen(receiving, "rb") as pipe:
        try:
            yield read
        finally:
            with suppress(OSError):  # a program that ignores SIGCHLD has lost the child already
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


def _send(config: DataConfig, pipe: BinaryIO) -> NoReturn:
    try:
        gc.disable()  # this process is about to end anyway
        log, messages = logging.getLogger("uavlit"), BufferingHandler(sys.maxsize)
        log.handlers, log.propagate = [messages], False
        pickle.dump((read_mixture(config), messages.buffer), pipe, pickle.HIGHEST_PROTOCOL)
        pipe.flush()
    finally:
        os._exit(0)  # without the parent's exit handlers
