"""Captures shots in a running AirSim, through its own Python client.

The observer is a vehicle and the targets are static meshes. Vehicles have origins of their own and
objects have the level's, so everything here is converted to and from the scenario's frame.
"""

import importlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from uavlit.errors import UserError, some_of
from uavlit.simulation.backends.airsim_settings import CAMERA_OFFSET, OBSERVER, SCENE, SEGMENTATION, sim_mode
from uavlit.simulation.geometry import Pose, focal_length, rotation
from uavlit.simulation.labels import BadFrame
from uavlit.simulation.scenarios.base import Scenario
from uavlit.simulation.shots import Actor, Capture, Light, Shot

INSTALL = {
    "airsim": "pip install numpy rpc-msgpack setuptools wheel && "
    "pip install --no-build-isolation --no-deps airsim==1.8.1",
    "cosysairsim": "pip install cosysairsim",
}
RESTART = "Start the simulator with the settings.json in the output folder (-settings=PATH)"
SUNRISE = datetime(2024, 3, 20, 6, 7)  # at latitude and longitude 0, in UTC
# AirSim's weather parameters: 0 rain, 1 wet roads, 2 snow, 3 snow on roads, 6 dust, 7 fog. It has no clouds.
WEATHER = {"rain": {0: 0.6, 1: 0.6}, "snow": {2: 0.6, 3: 0.6}, "dust": {6: 0.3}, "fog": {7: 0.3}}
PARKED = Pose(np.array([0.0, 0.0, 1000.0]), np.eye(3))  # underground
POSITION_TOLERANCE_M, ANGLE_TOLERANCE_DEG = 0.02, 0.05


