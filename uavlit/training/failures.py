"""Runs Lightning so that it leaves the process as it was, and says what to do when a machine lets a run down."""

import logging
import re
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from lightning.fabric.utilities.exceptions import MisconfigurationException
from torch.multiprocessing.spawn import ProcessExitedException, ProcessRaisedException

from uavlit.errors import TERMINATED, UserError
from uavlit.io.process import log_level, unchanged_environment

_WORKER_DIED = re.compile(r"DataLoader worker \(pid.*(is killed by signal|exited unexpectedly)")


@contextmanager
def host_left_alone() -> Iterator[None]:
    """Lightning sets torch's flags and environment variables for good, and after Ctrl-C it ignores the next."""
    benchmark, deterministic = torch.backends.cudnn.benchmark, torch.are_deterministic_algorithms_enabled()
    warn_only = torch.is_deterministic_algorithms_warn_only_enabled()
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        with (
            unchanged_environment(),
            torch.random.fork_rng(devices=[]),
            log_level(logging.WARNING, "lightning.pytorch", "lightning.fabric"),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", module="lightning")  # advice on settings that are not the user's
            yield
    finally:
        torch.backends.cudnn.benchmark = benchmark
        if torch.are_deterministic_algorithms_enabled() != deterministic:
            torch.use_deterministic_algorithms(deterministic, warn_only=warn_only)
        if threading.current_thread() is threading.main_thread() and on_interrupt is not None:
            signal.signal(signal.SIGINT, on_interrupt)


@contextmanager
def explained_failures(batch_size: int) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise UserError(
            f"The GPU ran out of memory. Free it of other work and pass --resume, or start a new run with a lower "
            f"data.batch_size (it is {batch_size}) or data.image_size."
        ) from None
    except MisconfigurationException as error:
        raise UserError(f"trainer: {error}") from None
    except ProcessRaisedException as error:  # under ddp_spawn, with the traceback as its text
        _, is_ours, message = str(error).rpartition("uavlit.errors.UserError: ")
        raise UserError(message.strip()) if is_ours else error from None
    except ProcessExitedException as error:
        raise SystemExit(TERMINATED) if error.exit_code == TERMINATED else error from None
    except SystemExit as stop:
        raise KeyboardInterrupt if isinstance(stop.__context__, KeyboardInterrupt) else stop from None
    except RuntimeError as error:
        if not _WORKER_DIED.match(str(error)):  # an error that a worker raised keeps its traceback
            raise
        raise UserError(
            "A data loader worker died, most often for want of memory or of shared memory (in Docker, pass "
            "--shm-size). Lower data.workers or data.cache_mb, and pass --resume."
        ) from None
