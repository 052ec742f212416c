"""From pixels to boxes: NMS, tiles, footage and ONNX."""

import json
import shutil
import socket
import subprocess
import sys
import threading

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import command, make_coco, make_yolo, picture, save, train

import uavlit
from uavlit import UserError
from uavlit.boxes import Detections
from uavlit.config.card import ModelCard
from uavlit.config.schema import EvalConfig
from uavlit.inference.detector import Detector, Engine
from uavlit.inference.loading import load_trained
from uavlit.inference.nms import suppressed
from uavlit.inference.tiling import tiles
from uavlit.io.drawing import annotated


def blob_detector(batch_pixels=10**6, fixed=None, card=None, **keys):
    """Reports each patch of pure red, green or blue that it can see, twice; a cut one as it is cut."""

    def run(images):
        outputs = np.zeros((len(images), 4000, 5), np.float32)
        for rows, image in zip(outputs, images, strict=True):
            stats = np.concatenate(
                [cv2.connectedComponentsWithStats((image[..., c] > 200).astype(np.uint8))[2][1:] for c in range(3)]
            )
            boxes = np.column_stack([stats[:, :2], stats[:, :2] + stats[:, 2:4], np.full(len(stats), 0.9)])
            rows[: 2 * len(stats)] = np.concatenate([boxes, boxes - [0, 0, 0, 0.125, 0.1]])
        return outputs

    return Detector(
        Engine(run, batch_pixels, fixed),
        ModelCard(classes=("a",), category_ids=(0,), stride=32, **card or {}),
        EvalConfig(**keys),
    )


def frame_with(boxes, size_wh):
    frame = np.zeros((size_wh[1], size_wh[0], 3), np.uint8)
    for number, (left, top, right, bottom) in enumerate(boxes):
        frame[top:bottom, left:right, number % 3] = 255
    return frame


def boxes_of(detector, frame):
    return sorted(detector([frame])[0].boxes.tolist())


@given(st.integers(1, 3000), st.integers(1, 3000), st.sampled_from([256, 640]), st.sampled_from([128, 160]))
def test_tiles_cover_every_pixel_and_stay_within_their_size(width, height, longest, overlap):
    covered = np.zeros((height, width), bool)
    for tile in tiles(width, height, longest, overlap, 32):
        left, top, right, bottom = tile.rect
        assert 0 < right - left <= longest
        assert 0 < bottom - top <= longest
        covered[top:bottom, left:right] = True
    assert covered.all()


@given(st.integers(0, 900), st.integers(0, 500), st.integers(4, 100))
def test_a_seam_neither_splits_nor_doubles_an_object(left, top, side):
    box = [left, top, left + side, top + side]
    assert boxes_of(blob_detector(tile=320), frame_with([box], (1000, 600))) == [box]


@pytest.mark.parametrize("tile", [None, 256])
def test_overlapping_neighbours_stay_two(tile):
    boxes = [[186, 100, 194, 108], [191, 100, 199, 108]]
    assert boxes_of(blob_detector(tile=tile), frame_with(boxes, (384, 200))) == boxes


@pytest.mark.parametrize("size_wh", [(100, 60), (641, 640), (1, 1)])
@pytest.mark.parametrize("options", [{"tile": 640}, {"fixed": (320, 256)}])
def test_frames_smaller_or_barely_larger_than_a_tile(size_wh, options):
    corner = [max(0, size_wh[0] - 5), max(0, size_wh[1] - 5), *size_wh]
    assert boxes_of(blob_detector(**options), frame_with([corner], size_wh)) == [corner]
    assert boxes_of(blob_detector(**options), frame_with([], size_wh)) == []


def test_crowds_are_whole_and_the_same_at_any_batch_size():
    boxes = [[x, y, x + 8, y + 8] for x in range(4, 630, 16) for y in range(4, 630, 16)]
    frame = frame_with(boxes, (640, 640))
    assert [sorted(found.boxes.tolist()) for found in blob_detector(10**7)([frame] * 8)] == [boxes] * 8
    assert boxes_of(blob_detector(1, tile=320), frame) == boxes_of(blob_detector(4 * 320**2, tile=320), frame) == boxes


@pytest.mark.parametrize("seed", range(3))
def test_among_very_many_candidates_each_object_keeps_its_best_one(seed):
    random = np.random.default_rng(seed)
    corners = 12.0 * np.argwhere(np.ones((71, 59))).repeat(3, 0) + random.uniform(0, 1, (71 * 59 * 3, 2))
    scores = random.permutation(len(corners)) + 1.0
    found = Detections(np.hstack([corners, corners + 14]), scores, np.zeros(len(scores), int))
    assert suppressed(found, 0.6).scores.tolist() == sorted(scores.reshape(-1, 3).max(1), reverse=True)


