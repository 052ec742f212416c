"""What was read from a data path, remembered until anything changes in the folders that were looked at."""

import json
import os
from dataclasses import astuple
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from uavlit.data.cache import recalled, remember
from uavlit.data.fingerprint import Watched, fingerprint
from uavlit.data.records import Problem, Records
from uavlit.io.files import digest


class LabelCache:
    """One entry for what the set holds, and one for each split. `settings` are all that the reading depends on."""

    def __init__(self, *settings: object) -> None:
        self._name = ascii((_code(), settings))
        self._state: str | None = None  # the fingerprint that the entries are for, once it is known to hold

    @property
    def is_open(self) -> bool:
        return self._state is not None

    def recalled_contents(self) -> Any:
        """What `remember_contents` was given, or None if the files have changed since."""
        arrays = recalled(self._name)
        entry = arrays and json.loads(arrays["json"].item())
        if not entry or fingerprint(entry["watched"]).digest != entry["state"]:
            return None
        self._state = entry["state"]
        return entry["contents"]

    def remember_contents(self, contents: Any, watched: Watched, read_at: float) -> None:
        """Unless a file has changed since `read_at`, or the system keeps no time of change, as Windows does not."""
        if os.name == "posix" and (found := fingerprint(watched)).settled_at < read_at:
            self._state = found.digest
            endings = {folder: sorted(own) for folder, own in watched.items()}
            remember(self._name, _as_array({"contents": contents, "watched": endings, "state": self._state}))

    def recalled_split(self, split: str) -> Records | None:
        arrays = recalled(f"{self._name} {split!a}") if self.is_open else None
        rest = arrays and json.loads(arrays.pop("json").item())
        if not arrays or not rest or rest["state"] != self._state:
            return None
        return Records(
            metadata={key.partition(".")[2]: arrays.pop(key) for key in list(arrays) if key.startswith("metadata.")},
            classes=tuple(rest["classes"]),
            category_ids=tuple(rest["category_ids"]),
            problems=tuple(Problem(*problem) for problem in rest["problems"]),
            has_own_ids=rest["has_own_ids"],
            class_aliases={},
            **arrays,
        )

    def remember_split(self, split: str, records: Records) -> None:
        rest = {
            "state": self._state,
            "classes": records.classes,
            "category_ids": records.category_ids,
            "problems": list(map(astuple, records.problems)),
            "has_own_ids": records.has_own_ids,
        }
        arrays = {key: value for key, value in vars(records).items() if isinstance(value, np.ndarray)}
        metadata = {f"metadata.{key}": values for key, values in records.metadata.items()}
        remember(f"{self._name} {split!a}", arrays | metadata | _as_array(rest))


@cache
def _code() -> list[str]:
    """Another release may read the same files differently, or store its records so."""
    package = Path(__file__).parents[1]
    return [digest(file) for folder in ("data", "io") for file in sorted((package / folder).rglob("*.py"))]


def _as_array(content: Any) -> dict[str, np.ndarray]:
    return {"json": np.array(json.dumps(content).encode())}
