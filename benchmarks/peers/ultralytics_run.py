"""Trains one Ultralytics model and writes its predictions. Run by side_by_side.py, in the peer's own environment."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import torch
from ultralytics import YOLO

model_name, data, out, options = sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), json.loads(sys.argv[4])
started, threads = options.pop("started"), options.pop("threads")
batch_ends: list[float] = []


def before_training(trainer: Any) -> None:
    torch.set_num_threads(threads)  # it leaves one core idle by default
    if trainer.args.time:  # the budget counts from the start of the process
        trainer.args.time -= (time.time() - started) / 3600


model = YOLO(model_name)
model.add_callback("on_pretrain_routine_end", before_training)
model.add_callback("on_train_batch_end", lambda _: batch_ends.append(time.time()))
model.train(data=str(data / "data.yaml"), project=str(out), name="run", cache="ram", val=False, plots=False, **options)
memory = torch.cuda.max_memory_reserved() if torch.cuda.is_available() else None

final = YOLO(out / "run/weights/last.pt")
rows = [
    {
        "image_id": int(Path(result.path).stem),
        "category": result.names[int(label)],
        "bbox": [x, y, right - x, bottom - y],
        "score": score,
    }
    for result in final.predict(
        data / "images/val", imgsz=options["imgsz"], conf=0.001, max_det=1000, stream=True, verbose=False
    )
    for x, y, right, bottom, score, label in result.boxes.data.tolist()
    if right >= x and bottom >= y  # a barely trained model gives some boxes inside out, which `uavlit score` refuses
]
(out / "predictions.json").write_text(json.dumps(rows))
(out / "timing.json").write_text(json.dumps({"started": started, "batch_ends": batch_ends, "gpu_bytes": memory}))
