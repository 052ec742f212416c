"""Road vehicles. Their parts are body, glass, tyres and trim, front lamps, rear lamps, load and bonnet."""

from itertools import pairwise

import numpy as np
from numpy.random import Generator

from uavlit.simulation.assets.paints import Paint, paint, painted, pick_colour
from uavlit.simulation.assets.shapes import SIDES, Parts, Solid, ball, band, box, circle, lump, rod

SADDLE_M = 0.25  # from the ground to a rider's feet

# From tail to nose: the place along a car, its height there from the waist (0) to the roof (1), its width, and
# what lies between there and the next station.
_Stations = list[tuple[float, float, float, str]]
_SALOON_TAIL: _Stations = [(-0.5, -0.5, 0.75, "body"), (-0.47, 0.05, 0.92, "body"), (-0.35, 0.15, 1, "screen")]
_ESTATE_TAIL: _Stations = [(-0.5, -0.4, 0.8, "body"), (-0.485, 0.15, 0.94, "screen")]
_CABIN: _Stations = [(-0.06, 1, 1, "body"), (-0.04, 1, 1, "windows")]


def _shell(rng: Generator, size: np.ndarray, is_saloon: bool, bonnet: float) -> tuple[list[Solid], ...]:
    """The body, the glass and the bonnet, skinned over cross-sections. `bonnet` is a share of the length."""
    length, width, height = size
    waist = 0.62 * height if height < 1.75 else 1.1
    tail = [*_SALOON_TAIL, (-0.22, 0.92, 1, "windows")] if is_saloon else [*_ESTATE_TAIL, (-0.4, 0.95, 1, "windows")]
    screen = 0.5 - bonnet
    nose: _Stations = [(screen - rng.uniform(0.11, 0.17), 0.93, 1, "screen"), (screen, 0.1, 1, "bonnet")]
    nose += [(0.44, -0.15, 0.96, "bonnet"), (0.485, -0.4, 0.83, "bonnet"), (0.5, -0.7, 0.6, "")]
    sections = []
    for place, rise, breadth, following in tail + _CABIN + nose:
        top = waist + rise * (height - waist)
        shoulder, roof = min(waist, top - 0.08), 0.9 - 0.2 * max(rise, 0)
        half = np.array([(0.9, 0.2), (1, 0.7 * shoulder), (0.96, shoulder), (roof, top - 0.05), (0.85 * roof, top)])
        outline = np.vstack([half, (0, top + 0.03), half[::-1] * (-1, 1)]) * (breadth * width / 2, 1)
        sections.append((np.insert(outline, 0, place * length, 1), following))
    body: list[Solid] = []
    glass: list[Solid] = []
    front: list[Solid] = []
    for (here, what), (there, _) in pairwise(sections):
        # Strips run up one side and down the other. The third is at the height of the windows, the fifth on top.
        for strip in range(10):
            is_glass = (what, min(strip, 9 - strip)) in (("windows", 2), ("screen", 2), ("screen", 4))
            group = glass if is_glass else front if what == "bonnet" else body
            group.append(band(here[strip : strip + 2], there[strip : strip + 2]))
    for (end, _), group in ((sections[0], body), (sections[-1], front)):
        group.append(band(end[:6], end[:4:-1]))
    return body, glass, front


def _wheels(axles: list[float], width: float, radius: float) -> list[Solid]:
    ends = [((x, y * (width / 2 - 0.25), radius), (x, y * (width / 2 + 0.01), radius)) for x in axles for y in SIDES]
    return [rod(inner, outer, radius, sides=10) for inner, outer in ends]


def _lamps(x: float, width: float, height: float) -> list[Solid]:
    return [ball((x, y * 0.33 * width, height), (0.16, 0.22, 0.08)) for y in SIDES]


