"""SimUAV's eight scenes and Archangel's desert, laid out anew for every seed."""

from collections.abc import Callable
from itertools import product

import numpy as np

from uavlit.simulation.assets.props import CLUTTER
from uavlit.simulation.backends.embedded.site import HALF_M, Site

_ROCK, _SNOW = (0.42, 0.41, 0.38, 0.35, 0.5), (0.93, 0.94, 0.98, 0.15, 0.1)
_BLOCK_M = 60


def _paths(site: Site, surface: str, count: int) -> None:
    for _ in range(count):
        headings = site.rng.uniform(0, 7) + np.cumsum(site.rng.normal(0, 0.12, 40))
        points = np.cumsum(4 * np.stack([np.cos(headings), np.sin(headings)], 1), 0)
        points += site.anywhere() / 2 - points[20]
        width = site.rng.uniform(1.5, 6)
        site.line(site.tone("paving"), points, width + 0.6)
        site.line(site.tone(surface), points, width)


def _tiles(site: Site, surface: str, centre: np.ndarray, side: float) -> None:
    site.rectangle(site.tone(surface), centre, (side, side))
    joint = site.tone(surface)
    for offset in np.arange(-side / 2, side / 2, site.rng.uniform(1, 6)):
        site.rectangle(joint, np.add(centre, (offset, 0)), (0.1, side))
        site.rectangle(joint, np.add(centre, (0, offset)), (side, 0.1))


def _road(site: Site, offset: float, eastwards: bool) -> None:
    """A road across the whole site, with its markings, traffic and street furniture."""
    rng, paint, yaw = site.rng, site.tone("marking"), 90 * eastwards

    def at(along: float, across: float) -> np.ndarray:
        return np.array([across, along] if eastwards else [along, across])

    site.rectangle(site.tone("asphalt"), at(0, offset), at(2 * HALF_M, 14))
    for along, lane in product(np.arange(-HALF_M, HALF_M, 6), (-3.4, 0, 3.4)):
        site.rectangle(paint, at(along, offset + lane), at(2.2 if lane else 6, 0.12))
    for along, across in product((-_BLOCK_M + 10, 10, _BLOCK_M - 10), range(-6, 7)):
        site.rectangle(paint, at(along, offset + across), at(3, 0.4))
    for along, lane in product(np.arange(-HALF_M, HALF_M, 5.5), (-5.8, -1.7, 1.7, 5.8)):
        if rng.random() < (0.4 if abs(lane) > 2 else 0.1):
            site.put("car", at(along + rng.random(), offset + lane), yaw + 180 * (lane < 0))
    for along, side in product(np.arange(-HALF_M, HALF_M, 5), (-8, 8)):
        if abs((along + _BLOCK_M / 2) % _BLOCK_M - _BLOCK_M / 2) > 9 and rng.random() < 0.7:
            kind = rng.choice(["lamp_post", "tree", "bare_tree", "fence", "bollard", "scooter"])
            site.put(str(kind), at(along, offset + side), yaw, rng.uniform(0.7, 1.1))


def _town(site: Site, buildings: str, squares: tuple[str, ...]) -> None:
    rng = site.rng
    for centre in map(np.array, product((-90, -30, 30, 90), repeat=2)):
        _tiles(site, str(rng.choice(squares)), centre, 42)
        for corner in product((-10, 10), repeat=2):
            spot, use = centre + corner, rng.random()
            if use < 0.45:
                site.put(buildings, spot, 90 * int(rng.integers(4)), rng.uniform(0.8, 1.15, 3))
            elif use < 0.6:
                for bay in product((-6, 0, 6), np.arange(-8, 8, 2.6)):
                    site.rectangle(site.tone("marking"), spot + bay + (0, 1.3), (4.5, 0.1))
                    if rng.random() < 0.6:
                        site.put("car", spot + bay, 180 * int(rng.integers(2)))
            elif use < 0.75:
                site.rectangle(site.tone("grass"), spot, (17, 17))
                for kind in rng.choice(["tree", "bush", "bush"], 9):
                    site.put(str(kind), spot + rng.uniform(-8, 8, 2))
    for offset, eastwards in product((-_BLOCK_M, 0, _BLOCK_M), (False, True)):
        _road(site, offset, eastwards)
    site.strew((*CLUTTER, "parasol"), 350, (0.7, 1.2))


