"""The module and the data module under a stock Trainer, and Lightning's parts from a recipe."""

import json
import logging
import os
import signal
import sys
import warnings

import lightning
import loky
import numpy as np
import pytest
import torch
from lightning.pytorch.callbacks import EarlyStopping, LambdaCallback, LearningRateMonitor, ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger, WandbLogger
from lightning.pytorch.plugins import TorchSyncBatchNorm
from support import TINY, make_yolo, picture, quiet_trainer, rows_of, train, weights
from wandb_support import records_of

import uavlit
from uavlit import UserError
from uavlit.training import loaders
from uavlit.training.cuda.fusing import fuse_norms


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def parts(spots, model=None, optimizer=None, **data):
    torch.manual_seed(0)
    module = uavlit.DetectionModule(TINY["model"] | (model or {}), optimizer)
    return module, uavlit.DetectionDataModule(real={"path": spots}, **TINY["data"] | data)


def test_the_example_of_the_manual(spots, tmp_path):
    other = make_yolo(tmp_path / "other", 1, 3, seed=4)
    data = uavlit.DetectionDataModule(real={"path": spots}, test={"other": other}, image_size=64, batch_size=8)
    module = uavlit.DetectionModule(model={"backbone": "plain", "size": "n"}, optimizer={"lr": 0.008})
    trainer = lightning.Trainer(max_epochs=3, callbacks=[ModelCheckpoint(monitor="val/ap50", mode="max")])
    trainer.fit(module, data)
    assert (trainer.global_step, module.progress) == (3 * 18, 1)
    assert trainer.optimizers[0].param_groups[0]["lr"] == pytest.approx(0.008 * 0.01)

    best = trainer.checkpoint_callback
    loaded = uavlit.DetectionModule.load_from_checkpoint(best.best_model_path)
    assert (loaded.hparams.optimizer["lr"], loaded.card.classes) == (0.008, ("spot",))
    [scores] = trainer.validate(loaded, data)
    assert (
        scores["val/ap50"]
        == pytest.approx(best.best_model_score.item())
        == pytest.approx(uavlit.validate(best.best_model_path, spots, device="cpu").ap50)
    )
    assert scores["val/ap50"] > 0.5
    assert trainer.test(loaded, data)[0]["test/other/ap50"] == pytest.approx(
        uavlit.validate(best.best_model_path, other).ap50
    )
    found = [frame for batch in trainer.predict(loaded, data) for frame in batch]
    rows = uavlit.predict(best.best_model_path, other / "images/val")
    assert (len(found), np.concatenate([frame.scores for frame in found]).tolist()) == (
        3,
        [row["score"] for row in rows],
    )
    images = torch.rand(2, 3, 64, 96)
    assert loaded.eval()(images).shape == (2, 8 * 12, 5)


@pytest.mark.parametrize(
    "budget", [{"max_steps": 7}, {"max_time": {"seconds": 1}}, {"max_epochs": 1, "limit_train_batches": 5}]
)
def test_the_schedule_fits_any_budget(spots, budget):
    module, data = parts(spots)
    trainer = quiet_trainer(limit_val_batches=0, **budget)
    trainer.fit(module, data)
    assert trainer.optimizers[0].param_groups[0]["lr"] < 0.05 * 0.004


def test_early_stopping_loggers_and_the_learning_rate_monitor(spots, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "offline")
    module, data = parts(spots)
    loggers = [CSVLogger(tmp_path), WandbLogger(save_dir=tmp_path, offline=True)]
    callbacks = [EarlyStopping("val/ap50", min_delta=2, patience=1, mode="max"), LearningRateMonitor("step")]
    trainer = quiet_trainer(max_epochs=50, logger=loggers, callbacks=callbacks, log_every_n_steps=3)
    trainer.fit(module, data)
    loggers[1].experiment.finish()
    sys.modules["wandb"].teardown()
    assert trainer.current_epoch == 2
    rows = rows_of(tmp_path / "lightning_logs/version_0/metrics.csv")
    assert [float(row["step"]) for row in rows if row["train/box_loss"]] == [3, 6, 9, 12, 15, 18]
    assert [float(row["step"]) for row in rows if row["val/ap50"]] == [9, 18]
    monitored = [float(row["lr-FlatOptimizer/matrices"]) for row in rows if row["lr-FlatOptimizer/matrices"]]
    assert monitored == pytest.approx([float(row["train/lr"]) for row in rows if row["train/lr"]])
    sent = {item.key or item.nested_key[0] for record in records_of(tmp_path) for item in record.history.item}
    assert {"train/loss", "val/ap50"} <= sent


