"""One pass of Lightning's validation or test loop over a set."""

from typing import Any

import numpy as np
import torch

from uavlit.config.schema import EvalConfig
from uavlit.errors import UserError
from uavlit.evaluation.diagnosis import quick_scores
from uavlit.evaluation.metric import DetectionMetric
from uavlit.inference.detector import Detector
from uavlit.inference.labelled import Frames, detect_as
from uavlit.training.loaders import FrameLoader


class ScoringPass:
    def __init__(self, loader: Any, detector: Detector, device: torch.device) -> None:
        if not isinstance(loader, FrameLoader):
            raise UserError("DetectionModule is validated and tested on a DetectionDataModule's frames. Pass one.")
        self.name, self.records, self._detector = loader.name, loader.records, detector
        self._metric = DetectionMetric(self.records).to(device)
        self._metric.update([], [])  # a process may get no frame at all

    def add(self, batch: Frames) -> None:
        self._metric.update(batch.numbers, detect_as(self._detector, batch.images, self.records.classes))

    def scores(self, config: EvalConfig) -> dict[str, Any]:
        """Of the frames that all processes have had, whose numbers are given as "frames"."""
        with self._metric.sync_context():
            found = self._metric.detections()
        records = self.records.take(np.array(list(found), np.int64))
        return quick_scores(records, list(found.values()), config) | {"frames": list(found)}


def fitness(scores: dict[str, Any]) -> float:
    """What best.ckpt is chosen by."""
    return 0.1 * (scores["ap50"] or 0) + 0.9 * (scores["ap"] or 0)
