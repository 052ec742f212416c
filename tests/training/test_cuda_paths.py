"""All of the GPU's path that a CPU can check. test_gpu.py has the rest."""

import copy

import pytest
import torch
from support import TINY, quiet_trainer
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import uavlit
from uavlit.boxes import IGNORE
from uavlit.config.schema import OptimizerConfig
from uavlit.training.cuda import fusing
from uavlit.training.cuda.capture import Captured
from uavlit.training.cuda.captured_step import CapturedStep
from uavlit.training.ema import update_ema
from uavlit.training.parameter_groups import new_optimizer


def built(spots, head="anchor_free", **options):
    torch.manual_seed(0)
    data = uavlit.DetectionDataModule(real=spots, **TINY["data"])
    module = uavlit.DetectionModule(TINY["model"] | {"head": head}, **options)
    module.build_for(data)
    return module, data


class NoStrayTensors(TorchDispatchMode):
    """The meta device has no values, so asking for one fails by itself. This also refuses tensors left on the host."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        tensors = [one for one in tree_leaves((args, kwargs)) if isinstance(one, torch.Tensor) and one.ndim]
        assert len({tensor.device.type for tensor in tensors}) <= 1, function
        return function(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    ("head", "rule", "columns"), [("anchor_free", "muon", 5), ("anchor", "sgd", 5), ("anchor", "adamw", 6)]
)
def test_a_whole_step_never_waits_for_the_device(spots, head, rule, columns):
    module, _ = built(spots, head)
    module.trainer = quiet_trainer()
    module.to("meta")
    optimizer = new_optimizer(module.network, OptimizerConfig(name=rule))
    step = CapturedStep(module._losses, list(module.network.parameters()))
    images = torch.zeros(2, 64, 64, 3, dtype=torch.uint8, device="meta")
    targets = torch.tensor([[[9.0, 9, 20, 20, 0, 0], [0, 0, 30, 30, IGNORE, 1]]] * 2)[..., :columns].to("meta")
    with NoStrayTensors():
        _, terms = step.forward(images, targets)
        module.tally.add(terms, 2, 0.0)
        module.tally.mean_terms().sum()
        step.backward(1.0)
        torch.nn.utils.clip_grad_norm_(module.network.parameters(), 10)
        optimizer.step()
        update_ema(module.average, module.network, 0.1)
        with pytest.raises((RuntimeError, NotImplementedError)):
            terms[0].item()
    assert optimizer.first_moment.is_meta


class Replaying:
    """In place of a CUDA graph. Like one, it runs nothing when it is made, and later reads the same input tensors."""

    def __init__(self, captured, inputs):
        self.function, self.inputs = captured._function, [tensor.clone() for tensor in inputs]

    def replay(self):
        self.function(*self.inputs)


@pytest.mark.parametrize(
    ("optimizer", "options"),
    [
        ({}, {"precision": "bf16-mixed"}),
        ({"name": "sgd", "accumulate_to": 8}, {}),
        ({}, {"accumulate_grad_batches": 2}),
    ],
)
@pytest.mark.parametrize("fails", [False, True], ids=["captured", "capture fails"])
def test_the_captured_step_trains_as_the_ordinary_one(spots, monkeypatch, caplog, optimizer, options, fails):
    def capture(self, inputs):
        if fails:
            raise RuntimeError("operation not permitted when stream is capturing")
        graph = Replaying(self, inputs)
        return graph, graph.inputs

    monkeypatch.setattr(Captured, "_capture", capture)
    monkeypatch.setattr(uavlit.DetectionModule, "_can_capture", lambda self: True)
    results = []
    for wanted in (True, False):
        module, data = built(spots, optimizer=optimizer, capture=wanted)
        quiet_trainer(max_steps=4, limit_val_batches=0, **options).fit(module, data)
        assert (module._captured is not None) == wanted
        results.append(module.average.state_dict())
    torch.testing.assert_close(*results, atol=1e-6, rtol=1e-5)
    assert ("goes on without it" in caplog.text) == fails


def test_kernels_that_do_not_compile_are_left_out(spots, monkeypatch, caplog):
    def broken(*ignored):
        raise OSError("cannot find Python.h")

    pytest.importorskip("triton")
    network = built(spots)[0].network
    working = copy.deepcopy(network)
    fusing.fuse_norms(working)  # in Triton's interpreter
    monkeypatch.setattr("uavlit.training.cuda.fused_norm.norm_silu", broken)
    fusing.fuse_norms(network)
    assert [one.backbone.layers[0].fused_norm is None for one in (working, network)] == [False, True]
    assert "Python.h" in caplog.text