def _car(rng: Generator, size: np.ndarray, is_saloon: bool, bonnet: float) -> Parts:
    length, width, height = size
    body, glass, front = _shell(rng, size, is_saloon, bonnet)
    body += [box(((0.43 - bonnet) * length, y * 0.54 * width, 1), (0.1, 0.18, 0.11)) for y in SIDES]  # mirrors
    if rng.random() < 0.4:  # a sunroof
        glass.append(box((-0.05 * length, 0, height), (rng.uniform(0.4, 1), 0.45 * width, 0.08)))
    trim = _wheels([-0.3 * length, 0.31 * length], width, 0.33)
    trim += [box((x * 0.485 * length, 0, 0.42), (0.18, 0.55 * width, rng.uniform(0.1, 0.35))) for x in SIDES]
    plates = [box((x * 0.5 * length, 0, 0.48), (0.08, 0.45, 0.13)) for x in SIDES]
    return [body, glass, trim, _lamps(0.46 * length, width, 0.68), _lamps(-0.47 * length, width, 0.85), plates, front]


def car(rng: Generator) -> Parts:
    is_saloon = rng.random() < 0.55
    size = (
        rng.uniform((4.3, 1.7, 1.38), (5, 1.9, 1.5)) if is_saloon else rng.uniform((3.5, 1.6, 1.45), (4.8, 1.95, 1.75))
    )
    return _car(rng, size, is_saloon, rng.uniform(0.21, 0.28))


def van(rng: Generator) -> Parts:
    return _car(rng, rng.uniform((3.9, 1.6, 1.8), (5.4, 2, 2.2)), False, rng.uniform(0.09, 0.16))


def truck(rng: Generator) -> Parts:
    length = rng.uniform(5, 11)
    width, height, cab = 1.6 + 0.08 * length, 1.7 + 0.13 * length, length / 2 - 0.9
    body = [box((cab, 0, 0.25 + height / 2), (1.8, width, height - 0.5), (0.8, 0.92))]
    glass = [box((cab + 0.1, 0, 0.75 * height), (1.45, 0.96 * width, 0.25 * height), (0.92, 0.98))]
    trim = [*_wheels([cab, -0.2 * length, -0.35 * length], width, 0.45), box((0, 0, 0.7), (length, 0.6 * width, 0.4))]
    bed, sides = length - 1.95, rng.uniform(0.4, 1.4)
    if rng.random() < 0.5:
        load = [box((-0.98, 0, 1 + 0.45 * height), (bed, width + 0.1, 0.9 * height))]
    else:
        body += [box((-0.98, y * width / 2, 1 + sides / 2), (bed, 0.08, sides)) for y in SIDES]
        body += [box((-0.98 + x * bed / 2, 0, 1 + sides / 2), (0.08, width, sides)) for x in SIDES]
        spots = rng.uniform((-0.4 * length, -0.4, 1.2), (0.2 * length, 0.4, 1.6), (rng.integers(7), 3))
        load = [box((-0.98, 0, 1), (bed, width, 0.1)), *(lump(spot, rng.uniform(0.3, 0.8, 3), rng) for spot in spots)]
    return [body, glass, trim, _lamps(length / 2, width, 0.8), _lamps(-length / 2, width, 0.8), load]


def bus(rng: Generator) -> Parts:
    length, width, height = rng.uniform((7, 2.3, 2.7), (12, 2.55, 3.3))
    body = [box((0, 0, 0.15 + height / 2), (length, width, height - 0.3), 0.97)]
    glass = [box((0, 0, 0.66 * height), (length + 0.02, 0.88 * width, 0.36 * height))]
    glass += [
        box((x, 0, 0.68 * height), (1.2, width + 0.02, 0.3 * height))
        for x in np.arange(0.9 - length / 2, length / 2 - 0.6, 1.35)
    ]
    on_roof = [box((x * length, 0, height), rng.uniform((0.6, 0.6, 0.1), (2.6, 1.8, 0.5))) for x in (-0.3, 0, 0.3)]
    wheels = _wheels([-0.25 * length, 0.3 * length], width, 0.48)
    return [body, glass, wheels, _lamps(length / 2, width, 0.8), _lamps(-length / 2, width, 1), on_roof]


