"""Start-up time and memory on a very large set and on a tenth of it, and the loader workers' memory over two passes.

python benchmarks/scale.py FOLDER [yolo|coco|voc] [IMAGES]
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from uavlit.io.images import encoded
from uavlit.io.text import read_json

BOXES_PER_IMAGE = 10
SIDE, BOX = 32, 6.4  # pixels, of a frame and of an object


def write_set(root: Path, images: int, kind: str) -> None:
    random = np.random.default_rng(0)
    for split, count in {"train": images, "val": 20}.items():
        jpegs = [encoded(random.integers(256, size=(SIDE, SIDE, 3), dtype=np.uint8)) for _ in range(20)]
        (root / split / "images").mkdir(parents=True)
        for number in range(count):
            (root / f"{split}/images/{number:06}.jpg").write_bytes(jpegs[number % 20])
        WRITERS[kind](root / split, random.uniform(0, SIDE - BOX, (count, BOXES_PER_IMAGE, 2)))


def write_yolo(folder: Path, corners: np.ndarray) -> None:
    (folder / "labels").mkdir()
    for number, centres in enumerate((corners + BOX / 2) / SIDE):
        rows = (f"0 {x:.6f} {y:.6f} {BOX / SIDE:.6f} {BOX / SIDE:.6f}\n" for x, y in centres.tolist())
        (folder / f"labels/{number:06}.txt").write_text("".join(rows))


def write_voc(folder: Path, corners: np.ndarray) -> None:
    (folder / "Annotations").mkdir()
    for number, own in enumerate(corners):
        objects = (
            f"<object><name>drone</name><bndbox><xmin>{x:.2f}</xmin><ymin>{y:.2f}</ymin>"
            f"<xmax>{x + BOX:.2f}</xmax><ymax>{y + BOX:.2f}</ymax></bndbox></object>"
            for x, y in own.tolist()
        )
        (folder / f"Annotations/{number:06}.xml").write_text(f"<annotation>{''.join(objects)}</annotation>")


def write_coco(folder: Path, corners: np.ndarray) -> None:
    content = {
        "images": [{"id": number, "file_name": f"{number:06}.jpg"} for number in range(len(corners))],
        "annotations": [
            {"id": number, "image_id": number // BOXES_PER_IMAGE, "category_id": 1, "bbox": [x, y, BOX, BOX]}
            for number, (x, y) in enumerate(corners.reshape(-1, 2).round(2).tolist())
        ],
        "categories": [{"id": 1, "name": "drone"}],
    }
    (folder / "labels.json").write_text(json.dumps(content))


WRITERS = {"yolo": write_yolo, "voc": write_voc, "coco": write_coco}


def start_up(data: Path) -> str:
    """Seconds from the start of a `uavlit fit` process to the end of its first step, and all its CPU time."""
    out = data.with_name("run")
    shutil.rmtree(out, ignore_errors=True)
    keys = {"config": "conf/cpu.yaml", "data.real.path": data, "out": out, "trainer.max_steps": 1}
    command = [sys.executable, "-m", "uavlit", "fit", *(f"--{key}={value}" for key, value in keys.items())]
    environment = os.environ | {"XDG_CACHE_HOME": str(data.with_name("cache")), "WANDB_MODE": "offline"}
    started, cpu_before = time.time(), children_cpu_seconds()
    subprocess.run([*command, "--data.cache_mb=16"], capture_output=True, env=environment, check=True)
    seconds = read_json(out / "metrics.json")["training"]["ended_at"] - started
    return f"{seconds:.1f} s (CPU {children_cpu_seconds() - cpu_before:.1f} s)"


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def show_workers_memory(data: Path, images: int) -> None:
    from torch.utils.data import DataLoader

    from uavlit.config.schema import DataConfig
    from uavlit.data.mixture import read_mixture
    from uavlit.data.sampling.stream import Stream
    from uavlit.training.loaders import prepare_worker

    config = DataConfig.model_validate(
        {"real": data, "sampling": "resize", "image_size": 32, "augment": {"photometric": []}}
    )
    stream = Stream(read_mixture(config), config, seed=0, batch_size=500, cache_bytes=2**24)
    # A mosaic takes four frames, so this many groups go through every frame twice.
    groups = range(2 * images // (4 * stream.batch_size))
    for number, _ in enumerate(
        DataLoader(
            groups,
            None,
            num_workers=2,
            worker_init_fn=prepare_worker,
            collate_fn=lambda index: len(stream.group(index)),
        )
    ):
        if number % (len(groups) // 5) == 3 or number == len(groups) - 1:
            private = [f"{child.memory_full_info().uss / 1e6:.0f}" for child in psutil.Process().children()]
            print(
                f"after {2 * number / len(groups):.1f} passes, each worker's private MB: {', '.join(private)}",
                flush=True,
            )


def main(folder: Path, kind: str, images: int) -> None:
    shutil.rmtree(folder / "cache", ignore_errors=True)
    for count in (images // 10, images):
        data = folder / f"{kind}-{count}"
        if not data.exists():
            with ProcessPoolExecutor(1) as pool:  # or the runs below would inherit its peak of memory
                pool.submit(write_set, data, count, kind).result()
        first, second = start_up(data), start_up(data)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000  # of the largest process so far
        print(f"{count:,} images: first start {first}, second {second}, peak {peak:.0f} MB", flush=True)
    os.environ["XDG_CACHE_HOME"] = str(folder / "cache")
    show_workers_memory(data, images)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("kind", choices=WRITERS, nargs="?", default="yolo")
    parser.add_argument("images", type=int, nargs="?", default=200_000)
    main(**vars(parser.parse_args()))
