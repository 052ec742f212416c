"""Which device PyTorch works on, and in what precision."""

import logging
import shutil
import warnings

import torch

from uavlit.errors import UserError

log = logging.getLogger(__name__)


def chosen_device(name: str | None = None) -> torch.device:
    """By default a GPU, if PyTorch can use one. If it passes one over, it says why."""
    if name is not None:
        try:
            return torch.empty(0, device=name).device
        except (RuntimeError, AssertionError) as error:
            raise UserError(f"The device '{name}' cannot be used: {str(error).splitlines()[0]}") from None
    if (reason := why_no_cuda()) is None:
        return torch.device("cuda")
    if torch.cuda.is_available() or shutil.which("nvidia-smi"):
        log.warning("This machine's NVIDIA GPU is not used: %s", reason)
    elif torch.backends.mps.is_available():
        log.info("Apple's GPU is used only if you ask for it: --trainer.accelerator mps, or --device mps.")
    return torch.device("cpu")


def why_no_cuda() -> str | None:
    if torch.version.cuda is None and torch.version.hip is None:
        return "this PyTorch is built for CPUs alone. Install a CUDA build."
    with warnings.catch_warnings(record=True, action="always") as complaints:
        if not torch.cuda.is_available():  # which warns of a driver that is too old
            return str(complaints[0].message) if complaints else "PyTorch sees no GPU. Check CUDA_VISIBLE_DEVICES."
        major, minor = torch.cuda.get_device_capability()
    built_for = [int(name[3:].rstrip("af")) for name in torch.cuda.get_arch_list() if name.startswith("sm_")]
    if built_for and 10 * major + minor < min(built_for):
        return (
            f"it is sm_{major}{minor}, and this PyTorch needs sm_{min(built_for)}. Install a build for an older CUDA."
        )
    return None


def gains_from_bfloat16(device: torch.device) -> bool:
    """Only where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    features = torch.cpu.get_capabilities()
    return device.type == "cpu" and bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def batch_pixels(device: torch.device) -> int:
    """For inference. A CPU is fastest while its caches hold a layer's activations."""
    return 8_000_000 if device.type == "cuda" else 700_000
