"""Several processes: under Lightning's launchers, torchrun and SLURM."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import config_for, make_yolo, tiny_recipe, train, write

import uavlit
from uavlit import UserError
from uavlit.io.text import read_json
from uavlit.training.trainer import hardware, process_count, was_launched

STOCK_TRAINER = """
import sys, lightning, torch, uavlit
from lightning.pytorch.callbacks import Callback

class Witness(Callback):
    def on_train_batch_start(self, trainer, module, batch, number):
        self.batch, self.start = batch, {key: value.clone() for key, value in module.network.state_dict().items()}
    def on_before_optimizer_step(self, trainer, module, optimizer):
        gradients = [one.grad for one in module.network.parameters()]
        torch.save((tuple(self.batch), self.start, gradients), f"{trainer.global_rank}.pt")

if __name__ == "__main__":
    module = uavlit.DetectionModule({"size": "n", "strides": [8, 16]})
    data = uavlit.DetectionDataModule(real=sys.argv[1], image_size=64, batch_size=8, zoom=1)
    trainer = lightning.Trainer(max_epochs=1, accelerator="cpu", devices=2, strategy=sys.argv[2], callbacks=[Witness()])
    trainer.fit(module, data)
    if trainer.is_global_zero:
        torch.save((module.average.state_dict(), trainer.callback_metrics["val/ap50"]), "end.pt")
"""


@pytest.mark.parametrize("strategy", ["ddp", "ddp_spawn"])
def test_two_processes_give_the_gradients_of_one(spots, tmp_path, strategy):
    script = write(tmp_path / "script.py", STOCK_TRAINER)
    ran = subprocess.run(
        [sys.executable, script, spots, strategy], cwd=tmp_path, capture_output=True, text=True, timeout=200
    )
    assert ran.returncode == 0, ran.stderr
    [checkpoint] = tmp_path.rglob("*.ckpt")
    module = uavlit.DetectionModule.load_from_checkpoint(checkpoint)
    average, ap50 = torch.load(tmp_path / "end.pt")
    torch.testing.assert_close(average, module.average.state_dict(), atol=0, rtol=0)
    assert ap50.item() == pytest.approx(uavlit.validate(checkpoint, spots, device="cpu").ap50, abs=1e-6)

    # One process takes both batches of the last step in turn, as Lightning's accumulation would.
    halves = [torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1)]
    assert not torch.equal(halves[0][0][0], halves[1][0][0])
    for (images, targets, _), start, _ in halves:
        module.network.load_state_dict(start)
        (sum(module.loss(module.network.raw_outputs(images), targets, 64).values()) / 2).backward()
    for *_, gradients in halves:
        torch.testing.assert_close(gradients, [one.grad for one in module.network.parameters()], atol=1e-5, rtol=1e-4)


def test_a_recipe_spawns_when_asked_and_resuming_on_fewer_devices_says_what_changes(trained, tmp_path, caplog):
    data = make_yolo(tmp_path / "data", 8, 3, seed=1, size_wh=(800, 512))  # a batch to a frame, so shares are unequal
    keys = {"trainer": {"devices": 2, "strategy": "ddp_spawn", "limit_val_batches": None, "max_steps": 6}}
    keys |= {"model.init_from": trained / "last.ckpt", "wandb.mode": "offline"}
    metrics = train(data, tmp_path / "run", keys)
    assert metrics["ap"] > 0.1
    assert metrics["slices"] == uavlit.validate(tmp_path / "run/last.ckpt", data, device="cpu")["slices"]
    assert (metrics["best"]["images"], len(list(tmp_path.glob("run/wandb/offline-run-*")))) == (3, 1)
    one = {"devices": 1, "strategy": "auto", "max_steps": 7}
    uavlit.fit(overrides={"trainer": one, "wandb.mode": "disabled"}, out=tmp_path / "run", resume=True)
    assert "had 2 processes and now has 1" in caplog.text
    assert torch.load(tmp_path / "run/last.ckpt")["DetectionDataModule"]["first_group"] == 2


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


LAUNCHERS = {
    "torchrun": lambda rank: {
        "TORCHELASTIC_RUN_ID": "a",
        "WORLD_SIZE": 2,
        "RANK": rank,
        "LOCAL_RANK": rank,
        "GROUP_RANK": 0,
    },
    "srun": lambda rank: (
        {"SLURM_NTASKS": 2, "SLURM_NTASKS_PER_NODE": 2, "SLURM_PROCID": rank, "SLURM_LOCALID": rank, "SLURM_NODEID": 0}
        | {"SLURM_STEP_ID": 0, "SLURM_JOB_NAME": "a"}
    ),
}


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_processes_that_a_launcher_has_started_train_together(spots, tmp_path, launcher):
    words = ["fit", "--config", tiny_recipe(tmp_path, spots), "--trainer.devices", "2", "--out", tmp_path / "run"]
    shared = os.environ | {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": free_port(),
        "PYTHONPATH": str(Path(__file__).parents[1]),
    }
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "uavlit", *words],
            env=shared | {name: str(value) for name, value in LAUNCHERS[launcher](rank).items()},
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in (0, 1)
    ]
    printed = [process.communicate(timeout=200)[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], printed
    assert ("in 2 processes" in printed[0], read_json(tmp_path / "run/metrics.json")["steps"]) == (True, 4)


@pytest.mark.parametrize("tasks", [1, 4])
def test_a_slurm_job_that_runs_uavlit_once_gets_a_process_for_each_device(spots, monkeypatch, tasks):
    monkeypatch.setenv("SLURM_NTASKS", str(tasks))
    options = hardware(config_for(spots, {"trainer.devices": 4}))
    assert (was_launched(), process_count(options), options["plugins"][0].creates_processes_externally) == (
        False,
        4,
        False,
    )


def test_tasks_that_do_not_match_the_devices_are_refused(spots, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "4")
    monkeypatch.setenv("SLURM_STEP_ID", "0")
    with pytest.raises(UserError, match="--ntasks-per-node"):
        hardware(config_for(spots, {"trainer.devices": 4}))
    monkeypatch.setenv("SLURM_NTASKS_PER_NODE", "4")
    with pytest.raises(UserError, match="SLURM has started 4 processes"):
        hardware(config_for(spots))
