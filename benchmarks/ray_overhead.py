"""What Ray adds to each trial beyond the first, over calling `fit` in a loop.

python benchmarks/ray_overhead.py DATA OUT
"""

import os
import sys
from pathlib import Path

import uavlit

SEEDS = list(range(6))
data, out = sys.argv[1], Path(sys.argv[2])
keys = {"data.real.path": data, "data.val.fraction": 0.02, "trainer.max_steps": 5, "trainer.limit_val_batches": 0}
keys |= {"eval.gallery": 0, "eval.resamples": 0, "trainer.enable_progress_bar": False}


def seconds_per_trial(folder: Path) -> float:
    ends = sorted(file.stat().st_mtime for file in folder.glob("*/metrics.json"))
    return (ends[-1] - ends[0]) / (len(ends) - 1)


one_at_a_time = {"cpus": os.cpu_count(), "gpus": 0}
uavlit.sweep({"base": "conf/cpu.yaml", "seeds": SEEDS, "resources": one_at_a_time}, keys, out / "sweep")
for seed in SEEDS:
    uavlit.fit("conf/cpu.yaml", keys | {"seed": seed, "trainer.accelerator": "cpu"}, out / f"loop/{seed}")
print(
    f"A trial takes {seconds_per_trial(out / 'sweep'):.1f} s on Ray, "
    f"and {seconds_per_trial(out / 'loop'):.1f} s in a loop."
)
