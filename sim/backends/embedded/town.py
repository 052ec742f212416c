"""Roads, and the plots of land between them."""

from collections.abc import Callable, Iterable
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from uavlit.simulation.assets.paints import Paint
from uavlit.simulation.assets.props import CLUTTER, TRAFFIC, TWO_WHEELERS, one_of
from uavlit.simulation.assets.shapes import SIDES, circle
from uavlit.simulation.backends.embedded.site import HALF_M, Site

BLOCK_M = 60
PLOT_M = 19
_ALONG_ROADS = ("tree", "tree", "bare_tree", "fence", "hedge", "bollard", "lamp_post", "lamp_post", "sign", "bush")
_SPACING_M = {"tree": 7, "bare_tree": 7, "fence": 6, "hedge": 6, "bollard": 2, "lamp_post": 13, "sign": 13, "bush": 3}

Plot = Callable[[Site, np.ndarray], None]


def town(site: Site, plots: tuple[Plot, ...], squares: tuple[str, ...]) -> None:
    rng = site.rng
    for centre in map(np.array, product((-90, -30, 30, 90), repeat=2)):
        site.rectangles(site.surface(*squares), centre, (42, 42))
        for spot in centre + np.array(list(product((-10, 10), repeat=2))):
            if abs(spot).max() < HALF_M:
                plots[rng.integers(len(plots))](site, spot)
    roads = list(product((-BLOCK_M, 0, BLOCK_M), (False, True)))
    kerb, asphalt = site.surface("concrete"), site.surface("asphalt", "asphalt", "concrete")
    for look, width in ((kerb, 14.5), (asphalt, 14)):
        for offset, eastwards in roads:
            site.rectangles(look, _turned([0, offset], eastwards), _turned([2 * HALF_M, width], eastwards))
    for offset, eastwards in roads:
        _mark_road(site, offset, eastwards)
        _furnish_road(site, offset, eastwards)
    site.litter(400)
    site.strew(CLUTTER, 250, (0.7, 1.2))


def _turned(points: ArrayLike, eastwards: bool) -> np.ndarray:
    """From along and across a road to north and east."""
    return np.array(points)[..., ::-1] if eastwards else np.array(points)


def _is_clear_of_junctions(along: float) -> bool:
    return abs((along + BLOCK_M / 2) % BLOCK_M - BLOCK_M / 2) > 10


def _mark_road(site: Site, offset: float, eastwards: bool) -> None:
    rng, white = site.rng, site.surface("marking")

    def mark(
        alongs: Iterable[float], acrosses: Iterable[float], size: tuple[float, float], look: Paint = white
    ) -> None:
        centres = [(along, offset + across) for along, across in product(alongs, acrosses)]
        site.rectangles(look, _turned(centres, eastwards), _turned(size, eastwards))

    dash, middles = rng.uniform(0.8, 3), (-90, -30, 30, 90)
    mark(filter(_is_clear_of_junctions, np.arange(-HALF_M, HALF_M, 2.5 * dash)), (-3.4, 3.4), (dash, 0.15))
    mark(middles, (-0.12, 0.12), (36, 0.12), site.surface("marking", "yellow"))
    mark((-50, -10, 10, 50), np.arange(-6, 6.5, rng.uniform(0.9, 1.3)), (rng.uniform(1.5, 4), 0.45))
    for along, lane in product((-44, -16, 16, 44), (-5, -1.7, 1.7, 5)):  # arrows and lettering
        strokes = rng.integers(-1, 2, (4, 2)) * (1.1, 0.4) + rng.normal(0, 0.05, (4, 2))
        if rng.random() < 0.5:
            site.line(white, _turned(strokes + (along, offset + lane), eastwards), 0.2)


def _furnish_road(site: Site, offset: float, eastwards: bool) -> None:
    rng, busy = site.rng, site.rng.uniform(0.03, 0.4)
    for lane in (-5.8, -1.7, 1.7, 5.8):
        along = -HALF_M
        while along < HALF_M:
            name = one_of(TRAFFIC, rng)
            room = (13 if name in ("truck", "bus") else 5.6) + rng.random()
            along += room
            if rng.random() < busy and _is_clear_of_junctions(along - room / 2):
                spot = _turned([along - room / 2, offset + lane + rng.normal(0, 0.2)], eastwards)
                site.put(name, spot, 90 * eastwards + 180 * (lane < 0) + rng.normal(0, 2))
    for middle, across in product((-90, -30, 30, 90), (-8.5, -7.4, 7.4, 8.5)):
        if rng.random() < 0.6:
            name = one_of(_ALONG_ROADS, rng)
            start, end = _turned([(middle + side * 18, offset + across) for side in SIDES], eastwards)
            site.row(name, start, end, _SPACING_M[name])


