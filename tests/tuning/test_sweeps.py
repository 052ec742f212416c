"""Planning studies, and running them on real Ray."""

import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import torch
import yaml
from support import TINY, command, config_for, make_yolo, rows_of, sabotage, weights, write
from wandb_support import records_of

import uavlit
from uavlit import UserError
from uavlit.tuning.placement import request_for
from uavlit.tuning.plan import Plan
from uavlit.tuning.results import settings_of
from uavlit.tuning.spec import Resources
from uavlit.tuning.sweep_file import read_sweep


def planned(recipes, overrides):
    return Plan(read_sweep(recipes, overrides))


@pytest.mark.parametrize(
    ("study", "stages", "trials"),
    [
        ("sources", 0, 3 * 6),
        ("transfer", 3 * 3, 3 * (18 + 3)),
        ("fusion", 0, 3 * 8),
        ("combined", 3 * 2, 3 * 5),
        ("pretrained", 0, 3),
        ("real_size", 0, 3 * 15),
        ("balance", 0, 3 * 3 * (6 * 5 + 1)),
        ("leave_pose_out", 0, 3 * 20),
        ("demo", 2, 2 * 12),
    ],
)
def test_every_study_is_planned_in_full(study, stages, trials):
    code, printed, _ = command("sweep", "--config", f"sweeps/{study}.yaml", "--dry-run")
    assert (code, Counter(line.partition("-")[0] for line in printed.splitlines())) == (
        0,
        +Counter(pretrain=stages, trial=trials),
    )


def test_a_dry_run_needs_neither_ray_nor_torch():
    script = """import sys, uavlit
uavlit.sweep("sweeps/fusion.yaml", dry_run=True)
print({"ray", "torch"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_a_baseline_has_its_trials_seed_and_subset_but_no_pre_training():
    for trial in planned("sweeps/transfer.yaml", {}).trials:
        if trial.stage:
            baseline, config = trial.baseline, trial.config
            assert (baseline.stage, baseline.config.model.transfer) == (None, "full")
            assert (baseline.config.seed, baseline.config.data.real) == (config.seed, config.data.real)
            assert (trial.stage.config.seed, trial.stage.config.data.synthetic_ratio, config.data.synthetic_ratio) == (
                config.seed,
                1,
                0,
            )


def test_pre_training_on_real_backgrounds_is_not_shared_between_subsets(tmp_path):
    write(tmp_path / "sim.yaml", "backgrounds: {path: [somewhere]}")
    plan = planned("sweeps/transfer.yaml", {"data.synthetic.path": tmp_path, "seeds": [0]})
    assert len(plan.stages) == 9
    assert all(trial.stage.config.data.real == trial.config.data.real for trial in plan.trials if trial.stage)


def test_pre_training_on_a_mixture_keeps_to_the_real_subset():
    plan = planned("sweeps/transfer.yaml", {"pretrain.set": {"data.synthetic_ratio": 0.8}, "seeds": [0]})
    assert {
        (trial.stage.config.data.real.fraction, trial.config.data.real.fraction) for trial in plan.trials if trial.stage
    } == {(0.3, 0.3), (0.7, 0.7), (1, 1)}


def test_random_search_is_seeded_and_a_key_on_the_command_line_is_pinned():
    spec = {
        "base": "conf/cpu.yaml",
        "grid": {"model.size": ["n", "s"]},
        "random": {"samples": 5, "space": {"optimizer.lr": {"log_uniform": [1e-4, 1e-2]}}},
    }
    rates = [trial.config.optimizer.lr for trial in planned(spec, {"model.size": "m"}).trials]
    assert len(set(rates)) == len(rates) == 5
    assert 1e-4 <= min(rates) <= max(rates) <= 1e-2
    assert [trial.config.optimizer.lr for trial in planned(spec, {}).trials] == rates * 2


@pytest.mark.parametrize(
    ("grid", "cause"),
    [
        ({"optimizer.lrr": [1, 2]}, "Did you mean 'lr'"),
        ({"model.size": ["n", "xl"]}, "cannot be 'xl'"),
        ({"model.frozen_layers": [5, 10]}, "changes nothing"),
        ({"optimizer.lr": list(range(1, 200)), "data.batch_size": list(range(1, 200))}, "the limit"),
    ],
)
def test_a_bad_key_fails_before_any_trial(grid, cause):
    with pytest.raises(UserError, match=cause):
        uavlit.sweep({"base": "conf/paper/yolov5.yaml", "grid": grid}, dry_run=True)


def test_requests_are_checked_against_single_nodes():
    nodes = [{"CPU": 16, "GPU": 2}, {"CPU": 8, "GPU": 1}]
    assert [request_for(Resources(gpus=gpus), nodes).concurrent for gpus in (None, 0.25, 3, 0)] == [3, 12, 1, 24]
    for keys in ({"gpus": 4}, {"cpus": 20, "gpus": 0}, {"gpus": 3, "spread": True}):
        with pytest.raises(UserError, match="never be placed"):
            request_for(Resources(**keys), nodes)


def test_differences_are_paired_by_seed():
    rows = [
        {"trial": f"b{seed}", "x": 0, "baseline": None, "status": "done", "ap50": score}
        for seed, score in enumerate([0.2, 0.5, 0.8])
    ]
    rows += [
        {"trial": f"t{seed}", "x": 1, "baseline": f"b{seed}", "status": "done", "ap50": score}
        for seed, score in enumerate([0.24, 0.55, 0.86])
    ]
    gain = settings_of(rows, ["x"], ["ap50"])[1].gains["ap50"]
    assert (gain.mean, *gain.interval) == pytest.approx(
        (0.05, 0.05 - 0.02484, 0.05 + 0.02484), abs=1e-5
    )  # t(2) = 4.303
    assert gain.is_clear


def test_each_validation_is_reported_once_with_both_lightning_packages_loaded(spots, tmp_path):
    pytest.importorskip("pytorch_lightning")
    from uavlit.training.train import train
    from uavlit.training.trainer import hardware
    from uavlit.tuning.worker import ReportScores

    keys = {"trainer": {"max_steps": 10, "limit_val_batches": 1, "checkpoint_seconds": 0}}
    reports = []

    def fit(config):
        train(config, tmp_path, hardware(config), callbacks=[ReportScores("ap50", reports.append)])

    with pytest.raises(RuntimeError, match="power"):
        fit(config_for(spots, keys | sabotage(5)))
    fit(config_for(spots, keys))
    assert [report["validations"] for report in reports] == [1, 2, 3, 4]


def run_sweep(*words, cwd):
    """In a process of its own, as Ray leaves its mark on the one that starts it."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    return subprocess.run(
        [sys.executable, "-m", "uavlit", "sweep", *words],
        cwd=cwd,
        env=environment,
        capture_output=True,
        text=True,
        timeout=280,
    )


