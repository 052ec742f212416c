"""Prediction's memory on large frames and long video, its speed at 4K beside SAHI, and the evaluator's speed.

python benchmarks/prediction.py CKPT IMAGE [PEER/bin/python PEER_MODEL]
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

import uavlit
from uavlit.io.images import read_image, write_image


def repeated(image: np.ndarray, width: int, height: int) -> np.ndarray:
    return cv2.copyMakeBorder(image, 0, height, 0, width, cv2.BORDER_REFLECT)[:height, :width]


def peak_megabytes(checkpoint: str, source: Path) -> str:
    words = ["predict", "--ckpt", checkpoint, "--source", str(source), "--out", str(source.with_suffix(".jsonl"))]
    # The kernel's own high-water mark, which unlike getrusage's starts afresh in a new program.
    script = f"from uavlit.cli import main; assert main({words!r}) == 0; print(open('/proc/self/status').read())"
    status = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    return f"{int(status.split('VmHWM:')[1].split()[0]) * 1024 / 1e6:.0f} MB"


def memory(checkpoint: str, image: np.ndarray, folder: Path) -> None:
    write_image(folder / "large.jpg", repeated(image, 5472, 3648))
    print("A 20-megapixel frame:", peak_megabytes(checkpoint, folder / "large.jpg"))
    for length in (30, 300):
        writer = cv2.VideoWriter(str(folder / "clip.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 25, (640, 512))
        for number in range(length):
            writer.write(np.roll(repeated(image, 640, 512), number, 1))
        writer.release()
        print(f"A video of {length} frames:", peak_megabytes(checkpoint, folder / "clip.mp4"))


def speed(checkpoint: str, image: np.ndarray, folder: Path, peer_python: str, peer_model: str) -> None:
    frames = 4
    for number in range(frames):
        write_image(folder / f"4k/{number}.jpg", np.roll(repeated(image, 3840, 2160), 100 * number, 1))
    uavlit.predict(checkpoint, folder / "4k/0.jpg", device="cpu")
    started = time.monotonic()
    uavlit.predict(checkpoint, folder / "4k", conf=0.25, device="cpu")
    ours = (time.monotonic() - started) / frames
    command = [peer_python, Path(__file__).parent / "peers/sahi_run.py", peer_model, folder / "4k", str(os.cpu_count())]
    environment = os.environ | {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(folder)}
    theirs = float(subprocess.check_output(command, env=environment).split()[-1])
    print(f"A 4K frame: {ours:.2f} s, against {theirs:.2f} s for SAHI: {theirs / ours:.1f} times as fast")


def scoring(folder: Path, frames: int = 10_000) -> None:
    """Ten objects and 100 detections a frame, in every size bin and three poses, with an altitude by radius grid."""
    random = np.random.default_rng(0)
    boxes = np.hstack(
        [random.uniform(0, 600, (10 * frames, 2)), np.repeat(random.uniform(4, 40, (10 * frames, 1)), 2, 1)]
    )
    guesses = np.repeat(boxes, 10, 0) + random.normal(size=(100 * frames, 4)) * [6, 6, 0.5, 0.5]
    images = [
        {"id": n, "file_name": f"{n}.jpg", "width": 640, "height": 640, "altitude_m": n % 8, "radius_m": n % 7}
        for n in range(frames)
    ]
    annotations = [
        {"image_id": n // 10, "category_id": 1, "bbox": box, "pose": ("stand", "squat", "prone")[n % 3]}
        for n, box in enumerate(boxes.tolist())
    ]
    results = [
        {"image_id": n // 100, "category_id": 1, "bbox": box, "score": random.random()}
        for n, box in enumerate(guesses.round(2).tolist())
    ]
    (folder / "val.json").write_text(
        json.dumps({"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "person"}]})
    )
    (folder / "results.json").write_text(json.dumps(results))
    del results, annotations
    started = time.monotonic()
    slices = uavlit.score(folder / "val.json", folder / "results.json", overrides={"resamples": 0})["slices"]
    print(f"Reading and scoring {frames:,} frames in {len(slices)} slices: {time.monotonic() - started:.1f} s")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        scoring(Path(scratch))
        memory(sys.argv[1], read_image(sys.argv[2]), Path(scratch))
        if len(sys.argv) > 3:
            speed(sys.argv[1], read_image(sys.argv[2]), Path(scratch), *sys.argv[3:])
