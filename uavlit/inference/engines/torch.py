"""Runs a network with PyTorch."""

import numpy as np
import torch

from uavlit.inference.detector import Engine
from uavlit.inference.engines.devices import batch_pixels, gains_from_bfloat16
from uavlit.models.network import Network


def torch_engine(network: Network, device: torch.device, float32: bool = False) -> Engine:
    ready = network.folded().to(device)
    lowered = not float32 and gains_from_bfloat16(device)

    def run(images: np.ndarray) -> np.ndarray:
        # Frames come in many shapes, and tuning cuDNN for each would cost more than it saves.
        with (
            torch.no_grad(),
            torch.autocast(device.type, torch.bfloat16, lowered),
            torch.backends.cudnn.flags(enabled=True),
        ):
            return ready(torch.from_numpy(images).to(device)).cpu().numpy()

    return Engine(run, batch_pixels(device))
