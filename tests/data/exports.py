"""One set of frames, written as each labelling tool would write it."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote
from xml.sax.saxutils import escape, quoteattr

import numpy as np
from support import picture, save, write

WIDTH, HEIGHT = 80, 64
CLASSES = ("piéton", "Car", "kite & line")
SPLITS = ("train", "val")


@dataclass(frozen=True)
class Frame:
    seed: int
    split: str
    path: str  # within its split, without a suffix
    suffix: str
    boxes: tuple  # of (class id, left, top, right, bottom)
    spelling: str  # of the path, in the labels

    @property
    def file(self):
        return self.path + self.suffix

    @property
    def named_boxes(self):
        return sorted((CLASSES[class_id], *corners) for class_id, *corners in self.boxes)

    def save(self, path):
        save(path, picture(self.seed, (WIDTH, HEIGHT)))


def random_frames(seed, count=10):
    """With nested folders, names that come in several of them, accents, and labels that spell a name otherwise."""
    random = np.random.default_rng(seed)
    folders = ["", "Flug Ä/", "vuelo/día 1/", "vuelo/", "survey/images/b/", "数据/"]
    paths = [folder + name for folder in folders for name in ("f0", "Émile 2", "DJI_0001", "a.b")]
    frames = []
    for split in SPLITS:
        for number, path in enumerate(random.choice(paths, count // 2, replace=False).tolist()):
            corners = random.integers(0, 40, (random.integers(number < 2, 4), 2))
            boxes = [
                (int(random.integers(3)), *at.tolist(), *(at + random.integers(2, 20, 2)).tolist()) for at in corners
            ]
            spellings = [path, path, path.upper(), unicodedata.normalize("NFD", path)]
            suffix = str(random.choice([".jpg", ".JPG", ".png"]))
            frames.append(
                Frame(1000 * seed + len(frames), split, path, suffix, tuple(boxes), str(random.choice(spellings)))
            )
    return frames


def plain_frames(count=6):
    """f0.jpg and so on, each with a box of each of the first two classes. The last two are the val split."""
    return [
        Frame(n, SPLITS[n >= count - 2], f"f{n}", ".jpg", ((0, n + 1, 5, n + 9, 25), (1, 40, 30, 60, 40)), f"f{n}")
        for n in range(count)
    ]


def in_split(frames, split):
    return [frame for frame in frames if frame.split == split]


def yolo_rows(frame, after=""):
    return "".join(
        f"{class_id} {(left + right) / 2 / WIDTH:.6f} {(top + bottom) / 2 / HEIGHT:.6f} "
        f"{(right - left) / WIDTH:.6f} {(bottom - top) / HEIGHT:.6f}{after}\n"
        for class_id, left, top, right, bottom in frame.boxes
    )


def voc_xml(frame):
    objects = "".join(
        f"<object><name>{escape(name)}</name><bndbox><xmin>{left}</xmin><ymin>{top}</ymin>"
        f"<xmax>{right}</xmax><ymax>{bottom}</ymax></bndbox></object>"
        for name, left, top, right, bottom in frame.named_boxes
    )
    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
    return f"<annotation><filename>{Path(frame.file).name}</filename>{size}{objects}</annotation>"


def coco_content(frames, prefix=""):
    boxes = [(number, box) for number, frame in enumerate(frames, 1) for box in frame.boxes]
    return {
        "categories": [{"id": number, "name": name} for number, name in enumerate(CLASSES, 1)],
        "images": [
            {"id": number, "file_name": prefix + frame.spelling + frame.suffix, "width": WIDTH, "height": HEIGHT}
            for number, frame in enumerate(frames, 1)
        ],
        "annotations": [
            {"id": number, "image_id": image, "category_id": class_id + 1, "bbox": [x, y, right - x, bottom - y]}
            for number, (image, (class_id, x, y, right, bottom)) in enumerate(boxes)
        ],
    }


def cvat_xml(body, meta=""):
    labels = "".join(f"<label><name>{escape(name)}</name><type>any</type></label>" for name in CLASSES)
    task = f"<task>{meta}<labels>{labels}</labels></task>"
    return f"<annotations><version>1.1</version><meta>{task}</meta>{body}</annotations>"


def _corners(left, top, right, bottom):
    return f'xtl="{left}" ytl="{top}" xbr="{right}" ybr="{bottom}"'


def _lines(rows):
    return "".join(f"{row}\n" for row in rows)


def _per_image(root, frames, images, labels, suffix, content):
    """`images` and `labels` are folders, in which {} stands for the split."""
    for frame in frames:
        frame.save(root / images.format(frame.split) / frame.file)
        write(root / labels.format(frame.split) / (frame.spelling + suffix), content(frame))


def _save_all(root, frames, folder):
    for frame in frames:
        frame.save(root / folder.format(frame.split) / frame.file)


def _names_yaml():
    return f"names: {list(CLASSES)}\n"


def ultralytics(root, frames):
    _per_image(root, frames, "images/{}", "labels/{}", ".txt", yolo_rows)
    write(root / "data.yaml", "train: images/train\nval: images/val\n" + _names_yaml())


def roboflow_yolo(root, frames):
    _per_image(root, frames, "{}/images", "{}/labels", ".txt", yolo_rows)
    (root / "val").rename(root / "valid")
    write(root / "data.yaml", "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n" + _names_yaml())
    write(root / "README.roboflow.txt", "Exported on May 1 2024 at 9 15")


def cvat_ultralytics(root, frames):
    _per_image(root, frames, "images/{}", "labels/{}", ".txt", lambda frame: yolo_rows(frame, " 7"))
    for split in SPLITS:
        write(root / f"{split}.txt", _lines(f"data/images/{split}/{one.file}" for one in in_split(frames, split)))
    write(root / "data.yaml", "Train: train.txt\nValidation: val.txt\npath: .\n" + _names_yaml())


def cvat_yolo(root, frames):
    _per_image(root, frames, "obj_{}_data", "obj_{}_data", ".txt", yolo_rows)
    for split in SPLITS:
        rows = (f"data/obj_{split}_data/{one.spelling}{one.suffix}" for one in in_split(frames, split))
        write(root / f"{split}.txt", _lines(rows))
    write(root / "obj.names", _lines(CLASSES))
    write(root / "obj.data", "classes = 3\ntrain = data/train.txt\nvalid = data/val.txt\nnames = data/obj.names\n")


def label_studio_yolo(root, frames):
    _per_image(root, frames, "images/{}", "labels/{}", ".txt", yolo_rows)
    write(root / "classes.txt", _lines(CLASSES))
    write(
        root / "notes.json",
        {"categories": [{"id": n, "name": name} for n, name in enumerate(CLASSES)], "info": {"year": 2025}},
    )


def labelimg_yolo(root, frames):
    _per_image(root, frames, "{}", "{}", ".txt", yolo_rows)
    for folder in {file.parent for file in root.rglob("*.txt")}:
        write(folder / "classes.txt", _lines(CLASSES))


def labelimg_voc(root, frames):
    _per_image(root, frames, "{}", "{}", ".xml", voc_xml)


def cvat_voc(root, frames):
    _per_image(root, frames, "JPEGImages/{}", "Annotations/{}", ".xml", voc_xml)
    for split in SPLITS:
        write(root / f"ImageSets/Main/{split}.txt", _lines(f"{split}/{one.path}" for one in in_split(frames, split)))
    write(root / "labelmap.txt", "# label:color_rgb:parts:actions\n" + _lines(f"{name}:::" for name in CLASSES))


def cvat_coco(root, frames):
    _save_all(root, frames, "images/{}")
    for split in SPLITS:
        write(root / f"annotations/instances_{split.title()}.json", coco_content(in_split(frames, split)))


def roboflow_coco(root, frames):
    _save_all(root, frames, "{}")
    for split in SPLITS:
        content = coco_content(in_split(frames, split))
        categories = [category | {"supercategory": "things"} for category in content["categories"]]
        content["categories"] = [{"id": 0, "name": "things", "supercategory": "none"}, *categories]
        write(root / split / "_annotations.coco.json", content)


def fiftyone_coco(root, frames):
    _save_all(root, frames, "{}/data")
    for split in SPLITS:
        write(root / split / "labels.json", coco_content(in_split(frames, split)))


def label_studio_coco(root, frames):
    _save_all(root, frames, "{}/images")
    for split in SPLITS:
        write(root / split / "result.json", coco_content(in_split(frames, split), "../../media/upload/3/"))


def cvat_for_images(root, frames):
    _save_all(root, frames, "images/{}")
    images = (
        f'<image id="{number}" name={quoteattr(frame.spelling + frame.suffix)} subset="{frame.split.title()}" '
        f'width="{WIDTH}" height="{HEIGHT}">'
        + "".join(f"<box label={quoteattr(name)} {_corners(*box)}/>" for name, *box in frame.named_boxes)
        + "</image>"
        for number, frame in enumerate(frames)
    )
    write(root / "annotations.xml", cvat_xml("\n".join(images)))


def cvat_for_video(root, frames):
    for split in SPLITS:
        own, tracks = in_split(frames, split), []
        for number, frame in enumerate(own):
            frame.save(root / f"{split}/images/frame_{number:06}.PNG")
            tracks += [
                f'<track label={quoteattr(name)}><box frame="{number}" outside="0" keyframe="1" {_corners(*box)}/>'
                f'<box frame="{number + 1}" outside="1" keyframe="1" {_corners(*box)}/></track>'
                for name, *box in frame.named_boxes
            ]
        span = f"<start_frame>0</start_frame><stop_frame>{len(own) - 1}</stop_frame>"
        write(root / split / "annotations.xml", cvat_xml("\n".join(tracks), span))


def _percent_regions(frame):
    return [
        {
            "x": 100 * left / WIDTH,
            "y": 100 * top / HEIGHT,
            "width": 100 * (right - left) / WIDTH,
            "height": 100 * (bottom - top) / HEIGHT,
            "rotation": 0,
            "rectanglelabels": [name],
        }
        for name, left, top, right, bottom in frame.named_boxes
    ]


def _label_studio(root, frames, task):
    _save_all(root, frames, "images/{}")
    for split in SPLITS:
        own = in_split(frames, split)
        addresses = [f"/data/local-files/?d={quote(f'share/{split}/{one.spelling}{one.suffix}')}" for one in own]
        write(root / f"{split}.json", list(map(task, own, addresses)))


def label_studio_json(root, frames):
    def task(frame, address):
        size = {"original_width": WIDTH, "original_height": HEIGHT}
        results = [size | {"type": "rectanglelabels", "value": region} for region in _percent_regions(frame)]
        return {"data": {"image": address}, "annotations": [{"result": results, "was_cancelled": False}]}

    _label_studio(root, frames, task)


def label_studio_json_min(root, frames):
    _label_studio(root, frames, lambda frame, at: {"image": at, "annotation_id": 1, "label": _percent_regions(frame)})


def _labelme(frame, image_path, points):
    shapes = [{"label": name, "points": points(*box), "shape_type": "rectangle"} for name, *box in frame.named_boxes]
    return {"shapes": shapes, "imagePath": image_path, "imageWidth": WIDTH, "imageHeight": HEIGHT, "imageData": None}


def labelme(root, frames):
    def content(frame):  # drawn from the bottom right
        return _labelme(frame, Path(frame.file).name, lambda left, top, right, bottom: [[right, bottom], [left, top]])

    _per_image(root, frames, "{}", "{}", ".json", content)


def x_anylabeling(root, frames):
    def content(frame):
        image_path = "..\\" * (2 + frame.path.count("/")) + f"images/{frame.split}/{frame.file}".replace("/", "\\")
        return _labelme(
            frame, image_path, lambda x, y, right, bottom: [[x, y], [right, y], [right, bottom], [x, bottom]]
        )

    _per_image(root, frames, "images/{}", "labels/{}", ".json", content)


def labelimg_create_ml(root, frames):
    for frame in frames:
        boxes = [
            {"label": name, "coordinates": {"x": (x + r) / 2, "y": (y + b) / 2, "width": r - x, "height": b - y}}
            for name, x, y, r, b in frame.named_boxes
        ]
        frame.save(root / frame.split / frame.file)
        write(root / frame.split / f"{frame.path}.json", [{"image": Path(frame.file).name, "annotations": boxes}])


def mot(root, frames):
    for split in SPLITS:
        folder, rows = root / split / "Flug Ä", []
        for number, frame in enumerate(in_split(frames, split), 1):
            frame.save(folder / f"img1/{number:06}{frame.suffix}")
            rows += [
                f"{number},-1,{x},{y},{r - x},{b - y},1,{class_id + 1},1.0" for class_id, x, y, r, b in frame.boxes
            ]
        write(folder / "gt/gt.txt", _lines(rows))
        write(folder / "gt/labels.txt", _lines(CLASSES))
        write(folder / "seqinfo.ini", f"[Sequence]\nimDir=img1\nseqLength={len(in_split(frames, split))}\n")


def visdrone(root, frames):
    """Its classes are fixed, and its folders flat."""
    for number, frame in enumerate(frames):
        folder, stem = root / f"VisDrone2019-DET-{frame.split}", f"{number % 5}_{Path(frame.path).name}"
        frame.save(folder / f"images/{stem}{frame.suffix}")
        rows = (f"{x},{y},{r - x},{b - y},1,{class_id + 1},0,0" for class_id, x, y, r, b in frame.boxes)
        write(folder / f"annotations/{stem}.txt", _lines(rows))


WRITERS = {
    "yolo": [ultralytics, roboflow_yolo, cvat_ultralytics, cvat_yolo, label_studio_yolo, labelimg_yolo],
    "voc": [labelimg_voc, cvat_voc],
    "coco": [cvat_coco, roboflow_coco, fiftyone_coco, label_studio_coco],
    "cvat": [cvat_for_images, cvat_for_video],
    "label-studio": [label_studio_json, label_studio_json_min],
    "labelme": [labelme, x_anylabeling],
    "create-ml": [labelimg_create_ml],
    "mot": [mot],
    "visdrone": [visdrone],
}
