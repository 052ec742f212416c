"""Training speed and memory with all frames cached, and with a tenth of them.

python benchmarks/small_cache.py DATA OUT
"""

import time
from pathlib import Path
from sys import argv
from typing import Any

import psutil
from lightning import Callback

import uavlit
from uavlit.config.schema import SourceConfig
from uavlit.data.sources import read_training

STEPS = 200


class Watch(Callback):
    def on_train_batch_end(self, trainer: Any, *ignored: Any) -> None:
        if trainer.global_step == STEPS // 2:
            self.halfway, self.memory = time.monotonic(), psutil.Process().memory_info().rss
        if trainer.global_step == STEPS:
            speed = (STEPS - STEPS // 2) / (time.monotonic() - self.halfway)
            print(
                f"{speed:.2f} steps/s; {self.memory / 1e6:.0f} MB halfway, "
                f"{psutil.Process().memory_info().rss / 1e6:.0f} at the end"
            )


decoded_mb = read_training(SourceConfig(path=(Path(argv[1]),)), with_val=False)[0].sizes.prod(1).sum() * 3 / 2**20
for share in (0.1, 1.0):
    print(f"{share:.0%} of {decoded_mb:.0f} MiB cached: ", end="")
    keys = {
        "data.real.path": argv[1],
        "data.cache_mb": share * decoded_mb + 1,
        "data.val.fraction": 0.02,
        "wandb.mode": "disabled",
    }
    trainer = {
        "max_steps": STEPS,
        "limit_val_batches": 0,
        "enable_progress_bar": False,
        "callbacks": [{"class_path": "__main__.Watch"}],
    }
    uavlit.fit("conf/cpu.yaml", keys | {"trainer": trainer}, Path(argv[2], str(share)))
