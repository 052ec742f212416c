"""Whole runs, through real Lightning."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from support import TINY, make_yolo, rows_of, sabotage, save, train, weights, write

import uavlit
from uavlit import UserError
from uavlit.io.files import digest


def assert_same_weights(first, second):
    torch.testing.assert_close(weights(first), weights(second), atol=0, rtol=0)


def test_a_run_learns_and_leaves_its_files(trained):
    metrics, history = json.loads((trained / "metrics.json").read_text()), rows_of(trained / "history.csv")
    assert metrics["ap50"] > 0.8
    assert (metrics["steps"], metrics["objects"]) == (200, 24)
    assert "chosen on the validation set" in metrics["best"]["note"]
    assert {"config.yaml", "last.ckpt", "best.ckpt", "report.html"} <= {path.name for path in trained.iterdir()}
    assert float(history[-1]["train/loss"]) < float(history[0]["train/loss"]) / 2
    assert abs(float(history[-1]["fusion/stride_8"]) - 1) > 0.01


def test_the_papers_recipe_learns_and_moves_its_fusion(spots, tmp_path):
    keys = {
        "data.real.path": spots,
        "data.image_size": 96,
        "data.batch_size": 8,
        "optimizer.accumulate_to": None,
        "trainer.max_steps": 300,
    }
    metrics = uavlit.fit(
        ["conf/paper/af_yolo.yaml", TINY], keys | {"eval.max_size": None, "optimizer.lr": 0.02}, tmp_path
    )
    assert metrics["ap50"] > 0.5
    assert abs(metrics["model"]["fusion"]["8"] - 1) > 0.01


def test_validate_repeats_the_runs_score(trained, spots):
    metrics = json.loads((trained / "metrics.json").read_text())
    assert uavlit.validate(trained / "last.ckpt", spots, device="cpu")["slices"] == metrics["slices"]


def test_validate_scores_only_the_held_out_part_of_a_set_that_had_to_be_split(tmp_path):
    data = make_yolo(tmp_path / "data", 10, 0)
    metrics = train(data, tmp_path / "run")
    assert metrics["images"] == uavlit.validate(tmp_path / "run/last.ckpt", data)["images"] == 2


def test_the_saved_config_repeats_the_run_from_anywhere_and_the_data_is_untouched(tmp_path, monkeypatch):
    data = make_yolo(tmp_path / "data")
    odd = save(data / "images/train/odd.jpg")
    odd.write_bytes(odd.read_bytes() + b"\0")
    before = {path: digest(path) for path in data.rglob("*") if path.is_file()}
    monkeypatch.chdir(tmp_path)
    first = Path(train("data", None)["out"])
    monkeypatch.chdir(first)
    second = Path(uavlit.fit("config.yaml")["out"])
    assert_same_weights(first, second)
    assert before == {path: digest(path) for path in data.rglob("*") if path.is_file()}


def test_a_second_run_gets_its_own_folder_and_never_overwrites(spots, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = (Path(train(spots, None, {"seed": seed})["out"]) for seed in (1, 2))
    assert ("seed: 1" in (first / "config.yaml").read_text(), "seed: 2" in (second / "config.yaml").read_text()) == (
        True,
        True,
    )
    saved = digest(first / "last.ckpt")
    with pytest.raises(UserError, match="already holds a run"):
        train(spots, first)
    with pytest.raises(UserError, match="started with seed = 1, not 0"):
        train(spots, first, resume=True)
    assert digest(first / "last.ckpt") == saved
    with pytest.raises(UserError, match="would replace"):
        train(spots, write(tmp_path / "mine/config.yaml", "mine").parent)


@pytest.mark.parametrize(
    ("keys", "stop"),
    [
        ({}, 18),
        ({"data.sampling": "resize", "model.head": "anchor", "optimizer": {"name": "sgd", "accumulate_to": 16}}, 11),
    ],
    ids=["at an epoch's end", "within an epoch and an accumulation"],
)
def test_four_epochs_equal_two_and_a_resumed_two_whatever_the_workers(spots, tmp_path, keys, stop):
    keys = keys | {"trainer.max_epochs": 4, "trainer.limit_val_batches": 1, "trainer.log_every_n_steps": 4}
    whole = train(spots, tmp_path / "whole", keys)
    with pytest.raises(RuntimeError, match="power"):
        train(spots, tmp_path / "halves", keys | sabotage(stop) | {"trainer.checkpoint_seconds": 0, "data.workers": 2})
    assert torch.load(tmp_path / "halves/last.ckpt")["global_step"] == stop
    resumed = uavlit.fit(overrides={"trainer.callbacks": [], "data.workers": 0}, out=tmp_path / "halves", resume=True)
    assert_same_weights(tmp_path / "whole", tmp_path / "halves")
    assert (resumed["steps"], resumed["best"]) == (whole["steps"], whole["best"])
    curves = [
        [(row["step"], row["train/loss"], row["val/ap50"]) for row in rows_of(tmp_path / name / "history.csv")]
        for name in ("whole", "halves")
    ]
    assert curves[0] == curves[1]


def test_a_time_budget_is_continued_and_the_schedule_fits_it(spots, tmp_path):
    keys = {"trainer.max_time": "00:00:00:03", "trainer.log_every_n_steps": 1, "trainer.limit_val_batches": None}
    with pytest.raises(RuntimeError, match="power"):
        train(spots, tmp_path, keys | sabotage(2) | {"trainer.checkpoint_seconds": 0})
    train(spots, tmp_path, keys, resume=True)
    history = rows_of(tmp_path / "history.csv")
    seconds = [float(row["seconds"]) for row in history]
    assert seconds == sorted(seconds)
    assert seconds[-2] < 3 <= seconds[-1]
    assert float(history[-1]["train/lr"]) <= 0.004 * (1 - 0.99 * seconds[-2] / 3) + 1e-9


def test_resuming_a_finished_run_changes_nothing_unless_the_budget_grows(spots, tmp_path):
    train(spots, tmp_path)
    before = weights(tmp_path)
    assert uavlit.fit(out=tmp_path, resume=True)["steps"] == 4
    torch.testing.assert_close(weights(tmp_path), before, atol=0, rtol=0)
    assert uavlit.fit(overrides={"trainer.max_steps": 6}, out=tmp_path, resume=True)["steps"] == 6


@pytest.mark.parametrize(("name", "lr"), [("muon", 1e-4), ("sgd", 1e-2)])
def test_the_rate_that_is_set_is_the_one_that_runs(spots, tmp_path, name, lr):
    train(spots, tmp_path, {"optimizer": {"name": name, "lr": lr, "final_lr_factor": 1}})
    assert float(rows_of(tmp_path / "history.csv")[-1]["train/lr"]) == lr


def test_two_processes_train_and_score_as_one_does(trained, tmp_path):
    data = make_yolo(
        tmp_path / "data", 8, 3, seed=1, size_wh=(800, 512)
    )  # a batch to a frame, so the shares are unequal
    keys = {
        "trainer.devices": 2,
        "model.init_from": trained / "last.ckpt",
        "trainer.limit_val_batches": None,
        "trainer.max_steps": 6,
    }
    metrics = train(data, tmp_path / "run", keys)
    assert metrics["ap"] > 0.1
    assert metrics["slices"] == uavlit.validate(tmp_path / "run/last.ckpt", data, device="cpu")["slices"]
    key = "average.backbone.layers.3.conv.weight"
    assert not torch.equal(weights(tmp_path / "run")[key], weights(trained)[key])


def test_a_checkpoint_is_tensors_and_plain_data(trained):
    script = """import sys, torch
