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
from uavlit.simulation.style import Looseness, choose_style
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
    assert written["categories"] == [{"id": 1, "name": "drone"}]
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
    ]:
        with pytest.raises(UserError, match=message):
            generate(config, tmp_path / out)
        assert not (tmp_path / out).exists()


def test_a_rendered_set_says_nothing_of_the_classes_that_it_draws_without_labels(tmp_path):
    real = photographs(tmp_path / "real", names="[quadcopter, bird]")
    mixture = read_mixture(DataConfig(real=real, synthetic=generate(matched(real, frames=3), tmp_path / "out")))
    assert mixture.train.labelled.tolist() == [[True, True]] * 12 + [[True, False]] * 3
    with pytest.raises(UserError, match="people or drones, and they would be labelled 'bird'"):
        choose_style(matched(real, class_name="Bird"))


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
