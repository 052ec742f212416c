"""What uavlit 0.1 stored still opens, resumes and predicts the same.

version_1.tar.xz was written by that release, from a set of twenty drawn frames without a val split. Never write it
again with a later one. It has a finished run with its ONNX file and their detections, a run that SIGTERM ended at
step 21 or so of 100, a sweep with one trial done and one pending, and two of four frames rendered over the set.
"""

import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
import torch
import yaml
from support import rows_of, train

import uavlit
from uavlit.io.text import read_json


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).with_name("version_1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def held_out(stored):
    return {row["file_name"] for row in read_json(stored / "finished/predictions.json")}


@pytest.mark.parametrize(("weights", "name"), [("finished/last.ckpt", "checkpoint"), ("detector.onnx", "onnx")])
def test_weights_predict_the_same_boxes(stored, weights, name):
    found = uavlit.predict(stored / weights, stored / "data/images", conf=0.2, device="cpu")
    before = read_json(stored / f"found_by_{name}.json")
    assert [row["file_name"] for row in found] == [row["file_name"] for row in before]
    assert [row["bbox"] for row in found] == [pytest.approx(row["bbox"], abs=0.05) for row in before]


def test_a_finished_run_repeats_its_score_on_the_frames_that_it_held_out(stored):
    metrics = uavlit.validate(stored / "finished/last.ckpt", stored / "data", out=stored / "again", device="cpu")
    assert set(read_json(stored / "again/split.json")["validation_names"]) == held_out(stored)
    assert metrics["ap"] == pytest.approx(read_json(stored / "finished/metrics.json")["ap"], abs=0.01)
    assert "AP50 is 100.0" in uavlit.report(stored / "finished").read_text()
    assert "AP50 changes by +0.0" in uavlit.report(stored / "finished", stored / "again", out=stored).read_text()
    module = uavlit.DetectionModule.load_from_checkpoint(stored / "finished/last.ckpt")
    assert module.eval()(torch.zeros(1, 64, 64, 3, dtype=torch.uint8)).shape[-1] == 5


def test_weights_that_cannot_tell_their_frames_say_so(stored, caplog):
    assert uavlit.validate(stored / "detector.onnx", stored / "data")["seen_frames"] is None
    assert "cannot tell whether a scored frame was trained on" in caplog.text


def test_an_interrupted_run_resumes_with_its_own_split_and_curves(stored):
    folder = stored / "interrupted"
    before = rows_of(folder / "history.csv")
    metrics = uavlit.fit(overrides={"data.real.path": stored / "data"}, out=folder, resume=True)
    history = rows_of(folder / "history.csv")
    assert (metrics["steps"], [row["step"] for row in history]) == (100, ["20", "40", "60", "80", "100"])
    assert history[0]["train/loss"] == before[0]["train/loss"]
    assert float(history[1]["train/lr"]) == pytest.approx(0.02 * (1 - 0.99 * 0.395))
    assert set(read_json(folder / "split.json")["validation_names"]) == held_out(stored)


def test_a_default_that_has_changed_does_not_stop_the_same_command_from_resuming(stored):
    recipe = yaml.safe_load((stored / "interrupted/config.yaml").read_text())
    assert recipe["data"]["augment"].pop("on_object") == 0.7
    assert (recipe["model"].pop("init_from"), recipe["optimizer"].pop("lr")) == (None, 0.02)
    keys = {"data.real.path": stored / "data", "trainer.max_steps": 30}
    assert uavlit.fit(recipe, keys, stored / "interrupted", resume=True)["steps"] == 30
    assert yaml.safe_load((stored / "interrupted/config.yaml").read_text())["optimizer"]["lr"] == 0.02


def test_a_sweep_resumes_and_compares_its_new_trial_with_the_old(stored):
    words = ["sweep", "--resume", "--out", stored / "sweep", "--data.real.path", stored / "data"]
    ran = subprocess.run([sys.executable, "-m", "uavlit", *words], capture_output=True, text=True, timeout=200)
    assert [row["status"] for row in rows_of(stored / "sweep/results.csv")] == ["done", "done"], ran.stderr
    assert (ran.returncode, "different frames" in ran.stderr) == (0, False), ran.stderr
    assert set(read_json(stored / "sweep/trial-001/split.json")["validation_names"]) == held_out(stored)


def test_a_rendered_set_is_read_and_continued(stored):
    first = (stored / "rendered/images/train/0000000.jpg").read_bytes()
    recipe = yaml.safe_load((stored / "rendered/sim.yaml").read_text())
    assert recipe.pop("people")["riders"] == 0.15  # a default that has changed
    for limit in (3, 4):
        uavlit.sim(recipe, out=stored / "rendered", backgrounds=stored / "data", limit=limit, workers=1, resume=True)
    uavlit.sim(out=stored / "rendered", backgrounds=stored / "data", limit=4, workers=1, resume=True)
    found = uavlit.inspect(stored / "rendered")
    assert (found["splits"]["train"]["images"], found["problems"]) == (4, [])
    assert (stored / "rendered/images/train/0000000.jpg").read_bytes() == first
    backgrounds = {image["background"] for image in read_json(stored / "rendered/annotations/train.json")["images"]}
    assert not backgrounds & {Path(name).name for name in held_out(stored)}


def test_a_plain_network_keeps_the_activation_that_it_was_trained_with(stored):
    keys = {"model": {"backbone": "plain", "activation": "silu"}, "trainer.max_steps": 2}
    train(stored / "data", stored / "plain", keys)
    before = uavlit.predict(stored / "plain/last.ckpt", stored / "data/images", conf=0.001, device="cpu")
    checkpoint, recipe = (
        torch.load(stored / "plain/last.ckpt"),
        yaml.safe_load((stored / "plain/config.yaml").read_text()),
    )
    for holder in (checkpoint, checkpoint["config"], checkpoint["hyper_parameters"], recipe):
        holder["model"].pop("activation", None)  # as that release wrote them
    torch.save(checkpoint, stored / "plain/last.ckpt")
    (stored / "plain/config.yaml").write_text(yaml.safe_dump(recipe))

    assert uavlit.predict(stored / "plain/last.ckpt", stored / "data/images", conf=0.001, device="cpu") == before
    uavlit.fit(overrides={"trainer.max_steps": 3}, out=stored / "plain", resume=True)
    train(stored / "data", stored / "tuned", {"model": {"backbone": "plain", "init_from": stored / "plain/last.ckpt"}})
    assert [torch.load(stored / name / "last.ckpt")["model"]["activation"] for name in ("plain", "tuned")] == [
        "silu"
    ] * 2