print(torch.load(sys.argv[1], weights_only=True)["format_version"], "uavlit" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", script, trained / "last.ckpt"], text=True) == "2 False\n"


def test_the_rule_for_sixteen_bit_pixels_travels_with_the_checkpoint(trained, spots, tmp_path):
    import cv2

    for image in spots.glob("images/*/*"):
        counts = 7000 + 4 * cv2.imread(str(image), cv2.IMREAD_GRAYSCALE).astype(np.uint16)
        counts[:4, :4] = 60_000  # would flatten a frame that is stretched over its own range
        save(tmp_path / "data" / image.relative_to(spots), counts)
        write(
            tmp_path / "data/labels" / image.parent.name / f"{image.stem}.txt",
            (spots / "labels" / image.parent.name / f"{image.stem}.txt").read_text(),
        )
    keys = {
        "data.thermal_range": [7000, 8020],
        "model.init_from": trained / "last.ckpt",
        "trainer.max_steps": 0,
        "data.real.class_map.0": "spot",
    }
    assert train(tmp_path / "data", tmp_path / "run", keys)["ap50"] > 0.6
    assert len(uavlit.predict(tmp_path / "run/last.ckpt", tmp_path / "data/images/val")) >= 18


def test_pre_training_and_test_sets(spots, tmp_path):
    synthetic, field = make_yolo(tmp_path / "synthetic", 6, 0, seed=1), make_yolo(tmp_path / "field", 0, 3, seed=2)
    keys = {
        "data.synthetic.path": synthetic,
        "data.synthetic_ratio": 0,
        "pretrain": {"trainer.max_steps": 3},
        "data.test.field.path": field,
    }
    metrics = train(spots, tmp_path / "run", keys | {"model.transfer": "frozen_backbone"})
    stage = json.loads((tmp_path / "run/stages/pretrain/metrics.json").read_text())
    assert (stage["steps"], stage["training"]["synthetic_share"], metrics["training"]["synthetic_share"]) == (3, 1, 0)
    assert metrics["test"]["field"]["images"] == 3
    key = "average.backbone.layers.3.conv.weight"
    assert torch.equal(weights(tmp_path / "run")[key], weights(tmp_path / "run/stages/pretrain")[key])


def test_a_recipe_can_render_data_to_match_the_users_own(tmp_path):
    data = make_yolo(tmp_path / "data", 4, 2, size_wh=(160, 128))
    keys = {"data.real.path": data, "render.synthetic": {"frames": 4, "workers": 1}, "pretrain.trainer.max_steps": 2}
    uavlit.fit(["conf/few_frames.yaml", TINY], keys, tmp_path / "run")
    stage = json.loads((tmp_path / "run/stages/pretrain/metrics.json").read_text())
    assert (stage["training"]["synthetic_frames"], stage["images"]) == (4, 2)