def gradients_at_updates(module, data, **options):
    """As a callback sees them just before clipping, and as the optimiser has had them."""
    before, after = [], []

    def flat():
        return torch.cat([parameter.grad.flatten() for parameter in module.network.parameters()])

    watch = LambdaCallback(
        on_before_optimizer_step=lambda *_: before.append(flat()), on_train_batch_end=lambda *_: after.append(flat())
    )
    quiet_trainer(callbacks=[watch], limit_val_batches=0, **options).fit(module, data)
    return before, after


def test_gradients_are_clipped_by_the_trainers_value(spots):
    [before], [after] = gradients_at_updates(*parts(spots), max_steps=1, gradient_clip_val=0.01)
    assert (before.norm() > 1, after.norm().item()) == (True, pytest.approx(0.01, rel=1e-3))


def test_accumulated_gradients_are_the_mean_of_their_batches(spots):
    standing_still = {"lr": 1e-12, "clip_norm": None}
    single, _ = gradients_at_updates(*parts(spots, optimizer=standing_still), max_steps=3)
    [mean], _ = gradients_at_updates(*parts(spots, optimizer=standing_still), max_steps=1, accumulate_grad_batches=3)
    torch.testing.assert_close(mean, sum(single) / 3, atol=1e-4, rtol=1e-3)


def test_a_stock_checkpoint_resumes_exactly_even_when_frames_were_added(tmp_path):
    data, saving = make_yolo(tmp_path / "data", 10, 0), ModelCheckpoint("saved", every_n_train_steps=5, save_top_k=-1)
    whole, frames = parts(data)
    quiet_trainer(max_steps=9, callbacks=[saving], enable_checkpointing=True).fit(whole, frames)
    for file in make_yolo(tmp_path / "more", 10, 0, seed=1).glob("*/train/*"):
        file.rename(data / file.parts[-3] / "train" / f"new_{file.name}")
    resumed, frames = parts(data)
    quiet_trainer(max_steps=9).fit(resumed, frames, ckpt_path=saving.best_model_path)
    torch.testing.assert_close(resumed.average.state_dict(), whole.average.state_dict(), atol=0, rtol=0)


def test_a_trainer_does_not_score_frames_that_the_module_was_trained_on(trained, spots):
    module = uavlit.DetectionModule.load_from_checkpoint(trained / "best.ckpt")
    assert quiet_trainer().validate(module, uavlit.DetectionDataModule(val=spots), verbose=False)[0]["val/ap50"] > 0.8
    with pytest.raises(UserError, match="were trained on 24 of the 24"):
        quiet_trainer().validate(module, uavlit.DetectionDataModule(val={"path": spots, "split": "train"}))


def test_synchronised_norms_are_left_unfused_and_can_be_folded(spots):
    module, data = parts(spots)
    module.build_for(data)
    images = torch.randint(255, (1, 64, 64, 3), dtype=torch.uint8)
    before = module.eval()(images)
    fuse_norms(TorchSyncBatchNorm().apply(module).network)
    blocks = [block for block in module.network.modules() if hasattr(block, "fused_norm")]
    assert {(type(block.norm), block.fused_norm) for block in blocks} == {(torch.nn.SyncBatchNorm, None)}
    for converted in (module.average, TorchSyncBatchNorm().revert(module).average):
        torch.testing.assert_close(converted.folded()(images), before, atol=1e-3, rtol=1e-3)


def test_workers_that_are_not_forked_give_the_same_batches(spots, monkeypatch):
    def first_batch(workers):
        data = parts(spots, workers=workers)[1]
        batch = next(iter(data.train_dataloader()))
        data.teardown()
        return batch.images

    monkeypatch.setattr(loaders, "WORKER_START", loky.backend.get_context("loky"))
    assert torch.equal(first_batch(1), first_batch(0))


