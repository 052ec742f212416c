"""Small data sets in the real on-disk formats, and short ways to run the product."""

import contextlib
import csv
import io
import json
import os
import subprocess
import sys
import zlib
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
import torch
import yaml
from lightning import Callback
from lightning.pytorch.callbacks import Checkpoint

import uavlit
from uavlit.boxes import Detections
from uavlit.cli import main
from uavlit.config.model import ModelConfig
from uavlit.config.recipes import load
from uavlit.config.schema import FitConfig, SourceConfig
from uavlit.data.mixture import read_mixture
from uavlit.data.records import STILL, Records, offsets_of
from uavlit.data.sampling.stream import Stream
from uavlit.data.sources import chosen_frames, read_scored
from uavlit.models.parts import new_loss

ROW = "0 0.5 0.5 0.2 0.1\n"
TINY = {
    "model": {"size": "n", "strides": [8, 16]},
    "data": {"image_size": 64, "batch_size": 4, "workers": 0, "zoom": 1},
    "eval": {"gallery": 0, "resamples": 0},
    "trainer": {"max_steps": 4, "enable_progress_bar": False, "limit_val_batches": 0, "accelerator": "cpu"},
}


def picture(seed, size_wh=(96, 64), boxes=()):
    """Smooth dark noise, with a bright square in each box."""
    coarse = np.random.default_rng(seed).integers(0, 110, (6, 8, 3), np.uint8)
    image = cv2.resize(coarse, size_wh, interpolation=cv2.INTER_CUBIC)
    for left, top, right, bottom in np.array(boxes, int).reshape(-1, 4):
        image[top:bottom, left:right] = 250
    return image


def save(path, image=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    image = picture(zlib.crc32(str(path).encode()), (100, 100)) if image is None else image
    path.write_bytes(cv2.imencode(path.suffix.lower(), image)[1].tobytes())
    return path


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return path


def make_yolo(root, train=8, val=4, seed=0, names=("spot",), size_wh=(96, 64), sides=(7, 14), metadata=False):
    random = np.random.default_rng(seed)
    width, height = size_wh
    table = ["image,altitude_m,pitch_deg"]
    for split, count in {"train": train, "val": val}.items():
        for number in range(count):
            boxes, rows = [], []
            for half in range(2):
                side = random.integers(*sides)
                left, top = half * width // 2 + random.integers(1, width // 2 - side), random.integers(1, height - side)
                boxes.append((left, top, left + side, top + side))
                x, y = (left + side / 2) / width, (top + side / 2) / height
                rows.append(f"{half % len(names)} {x} {y} {side / width} {side / height}\n")
            name = f"{split}/{split}{number:03}"
            save(root / f"images/{name}.png", picture(random.integers(2**31), size_wh, boxes))
            write(root / f"labels/{name}.txt", "".join(rows))
            table.append(f"images/{name}.png,{(30, 60, 90)[number % 3]},{45 if number % 3 == 0 or number % 2 else 90}")
    write(
        root / "data.yaml",
        yaml.safe_dump({"train": "images/train", "names": list(names)} | ({"val": "images/val"} if val else {})),
    )
    if metadata:
        write(root / "meta.csv", "\n".join(table) + "\n")
    return root


def one_frame(
    root, label=ROW, image="images/train/a.jpg", label_file="labels/train/a.txt", description="names: [drone]"
):
    save(root / image)
    write(root / label_file, label)
    if description:
        write(root / "data.yaml", description)
    return root


def make_coco(root, frames, categories, split="train"):
    """`frames` has a list of annotations for each 100 x 100 image."""
    images, annotations = [], []
    for number, boxes in enumerate(frames):
        save(root / "images" / split / f"{split}{number}.png")
        images.append({"id": 10 + number, "file_name": f"{split}{number}.png", "width": 100, "height": 100})
        annotations += [{"id": len(annotations) + 1 + i, "image_id": 10 + number, **box} for i, box in enumerate(boxes)]
    named = [{"id": key, "name": name} for key, name in categories.items()]
    return write(
        root / "annotations" / f"{split}.json", {"images": images, "annotations": annotations, "categories": named}
    )


def read(path, split="train", **keys):
    source = SourceConfig(path=path, **keys)
    return chosen_frames(read_scored(source, split).records, source)


def config_for(data, keys=None):
    return load(FitConfig, TINY, {"data.real.path": data} | (keys or {}))


def stream_for(data, keys=None, processes=1, cache_bytes=2**24):
    config = config_for(data, keys)
    return Stream(read_mixture(config.data), config.data, config.seed, config.data.batch_size // processes, cache_bytes)


def train(data, out, keys=None, **options):
    return uavlit.fit(TINY, {"data.real.path": data} | (keys or {}), out, **options)


def quiet_trainer(**options):
    import lightning

    off = ("logger", "enable_progress_bar", "enable_model_summary", "enable_checkpointing")
    return lightning.Trainer(**dict.fromkeys(off, False) | {"accelerator": "cpu", "num_sanity_val_steps": 0} | options)


def tiny_recipe(folder, data):
    return write(folder / "tiny.yaml", yaml.safe_dump(TINY | {"data.real.path": str(data)}))


def command(*words):
    """The exit code, and what was printed to standard output and to standard error."""
    with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()) as error:
        code = main([str(word) for word in words])
    return code, out.getvalue(), error.getvalue()


def start(*words, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "uavlit", *map(str, words)], stderr=subprocess.PIPE, text=True, **options
    )


