"""Through real W&B, offline."""

import contextlib
import json
import subprocess
import sys

import psutil
import pytest
from support import rows_of, sabotage, train
from wandb_support import records_of

from uavlit.config.schema import WandbConfig
from uavlit.training.tracking import Tracker, resolved_mode

OFFLINE = {"wandb.mode": "offline", "trainer.log_every_n_steps": 1}


def curves(folder):
    """The rows of each offline run in a folder, oldest first."""
    command = [sys.executable, "-m", "wandb", "leet", "history"]
    return [
        json.loads(subprocess.check_output([*command, run, "--keys", "*"]))["rows"]
        for run in sorted(folder.glob("wandb/offline-run-*"))
    ]


def test_the_curves_are_read_back(spots, tmp_path, caplog):
    with caplog.at_level("INFO"):
        metrics = train(spots, tmp_path, OFFLINE | {"eval.gallery": 2, "optimizer.lr": 0.003})
    assert "wandb sync" in caplog.text
    [rows] = curves(tmp_path)
    history = rows_of(tmp_path / "history.csv")
    for key in ("train/loss", "train/lr", "train/synthetic_share", "fusion/stride_8"):
        assert [row[key] for row in rows if key in row] == pytest.approx([float(row[key]) for row in history])
    assert [row["val/size_8-16/ap50"] for row in rows if "val/ap50" in row] == [metrics["slices"][1]["ap50"]]
    assert list(tmp_path.glob("wandb/offline-run-*/files/media/images/val/predictions*"))
    [run] = [record.run for record in records_of(tmp_path) if record.HasField("run")][:1]
    assert json.loads({item.key: item.value_json for item in run.config.update}["optimizer"])["lr"] == 0.003


def test_a_resumed_run_keeps_its_id_and_logs_earlier_steps_again_but_the_next_run_is_new(spots, tmp_path):
    keys = OFFLINE | {"trainer.max_steps": 10, "trainer.val_check_interval": 5}
    with pytest.raises(RuntimeError, match="power"):
        train(spots, tmp_path / "one", keys | sabotage(9))
    train(spots, tmp_path / "one", keys, resume=True)
    train(spots, tmp_path / "two", OFFLINE)
    steps = [row["trainer/global_step"] for rows in curves(tmp_path / "one") for row in rows if "train/loss" in row]
    assert steps == [*range(1, 10), *range(6, 11)]
    ids = [{run.name.split("-")[3] for run in (tmp_path / name).glob("wandb/offline-run-*")} for name in ("one", "two")]
    assert len(ids[0]) == 1
    assert ids[0] != ids[1]


def test_online_only_when_logged_in(tmp_path, monkeypatch):
    monkeypatch.delenv("WANDB_MODE")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert [resolved_mode(WandbConfig(mode=mode)) for mode in ("auto", "online")] == ["offline"] * 2
    (tmp_path / "netrc").write_text("machine api.wandb.ai login user password secret\n")
    assert [resolved_mode(WandbConfig(mode=mode)) for mode in ("auto", "offline")] == ["online", "offline"]


def test_logging_goes_on_when_wandb_dies(tmp_path, caplog):
    import wandb

    tracker = Tracker(WandbConfig(mode="offline"), tmp_path, "dying", {})
    for service in psutil.Process().children(recursive=True):
        if "wandb-core" in service.name():
            service.kill()
            service.wait()
    for step in range(50):
        tracker.log(step, {"loss": 1.0})
    tracker.finish()
    assert "The run goes on" in caplog.text
    with contextlib.suppress(ConnectionError):
        wandb.teardown()  # so that the next run starts a new service
