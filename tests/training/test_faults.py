"""When things break, the last good checkpoint stays, and the message says what to do."""

import os
import resource
import signal
import time
import warnings

import pytest
import torch
from filelock import FileLock
from support import command, make_yolo, sabotage, start, tiny_recipe, train, weights, write

import uavlit
from uavlit import UserError
from uavlit.inference.engines.devices import chosen_device
from uavlit.io import folders
from uavlit.io.files import digest
from uavlit.training import resources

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


def test_an_error_raised_in_a_loader_worker_is_not_called_a_lack_of_memory(spots, tmp_path):
    keys = {"data.workers": 1, "data.augment.transforms": [{"class_path": "support.FaultyAugmentation"}]}
    with pytest.raises(RuntimeError, match=r"(?s)support\.py.*a bug of the user's"):
        train(spots, tmp_path, keys)


def test_without_a_terminal_progress_takes_ten_lines(spots, tmp_path):
    words = ["--trainer.max_steps", 40, "--trainer.enable_progress_bar", "true"]
    _, _, printed = command("fit", "--config", tiny_recipe(tmp_path, spots), "--out", tmp_path / "run", *words)
    assert ("\r" in printed, printed.count("%  step=")) == (False, 10)
    assert "Running on the CPU, precision" in printed


def test_a_file_name_that_is_not_utf8_is_scored_and_reported(tmp_path):
    data, name = make_yolo(tmp_path / "data", 4, 1), os.fsdecode(b"V\xe4xj\xf6")
    (data / "images/val/val000.png").rename(data / f"images/val/{name}.png")
    (data / "labels/val/val000.txt").rename(data / f"labels/val/{name}.txt")
    assert train(data, tmp_path / "run", {"eval.gallery": 2})["objects"] == 2
    assert uavlit.score(data, tmp_path / "run/predictions.json")["objects"] == 2


def test_the_frame_cache_keeps_within_what_a_container_or_slurm_allows(tmp_path, monkeypatch):
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    for file in ("memory.max", "memory/memory.limit_in_bytes"):  # either version of cgroups
        write(tmp_path / file, str(800 * 2**20))
    assert resources.cache_bytes() == 200 * 2**20
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "400")
    assert resources.cache_bytes(share=0.5) == 50 * 2**20


@pytest.mark.parametrize(
    ("available", "capability", "cause"), [(False, (8, 0), "driver is too old"), (True, (6, 1), "it is sm_61")]
)
def test_a_gpu_that_is_passed_over_is_named_with_the_reason(monkeypatch, caplog, available, capability, cause):
    def is_available():
        if not available:
            warnings.warn("The NVIDIA driver is too old", stacklevel=1)
        return available

    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: capability)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_90a", "compute_120"])
    monkeypatch.setattr("shutil.which", lambda name: name)
    with warnings.catch_warnings(action="ignore"):
        assert chosen_device().type == "cpu"
    assert cause in caplog.text
