"""What to capture. A scenario is a numbered list of shots, each a pure function of the seed and its number."""

from uavlit.config.parts import ClassSpec, spec_of
from uavlit.errors import UserError
from uavlit.simulation.config import SimConfig
from uavlit.simulation.scenarios.archangel import Archangel
from uavlit.simulation.scenarios.base import Scenario
from uavlit.simulation.scenarios.drones import Drones
from uavlit.simulation.scenarios.people import People
from uavlit.simulation.scenarios.simuav import SimUav
from uavlit.simulation.style import Style

_BUILT_IN = {"simuav": SimUav, "archangel": Archangel, "people": People, "drones": Drones}


def make_scenario(config: SimConfig, style: Style) -> Scenario:
    """A photograph cannot be orbited or shaken, so with backgrounds a paper's scenario gives only its subject."""
    spec = config.scenario
    if not isinstance(spec, ClassSpec):
        spec = spec_of(_BUILT_IN[style.subject if style.backgrounds else spec])
    scenario = spec.create(None, config=config, style=style)
    if not isinstance(scenario, Scenario):
        raise UserError(f"scenario: {spec.class_path} must derive from uavlit.simulation.scenarios.Scenario.")
    return scenario
