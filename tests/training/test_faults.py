"""When things break, the last good checkpoint stays, and the message says what to do."""

import os
import resource
import signal
import time

import pytest
import torch
from filelock import FileLock
from support import command, sabotage, start, tiny_recipe, train, weights

import uavlit
from uavlit import UserError
from uavlit.io import folders
from uavlit.io.files import digest

EVERY_STEP = {"trainer.checkpoint_seconds": 0, "trainer.max_steps": 6}


def saved_step(folder):
    assert all(tensor.isfinite().all() for tensor in weights(folder).values())
    return torch.load(folder / "last.ckpt")["global_step"]


def test_a_non_finite_loss_stops_the_run_before_it_is_saved(spots, tmp_path):
    with pytest.raises(UserError, match=r"non-finite.*step 3"):
        train(spots, tmp_path, EVERY_STEP | sabotage(2, "nan"))
    assert saved_step(tmp_path) == 2
    assert not (tmp_path / "metrics.json").exists()


def test_gpu_memory_running_out(spots, tmp_path):
    with pytest.raises(UserError, match=r"lower data\.batch_size"):
        train(spots, tmp_path, EVERY_STEP | sabotage(2, "gpu"))
    assert saved_step(tmp_path) == 2


def test_a_dead_loader_worker(spots, tmp_path):
    with pytest.raises(UserError, match="worker died"):
        train(spots, tmp_path, EVERY_STEP | sabotage(2, "worker") | {"data.workers": 1, "trainer.max_steps": 500})
    assert saved_step(tmp_path) >= 2


def test_a_full_disk_leaves_the_last_checkpoint_whole(spots, tmp_path):
    train(spots, tmp_path)
    before, limits = digest(tmp_path / "last.ckpt"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, limits[1]))
    try:
        code, _, message = command("fit", "--resume", "--out", tmp_path, "--trainer.max_steps", 8)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (code, "disk is full" in message, digest(tmp_path / "last.ckpt")) == (2, True, before)
    assert not list(tmp_path.glob(".partial*"))
    assert uavlit.fit(out=tmp_path, resume=True)["steps"] == 8


def test_two_runs_cannot_share_a_folder(spots, tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_LOCK_PATIENCE_SECONDS", 0)
    with FileLock(tmp_path / ".lock"), pytest.raises(UserError, match="Another run is using"):
        train(spots, tmp_path, resume=True)


def test_terminating_and_killing_lose_nothing(spots, tmp_path):
    folder = tmp_path / "run"
    words = ["fit", "--config", tiny_recipe(tmp_path, spots), "--out", folder, "--resume", "--trainer.max_steps", 80]

    def run_until_it_saves(sign):
        before = digest(folder / "last.ckpt") if (folder / "last.ckpt").exists() else None
        process = start(*words, "--data.workers", 1, start_new_session=True)
        while process.poll() is None and not (
            (folder / "last.ckpt").exists() and digest(folder / "last.ckpt") != before
        ):
            time.sleep(0.02)
        time.sleep(0.1)
        os.killpg(process.pid, sign)
        return process.communicate(timeout=60)[1], process.returncode

    message, code = run_until_it_saves(signal.SIGTERM)
    assert (code, "--resume" in message, "Traceback" in message) == (143, True, False)
    assert saved_step(folder) > 16  # the first interim point
    assert run_until_it_saves(signal.SIGKILL)[1] == -9
    assert command(*words)[0] == 0
    train(spots, tmp_path / "undisturbed", {"trainer.max_steps": 80})
    torch.testing.assert_close(weights(folder), weights(tmp_path / "undisturbed"), atol=0, rtol=0)
