"""The guard on every output: uavlit replaces only what it wrote itself and could write again."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from uavlit.errors import UserError
from uavlit.io import ledger
from uavlit.io.listing import RUN_ID

Sources = Mapping[str, int | None] | None  # see ledger.Entry
LIVE = None


def made_from(*paths: Path | str, same_size: bool = False) -> dict[str, int | None]:
    """With `same_size`, another file of the same name, as on the next memory card, does not count as the source."""
    return {str(Path(path).resolve()): Path(path).stat().st_size if same_size else None for path in paths}


class Guard:
    """For one call of one command. Check every output before the work, and write each within `writing`."""

    def __init__(self, command: str, overwrite: bool) -> None:
        self._command, self._overwrite = command, overwrite
        self._ledgers: dict[Path, dict[str, ledger.Entry]] = {}

    def check(self, *paths: Path) -> None:
        for path in paths:
            if path.is_dir():
                raise UserError(f"{path} is a folder. Give the name of a file.")
            if not self._overwrite and os.path.lexists(path) and (reason := self._reason_to_keep(path)):
                raise UserError(f"{path} would be replaced, and {reason}. Choose another place, or pass --overwrite.")

    def check_folder(self, folder: Path, data: Iterable[Path] = ()) -> None:
        """For a command that writes several files into `folder`, having read the sets at the paths in `data`."""
        if folder.is_file():
            raise UserError(f"{folder} is a file. Give a folder for --out.")
        check_outside_of_data(folder, data)
        if (folder / RUN_ID).exists() and not self._overwrite:
            raise UserError(f"{folder} holds a run or a sweep, whose results would be replaced. Give another --out.")

    def is_stream_log(self, path: Path) -> bool:
        entry = self._entry(path)
        return entry is not None and entry.sources is LIVE

    @contextmanager
    def writing(self, sources: Sources, *paths: Path) -> Iterator[None]:
        """Notes as ours those of the files that the block writes, even if it fails."""
        before = [_version(path) for path in paths]
        recorded = None if sources is None else dict(sources)
        for path, version in zip(paths, before, strict=True):
            if version is None or self._reason_to_keep(path) is None:  # in case the process is killed
                ledger.note(path.parent, ledger.Entry(path.name, self._command, recorded))
        try:
            yield
        finally:
            for path, old in zip(paths, before, strict=True):
                new = _version(path)
                if new != old or new is None or self._reason_to_keep(path) is None:
                    ledger.note(path.parent, ledger.Entry(path.name, self._command, recorded, *(new or (0, 0))))

    def _entry(self, path: Path) -> ledger.Entry | None:
        if path.parent not in self._ledgers:
            ledger.drop_outdated_entries(path.parent)
            self._ledgers[path.parent] = ledger.entries_in(path.parent)
        return self._ledgers[path.parent].get(path.name)

    def _reason_to_keep(self, path: Path) -> str | None:
        entry = self._entry(path)
        if entry is None or entry.command != self._command or not path.exists():
            return "it is not an earlier result of this command"
        if not entry.describes(path):
            return "it was changed after uavlit wrote it"
        if entry.sources is None:
            return "it holds a live stream, which cannot be searched again"
        for source, size in entry.sources.items():
            if not Path(source).exists() or size not in (None, Path(source).stat().st_size):
                return f"it cannot be made again, as {source} is gone or has changed"
        return None


def check_outside_of_data(folder: Path, data: Iterable[Path]) -> None:
    """A folder of uavlit's own may lie inside a data set's, as it is never read. The set's own folders stay as is."""
    for path in data:
        root = path if path.is_dir() else path.parent
        if folder == root or (folder.is_relative_to(root) and _holds_only_foreign_files(folder)):
            raise UserError(f"{folder} is a folder of the data set, which uavlit never writes to. Give another --out.")


def _holds_only_foreign_files(folder: Path) -> bool:
    names = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
    return any(name[0] != "." for name in names) and not names & {RUN_ID, ledger.LEDGER, "report.html"}


def _version(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.exists() else None
