"""The LightningDataModule."""

import logging
import math
import os
from collections.abc import Collection, Generator
from pathlib import Path
from typing import Any, Self

import torch
from lightning import LightningDataModule

from uavlit.config.card import ModelCard
from uavlit.config.parts import permitted
from uavlit.config.recipes import load_section
from uavlit.config.schema import DataConfig
from uavlit.data.mixture import Mixture, read_mixture, read_own_test_split, read_scored_sets
from uavlit.data.records import Records
from uavlit.data.sampling.stream import Batch, Stream
from uavlit.data.sampling.zoom import chosen_zoom
from uavlit.data.seen import Seen
from uavlit.data.split_file import Split
from uavlit.errors import UserError
from uavlit.inference.engines.devices import batch_pixels
from uavlit.inference.labelled import Frames
from uavlit.models.checkpoint import read_checkpoint
from uavlit.training import resources
from uavlit.training.cuda.transfer import copied_on_own_stream
from uavlit.training.loaders import Epochs, FrameLoader, endless_batches

log = logging.getLogger(__name__)


class DetectionDataModule(LightningDataModule):
    """Real and synthetic frames as training windows, and whole frames to validate, test and predict on.

    Args:
        seed: Of the training stream. By default that of `lightning.seed_everything`, or else 0.
        **keys: The keys of a recipe's `data`, such as `real={"path": "DATA"}`, `image_size` and `batch_size`.
    """

    def __init__(self, seed: int | None = None, **keys: Any) -> None:
        super().__init__()
        self.config = load_section(DataConfig, "data", keys)
        self.seed = int(os.environ.get("PL_GLOBAL_SEED", 0)) if seed is None else seed
        self.save_hyperparameters({"seed": self.seed} | self.config.model_dump(mode="json"))
        self._mixture: Mixture | None = None
        self._batches: Generator[Batch, None, None] | None = None
        # Where the stream stands: the group that its processes started from, and the batches that each has had since.
        self._first_group = self._batches_taken = 0

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, allow: Collection[str] = (), **keys: Any) -> Self:
        """`allow` has the class_path of each augmentation or reader of your own that the checkpoint may import."""
        saved = read_checkpoint(Path(checkpoint_path)).get(cls.CHECKPOINT_HYPER_PARAMS_KEY, {})
        return cls(**permitted(dict(saved), allow, checkpoint_path) | keys)

    @property
    def mixture(self) -> Mixture:
        """The frames that are trained on and scored."""
        self.setup()
        assert self._mixture is not None
        return self._mixture

    def read(self, seen: Seen | None = None, split: Split | None = None) -> None:
        """Reads the sources. No frame in `seen` is held out. With a run's `split`, its frames are found again."""
        has_training_data = self.config.training_source.path or not self.config.paths
        self._mixture = read_mixture(self.config, seen, split) if has_training_data else read_scored_sets(self.config)

    def setup(self, stage: str | None = None) -> None:
        if self._mixture is None:
            module: Any = self.trainer.lightning_module if self.trainer else None
            self.read(module.seen_frames() if hasattr(module, "seen_frames") else None)

    def train_dataloader(self) -> Epochs:
        processes = self.trainer.world_size if self.trainer else 1
        if self.config.batch_size % processes:
            raise UserError(f"data.batch_size counts all processes, so it must be a multiple of {processes}.")
        if not len(self.mixture.train):
            raise UserError("There is no training data. Set data.real.path, for example with --data.real.path FOLDER.")
        card = self._card()
        zoom = card.zoom if card else chosen_zoom(self.config, self.mixture)
        on_gpu = self._device().type == "cuda"
        workers, cache_bytes = self._workers_and_cache(on_gpu)
        stream = Stream(self.mixture, self.config, self.seed, self.config.batch_size // processes, cache_bytes, zoom)

        self.teardown()
        rank = self.trainer.global_rank if self.trainer else 0
        groups_done, skipped = divmod(self._batches_taken, stream.batches_per_group)
        first_group = self._first_group + groups_done * processes + rank
        batches = self._batches = endless_batches(stream, first_group, processes, skipped, workers, pin_memory=on_gpu)

        def next_batch() -> Batch:
            self._batches_taken += 1
            return next(batches)

        return Epochs(next_batch, math.ceil(stream.samples_per_epoch / self.config.batch_size))

    def _workers_and_cache(self, on_gpu: bool) -> tuple[int, int]:
        """This process's loader workers, and the bytes of its frame cache."""
        machine_share = 1 / (self.trainer.num_devices if self.trainer else 1)
        workers, cache_mb = self.config.workers, self.config.cache_mb
        if workers is None:
            workers = resources.loader_workers(resources.usable_cpus() * machine_share, on_gpu)
        cache_bytes = resources.cache_bytes() if cache_mb is None else cache_mb * 2**20
        return workers, int(cache_bytes * machine_share)

    def val_dataloader(self) -> FrameLoader | list[FrameLoader]:
        return self._frames("val", self.mixture.val) if len(self.mixture.val) else []

    def test_dataloader(self) -> FrameLoader | list[FrameLoader]:
        """The sets in `test`, or else the training source's test split."""
        if self.mixture.tests:
            return [self._frames(f"test/{name}", records) for name, records in self.mixture.tests.items()]
        if records := read_own_test_split(self.config, self.mixture):
            return self._frames("test", records)
        log.warning("There is no test set, so the validation frames are scored, and logged as val/.")
        return self.val_dataloader()

    def predict_dataloader(self) -> FrameLoader:
        """The frames of the first test set, or else of the validation set, in their order."""
        return self._frames("", next(iter(self.mixture.tests.values()), self.mixture.val), shuffled=False)

    def _frames(self, name: str, records: Records, shuffled: bool = True) -> FrameLoader:
        card = self._card()
        rank, processes = (self.trainer.global_rank, self.trainer.world_size) if self.trainer else (0, 1)
        thermal_range = card.thermal_range if card else self.config.thermal_range
        return FrameLoader(name, records, thermal_range, batch_pixels(self._device()), rank, processes, shuffled)

    def _card(self) -> ModelCard | None:
        return getattr(self.trainer.lightning_module, "card", None) if self.trainer else None

    def _device(self) -> torch.device:
        return self.trainer.strategy.root_device if self.trainer else torch.device("cpu")

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        if isinstance(batch, Frames):  # the detector moves them, tile by tile
            return batch
        if device.type != "cuda":
            return super().transfer_batch_to_device(batch, device, dataloader_idx)
        images, targets = copied_on_own_stream([batch.images, batch.targets], device)
        return batch._replace(images=images, targets=targets)

    def teardown(self, stage: str | None = None) -> None:
        """Ends the workers."""
        if self._batches is not None:
            self._batches.close()
            self._batches = None

    def on_exception(self, exception: BaseException) -> None:
        self.teardown()

    def state_dict(self) -> dict[str, Any]:
        processes = self.trainer.world_size if self.trainer else 1
        position = {"first_group": self._first_group, "batches": self._batches_taken, "processes": processes}
        return position | {"split": self.mixture.split.to_plain()}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """A resumed training has the frames that it started with, and goes on where it was in their stream."""
        if self.trainer is None or self.trainer.state.fn != "fit":
            return
        if state_dict.get("split", own := self.mixture.split.to_plain()) != own:
            self.read(split=Split.from_plain(state_dict["split"]))
        self._first_group, self._batches_taken = state_dict["first_group"], state_dict["batches"]
        before, now = state_dict.get("processes", self.trainer.world_size), self.trainer.world_size
        if before != now:
            log.warning(
                "The run had %d processes and now has %d. It goes on with new batches, but not with those that an "
                "unbroken run would have had.",
                *(before, now),
            )
            per_group = Stream.batches_in_a_group(self.config, self.config.batch_size // before)
            self._first_group += math.ceil(self._batches_taken / per_group) * before
            self._batches_taken = 0
