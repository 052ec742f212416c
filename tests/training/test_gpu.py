"""The GPU's fast paths against the plain one."""

import copy

import pytest
import torch
from support import loss_terms, rows_of, stream_for, train, weights

from uavlit.models.checkpoint import read_weights
from uavlit.models.network import channels_last
from uavlit.training.cuda.fusing import fuse_norms

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def test_fused_kernels_are_as_close_to_float32_as_plain_bfloat16_is(trained, spots, monkeypatch):
    """On trained weights: at random ones, rounding to bfloat16 alone changes the gradient by half."""
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    start = channels_last(read_weights(trained / "last.ckpt").network().train().cuda())

    def loss_and_gradient(batch, fused, bfloat16):
        network = copy.deepcopy(start)
        if fused:
            fuse_norms(network)
        with torch.autocast("cuda", torch.bfloat16, bfloat16):
            loss = loss_terms(
                network, torch.from_numpy(batch.images).cuda(), torch.from_numpy(batch.targets).cuda()
            ).sum()
        return loss, torch.cat([part.flatten() for part in torch.autograd.grad(loss, list(network.parameters()))])

    errors = []
    for batch in stream_for(spots, {"data.batch_size": 8}).group(0):
        exact = loss_and_gradient(batch, fused=False, bfloat16=False)
        others = [loss_and_gradient(batch, *options) for options in [(True, False), (False, True), (True, True)]]
        errors.append(
            [[((a - b).norm() / b.norm()).item() for a, b in zip(other, exact, strict=True)] for other in others]
        )
    fused_float32, plain, fused = torch.tensor(errors).median(0).values
    print(f"Relative errors of loss and gradient: fused float32 {fused_float32}, plain {plain}, fused {fused}")
    assert fused_float32.max() < 1e-3
    assert fused[0] < 0.01
    assert fused[1] < 1.5 * plain[1]


@pytest.mark.parametrize("optimizer", [{"name": "muon"}, {"name": "sgd", "accumulate_to": 8, "warmup_momentum": 0.5}])
def test_a_captured_run_is_the_plain_run(spots, tmp_path, optimizer):
    train(spots, tmp_path / "start")
    keys = {
        "trainer": {"accelerator": "gpu", "max_steps": 12, "log_every_n_steps": 1, "deterministic": "warn"},
        "optimizer": optimizer,
    }
    keys |= {
        "model": {"init_from": tmp_path / "start/last.ckpt", "transfer": "frozen_backbone"},
        "data.augment.scale": [0.1, 1.0],
    }
    for capture in (True, False):
        train(spots, tmp_path / str(capture), keys | {"trainer.capture": capture})
    torch.use_deterministic_algorithms(False)
    captured, plain, start = (weights(tmp_path / name) for name in ("True", "False", "start"))
    torch.testing.assert_close(
        {key: value.cpu() for key, value in captured.items()},
        {key: value.cpu() for key, value in plain.items()},
        atol=0,
        rtol=0,
    )
    assert all(torch.equal(captured[key].cpu(), start[key]) for key in start if key.startswith("average.backbone"))
    curves = [
        [(row["train/loss"], row["train/lr"]) for row in rows_of(tmp_path / name / "history.csv")]
        for name in ("True", "False")
    ]
    assert curves[0] == curves[1]
