"""Weights know what they have seen and runs know their split, whatever becomes of the files."""

import json
import shutil

import cv2
import pytest
from support import TINY, command, make_yolo, picture, save, train

import uavlit
from uavlit import UserError
from uavlit.io.images import read_image
from uavlit.io.text import read_json
from uavlit.tuning.summary import Summary

CLASS_MAP = {"data.real.class_map": {"walker": "person", "runner": "person"}}


def unsplit(root, count=20, seed=0):
    return make_yolo(root, count, 0, seed, names=("walker", "runner"))


def add_frames(data, tmp_path, count=20):
    for file in unsplit(tmp_path / "more", count, seed=1).glob("*/train/*"):
        shutil.copy(file, data / file.parts[-3] / "train" / f"new_{file.name}")


def names_scored(folder):
    return set(read_json(folder / "split.json")["validation_names"])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Its data has no val split, and is gone by the time of the tests."""
    root = tmp_path_factory.mktemp("held_out")
    metrics = train(unsplit(root / "data"), root / "run", CLASS_MAP | {"trainer.max_steps": 150})
    assert (metrics["images"], metrics["ap50"] > 0.1) == (4, True)
    shutil.rmtree(root / "data")
    return root / "run"


def same_score(metrics, run):
    return all(
        metrics[key] == read_json(run / "metrics.json")[key] for key in ("images", "objects", "ap50", "frames_id")
    )


@pytest.mark.parametrize("change", ["moved", "by its data.yaml", "renamed", "grown"])
def test_validate_and_score_use_the_runs_own_frames(run, tmp_path, change):
    data = unsplit(tmp_path / "data")
    if change == "renamed":
        for file in list(data.glob("*/train/*")):
            file.rename(file.with_stem(f"photo{99 - int(file.stem[5:])}"))
    if change == "grown":
        add_frames(data, tmp_path)
    path = data / "data.yaml" if change == "by its data.yaml" else data
    assert same_score(uavlit.validate(run / "last.ckpt", path, device="cpu"), run)
    assert same_score(
        uavlit.score(path, run / "predictions.json", overrides={"class_map": CLASS_MAP["data.real.class_map"]}), run
    )


def test_an_onnx_file_knows_its_frames_too(run, tmp_path):
    model = uavlit.export(run / "last.ckpt", tmp_path / "model.onnx", size=(64, 96))
    assert (
        uavlit.validate(model, unsplit(tmp_path / "data"))["frames_id"] == read_json(run / "metrics.json")["frames_id"]
    )


def test_seen_frames_are_left_out_of_another_sets_score_even_when_saved_anew(run, tmp_path, caplog):
    other = make_yolo(tmp_path / "other", 1, 5, seed=2, names=("person", "person"))
    seen = next(
        file
        for file in sorted(unsplit(tmp_path / "data").glob("images/train/*"))
        if f"images/train/{file.name}" not in names_scored(run)
    )
    cv2.imwrite(str(other / "images/val/copy.jpg"), cv2.resize(cv2.imread(str(seen)), None, fx=2, fy=2))
    shutil.copy(tmp_path / f"data/labels/train/{seen.stem}.txt", other / "labels/val/copy.txt")
    assert uavlit.validate(run / "last.ckpt", other)["images"] == 5
    assert "1 of these 6 frames were trained on, and are left out" in caplog.text


def test_training_frames_are_scored_when_asked_for_and_said_to_be(run, tmp_path):
    code, printed, _ = command("validate", "--ckpt", run / "last.ckpt", "--data", unsplit(tmp_path), "--split", "train")
    assert (code, "16 of these frames were trained on" in printed) == (0, True)


def test_a_resumed_run_keeps_its_split_when_the_data_has_moved_and_grown(run, tmp_path):
    data, folder = unsplit(tmp_path / "data"), shutil.copytree(run, tmp_path / "run")
    add_frames(data, tmp_path)
    metrics = uavlit.fit(overrides={"data.real.path": data, "trainer.max_steps": 152}, out=folder, resume=True)
    assert (metrics["steps"], metrics["training"]["real_frames"]) == (152, 16)
    assert metrics["frames_id"] == read_json(run / "metrics.json")["frames_id"]
    with pytest.raises(UserError, match="frames that the run started with are not in the data"):
        uavlit.fit(overrides={"data.real.path": tmp_path / "more"}, out=folder, resume=True)


def test_a_run_that_was_moved_during_its_pre_training_resumes(spots, tmp_path):
    rendering = {"extends": "conf/sim/people.yaml", "frames": 2, "width": 128, "height": 96, "workers": 1}
    train(
        spots,
        tmp_path / "run",
        {"render.synthetic": rendering | {"class_name": "spot"}, "pretrain.trainer.max_steps": 2},
    )
    for name in ("metrics.json", "last.ckpt", "best.ckpt", "stages/pretrain/metrics.json"):
        (tmp_path / "run" / name).unlink()
    metrics = uavlit.fit(out=shutil.move(tmp_path / "run", tmp_path / "moved"), resume=True)
    assert (metrics["steps"], metrics["pretraining"]["steps"]) == (4, 2)
    assert "steps of pre-training" in (tmp_path / "moved/report.html").read_text()


def test_what_the_starting_weights_saw_is_never_held_out_and_stays_seen(run, tmp_path):
    data = unsplit(tmp_path / "data")
    add_frames(data, tmp_path)
    train(data, tmp_path / "second", CLASS_MAP | {"model.init_from": run / "last.ckpt"})
    new = {name for name in names_scored(tmp_path / "second") if "new_" in name}
    assert (len(new), names_scored(tmp_path / "second") - new) == (4, names_scored(run))

    other = make_yolo(tmp_path / "other", seed=3, names=("person",))
    train(other, tmp_path / "third", {"model.init_from": tmp_path / "second/last.ckpt"})
    with pytest.raises(UserError, match=r"starting weights were trained on 32 of the 40 frames of data\.val"):
        train(
            other,
            tmp_path / "fourth",
            {
                "model.init_from": tmp_path / "third/last.ckpt",
                "data.val": {"path": data, "class_map": CLASS_MAP["data.real.class_map"]},
            },
        )


def test_a_run_without_validation_has_no_score_and_a_threshold(spots, tmp_path):
    recipe = tmp_path / "tiny.yaml"
    recipe.write_text(json.dumps(TINY))
    words = ["--data.real.path", spots, "--data.val", "none", "--trainer.limit_val_batches", "null"]
    code, printed, _ = command("fit", "--config", recipe, *words, "--out", tmp_path / "run")
    metrics = read_json(tmp_path / "run/metrics.json")
    assert (code, metrics["ap50"], metrics["training"]["real_frames"]) == (0, None, 36)
    assert "No frame was kept for validation" in printed
    assert uavlit.load(tmp_path / "run/best.ckpt").threshold < 0.5  # four steps give no confident score
    assert uavlit.validate(tmp_path / "run/last.ckpt", spots)["seen_frames"] == 12


def test_without_validation_the_threshold_comes_from_frames_that_have_objects(trained, tmp_path):
    data = make_yolo(tmp_path / "data", 1, 0, seed=7)
    for number in range(200):
        save(data / f"images/train/empty{number}.png", picture(1000 + number))
    keys = {"model.init_from": trained / "last.ckpt", "data.val": "none", "trainer.max_steps": 1, "optimizer.lr": 1e-9}
    train(data, tmp_path / "run", keys)
    surest = uavlit.load(tmp_path / "run/last.ckpt")(read_image(data / "images/train/train000.png")).scores[0]
    assert uavlit.load(tmp_path / "run/last.ckpt").threshold <= 0.701 * surest
    assert uavlit.load(tmp_path / "run/last.ckpt").threshold != 0.25  # which stands for no evidence


def test_every_scored_set_has_a_row_at_the_threshold_that_predict_uses(trained, spots, tmp_path):
    other = make_yolo(tmp_path / "other", 1, 6, seed=5)
    keys = {"model.init_from": trained / "last.ckpt", "data.test.other.path": other, "optimizer.lr": 1e-5}
    metrics, checkpoint = train(spots, tmp_path / "run", keys), tmp_path / "run/last.ckpt"
    stored = metrics.test["other"].operating_points.stored
    assert stored.threshold == metrics.operating_points.stored.threshold == uavlit.load(checkpoint).threshold
    assert len(uavlit.predict(checkpoint, other / "images/val", device="cpu")) == round(
        12 * stored.recall / stored.precision
    )
    assert uavlit.validate(checkpoint, other, device="cpu").operating_points.stored == stored
    printed = command("validate", "--ckpt", checkpoint, "--data", other, "--resamples", 20)[1]
    assert ("95% interval" in printed, f"At the stored threshold, {stored.threshold:.2f}" in printed) == (True, True)


def test_runs_and_trials_that_were_scored_on_different_frames_are_not_compared(run, trained, tmp_path):
    page = uavlit.report(run, trained, out=tmp_path / "both.html").read_text()
    assert ("so they are not compared" in page, "AP50 changes by" in page) == (True, False)

    def row(trial, seed, ap50, frames_id, baseline=None):
        fields = {"status": "done", "ap50": ap50, "images": 4, "frames_id": frames_id, "baseline": baseline}
        return {"trial": f"{trial}{seed}", "data": trial, "seed": seed} | fields

    rows = [row("a", seed, 0.9 + seed / 100, "one") for seed in (0, 1)]
    rows += [row("b", seed, 0.3 + seed / 2, "other", f"a{seed}") for seed in (0, 1)]
    summary = Summary(rows, ["data"], "ap50")
    assert [setting.gains["ap50"].count for setting in summary.settings] == [0, 0]
    assert summary.settings[1].scores["ap50"].interval == (0, 1)
    assert "different frames" in summary.lines()[-1]
