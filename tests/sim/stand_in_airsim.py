"""A server that speaks AirSim's protocol and has its documented traps, drawing with the embedded backend."""

import re
import socketserver
import threading
from dataclasses import replace

import cv2
import msgpack
import numpy as np
from scipy.spatial.transform import Rotation

from uavlit.simulation.assets.aircraft import livery
from uavlit.simulation.backends.embedded.backend import EmbeddedBackend
from uavlit.simulation.geometry import Camera, Pose
from uavlit.simulation.shots import Actor, Light, Shot, Stage

GROUND = np.array([30.0, -20.0, 1.5])  # the middle of the stage, from PlayerStart
VEHICLE_ORIGIN = np.array([4.0, 7.0, 0.35])  # vehicles report poses from here
COLOURS = np.random.default_rng(5).integers(1, 256, (256, 3)).astype(np.uint8)  # not those of the published table
TAKE_EXTERNAL = {"simGetImages", "simGetCameraInfo", "simSetCameraFov"}


def _decode(pose):
    position, turn = pose["position"], pose["orientation"]
    quaternion = [turn[f"{axis}_val"] for axis in "xyzw"]
    return Pose(np.array([position[f"{axis}_val"] for axis in "xyz"]), Rotation.from_quat(quaternion).as_matrix())


def _encode(pose, origin=0):
    def fields(values):
        return {f"{axis}_val": float(np.float32(value)) for axis, value in zip("xyzw", values, strict=False)}

    turn = Rotation.from_matrix(pose.rotation).as_quat()
    return {"position": fields(pose.position - origin), "orientation": fields(turn)}


