import cv2
import numpy as np
import pytest
from sim_support import PLAIN_SENSOR, coco, contents, small

from uavlit.config.recipes import load
from uavlit.config.schema import DataConfig, FitConfig
from uavlit.data.mixture import read_mixture
from uavlit.errors import UserError
from uavlit.io.files import digest
from uavlit.io.images import read_image, write_image
from uavlit.simulation.generate import generate
from uavlit.simulation.measuring import Looseness
from uavlit.simulation.style import choose_style
from uavlit.training.stages import with_rendered_data


def photographs(
    root, *, names="[quadcopter]", side=(14, 6), margin=(10, 12), tint=(0, 20, 50), splits=("train", "val")
):
    """Twelve 200x150 frames a split, each with one dark object in a box that is `margin` too large."""
    rng = np.random.default_rng(0)
    for split in splits:
        (root / "labels" / split).mkdir(parents=True)
        for number in range(12):
            shading = np.kron(rng.integers(130, 150, (3, 4, 1)), np.ones((50, 50, 1), int))
            image, (x, y) = (shading + tint).astype(np.uint8), rng.integers(0, 3, 2) * 50 + 18
            image[y : y + side[1], x : x + side[0]] = 10
            write_image(root / "images" / split / f"{split}{number}.png", image)
            box = np.array([np.add((x, y), np.divide(side, 2)), np.add(side, margin)]) / (200, 150)
            (root / "labels" / split / f"{split}{number}.txt").write_text(f"0 {' '.join(map(str, box.ravel()))}\n")
    (root / "data.yaml").write_text("".join(f"{split}: images/{split}\n" for split in splits) + f"names: {names}\n")
    return root


def matched(path, recipe="match", fraction=1.0, **overrides):
    layer = {"frames": 12, "background_share": 1, "drones.targets": [40, 40], "sensor": PLAIN_SENSOR}
    return small(recipe, layer, backgrounds={"path": path, "fraction": fraction}, **overrides)


def test_frames_keep_their_labels_and_gain_matching_targets(tmp_path):
    real = photographs(tmp_path / "real")
    before = contents(real)
    out = generate(matched(real), tmp_path / "out")
    written = coco(out)
    assert contents(real) == before
    assert written["categories"] == [{"id": 1, "name": "quadcopter"}]
    assert len({image["background"] for image in written["images"]}) == 12
    for image in written["images"]:
        source = real / "images/train" / image["background"]
        assert image["background_digest"] == digest(source)
        (own,) = (a for a in written["annotations"] if a["image_id"] == image["id"] and not a["attributes"])
        x, y, width, height = map(round, own["bbox"])
        assert (width, height) == (24, 18)
        made = read_image(out / "images/train" / image["file_name"])
        assert made[y + 8 : y + 10, x + 7 : x + 17].max() < 40
        assert np.median(abs(made.astype(int) - read_image(source))) <= 2
    added = np.array([a["bbox"][2:] for a in written["annotations"] if a["attributes"]])
    assert len(added) > 24
    assert np.median(added, axis=0) == pytest.approx([24, 18], abs=3)


@pytest.mark.parametrize("splits", [("train", "val"), ("train",)])
def test_backgrounds_are_exactly_the_frames_that_fit_trains_on(splits, tmp_path):
    real = photographs(tmp_path / "real", splits=splits)
    out = generate(matched(real, fraction=0.5), tmp_path / "out")
    mixture = read_mixture(DataConfig(real={"path": real, "fraction": 0.5}, synthetic={"path": out}))
    used = {image["background_digest"] for image in coco(out)["images"]}
    assert used == set(map(digest, mixture.train.paths[: mixture.real_count]))
    assert mixture.synthetic_count == 12


def test_photographs_without_objects_serve_as_scenery(tmp_path):
    write_image(tmp_path / "photos/sky.png", np.full((150, 200, 3), (120, 150, 220), np.uint8))
    (tmp_path / "photos/sky.txt").touch()
    written = coco(generate(matched(tmp_path / "photos", "drones", frames=2), tmp_path / "out"))
    assert written["categories"][0] == {"id": 1, "name": "drone"}
    assert len(written["annotations"]) >= 4
    with pytest.raises(UserError, match="no object to match"):
        generate(matched(tmp_path / "photos"), tmp_path / "other")


def test_a_share_of_the_frames_shows_built_in_scenes(tmp_path):
    config = matched(photographs(tmp_path / "real"), "simuav", frames=8, background_share=0.75, scenes={"desert": 1})
    images = coco(generate(config, tmp_path / "out"))["images"]
    assert sorted("background" in image for image in images) == [False] * 2 + [True] * 6


@pytest.mark.parametrize(
    ("made", "subject", "thermal"),
    [
        ({"names": "[target]", "side": (5, 14), "margin": (2, 2), "tint": 0}, "people", True),
        ({"names": "[target]"}, "drones", False),
        ({"names": "[Pedestrian, car]"}, "people", False),
    ],
)
def test_match_reads_the_subject_and_the_sensor_from_the_frames(made, subject, thermal, tmp_path):
    config = matched(photographs(tmp_path / "real", **made), frames=2, people={"targets": [60, 60]})
    style = choose_style(config)
    assert (style.subject, style.thermal) == (subject, thermal)
    assert len(coco(generate(config, tmp_path / "out"))["annotations"]) > 4


