"""A split's records. If they are slow to read, they are remembered until anything in the set's folders changes."""

import json
import os
import time
from dataclasses import astuple
from functools import cache, partial
from pathlib import Path

import numpy as np

from uavlit.config.schema import SourceConfig
from uavlit.data.cache import recalled, remember
from uavlit.data.fingerprint import Fingerprint, fingerprint
from uavlit.data.formats import layout
from uavlit.data.formats.labels import Labels
from uavlit.data.metadata import with_name_fields, with_table
from uavlit.data.records import Problem, Records
from uavlit.io.files import digest

_WORTH_REMEMBERING = 2  # seconds of reading
_FILES_PER_SECOND = 100_000  # that can be checked for changes. Folders that hold far more than the set are not watched


def records_of(read: partial[Labels], source: SourceConfig) -> Records:
    """A split as it is on disk, with its metadata and its unusable frames."""
    name = repr((_readers(), read.func.__module__, read.args, source.name_pattern, source.voc_origin))
    if (arrays := recalled(name)) and (records := _if_unchanged(arrays)):
        return records
    started = time.time()
    labels = read()
    records = with_name_fields(labels.records(), source.name_pattern)
    if table := layout.child(labels.root, "meta.csv"):
        records = with_table(records, table)
    seconds = time.time() - started
    if seconds >= _WORTH_REMEMBERING and os.name == "posix":  # Windows has no time of change
        watched = _watched(labels, table or labels.root / "meta.csv")
        found = fingerprint(*watched, int(_FILES_PER_SECOND * seconds))
        if found and found.settled_at < started:
            remember(name, _as_arrays(records, watched, found))
    return records


@cache
def _readers() -> list[str]:
    """Another release may read the same files differently, or store its records so."""
    return [digest(file) for file in sorted(Path(__file__).parent.rglob("*.py"))]


def _watched(labels: Labels, table: Path) -> tuple[list[str], str]:
    """What to watch, and the one folder to skip: that of the runs, for those who work inside their set's folder."""
    folders = labels.folders()
    around = Path(os.path.commonpath(folders))
    # A data.yaml may lie among the user's other work, and point to a set elsewhere.
    root = [labels.root] if labels.root in around.parents else []
    return list(map(str, [table, *labels.lists, *folders, around, *root])), str(labels.root / "runs")


def _as_arrays(records: Records, watched: tuple[list[str], str], found: Fingerprint) -> dict[str, np.ndarray]:
    rest = {
        "watched": watched,
        "fingerprint": found,
        "classes": records.classes,
        "category_ids": records.category_ids,
        "problems": list(map(astuple, records.problems)),
    }
    return (
        {key: value for key, value in vars(records).items() if isinstance(value, np.ndarray)}
        | {f"metadata.{key}": values for key, values in records.metadata.items()}
        | {"rest": np.array(json.dumps(rest).encode())}
    )


def _if_unchanged(arrays: dict[str, np.ndarray]) -> Records | None:
    rest = json.loads(arrays.pop("rest").item())
    (paths, skipped), before = rest["watched"], Fingerprint(*rest["fingerprint"])
    if fingerprint(paths, skipped, before.files) != before:
        return None
    return Records(
        metadata={key.partition(".")[2]: arrays.pop(key) for key in list(arrays) if key.startswith("metadata.")},
        classes=tuple(rest["classes"]),
        category_ids=tuple(rest["category_ids"]),
        problems=tuple(Problem(*problem) for problem in rest["problems"]),
        class_aliases={},
        **arrays,
    )
