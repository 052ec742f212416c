"""Scores, against pycocotools and against cases worked out on paper."""

import contextlib
import io
import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from intervals import coverage
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from support import found, make_coco, read, truth_of, write

import uavlit
from uavlit import UserError
from uavlit.boxes import areas, to_xywh
from uavlit.config.schema import EvalConfig
from uavlit.data.records import concatenated
from uavlit.evaluation.bins import SIZE_BINS, binned
from uavlit.evaluation.diagnosis import diagnose
from uavlit.evaluation.metric import DetectionMetric
from uavlit.inference.results import rows_for
from uavlit.reporting.findings import findings


def scores(truth, detections, **keys):
    return diagnose(truth, detections, EvalConfig(**{"resamples": 0} | keys)).metrics


def part(metrics, by, value):
    return next(one for one in metrics["slices"] if (one["by"], one["value"]) == (by, value))


def by_pycocotools(truth, results, frames=None, sides=(0, 1e5), label=None):
    annotations = [
        {
            "image_id": int(truth.ids[frame]),
            "category_id": truth.category_ids[own],
            "bbox": to_xywh(box).tolist(),
            "area": areas(box),
            "iscrowd": int(ignored),
        }
        for frame, box, written, ignored in zip(truth.owners, truth.boxes, truth.labels, truth.ignored, strict=True)
        for own in ([written] if written >= 0 else range(len(truth.classes)))
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO()
        coco.dataset = {
            "info": {},
            "images": [{"id": image_id} for image_id in truth.ids.tolist()],
            "categories": [{"id": category_id} for category_id in truth.category_ids],
            "annotations": [annotation | {"id": number} for number, annotation in enumerate(annotations, 1)],
        }
        coco.createIndex()
        evaluator = COCOeval(coco, coco.loadRes([dict(row) for row in results]), "bbox")
        evaluator.params.maxDets, evaluator.params.areaRng = (
            [10**6],
            [[sides[0] ** 2, np.nextafter(min(sides[1], 1e5) ** 2, 0)]],
        )
        evaluator.params.imgIds = truth.ids[slice(None) if frames is None else frames].tolist()
        evaluator.params.catIds = list(truth.category_ids) if label is None else [truth.category_ids[label]]
        evaluator.evaluate()
        evaluator.accumulate()
    precision = evaluator.eval["precision"]
    return (
        (precision[0][precision[0] >= 0].mean(), precision[precision >= 0].mean())
        if precision.max() >= 0
        else (None, None)
    )


def generated(seed):
    """Crowded frames with two classes, both kinds of ignore region, poses, tied scores and ids out of order."""
    random = np.random.default_rng(seed)
    frames, detections = [], []
    for count in [130, 0, *random.integers(0, 12, 8)]:
        corners = random.integers(0, 500, (count, 2))
        boxes = np.hstack([corners, corners + random.integers(4, 45, (count, 1)) + random.integers(0, 2, (count, 2))])
        labels, ignored = random.integers(0, 2, count), random.random(count) < 0.1
        rows = [
            (*box, label, flag, random.choice(["stand", "prone"]))
            for box, label, flag in zip(boxes, labels, ignored, strict=True)
        ]
        frames.append([*rows, (0, 0, 150, 150, -1, True)])
        near = random.integers(0, count or 1, 2 * count)
        moved = (
            boxes[near] + random.integers(-1, 2, (len(near), 4)) + np.tile(random.integers(-3, 4, (len(near), 2)), 2)
        )
        stray = [(x, y, x + 12, y + 12) for x, y in random.integers(0, 500, (6, 2))]
        named = zip([*moved, *stray], [*labels[near], 0, 0, 0, 1, 1, 1], strict=True)
        detections.append(found(*[(*box, random.integers(1, 50) / 50, label) for box, label in named]))
    truth = truth_of(
        frames, ("a", "b"), altitude_m=random.choice([10, 20], 10), radius_m=random.choice([5, 15, 25], 10)
    )
    return replace(truth, ids=random.permutation(10) + 1), detections


@pytest.mark.parametrize("seed", range(2))
def test_the_whole_and_every_slice_equal_pycocotools_on_that_slice_alone(seed):
    truth, detections = generated(seed)
    results = [row for rows in rows_for(truth, detections) for row in rows]
    metrics = scores(truth, detections)
    assert (metrics["ap50"], metrics["ap"]) == pytest.approx(by_pycocotools(truth, results), abs=1e-9)
    assert {one["by"] for one in metrics["slices"]} >= {"size", "class", "pose", "radius_m", "altitude_m,radius_m,pose"}
    for one in metrics["slices"]:
        keys = dict(zip(one["by"].split(","), one["value"].split(","), strict=True))
        frames = np.all(
            [np.ones(10, bool), *(values == keys[name] for name, values in truth.metadata.items() if name in keys)], 0
        )
        alone = replace(truth, ignored=truth.ignored | (truth.poses != keys["pose"])) if "pose" in keys else truth
        label = truth.classes.index(keys["class"]) if "class" in keys else None
        expected = (
            by_pycocotools(alone, results, frames, SIZE_BINS.get(keys.get("size"), (0, 1e5)), label)
            if frames.any()
            else (None, None)
        )
        assert (one["ap50"], one["ap"]) == pytest.approx(expected, abs=1e-9), keys


def test_a_runs_scores_equal_pycocotools_on_its_predictions(trained, spots):
    metrics, results = (json.loads((trained / name).read_text()) for name in ("metrics.json", "predictions.json"))
    assert (metrics["ap50"], metrics["ap"]) == pytest.approx(by_pycocotools(read(spots, "val"), results), abs=1e-9)


def test_recall_that_is_never_reached_earns_nothing():
    metrics = scores(truth_of([[(0, 0, 10, 10), (50, 50, 60, 60)]]), [found((0, 0, 10, 10, 0.9))])
    assert (metrics["ap50"], metrics["ap50_11pt"]) == pytest.approx((51 / 101, 6 / 11))


def test_eleven_point_ap_counts_a_recall_of_exactly_seven_tenths():
    boxes = [(20 * n, 0, 20 * n + 9, 9) for n in range(10)]
    assert scores(truth_of([boxes]), [found(*[(*box, 0.9) for box in boxes[:7]])])["ap50_11pt"] == pytest.approx(8 / 11)


def test_no_cap_hides_objects_and_an_empty_bin_is_missing():
    boxes = [(x, y, x + 10, y + 10) for x in range(0, 600, 20) for y in range(0, 600, 20)]
    metrics = scores(truth_of([boxes]), [found(*[(*box, 0.5) for box in boxes])])
    assert (metrics["objects"], metrics["ap"]) == (900, 1)
    assert (part(metrics, "size", "32+")["objects"], part(metrics, "size", "32+")["ap50"]) == (0, None)


def test_a_detection_inside_an_ignore_region_costs_nothing():
    truth = truth_of([[(0, 0, 10, 10), (100, 100, 200, 200, -1, True)]])
    assert scores(truth, [found((120, 120, 130, 130, 0.9), (0, 0, 10, 10, 0.5))])["ap"] == 1


def test_nothing_to_find_and_nothing_found():
    assert scores(truth_of([[]]), [found((0, 0, 5, 5, 0.5))])["ap50"] is None
    assert scores(truth_of([[(0, 0, 5, 5)]]), [found()])["ap50"] == 0


def test_sizes_at_a_reference_size_and_only_up_to_a_limit():
    truth = truth_of([[(0, 0, 30, 30), (200, 0, 296, 96), (400, 0, 550, 150)]], size_wh=(1920, 1080))
    metrics = scores(
        truth,
        [found((0, 0, 30, 30, 0.5), (200, 0, 296, 96, 0.5), (900, 0, 1100, 200, 0.9))],
        reference_size=640,
        max_size=32,
    )
    assert (metrics["objects"], metrics["ap50"], part(metrics, "size", "8-16")["objects"]) == (2, 1, 1)


def test_the_metric_counts_a_repeated_frame_once():
    metric = DetectionMetric(truth_of([[(0, 0, 10, 10)]] * 3))
    for frames in ([0, 2], [1, 0]):  # as a padding sampler deals three frames to two processes
        metric.update(frames, [found((0, 0, 10, 10, 0.9))] * 2)
    assert metric.compute()["ap"] == 1


def test_intervals_are_wider_when_frames_come_in_sequences():
    detections = [found((0, 0, 10, 10, 0.9))] * 20 + [found()] * 20

    def interval(**metadata):
        return scores(truth_of([[(0, 0, 10, 10)]] * 40, **metadata), detections, resamples=300)["ap50_interval"]

    assert interval() == pytest.approx([0.35, 0.65], abs=0.04)  # 0.5, and 1.96 binomial deviations
    assert np.ptp(interval(sequence=np.arange(40) // 5)) > 0.6
    assert interval(sequence=["one"] * 40) is None


def test_continuous_fields_are_binned_and_unknown_values_left_out():
    values, groups = binned(np.array(["", *map(str, np.linspace(5, 64, 30))]))
    assert values == [f"{low} to {low + 10}" for low in range(0, 70, 10)]
    assert (groups[0], groups[1], groups[-1]) == ("", "0 to 10", "60 to 70")
    assert binned(np.array(["100", "20.0", "20"]))[0] == ["20", "100"]


def test_operating_points():
    boxes = [(20 * n, 0, 20 * n + 9, 9) for n in range(4)]
    ranked = [boxes[0], boxes[1], (0, 50, 9, 59), boxes[2], (0, 70, 9, 79), (0, 90, 9, 99), (0, 110, 9, 119), boxes[3]]
    detections = [found(*[(*box, 0.9 - 0.1 * rank) for rank, box in enumerate(ranked)]), found()]
    points = scores(truth_of([boxes, []]), detections, recall=1, false_alarms=0.4)["operating_points"]
    assert (points["best_f1"]["threshold"], points["best_f1"]["f1"]) == pytest.approx((0.6, 0.75))
    assert (points["recall"]["threshold"], points["recall"]["false_alarms_per_frame"]) == pytest.approx((0.2, 2))
    assert (points["false_alarms"]["threshold"], points["false_alarms"]["recall"]) == pytest.approx((0.8, 0.5))


def test_the_range_follows_from_the_smallest_size_that_is_found():
    sides = np.repeat([5, 10, 20], 20)
    detections = [found((0, 0, side, side, 0.9)) if side >= 10 else found() for side in sides]
    reach = scores(
        truth_of([[(0, 0, side, side)] for side in sides]),
        detections,
        camera={"fov_deg": 90, "width_px": 2000, "object_m": 1.8},
    )["range"]
    assert (reach["smallest_px"], reach["range_m"]) == pytest.approx((10, 180))  # the focal length is 1000 px


@pytest.mark.parametrize(
    "naming",
    [
        {"image_id": 11, "category_id": 7},
        {"image_id": "val1", "category_id": 7},
        {"file_name": "D:\\set\\val1.png", "image_id": 0, "category_id": 0, "category": "Walker"},
    ],
)
def test_score_reads_other_detectors_results_even_without_the_pixels(tmp_path, naming):
    file = make_coco(tmp_path, [[], [{"category_id": 7, "bbox": [5, 5, 10, 10]}]], {1: "car", 7: "walker"}, "val")
    (tmp_path / "images/val/val0.png").unlink()
    results = write(tmp_path / "results.json", [naming | {"bbox": [5, 5, 10, 10], "score": 0.5}])
    assert uavlit.score(file, results, out=tmp_path / "out", overrides={"class_map.walker": "person"})["ap"] == 1
    assert uavlit.score(file, results, overrides={"conf": 0.6})["ap"] == 0


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"image_id": 99}, "image_id 99"),
        ({"category_id": 0}, r"category_id 0, but the data's ids are \[1\]"),
        ({"bbox": [1, 2]}, "four numbers"),
        ({"category": "cat"}, "class_map"),
    ],
)
def test_results_that_do_not_fit_the_data_are_refused(tmp_path, row, cause):
    file = make_coco(tmp_path, [[{"category_id": 1, "bbox": [5, 5, 10, 10]}]], {1: "a"}, "val")
    results = write(
        tmp_path / "results.json", [{"image_id": 10, "category_id": 1, "bbox": [5, 5, 10, 10], "score": 0.5} | row]
    )
    with pytest.raises(UserError, match=cause):
        uavlit.score(file, results)


