"""The evaluator as a torchmetrics Metric, which gathers detections from every process."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from uavlit.boxes import Detections
from uavlit.config.schema import EvalConfig
from uavlit.evaluation.diagnosis import diagnose
from uavlit.evaluation.truth import Truth


class DetectionMetric(Metric):
    """`compute` gives what metrics.json holds. A frame that arrives twice counts once."""

    full_state_update = False
    higher_is_better = True
    rows: list[torch.Tensor]

    def __init__(self, truth: Truth, config: EvalConfig | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.truth, self.config = truth, config or EvalConfig()
        # For each frame a row of (frame, number of detections, 0...), then a row of (box, score, label) for each.
        self.add_state("rows", [], dist_reduce_fx="cat")

    def update(self, frames: Sequence[int], detections: Sequence[Detections]) -> None:
        rows = [np.zeros((0, 6))]
        for frame, found in zip(frames, detections, strict=True):
            rows += [
                np.array([[frame, len(found), 0, 0, 0, 0]]),
                np.column_stack([found.boxes, found.scores, found.labels]),
            ]
        # As the bits of float64, which some devices, such as Apple's, cannot hold as numbers.
        self.rows.append(torch.from_numpy(np.concatenate(rows).view(np.int64)).to(self.device))

    def detections(self) -> dict[int, Detections]:
        """By frame, in order. In distributed runs, call it within `sync_context`."""
        rows = dim_zero_cat(self.rows).cpu().numpy().view(np.float64)
        found, start = {}, 0
        while start < len(rows):
            frame, count = rows[start, :2].astype(int)
            own = rows[start + 1 : start + 1 + count]
            found[int(frame)] = Detections(own[:, :4], own[:, 4], own[:, 5].astype(np.int64))
            start += 1 + count
        return dict(sorted(found.items()))

    def compute(self) -> dict[str, Any]:
        found, nothing = self.detections(), Detections.joined([])
        return diagnose(
            self.truth, [found.get(frame, nothing) for frame in range(len(self.truth.sizes))], self.config
        ).metrics
