"""The training batches."""

import multiprocessing

import loky
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import make_coco, make_yolo, picture, read, save, stream_for, truth_of, write

from uavlit import UserError
from uavlit.boxes import IGNORE, PADDING, sides
from uavlit.config.schema import AugmentConfig
from uavlit.data.sampling import windows
from uavlit.data.sampling.augmentation import applied, augmentations
from uavlit.data.sampling.stream import padded
from uavlit.data.sampling.zoom import fitting_zoom, halved_passes

PLAIN = {"data.augment.photometric": []}


def same(first, second):
    return all(
        np.array_equal(a, b) for one, other in zip(first, second, strict=True) for a, b in zip(one, other, strict=True)
    )


@pytest.mark.parametrize("sampling", ["windows", "resize"])
def test_a_group_depends_on_the_seed_and_its_index_alone(spots, sampling):
    keys = {"data.sampling": sampling}
    used, uncached = stream_for(spots, keys), stream_for(spots, keys, cache_bytes=30_000)
    first = used.group(0)
    assert same(used.group(3), uncached.group(3))
    assert 0 < uncached.frames.bytes <= 30_000
    assert not same(first, used.group(1))
    assert not same(first, stream_for(spots, keys | {"seed": 1}).group(0))


def test_photometric_changes_differ_from_sample_to_sample_and_from_group_to_group(tmp_path):
    make_yolo(tmp_path, 1, 1)
    save(tmp_path / "images/train/train000.png", np.full((200, 200, 3), 100, np.uint8))
    stream = stream_for(tmp_path)
    levels = [tuple(batch.images[:, 30, 30, 0]) for index in range(2) for batch in stream.group(index)]
    assert len(set(levels)) == len(levels)


def test_a_transform_that_moves_pixels_is_refused(spots):
    with pytest.raises(UserError, match="moves pixels"):
        stream_for(spots, {"data.augment.photometric": [{"class_path": "albumentations.HorizontalFlip"}]})


@pytest.mark.parametrize("sampling", ["windows", "resize"])
@pytest.mark.parametrize("mosaic", [0, 1])
def test_every_bright_pixel_lies_in_a_target_and_every_target_is_bright(spots, sampling, mosaic):
    stream = stream_for(
        spots, PLAIN | {"data.sampling": sampling, "data.augment.mosaic": mosaic, "data.batch_size": 64}
    )
    checked = 0
    for image, targets in zip(*stream.group(0)[0][:2], strict=True):
        bright = image.min(-1) > 190
        covered = np.zeros_like(bright)
        for *box, label in targets[targets[:, 4] != PADDING]:
            (left, top), (right, bottom) = np.floor(box[:2]).astype(int), np.ceil(box[2:]).astype(int)
            covered[top:bottom, left:right] = True
            if label >= 0 and min(right - left, bottom - top) > 4:
                assert bright[top + 2 : bottom - 2, left + 2 : right - 2].all()
                checked += 1
        assert not (bright & ~covered).any()
    assert checked > 20


@pytest.mark.parametrize("processes", [1, 2])
@pytest.mark.parametrize("ratio", [0.5, 0.25])
def test_the_ratio_holds_in_every_batch_whatever_the_sizes_of_the_sources(tmp_path, processes, ratio):
    real, synthetic = (
        make_yolo(tmp_path / "real", 2, 1),
        make_yolo(tmp_path / "synthetic", 60, 0, seed=1, names=("spot", "other")),
    )
    for label in synthetic.glob("labels/train/*"):
        write(label, "1 .5 .5 1 1")
    for label in real.glob("labels/train/*"):
        write(label, "0 .5 .5 1 1")
    keys = {"data.synthetic.path": synthetic, "data.synthetic_ratio": ratio, "data.batch_size": 8}
    for batch in stream_for(real, keys, processes).group(1):
        assert batch.synthetic_share == ratio
        assert (batch.targets[..., 4] != PADDING).sum() == 64 // processes  # a window's box, and its classes
    stream = stream_for(real, keys | {"data.synthetic_ratio": None})
    assert np.mean([batch.synthetic_share for batch in stream.group(0)]) == pytest.approx(60 / 62, abs=0.02)