@pytest.mark.parametrize("sequences", [2, 3, 5, 10, 30])
@pytest.mark.parametrize("kind", ["even", "uneven, mostly near perfect"])
def test_an_interval_that_is_shown_holds_the_truth(kind, sequences):
    result = coverage(kind, sequences, trials=150, resamples=50)
    if sequences < 5:
        assert result is None
    else:
        assert result[0] >= 0.9
        assert result[1] < 1.3 / np.sqrt(sequences)


def test_frames_of_one_day_are_not_taken_for_independent():
    days = [f"3/{1 + number // 20}/2024 9:{number:02}" for number in range(40)]
    metrics = scores(truth_of([[(0, 0, 10, 10)]] * 40, date=days), [found((0, 0, 10, 10, 0.9))] * 40, resamples=20)
    assert (metrics["ap50_interval"], "in 2 independent" in metrics["interval_withheld"]) == (None, True)


def test_a_slice_is_not_called_weak_for_a_class_with_four_objects():
    cars, person = [(20 * place, 0, 20 * place + 10, 10, 0) for place in range(10)], (0, 50, 10, 60, 1)
    frames = [[*cars, person]] * 4 + [[person]] * 40
    detections = [found(*[(*car[:4], 0.9, 0) for car in cars])] * 4 + [found((*person[:4], 0.9, 1))] * 40
    metrics = scores(truth_of(frames, ("car", "person"), site=["road"] * 4 + ["field"] * 40), detections)
    [road] = [part for part in metrics["slices"] if part["value"] == "road"]
    assert (road["ap50"], road["weighted"]["ap50"]) == (0.5, pytest.approx(40 / 44))
    assert "road: 50.0" not in " ".join(findings(metrics))


