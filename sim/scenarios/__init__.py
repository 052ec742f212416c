"""What to capture. A scenario is a numbered list of shots, each a pure function of the seed and its number."""

from uavlit.simulation.config import SimConfig
from uavlit.simulation.scenarios.archangel import Archangel
from uavlit.simulation.scenarios.base import Scenario
from uavlit.simulation.scenarios.drones import Drones
from uavlit.simulation.scenarios.people import People
from uavlit.simulation.scenarios.simuav import SimUav
from uavlit.simulation.style import Style


def make_scenario(config: SimConfig, style: Style) -> Scenario:
    """A photograph cannot be orbited or shaken, so with backgrounds a paper's scenario gives only its subject."""
    name = style.subject if style.backgrounds else config.scenario
    kinds: dict[str, type[Scenario]] = {"simuav": SimUav, "archangel": Archangel, "people": People, "drones": Drones}
    return kinds[name](config, style)
