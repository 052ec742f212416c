"""Writes one random set through datumaro and supervision, and compares uavlit's counts with each library's own.

python benchmarks/exporters.py FOLDER UAVLIT

Run it with a Python that has those two libraries. UAVLIT is the command, in its own environment.
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import datumaro
import numpy as np
import supervision

CLASSES = ["person", "car", "vélo"]
IMAGES, HEIGHT, WIDTH = 40, 96, 128
# Each exporter of datumaro's, with the importer that reads its files back.
DATUMARO = {
    "coco_instances": "coco_instances",
    "coco": "coco_instances",
    "yolo": "yolo",
    "yolo_ultralytics": None,  # whose importer fails on subfolders, so the counts are those from before the export
    "voc": "voc_detection",
    "voc_detection": "voc_detection",
    "cvat": "cvat",
    "mot_seq_gt": "mot_seq",
}
Sample = tuple[np.ndarray, np.ndarray, np.ndarray]  # pixels, (n, 4) corners and (n,) class ids
Result = tuple[Path, int, int]  # a folder, and the images and boxes that the library finds in it


def samples() -> Iterator[Sample]:
    random = np.random.default_rng(0)
    for _ in range(IMAGES):
        corners = random.integers(1, 70, (random.integers(5), 2))
        boxes = np.hstack([corners, corners + random.integers(3, 20, corners.shape)]).astype(float)
        pixels = cv2.resize(random.integers(256, size=(6, 8, 3), dtype=np.uint8), (WIDTH, HEIGHT))
        yield pixels, boxes, random.integers(len(CLASSES), size=len(boxes))


def through_datumaro(folder: Path) -> Iterator[Result]:
    for exporter, importer in DATUMARO.items():
        is_sequence, items = exporter == "mot_seq_gt", []
        for number, (pixels, boxes, labels) in enumerate(samples()):
            item = datumaro.DatasetItem(
                str(number + 1) if is_sequence else f"día {number // 8}/frame {number % 8}",
                subset="val" if number % 4 == 0 and not is_sequence else "train",
                media=datumaro.Image.from_numpy(pixels, ext=".jpg"),
                annotations=[
                    datumaro.Bbox(left, top, right - left, bottom - top, label=int(label))
                    for (left, top, right, bottom), label in zip(boxes.tolist(), labels, strict=True)
                ],
            )
            items.append(item)
        out = folder / f"datumaro-{exporter}"
        data = datumaro.Dataset.from_iterable(items, categories=CLASSES)
        data.export(str(out), exporter, save_media=True)
        back = datumaro.Dataset.import_from(str(out), importer) if importer else data
        yield out, len(back), sum(isinstance(one, datumaro.Bbox) for item in back for one in item.annotations)


def through_supervision(folder: Path) -> Iterator[Result]:
    (folder / "frames").mkdir()
    annotations = {}
    for number, (pixels, boxes, labels) in enumerate(samples()):
        cv2.imwrite(path := str(folder / f"frames/frame {number}.jpg"), pixels)
        annotations[path] = supervision.Detections(xyxy=boxes, class_id=labels)
    data = supervision.DetectionDataset(CLASSES, list(annotations), annotations)
    for name, targets in {
        "yolo": ("images", "labels", "data.yaml"),
        "coco": ("images", "annotations.json"),
        "pascal_voc": ("images", "annotations"),
    }.items():
        out = folder / f"supervision-{name}"
        paths = [str(out / target) for target in targets]
        getattr(data, f"as_{name}")(*paths)
        back = getattr(supervision.DetectionDataset, f"from_{name}")(*paths)
        yield out, len(back), sum(map(len, back.annotations.values()))


def main(folder: Path, uavlit: str) -> int:
    folder.mkdir(parents=True)
    differing = 0
    for out, images, boxes in [*through_datumaro(folder), *through_supervision(folder)]:
        found = json.loads(subprocess.run([uavlit, "inspect", out, "--json"], capture_output=True, check=True).stdout)
        ours = [sum(split[key] for split in found["splits"].values()) for key in ("images", "boxes")]
        differing += ours != [images, boxes]
        print(f"{out.name}: {images} images, {boxes} boxes; uavlit {ours}, {len(found['problems'])} problems")
    return differing


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2]))