def test_a_detection_of_a_class_that_the_frames_source_does_not_label_costs_nothing():
    people, cars = truth_of([[(0, 0, 10, 10)]], ("person",)), truth_of([[(0, 0, 10, 10)]], ("car",))
    detections = [found((0, 0, 10, 10, 0.8, 0), (50, 50, 60, 60, 0.9, 1)), found((0, 0, 10, 10, 0.8, 1))]
    assert scores(concatenated([people, cars]), detections)["ap50"] == 1


@pytest.mark.parametrize(
    ("hit_scores", "stored"),
    [([0.8] * 4, 0.56), ([0.8, 0.1, 0.1, 0.1], 0.56), ([0.8] * 150, 0.62), ([0.8] * 400, 0.8)],
    ids=["few objects", "few and faint", "half enough", "enough objects"],
)
def test_a_threshold_is_trusted_only_from_enough_objects(hit_scores, stored):
    detections = [found((0, 0, 10, 10, score), (50, 50, 60, 60, 0.05)) for score in hit_scores]
    truth = truth_of([[(0, 0, 10, 10)]] * len(hit_scores))
    diagnosis = diagnose(truth, detections, EvalConfig(resamples=0), chooses_threshold=True)
    assert diagnosis.metrics["operating_points"]["stored"]["threshold"] == pytest.approx(stored, abs=1e-3)


def test_a_frame_of_twenty_thousand_boxes_is_scored_in_little_memory(tmp_path):
    corners = np.random.default_rng(0).integers(2900, size=(20_000, 2)).tolist()
    boxes = [
        {"id": n, "image_id": 0, "category_id": 0, "bbox": [*at, 12, 20], "score": 0.5} for n, at in enumerate(corners)
    ]
    image = {"id": 0, "file_name": "a.jpg", "width": 4000, "height": 3000}
    write(tmp_path / "val.json", {"images": [image], "annotations": boxes, "categories": [{"id": 0, "name": "bird"}]})
    write(tmp_path / "found.json", boxes)
    script = "import uavlit; print(uavlit.score('val.json', 'found.json')['ap'], open('/proc/self/status').read())"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert float(printed.split()[0]) == 1
    assert int(printed.partition("VmHWM:")[2].split()[0]) < 500_000  # kB
