"""The shipped weights as a detector and as a start, and what follows from the starting weights and the data."""

import pytest
import torch
from support import command, make_yolo, rows_of, train

import uavlit
from uavlit import UserError
from uavlit.config import shipped
from uavlit.config.model import ModelConfig
from uavlit.config.recipes import load
from uavlit.config.schema import DataConfig, FitConfig, OptimizerConfig, TrainerConfig
from uavlit.data.mixture import read_mixture
from uavlit.io.images import read_image
from uavlit.io.text import read_json
from uavlit.models.adoption import with_network_of_weights
from uavlit.models.checkpoint import read_checkpoint, read_weights
from uavlit.models.transfer import initial_network
from uavlit.training.fine_tuning import settled, settled_budget
from uavlit.tuning.plan import Plan
from uavlit.tuning.sweep_file import read_sweep

PLAIN = {"backbone": "plain", "size": "n"}
AS_PEOPLE = {"class_map": {"spot": "person"}}
SMALL = {"data": {"image_size": 64, "batch_size": 4, "workers": 0}, "eval": {"gallery": 0, "resamples": 0}}


def rendered(folder, scenario, **keys):
    return uavlit.sim(
        {"scenario": scenario, "seed": 7, "frames": 3, "weather": {"cloudy": 1}} | keys, out=folder, workers=1
    )


@pytest.mark.parametrize(
    ("scenario", "keys", "classes"),
    [
        ("people", {"people": {"size_px": [12, 20]}}, ["person", "car"]),
        ("people", {"people": {"size_px": [12, 20]}, "sensor": {"thermal": True}}, ["person"]),
        ("drones", {"drones": {"size_px": [14, 40]}, "scenes": {"desert": 1}}, ["drone", "bird"]),
    ],
)
def test_the_shipped_detector_knows_frames_that_it_has_not_seen(scenario, keys, classes, tmp_path):
    metrics = uavlit.validate(data=rendered(tmp_path, scenario, classes=classes, **keys), overrides={"resamples": 0})
    assert metrics["seen_frames"] == 0
    assert metrics["ap50"] > 0.6


def test_it_finds_a_person_who_fills_half_of_the_frame(tmp_path):
    orbit = {"altitudes_m": [4], "radii_m": [8], "poses": ["stand"]}
    uavlit.sim("conf/sim/archangel.yaml", {"archangel": orbit}, tmp_path, limit=1, workers=1)
    x, y, width, height = read_json(tmp_path / "annotations/train.json")["annotations"][0]["bbox"]
    found = uavlit.load()(read_image(tmp_path / "images/train/0000000.jpg"))
    assert height > 220
    assert found.boxes[found.names.index("person")] == pytest.approx([x, y, x + width, y + height], abs=0.1 * height)


def test_predict_needs_no_checkpoint_and_no_results_file(tmp_path):
    photo = rendered(tmp_path / "set", "people", frames=1, people={"size_px": [14, 20]}) / "images/train/0000000.jpg"
    code, printed, _ = command("predict", "--source", photo, "--draw", tmp_path / "drawn")
    assert (code, "person" in printed, len(list((tmp_path / "drawn").glob("*.jpg")))) == (0, True, 1)
    code, _, error = command("predict", "--source", photo)
    assert (code, "--draw DIR" in error) == (2, True)


def test_the_shipped_file_is_small_and_comes_of_the_shipped_recipe():
    recipe, weights = load(FitConfig, "conf/shipped.yaml"), read_weights(shipped.WEIGHTS)
    assert shipped.WEIGHTS.stat().st_size < 5e6
    assert weights.model.network == recipe.model.network == shipped.NETWORK
    assert weights.model.init_from is None
    assert weights.settings["optimizer"] == recipe.optimizer.model_dump(mode="json")
    assert read_checkpoint(shipped.WEIGHTS)["global_step"] == recipe.trainer.max_steps


@pytest.mark.parametrize("recipe", ["cpu", "default", "few_frames", "demo"])
def test_our_recipes_start_from_them(recipe):
    assert load(FitConfig, f"conf/{recipe}.yaml").model.starting_weights == shipped.WEIGHTS


@pytest.mark.parametrize("recipe", ["yolov5", "af_yolo", "archangel"])
def test_the_papers_recipes_do_not(recipe):
    assert load(FitConfig, f"conf/paper/{recipe}.yaml").model.starting_weights is None


def test_classes_keep_their_scores_under_other_names_and_new_ones_are_named(caplog):
    caplog.set_level("INFO")
    network = initial_network(ModelConfig(**PLAIN), ["UAV", "boat", "Pedestrians"]).eval()
    images, start = torch.randint(255, (1, 64, 64, 3), dtype=torch.uint8), read_weights(shipped.WEIGHTS)
    columns = [4 + start.card.classes.index(name) for name in ("drone", "person")]
    torch.testing.assert_close(network(images)[..., [4, 6]], start.network()(images)[..., columns])
    assert "These start at random: the score of boat." in caplog.text