def weights(folder, name="last.ckpt"):
    return torch.load(folder / name, weights_only=True)["state_dict"]


def rows_of(path):
    return list(csv.DictReader(io.StringIO(path.read_text())))


def truth_of(frames, classes=("thing",), size_wh=(640, 640), **metadata):
    """`frames` has for each frame a list of (left, top, right, bottom[, label[, ignored[, pose]]])."""
    rows = [(*row, *(0, False, "")[len(row) - 4 :]) for frame in frames for row in frame]
    count = len(frames)
    names = np.array([f"{number}.png" for number in range(count)])
    return Records(
        paths=names,
        positions=np.full(count, STILL),
        names=names,
        ids=np.arange(count),
        sizes=np.tile(size_wh, (count, 1)),
        faults=np.zeros(count, int),
        times=np.zeros(count, int),
        thumbnails=np.zeros((count, 64), np.uint8),
        digests=np.arange(1, count + 1, dtype=np.uint64),
        offsets=offsets_of([len(frame) for frame in frames]),
        boxes=np.array([row[:4] for row in rows], float).reshape(-1, 4),
        labels=np.array([row[4] for row in rows], int),
        ignored=np.array([row[5] for row in rows], bool),
        poses=np.array([row[6] for row in rows], str),
        classes=classes,
        category_ids=tuple(range(len(classes))),
        metadata={key: np.array(values, str) for key, values in metadata.items()},
    )


def found(*rows):
    """Detections from rows of (left, top, right, bottom, score[, label])."""
    table = np.array([(*row, 0)[:6] for row in rows], float).reshape(-1, 6)
    return Detections(table[:, :4], table[:, 4], table[:, 5].astype(int))


class Sabotage(Checkpoint):
    """Does one bad thing, once a step has been taken and saved. A recipe names it by class_path."""

    def __init__(self, step, kind):
        self.step, self.kind = step, kind

    def on_train_batch_end(self, trainer, module, *ignored):
        if trainer.global_step == self.step:
            if self.kind == "crash":
                raise RuntimeError("the power went out")
            if self.kind == "gpu":
                raise torch.OutOfMemoryError("CUDA out of memory")
            if self.kind == "nan":
                module.network.backbone.layers[0].conv.weight.data[0] = float("nan")
            if self.kind == "worker":
                import multiprocessing

                multiprocessing.active_children()[-1].kill()


def sabotage(step, kind="crash"):
    return {"trainer.callbacks": [{"class_path": "support.Sabotage", "init_args": {"step": step, "kind": kind}}]}


class Witness(Callback):
    """Notes where each step was taken."""

    def __init__(self, file):
        self.file = Path(file)

    def on_train_batch_end(self, trainer, module, *ignored):
        note = {
            "node": os.environ["NODE"],
            "seed": trainer.datamodule.seed,
            "step": trainer.global_step,
            "processes": trainer.world_size,
        }
        with self.file.open("a") as file:
            file.write(
                json.dumps(note | {"weights": sum(one.sum().item() for one in module.network.parameters())}) + "\n"
            )


def loss_terms(network, images, targets):
    """Of the loss that goes with the network's head."""
    loss = new_loss(ModelConfig(), network, network.head.classes).to(targets.device)
    outputs = network.raw_outputs(images)
    with torch.autocast(images.device.type, enabled=False):
        return torch.stack(list(loss(outputs, targets, images.shape[1]).values()))


class FaultyAugmentation:
    def __call__(self, image, boxes, random):
        raise RuntimeError("a bug of the user's")


def write_video(path, frames, times=None, codec="libx264", **options):
    """At ten frames a second, or at these times in milliseconds."""
    with av.open(str(path), "w", container_options={"movflags": "faststart"} if path.suffix == ".mp4" else {}) as file:
        stream = file.add_stream(codec, 10, {"g": "5"} | options)
        stream.codec_context.height, stream.codec_context.width, _ = frames[0].shape
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if times:
            stream.codec_context.time_base = Fraction(1, 1000)
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts, frame.time_base = (times[number], Fraction(1, 1000)) if times else (number, Fraction(1, 10))
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return path
