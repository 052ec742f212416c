"""Drones, birds and aircraft, placed in the air at a wanted size."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from uavlit.simulation.assets import aircraft
from uavlit.simulation.assets.aircraft import ALL_MULTIROTORS, SPECIES, VARIANTS, livery
from uavlit.simulation.assets.shapes import Model
from uavlit.simulation.geometry import Camera, Pose, box_size, rotation
from uavlit.simulation.shots import Actor

_FAR_AIR = np.array([0.55, 0.63, 0.75])  # the colour that distance gives an aircraft


def any_flyer(rng: Generator, drones: float) -> tuple[Model, np.ndarray, float]:
    """A model, its palette, and how far it tilts in degrees. `drones` is the chance of one."""
    variant, species = int(rng.integers(VARIANTS)), int(rng.integers(SPECIES))
    if rng.random() < drones:
        name = ALL_MULTIROTORS[rng.integers(len(ALL_MULTIROTORS))]
        return aircraft.multirotor(name, variant, blades_show=rng.random() < 0.5), livery(rng), 13
    chance = rng.random()
    if chance < 0.45:
        colours = livery(rng, white=0.25)
        colours[:, :3] = (colours[:, :3] + colours[:, :3].mean(1, keepdims=True)) / 2  # feathers are dull
        return aircraft.bird(variant, species), colours, 22
    model = aircraft.aeroplane(species) if chance < 0.78 else aircraft.helicopter(species)
    colours = livery(rng, white=0.65 if model.kind == "aeroplane" else 0.2)
    colours[:, :3] += rng.uniform(0, 0.5) * (_FAR_AIR - colours[:, :3])
    return model, colours, rng.choice([6, 6, 22])


def flying(
    model: Model,
    colours: np.ndarray,
    camera: Camera,
    pixel: np.ndarray,
    depth: float,
    size_px: float,
    tilt_deg: float,
    rng: Generator,
) -> Actor:
    """Scaled to its size, and so near that it is above the ground and in front of whatever lies beyond `depth`."""
    ray, eye = camera.ray(*pixel), camera.pose.position
    depth = min(depth, -0.6 * eye[2] / max(ray[2], 1e-6))
    pose = Pose(eye + depth * ray, rotation(rng.uniform(0, 360), *rng.normal(0, tilt_deg, 2)))
    colours = colours.copy()
    colours[:, :3] *= rng.uniform(0.9, 1.5)  # a low sun makes white paint glare
    small = 0.01 * rng.uniform(0.82, 1.25, 3) / np.ptp(model.vertices)
    actor = Actor(model, colours, pose, small, {"model": model.name})
    return replace(actor, scale=small * size_px / box_size(actor.projected_box(camera)))
