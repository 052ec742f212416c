import copy

import pytest
import torch

from uavlit.config.model import ModelConfig
from uavlit.config.schema import OptimizerConfig
from uavlit.models.network import channels_last
from uavlit.models.parts import new_network
from uavlit.training.ema import ema_rate, update_ema
from uavlit.training.optimizer import orthogonalised
from uavlit.training.parameter_groups import new_optimizer
from uavlit.training.schedule import Budget, Rates, rates_at


def networks():
    torch.manual_seed(0)
    network = channels_last(new_network(ModelConfig(size="n", strides=(8, 16)), 1))
    return network, copy.deepcopy(network)


def pull(network, seed):
    """A loss whose gradients are random, and the same for any weights."""
    generator = torch.Generator().manual_seed(seed)
    return sum(
        (parameter * torch.randn(parameter.shape, generator=generator)).sum() for parameter in network.parameters()
    )


def step(optimizer, network, seed):
    optimizer.zero_grad()
    pull(network, seed).backward()
    optimizer.step()


@pytest.mark.parametrize("name", ["sgd", "adamw"])
def test_it_steps_as_torchs_own_does_and_decays_only_weights(name):
    ours, theirs = networks()
    optimizer = new_optimizer(ours, OptimizerConfig(name=name, lr=0.01, weight_decay=0.1))
    groups = [{"params": [p], "weight_decay": 0.1 * (p.ndim > 1)} for p in theirs.parameters()]
    reference = (
        torch.optim.SGD(groups, 0.01, 0.9, nesterov=True)
        if name == "sgd"
        else torch.optim.AdamW(groups, 0.01, (0.9, 0.99))
    )
    for seed in range(3):
        step(optimizer, ours, seed)
        step(reference, theirs, seed)
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=2e-5, rtol=1e-4)


def test_muon_moves_a_hidden_layer_as_torchs_own_does():
    ours, theirs = networks()
    optimizer = new_optimizer(ours, OptimizerConfig(lr=0.01))
    name = "backbone.layers.3.conv.weight"
    before = theirs.get_parameter(name).detach().flatten(1)
    matrix = before.clone().requires_grad_()
    reference = torch.optim.Muon([matrix], 0.01, 0.05, 0.9, adjust_lr_fn="match_rms_adamw")
    for seed in range(2):
        step(optimizer, ours, seed)
        matrix.grad = torch.autograd.grad(pull(theirs, seed), theirs.get_parameter(name))[0].flatten(1)
        reference.step()
    error = (ours.get_parameter(name).flatten(1) - matrix).norm()
    assert error < 0.03 * (matrix - before).norm()  # torch's is in bfloat16


def test_it_goes_on_updating_a_network_that_was_cast():
    cast, untouched = networks()
    optimizers = [new_optimizer(network, OptimizerConfig()) for network in (cast, untouched)]
    for seed in range(3):
        cast.double().float()
        step(optimizers[0], cast, seed)
        step(optimizers[1], untouched, seed)
    torch.testing.assert_close(cast.state_dict(), untouched.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize("shape", [(3, 16, 72), (2, 64, 16)])
def test_orthogonalising_evens_out_the_singular_values(shape):
    values = torch.linalg.svdvals(orthogonalised(100 * torch.randn(shape, generator=torch.Generator().manual_seed(0))))
    assert 0.6 < values.min() <= values.max() < 1.3


def test_the_average_follows_weights_and_statistics():
    network, average = networks()
    before = copy.deepcopy(average.state_dict())
    network(torch.randint(255, (2, 32, 32, 3), dtype=torch.uint8))
    step(new_optimizer(network, OptimizerConfig(lr=0.1)), network, 0)
    update_ema(average, network, ema_rate("recent", updates=80))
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
    assert rates_at(config, Budget(steps_per_epoch=50), -1, 0, 16) == Rates(0, 0.1, 0.8, 1)
    assert rates_at(config, Budget(steps_per_epoch=50), 74, 0, 16).lr == pytest.approx(0.005)
    assert rates_at(config, Budget(steps_per_epoch=10), 49, 0, 16).lr == pytest.approx(0.005)
    end = rates_at(config, Budget(1000, steps_per_epoch=50), 1000, 0, 16)
    assert (end.lr, end.bias_lr, end.momentum, end.batches_per_update) == pytest.approx((1e-4, 1e-4, 0.9, 4))


def test_progress_is_that_of_the_budget_that_ends_first():
    assert Budget(100, 60).progress(25, 30) == 0.5
    assert Budget(100).progress(25, 30) == 0.25
