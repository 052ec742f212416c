"""Kills one run twenty times at random moments, resumes it each time, and compares it with an undisturbed run.

python benchmarks/kills.py DATA OUT
"""

import random
import subprocess
import sys
import time
from pathlib import Path

import torch

from uavlit.io.files import digest

KILLS = 20
KEYS = [
    "--data.image_size=64",
    "--data.batch_size=4",
    "--data.cache_mb=100",
    "--trainer.max_steps=2000",
    "--trainer.checkpoint_seconds=0.2",
    "--data.val.fraction=0.05",
]

data, out = Path(sys.argv[1]), Path(sys.argv[2])
last = out / "killed/last.ckpt"


def hashes() -> dict[Path, str]:
    return {path: digest(path) for path in data.rglob("*") if path.is_file()}


def start(name: str) -> subprocess.Popen:
    command = [sys.executable, "-m", "uavlit", "fit", "--config=conf/cpu.yaml", f"--data.real.path={data}", *KEYS]
    command += [f"--out={out / name}", "--resume", "--wandb.mode=disabled", "--trainer.enable_progress_bar=false"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def saved_at() -> int | None:
    return last.stat().st_mtime_ns if last.exists() else None


before, steps = hashes(), []
for kill in range(KILLS):
    earlier, process = saved_at(), start("killed")
    next(line for line in process.stderr if line.startswith("Training on"))  # until then it has only read
    while kill % 4 and saved_at() == earlier and process.poll() is None:  # every fourth kill may come before a step
        time.sleep(0.05)
    time.sleep(random.uniform(0, 1))
    process.kill()
    assert process.wait() == -9
    steps.append(torch.load(last)["global_step"] if last.exists() else 0)
for name in ("killed", "undisturbed"):
    process = start(name)
    message = process.communicate()[1]
    assert process.returncode == 0, message
killed, undisturbed = (torch.load(out / name / "last.ckpt")["state_dict"] for name in ("killed", "undisturbed"))
print("Steps saved at each kill:", steps)
print("Same weights:", all(torch.equal(killed[key], undisturbed[key]) for key in killed))
print("Data unchanged:", before == hashes())