def _street(site: Site) -> None:
    site.cover("paving")
    _town(site, "building", ("paving", "paving", "brick", "asphalt"))
    site.ring("building", 50, (130, 400), (1, 2.2))


def _winter_town(site: Site) -> None:
    site.cover("snow")
    _town(site, "house", ("snow",))
    site.ring("conifer", 200, (100, 170))
    site.ring("hill", 12, (900, 1500), (300, 600), (_SNOW,))


def _pool(site: Site) -> None:
    site.cover("grass", "hay")
    _tiles(site, "paving", np.zeros(2), 70)
    for centre in ((14, 0), (-14, 6)):
        site.rectangle(site.tone("marking"), centre, (15, 27))
        site.rectangle(site.tone("pool"), centre, (14, 26))
        for lane in range(-5, 6, 2):
            site.rectangle(site.tone("water"), np.add(centre, (lane, 0)), (0.2, 24))
    site.ring("parasol", 45, (24, 36))
    site.ring("house", 14, (45, 70))
    site.ring("tree", 90, (40, 110))
    site.strew(CLUTTER, 250)


def _trees(site: Site) -> None:
    site.cover("grass", "soil", "hay")
    _paths(site, "soil", 4)
    site.strew(("tree", "tree", "bare_tree", "conifer"), 260, (0.8, 1.9))
    site.strew(("bush", "rock"), 300)
    site.ring(str(site.rng.choice(["tree", "conifer"])), 260, (95, 140), (1.2, 2))


def _grass(site: Site) -> None:
    site.cover("grass", "grass", "hay")
    _paths(site, "asphalt", 5)
    site.strew(("tree", "bare_tree", "car"), 35, (0.9, 1.1))
    site.strew((*CLUTTER, "bush", "fence"), 350)
    site.ring("tree", 300, (180, 300), (1, 1.8))
    site.ring("hill", 10, (1200, 2000), (200, 450))


def _mountain_lake(site: Site) -> None:
    site.cover("grass", "hay", "soil")
    site.blot(site.tone("sand"), (0, 0), 58)
    site.blot(site.tone("water"), (0, 0), 52)
    site.ring("conifer", 320, (65, 160))
    site.ring("rock", 80, (50, 70), (1, 5))
    site.ring("hill", 22, (800, 1600), (400, 750), (_ROCK, _SNOW))


def _palace(site: Site) -> None:
    site.cover("grass")
    _tiles(site, "paving", np.zeros(2), 110)
    for centre in product((-20, 20), repeat=2):
        site.rectangle(site.tone("grass"), centre, (22, 22))
    stone = (0.86, 0.78, 0.6, 0.5, 0.2), (0.15, 0.17, 0.2, 0.6, 0.5), (0.25, 0.42, 0.4, 0.3, 0.3)
    for along, side in product(range(-51, 52, 17), (-60, 60)):
        site.put("building", (along, side), 0, paints=stone)
        site.put("house", (side, along), 90, np.array([1.55, 1.5, 2.2]), stone)
    site.ring("conifer", 30, (36, 48), (0.4, 0.6))
    site.strew(("lamp_post", "bush", "bollard"), 250)


def _seaside_temple(site: Site) -> None:
    site.cover("water")
    site.blot(site.tone("sand"), (0, 0), 66)
    _tiles(site, "brick", np.zeros(2), 50)
    lacquer = (0.85, 0.8, 0.7, 0.5, 0.2), (0.65, 0.14, 0.1, 0.5, 0.1), (0.3, 0.25, 0.25, 0.3, 0.5)
    site.ring("temple", 9, (42, 58), (0.8, 1.3), lacquer)
    site.ring("tree", 20, (30, 55))
    site.ring("rock", 120, (28, 85), (0.5, 4))
    site.ring("hill", 4, (1200, 2200), (150, 400))


def _desert(site: Site) -> None:
    site.cover("sand", "sand")
    site.roughness = 0.07
    site.strew(("rock", "rock", "bush"), 700, (0.15, 0.7))
    site.ring("hill", 24, (700, 1500), (250, 500), ((0.62, 0.5, 0.38, 0.45, 0.5),))


SCENES: dict[str, Callable[[Site], None]] = {
    "pool": _pool,
    "street": _street,
    "trees": _trees,
    "grass": _grass,
    "mountain_lake": _mountain_lake,
    "palace": _palace,
    "seaside_temple": _seaside_temple,
    "winter_town": _winter_town,
    "desert": _desert,
}
