"""Runs a network with PyTorch."""

import numpy as np
import torch

from uavlit.errors import UserError
from uavlit.inference.detector import Engine
from uavlit.models.network import Network


def chosen_device(name: str | None = None) -> torch.device:
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"The device '{name}' cannot be used: {str(error).splitlines()[0]}") from None


def gains_from_bfloat16(device: torch.device) -> bool:
    """Only where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and (torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())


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

    # A processor is fastest while its caches hold a layer's activations.
    return Engine(run, batch_pixels=8_000_000 if device.type == "cuda" else 700_000)
