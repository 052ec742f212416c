"""Copies a batch to the GPU while the step before it still runs."""

from functools import cache

import torch
from torch import Tensor


def copied_on_own_stream(tensors: list[Tensor], device: torch.device) -> list[Tensor]:
    with torch.cuda.stream(_copying(device)):
        copies = [tensor.to(device, non_blocking=True) for tensor in tensors]
    computing = torch.cuda.current_stream(device)
    computing.wait_stream(_copying(device))
    for copy in copies:
        copy.record_stream(computing)
    return copies


@cache
def _copying(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
