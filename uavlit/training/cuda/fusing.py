"""Turns on the fused BatchNorm and SiLU where it works."""

import logging
import shutil
from importlib.util import find_spec

import torch
from torch import nn

from uavlit.models.blocks import Conv

log = logging.getLogger(__name__)


def can_fuse(device: torch.device) -> bool:
    """Triton needs an Ampere or later GPU and a C compiler."""
    recent_gpu = device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)
    return recent_gpu and find_spec("triton") is not None and bool(shutil.which("gcc") or shutil.which("clang"))


def fuse_norms(network: nn.Module) -> None:
    """A synchronised BatchNorm stays as it is, as the fused one sees only its own process's batch."""
    blocks = [block for block in network.modules() if isinstance(block, Conv) and block.activation == "silu"]
    blocks = [block for block in blocks if type(block.norm) is nn.BatchNorm2d]
    if not blocks:
        return
    try:
        from uavlit.training.cuda.fused_norm import norm_silu

        device = blocks[0].conv.weight.device
        sample = torch.ones(2, 16, 4, 4, device=device, requires_grad=True)
        norm_silu(sample, nn.BatchNorm2d(16, device=device)).sum().backward()  # which compiles the kernels
    except Exception as error:  # a compiler's errors have no common class
        log.warning("The fused kernels could not be compiled, so the run goes on without them: %r", error)
        return
    for block in blocks:
        block.fused_norm = norm_silu