def test_a_sweep_with_a_stage_a_failure_relative_paths_and_a_move(tmp_path):
    make_yolo(tmp_path / "data"), make_yolo(tmp_path / "synthetic", seed=1)
    spec = {
        "base": TINY,
        "set": {"wandb.mode": "offline", "trainer.checkpoint_seconds": 0},
        "pretrain": {},
        "trials": [
            {"optimizer.lr": 0.001},
            {"optimizer.lr": 0.002} | sabotage(2),
            {"optimizer.lr": 0.003} | sabotage(2, "nan"),
        ],
    }
    write(tmp_path / "study.yaml", yaml.safe_dump(spec))
    ran = run_sweep(
        "--config",
        "study.yaml",
        "--data.real.path",
        "./data",
        "--data.synthetic.path",
        "synthetic",
        "--out",
        "out",
        cwd=tmp_path,
    )
    out = tmp_path / "out"
    rows = rows_of(out / "results.csv")
    # The second crashed and was retried from its checkpoint. The third would only fail again.
    assert (ran.returncode, [(row["status"], row["steps"]) for row in rows]) == (
        1,
        [("done", "4"), ("done", "4"), ("failed", "")],
    ), ran.stderr
    assert "non-finite" in rows[2]["error"]
    assert [path.name for path in (out / "stages").iterdir()] == ["pretrain-000"]
    records = {name: list(records_of(out / name)) for name in ("trial-000", "trial-002", ".")}
    assert len({record.run.run_group for own in records.values() for record in own if record.run.run_id}) == 1
    assert [[record.exit.exit_code for record in own if record.HasField("exit")] for own in records.values()] == [
        [0],
        [1],
        [0],
    ]

    uavlit.fit(out / "trial-000/config.yaml", {"wandb.mode": "disabled"}, tmp_path / "again")
    torch.testing.assert_close(weights(tmp_path / "again"), weights(out / "trial-000"), atol=0, rtol=0)

    moved = shutil.move(out, tmp_path / "moved")
    finished = (moved / "trial-000/metrics.json").stat().st_mtime_ns
    assert run_sweep("--resume", "--out", "moved", cwd=tmp_path).returncode == 0
    assert [row["status"] for row in rows_of(moved / "results.csv")] == ["done"] * 3
    assert (moved / "trial-000/metrics.json").stat().st_mtime_ns == finished
    assert "nothing left to run" in command("sweep", "--resume", "--out", moved)[2]
    assert "3 of 3 trials finished" in uavlit.report(moved).read_text()


def test_asha_stops_a_hopeless_trial(trained, spots, tmp_path):
    spec = {
        "base": TINY,
        "set": {
            "data.real.path": str(spots),
            "trainer.max_steps": 20,
            "trainer.limit_val_batches": 1,
            "optimizer.lr": 1e-4,
            "wandb.mode": "offline",
        },
        "grid": {"model.init_from": [str(trained / "last.ckpt"), None]},
        "asha": {"reduction_factor": 2},
        "resources": {"cpus": os.cpu_count(), "gpus": 0},  # one after the other
    }
    ran = run_sweep("--config", write(tmp_path / "study.yaml", yaml.safe_dump(spec)), "--out", "out", cwd=tmp_path)
    rows = rows_of(tmp_path / "out/results.csv")
    assert (ran.returncode, [(row["status"], row["steps"]) for row in rows]) == (
        0,
        [("done", "20"), ("stopped", "4")],
    ), ran.stderr
    assert float(rows[0]["ap50"]) == json.loads((tmp_path / "out/trial-000/metrics.json").read_text())["ap50"]
    assert any(record.HasField("exit") for record in records_of(tmp_path / "out/trial-001"))
