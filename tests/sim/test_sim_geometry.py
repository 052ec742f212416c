import numpy as np
import pytest

from uavlit.simulation.assets.aircraft import ALL_MULTIROTORS, livery, multirotor
from uavlit.simulation.assets.paints import palette
from uavlit.simulation.assets.people import CHARACTERS, outfit, person
from uavlit.simulation.assets.shapes import assemble, box
from uavlit.simulation.backends.embedded.backend import EmbeddedBackend
from uavlit.simulation.geometry import Camera, Pose, rotation
from uavlit.simulation.labels import BadFrame, label_targets
from uavlit.simulation.shots import Actor, Light, Shot, Stage
from uavlit.simulation.style import Style

STYLE = Style("drones", ("drone",), 0, thermal=False)
EMPTY_DESERT = Stage("desert", 0, 5000)
AHEAD = Camera(Pose(np.array([0.0, 0, -2]), np.eye(3)), 160, 96, 40)


@pytest.fixture(scope="module")
def backend():
    return EmbeddedBackend()


def drone_at(*position):
    return Actor(multirotor("skids"), palette((0.05, 0.05, 0.05, 1, 0)), Pose(np.array(position, float), np.eye(3)))


def labels_of(backend, shot):
    return label_targets(shot, backend.capture(shot), STYLE)


def test_projection_subtracts_the_camera_position():
    camera = Camera(Pose(np.array([10.0, 0, -5]), np.eye(3)), 1920, 1920, 90)
    assert camera.project(np.array([[30.0, 2, -6]]))[0] == pytest.approx([1056, 912])
    assert np.isnan(camera.project(np.array([[0.0, 2, -6]]))).all()


def test_positive_yaw_turns_east_and_positive_pitch_looks_up():
    assert rotation(yaw=90)[:, 0] == pytest.approx([0, 1, 0])
    assert rotation(pitch=90)[:, 0] == pytest.approx([0, 0, -1])


@pytest.mark.parametrize("seed", range(20))
def test_a_pixels_ray_projects_back_to_it(seed):
    rng = np.random.default_rng(seed)
    pose = Pose(rng.normal(0, 50, 3), rotation(*rng.uniform(-180, 180, 3)))
    camera = Camera(pose, *rng.integers(32, 2000, 2), rng.uniform(5, 100))
    pixel = rng.uniform(0, (camera.width, camera.height))
    assert camera.project((pose.position + 7 * camera.ray(*pixel))[None])[0] == pytest.approx(pixel)


@pytest.mark.parametrize("seed", range(40))
def test_mask_boxes_lie_within_a_pixel_of_the_projected_mesh(backend, seed):
    rng = np.random.default_rng(seed)
    if seed % 2:
        model, colours = multirotor(ALL_MULTIROTORS[seed % 5], seed % 12), livery(rng)
    else:
        model, colours = person(seed // 2 % CHARACTERS, ("stand", "squat", "prone")[seed % 3]), outfit(rng)
    width, height = [(200, 120), (120, 200), (160, 160)][seed % 3]
    actor = Actor(model, colours, Pose(np.array([0, 0, -3.0]), rotation(*rng.uniform(-40, 40, 3))))
    attitude = rotation(rng.uniform(0, 360), rng.uniform(-80, 0), rng.uniform(-20, 20))
    distance = np.ptp(model.vertices) * rng.uniform(6, 40)
    camera = Camera(Pose.facing(actor.pose.position, distance, attitude), width, height, 30)
    (label,) = labels_of(backend, Shot(camera, EMPTY_DESERT, Light(60), [actor]))
    assert label.box == pytest.approx(actor.projected_box(camera), abs=1)


@pytest.mark.parametrize(("wall_edge", "ignored"), [(-2, [False]), (0.13, [True]), (2, [])])
def test_a_hidden_target_gets_no_box_and_a_sliver_is_ignored(backend, wall_edge, ignored):
    wall = assemble("wall", [box((0, 2, 0), (0.01, 4, 3))])  # reaches leftwards from its origin
    screen = Actor(wall, palette((0.8, 0.8, 0.8, 0.5, 0)), Pose(np.array([3.7, wall_edge, -2]), np.eye(3)))
    shot = Shot(AHEAD, EMPTY_DESERT, Light(60), [drone_at(4, 0, -2.3)], [screen])
    assert [label.ignored for label in labels_of(backend, shot)] == ignored


def test_scenery_hides_targets_too(backend):
    far_behind_the_trees = Actor(multirotor("skids"), livery(np.random.default_rng(0)), drone_at(300, 0, -3).pose, 12)
    seen = [
        len(labels_of(backend, Shot(AHEAD, stage, Light(60), [far_behind_the_trees])))
        for stage in (EMPTY_DESERT, Stage("palace", 0, 26))
    ]
    assert seen == [1, 0]


@pytest.mark.parametrize("really_at", [(4, 0.9, -2), (-4, 0, -2)])
def test_a_mask_from_another_moment_is_rejected(backend, really_at):
    capture = backend.capture(Shot(AHEAD, EMPTY_DESERT, Light(60), [drone_at(4, 0, -2)]))
    with pytest.raises(BadFrame):
        label_targets(Shot(AHEAD, EMPTY_DESERT, Light(60), [drone_at(*really_at)]), capture, STYLE)


def test_the_shadow_falls_away_from_the_sun(backend):
    overhead = Camera(Pose.facing((0, 0, 0), 20, rotation(0, -90)), 128, 128, 30)  # north up, east right
    figure = Actor(person(0, "stand"), outfit(np.random.default_rng(0)), Pose(np.zeros(3), np.eye(3)))
    morning = Light(35)
    with_it, without = (backend.capture(Shot(overhead, EMPTY_DESERT, morning, cast)).image for cast in ([figure], []))
    darkened = without.astype(int).sum(2) - with_it.sum(2) > 60
    assert darkened[:, :56].sum() > 30
    assert not darkened[:, 72:].any()


def test_a_frame_warped_from_a_plate_matches_a_fresh_one(backend):
    steady = Camera(AHEAD.pose, 240, 160, 57.3)
    shaken = Camera(Pose(AHEAD.pose.position, rotation(3, -2, 2)), 160, 96, 40)
    stage = Stage("palace", 0, 26)
    warped, fresh, unshaken = (
        backend.capture(Shot(camera, stage, Light(60), [], plate=plate)).image.astype(int)
        for camera, plate in [(shaken, steady), (shaken, None), (AHEAD, None)]
    )
    assert abs(warped - fresh).mean() < abs(unshaken - fresh).mean() / 4