class World:
    """The methods with AirSim's names are the calls it serves. Poses are kept in the level's frame."""

    def __init__(self, settings, assets, *, cosys=False, empty_every=0, stale_every=0, stop_after=None, hang=False):
        ((self.vehicle, vehicle),) = settings["Vehicles"].items()
        self.cameras, self.multirotor = vehicle["Cameras"], settings["SimMode"] == "Multirotor"
        self.assets, self.cosys = assets, cosys
        self.empty_every, self.stale_every, self.stop_after, self.hang = empty_every, stale_every, stop_after, hang
        self.fovs = dict.fromkeys(self.cameras, 90)  # the settings' value is ignored, as in release 1.7
        self.body = self.visible_body = Pose(GROUND - (0, 0, 2), np.eye(3))
        self.objects, self.last_drawn, self.ids = {}, {}, {"Landscape": 7}
        self.captures, self.stale_replies, self.times, self.weather = 0, 0, [], {}
        self.renderer = EmbeddedBackend()

    def listVehicles(self):
        return [self.vehicle]

    def simListAssets(self):
        return list(self.assets)

    def simListSceneObjects(self, pattern):
        return [name for name in self.ids if re.fullmatch(pattern, name)]

    def simPause(self, paused):
        pass

    def simContinueForFrames(self, frames):
        if not self.multirotor:
            raise RuntimeError("continueForFrames is not implemented by SimMode")
        self.visible_body = self.body

    def simSetVehiclePose(self, pose, ignore_collision, vehicle):
        pose = _decode(pose)
        self.body = Pose(pose.position + VEHICLE_ORIGIN, pose.rotation)
        if not self.multirotor:
            self.visible_body = self.body

    def simGetVehiclePose(self, vehicle):
        return _encode(self.visible_body, VEHICLE_ORIGIN)

    def simGetObjectPose(self, name, ned=True):
        if name == self.vehicle:
            return _encode(self.visible_body)
        return _encode(self.objects[name].pose if name in self.objects else Pose(np.full(3, np.nan), np.eye(3)))

    def simSetObjectPose(self, name, pose, teleport):
        if name in self.objects:
            self.objects[name] = replace(self.objects[name], pose=_decode(pose))
        return name in self.objects

    def simSpawnObject(self, name, asset, pose, scale, physics, is_blueprint):
        if asset not in self.assets:
            raise ConnectionAbortedError  # the real one crashes
        return self.place(f"{name}1", asset, _decode(pose))  # a name may gain a number

    def place(self, name, asset, pose):
        self.objects[name] = Actor(self.assets[asset], livery(np.random.default_rng(0)), pose)
        self.ids[name] = 1 + sum(map(ord, re.sub(r"\d", "", name))) % 2  # first IDs collide
        return name

    def simDestroyObject(self, name):
        del self.objects[name], self.ids[name]
        return True

    def simSetSegmentationObjectID(self, name, number, is_regex):
        matched = self.simListSceneObjects(name if is_regex else re.escape(name))
        self.ids |= dict.fromkeys(matched, number)
        return bool(matched)

    def simSetTimeOfDay(self, enabled, moment, is_dst, clock_speed, update_seconds, move_sun):
        self.times.append(moment)

    def simEnableWeather(self, enabled):
        pass

    def simSetWeatherParameter(self, parameter, amount):
        self.weather[parameter] = amount

    def simSetCameraFov(self, camera, degrees, vehicle):
        self.fovs[camera] = degrees

    def simGetCameraInfo(self, camera, vehicle):
        matrix = np.zeros((4, 4))
        matrix[0, 1] = 1 / np.tan(np.radians(self.fovs[camera]) / 2)
        return {"pose": _encode(self.visible_body), "fov": 90.0, "proj_mat": {"matrix": matrix.tolist()}}

    def simGetImages(self, requests, vehicle):
        self.captures += 1
        if self.stop_after is not None and self.captures > self.stop_after:
            raise TimeoutError if self.hang else ConnectionAbortedError
        if self.empty_every and self.captures % self.empty_every == 0:
            return [{"image_data_uint8": b"\0" * (self.captures % 2), "width": 0, "height": 0} for _ in requests]
        drawn = dict(self.objects)
        if self.stale_every and self.captures % self.stale_every == 0 and self.last_drawn.keys() == drawn.keys():
            drawn = self.last_drawn  # the picture is a tick behind the poses that are read back
            self.stale_replies += bool(drawn)
        self.last_drawn = dict(self.objects)

        name = requests[0]["camera_name"]
        mount, lens = self.cameras[name], self.cameras[name]["CaptureSettings"][0]
        turn = Rotation.from_euler("ZYX", [mount["Yaw"], mount["Pitch"], mount["Roll"]], degrees=True).as_matrix()
        body = self.visible_body
        pose = Pose(body.position + body.rotation @ [mount[axis] for axis in "XYZ"], body.rotation @ turn)
        camera = Camera(Pose(pose.position - GROUND, pose.rotation), lens["Width"], lens["Height"], self.fovs[name])
        actors = [replace(a, pose=Pose(a.pose.position - GROUND, a.pose.rotation)) for a in drawn.values()]
        capture = self.renderer.capture(Shot(camera, Stage("desert", 0, 26), Light(60), actors))
        ids = np.array([self.ids["Landscape"], *(self.ids[name] for name in drawn)])
        pictures = {0: capture.image, 5: COLOURS[ids[capture.mask * (capture.mask < len(ids))]]}  # rocks are landscape
        return [self._reply(pictures[request["image_type"]], request["compress"], pose) for request in requests]

    def _reply(self, rgb, compress, pose):
        bgr, reported = np.ascontiguousarray(rgb[..., ::-1]), _encode(pose, VEHICLE_ORIGIN)
        return {
            "image_data_uint8": (cv2.imencode(".png", bgr)[1] if compress else rgb if self.cosys else bgr).tobytes(),
            "camera_position": reported["position"],
            "camera_orientation": reported["orientation"],
            "width": rgb.shape[1],
            "height": rgb.shape[0],
        }


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        world, unpacker = self.server.world, msgpack.Unpacker()
        while data := self.request.recv(65536):
            unpacker.feed(data)
            for _, number, method, arguments in unpacker:
                if method in TAKE_EXTERNAL and not world.cosys:
                    arguments.pop()
                try:
                    error, result = None, getattr(world, method)(*arguments)
                except ConnectionAbortedError:
                    return
                except TimeoutError:
                    continue
                except (TypeError, RuntimeError) as refusal:
                    error, result = str(refusal), None
                self.request.sendall(msgpack.packb([1, number, error, result]))


class Server(socketserver.ThreadingTCPServer):
    """Listens on a free loopback port."""

    daemon_threads = True

    def __init__(self, world):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.world, self.port = world, self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
