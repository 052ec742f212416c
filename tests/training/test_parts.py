"""Parts of a user's own, by class_path: those in examples/, and ones that do not fit."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml
from support import TINY, command, rows_of, train, write

import uavlit
from uavlit import UserError

EXAMPLES = Path(__file__).parents[2] / "examples"
NECK = "attention_neck.AttentionNeck"
SMALL = {"data": TINY["data"], "eval": TINY["eval"], "trainer": TINY["trainer"]}


def test_examples_are_short():
    assert all(len(file.read_text().splitlines()) < 50 for file in EXAMPLES.glob("*.py"))


def test_a_neck_is_trained_exported_and_used(spots, tmp_path):
    metrics = uavlit.fit(
        [EXAMPLES / "attention.yaml", SMALL], {"data.real.path": spots, "trainer.max_steps": 120}, tmp_path / "run"
    )
    assert metrics.ap50 > 0.5
    checkpoint = tmp_path / "run/last.ckpt"
    for opening in (uavlit.load, uavlit.DetectionModule.load_from_checkpoint):
        with pytest.raises(UserError, match=f"--allow {NECK}"):
            opening(checkpoint)
    assert (
        type(uavlit.DetectionModule.load_from_checkpoint(checkpoint, allow=[NECK]).network.neck).__name__
        == "AttentionNeck"
    )
    assert (
        command("export", "--ckpt", checkpoint, "--out", tmp_path / "a.onnx", "--size", 64, 96, "--allow", NECK)[0] == 0
    )
    assert uavlit.validate(tmp_path / "a.onnx", spots).ap50 == pytest.approx(metrics.ap50, abs=0.02)
    assert uavlit.fit(overrides={"trainer.max_steps": 121}, out=tmp_path / "run", resume=True).steps == 121


def test_the_neck_is_swept_against_af_yolos(spots, tmp_path):
    words = ["--config", EXAMPLES / "attention_sweep.yaml", "--data.real.path", spots, "--seeds", "[0]"]
    words += ["--trainer.max_steps", "2", "--data.image_size", "64", "--out", tmp_path / "sweep"]
    ran = subprocess.run([sys.executable, "-m", "uavlit", "sweep", *words], capture_output=True, text=True, timeout=200)
    rows = rows_of(tmp_path / "sweep/results.csv")
    assert [(row["status"], row["baseline"]) for row in rows] == [("done", ""), ("done", "trial-000")], ran.stderr
    assert f"{NECK} width=48" in (tmp_path / "sweep/report.html").read_text()
    assert torch.load(tmp_path / "sweep/trial-001/last.ckpt")["model"]["neck"]["class_path"] == NECK


def test_a_loss_adds_its_own_term(spots, tmp_path):
    shutil.copy(EXAMPLES / "margin_loss.py", tmp_path)
    loss = {"class_path": "margin_loss.MarginLoss", "init_args": {"margin": 1}}
    uavlit.fit(
        [TINY, write(tmp_path / "mine.yaml", yaml.safe_dump({"model.loss": loss}))],
        {"data.real.path": spots},
        tmp_path / "run",
    )
    last = rows_of(tmp_path / "run/history.csv")[-1]
    assert float(last["train/margin_loss"]) > 5
    assert float(last["train/loss"]) == pytest.approx(sum(float(last[key]) for key in last if key.endswith("_loss")))
    assert uavlit.load(tmp_path / "run/last.ckpt").classes == ("spot",)  # which needs no loss, and so no --allow


def test_a_scenario_is_rendered(tmp_path, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    keys = {
        "scenario": {"class_path": "search_line.SearchLine", "init_args": {"people": 3}},
        "width": 160,
        "height": 128,
    }
    found = uavlit.inspect(uavlit.sim(overrides=keys | {"frames": 2}, out=tmp_path / "line", workers=1))
    assert (found["classes"], found["splits"]["train"]["boxes"], found["metadata"]["pose"]) == (
        ["person"],
        6,
        {"prone": 6},
    )


PARTS = """
import numpy as np
import torch
from torch import nn
from uavlit.models.heads.anchor_free import AnchorFreeHead
from uavlit.simulation.shots import Capture

