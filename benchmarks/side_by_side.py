"""Trains uavlit and Ultralytics on one data set and one machine, scores both alike, and prints the ratios.

    python benchmarks/side_by_side.py DATA --peer-python PEER/bin/python --seconds 1200 --shares 0.02 0.05
    python benchmarks/side_by_side.py DATA --peer-python PEER/bin/python --epochs 40 --config conf/default.yaml

Both start from random weights unless --peer-model names a .pt file and --set gives model.init_from or a backbone.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import yaml

import uavlit
from uavlit.boxes import centres, sides
from uavlit.config.schema import DataConfig, SourceConfig
from uavlit.data.mixture import read_mixture
from uavlit.io.text import read_json
from uavlit.reporting.findings import points
from uavlit.reporting.terminal import table

PEER_BATCH = 16
# The peer must not report home or install anything.
PEER_ENVIRONMENT = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}


@dataclass(frozen=True)
class Outcome:
    name: str
    seconds: float  # from the start of the process to the last training step
    steps: int
    images_per_second: float  # over the second half of the run
    gpu_bytes: int | None
    scores: dict


def as_yolo(data: Path, folder: Path) -> Path:
    """Any format as the peer wants it, and away from the data, where it would write its caches."""
    mixture = read_mixture(DataConfig(real=SourceConfig(path=(data,))))
    train, val = mixture.train, mixture.val
    for split, records in {"train": train, "val": val.with_classes_first(train.classes, train.category_ids)}.items():
        for kind in ("images", "labels"):
            (folder / kind / split).mkdir(parents=True)
        for frame, path in enumerate(map(Path, records.paths)):
            span = records.span(frame)
            kept = ~records.ignored[span]
            boxes = records.boxes[span][kept] / np.tile(records.sizes[frame], 2)
            (folder / "images" / split / f"{records.ids[frame]}{path.suffix}").symlink_to(path)
            rows = np.column_stack([records.labels[span][kept], centres(boxes), sides(boxes)])
            np.savetxt(folder / "labels" / split / f"{records.ids[frame]}.txt", rows, "%g")
    description = {"path": str(folder), "train": "images/train", "val": "images/val", "names": list(train.classes)}
    (folder / "data.yaml").write_text(yaml.safe_dump(description))
    return folder


def train_peer(arguments: argparse.Namespace, out: Path) -> None:
    data = as_yolo(arguments.data, arguments.out / "peer_data")
    budget = {"time": arguments.seconds / 3600} if arguments.seconds else {"epochs": arguments.epochs}
    options = budget | {
        "imgsz": arguments.peer_size,
        "batch": PEER_BATCH,
        "workers": os.cpu_count(),
        "compile": arguments.peer_compile,
        "threads": os.cpu_count(),
        "started": time.time(),
    }
    script = Path(__file__).parent / "peers/ultralytics_run.py"
    environment = os.environ | PEER_ENVIRONMENT | {"YOLO_CONFIG_DIR": str(arguments.out)}
    logged(
        [arguments.peer_python, script, arguments.peer_model, data, out, json.dumps(options)],
        out.with_suffix(".log"),
        environment,
    )


def run_peer(arguments: argparse.Namespace) -> Outcome:
    out = arguments.out / "peer"
    if not arguments.keep_peer:
        train_peer(arguments, out)
    timing = read_json(out / "timing.json")
    ends = timing["batch_ends"]
    # The median leaves out its pauses between epochs, which favours the peer.
    speed = PEER_BATCH / float(np.median(np.diff(ends[len(ends) // 2 - 1 :])))
    scores = uavlit.score(arguments.data, out / "predictions.json")
    return Outcome(arguments.peer_model, ends[-1] - timing["started"], len(ends), speed, timing["gpu_bytes"], scores)


def run_ours(arguments: argparse.Namespace, name: str, budget: list[str]) -> Outcome:
    out = arguments.out / name
    shutil.rmtree(out, ignore_errors=True)  # an earlier run's, beside a peer that is kept
    started = time.time()
    keys = [
        f"--{setting}" for setting in [*budget, "trainer.limit_val_batches=0", "wandb.mode=disabled", *arguments.set]
    ]
    command = [
        sys.executable,
        "-m",
        "uavlit",
        "fit",
        "--config",
        arguments.config,
        "--data.real.path",
        arguments.data,
        "--out",
        out,
    ]
    logged(command + keys, out.with_suffix(".log"), dict(os.environ))
    training = (metrics := read_json(out / "metrics.json"))["training"]
    with (out / "history.csv").open() as file:
        speeds = [
            float(row["train/images_per_second"]) for row in csv.DictReader(file) if row["train/images_per_second"]
        ]
    speed = float(np.median(speeds[len(speeds) // 2 :]))
    scores = uavlit.score(arguments.data, out / "predictions.json")
    return Outcome(name, training["ended_at"] - started, metrics["steps"], speed, training["gpu_bytes"], scores)


def logged(command: list, log: Path, environment: dict[str, str]) -> None:
    with log.open("w") as file:
        if subprocess.run(command, stdout=file, stderr=subprocess.STDOUT, env=environment).returncode:
            sys.exit(f"A run failed. The end of {log}:\n{log.read_text()[-2000:]}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=lambda text: Path(text).resolve(), default="runs/side_by_side")
    parser.add_argument("--peer-python", required=True, help="the interpreter of an environment that has ultralytics")
    parser.add_argument("--peer-model", default="yolo26n.yaml")
    parser.add_argument("--peer-size", type=int, default=640)
    parser.add_argument("--peer-compile", default=False, help="such as reduce-overhead")
    parser.add_argument("--keep-peer", action="store_true", help="take the peer's run that --out holds already")
    budget = parser.add_mutually_exclusive_group(required=True)
    budget.add_argument("--seconds", type=float, help="the peer's time; uavlit gets each of --shares of it")
    budget.add_argument("--epochs", type=int, help="the peer's epochs; uavlit gets as many steps")
    parser.add_argument("--shares", type=float, nargs="+", default=[0.05])
    parser.add_argument(
        "--start-up", type=float, default=6, help="seconds of a share that are left for uavlit to start in"
    )
    parser.add_argument("--config", default="conf/cpu.yaml")
    parser.add_argument("--set", nargs="*", default=[], metavar="KEY=VALUE", help="keys for uavlit fit")
    arguments = parser.parse_args()

    peer = run_peer(arguments)
    budgets = {"uavlit": f"trainer.max_steps={peer.steps}"}
    if arguments.seconds:
        seconds = {share: max(1, int(share * arguments.seconds - arguments.start_up)) for share in arguments.shares}
        budgets = {f"uavlit-{100 * share:g}%": f"trainer.max_time=00:00:00:{own}" for share, own in seconds.items()}
    rows = [["", "steps", "seconds", "time ratio", "images/s", "speed ratio", "GPU GB", "AP50", "AP"]]
    for one in [peer, *(run_ours(arguments, name, [key]) for name, key in budgets.items())]:
        ratios = peer.seconds / one.seconds, one.images_per_second / peer.images_per_second
        cost = [f"{one.seconds:.0f}", f"{ratios[0]:.1f}", f"{one.images_per_second:.0f}", f"{ratios[1]:.2f}"]
        memory = f"{one.gpu_bytes / 1e9:.1f}" if one.gpu_bytes else "-"
        rows.append([one.name, str(one.steps), *cost, memory, points(one.scores["ap50"]), points(one.scores["ap"])])
    print("\n".join(table(rows)))


if __name__ == "__main__":
    main()