def test_lightnings_parts_work_from_a_recipe(spots, tmp_path):
    def named(name, **init_args):
        return {"class_path": f"lightning.pytorch.{name}", "init_args": init_args}

    keys = {"max_steps": 400, "limit_val_batches": None, "val_check_interval": 4, "log_every_n_steps": 2}
    keys |= {"accumulate_grad_batches": 2, "gradient_clip_val": 0.5, "logger": [named("loggers.CSVLogger")]}
    keys["callbacks"] = [
        named("callbacks.EarlyStopping", monitor="val/ap50", mode="max", min_delta=2, patience=2),
        named("callbacks.ModelCheckpoint", monitor="val/ap50", mode="max"),
        named("callbacks.LearningRateMonitor"),
    ]
    assert train(spots, tmp_path / "run", {"trainer": keys})["steps"] == 12
    [checkpoint] = (tmp_path / "run/lightning_logs").rglob("*.ckpt")
    assert uavlit.load(checkpoint).classes == ("spot",)
    rows = rows_of(tmp_path / "run/lightning_logs/version_0/metrics.csv")
    assert [float(row["step"]) for row in rows if row["train/lr"]] == [2, 4, 6, 8, 10, 12]
    # Two batches to a step, but for the last of each epoch, where Lightning steps with what it has.
    assert torch.load(tmp_path / "run/last.ckpt")["tally"]["batches"] == 22


def test_an_optimiser_of_torchs_follows_the_schedule(spots, tmp_path):
    optimizer = {"class_path": "torch.optim.RAdam", "init_args": {"lr": 0.02}, "final_lr_factor": 1}
    train(spots, tmp_path / "run", {"optimizer": optimizer})
    state = torch.load(tmp_path / "run/last.ckpt")["optimizer_states"][0]
    assert (state["param_groups"][0]["lr"], state["state"][0]["step"]) == (0.02, 4)
    assert weights(tmp_path / "run")


def test_a_library_call_leaves_its_host_as_it_found_it(spots, tmp_path):
    def host():
        levels = [logging.getLogger(name).level for name in ("lightning.pytorch", "torch.onnx", "uavlit")]
        flags = torch.backends.cudnn.benchmark, torch.are_deterministic_algorithms_enabled()
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        return (
            dict(os.environ),
            list(warnings.filters),
            list(sys.path),
            levels,
            flags,
            handlers,
            torch.get_rng_state().tolist(),
        )

    fit, _ = uavlit.fit, uavlit.predict  # whose imports are the libraries' business
    before = host()
    fit(TINY, {"data.real.path": spots, "wandb.mode": "offline", "trainer.deterministic": True}, tmp_path / "run")
    assert host() == before


def test_a_detector_is_called_on_arrays_of_any_kind(trained):
    detector, frame = uavlit.load(trained / "last.ckpt", conf=0.3, device="cpu"), picture(0, boxes=[(20, 20, 30, 30)])
    grey = frame[..., 0]
    kinds = [
        frame,
        grey,
        grey[..., None],
        29000 + 4 * grey.astype(np.uint16),
        np.dstack([frame, grey]),
        frame[:, :, ::-1],
    ]
    for found in [*map(detector, kinds), *detector(kinds), *detector(np.stack([frame] * 2))]:
        assert (found.boxes.tolist(), found.names) == ([pytest.approx([20, 20, 30, 30], abs=2)], ["spot"])
    assert (detector(picture(0)).boxes.shape, detector([])) == ((0, 4), [])
    with pytest.raises(UserError, match=r"\(3, 64, 96\)"):
        detector(frame.transpose(2, 0, 1))


def test_metrics_have_attributes_and_are_still_a_dict(trained, spots):
    metrics = uavlit.validate(trained / "last.ckpt", spots)
    assert (metrics.ap50, metrics.slices[0].by) == (metrics["ap50"], metrics["slices"][0]["by"])
    assert json.loads(json.dumps(metrics)) == metrics
