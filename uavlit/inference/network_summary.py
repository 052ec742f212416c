"""A look inside a network: what it costs, and what its fusion does to the finest feature maps."""

from typing import Any

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from uavlit.boxes import areas, centres
from uavlit.config.card import ModelCard
from uavlit.data.frames import read_frame
from uavlit.data.records import Records
from uavlit.io.images import crop_around, resized, scaled_size
from uavlit.models.necks.fusion import fusion_weights
from uavlit.models.network import Network

_SIDE = 256  # of the input that is looked at
_CHANNELS = 8

FeatureMaps = tuple[np.ndarray, np.ndarray]  # the input, and (2, channels, h, w): with fusion, then with it set to zero


def network_summary(
    network: Network, card: ModelCard, records: Records | None
) -> tuple[dict[str, Any], FeatureMaps | None]:
    """The feature maps are those round a small object of the records, as in AF-YOLO's Figure 9."""
    cost: dict[str, Any] = {
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        "fusion": {stride: weight.item() for stride, weight in fusion_weights(network.neck).items()},
    }
    network = network.folded().cpu()
    crop = _small_object(records, card) if records is not None and not records.ignored.all() else None
    image = torch.from_numpy(np.zeros((_SIDE, _SIDE, 3), np.uint8) if crop is None else crop)[None]
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        maps = network.features(image)
        network.head(maps)
    cost["gflops_at_640"] = counter.get_total_flops() * (640 / _SIDE) ** 2 / 1e9
    if crop is None or not cost["fusion"]:
        return cost, None
    for weight in fusion_weights(network.neck).values():
        weight.zero_()
    both = torch.cat([maps[0], network.features(image)[0]])
    middle = both.shape[-1] // 2
    strongest = (both[0, :, middle, middle] - both[0].mean((1, 2))).topk(min(_CHANNELS, both.shape[1])).indices
    return cost, (crop, both[:, strongest].numpy())


def _small_object(records: Records, card: ModelCard) -> np.ndarray:
    objects = np.flatnonzero(~records.ignored)
    row = objects[np.argsort(areas(records.boxes[objects]))[len(objects) // 4]]
    frame = records.owners[row]
    scale = card.scale(records.sizes[frame])
    image = resized(read_frame(records, frame, card.thermal_range), scaled_size(records.sizes[frame], scale))
    return crop_around(image, centres(records.boxes[row]) * scale, _SIDE)[0]
