"""Sweeps on a real two-node Ray cluster, while nodes and drivers are killed.

A node that accepts others looks for its outward address, so these run only where loopback is the only network:
    unshare --net --map-root-user sh -c 'ip link set lo up && pytest'
"""

import contextlib
import json
import os
import secrets
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import torch
import yaml
from support import TINY, rows_of, start, train, weights, write

pytestmark = pytest.mark.skipif(
    [name for name, status in psutil.net_if_stats().items() if status.isup] != ["lo"],
    reason="needs a loopback-only network",
)
ADDRESS = "127.0.0.2:6399"
HOSTS = ["127.0.0.2", "127.0.0.3"]


def wait_until(condition, seconds=150):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def kill_tree(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        for member in [*psutil.Process(process.pid).children(recursive=True), process]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
    process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The environment to join it with, and its two nodes of one CPU each."""
    home = tmp_path_factory.mktemp("home")
    write(home / "ray_bootstrap_config.yaml", "{}")
    environment = os.environ | {
        "HOME": str(home),
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
    }
    environment |= {"RAY_health_check_period_ms": "500", "RAY_health_check_failure_threshold": "4"}
    environment |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
    nodes = []
    for number, role in enumerate([["--head", "--port=6399", "--include-dashboard=false"], [f"--address={ADDRESS}"]]):
        ports = [
            f"--min-worker-port={21000 + 1000 * number}",
            f"--max-worker-port={21999 + 1000 * number}",
            "--dashboard-agent-listen-port=0",
        ]
        options = [
            "--block",
            f"--node-ip-address={HOSTS[number]}",
            "--num-cpus=1",
            "--num-gpus=0",
            "--object-store-memory=100000000",
        ]
        log = home / f"{number}.log"
        with log.open("w") as file:
            command = [Path(sys.executable).with_name("ray"), "start", *role, *ports, *options]
            nodes.append(
                subprocess.Popen(
                    command,
                    env=environment | {"NODE": HOSTS[number], "PYTHONUNBUFFERED": "1"},
                    stdout=file,
                    stderr=file,
                )
            )
        wait_until(lambda log=log: "Ray runtime started" in log.read_text())
    yield environment, nodes
    for node in nodes:
        kill_tree(node)


def study(folder, spots, steps, callbacks=(), trainer=None, **spec):
    witness = {"class_path": "support.Witness", "init_args": {"file": str(folder / "steps.jsonl")}}
    keys = {"data.real.path": str(spots), "trainer.max_steps": steps, "trainer.callbacks": [witness, *callbacks]}
    keys |= {f"trainer.{key}": value for key, value in (trainer or {}).items()}
    file = write(folder / "study.yaml", yaml.safe_dump({"base": TINY, "set": keys} | spec))
    return ["sweep", "--config", file, "--out", folder / "out", "--address", ADDRESS, "--resume"]


def steps_taken(folder):
    file = folder / "steps.jsonl"
    return [json.loads(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []


def finish(process):
    message = process.communicate(timeout=200)[1]
    assert process.returncode == 0, message


def test_one_trial_spans_both_nodes_with_lightnings_own_parts(cluster, spots, tmp_path):
    watching = {"monitor": "val/ap50", "mode": "max"}
    callbacks = [
        {
            "class_path": "lightning.pytorch.callbacks.EarlyStopping",
            "init_args": watching | {"min_delta": 2, "patience": 1},
        },
        {"class_path": "lightning.pytorch.callbacks.ModelCheckpoint", "init_args": watching},
        {"class_path": "lightning.pytorch.callbacks.LearningRateMonitor"},
    ]
    trainer = {"val_check_interval": 2, "limit_val_batches": None, "log_every_n_steps": 1, "gradient_clip_val": 0.5}
    trainer |= {"accumulate_grad_batches": 2, "logger": {"class_path": "lightning.pytorch.loggers.CSVLogger"}}
    words = study(tmp_path, spots, 100, callbacks, trainer, resources={"workers": 2, "spread": True})
    finish(start(*words, env=cluster[0]))
    logs = tmp_path / "out/trial-000/lightning_logs/version_0"
    assert len(list(logs.rglob("*.ckpt"))) == 1
    assert any(row["lr-FlatOptimizer/matrices"] for row in rows_of(logs / "metrics.csv"))
    last = [step for step in steps_taken(tmp_path) if step["step"] == 4]  # the second validation stops it
    assert sorted((step["node"], step["processes"]) for step in last) == [(host, 2) for host in HOSTS]
    assert last[0]["weights"] == last[1]["weights"]
    assert [(row["status"], row["steps"]) for row in rows_of(tmp_path / "out/results.csv")] == [("done", "4")]


def test_a_killed_driver_and_a_killed_node_change_no_result(cluster, spots, tmp_path):
    environment, nodes = cluster
    words = study(tmp_path, spots, 100, seeds=[0, 1, 2, 3])
    driver = start(*words, env=environment)
    wait_until(lambda: list(tmp_path.glob("out/trial-*/metrics.json")))
    driver.kill()
    driver.communicate()
    finished = {file: file.stat().st_mtime_ns for file in tmp_path.glob("out/trial-*/metrics.json")}
    time.sleep(3)  # for Ray to end the dead driver's trials

    before = len(steps_taken(tmp_path))
    driver = start(*words, env=environment)
    wait_until(
        lambda: any(step["node"] == HOSTS[1] and 45 < step["step"] < 95 for step in steps_taken(tmp_path)[before:])
    )
    kill_tree(nodes[1])
    lost = [step for step in steps_taken(tmp_path) if step["node"] == HOSTS[1]][-1]
    before = len(steps_taken(tmp_path))
    finish(driver)

    redone = next(step for step in steps_taken(tmp_path)[before:] if step["seed"] == lost["seed"])
    assert redone["node"] == HOSTS[0]
    assert lost["step"] - 20 < redone["step"] <= lost["step"] + 2  # a checkpoint is saved every 20 steps
    assert all(file.stat().st_mtime_ns == stamp for file, stamp in finished.items())
    for seed in range(4):
        metrics = train(spots, tmp_path / f"alone-{seed}", {"seed": seed, "trainer.max_steps": 100})
        torch.testing.assert_close(
            weights(tmp_path / f"alone-{seed}"), weights(tmp_path / f"out/trial-00{seed}"), atol=0, rtol=0
        )
        assert float(rows_of(tmp_path / "out/results.csv")[seed]["ap"]) == metrics["ap"]
