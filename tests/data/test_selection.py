"""What is trained on, and that nothing scored is."""

import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import config_for, make_coco, make_yolo, picture, save, truth_of, write

import uavlit
from uavlit import UserError
from uavlit.data import leaks
from uavlit.data.mixture import read_mixture
from uavlit.data.subsets import subset
from uavlit.io.files import digest


def mixture(data, keys=None):
    return read_mixture(config_for(data, keys).data)


@given(st.integers(1, 200), st.floats(0.01, 1), st.floats(0.01, 1), st.integers(0, 9))
def test_subsets_are_nested(count, one, other, seed):
    records = truth_of([[(number, 0, number + 1, 1)] for number in range(count)])
    small, large = (subset(records, fraction, seed) for fraction in sorted([one, other]))
    assert set(small.names) <= set(large.names)
    assert len(small) == max(1, round(min(one, other) * count))
    assert [f"{left:.0f}.png" for left in small.boxes[:, 0]] == small.names.tolist()


def test_subsets_depend_on_their_own_seed_only(spots):
    def names(**keys):
        return mixture(spots, {"data.real.fraction": 0.25} | keys).train.names.tolist()

    assert names(seed=1) == names(seed=2) != names(**{"data.real.subset_seed": 1})


@pytest.mark.parametrize("available", [3, 30])
def test_a_balanced_subset_is_as_large_as_the_real_one(spots, tmp_path, available):
    keys = {
        "data.synthetic": {"path": make_yolo(tmp_path, available, 0, seed=1), "count": "match_real"},
        "data.real.fraction": 0.5,
    }
    mixed = mixture(spots, keys)
    assert (mixed.real_count, mixed.synthetic_count) == (12, 12)
    assert len(set(mixed.train.paths[12:])) == min(available, 12)


def test_classes_are_matched_by_name(tmp_path):
    for split in ("train", "val"):
        make_coco(tmp_path / "real", [[{"category_id": 1, "bbox": [1, 1, 9, 9]}]], {1: "person", 7: "car"}, split)
    make_yolo(tmp_path / "synthetic", 1, 0, names=("Car", "person"))
    train = mixture(tmp_path / "real", {"data.synthetic.path": tmp_path / "synthetic"}).train
    assert (train.classes, train.category_ids, train.labels.tolist()) == (("person", "car"), (1, 7), [0, 1, 0])


def test_sources_with_no_class_in_common_are_an_error(spots, tmp_path):
    with pytest.raises(UserError, match=r"set data\.synthetic\.class_map"):
        mixture(spots, {"data.synthetic.path": make_yolo(tmp_path, seed=1, names=("blob",))})


def test_an_excluded_pose_becomes_an_ignore_region_and_empties_frames(tmp_path):
    standing, kneeling = ({"category_id": label, "bbox": [20 * label, 1, 9, 9]} for label in (1, 2))
    for split in ("train", "val"):
        make_coco(tmp_path, [[standing, kneeling], [kneeling], []], {1: "standing", 2: "kneeling"}, split)
    keys = {"data.real.class_map": {"standing": "person", "kneeling": "person"}}
    mixed = mixture(tmp_path, keys | {"data.real.exclude_poses": ["squat"]})
    assert (mixed.train.names.tolist(), mixed.train.ignored.tolist()) == (["train0.png", "train2.png"], [False, True])
    assert (mixed.val.poses.tolist(), mixed.val.ignored.any()) == (["stand", "squat", "squat"], False)
    with pytest.raises(UserError, match="no box has the pose 'prone'"):
        mixture(tmp_path, keys | {"data.real.exclude_poses": ["prone"]})


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_the_same_picture_on_both_sides_is_an_error_even_when_encoded_again(tmp_path, suffix):
    make_yolo(tmp_path, size_wh=(320, 256))
    save(tmp_path / f"images/val/copy{suffix}", cv2.imread(str(tmp_path / "images/train/train002.png")))
    with pytest.raises(UserError, match=r"same picture.*train002\.png and .*copy"):
        mixture(tmp_path)
    assert "share this picture" in uavlit.inspect(tmp_path)["problems"][0]["message"]


def test_a_still_camera_with_a_moving_target_is_not_the_same_picture(tmp_path):
    make_yolo(tmp_path, 1, 1, size_wh=(320, 256))
    save(tmp_path / "images/train/train000.png", picture(0, (320, 256), [(50, 50, 53, 53)]))
    save(tmp_path / "images/val/val000.png", picture(0, (320, 256), [(54, 50, 57, 53)]))
    assert len(mixture(tmp_path).val) == 1


