"""Train detectors of tiny objects in UAV imagery. Each command is a function of the same name."""

from uavlit.errors import UserError

__all__ = ["UserError"]
