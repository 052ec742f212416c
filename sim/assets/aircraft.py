"""Multirotors, and the other things that fly. Each is centred on its body."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise

import numpy as np

from uavlit.simulation.assets.paints import paint, palette, pick_colour
from uavlit.simulation.assets.shapes import SIDES, Model, Solid, assemble, ball, band, box, circle, rod, sheets

# Shaped after the four of SimUAV: AR.Drone 2.0, Inspire 1, Mavic 2 Pro and Phantom 4 Pro.
MULTIROTORS = ("ducted", "raised_arms", "compact", "skids")
VARIANTS = 12  # of each model: the blades stand, and the wings beat, differently in each
SPECIES = 20  # of birds, aeroplanes and helicopters, which differ in their proportions

_Airframe = tuple[list[Solid], list[Solid], list[Solid], np.ndarray, float]  # shell, arms, gear, hubs, blade


def _hubs(forward: float, side: float, up: float) -> np.ndarray:
    return np.array([(x * forward, y * side, up) for x in SIDES for y in SIDES])


def _ducted() -> _Airframe:
    hubs = _hubs(0.125, 0.125, 0.0)
    angles = np.linspace(0, 2 * np.pi, 13)
    ring = 0.12 * np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1)
    ducts = [rod(hub + a, hub + b, 0.016) for hub in hubs for a, b in pairwise(ring)]
    arms = [rod((0, 0, -0.02), hub - (0, 0, 0.02), 0.007) for hub in hubs]
    feet = [rod(hub, hub - (0, 0, 0.08), 0.008) for hub in hubs]
    return [ball((0.02, 0, 0), (0.19, 0.055, 0.05))], ducts + arms, feet, hubs, 0.1


def _raised_arms() -> _Airframe:
    hubs = _hubs(0.2, 0.21, 0.09)
    arms = [rod((0, 0, 0), (0, y * 0.21, 0.07), 0.015) for y in SIDES]
    arms += [rod((-0.2, y * 0.21, 0.07), (0.2, y * 0.21, 0.07), 0.013) for y in SIDES]
    gear = [rod(hub, hub * (1.1, 1.1, -0.4), 0.011, 0.5) for hub in hubs]
    gear.append(ball((0.12, 0, -0.1), 0.04))
    return [ball((0, 0, -0.01), (0.19, 0.06, 0.06))], arms, gear, hubs, 0.16


def _compact() -> _Airframe:
    hubs = _hubs(0.11, 0.14, 0.02)
    arms = [rod(hub * (0.6, 0.2, 0), hub, 0.012) for hub in hubs]
    gear = [rod(hub, hub - (0, 0, 0.06), 0.008) for hub in hubs[2:]]
    gear.append(ball((0.1, 0, -0.03), 0.022))
    return [box((0, 0, 0), (0.2, 0.085, 0.065), 0.8)], arms, gear, hubs, 0.11


def _skids() -> _Airframe:
    hubs = _hubs(0.125, 0.125, 0.025)
    shell = [ball((0, 0, -0.01), (0.085, 0.07, 0.05))]
    shell += [rod(hub * (0.4, 0.3, -1), hub * (0.6, 0.65, -6), 0.009) for hub in hubs]
    shell += [rod((-0.08, y * 0.081, -0.15), (0.08, y * 0.081, -0.15), 0.007) for y in SIDES]
    arms = [rod((0, 0, 0), hub, 0.03, 0.55) for hub in hubs]
    return shell, arms, [ball((0.02, 0, -0.09), 0.03)], hubs, 0.12


def _racer() -> _Airframe:
    hubs = _hubs(0.16, 0.16, 0.02)
    shell = [box((0, 0, 0), (0.14, 0.12, 0.07)), ball((0, 0, 0.04), 0.04)]
    arms = [rod((0, 0, 0), hub, 0.018) for hub in hubs]
    legs = [rod(hub * 0.85, hub * (0.95, 0.95, -4), 0.014, 0.5) for hub in hubs]
    return shell, arms, legs, hubs, 0.12


def _hexacopter() -> _Airframe:
    hubs = np.insert(0.28 * circle(6), 2, 0.03, 1)
    shell = [rod((0, 0, -0.04), (0, 0, 0.04), 0.1, 0.8), rod((-0.04, 0, 0), (-0.04, 0, 0.14), 0.008)]
    gear = [rod((0, y * 0.05, 0), (0, y * 0.14, -0.22), 0.011) for y in SIDES]
    gear += [rod((-0.13, y * 0.14, -0.22), (0.13, y * 0.14, -0.22), 0.009) for y in SIDES]
    return shell, [rod((0, 0, 0), hub, 0.016) for hub in hubs], [*gear, ball((0.03, 0, -0.1), 0.045)], hubs, 0.12


_AIRFRAMES: dict[str, Callable[[], _Airframe]] = {
    "ducted": _ducted,
    "raised_arms": _raised_arms,
    "compact": _compact,
    "skids": _skids,
    "racer": _racer,
    "hexacopter": _hexacopter,
}
ALL_MULTIROTORS = tuple(_AIRFRAMES)


@cache
def multirotor(name: str, variant: int = 0, blades_show: bool = True) -> Model:
    """In all but the shortest exposures, turning blades blur away."""
    shell, arms, gear, hubs, blade = _AIRFRAMES[name]()
    motors = [rod(hub - (0, 0, 0.015), np.add(hub, (0, 0, 0.028)), 0.017) for hub in hubs]
    blades = []
    for hub, angle in zip(hubs, np.random.default_rng(variant).uniform(0, np.pi, len(hubs)), strict=True):
        tip, centre = blade * np.array([np.cos(angle), np.sin(angle), 0]), np.add(hub, (0, 0, 0.03))
        blades.append(rod(centre - tip, centre + tip, 0.005))
    return assemble(name, shell, arms, gear + motors, blades if blades_show else [], kind="drone")


def livery(rng: np.random.Generator, white: float = 0.3) -> np.ndarray:
    """A palette for any aircraft, whose shell is white with the given chance."""
    shell = pick_colour(rng, 0.6 * (1 - white), white, 0.28 * (1 - white))
    arms, gear, blades = (shell if rng.random() < 0.6 else pick_colour(rng, 0.5, 0.2, 0.1) for _ in range(3))
    warm = rng.uniform(0.5, 0.95)
    return palette(
        paint(shell, warm, mottling=0.03, gloss=rng.random()),
        paint(arms, 0.75 * warm, gloss=0.3),
        paint(gear, 1),
        paint(blades, 0.5),
    )


@cache
def bird(variant: int, species: int = 0) -> Model:
    """The variant is the moment in a beat of the wings."""
    rng, beat = np.random.default_rng(species), np.sin(variant * 2 * np.pi / VARIANTS)
    span, chord, tail, neck, girth = rng.uniform((0.3, 0.09, 0.2, 0.13, 0.035), (0.55, 0.2, 0.32, 0.24, 0.06))
    inner, outer = 0.2 + 0.7 * beat, 0.9 * beat - rng.uniform(0, 0.5)  # radians above level
    wrist = 0.45 * span * np.array([0.12, np.cos(inner), np.sin(inner)])
    tip = wrist + 0.55 * span * np.array([-rng.uniform(0.1, 0.8), np.cos(outer), np.sin(outer)])
    leading = np.array([(0.07, 0, 0.01), wrist + (0.07, 0, 0), tip])
    trailing = leading - np.outer([1, 0.95, rng.uniform(0.05, 0.6)], (chord, 0, 0.025))
    wings = [band(leading * (1, y, 1), trailing * (1, y, 1)) for y in SIDES]
    body = [ball((0, 0, 0), (0.16, girth, girth)), rod((0.1, 0, 0), (neck + 0.04, 0, 0.015), 0.03, 0.4)]
    body.append(sheets([(-0.1, 0, 0.01), (-tail, -0.05, -0.01), (-tail, 0.05, 0)]))
    return assemble("bird", body, wings, kind="bird")


@cache
def aeroplane(species: int) -> Model:
    """From a stubby high-winged propeller aircraft to a slender jet."""
    rng = np.random.default_rng(species)
    girth, sweep, wing_height = rng.uniform(0.04, 0.075), rng.uniform(0, 0.25), rng.choice([-0.03, 0.05])
    fuselage = [rod((-0.2, 0, 0), (0.36, 0, 0), girth, sides=10), ball((0.36, 0, 0), (0.14, girth, girth))]
    fuselage.append(rod((-0.2, 0, 0), (-0.52, 0, 0.04), girth, 0.25))
    top = rng.uniform(0.17, 0.26)
    fin = band(np.array([(-0.28, 0, 0.04), (-0.45, 0, top)]), np.array([(-0.48, 0, 0.04), (-0.53, 0, top)]))
    wings, tailplane = [], rng.choice([0.04, top])
    for y in SIDES:
        tip = np.array([0.05 - sweep, y * 0.52, wing_height + 0.04])
        wings.append(rod((0.07, 0, wing_height), tip, 0.014, 0.3))
        wings.append(
            band(np.array([(0.14, 0, wing_height), tip]), np.array([(-0.08, 0, wing_height), tip - (0.06, 0, 0)]))
        )
        wings.append(sheets([(-0.4, 0, tailplane), (-0.51, 0, tailplane - 0.01), (-0.53, y * 0.19, tailplane + 0.01)]))
    engines = [rod((0.02, y * 0.17, wing_height - 0.02), (0.15, y * 0.17, wing_height - 0.02), 0.025) for y in SIDES]
    return assemble("aeroplane", fuselage + wings, [fin], engines, kind="aeroplane")


@cache
def helicopter(species: int) -> Model:
    rng = np.random.default_rng(species)
    cabin = rng.uniform((0.2, 0.07, 0.08), (0.32, 0.1, 0.12))
    body = [ball((0.1, 0, 0), cabin), rod((0, 0, 0.03), (-0.55, 0, 0.06), rng.uniform(0.03, 0.06), 0.4)]
    body += [rod((-0.53, 0, 0), (-0.6, 0, 0.18), 0.022), ball((0.04, 0, 0.09), (0.14, 0.05, 0.05))]
    gear = [rod((-0.05, y * 0.09, -0.15), (0.26, y * 0.09, -0.15), 0.005) for y in SIDES] * rng.integers(2)
    hub = np.array([0.07, 0, 0.17])
    angles = (rng.random() + np.arange(4)) * np.pi / 2
    blades = [rod(hub, hub + 0.5 * np.array([np.cos(a), np.sin(a), 0]), rng.uniform(0.002, 0.005)) for a in angles]
    return assemble("helicopter", body, [rod((0.07, 0, 0), hub, 0.02)], gear, blades, kind="helicopter")
