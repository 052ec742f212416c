import copy

import pytest
import torch

from uavlit.config.schema import ModelConfig, OptimizerConfig
from uavlit.models.network import Network, channels_last
from uavlit.training.optimizer import Optimizer, orthogonalised
from uavlit.training.schedule import Budget, Rates, rates_at


def networks():
    torch.manual_seed(0)
    network = channels_last(Network(ModelConfig(size="n", strides=(8, 16)), 1))
    return network, copy.deepcopy(network)


def pull(network, seed):
    """A loss whose gradients are random, and the same for any weights."""
    generator = torch.Generator().manual_seed(seed)
    return sum(
        (parameter * torch.randn(parameter.shape, generator=generator)).sum() for parameter in network.parameters()
    )


@pytest.mark.parametrize("name", ["sgd", "adamw"])
def test_it_steps_as_torchs_own_does_and_decays_only_weights(name):
    ours, theirs = networks()
    optimizer = Optimizer(ours, copy.deepcopy(ours), OptimizerConfig(name=name, weight_decay=0.1, fusion_lr_factor=1))
    groups = [{"params": [p], "weight_decay": 0.1 * (p.ndim > 1)} for p in theirs.parameters()]
    reference = (
        torch.optim.SGD(groups, 0.01, 0.9, nesterov=True)
        if name == "sgd"
        else torch.optim.AdamW(groups, 0.01, (0.9, 0.99))
    )
    for step in range(3):
        for batch in range(2):
            optimizer.add(pull(ours, 2 * step + batch))
            assert optimizer.prepare(Rates(0.01, 0.01, 0.9, batches_per_update=2)) == (batch == 1)
            optimizer.step()
            pull(theirs, 2 * step + batch).backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 10)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=2e-5, rtol=1e-4)


def test_muon_moves_a_hidden_layer_as_torchs_own_does():
    ours, theirs = networks()
    optimizer = Optimizer(ours, copy.deepcopy(ours), OptimizerConfig(clip_norm=None))
    name = "backbone.layers.3.conv.weight"
    before = theirs.get_parameter(name).detach().flatten(1)
    matrix = before.clone().requires_grad_()
    reference = torch.optim.Muon([matrix], 0.01, 0.05, 0.9, adjust_lr_fn="match_rms_adamw")
    for step in range(2):
        optimizer.add(pull(ours, step))
        optimizer.prepare(Rates(0.01, 0.01, 0.9, 1))
        optimizer.step()
        matrix.grad = torch.autograd.grad(pull(theirs, step), theirs.get_parameter(name))[0].flatten(1)
        reference.step()
    assert (ours.get_parameter(name).flatten(1) - matrix).norm() < 0.03 * (
        matrix - before
    ).norm()  # torch's is in bfloat16


@pytest.mark.parametrize("shape", [(3, 16, 72), (2, 64, 16)])
def test_orthogonalising_evens_out_the_singular_values(shape):
    values = torch.linalg.svdvals(orthogonalised(100 * torch.randn(shape, generator=torch.Generator().manual_seed(0))))
    assert 0.6 < values.min() <= values.max() < 1.3


def test_the_average_follows_weights_and_statistics():
    network, average = networks()
    optimizer = Optimizer(network, average, OptimizerConfig())
    optimizer.updates = 79  # the next has a quarter of the weight
    before = copy.deepcopy(average.state_dict())
    network(torch.randint(255, (2, 32, 32, 3), dtype=torch.uint8))
    optimizer.add(pull(network, 0))
    optimizer.prepare(Rates(0.1, 0.1, 0.9, 1))
    optimizer.step()
    for key, value in network.state_dict().items():
        if value.is_floating_point():
            torch.testing.assert_close(average.state_dict()[key], 0.75 * before[key] + 0.25 * value)


def test_yolov5s_warm_up():
    config = OptimizerConfig(
        lr=0.01,
        momentum=0.9,
        warmup_fraction=0,
        warmup_epochs=3,
        warmup_steps=100,
        warmup_bias_lr=0.1,
        warmup_momentum=0.8,
        accumulate_to=64,
    )
    assert rates_at(config, 0, 0, 50, 16) == Rates(0, 0.1, 0.8, 1)
    assert rates_at(config, 75, 0, 50, 16).lr == pytest.approx(0.005)
    assert rates_at(config, 50, 0, 10, 16).lr == pytest.approx(0.005)
    end = rates_at(config, 1000, 1, 50, 16)
    assert (end.lr, end.bias_lr, end.momentum, end.batches_per_update) == pytest.approx((1e-4, 1e-4, 0.9, 4))


def test_progress_is_that_of_the_budget_that_ends_first():
    assert Budget(100, 60, 10).progress(25, 30) == 0.5
    assert Budget(100, None, 10).progress(25, 30) == 0.25
