"""What each trial asks of the cluster, checked against what its nodes have."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from uavlit.errors import UserError
from uavlit.tuning.spec import Resources

_MOST_CPUS_PER_GPU = 14  # the loader gains nothing from more


@dataclass(frozen=True)
class Request:
    workers: int
    cpus: float  # for each worker
    gpus: float
    spread: bool
    concurrent: int  # trials that fit at one time; 0 if that is not known


def request_for(resources: Resources, nodes: Sequence[Mapping[str, float]]) -> Request:
    """Ray would wait for ever on a request that no node can meet."""
    workers = resources.worker_count
    gpu_nodes = [node for node in nodes if node.get("GPU")]
    gpus = float(bool(gpu_nodes)) if resources.gpus is None else resources.gpus / workers
    cpus = resources.cpus or 1
    if resources.cpus is None and gpus and gpu_nodes:
        cpus = max(
            1, min(_MOST_CPUS_PER_GPU, *(math.floor(node.get("CPU", 0) * gpus / node["GPU"]) for node in gpu_nodes))
        )
    if resources.autoscaling:
        return Request(workers, cpus, gpus, resources.spread, 0)

    room = [
        min(node.get("CPU", 0) // cpus, node.get("GPU", 0) * math.floor(1 / gpus + 1e-9) if gpus else math.inf)
        for node in nodes
    ]
    places = sum(count > 0 for count in room) if resources.spread else sum(room)
    if places < workers:
        have = "; ".join(f"{node.get('CPU', 0):g} CPUs and {node.get('GPU', 0):g} GPUs" for node in nodes)
        apart = ", on separate nodes" if resources.spread else ""
        raise UserError(
            f"A trial needs {workers} worker(s) of {cpus:g} CPUs and {gpus:g} GPUs{apart}, "
            f"which can never be placed: the nodes have {have}. Lower resources or --gpus-per-trial, or set "
            "resources.autoscaling if the cluster can grow."
        )
    return Request(workers, cpus, gpus, resources.spread, int(sum(room) // workers))
