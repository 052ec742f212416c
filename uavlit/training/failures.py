"""Says what to do about the ways in which a machine lets a run down."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from uavlit.config.schema import FitConfig
from uavlit.errors import UserError


@contextmanager
def explained_failures(config: FitConfig) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise UserError(
            f"The GPU ran out of memory. Free it of other work and pass --resume, or start a new run with a lower "
            f"data.batch_size (it is {config.data.batch_size}) or data.image_size."
        ) from None
    except RuntimeError as error:
        if "DataLoader worker" not in str(error):
            raise
        raise UserError(
            "A data loader worker died, most often for want of memory or of shared memory (in Docker, pass "
            "--shm-size). Lower data.workers or data.cache_mb, and pass --resume."
        ) from None
