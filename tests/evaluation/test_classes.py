"""The diagnosis of several classes."""

import json

import numpy as np
import pytest
from support import command, found, make_coco, truth_of, write

import uavlit
from uavlit.config.schema import EvalConfig
from uavlit.evaluation.diagnosis import diagnose
from uavlit.evaluation.results import Metrics

CLASSES = ("person", "car", "truck")


def box(place, side=10):
    return 50 * place, 0, 50 * place + side, side


def metrics_of(frames, detections, threshold=0.5):
    config = EvalConfig(resamples=0, threshold=threshold)
    return Metrics.of(diagnose(truth_of(frames, CLASSES), detections, config).metrics)


def test_each_kind_of_mistake_has_its_cell():
    objects = [(*box(0), 0), (*box(1), 0), (*box(2), 2), (*box(3), 1), (*box(4), 1, True)]
    detections = found(
        (*box(0), 0.9, 0),  # a hit
        (*box(0), 0.8, 1),  # a second class on it
        (*box(1), 0.3, 0),  # too faint
        (*box(2), 0.7, 1),  # a truck taken for a car
        (*box(2), 0.6, 0),  # and, less surely, for a person
        (*box(3), 0.9, 1),
        (*box(4), 0.9, 1),  # on an ignore region
        (*box(9), 0.9, 2),  # on nothing
    )
    metrics = metrics_of([objects], [detections])
    assert metrics.confusion == [[1, 0, 0, 1], [0, 1, 0, 0], [0, 1, 0, 0], [1, 1, 1, 0]]
    person = metrics.classes["person"]
    assert (person.shared_threshold.precision, person.shared_threshold.recall) == (0.5, 0.5)
    assert (person.best_f1.threshold, person.best_f1.f1) == (0.3, 0.8)
    assert person.precision_curve[::100] == [1, 0.6667]


@pytest.mark.parametrize("seed", range(10))
def test_the_matrix_agrees_with_each_classes_precision_and_recall(seed):
    random = np.random.default_rng(seed)

    def near_a_place():
        return np.add(box(random.integers(6), 20), random.integers(5))

    frames = [[(*near_a_place(), random.integers(3)) for _ in range(6)] for _ in range(5)]
    detections = [found(*[(*near_a_place(), random.random(), random.integers(3)) for _ in range(15)]) for _ in frames]
    metrics = metrics_of(frames, detections, 0.3)
    counts = np.array(metrics.confusion)
    assert counts[:3, :3].sum() > counts.trace() > 0
    for label, scores in enumerate(metrics.classes.values()):
        assert counts[label].sum() == scores.objects
        assert counts[label, label] / counts[label].sum() == pytest.approx(scores.shared_threshold.recall)
        assert counts[label, label] / counts[:, label].sum() == pytest.approx(scores.shared_threshold.precision)


def test_a_detector_that_finds_nothing_misses_everything():
    metrics = metrics_of([[(*box(0), 1)]], [found()], threshold=None)
    assert (metrics.confusion[1], metrics.classes["car"].shared_threshold) == ([0, 0, 0, 1], None)


def test_the_report_names_classes_and_shows_tiny_misses_beside_large_ones(tmp_path):
    tiny = [{"category_id": 1, "bbox": [8 * place, 2, 4, 4]} for place in range(10)]
    large = [{"category_id": 1, "bbox": [30 * place, 20, 25, 25]} for place in range(3)]
    truck = {"category_id": 3, "bbox": [10, 60, 30, 30]}
    make_coco(tmp_path / "data", [[*tiny, *large, truck]] * 4, {1: "person", 2: "<b>car", 3: "truck"}, "val")
    results = [{"image_id": 10 + frame, "category_id": 2, "bbox": truck["bbox"], "score": 0.9} for frame in range(4)]
    file = write(tmp_path / "found.json", results)
    words = ["--data", tmp_path / "data", "--predictions", file, "--threshold", "0.5", "--out", tmp_path / "out"]
    code, printed, _ = command("score", *words)
    assert (code, "to take truck for <b>car: 4 of 4 objects" in printed) == (0, True)

    captions = json.loads((tmp_path / "out/figures/captions.json").read_text())
    kinds = [(caption.partition(":")[0], caption.split(", ")[1]) for caption in captions["misses"]]
    assert kinds == [("person", "4x4 px")] * 8 + [("person", "25x25 px")] * 3 + [("truck", "30x30 px")]
    assert captions["misses"][-1].endswith("taken for <b>car 0.90")
    assert captions["false_alarms"][0].endswith("score 0.90, really truck")
    page = uavlit.report(tmp_path / "out").read_text()
    assert ("Confusion matrix" in page, "&lt;b&gt;car" in page, "<b>car" in page) == (True, True, False)
