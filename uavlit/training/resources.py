"""How many loader workers and how much frame cache a training process takes, within what its job is allowed."""

import os
from contextlib import suppress
from pathlib import Path

import loky
import psutil

_MOST_WORKERS = 12
_CGROUPS = Path("/sys/fs/cgroup")


def usable_cpus() -> int:
    """Within the process's affinity and its container's quota."""
    return loky.cpu_count()


def loader_workers(cpus: float, on_gpu: bool) -> int:
    """On a CPU the model needs the cores more: a batch takes a twentieth of a step's time to make."""
    return min(_MOST_WORKERS, max(1, int(cpus) - 2)) if on_gpu else int(cpus) // 8


def cache_bytes(share: float = 1) -> int:
    """A quarter of the memory that is free and allowed, for a process that has this share of the machine."""
    return int(min(psutil.virtual_memory().available, *_container_limits(), *_slurm_limits()) * share / 4)


def _container_limits() -> list[float]:
    """Those of this process's control group and of each one above it, in either version of cgroups."""
    limits = [float("inf")]
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            root, file = (_CGROUPS / "memory", "memory.limit_in_bytes") if controllers else (_CGROUPS, "memory.max")
            if controllers in ("", "memory"):
                for group in (Path(name), *Path(name).parents):
                    with suppress(OSError, ValueError):  # "max" is no limit
                        limits.append(int((root / group.relative_to("/") / file).read_text()))
    return limits


def _slurm_limits() -> list[float]:
    """SLURM need not enforce them through cgroups. It gives them in MiB, and 0 for all of a node's memory."""
    per_node = float(os.environ.get("SLURM_MEM_PER_NODE", 0))
    per_cpus = float(os.environ.get("SLURM_MEM_PER_CPU", 0)) * float(os.environ.get("SLURM_CPUS_ON_NODE", 1))
    return [limit * 2**20 for limit in (per_node, per_cpus) if limit]
