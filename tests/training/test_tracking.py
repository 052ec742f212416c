"""Through real W&B: offline, and against a stand-in server on loopback."""

import json
import os
import subprocess
import sys

import psutil
import pytest
from support import rows_of, sabotage, train
from wandb_support import StandInServer, records_of

from uavlit.config.schema import WandbConfig
from uavlit.training.tracking import tracking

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
    keys = OFFLINE | {"trainer.max_steps": 20}
    with pytest.raises(RuntimeError, match="power"):
        train(spots, tmp_path / "one", keys | sabotage(11))
    train(spots, tmp_path / "one", keys, resume=True)
    train(spots, tmp_path / "two", OFFLINE)
    steps = [row["trainer/global_step"] for rows in curves(tmp_path / "one") for row in rows if "train/loss" in row]
    assert steps == [*range(1, 11), *range(9, 21)]
    ids = [{run.name.split("-")[3] for run in (tmp_path / name).glob("wandb/offline-run-*")} for name in ("one", "two")]
    assert len(ids[0]) == 1
    assert ids[0] != ids[1]


def test_logging_goes_on_when_wandb_dies(tmp_path, caplog):
    with tracking(WandbConfig(mode="offline"), tmp_path, {}) as tracker:
        for service in psutil.Process().children(recursive=True):
            if "wandb-core" in service.name():
                service.kill()
                service.wait()
        for step in range(50):
            tracker.log_metrics({"loss": 1.0}, step)
    assert "The run goes on" in caplog.text


def test_wandbs_own_login_and_mode_decide_whether_a_run_goes_online(spots, tmp_path, monkeypatch):
    for name in ("WANDB_MODE", "NETRC", "XDG_CONFIG_HOME", "WANDB_CONFIG_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def wandb(*words):
        subprocess.run([sys.executable, "-m", "wandb", *words], check=True, capture_output=True, timeout=60)

    def modes_of_a_run(name):
        train(spots, tmp_path / name, {"trainer.log_every_n_steps": 1})
        return [path.name.partition("run-")[0] for path in (tmp_path / name).glob("wandb/*run-*")]

    with StandInServer() as server:
        monkeypatch.setenv("WANDB_BASE_URL", server.url)  # so that not even a faulty run can go anywhere else
        assert (modes_of_a_run("before"), server.requests) == (["offline-"], [])
        wandb("login", "--host", server.url, "a" * 40)
        assert modes_of_a_run("logged in") == [""]
        losses = [float(row["train/loss"]) for row in rows_of(tmp_path / "logged in/history.csv")]
        assert [row["train/loss"] for row in server.history() if "train/loss" in row] == pytest.approx(losses)
        assert {path.rpartition("/")[2] for path, _ in server.requests} == {"graphql", "file_stream"}  # no telemetry

        server.requests.clear()
        wandb("offline")
        assert modes_of_a_run("offline") == ["offline-"]
        wandb("disabled")
        assert (modes_of_a_run("disabled"), server.requests) == ([], [])
        server.shutdown()
    assert "WANDB_SERVICE" not in os.environ
