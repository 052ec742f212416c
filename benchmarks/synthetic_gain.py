"""Does rendered data help on real images? A paired experiment, for any data set with a val split.

    python benchmarks/synthetic_gain.py DATA [DATA ...] --out runs/gain

For each seed it trains on a share of the real training frames alone, for the full and for half the number of
steps, and on the same frames with synthetic ones made from them, for the full number. The baseline is whichever
real-only length has the better mean. Finished work in --out is not repeated.
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import mean
from typing import Any

import uavlit
from uavlit.config.recipes import Recipes
from uavlit.io.files import write_json
from uavlit.io.text import read_json

# Only the final score is wanted.
QUIET = {
    "wandb.mode": "disabled",
    "trainer.enable_progress_bar": False,
    "trainer.limit_val_batches": 0,
    "trainer.benchmark": False,
    "eval.gallery": 0,
    "eval.resamples": 0,
}
# As in conf/few_frames.yaml.
RECIPE = {"model": {"size": "n", "strides": [4, 8, 16]}, "data": {"image_size": 160, "zoom": 1}}


def train(recipe: Recipes, stages: list[dict[str, Any]], out: Path) -> float:
    """The val AP50, in points, after these stages. Each starts from the weights of the one before."""
    weights = None
    for number, settings in enumerate(stages):
        folder = out / f"stage{number}"
        if not (folder / "metrics.json").exists():
            uavlit.fit(recipe, settings | {"model.init_from": weights}, folder)
        weights = folder / "last.ckpt"
    return 100 * read_json(folder / "metrics.json")["ap50"]


def arms(real: dict[str, Any], synthetic: Path, options: argparse.Namespace) -> dict[str, list[dict[str, Any]]]:
    def stage(steps: int, ratio: float = 0) -> dict[str, Any]:
        mixed = {"data.synthetic.path": synthetic, "data.synthetic_ratio": ratio} if ratio else {}
        return {"data.real": real, "trainer.max_steps": steps} | mixed

    last = round(options.steps * options.fine_tune_share)
    gently = {"optimizer.lr": options.fine_tune_lr, "model.fusion.init": None}
    fine_tuning = [stage(last, options.fine_tune_ratio) | gently] if last else []
    return {
        "real": [stage(options.steps)],
        "real_half": [stage(options.steps // 2)],
        "synthetic": [stage(options.steps - last, options.synthetic_ratio), *fine_tuning],
    }


def summary(scores: dict[str, list[float]]) -> dict[str, Any]:
    baseline = max("real", "real_half", key=lambda arm: mean(scores[arm]))
    gains = [ours - theirs for ours, theirs in zip(scores["synthetic"], scores[baseline], strict=True)]
    return {"ap50": scores, "baseline": baseline, "gains": gains, "mean_gain": mean(gains)}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--config", default=RECIPE, help="another training recipe")
    parser.add_argument("--sim-config", default="conf/sim/match.yaml")
    parser.add_argument("--fraction", type=float, default=0.1, help="of the real training frames")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--steps", type=int, default=2800, help="in all, fine-tuning included")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--synthetic-ratio", type=float, default=0.6)
    parser.add_argument("--fine-tune-share", type=float, default=0.2, help="of the steps")
    parser.add_argument("--fine-tune-ratio", type=float, default=0.25, help="the synthetic share while fine-tuning")
    parser.add_argument("--fine-tune-lr", type=float, default=0.001)
    parser.add_argument("--jobs", type=int, default=1, help="trainings to run at once")
    parser.add_argument("--loader-workers", type=int, default=1, help="for each training")
    parser.add_argument("--only", choices=["render", "train"], help="to render on one machine and train on another")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    shared = QUIET | {"data.batch_size": options.batch_size, "data.workers": options.loader_workers}
    plans = {}
    for data in options.data:
        real, folder = {"path": data, "fraction": options.fraction}, options.out / data.name
        if options.only != "train":
            uavlit.sim(options.sim_config, {"backgrounds": real}, folder / "rendered", resume=True)
        plans[data.name] = arms(real, folder / "rendered", options)
    if options.only == "render":
        return

    os.environ["OMP_NUM_THREADS"] = str(max((os.cpu_count() or 1) // options.jobs, 1))
    with ProcessPoolExecutor(options.jobs) as pool:
        runs = {
            (name, arm, seed): pool.submit(
                train,
                options.config,
                [stage | shared | {"seed": seed} for stage in plans[name][arm]],
                options.out / name / f"{arm}-{seed}",
            )
            for arm in ("synthetic", "real", "real_half")  # the longest first
            for name in plans
            for seed in options.seeds
        }
        for name, plan in plans.items():
            result = summary({arm: [runs[name, arm, seed].result() for seed in options.seeds] for arm in plan})
            write_json(options.out / name / "gain.json", result)
            for arm, scores in result["ap50"].items():
                print(f"{name:20}{arm:12}{mean(scores):6.1f}  ({', '.join(f'{score:.1f}' for score in scores)})")
            gains = ", ".join(f"{gain:+.1f}" for gain in result["gains"])
            print(f"{name:20}{'gain':12}{result['mean_gain']:+6.1f}  ({gains}) over {result['baseline']}", flush=True)


if __name__ == "__main__":
    main()