@pytest.mark.parametrize("seed", range(10))
def test_tightening_undoes_loosening(seed):
    rng = np.random.default_rng(seed)
    looseness, sides = Looseness(rng.uniform(0, 10, 2), rng.uniform(0, 0.5, 2)), rng.uniform(8, 20, 2)
    assert looseness.tight_sides(looseness.loosen(np.array([0, 0, *sides]))[None])[0] == pytest.approx(sides)


def test_unusable_backgrounds_are_refused(tmp_path):
    real, mixed = photographs(tmp_path / "real"), photographs(tmp_path / "mixed", names="[cow, sheep]")
    for config, out, message in [
        (matched(real / "images/val"), "out", "validation or test frames"),
        (matched(real), "real/made", "never written to"),
        (matched(real, class_name="quadcoptre"), "out", "Did you mean 'quadcopter'"),
        (matched(real, "people"), "out", "--class_name"),
        (matched(mixed), "out", "--class_name"),
        (matched(mixed, class_name="cow"), "out", "nothing that is drawn is a 'cow'"),
    ]:
        with pytest.raises(UserError, match=message):
            generate(config, tmp_path / out)
        assert not (tmp_path / out).exists()


def test_a_rendered_set_says_nothing_of_the_classes_that_it_cannot_draw(tmp_path, caplog):
    real = photographs(tmp_path / "real", names="[quadcopter, kite, Birds]")
    mixture = read_mixture(DataConfig(real=real, synthetic=generate(matched(real, frames=3), tmp_path / "out")))
    assert mixture.train.labelled.tolist() == [[True, True, True]] * 12 + [[True, False, True]] * 3
    assert "Nothing is drawn for kite" in caplog.text
    assert set(mixture.train.labels) == {0, 2}


def test_each_class_is_matched_in_size_and_looseness(tmp_path):
    real = photographs(tmp_path / "real", names="[quadcopter, bird]", splits=("train",))
    birds = photographs(tmp_path / "birds", names="[quadcopter, bird]", side=(26, 20), margin=(2, 2), splits=("train",))
    for file in birds.rglob("train*.txt"):
        file.write_text("1" + file.read_text()[1:])
    written = coco(generate(matched([real, birds], frames=8, drones={"distractors": [80, 80]}), tmp_path / "out"))[
        "annotations"
    ]
    whole = [box for box in written if box["attributes"] and not box["iscrowd"] and min(box["bbox"][:2]) > 0]
    for category, sides in [(1, [24, 18]), (2, [28, 22])]:
        added = [box["bbox"][2:] for box in whole if box["category_id"] == category]
        assert np.sqrt(np.median(np.prod(added, 1))) == pytest.approx(np.sqrt(np.prod(sides)), rel=0.2)


def test_a_set_of_cars_alone_gets_cars_and_unlabelled_people(tmp_path):
    real = photographs(tmp_path / "real", names="[Car]", side=(24, 14), margin=(1, 1))
    config = matched(real, frames=4, people={"vehicles": [60, 60]})
    added = [box for box in coco(generate(config, tmp_path / "out"))["annotations"] if box["attributes"]]
    assert len(added) >= 4
    assert not any("pose" in box["attributes"] for box in added)
    assert np.median([box["area"] for box in added]) ** 0.5 == pytest.approx(19, rel=0.35)


@pytest.mark.parametrize("black_hot", [True, False])
def test_rendered_people_have_the_polarity_of_the_real_ones(black_hot, tmp_path):
    real = photographs(tmp_path / "real", names="[person]", side=(7, 18), margin=(2, 2), tint=0)
    for file in () if black_hot else real.rglob("*.png"):
        write_image(file, 255 - read_image(file))
    config = matched(real, frames=2, people={"targets": [60, 60], "distractors": [0, 0], "vehicles": [0, 0]})
    out = generate(config, tmp_path / "out")
    made = read_image(out / "images/train/0000000.jpg").astype(int)
    change = made - read_image(real / "images/train" / coco(out)["images"][0]["background"])
    assert abs(np.median(change)) <= 2
    assert np.sign(change[abs(change) > 30].mean()) == (-1 if black_hot else 1)


def test_frames_over_one_background_are_held_out_together(tmp_path):
    rendered = generate(matched(photographs(tmp_path / "real"), fraction=0.4, frames=15), tmp_path / "out")
    mixture = read_mixture(DataConfig(synthetic=rendered))
    assert len(mixture.val) == 3
    assert not set(mixture.val.metadata["background"]) & set(mixture.train.metadata["background"])


def test_sixteen_bit_backgrounds_keep_the_grey_levels_that_training_gives_them(tmp_path):
    real = photographs(tmp_path / "real", tint=(0, 0, 0))
    for file in real.rglob("*.png"):
        cv2.imwrite(str(file), 29000 + 4 * cv2.imread(str(file), 0).astype(np.uint16))
    rendering = {"extends": "conf/sim/match.yaml", "backgrounds": "real", "frames": 1, "workers": 1}
    keys = {
        "data": {"real": real, "thermal_range": [28000, 36000]},
        "render.synthetic": rendering | {"background_share": 1},
    }
    with_rendered_data(load(FitConfig, keys), lambda *_: tmp_path / "out")
    rendered = read_image(tmp_path / "out/images/train/0000000.jpg")
    # The counts, 29,000 to 30,020, become the levels 32 to 64. JPEG rings a little.
    assert 28 <= rendered.min() < np.median(rendered) < rendered.max() <= 68