def test_a_box_under_two_pixels_after_resizing_keeps_its_label(tmp_path):
    make_yolo(tmp_path, 1, 1)
    save(tmp_path / "images/train/train000.png", picture(0, (1920, 1080)))
    write(tmp_path / "labels/train/train000.txt", f"0 .5 .5 {5 / 1920} {5 / 1080}")
    keys = {"data.sampling": "resize", "data.image_size": 640, "data.augment": {"mosaic": 0, "scale": [1, 1]}}
    first = stream_for(tmp_path, keys).group(0)[0].targets[:, 0]
    assert first[:, 4].tolist() == [0] * 4
    np.testing.assert_allclose(sides(first[:, :4]), 5 / 3, atol=1e-3)


def test_a_crowd_region_reaches_the_targets_as_ignored(tmp_path):
    boxes = [{"category_id": 1, "bbox": [0, 0, 100, 100], "iscrowd": 1}, {"category_id": 1, "bbox": [9, 9, 9, 9]}]
    for split in ("train", "val"):
        make_coco(tmp_path, [boxes], {1: "a"}, split)
    assert ((stream_for(tmp_path).group(0)[0].targets[..., 4] == IGNORE).sum(1) >= 4).all()


def test_a_box_cut_too_small_becomes_an_ignore_region():
    boxes = np.array([[0.0, 0, 10, 10], [28, 0, 38, 10], [25, 20, 35, 30], [40, 0, 50, 10]])
    targets = windows.placed_targets(boxes, np.zeros(4), windows.Placement((0, 0, 30, 30), 1.0, (0, 0)))
    assert targets.tolist() == [[0, 0, 10, 10, 0], [28, 0, 30, 10, IGNORE], [25, 20, 30, 30, 0]]


@given(
    st.floats(0, 1), st.floats(0, 1), st.floats(1, 400), st.floats(0.5, 1.5), st.floats(0, 0.999), st.floats(0, 0.999)
)
def test_a_window_holds_its_target_however_large(x, y, side, scale, first, second):
    frame_wh = np.array([900, 500])
    corner = np.array([x, y]) * (frame_wh - side)
    target = np.concatenate([corner, corner + side])
    placement = windows.window((0, 0, 64, 64), frame_wh, scale, target, 64, np.array([first, second]))
    moved = target * placement.scale + placement.shift * 2
    assert moved.min() >= -1e-6
    assert moved.max() <= 64 + 1e-6


@given(st.lists(st.integers(0, 300), min_size=1, max_size=4))
def test_targets_are_padded_to_a_power_of_two_and_never_cut(counts):
    targets = padded([np.zeros((count, 5)) for count in counts])
    assert targets.shape[1].bit_count() == 1
    assert (targets[..., 4] != PADDING).sum(1).tolist() == counts


@pytest.mark.parametrize(
    ("by_class", "stride", "zoom"),
    [
        ([[12, 20, 30] * 9], 8, 1),
        ([[50, 100, 300] * 9], 4, 0.5),
        ([[23, 33, 60] * 9], 8, 1),  # boxes of this size may be loose, round objects of 10 px
        ([[1, *[50] * 99]], 4, 0.5),  # a stray speck decides nothing
        ([[200] * 999, [12] * 3], 8, 1),  # a rare small class does
        ([[10] * 9], 8, 2),
        ([[10] * 9], 4, 1),
        ([[1] * 9], 8, 2),
    ],
)
def test_the_zoom_follows_the_objects_sizes(by_class, stride, zoom):
    frames = [[(0, 0, side, side, label) for label, sides in enumerate(by_class) for side in sides]]
    assert fitting_zoom(truth_of(frames, classes=("a", "b")), stride) == zoom


def test_small_people_keep_their_zoom_beside_larger_cars_and_in_a_few_frames():
    random = np.random.default_rng(0)
    people = [[(0, 0, side, side, 0)] * 10 for side in random.lognormal(np.log(16), 0.5, 150)]
    with_cars = [frame + [(0, 0, 40, 40, 1)] * 20 for frame in people]
    sets = [people, with_cars, *(people[start : start + 15] for start in range(0, 150, 15))]
    assert {fitting_zoom(truth_of(frames, classes=("person", "car")), 8) for frames in sets} == {2**0.5}


def test_epochs(spots):
    assert stream_for(spots).samples_per_epoch == 24 * 96 * 64 // 64**2
    assert stream_for(spots, {"data.sampling": "resize"}).samples_per_epoch == 24


def _first_image(stream, answer):
    answer.send(stream.group(0)[0].images[0])


