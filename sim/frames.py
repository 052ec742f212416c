"""From a frame's number to its finished JPEG and labels. This is what a worker does."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from uavlit.config.parts import ClassSpec
from uavlit.errors import UserError
from uavlit.simulation.config import SimConfig
from uavlit.simulation.labels import BadFrame, Label, inherited_labels, label_targets
from uavlit.simulation.scenarios import make_scenario
from uavlit.simulation.scenarios.base import Scenario
from uavlit.simulation.sensor import develop, through_thermal_core
from uavlit.simulation.shots import Backend, Shot, Stage
from uavlit.simulation.style import Style


@dataclass(frozen=True)
class Frame:
    index: int
    split: str
    jpeg: bytes
    metadata: dict[str, Any]  # the fields of its COCO image
    labels: list[Label]


_BUILT_IN = {
    "airsim": "uavlit.simulation.backends.airsim.AirSimBackend",
    "embedded": "uavlit.simulation.backends.embedded.backend.EmbeddedBackend",
}


def _open_backend(scenario: Scenario) -> Backend:
    backend = scenario.config.backend
    spec = backend if isinstance(backend, ClassSpec) else ClassSpec(class_path=_BUILT_IN[backend])
    return spec.create(Backend, scenario=scenario, thermal=scenario.style.thermal)


class FrameMaker:
    def __init__(self, config: SimConfig, style: Style) -> None:
        self.config, self.style = config, style
        self.scenario = make_scenario(config, style)
        self._backend: Backend | None = None

    def make(self, index: int) -> Frame:
        # Opened here, in the thread or process that uses it, and where its errors reach the caller.
        self._backend = self._backend or _open_backend(self.scenario)
        shot = self.scenario.shot(index)
        for _ in range(self.config.airsim.attempts):
            try:
                capture = self._backend.capture(shot)
                labels = label_targets(shot, capture, self.style)
                break
            except BadFrame as error:
                reason = error
        else:
            if self.config.backend != "airsim":
                raise UserError(f"Frame {index} cannot be labelled: {reason}.")
            raise UserError(
                f"Frame {index} failed {self.config.airsim.attempts} times: {reason}. Check the simulator and its "
                "assets, or raise airsim.attempts, then run again with --resume."
            )

        metadata = {"width": shot.camera.width, "height": shot.camera.height} | shot.metadata
        if isinstance(shot.setting, Stage):
            metadata |= {"scene": shot.setting.scene, "sun_deg": shot.light.sun_deg, "weather": shot.light.weather}
        else:
            metadata |= {"background": shot.setting.path.name, "background_digest": shot.setting.digest}
            metadata |= {} if shot.setting.is_labelled else {"background_labels": "model"}
            labels += inherited_labels(shot.setting, len(self.style.classes))
        return Frame(index, self.scenario.split(index), self._developed(capture.image, shot, index), metadata, labels)

    def _developed(self, image: np.ndarray, shot: Shot, index: int) -> bytes:
        rng, sensor, grey_levels = self.scenario.rng("sensor", index), self.config.sensor, (0, 255)
        is_black_hot = self.style.black_hot
        if not isinstance(shot.setting, Stage):  # which has been through a camera of its own
            grey_levels = shot.setting.grey_levels
        elif self.style.thermal:
            image = through_thermal_core(image, rng)
            is_black_hot |= rng.random() < (sensor.black_hot or 0)
        return develop(255 - image if is_black_hot else image, sensor, self.style.thermal, rng, grey_levels)

    def close(self) -> None:
        if self._backend:
            self._backend.close()