def building(site: Site, spot: np.ndarray) -> None:
    site.put("building", spot, 90 * int(site.rng.integers(4)), site.rng.uniform(0.75, 1.1, 3))
    site.heap((*CLUTTER, "parasol"), spot, 7, 14)


def house(site: Site, spot: np.ndarray) -> None:
    site.put("house", spot, 90 * int(site.rng.integers(4)), site.rng.uniform(0.8, 1.15, 3))
    site.heap(("bush", "junk", "conifer"), spot, 7, 5)


def car_park(site: Site, spot: np.ndarray) -> None:
    rng = site.rng
    bays, full = spot + np.array(list(product((-6.5, 1, 6.5), np.arange(-8, 8.5, 2.6)))), rng.uniform(0.3, 0.95)
    site.rectangles(site.surface("asphalt", "concrete", "paving"), spot, (PLOT_M, PLOT_M))
    site.rectangles(site.surface("marking", "yellow"), bays + (0, 1.3), (4.8, 0.12))
    for bay in bays[rng.random(len(bays)) < full]:
        name = "van" if rng.random() < 0.12 else "car"
        site.put(name, bay + rng.normal(0, 0.15, 2), 180 * int(rng.integers(2)) + rng.normal(0, 3))


def park(site: Site, spot: np.ndarray) -> None:
    site.rectangles(site.surface("concrete"), spot, (17.5, 17.5))
    site.rectangles(site.surface("grass", "grass", "hay", "soil"), spot, (17, 17))
    site.heap(
        ("tree", "tree", "bare_tree", "bush", "bush", "hedge", "bench", "rock"), spot, 5, int(site.rng.integers(3, 18))
    )


def square(site: Site, spot: np.ndarray) -> None:
    """Paved, with bicycles and scooters parked in a row."""
    rng = site.rng
    inlays = spot + np.array(list(product(np.arange(-9, 9, rng.uniform(1.5, 6)), repeat=2)))
    site.rectangles(site.surface("paving", "brick", "concrete"), spot, (PLOT_M, PLOT_M))
    site.rectangles(site.surface("paving", "brick", "asphalt"), inlays, rng.choice([0.15, 0.5, 1.2, 6], 2))
    start, yaw = spot + rng.uniform(-8, (8, 0)), rng.normal(0, 20)
    for east in np.cumsum(rng.uniform(0.55, 1.5, rng.integers(12))):
        site.put(one_of(TWO_WHEELERS, rng), start + (rng.normal(0, 0.2), east), yaw + rng.normal(0, 10))
    site.heap(CLUTTER, spot, 6, 8)


def market(site: Site, spot: np.ndarray) -> None:
    """Or a builder's yard."""
    site.blot(site.surface("rubble", "soil", "concrete"), spot, 7)
    site.heap(("stall", "stall", "hoarding", "parasol", "fence", "motorbike"), spot, 5, 9)
    site.heap(("junk", "junk", "junk", "bench", "bollard", "sign", "rock"), spot, 4.5, 45)


def court(site: Site, spot: np.ndarray) -> None:
    white = site.surface("marking")
    site.rectangles(site.surface("court", "court", "track", "concrete"), spot, (PLOT_M + 1, PLOT_M + 1))
    site.rectangles(white, spot + np.outer((-9, 0, 9), (1, 0)), (0.1, 13))
    site.rectangles(white, spot + np.outer((-6.5, 6.5), (0, 1)), (18, 0.1))
    ring = np.vstack([circle(28), circle(28)[:1]])
    for north, radius in ((0, 1.8), (-5, 1.8), (5, 1.8), (-5, 4), (5, 4)):
        site.line(white, spot + (north, 0) + radius * ring, 0.1)
    for side in SIDES:
        site.put("hoop", spot + (9.5 * side, 0), 90 + 90 * side, look=0)
