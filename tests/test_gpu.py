"""The GPU's fast paths against the plain one."""

import copy

import pytest
import torch
from support import rows_of, stream_for, train, weights

from uavlit.config import ModelConfig
from uavlit.models.network import Network, channels_last

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("head", ["anchor_free", "anchor"])
def test_fused_kernels_are_as_close_to_float32_as_plain_bfloat16_is(spots, head, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.manual_seed(0)
    batch = stream_for(spots, {"data.batch_size": 32, "data.image_size": 128}).group(0)[0]
    start = channels_last(Network(ModelConfig(size="n", head=head), 1))

    def loss_and_gradient(device, fused=False, bfloat16=False):
        network = copy.deepcopy(start).to(device)
        if fused:
            network.fuse_norms()
        with torch.autocast(device, torch.bfloat16, bfloat16):
            loss = network.loss(
                torch.from_numpy(batch.images).to(device), torch.from_numpy(batch.targets).to(device)
            ).sum()
        return loss.item(), torch.cat(
            [part.flatten() for part in torch.autograd.grad(loss, list(network.parameters()))]
        ).cpu()

    exact_loss, exact = loss_and_gradient("cpu")

    def errors(**options):
        loss, gradient = loss_and_gradient("cuda", **options)
        return abs(loss / exact_loss - 1), ((gradient - exact).norm() / exact.norm()).item()

    in_float32, plain, fused = errors(fused=True), errors(bfloat16=True), errors(fused=True, bfloat16=True)
    print(f"{head}: relative errors of loss and gradient: fused float32 {in_float32}, plain {plain}, fused {fused}")
    assert in_float32[0] < 1e-4
    assert in_float32[1] < 0.02
    assert fused[0] < 0.01
    assert fused[1] < 1.25 * plain[1]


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