@pytest.mark.parametrize("noise", [0, 4])
def test_two_frames_of_an_empty_sky_are_not_the_same_picture(tmp_path, noise):
    make_yolo(tmp_path, 1, 1)
    for seed, split in enumerate(["train", "val"]):
        save(
            tmp_path / f"images/{split}/sky.png",
            np.random.default_rng(seed).normal(150, noise, (256, 320, 3)).astype(np.uint8),
        )
    assert len(mixture(tmp_path).val) == 2


def test_validation_keys_apply_without_a_path_of_their_own(tmp_path):
    for split, count in {"train": 2, "val": 4, "test": 3}.items():
        make_coco(tmp_path, [[{"category_id": 1, "bbox": [1, 1, 9, 9]}]] * count, {1: "walker"}, split)
    assert len(mixture(tmp_path, {"data.val.fraction": 0.25}).val) == 1
    val = mixture(tmp_path, {"data.val.split": "test", "data.real.class_map.walker": "person"}).val
    assert (len(val), val.classes) == (3, ("person",))


def test_shared_sequences_are_reported(tmp_path, caplog):
    write(make_yolo(tmp_path) / "meta.csv", "image,sequence\ntrain000,one\nval001,one\n")
    mixture(tmp_path)
    assert "share the sequences one" in caplog.text
    assert "share the sequences one" in uavlit.inspect(tmp_path)["problems"][-1]["message"]


def test_frames_rendered_over_real_ones_need_their_background_in_the_subset(spots, tmp_path):
    backgrounds = [*sorted(spots.glob("images/train/*")), spots / "images/val/val000.png"]
    file = make_coco(tmp_path, [[{"category_id": 0, "bbox": [1, 1, 9, 9]}]] * len(backgrounds), {0: "spot"})
    content = json.loads(file.read_text())
    for image, background in zip(content["images"], backgrounds, strict=True):
        image |= {"background": f"images/train/{background.name}", "background_digest": digest(background)}
    write(file, content)
    mixed = mixture(spots, {"data.synthetic.path": tmp_path, "data.real.fraction": 0.25})
    assert mixed.train.metadata["background"][6:].tolist() == mixed.train.names[:6].tolist()
    with pytest.raises(UserError, match=r"was rendered over a picture of data\.val"):
        mixture(None, {"data.synthetic.path": tmp_path, "data.val.path": spots})


def test_several_paths_and_named_test_sets(spots, tmp_path):
    more, other = make_yolo(tmp_path / "more", 3, 2, seed=1), make_yolo(tmp_path / "other", 1, 5, seed=2)
    mixed = mixture([spots, more], {"data.test.field": str(other)})
    assert (len(mixed.train), len(mixed.val), len(mixed.tests["field"])) == (27, 14, 5)
    shutil.copy(more / "images/train/train000.png", other / "images/val")
    with pytest.raises(UserError, match=r"data\.test\.field"):
        mixture([spots, more], {"data.test.field": str(other)})


def test_an_unusable_frame_changes_no_other_frames_place_in_a_subset():
    records = truth_of([[]] * 100)
    fewer = records.take(np.arange(1, 100))
    assert len(set(subset(records, 0.3).names) ^ set(subset(fewer, 0.3).names)) <= 2


def test_copies_are_found_among_thousands_of_frames(monkeypatch):
    monkeypatch.setattr(leaks, "read_frame", lambda records, frame: picture(0))
    random = np.random.default_rng(0)
    thumbnails = random.integers(1, 255, (4000, 64), np.uint8)
    copied = random.permutation(4000)[:150]
    noise = random.integers(-1, 2, (150, 64)) * (random.random((150, 64)) < 0.4)
    others = np.vstack([thumbnails[copied] + noise, random.integers(1, 255, (2000, 64))]).astype(np.uint8)
    first = replace(truth_of([[]] * 4000), thumbnails=thumbnails)
    second = replace(truth_of([[]] * 2150), thumbnails=others, digests=np.arange(5000, 7150, dtype=np.uint64))
    assert sorted(leaks.same_pictures(first, second)) == sorted(zip(copied.tolist(), range(150), strict=True))
