"""Prints SAHI's seconds for each image of a folder. Run by prediction.py, in the peer's own environment."""

import sys
import time
from pathlib import Path

import torch
from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction
from ultralytics import YOLO

model = AutoDetectionModel.from_pretrained(
    "ultralytics", model=YOLO(sys.argv[1]), confidence_threshold=0.25, device="cpu"
)
images = sorted(map(str, Path(sys.argv[2]).iterdir()))
slicing = {"slice_height": 640, "slice_width": 640, "overlap_height_ratio": 0.2, "overlap_width_ratio": 0.2}
threads = torch.get_num_threads()
get_sliced_prediction(images[0], model, **slicing, verbose=0)
torch.set_num_threads(max(threads, int(sys.argv[3])))  # Ultralytics leaves one core idle by default
started = time.monotonic()
for image in images:
    get_sliced_prediction(image, model, **slicing, verbose=0)
print((time.monotonic() - started) / len(images))
