import cv2
import numpy as np
import pytest
from PIL import Image
from support import one_frame, picture, read

from uavlit.io.images import read_image
from uavlit.io.thermal import to_eight_bits

PERSON, GROUND = np.s_[60:66, 70:74], np.s_[90:120, 100:150]


def centikelvin(textured):
    ground = 2.0 * picture(0, (160, 128))[..., 0] + np.random.default_rng(0).normal(0, 4, (128, 160))
    scene = 29000 + ground * textured
    scene[PERSON] = 30000
    return scene


def contrast(counts):
    grey = to_eight_bits(counts, None).astype(float)
    return np.median(grey[PERSON]) - np.median(grey[GROUND])


def with_engine(scene, *counts):
    spots = np.zeros_like(scene)
    for number, count in enumerate(counts):
        spots[10:18, 10 + 40 * number : 18 + 40 * number] = count
    return (scene + cv2.GaussianBlur(spots, (0, 0), 1)).astype(np.uint16)


def with_border(scene, mark, kind):
    marked = (scene if kind == np.uint16 else scene / 100 - 273.15).astype(kind)
    marked[:, :40] = mark
    return marked


@pytest.mark.parametrize("textured", [False, True])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda scene: with_engine(scene, 9000),
        lambda scene: with_engine(scene, 6000, 35000),
        lambda scene: with_engine(scene, -6000),
        lambda scene: with_border(scene, 0, np.uint16),
        lambda scene: with_border(scene, 65535, np.uint16),
        *(
            lambda scene, mark=mark: with_border(scene, mark, np.float32)
            for mark in (0, np.nan, -9999, -3.4e38, np.inf)
        ),
    ],
)
def test_a_person_keeps_their_contrast(textured, spoil):
    scene = centikelvin(textured)
    assert contrast(spoil(scene)) > 0.65 * contrast(scene.astype(np.uint16)) > 80


def test_a_person_in_a_calm_sea_is_not_lost_in_its_noise():
    sea = 28000 + np.random.default_rng(0).normal(0, 8, (128, 160))
    sea[PERSON] = 30000
    assert contrast(sea.astype(np.uint16)) > 250


def test_an_ordinary_frame_is_spread_between_its_extremes_and_one_without_data_is_black():
    scene = 29000 + 4 * picture(1, (160, 128))[..., 0].astype(np.uint16)
    smooth = cv2.medianBlur(scene, 3)
    assert (to_eight_bits(scene, None) == to_eight_bits(scene, (float(smooth.min()), float(smooth.max())))).all()
    assert not to_eight_bits(np.full((8, 8), np.nan, np.float32), None).any()


def test_an_orientation_that_stands_only_in_xmp_turns_nothing(tmp_path):
    file = one_frame(tmp_path) / "images/train/a.jpg"
    Image.fromarray(picture(0)).save(file, xmp=b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>')
    assert (read(tmp_path).sizes.tolist(), read_image(file).shape) == ([[96, 64]], (64, 96, 3))