def test_a_spawned_worker_shares_the_cache(spots):
    stream, context = stream_for(spots, PLAIN), loky.backend.get_context("loky")
    ours, theirs = context.Pipe()
    context.Process(target=_first_image, args=(stream, theirs)).start()
    assert ours.poll(60)
    stream.frames.records = None  # so that this process cannot decode a frame itself
    np.testing.assert_array_equal(ours.recv(), stream.group(0)[0].images[0])


def _private_growth(records, answer):
    before = psutil.Process().memory_full_info().uss
    for frame in range(0, len(records), 4):
        span = records.span(frame)
        str(records.paths[frame]), records.boxes[span].sum(), records.metadata["altitude_m"][frame]
    answer.send(psutil.Process().memory_full_info().uss - before)


def test_a_forked_worker_that_reads_200_000_records_copies_none_of_them(spots):
    records, context = read(spots).take(np.zeros(200_000, int)), multiprocessing.get_context("fork")
    assert all(value.dtype != object for value in vars(records).values() if isinstance(value, np.ndarray))
    ours, theirs = context.Pipe()
    context.Process(target=_private_growth, args=(records, theirs)).start()
    assert ours.poll(60)
    assert ours.recv() < 8e6  # as Python objects, the paths alone would be 25 MB


def test_windows_are_on_objects_as_often_as_asked_among_mostly_empty_frames(tmp_path):
    make_yolo(tmp_path, 2, 1, size_wh=(640, 512))
    for number in range(98):
        save(tmp_path / f"images/train/empty{number}.png")
    stream = stream_for(tmp_path, {"data.augment": {"mosaic": 0, "on_object": 0.7}})
    has_object = [(batch.targets[..., 4] >= 0).any(1) for batch in stream.group(0)]
    assert np.mean(has_object) == pytest.approx(0.7, abs=0.05)


def test_a_rare_large_class_is_looked_for_where_it_is_taught():
    people, boats = [[0, 0, 20, 20]] * 1000, [[0, 0, 400, 300]] * 5
    assert halved_passes(np.array(people + boats), np.array([0] * 1000 + [1] * 5), size=224) == 2
    assert halved_passes(np.array(people + boats), np.zeros(1005, int), size=224) == 1
    assert halved_passes(np.array(people), np.zeros(1000, int), size=224) == 0


def test_each_window_is_an_ignore_region_for_the_classes_that_its_source_lacks(tmp_path):
    people, cars = make_yolo(tmp_path / "a", names=("person",)), make_yolo(tmp_path / "b", seed=1, names=("car",))
    for targets in stream_for([people, cars], {"data.augment.mosaic": 0}).group(0)[0].targets:
        [window] = targets[(targets[:, 4] == IGNORE) & (targets[:, 5:].sum(1) == 1)]
        assert window[:4].tolist() == [0, 0, 64, 64]
        assert not window[5:][targets[targets[:, 4] >= 0, 4].astype(int)].any()


def albumentations(name, **init_args):
    return {"transforms": [{"class_path": f"albumentations.{name}", "init_args": init_args | {"p": 1}}]}


@pytest.mark.parametrize(
    "keys",
    [
        {"vertical_flip": 1},
        {"quarter_turn": 1},
        albumentations("D4"),
        albumentations("Affine", rotate=[-30, 30], translate_percent=[-0.3, 0.3]),
        albumentations("Rotate", border_mode=4),
        albumentations("RandomCrop", height=48, width=32),
    ],
    ids=str,
)
def test_boxes_and_ignore_regions_move_with_their_pixels(keys):
    steps = augmentations(AugmentConfig(**{"flip": 0, "photometric": []} | keys))
    start = np.array([[4, 8, 24, 18, 0], [36, 30, 46, 56, IGNORE]], np.float32)
    image = np.zeros((64, 64, 3), np.uint8)
    image[8:18, 4:24, 0] = image[30:56, 36:46, 1] = 255  # the object is red and the region green
    moved = 0
    for seed in range(12):
        changed, targets = applied(steps, image.copy(), start.copy(), np.random.default_rng(seed))
        covered = np.zeros((2, 64, 64), bool)
        for left, top, right, bottom, label in targets:
            place = np.s_[max(0, int(top) - 1) : int(bottom) + 2, max(0, int(left) - 1) : int(right) + 2]
            covered[0][place], covered[1][place] = True, covered[1][place] | (label == IGNORE)
            assert label == IGNORE or (changed[..., 0][place] > 128).mean() > 0.2
        assert covered[0][changed[..., 0] > 128].all()
        assert covered[1][changed[..., 1] > 128].all()
        moved += not np.array_equal(changed, image)
    assert moved > 6
