"""Without a GPU, the kernels run in Triton's interpreter."""

import copy

import pytest
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
pytest.importorskip("triton")


@pytest.mark.parametrize("shape", [(2, 16, 5, 7), (3, 48, 9, 11), (1, 136, 12, 12)])
def test_outputs_gradients_and_statistics_match_batch_norm_and_silu(shape):
    from uavlit.training.cuda.fused_norm import norm_silu

    torch.manual_seed(0)
    plain = torch.nn.BatchNorm2d(shape[1], eps=1e-3, momentum=0.03, device=DEVICE)
    torch.nn.init.normal_(plain.weight)
    torch.nn.init.normal_(plain.bias)
    fused = copy.deepcopy(plain)
    features = (
        (2 * torch.randn(shape, device=DEVICE) + 1).contiguous(memory_format=torch.channels_last).requires_grad_()
    )
    # Some of the channels of a wider map, as after a concatenation.
    gradient = torch.randn(shape[0], *shape[2:], 2 * shape[1], device=DEVICE).permute(0, 3, 1, 2)[:, shape[1] :]

    results = []
    for norm, output in [(plain, torch.nn.functional.silu(plain(features))), (fused, norm_silu(features, fused))]:
        gradients = torch.autograd.grad(output, [features, norm.weight, norm.bias], gradient)
        results.append([output, *gradients, norm.running_mean, norm.running_var])
    torch.testing.assert_close(*results, atol=2e-4, rtol=1e-4)
