"""The hold-out: what belongs together stays together, and about a fifth is taken."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import config_for, make_yolo, picture, write, write_video

import uavlit
from uavlit.data.dates import days_of
from uavlit.data.groups import joined
from uavlit.data.mixture import read_mixture

LABEL = "0 .5 .5 .1 .1"


def put(root, name, image, label=LABEL, taken=None):
    write(root / f"{name}.txt", label)
    exif = Image.Exif()
    if taken:
        exif.get_ifd(0x8769)[0x9003] = taken
    Image.fromarray(image).save(root / f"{name}.jpg", exif=exif, quality=92)


def split(root, keys=None):
    """The names of the training and of the validation frames, without their suffix."""
    mixture = read_mixture(config_for(root, keys).data)
    return [[name.removesuffix(".jpg") for name in part.names.tolist()] for part in (mixture.train, mixture.val)]


def ground(width, seed=0):
    coarse = np.random.default_rng(seed).integers(0, 255, (24, width // 5, 3), np.uint8)
    return cv2.resize(coarse, (width, 120), interpolation=cv2.INTER_CUBIC)


SPELLINGS = {
    "iso": lambda day, quarter: f"2024-03-{day + 10} {9 + quarter // 4:02}:{quarter % 4 * 15:02}",
    "us": lambda day, quarter: f"3/{day + 10}/2024 {9 + quarter // 4}:{quarter % 4 * 15:02}",
    "dotted": lambda day, quarter: f"{day + 10}.3.2024 {9 + quarter // 4}:{quarter % 4 * 15:02}",
    "words": lambda day, quarter: f"{day + 10} March 2024 {1 + quarter // 4}:{quarter % 4 * 15:02} PM",
    "exif": lambda day, quarter: f"2024:03:{day + 10} 09:{quarter:02}:00",
    "compact": lambda day, quarter: f"202403{day + 10}_09{quarter:02}00",
    "excel": lambda day, quarter: f"{45361 + day + (9 + quarter / 4) / 24:.5f}",
    "seconds": lambda day, quarter: str(1710061200 + day * 86400 + quarter * 900),
    "milliseconds": lambda day, quarter: str(1000 * (1710061200 + day * 86400 + quarter * 900)),
}


@given(st.lists(st.sampled_from(sorted(SPELLINGS.keys() - {"us"})), min_size=20, max_size=20))
def test_a_day_is_one_group_in_any_mixture_of_spellings(spellings):
    stamps = [SPELLINGS[name](*divmod(number, 4)) for number, name in enumerate(spellings)]
    days = days_of(np.array(stamps)).reshape(5, 4)
    assert (len(set(days.ravel())), (days == days[:, :1]).all()) == (5, True)


def test_a_night_flight_is_not_parted_at_midnight():
    days = days_of(np.array(["2024-03-01 23:50", "2024-03-02 00:10", "2024-03-04 12:00", "unknown"]))
    assert (days[0] == days[1], len(set(days))) == (True, 3)


@pytest.mark.parametrize("spelling", ["us", "excel", "seconds"])
def test_one_of_five_days_is_held_out(tmp_path, spelling):
    for number in range(30):
        put(tmp_path, f"{number:02}", picture(number))
    rows = (f"{number:02}.jpg,{SPELLINGS[spelling](*divmod(number, 6))}\n" for number in range(30))
    write(tmp_path / "meta.csv", "image,date\n" + "".join(rows))
    _, val = split(tmp_path)
    assert (len(val), len({int(name) // 6 for name in val})) == (6, 1)


@pytest.mark.parametrize("basis", ["sequence", "folder", "capture time", "what they show"])
def test_one_of_five_clips_is_held_out_whatever_the_seed_or_the_fraction(tmp_path, basis, caplog):
    for clip in range(5):
        for number in range(4):
            image = picture(
                clip if basis == "what they show" else 4 * clip + number, boxes=[(9 * number, 9, 9 * number + 5, 14)]
            )
            taken = f"2024:05:01 1{clip}:00:{number:02}" if basis == "capture time" else None
            put(tmp_path, f"images/{clip if basis == 'folder' else 'all'}/{clip}_{number}", image, taken=taken)
    if basis == "sequence":
        write(tmp_path / "meta.csv", "image,sequence\n" + "".join(f"{n // 4}_{n % 4},{n // 4}\n" for n in range(20)))
    with caplog.at_level("INFO"):
        _, val = split(tmp_path)
    assert (len(val), len({name[-3] for name in val})) == (4, 1)
    assert f"4 of 20 frames are held out, split by {basis}" in caplog.text
    assert split(tmp_path, {"seed": 5, "data.real.fraction": 0.5})[1] == val


@pytest.mark.parametrize("sizes", [(20, 20), (40, 10), (10, 10, 10, 10)])
def test_each_batch_of_labels_gives_its_own_fifth(tmp_path, sizes):
    for batch, size in enumerate(sizes):
        for number in range(size):
            taken = f"2024:05:0{batch + 1} 10:00:{number:02}"
            put(tmp_path, f"images/batch{batch}/{number}", picture(100 * batch + number), taken=taken)
    train, val = split(tmp_path)
    assert [sum(f"batch{batch}" in name for name in val) for batch in range(len(sizes))] == [
        size // 5 for size in sizes
    ]
    assert len(train) + len(val) == sum(sizes)


@pytest.mark.parametrize(
    ("frames", "step", "shuffled"),
    [(40, 8, False), (40, 32, False), (40, 8, True), (400, 16, False)],
    ids=["95% overlap", "80% overlap", "names in no order", "a long flight"],
)
def test_no_held_out_frame_of_a_pan_shares_half_its_ground_with_training(tmp_path, frames, step, shuffled):
    strip = ground(160 + step * frames)
    places = np.random.default_rng(0).permutation(frames) if shuffled else np.arange(frames)
    for number, place in enumerate(places):
        put(tmp_path, f"frame{number}", strip[:, step * place : step * place + 160])
    train, val = ([step * places[int(name[5:])] for name in part] for part in split(tmp_path))
    assert len(val) == frames // 5
    assert np.abs(np.subtract.outer(train, val)).min() >= 80
    assert len(train) >= frames / 2


def test_one_still_scene_is_split_with_a_warning(tmp_path, caplog):
    for number in range(10):
        put(tmp_path, f"{number}", picture(0, boxes=[(8 * number, 9, 8 * number + 5, 14)]))
    assert list(map(len, split(tmp_path))) == [8, 2]
    assert "their score will be too high" in caplog.text


def test_a_tools_augmented_copies_stay_together_and_are_noticed_across_a_given_split(tmp_path, caplog):
    for number in range(30):
        put(tmp_path / "train/images", f"DJI_{number // 3}_JPG.rf.{number * 7919:032x}", picture(number))
    train, val = ({name.partition(".rf.")[0] for name in part} for part in split(tmp_path))
    assert (len(val), train & val) == (2, set())
    put(tmp_path / "valid/images", f"DJI_0_JPG.rf.{'f' * 32}", picture(99))
    split(tmp_path)
    assert "share augmented copies of 1 pictures" in caplog.text
    assert "augmented copies" in uavlit.inspect(tmp_path)["problems"][0]["message"]


@pytest.mark.parametrize("empty", [80, 380])
def test_frames_with_objects_give_their_fifth_among_empty_ones(tmp_path, empty):
    for number in range(20 + empty):
        put(tmp_path, f"{number:03}", picture(number, (48, 32)), LABEL if number < 20 else "")
    _, val = split(tmp_path)
    assert 2 <= sum(int(name) < 20 for name in val) <= 6
    assert 0.1 < len(val) / (20 + empty) < 0.3


def test_a_few_labelled_frames_within_an_empty_pan_are_not_lost_to_its_gaps(tmp_path):
    strip = ground(640 * 4 + 160)
    for number in range(640):
        put(tmp_path, f"{number:03}", strip[:, 4 * number : 4 * number + 160], LABEL if number % 32 == 20 else "")
    trained, val = (sum(int(name) % 32 == 20 for name in names) for names in split(tmp_path))
    assert (trained + val, 3 <= val <= 6) == (20, True)


def test_renaming_the_files_changes_nothing(tmp_path):
    for number in range(20):
        put(tmp_path / "one", f"a{number}", picture(number))
        put(tmp_path / "other", f"b{99 - number}", picture(number))
    assert {int(name[1:]) for name in split(tmp_path / "one")[1]} == {
        99 - int(name[1:]) for name in split(tmp_path / "other")[1]
    }


def test_val_none_trains_on_every_frame(spots, tmp_path):
    assert list(map(len, split(spots, {"data.val": "none"}))) == [36, 0]
    assert list(map(len, split(make_yolo(tmp_path, 1, 0), {"data.val": "none"}))) == [1, 0]
    with pytest.raises(uavlit.UserError, match=r"--data\.val none"):
        split(tmp_path)


def test_a_val_set_of_its_own_takes_the_training_sets_class_map(tmp_path):
    real, val = (make_yolo(tmp_path / str(seed), 2, 2, seed, names=("walker", "runner")) for seed in (0, 1))
    keys = {"data.real.class_map": {"walker": "person", "runner": "person"}, "data.val.path": val}
    assert read_mixture(config_for(real, keys).data).val.classes == ("person",)


def test_a_test_set_is_the_val_set_only_when_asked(spots):
    with pytest.raises(uavlit.UserError, match=r"no independent test.*data\.test\.final\.split"):
        split(spots, {"data.test.final.path": spots})
    assert (
        len(read_mixture(config_for(spots, {"data.test.final": {"path": spots, "split": "val"}}).data).tests["final"])
        == 12
    )


def test_one_video_in_both_splits_is_refused(tmp_path):
    for folder, seed in [("train/a", 0), ("train/b", 10), ("val/a", 0)]:
        write(tmp_path / folder / "IR_label.json", {"exist": [1] * 3, "gt_rect": [[10, 10, 20, 20]] * 3})
        write_video(tmp_path / folder / "IR.mp4", [picture(seed + number) for number in range(3)])
    with pytest.raises(uavlit.UserError, match="same picture"):
        split(tmp_path)


@given(st.lists(st.tuples(st.integers(0, 11), st.integers(0, 11)), max_size=12))
def test_joined_groups_are_the_connected_components(pairs):
    linked = np.eye(12, dtype=bool)
    for one, other in pairs:
        linked[one, other] = linked[other, one] = True
    groups = joined(np.arange(12), pairs)
    assert ((groups[:, None] == groups) == np.linalg.matrix_power(linked, 12)).all()
