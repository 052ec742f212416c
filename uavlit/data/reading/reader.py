"""The interface of a label format, for uavlit's own readers and for a user's."""

from collections.abc import Mapping
from typing import Protocol, runtime_checkable

from uavlit.data.reading.files import Files
from uavlit.data.reading.labels import Labels


@runtime_checkable
class Reader(Protocol):
    def read(self, files: Files) -> Mapping[str, Labels]:
        """The labels of each split, by its name: train, val, test, or "all". Empty if the files hold none of these."""
