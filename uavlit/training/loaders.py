"""What the data module hands to Lightning: the endless training stream in epochs, and whole frames to score."""

import gc
import itertools
import math
import signal
import sys
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from loky.backend import get_context
from torch.utils.data import DataLoader, Dataset

from uavlit.data.records import Records
from uavlit.data.sampling.stream import Batch, Stream
from uavlit.errors import UserError
from uavlit.inference.labelled import Frames, frame_batches, read_batches
from uavlit.io.thermal import ThermalRange

# A fork shares the labels without copying them. Where it is unsafe, loky's workers do not run the user's script again.
WORKER_START = "fork" if sys.platform == "linux" else get_context("loky")


def endless_batches(
    stream: Stream, first_group: int, step: int, skipped: int, workers: int, pin_memory: bool
) -> Generator[Batch, None, None]:
    """Those of every step-th group, less the first `skipped` of the first."""
    loader = DataLoader(
        _Groups(stream),
        batch_size=None,
        sampler=itertools.count(first_group, step),
        num_workers=workers,
        multiprocessing_context=WORKER_START if workers else None,
        pin_memory=pin_memory,
        worker_init_fn=prepare_worker,
        generator=torch.Generator(),
    )
    for group in loader:
        if isinstance(group, UserError):
            raise group
        yield from group[skipped:]
        skipped = 0


class _Groups(Dataset):
    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def __getitem__(self, index: int) -> list[Batch] | UserError:
        try:
            return self._stream.group(index)
        except UserError as error:  # raised in a worker, it would arrive with a traceback for a message
            return error


def prepare_worker(worker: int) -> None:
    gc.freeze()  # a collection would write to every inherited object, and so copy it
    cv2.setNumThreads(0)
    if hasattr(signal, "alarm"):
        # A scheduler sends SIGTERM to every process of a job. Workers stay a little, so that the run can save.
        signal.signal(signal.SIGTERM, lambda *_: signal.alarm(10))


class Epochs:
    """The stream as Lightning wants it. Each epoch goes on where the last one stopped, with the same workers."""

    def __init__(self, next_batch: Callable[[], Batch], length: int) -> None:
        self._next_batch, self._length = next_batch, length

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Batch]:
        return (self._next_batch() for _ in range(self._length))

    # The data module saves the position. These two tell Lightning that resuming within an epoch is safe.
    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass


@dataclass
class FrameLoader:
    """One process's share of a set's frames. Batches are shuffled in one fixed way, so the first few are a sample."""

    name: str  # "val", "test" or "test/NAME"
    records: Records
    thermal_range: ThermalRange
    batch_pixels: int
    rank: int = 0
    processes: int = 1
    shuffled: bool = True
    # A pass ends early once all processes together have had so many frames, or after so many seconds.
    most_frames: float = math.inf
    most_seconds: float = math.inf

    def _batches(self) -> list[list[int]]:
        batches = frame_batches(self.records, self.batch_pixels)
        order = np.random.default_rng(0).permutation(len(batches)) if self.shuffled else np.arange(len(batches))
        # Every process gets as many, or one would wait for another. A frame that comes twice is scored once.
        order = np.resize(order, math.ceil(len(order) / self.processes) * self.processes)
        return [batches[place] for place in order]

    def __len__(self) -> int:
        return len(self._batches()) // self.processes

    def __iter__(self) -> Iterator[Frames]:
        deadline, frames = time.monotonic() + self.most_seconds, 0
        batches: list[list[int]] = []
        for batch in self._batches():
            if frames < self.most_frames or len(batches) % self.processes:
                batches.append(batch[: max(1, int(min(len(batch), self.most_frames - frames)))])
                frames += len(batch)
        for frames_read in read_batches(self.records, batches[self.rank :: self.processes], self.thermal_range):
            yield frames_read
            if time.monotonic() > deadline:
                return