def bicycle(rng: Generator) -> Parts:
    rim = np.insert(0.33 * circle(10), 1, 0, 1)
    tyres = [
        rod(a + hub, b + hub, 0.03, sides=3)
        for hub in ((-0.52, 0, 0.35), (0.52, 0, 0.35))
        for a, b in pairwise([*rim, rim[0]])
    ]
    joints = [(-0.52, 0, 0.35), (-0.08, 0, 0.3), (0.38, 0, 0.8), (-0.2, 0, 0.75), (-0.52, 0, 0.35)]
    frame = [rod(a, b, 0.03) for a, b in pairwise(joints)] + [rod((0.52, 0, 0.35), (0.35, 0, 1), 0.03)]
    trim = [ball((-0.22, 0, 0.85), (0.15, 0.09, 0.04)), rod((0.35, -0.28, 1), (0.35, 0.28, 1), 0.025)]
    basket = [box((0.58, 0, 0.85), (0.25, 0.32, 0.22))] * rng.integers(2)
    return [frame, [], tyres + trim, [], [], basket]


def motorbike(rng: Generator) -> Parts:
    """Or a scooter. A few have a cargo bed, on three wheels."""
    bulk = rng.uniform(0.25, 0.5)
    body = [ball((-0.38, 0, 0.52), (0.48, bulk / 2, 0.2)), box((0, 0, 0.25), (0.9, bulk, 0.1))]
    body += [rod((0.62, 0, 0.35), (0.42, 0, 0.95), bulk / 2.2, 0.6), ball((0.42, 0, 1), (0.1, 0.2, 0.08))]
    trim = [ball((-0.3, 0, 0.72), (0.4, 0.42 * bulk, 0.08)), rod((0.42, -0.33, 1), (0.42, 0.33, 1), 0.025)]
    trim += [rod((x * 0.62, -0.05, 0.25), (x * 0.62, 0.05, 0.25), 0.25, sides=10) for x in SIDES]
    mirrors = [ball((0.42, y * 0.25, 1.18), 0.05) for y in SIDES]
    top_box, apron = box((-0.8, 0, 0.9), rng.uniform(0.25, 0.45, 3), 0.85), box((0.5, 0, 0.75), (0.2, 0.6, 0.7), 0.8)
    load = [solid for solid, chance in ((top_box, 0.45), (apron, 0.2)) if rng.random() < chance]
    if rng.random() < 0.15:
        load = [box((-1.1, 0, 0.7), rng.uniform((1.1, 0.8, 0.3), (1.5, 1.1, 0.9)))]
        trim += _wheels([-1.1], 1.1, 0.25)
    return [body, mirrors, trim, [ball((0.58, 0, 0.8), 0.08)], [ball((-0.85, 0, 0.6), 0.06)], load]


def coachwork(rng: Generator) -> list[Paint]:
    """Paint and glass mirror the cold sky. A vehicle that has been driven has a warm bonnet, tyres and lamps."""
    colour, cold = pick_colour(rng, 0.24, 0.36, 0.2), rng.triangular(0.02, 0.2, 0.65)
    driven = rng.uniform(0.2, 0.7) if rng.random() < 0.4 else 0
    body = paint(colour, cold, mottling=0.03, gloss=rng.uniform(0.3, 1))
    glass = paint(
        np.array([0.85, 0.95, 1]) * rng.uniform(0.08, 0.28),
        cold + rng.uniform(-0.1, 0.25),
        mottling=0.25,
        repeat_m=6,
        gloss=1,
    )
    lit = 5.0 * (driven > 0)
    return [
        body,
        glass,
        paint((0.1, 0.1, 0.1), 0.35 + driven),
        paint(np.full(3, rng.uniform(0.4, 0.95)), cold + driven, gloss=1, glow=lit),
        paint((0.6, 0.1, 0.1), cold + driven / 2, gloss=1, glow=lit),
        painted(rng)[0],
        body._replace(heat=cold + driven * rng.random()),
    ]