class AirSimBackend:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario, self._settings = scenario, scenario.config.airsim
        try:
            self._api = importlib.import_module(self._settings.client)
        except ImportError:
            raise UserError(f"AirSim's Python client is missing. Run: {INSTALL[self._settings.client]}") from None
        self._errors = importlib.import_module("msgpackrpc.error")
        self._client = self._api.VehicleClient(self._settings.host, self._settings.port, self._settings.timeout_s)
        self._objects: dict[tuple[str, int], str] = {}  # (model, which copy): name in the level
        self._spawned: list[str] = []
        self._shown: list[str] = []
        self._light: Light | None = None
        self._alive = True
        try:
            with self._explaining_errors():
                self._prepare()
        except UserError:
            self.close()
            raise

    def capture(self, shot: Shot) -> Capture:
        capture = self._capture(shot)
        pixels = shot.camera.project(np.array([target.pose.position for target in shot.targets]))
        in_view = ((pixels > 0) & (pixels < (shot.camera.width, shot.camera.height))).all(1)
        # A target that is missing may be hidden, or the picture may be older than its arrival. Look once more.
        missing = any(not (capture.mask == number).any() for number in np.flatnonzero(in_view) + 1)
        return self._capture(shot) if missing else capture

    def _capture(self, shot: Shot) -> Capture:
        with self._explaining_errors():
            names = self._arrange(shot)
            scene, segmentation = self._images(shot.camera_name, (SCENE, False), (SEGMENTATION, False))
            pose = self._pose_of(scene.camera_position, scene.camera_orientation, self._observer_origin)
            _require_close(pose, shot.camera.pose, "the camera")
            for name, target in zip(names, shot.targets, strict=True):
                _require_close(self._object_pose(name), target.pose, name)
        colours = self._pixels(segmentation)
        mask = np.zeros(colours.shape[:2], np.int32)
        for number in range(1, len(names) + 1):
            mask[cv2.inRange(colours, self._colours[number], self._colours[number]) > 0] = number
        image = cv2.cvtColor(self._pixels(scene), cv2.COLOR_BGR2RGB) if self._bgr else self._pixels(scene)
        return Capture(image, mask, replace(shot.camera, pose=pose))

    def close(self) -> None:
        if self._alive:
            with suppress(self._errors.RPCError):
                for name in self._spawned:
                    self._client.simDestroyObject(name)
                self._client.simPause(False)
        self._client.client.close()

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        place = f"AirSim at {self._settings.host}:{self._settings.port}"
        try:
            yield
        except (self._errors.TimeoutError, self._errors.TransportError, OSError) as error:
            self._alive = False
            raise UserError(
                f"{place} does not answer within airsim.timeout_s ({error}). {RESTART}, then run again with "
                "--resume: every finished frame is kept."
            ) from None
        except self._errors.RPCError as error:
            raise UserError(
                f"{place} refused a call: {error}. {RESTART}, and check that airsim.client fits it."
            ) from None

    def _prepare(self) -> None:
        """Finds every fault that can be found before the first frame."""
        if OBSERVER not in self._client.listVehicles():
            raise UserError(f"The simulator has no vehicle called {OBSERVER}. {RESTART}.")
        self._tick()
        inside = self._client.simGetVehiclePose(OBSERVER)
        self._observer_origin = self._object_pose(OBSERVER).position - _vector(inside.position)
        self._check_assets()
        for name in self._scenario.cameras():
            self._check_camera(name)
        self._bgr = self._settings.channels == "bgr" or (self._settings.channels == "auto" and self._looks_bgr())
        self._learn_colours()
        self._client.simEnableWeather(True)

    def _check_assets(self) -> None:
        """AirSim crashes when asked to spawn an asset that it does not have."""
        self._placed = set(self._client.simListSceneObjects("uavlit_.*"))
        for name in self._placed:
            self._move(name, PARKED)
        self._assets = set(self._client.simListAssets())
        missing = [
            model.name
            for model in self._scenario.target_models()
            if self._asset(model.name) not in self._assets and f"uavlit_{model.name}_0" not in self._placed
        ]
        if missing:
            raise UserError(
                f"The Unreal project has no asset called {some_of(map(self._asset, missing), 8)}. Import a static mesh "
                f"for each target and name it in the settings, as in --airsim.assets.{missing[0]} MESH."
            )

    def _check_camera(self, name: str) -> None:
        config = self._scenario.config
        self._client.simSetCameraFov(name, float(config.fov_deg), OBSERVER)
        for reply in self._images_at_start(name, (SCENE, False), (SEGMENTATION, False)):
            if (reply.width, reply.height) != (config.width, config.height):
                raise UserError(
                    f"AirSim's {name} gives {reply.width}x{reply.height} images, "
                    f"not {config.width}x{config.height}. {RESTART}."
                )
        # The reported field of view is the viewport's. Only the projection matrix follows the capture.
        focal = self._client.simGetCameraInfo(name, OBSERVER).proj_mat.matrix[0][1] * config.width / 2
        if not np.isclose(focal, focal_length(config.width, config.fov_deg), rtol=0.005):
            raise UserError(
                f"AirSim's {name} does not take a field of view of {config.fov_deg}. Use AirSim 1.8.1 or later."
            )

    def _looks_bgr(self) -> bool:
        """Raw pixels come in either order, depending on the build. A PNG of the same frame is unambiguous."""
        raw, png = self._images_at_start("camera0", (SCENE, False), (SCENE, True))
        bgr = cv2.imdecode(np.frombuffer(png.image_data_uint8, np.uint8), cv2.IMREAD_COLOR)
        pixels = self._pixels(raw).astype(int)
        as_bgr, as_rgb = abs(pixels - bgr).mean(), abs(pixels[..., ::-1] - bgr).mean()
        if abs(as_bgr - as_rgb) < 0.1:
            raise UserError(
                "AirSim's first view is too grey to show its channel order. Set airsim.channels to bgr or rgb."
            )
        return bool(as_bgr < as_rgb)

    def _learn_colours(self) -> None:
        """The published table of segmentation colours is unreliable, so give everything each ID in turn and look."""
        colours = []
        for number in range(len(self._scenario.shot(0).targets), -1, -1):  # ends with everything at 0
            self._client.simSetSegmentationObjectID(".*", number, True)
            self._tick()
            (reply,) = self._images_at_start("camera0", (SEGMENTATION, False))
            bottom = self._pixels(reply)[-8:].reshape(-1, 3)  # ground, as a sky may take no ID
            colours.append(Counter(map(tuple, bottom.tolist())).most_common(1)[0][0])
        if len(set(colours)) < len(colours):
            raise UserError(
                "AirSim's segmentation colours do not follow the IDs given. Put PlayerStart over ground that "
                "shows in segmentation images, and keep noise off image type 5."
            )
        self._colours = np.array(colours[::-1], np.uint8)

    def _arrange(self, shot: Shot) -> list[str]:
        """Puts everything in place, and returns the name of each target's object."""
        if shot.light != self._light:
            self._set_light(shot.light)
        copies: Counter[str] = Counter()
        names = []
        for target in shot.targets:
            names.append(self._object(target, copies[target.model.name]))
            copies[target.model.name] += 1
        if names != self._shown:
            for name in set(self._shown) - set(names):
                self._move(name, PARKED)
            for number, name in enumerate(names, 1):
                if not self._client.simSetSegmentationObjectID(name, number, False):
                    raise UserError(
                        f"AirSim cannot give {name} a segmentation ID. Place it in the level under that name."
                    )
            self._shown = names
        for name, target in zip(names, shot.targets, strict=True):
            self._move(name, target.pose)

        attitude = shot.camera.pose.rotation @ rotation(*self._scenario.cameras()[shot.camera_name]).T
        observer = Pose(shot.camera.pose.position - attitude @ CAMERA_OFFSET, attitude)
        self._client.simSetVehiclePose(self._airsim_pose(observer, self._observer_origin), True, OBSERVER)
        self._tick()
        return names

    def _set_light(self, light: Light) -> None:
        moment = SUNRISE + timedelta(hours=light.sun_deg / 15)
        # The clock all but stands still, and the sun is moved on every tick.
        self._client.simSetTimeOfDay(True, f"{moment:%Y-%m-%d %H:%M:%S}", False, 1e-6, 0.0, True)
        for parameter in range(8):
            self._client.simSetWeatherParameter(parameter, WEATHER.get(light.weather, {}).get(parameter, 0.0))
        self._light = light

    def _asset(self, model: str) -> str:
        return self._settings.assets.get(model, model)

    def _object(self, target: Actor, copy: int) -> str:
        """An object that is already in the level is used as it is. Otherwise one is spawned."""
        model = target.model.name
        if (model, copy) not in self._objects:
            name = f"uavlit_{model}_{copy}"
            if name not in self._placed:
                if self._asset(model) not in self._assets:
                    raise UserError(f"The level needs an object called {name}, or an asset for airsim.assets.{model}.")
                pose, scale = self._airsim_pose(PARKED, -np.array(self._settings.origin)), self._api.Vector3r(1, 1, 1)
                name = self._client.simSpawnObject(name, self._asset(model), pose, scale)
                self._spawned.append(name)
            self._objects[model, copy] = name
        return self._objects[model, copy]

    def _move(self, name: str, pose: Pose) -> None:
        if not self._client.simSetObjectPose(name, self._airsim_pose(pose, -np.array(self._settings.origin)), True):
            raise UserError(f"AirSim cannot move {name}. Set its mobility to Movable in the level.")

    def _object_pose(self, name: str) -> Pose:
        pose = self._client.simGetObjectPose(name)
        if np.isnan(pose.position.x_val):
            raise UserError(f"AirSim has no object called {name}. {RESTART}.")
        return self._pose_of(pose.position, pose.orientation, -np.array(self._settings.origin))

    def _tick(self) -> None:
        """A multirotor's visible body follows its pose one frame late. In ComputerVision mode this call throws."""
        if sim_mode(self._scenario) == "Multirotor":
            self._client.simContinueForFrames(2)

    def _images(self, camera: str, *kinds: tuple[int, bool]) -> list[Any]:
        """One call, so that all the images show one frame. A kind is (image type, whether as PNG)."""
        requests = [self._api.ImageRequest(camera, kind, False, as_png) for kind, as_png in kinds]
        replies = self._client.simGetImages(requests, OBSERVER)
        sizes = [(len(reply.image_data_uint8), reply.width * reply.height * 3) for reply in replies]
        if len(replies) != len(kinds) or any(
            size <= 1 or (not as_png and size != raw_size)
            for (size, raw_size), (_, as_png) in zip(sizes, kinds, strict=True)
        ):
            raise BadFrame("AirSim returned an empty image")
        return replies

    def _images_at_start(self, camera: str, *kinds: tuple[int, bool]) -> list[Any]:
        for _ in range(self._settings.attempts):
            with suppress(BadFrame):
                return self._images(camera, *kinds)
        raise UserError(f"AirSim returns only empty images from {camera}. {RESTART}, with rendering on.")

    @staticmethod
    def _pixels(reply: Any) -> np.ndarray:
        return np.frombuffer(reply.image_data_uint8, np.uint8).reshape(reply.height, reply.width, 3)

    def _airsim_pose(self, pose: Pose, origin: np.ndarray) -> Any:
        """`origin` is that of AirSim's frame. Only Python floats will do: a NumPy one hangs the client."""
        quaternion = Rotation.from_matrix(pose.rotation).as_quat().tolist()
        return self._api.Pose(
            self._api.Vector3r(*(pose.position - origin).tolist()), self._api.Quaternionr(*quaternion)
        )

    @staticmethod
    def _pose_of(position: Any, orientation: Any, origin: np.ndarray) -> Pose:
        return Pose(
            _vector(position) + origin, Rotation.from_quat([*_vector(orientation), orientation.w_val]).as_matrix()
        )


def _vector(value: Any) -> np.ndarray:
    return np.array([value.x_val, value.y_val, value.z_val], float)


def _require_close(found: Pose, wanted: Pose, what: str) -> None:
    metres = np.linalg.norm(found.position - wanted.position)
    degrees = np.degrees(Rotation.from_matrix(found.rotation.T @ wanted.rotation).magnitude())
    if metres > POSITION_TOLERANCE_M or degrees > ANGLE_TOLERANCE_DEG:
        raise BadFrame(f"{what} is {metres:.2f} m and {degrees:.2f} degrees from where it was put")
