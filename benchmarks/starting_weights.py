"""What the shipped weights give on a data set with a val split: as they are, and after fine-tuning.

    python benchmarks/starting_weights.py DATA OUT none few all [--frames 20] [--init-from yolov5n.pt]

none    no labels. With --iou, also at that overlap, for a set whose boxes are loose
few     conf/few_frames.yaml on draws of --frames training frames
plain   conf/cpu.yaml on the same draws, so without rendered frames
all     conf/cpu.yaml on all training frames, for five minutes

Each is a command of its own, timed from its start to its exit. Finished ones in OUT are not repeated.
"""

import argparse
import contextlib
import io
import subprocess
import sys
import time
from pathlib import Path

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import uavlit
from uavlit.boxes import to_xywh
from uavlit.config.schema import SourceConfig
from uavlit.data.sources import read_scored
from uavlit.io.files import write_json
from uavlit.io.text import read_json

QUIET = ["--wandb.mode", "disabled", "--trainer.enable_progress_bar", "false"]


def run(name: str, words: list[object], out: Path) -> float:
    """Prints a line of results, and returns the AP50 in points."""
    folder = out / name
    if not (timing := out / f"{name}.json").exists():
        started = time.monotonic()
        subprocess.run(
            [sys.executable, "-m", "uavlit", *map(str, words), "--out", folder], check=True, capture_output=True
        )
        write_json(timing, {"seconds": time.monotonic() - started})
    metrics = read_json(folder / "metrics.json")
    by_class = [part for part in metrics["slices"] if part["by"] == "class" and part["ap50"] is not None]
    classes = "".join(f", {part['value']} {100 * part['ap50']:.1f}" for part in by_class if len(by_class) > 1)
    steps = f", {metrics['steps']} steps" if "steps" in metrics else ""
    print(f"{name}: AP50 {100 * metrics['ap50']:.1f}{classes}{steps}, {read_json(timing)['seconds']:.0f} s", flush=True)
    return 100 * metrics["ap50"]


def ap_at(iou: float, data: Path, predictions: Path) -> float:
    """For a set of one class."""
    val = read_scored(SourceConfig(path=(data,))).records
    frame_of = {Path(name).name: frame for frame, name in enumerate(val.names)}
    boxes = zip(val.owners.tolist(), to_xywh(val.boxes).tolist(), strict=True)
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": frame} for frame in range(len(val))],
        "categories": [{"id": 1}],
        "annotations": [
            {"id": number, "image_id": frame, "category_id": 1, "bbox": box, "area": box[2] * box[3], "iscrowd": 0}
            for number, (frame, box) in enumerate(boxes, 1)
        ],
    }
    found = [
        row | {"image_id": frame_of[Path(row["file_name"]).name], "category_id": 1} for row in read_json(predictions)
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        truth.createIndex()
        scoring = COCOeval(truth, truth.loadRes(found), "bbox")
        scoring.params.iouThrs = [iou]
        scoring.evaluate()
        scoring.accumulate()
    return 100 * scoring.eval["precision"][0, :, 0, 0, -1].mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("runs", nargs="+", choices=["none", "few", "plain", "all"])
    parser.add_argument("--frames", type=int, default=20)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--iou", type=float)
    parser.add_argument("--init-from", type=Path, help="other starting weights")
    options = parser.parse_args()

    fit = ["fit", "--data.real.path", options.data, *QUIET]
    fit += ["--model.init_from", options.init_from] if options.init_from else []
    fraction = options.frames / uavlit.inspect(options.data)["splits"]["train"]["images"]
    if "none" in options.runs and options.init_from:  # a run of no steps gives them the zoom that suits the objects
        run("none", [*fit, "--config", "conf/cpu.yaml", "--trainer.max_steps", 0], options.out)
    elif "none" in options.runs:
        run("none", ["validate", "--data", options.data], options.out)
    if "none" in options.runs and options.iou:
        score = ap_at(options.iou, options.data, options.out / "none/predictions.json")
        print(f"none: AP at IoU {options.iou} {score:.1f}")
    for name, recipe in {"few": "conf/few_frames.yaml", "plain": "conf/cpu.yaml"}.items():
        if name in options.runs:
            words = [*fit, "--config", recipe, "--data.real.fraction", fraction, "--data.real.subset_seed"]
            scores = [run(f"{name}-{draw}", [*words, draw], options.out) for draw in range(options.draws)]
            print(f"{name}: mean AP50 {sum(scores) / len(scores):.1f}")
    if "all" in options.runs:
        run("all", [*fit, "--config", "conf/cpu.yaml", "--trainer.max_time", "00:00:05:00"], options.out)


if __name__ == "__main__":
    main()