def test_a_file_brings_its_network_and_the_run_resumes_without_the_file(spots, tmp_path):
    theirs = {"model.head": "anchor", "model.strides": [8, 16], "trainer.max_steps": 1}
    train(spots, tmp_path / "theirs", theirs)
    keys = {"data.real.path": spots, "model.init_from": tmp_path / "theirs/last.ckpt", "trainer.max_steps": 2}
    uavlit.fit(["conf/cpu.yaml", SMALL], keys, tmp_path / "run")
    before, after = (read_weights(tmp_path / name / "last.ckpt") for name in ("theirs", "run"))
    assert after.model.network == before.model.network
    assert torch.equal(after.state["head.anchors"], before.state["head.anchors"])
    assert after.settings["optimizer"]["lr"] < 0.001
    assert (after.settings["data"]["image_size"], after.settings["data"]["batch_size"]) == (320, 1)

    (tmp_path / "theirs/last.ckpt").unlink()
    more = keys | {"trainer.max_steps": 3}
    assert uavlit.fit(["conf/cpu.yaml", SMALL], more, tmp_path / "run", resume=True)["steps"] == 3
    assert read_weights(tmp_path / "run/last.ckpt").settings["optimizer"] == after.settings["optimizer"]


def test_keys_that_are_set_hold_or_are_refused(trained, caplog):
    caplog.set_level("INFO")
    file = trained / "last.ckpt"
    assert with_network_of_weights(ModelConfig(size="n", init_from=file)).strides == (8, 16)
    finer = with_network_of_weights(ModelConfig(size="n", strides=(4, 8, 16), init_from=file))
    initial_network(finer, ["spot"])
    assert finer.strides == (4, 8, 16)
    assert "These start at random: neck.top_down.4, " in caplog.text
    with pytest.raises(UserError, match=r"has model\.size n, not m"):
        with_network_of_weights(ModelConfig(size="m", init_from=file), ["model.size"])


def test_fewer_frames_get_a_lower_rate_fewer_steps_and_more_replay(tmp_path):
    real, synthetic, plans = make_yolo(tmp_path / "real", 120, 2), make_yolo(tmp_path / "synthetic", 2, 0), []
    for fraction in (0.1, 1):
        sources = {
            "real": {"path": real, "fraction": fraction} | AS_PEOPLE,
            "synthetic": {"path": synthetic} | AS_PEOPLE,
        }
        data = DataConfig(**sources, synthetic_ratio="auto")
        mixture = read_mixture(data)
        model, optimizer = settled(ModelConfig(**PLAIN), OptimizerConfig(), mixture)
        steps = settled_budget(TrainerConfig(max_time="00:01:00:00"), True, data, mixture).max_steps
        plans.append((optimizer.lr, steps, -mixture.synthetic_ratio, not model.keep_statistics))
    assert all(few < many for few, many in zip(*plans, strict=True))
    assert settled(ModelConfig(**PLAIN, init_from=None), OptimizerConfig(), mixture)[1].lr == 0.008
    assert settled_budget(TrainerConfig(), False, data, mixture).max_epochs == 100
    assert settled_budget(TrainerConfig(max_epochs=500), True, data, mixture).max_steps is None


def test_a_class_that_the_weights_do_not_know_is_not_learned_gently(spots):
    def plan(name):
        mixture = read_mixture(DataConfig(real={"path": spots, "class_map": {"spot": name}}))
        model, optimizer = settled(ModelConfig(**PLAIN), OptimizerConfig(), mixture)
        return optimizer.lr, model.keep_statistics

    assert (plan("walker"), plan("boat")) == ((0.0005, True), (0.008, False))


def test_a_few_frames_leave_the_statistics_alone_through_validation_and_resuming(spots, tmp_path):
    keys = {"trainer": {"max_steps": 3, "val_check_interval": 1, "limit_val_batches": 1}}
    keys["data.real"] = {"path": spots} | AS_PEOPLE
    uavlit.fit(["conf/cpu.yaml", SMALL], keys, tmp_path)
    uavlit.fit(overrides={"trainer.max_steps": 5}, out=tmp_path, resume=True)
    before, after = read_weights(shipped.WEIGHTS).state, read_weights(tmp_path / "last.ckpt").state
    assert torch.equal(after["backbone.stem.norm.running_var"], before["backbone.stem.norm.running_var"])
    assert not torch.equal(after["backbone.stem.norm.weight"], before["backbone.stem.norm.weight"])


def test_a_rate_that_is_set_is_what_runs(spots, tmp_path):
    keys = {"data.real.path": spots, "optimizer": {"lr": 0.05, "warmup_fraction": 0, "final_lr_factor": 1}}
    uavlit.fit(["conf/cpu.yaml", SMALL], keys | {"trainer": {"max_steps": 2, "log_every_n_steps": 1}}, tmp_path)
    assert float(rows_of(tmp_path / "history.csv")[0]["train/lr"]) == pytest.approx(0.05)


def test_a_sweep_over_networks_gives_none_of_them_a_head_start():
    def starts(grid):
        return {
            trial.config.model.starting_weights
            for trial in Plan(read_sweep({"base": "conf/cpu.yaml", "grid": grid}, {})).trials
        }

    assert starts({"model.neck": ["top_down", "pan"]}) == {None}
    assert starts({"data.real.fraction": [0.5, 1]}) == {shipped.WEIGHTS}
    assert starts({"model.init_from": ["auto", None]}) == {shipped.WEIGHTS, None}
