"""The labels that detections are scored against."""

from collections.abc import Mapping
from typing import Protocol

import numpy as np


class Truth(Protocol):
    """n frames with m boxes, as in `uavlit.data.records.Records`."""

    @property
    def ids(self) -> np.ndarray: ...  # (n,)
    @property
    def sizes(self) -> np.ndarray: ...  # (n, 2)
    @property
    def offsets(self) -> np.ndarray: ...  # (n + 1,)
    @property
    def owners(self) -> np.ndarray: ...  # (m,)
    @property
    def boxes(self) -> np.ndarray: ...  # (m, 4)
    @property
    def labels(self) -> np.ndarray: ...  # (m,) negative for a region that is ignored for every class
    @property
    def ignored(self) -> np.ndarray: ...  # (m,)
    @property
    def poses(self) -> np.ndarray: ...  # (m,)
    @property
    def classes(self) -> tuple[str, ...]: ...
    @property
    def metadata(self) -> Mapping[str, np.ndarray]: ...  # each (n,)
    @property
    def labelled(self) -> np.ndarray | None: ...  # (n, classes) whether a frame's source labels a class; None: all
    @property
    def independent_groups(self) -> np.ndarray: ...  # (n,) frames that are alike, as those of a flight, share a value
