"""Whether the defaults hold with 20 labelled frames: the stored threshold, and a flood of empty frames.

    python benchmarks/few_labels.py DATA OUT

DATA has one class, a val split, and some training frames without objects, which are repeated to make the flood.
Each run holds its own validation frames out of its 20. DATA's val split is its test set. Finished
training in OUT is not repeated.
"""

import sys
from pathlib import Path

import numpy as np

import uavlit
from uavlit.boxes import sides
from uavlit.config.schema import SourceConfig
from uavlit.data.records import Records
from uavlit.data.sources import read_training
from uavlit.data.subsets import sized
from uavlit.io.files import write_json
from uavlit.reporting.terminal import table

LABELLED, EMPTY, DRAWS, STEPS = 20, 1980, 3, 600


def written_as_coco(frames: Records, file: Path) -> Path:
    images = [{"id": frame, "file_name": path} for frame, path in enumerate(frames.paths.tolist())]
    boxes = np.column_stack([frames.boxes[:, :2], sides(frames.boxes)]).tolist()
    annotations = [
        {"image_id": frame, "category_id": 1, "bbox": box}
        for frame, box in zip(frames.owners.tolist(), boxes, strict=True)
    ]
    categories = [{"id": 1, "name": frames.classes[0]}]
    write_json(file, {"images": images, "annotations": annotations, "categories": categories})
    return file


def scores_on_val(data: Path, training: list[Path], out: Path) -> uavlit.Metrics:
    keys = {"data.real.path": training, "data.test.val": {"path": data, "split": "val"}, "trainer.max_steps": STEPS}
    keys |= {
        "model.init_from": None,
        "wandb.mode": "disabled",
        "eval.gallery": 0,
        "trainer.limit_val_batches": 0,
        "trainer.enable_progress_bar": False,
    }
    return uavlit.fit("conf/cpu.yaml", keys, out, resume=True).test["val"]


def main(data: Path, out: Path) -> None:
    training = read_training(SourceConfig(path=(data,)), with_val=False)[0]
    empty = training.take(np.resize(np.flatnonzero(~training.has_objects), EMPTY))
    flood = written_as_coco(empty, out / "empty/labels.json")
    rows: list[list[object]] = [["draw", "stored threshold", "its F1", "best F1", "AP50: alone", "with empty frames"]]
    for draw in range(DRAWS):
        frames = sized(training.take(training.has_objects), LABELLED, draw)
        few = written_as_coco(frames, out / f"labelled-{draw}/labels.json")
        alone = scores_on_val(data, [few], out / f"alone-{draw}")
        flooded = scores_on_val(data, [few, flood], out / f"flooded-{draw}")
        points = alone["operating_points"]
        shares = (points["stored"].f1, points["best_f1"].f1, alone["ap50"], flooded["ap50"])
        rows.append([draw, f"{points['stored'].threshold:.2f}", *(f"{100 * share:.1f}" for share in shares)])
    print("\n".join(table(rows)))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), Path(sys.argv[2]))
