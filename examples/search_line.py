"""A scenario of one's own: a row of people, seen straight down from a range of heights.

uavlit sim --scenario.class_path search_line.SearchLine --frames 20
"""

import numpy as np

from uavlit.simulation.assets.people import outfit, person
from uavlit.simulation.config import SimConfig
from uavlit.simulation.geometry import Camera, Pose, rotation
from uavlit.simulation.scenarios import Scenario
from uavlit.simulation.shots import Actor, Shot
from uavlit.simulation.style import Style

SPACING_M = 2.5


class SearchLine(Scenario):
    def __init__(self, config: SimConfig, style: Style, people: int = 4) -> None:
        super().__init__(config, style)
        self.people = people

    def shot(self, index: int) -> Shot:
        """It must depend only on the settings and the index, so draw from `self.rng`."""
        random, config = self.rng("shot", index), self.config
        altitude = random.uniform(25, 45)
        above = Pose.facing((0, 0, 0), altitude, rotation(pitch=-90))
        row = []
        for place in range(self.people):
            east = SPACING_M * (place - (self.people - 1) / 2)
            pose = Pose(np.array([0, east, 0]), rotation(yaw=random.uniform(0, 360)))
            row.append(Actor(person(place % 8, "prone"), outfit(random), pose, attributes={"pose": "prone"}))
        camera = Camera(above, config.width, config.height, config.fov_deg)
        return Shot(camera, self.stage(index, 15), self.light(random), row, metadata={"altitude_m": round(altitude)})
