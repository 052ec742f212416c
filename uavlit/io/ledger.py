"""A hidden note in a folder of the files that uavlit wrote there, so that it can tell them from the user's."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from uavlit.io.files import write_atomically

LEDGER = ".uavlit-written.jsonl"


@dataclass(frozen=True)
class Entry:
    name: str
    command: str
    # What the file was made from, each with its size in bytes if that matters. None for a live stream.
    sources: dict[str, int | None] | None
    size: int | None = None  # None while the file is being written
    modified_ns: int | None = None

    def describes(self, path: Path) -> bool:
        """Whether the file is still as it was written."""
        status = path.stat()
        return self.size is None or (self.size, self.modified_ns) == (status.st_size, status.st_mtime_ns)


def entries_in(folder: Path) -> dict[str, Entry]:
    """The last entry of each name. A line that is lost only makes a file count as the user's."""
    entries = {}
    for line in _lines(folder):
        with suppress(ValueError, TypeError):
            entry = Entry(**json.loads(line))
            entries[entry.name] = entry
    return entries


def note(folder: Path, entry: Entry) -> None:
    """By appending, as several commands may write into one folder at once."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / LEDGER).open("a", encoding="ascii") as file:
        file.write(_line(entry))


def drop_outdated_entries(folder: Path) -> None:
    entries = entries_in(folder)
    if len(_lines(folder)) > 4 * len(entries) + 100:
        write_atomically(folder / LEDGER, "".join(map(_line, entries.values())))


def _line(entry: Entry) -> str:
    return json.dumps(asdict(entry)) + "\n"


def _lines(folder: Path) -> list[bytes]:
    return (folder / LEDGER).read_bytes().splitlines() if (folder / LEDGER).is_file() else []