class Pools(nn.Module):
    def __init__(self, strides):
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv2d(3, 16, stride, stride) for stride in strides)
        self.channels = [16] * len(strides)
    def forward(self, pixels):
        return [layer(pixels) for layer in self.layers]

class BareHead(AnchorFreeHead):
    def __init__(self, in_channels, strides, num_classes):
        super().__init__(in_channels, strides, num_classes, hidden=False)

class Invert:
    def __call__(self, image, boxes, random):
        return 255 - image, boxes

class Grey:
    def capture(self, shot):
        size = shot.camera.height, shot.camera.width
        return Capture(np.full((*size, 3), 77, np.uint8), np.zeros(size, np.int32), shot.camera)
    def close(self):
        pass

class Empty(nn.Module):
    pass

class Boasting(nn.Module):
    channels = [7, 7]
    def forward(self, maps):
        return maps

class Summed(nn.Module):
    def forward(self, outputs, targets, image_size):
        return outputs.sum()

class Demanding(nn.Module):
    def __init__(self, depth):
        super().__init__()
"""


@pytest.fixture
def beside_parts(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "parts.py", PARTS).parent)


def own(name):
    return {"class_path": f"parts.{name}"}


def test_a_backbone_a_head_an_augmentation_and_a_backend(spots, tmp_path, beside_parts):
    train(
        spots,
        "run",
        {"model.backbone": own("Pools"), "model.head": own("BareHead"), "data.augment.transforms": [own("Invert")]},
    )
    state = torch.load("run/last.ckpt")["state_dict"]
    assert (state["average.backbone.layers.1.weight"].shape, any(".hidden." in key for key in state)) == (
        (16, 3, 16, 16),
        False,
    )
    with pytest.raises(UserError, match=r"--allow parts\.BareHead"):
        uavlit.load("run/last.ckpt", allow=["parts.Pools"])
    with pytest.raises(UserError, match=r"--allow parts\.Invert"):
        uavlit.DetectionDataModule.load_from_checkpoint("run/last.ckpt")
    uavlit.sim(overrides={"backend": own("Grey"), "frames": 1, "width": 64, "height": 64}, out="grey", workers=1)
    assert uavlit.inspect("grey")["splits"]["train"]["empty_images"] == 1


@pytest.mark.parametrize(
    ("key", "name", "cause"),
    [
        ("model.neck", "Empty", "cannot serve as Neck: it lacks channels, forward"),
        ("model.head", "Empty", "cannot serve as Head: it lacks forward, decode"),
        ("model.neck", "Boasting", r"should give a list of maps with the shapes \[\(1, 7, 4, 6\)"),
        ("model.neck", "Demanding", "'depth'.*it can ask for: in_channels"),
        ("model.loss", "Summed", "must return a dict of named terms"),
        ("optimizer", "Empty", "cannot serve as Optimizer: it lacks param_groups, step"),
        ("data.augment.transforms", "Grey", "cannot serve as Augmentation: it lacks __call__"),
        ("trainer.callbacks", "Grey", "is not a Callback"),
    ],
)
def test_a_part_that_does_not_fit_is_refused_before_training(spots, tmp_path, beside_parts, key, name, cause):
    with pytest.raises(UserError, match=cause):
        train(spots, "run", {key: own(name)})
    assert not (tmp_path / "run").exists()


def test_a_checkpoint_imports_nothing_on_its_own(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "planted.py", "open('ran', 'w')").parent)
    for section, key in [("model", "neck"), ("model", "loss")]:
        content = torch.load(trained / "last.ckpt")
        for settings in (content, content["config"], content["hyper_parameters"]):
            settings[section][key] = {"class_path": "planted.Part", "folder": str(tmp_path)}
        content["hyper_parameters"]["allow"] = ["planted.Part"]
        torch.save(content, "planted.ckpt")
        with pytest.raises(UserError, match="--allow"):
            uavlit.DetectionModule.load_from_checkpoint("planted.ckpt")
        command("predict", "--ckpt", "planted.ckpt", "--source", ".", "--out", "found.json")
    assert not (tmp_path / "ran").exists()
