"""SimUAV's eight scenes, Archangel's desert and two more, laid out anew for every seed."""

from collections.abc import Callable
from itertools import product

import numpy as np

from uavlit.simulation.assets.paints import Paint
from uavlit.simulation.assets.props import CLUTTER, TRAFFIC, one_of
from uavlit.simulation.backends.embedded.site import Site
from uavlit.simulation.backends.embedded.town import building, car_park, court, house, market, park, square, town

_ROCK, _SNOW = Paint(0.42, 0.41, 0.38, 0.35, 0.15, repeat_m=300), Paint(0.93, 0.94, 0.98, 0.15, 0.03, repeat_m=300)


def _paths(site: Site, surface: str, count: int) -> None:
    for _ in range(count):
        headings = site.rng.uniform(0, 7) + np.cumsum(site.rng.normal(0, 0.12, 40))
        points = np.cumsum(4 * np.stack([np.cos(headings), np.sin(headings)], 1), 0)
        points += site.anywhere() / 2 - points[20]
        width = site.rng.uniform(1.5, 6)
        site.line(site.surface("concrete", "hay"), points, width + 0.6)
        site.line(site.surface(surface), points, width)


def _street(site: Site) -> None:
    site.cover("paving")
    plots = building, building, building, car_park, car_park, park, square, square, market, market
    town(site, plots, ("paving", "concrete", "brick", "asphalt"))
    site.ring("building", 50, (130, 400), (1, 2.2))


def _campus(site: Site) -> None:
    site.cover("concrete")
    town(site, (court, court, court, park, park, square, car_park, building), ("concrete", "grass", "track", "asphalt"))
    site.ring("tree", 200, (100, 200))


def _winter_town(site: Site) -> None:
    site.cover("snow")
    town(site, (house, house, house, car_park), ("snow",))
    site.ring("conifer", 200, (100, 170))
    site.ring("hill", 12, (900, 1500), (300, 600), (_SNOW,))


def _pool(site: Site) -> None:
    site.cover("grass", "hay")
    site.rectangles(site.surface("paving"), (0, 0), (70, 70))
    for centre in ((14, 0), (-14, 6)):
        site.rectangles(site.surface("marking"), centre, (15, 27))
        site.rectangles(site.surface("pool"), centre, (14, 26))
        site.rectangles(site.surface("water"), np.outer(range(-5, 6, 2), (1, 0)) + centre, (0.2, 24))
    site.ring("parasol", 45, (24, 36))
    site.ring("house", 14, (45, 70))
    site.ring("tree", 90, (40, 110))
    site.strew(CLUTTER, 250)


def _trees(site: Site) -> None:
    site.cover("grass", "soil", "hay")
    _paths(site, "soil", 4)
    site.strew(("tree", "tree", "bare_tree", "conifer"), 260, (0.8, 1.9))
    site.strew(("bush", "rock"), 500)
    site.ring(one_of(("tree", "conifer", "bare_tree"), site.rng), 260, (95, 140), (1.2, 2))


def _grass(site: Site) -> None:
    site.cover("grass", "grass", "hay")
    _paths(site, "asphalt", 5)
    site.strew(("tree", "bare_tree", "car"), 35, (0.9, 1.1))
    site.strew((*CLUTTER, "bush", "fence"), 350)
    site.litter(200)
    site.ring("tree", 300, (180, 300), (1, 1.8))
    site.ring("hill", 10, (1200, 2000), (200, 450))


def _farmland(site: Site) -> None:
    rng = site.rng
    site.cover(one_of(("grass", "hay", "soil"), rng), "rubble", "hay")
    for _ in range(14):
        site.rectangles(site.surface("crop", "crop", "soil", "hay", "grass"), site.anywhere(), rng.uniform(15, 60, 2))
    _paths(site, one_of(("soil", "asphalt", "concrete"), rng), 3)
    for _ in range(8):
        start = site.anywhere()
        site.row(
            one_of(("hedge", "fence", "bollard", "bare_tree", "mast"), rng), start, start + rng.normal(0, 30, 2), 6
        )
        site.heap(("bush", "rock", "junk", "tree", "stall"), site.anywhere(), 5, 15)
    site.strew(TRAFFIC, 15, (1, 1))
    site.strew(("bush", "rock"), 300, (0.4, 1.3))
    edge = rng.uniform(90, 350)
    for name in rng.choice(["bare_tree", "bare_tree", "conifer", "tree"], 2):
        site.ring(str(name), 500, (edge, 1.3 * edge), (1.2, 2.2))
    site.ring("house", 12, (150, 500))


def _mountain_lake(site: Site) -> None:
    site.cover("grass", "hay", "soil", "rubble")
    site.blot(site.surface("sand", "rubble"), (0, 0), 58)
    site.blot(site.surface("water"), (0, 0), 50)
    site.ring("conifer", 320, (65, 160))
    site.ring("rock", 160, (45, 70), (0.6, 5))
    site.ring("hill", 22, (800, 1600), (400, 750), (_ROCK, _SNOW))


def _palace(site: Site) -> None:
    site.cover("grass")
    site.rectangles(site.surface("paving"), (0, 0), (110, 110))
    site.rectangles(site.surface("grass"), list(product((-20, 20), repeat=2)), (22, 22))
    stone = Paint(0.86, 0.78, 0.6, 0.5, 0.06), Paint(0.15, 0.17, 0.2, 0.6, 0.15), Paint(0.25, 0.42, 0.4, 0.3, 0.1)
    for along, side in product(range(-51, 52, 17), (-60, 60)):
        site.put("building", (along, side), 0, np.array([1, 1, 1.5]), stone)
        site.put("house", (side, along), 90, np.array([1.55, 1.5, 2.2]), stone)
    site.ring("conifer", 30, (36, 48), (0.4, 0.6))
    site.strew(("lamp_post", "bush", "bollard"), 250)


def _seaside_temple(site: Site) -> None:
    site.cover("water")
    site.blot(site.surface("sand"), (0, 0), 66)
    site.rectangles(site.surface("brick"), (0, 0), (50, 50))
    lacquer = Paint(0.85, 0.8, 0.7, 0.5, 0.06), Paint(0.65, 0.14, 0.1, 0.5, 0.03), Paint(0.3, 0.25, 0.25, 0.3, 0.15)
    site.ring("temple", 9, (42, 58), (0.8, 1.3), lacquer)
    site.ring("tree", 20, (30, 55))
    site.ring("rock", 120, (28, 85), (0.5, 4))
    site.ring("hill", 4, (1200, 2200), (150, 400))


def _desert(site: Site) -> None:
    site.cover("sand", "sand")
    site.strew(("rock", "rock", "bush"), 700, (0.15, 0.7))
    site.ring("hill", 24, (700, 1500), (250, 500), (Paint(0.62, 0.5, 0.38, 0.45, 0.15, repeat_m=300),))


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
    "campus": _campus,
    "farmland": _farmland,
}
