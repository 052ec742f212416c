import os
import tempfile

# Before anything imports them: nothing may reach a network, or the user's own caches and logins.
os.environ.update(
    XDG_CACHE_HOME=os.environ.get("UAVLIT_TEST_CACHE") or tempfile.mkdtemp(prefix="uavlit-"),
    WANDB_MODE="disabled",
    WANDB_ERROR_REPORTING="false",
    NO_ALBUMENTATIONS_UPDATE="1",
    HF_HUB_OFFLINE="1",
    RAY_USAGE_STATS_ENABLED="0",
    GLOO_SOCKET_IFNAME="lo",
    OMP_NUM_THREADS="1",
)
os.environ.pop("WANDB_API_KEY", None)

import torch

os.environ["TRITON_INTERPRET"] = "0" if torch.cuda.is_available() else "1"  # read when Lightning imports Triton

import pytest
from hypothesis import settings
from support import make_yolo, train

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def spots(tmp_path_factory):
    """A small set of bright squares, with metadata. Tests must not change it."""
    return make_yolo(tmp_path_factory.mktemp("spots"), train=24, val=12, metadata=True)


@pytest.fixture(scope="session")
def trained(spots, tmp_path_factory):
    """The folder of a run that has learned to find the squares."""
    folder = tmp_path_factory.mktemp("trained") / "run"
    train(spots, folder, {"trainer.max_steps": 200, "data.batch_size": 8, "eval.gallery": 4, "eval.resamples": 50})
    return folder
