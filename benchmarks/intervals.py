"""How often the 95% interval of AP50 holds the truth, on simulated flights: python benchmarks/intervals.py"""

from collections.abc import Callable

import numpy as np

from uavlit.boxes import Detections
from uavlit.evaluation.intervals import ap50_intervals
from uavlit.evaluation.matching import Matches
from uavlit.evaluation.precision import average_precisions
from uavlit.reporting.terminal import table

TRIALS, RESAMPLES, SEQUENCES = 1000, 200, (2, 3, 5, 10, 30)
Objects = Callable[[np.random.Generator], int]  # in one flight

# With the two parameters of the beta distribution that each flight's recall is drawn from.
KINDS: dict[str, tuple[Objects, tuple[float, float]]] = {
    "even": (lambda _: 60, (6, 2)),
    "three objects each": (lambda _: 3, (6, 2)),
    "all or nothing": (lambda _: 40, (0.6, 0.4)),
    "uneven, mostly near perfect": (lambda random: 1 + int(random.lognormal(2.5, 1)), (3, 0.5)),
}


def simulated_flights(
    random: np.random.Generator, count: int, objects: Objects, recall: tuple[float, float]
) -> Matches:
    """Each flight is one frame here."""
    sizes = [objects(random) for _ in range(count)]
    rows = []
    for flight, size in enumerate(sizes):
        rows += [(score, flight, 1) for score in random.beta(4, 2, random.binomial(size, random.beta(*recall)))]
        rows += [(score, flight, 0) for score in random.beta(2, 4, random.poisson(size / 4))]
    scores, frames, hits = np.array(sorted(rows, reverse=True)).reshape(-1, 3).T
    detections = Detections(np.zeros((len(rows), 4)), scores, np.zeros(len(rows), int))
    owners = np.repeat(np.arange(count), sizes)
    is_hit, nothing = hits[None] > 0, np.zeros(len(owners), int)
    return Matches(frames.astype(int), detections, is_hit, ~is_hit, np.arange(len(owners)), owners, nothing, nothing)


def coverage(kind: str, sequences: int, trials: int, resamples: int) -> tuple[float, float] | None:
    """The share of the intervals that hold the truth, and their median width. None if none is shown."""
    random, groups = np.random.default_rng(sequences), np.arange(sequences)
    truth = average_precisions(simulated_flights(random, 5000, *KINDS[kind]))[0]["ap50"]
    samples = (simulated_flights(random, sequences, *KINDS[kind]) for _ in range(trials))
    found = [ap50_intervals(sample, groups, groups >= 0, resamples).plain for sample in samples]
    if not (shown := list(filter(None, found))):
        return None
    return float(np.mean([low <= truth <= high for low, high in shown])), float(np.median(np.ptp(shown, axis=1)))


if __name__ == "__main__":
    rows = [["coverage (width) with sequences", *SEQUENCES]]
    for name in KINDS:
        results = (coverage(name, count, TRIALS, RESAMPLES) for count in SEQUENCES)
        rows.append([name, *("{:.1%} ({:.2f})".format(*result) if result else "withheld" for result in results)])
    print("\n".join(table(rows)))
