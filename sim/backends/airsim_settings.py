"""The settings.json that AirSim must be started with for a scenario."""

from typing import Any

from uavlit.simulation.scenarios.base import Scenario

OBSERVER = "Observer"
SCENE, SEGMENTATION = 0, 5  # AirSim's image types
CAMERA_OFFSET = (0.0, 0.0, -0.5)  # above the observer, to keep its rotors out of view


def sim_mode(scenario: Scenario) -> str:
    return "Multirotor" if scenario.config.scenario == "simuav" else "ComputerVision"


def airsim_settings(scenario: Scenario) -> dict[str, Any]:
    config, mode = scenario.config, sim_mode(scenario)
    lens = {"Width": config.width, "Height": config.height, "FOV_Degrees": config.fov_deg, "MotionBlurAmount": 0}
    cameras = {
        name: dict(zip("XYZ", CAMERA_OFFSET, strict=True))
        | {"Yaw": yaw, "Pitch": pitch, "Roll": 0}
        | {"CaptureSettings": [{"ImageType": kind} | lens for kind in (SCENE, SEGMENTATION)]}
        for name, (yaw, pitch) in scenario.cameras().items()
    }
    vehicle = {"VehicleType": "SimpleFlight" if mode == "Multirotor" else mode, "X": 0, "Y": 0, "Z": 0, "Yaw": 0}
    return {
        "SettingsVersion": 1.2,
        "SimMode": mode,
        "PhysicsEngineName": "ExternalPhysicsEngine",  # leaves the observer where it is put
        "LocalHostIp": config.airsim.host,  # the server has no password, so it must not listen everywhere
        "ApiServerPort": config.airsim.port,
        # On the equator at an equinox the sun goes 15 degrees an hour, straight overhead.
        "OriginGeopoint": {"Latitude": 0, "Longitude": 0, "Altitude": 0},
        "Vehicles": {OBSERVER: vehicle | {"Cameras": cameras}},
    }
