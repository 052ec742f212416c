"""The LightningDataModule: feeds each process its share of the stream, from any step on."""

import gc
import itertools
import math
import os
import signal
import sys
from collections.abc import Callable, Iterator
from typing import Any

import cv2
import psutil
import torch
from lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from uavlit.config.schema import FitConfig
from uavlit.data.mixture import Mixture
from uavlit.data.sampling.stream import Batch, Stream
from uavlit.errors import UserError


class DetectionData(LightningDataModule):
    def __init__(
        self, config: FitConfig, mixture: Mixture, zoom: float, processes: int = 1, local_processes: int = 1
    ) -> None:
        super().__init__()
        data = config.data
        if data.batch_size % processes:
            raise UserError(f"data.batch_size counts all processes, so it must be a multiple of {processes}.")
        self.config, self.mixture, self._local_processes = config, mixture, local_processes
        cache_bytes = psutil.virtual_memory().available // 4 if data.cache_mb is None else data.cache_mb * 2**20
        self.stream = Stream(
            mixture, data, config.seed, data.batch_size // processes, int(cache_bytes / local_processes), zoom
        )
        whole_epoch = math.ceil(self.stream.samples_per_epoch / data.batch_size)
        self.steps_per_epoch = min(whole_epoch, config.trainer.limit_train_batches or whole_epoch)
        self._copying: torch.cuda.Stream | None = None
        self._batches: Any = None

    def train_dataloader(self) -> "_Epochs":
        self._batches = self._endless()
        return _Epochs(self._batches.__next__, self.steps_per_epoch)

    def close(self) -> None:
        """Ends the workers."""
        if self._batches is not None:
            self._batches.close()

    def _endless(self) -> Iterator[Batch]:
        """Starts only when the first batch is wanted, by which time Lightning has restored the step."""
        assert self.trainer is not None
        rank, processes = self.trainer.global_rank, self.trainer.world_size
        on_gpu = self.trainer.strategy.root_device.type == "cuda"
        done, skipped = divmod(self.trainer.global_step, self.stream.batches_per_group)
        workers = self._workers(on_gpu)
        loader = DataLoader(
            _Groups(self.stream),
            batch_size=None,
            sampler=itertools.count(done * processes + rank, processes),
            num_workers=workers,
            # Other ways to start a worker run the user's script again, and copy the labels.
            multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
            pin_memory=on_gpu,
            worker_init_fn=prepare_worker,
            generator=torch.Generator(),
        )
        for group in loader:
            if isinstance(group, UserError):
                raise group
            yield from group[skipped:]
            skipped = 0

    def _workers(self, on_gpu: bool) -> int:
        if self.config.data.workers is not None:
            return self.config.data.workers
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        own = cores // self._local_processes
        # On a processor the model needs the cores more: a batch takes a twentieth of a step's time to make.
        return min(12, max(1, own - 2)) if on_gpu else own // 8

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        if device.type != "cuda":
            return super().transfer_batch_to_device(batch, device, dataloader_idx)
        # On a stream of its own, the copy overlaps the step before.
        self._copying = self._copying or torch.cuda.Stream(device)
        with torch.cuda.stream(self._copying):
            images, targets = (tensor.to(device, non_blocking=True) for tensor in (batch.images, batch.targets))
        computing = torch.cuda.current_stream(device)
        computing.wait_stream(self._copying)
        images.record_stream(computing)
        targets.record_stream(computing)
        return batch._replace(images=images, targets=targets)


class _Groups(Dataset):
    def __init__(self, stream: Stream) -> None:
        self._stream = stream

    def __getitem__(self, index: int) -> list[Batch] | UserError:
        try:
            return self._stream.group(index)
        except UserError as error:  # raised in a worker, it would arrive with a traceback for a message
            return error


class _Epochs:
    """The stream as Lightning wants it: in epochs. Each goes on where the last one stopped, with the same workers."""

    def __init__(self, next_batch: Callable[[], Batch], length: int) -> None:
        self._next_batch, self._length = next_batch, length

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Batch]:
        return (self._next_batch() for _ in range(self._length))

    # The position is the trainer's step, which Lightning saves. These two tell it that resuming is safe.
    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        pass


def prepare_worker(worker: int) -> None:
    gc.freeze()  # a collection would write to every inherited object, and so copy it
    cv2.setNumThreads(0)
    if hasattr(signal, "alarm"):
        # A scheduler sends SIGTERM to every process of a job. Workers stay a little, so that the run can save.
        signal.signal(signal.SIGTERM, lambda *_: signal.alarm(10))