@pytest.mark.parametrize("card", [{"resize_to": 320}, {"zoom": 0.25}], ids=str)
def test_boxes_come_back_in_the_frames_own_pixels(card):
    assert boxes_of(blob_detector(card=card), frame_with([[400, 200, 480, 240]], (1280, 720))) == [[400, 200, 480, 240]]


def test_objects_larger_than_a_training_window_are_found(tmp_path):
    data = make_yolo(tmp_path / "data", 12, 4, size_wh=(256, 160), sides=(70, 110))
    assert train(data, tmp_path / "run", {"trainer.max_steps": 200, "data.batch_size": 8})["ap50"] > 0.6


@pytest.mark.parametrize(("size_wh", "sides", "zoom"), [((512, 320), (98, 120), 0.25), ((48, 32), (3, 6), 2)])
def test_the_laptop_recipe_zooms_to_the_objects_and_its_export_does_too(tmp_path, size_wh, sides, zoom):
    data = make_yolo(tmp_path / "data", 12, 4, size_wh=size_wh, sides=sides)
    keys = {"data.real.path": data, "data.image_size": 64, "trainer.max_steps": 150, "eval.gallery": 1}
    metrics = uavlit.fit("conf/cpu.yaml", keys | {"trainer.limit_val_batches": 0}, tmp_path / "run")
    assert metrics["ap50"] > 0.8
    assert load_trained(tmp_path / "run/last.ckpt").card.zoom == zoom
    exported = uavlit.export(tmp_path / "run/last.ckpt", tmp_path / "model.onnx")
    assert uavlit.validate(exported, data)["ap50"] == pytest.approx(metrics["ap50"], abs=0.05)


def test_a_resumed_run_keeps_its_zoom_when_the_data_has_grown(tmp_path):
    data = make_yolo(tmp_path / "data", size_wh=(256, 160), sides=(50, 62))
    train(data, tmp_path / "run", {"data.zoom": "auto"})
    shutil.copytree(
        make_yolo(tmp_path / "more", 0, 30, seed=1) / "images/val", data / "images/train", dirs_exist_ok=True
    )
    shutil.copytree(tmp_path / "more/labels/val", data / "labels/train", dirs_exist_ok=True)
    uavlit.fit(overrides={"trainer.max_steps": 6}, out=tmp_path / "run", resume=True)
    assert load_trained(tmp_path / "run/last.ckpt").card.zoom == 0.5


def test_predict_a_folder_then_score_it(trained, spots, tmp_path):
    out = tmp_path / "found.json"
    assert (
        command(
            "predict",
            "--ckpt",
            trained / "last.ckpt",
            "--source",
            spots / "images/val",
            "--out",
            out,
            "--conf",
            0.001,
            "--draw",
            tmp_path / "drawn",
        )[0]
        == 0
    )
    assert set(json.loads(out.read_text())[0]) == {"file_name", "image_id", "category_id", "category", "bbox", "score"}
    assert len(list((tmp_path / "drawn").glob("*.png"))) == 12
    assert uavlit.score(spots, out)["ap"] == pytest.approx(
        json.loads((trained / "metrics.json").read_text())["ap"], abs=1e-3
    )


def test_predictions_carry_the_datas_own_class_ids(tmp_path):
    for split in ("train", "val"):
        make_coco(tmp_path / "data", [[{"category_id": 7, "bbox": [9, 9, 9, 9]}]], {1: "person", 7: "car"}, split)
    train(tmp_path / "data", tmp_path / "run")
    rows = uavlit.predict(tmp_path / "run/last.ckpt", tmp_path / "data/images/val", conf=0)
    assert {(row["category_id"], row["category"]) for row in rows} == {(1, "person"), (7, "car")}


def test_predict_uses_the_checkpoints_own_threshold(trained, spots):
    best = json.loads((trained / "metrics.json").read_text())["operating_points"]["best_f1"]
    rows = uavlit.predict(trained / "last.ckpt", spots / "images/val", device="cpu")
    assert min(row["score"] for row in rows) == best["threshold"]
    assert len(rows) == round(24 * best["recall"] / best["precision"])


def test_a_bad_image_is_named_and_costs_no_other_results(trained, tmp_path):
    save(tmp_path / "in/good.png", picture(0, boxes=[(20, 20, 30, 30)]))
    (tmp_path / "in/bad.jpg").write_bytes(b"no picture")
    code, _, message = command(
        "predict",
        "--ckpt",
        trained / "last.ckpt",
        "--source",
        tmp_path / "in",
        "--out",
        tmp_path / "found.json",
        "--conf",
        0.3,
    )
    assert (code, "bad.jpg" in message) == (2, True)
    assert [row["file_name"] for row in json.loads((tmp_path / "found.json").read_text())] == ["good.png"]
    with pytest.raises(UserError, match="among the source's own files"):
        uavlit.predict(trained / "last.ckpt", tmp_path / "in", draw=tmp_path / "in")


def test_the_time_and_place_of_a_photograph_come_along(trained, tmp_path):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0x9003] = "2024:05:01 10:20:30"
    exif.get_ifd(0x8825).update({1: "S", 2: (33.0, 30.0, 36.0), 3: "E", 4: (151.0, 15.0, 0.0), 6: 80.5})
    Image.fromarray(picture(0, boxes=[(20, 20, 30, 30)])).save(tmp_path / "a.jpg", exif=exif)
    row = uavlit.predict(trained / "last.ckpt", tmp_path / "a.jpg", conf=0.1)[0]
    assert [row[key] for key in ("timestamp", "latitude", "longitude", "gps_altitude_m")] == [
        "2024-05-01T10:20:30",
        -33.51,
        151.25,
        80.5,
    ]


def moving_square(count):
    return [picture(0, boxes=[(10 + 5 * number, 20, 20 + 5 * number, 30)]) for number in range(count)]


def test_video(trained, tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, (96, 64))
    for frame in moving_square(10):
        writer.write(frame)
    writer.release()
    out = uavlit.predict(
        trained / "last.ckpt", tmp_path / "clip.avi", tmp_path / "found.jsonl", 0.3, tmp_path / "drawn", every=3
    )
    rows = [json.loads(line) for line in out.read_text().splitlines()]
    assert [(row["frame"], row["time_s"]) for row in rows] == [(0, 0), (3, 0.3), (6, 0.6), (9, 0.9)]
    assert [row["bbox"][0] for row in rows] == pytest.approx([10, 25, 40, 55], abs=2.5)
    assert cv2.VideoCapture(str(tmp_path / "drawn/clip.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 4


def test_a_live_streams_results_are_on_disk_while_it_runs(trained, tmp_path):
    out, seen_early = tmp_path / "live.jsonl", []

    def camera(server):
        with server.accept()[0] as connection:
            connection.recv(4096)
            connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n")
            jpeg = cv2.imencode(".jpg", moving_square(1)[0])[1].tobytes()
            for _ in range(3000):
                connection.sendall(
                    b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)
                )
                if out.exists() and out.stat().st_size:
                    seen_early.append(out.stat().st_size)
                    return
                threading.Event().wait(0.01)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=camera, args=[server], daemon=True).start()
        address = f"http://pilot:secret@127.0.0.1:{server.getsockname()[1]}/live"
        with pytest.raises(uavlit.IncompleteError, match="was lost"):
            uavlit.predict(trained / "last.ckpt", address, out, conf=0.3, reconnect=0)
    assert seen_early[0] < 4096  # less than any buffer holds
    assert "timestamp" in json.loads(out.read_text().splitlines()[0])
    assert "secret" not in out.read_text()


@pytest.mark.parametrize("options", [[], ["--size", 64, 96, "--half"]], ids=["any size", "fixed and half"])
def test_onnx_scores_as_the_checkpoint_does_and_needs_no_torch(trained, spots, tmp_path, options):
    model = tmp_path / "model.onnx"
    assert command("export", "--ckpt", trained / "last.ckpt", "--out", model, *options)[0] == 0
    large = save(tmp_path / "large.png", picture(0, (700, 300), [(600, 200, 610, 210)]))
    script = f"""import json, sys, uavlit
ap50 = uavlit.validate({str(model)!r}, {str(spots)!r}, out={str(tmp_path / "scores")!r})["ap50"]
print(json.dumps([ap50, uavlit.predict({str(model)!r}, {str(large)!r}, conf=0.3, tile=256), "torch" in sys.modules]))"""
    ap50, rows, imported_torch = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert ap50 == pytest.approx(json.loads((trained / "metrics.json").read_text())["ap50"], abs=0.002)
    assert [row["bbox"] for row in rows] == [pytest.approx([600, 200, 10, 10], abs=2.5)]
    assert not imported_torch


def test_captions_keep_off_the_objects_of_a_crowd():
    corners = np.array([(x, y) for x in range(20, 120, 14) for y in range(20, 70, 14)])
    crowd = Detections(np.hstack([corners, corners + 10.0]), np.full(len(corners), 0.5), np.zeros(len(corners), int))
    drawn = annotated(np.zeros((100, 140, 3), np.uint8), crowd, ["person", "car"])
    assert not any(drawn[y : y + 10, x : x + 10].any() for x, y in corners)
    assert drawn[:18].any()
