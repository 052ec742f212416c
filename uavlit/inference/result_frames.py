"""Finds the frame that a result's file name stands for."""

import os
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from uavlit.data.reading.split_names import split_in
from uavlit.data.records import Records
from uavlit.errors import UserError, some_of
from uavlit.io.names import common_tail, folded, folder_of, name_of, parts_of, stem_of

_NEAREST = 3  # folders of a frame's path that may name its split


class FrameFinder:
    """`has_folders` says that the results give folders where there are any, so a bare name lies in none."""

    def __init__(self, records: Records, origin: Path, has_folders: bool) -> None:
        self._origin, self._has_folders = origin, has_folders
        self._paths, self._names = records.paths.tolist(), records.names.tolist()
        self._top = os.path.commonpath(set(map(folder_of, self._paths))) if self._paths else ""
        self._by_own_name: dict[str, list[int]] = defaultdict(list)
        self._by_file_name: dict[str, list[int]] = defaultdict(list)
        self._by_stem: dict[str, list[int]] = defaultdict(list)
        for frame, (path, name) in enumerate(zip(self._paths, self._names, strict=True)):
            self._by_own_name[name].append(frame)
            self._by_file_name[folded(name_of(path))].append(frame)
            self._by_stem[folded(stem_of(path))].append(frame)

    def frames_of(self, names: Collection[str]) -> dict[str, int]:
        frames = {name: self._find(name) for name in names}
        first_name: dict[int, str] = {}
        for name, frame in frames.items():
            other = first_name.setdefault(frame, name)
            one, two = parts_of(folded(name))[:-1], parts_of(folded(other))[:-1]
            if common_tail(one, two) < min(len(one), len(two)):
                raise UserError(
                    f"{self._origin} has results for {other} and for {name}, but this split has only "
                    f"{self._paths[frame]}. Score the results of one split at a time."
                )
        return frames

    def _find(self, name: str) -> int:
        own = self._by_own_name.get(name, [])
        if len(own) == 1 and self._has_folders:
            return own[0]
        file_name, folders = folded(name_of(name)), parts_of(folded(name))[:-1]
        candidates = self._by_file_name.get(file_name) or self._by_stem.get(file_name) or own
        shared = {frame: common_tail(folders, self._folders(frame)) for frame in candidates}
        longest = max(shared.values(), default=0)
        best = [frame for frame in candidates if shared[frame] == longest]
        if len(best) > 1:  # two names may differ only in letter case
            best = [frame for frame in best if name_of(self._paths[frame]).startswith(name_of(name))] or best
        if len(best) > 1 and self._has_folders:
            best = [frame for frame in best if self._paths[frame] == str(Path(self._top, name))] or best
        if len(best) > 1:
            paths = some_of((self._paths[frame] for frame in best), 3, " or ")
            raise UserError(f"{self._origin} has results for {name}, which may be {paths}. Add folders to file_name.")
        if not best or (longest < len(folders) and self._is_another_file(name, best[0], longest)):
            raise UserError(
                f"{self._origin} has results for {name}, which is not one frame of this split. Its frames are named "
                f"like {self._names[0]}. Choose their split with --split."
            )
        return best[0]

    def _folders(self, frame: int) -> list[str]:
        return parts_of(folded(self._paths[frame]))[:-1]

    def _is_another_file(self, name: str, frame: int, shared: int) -> bool:
        """Folders that differ may be those of another machine, or those of another split or flight."""
        written, path = parts_of(name), Path(self._paths[frame])
        own_split = _nearest_split(self._folders(frame)[-_NEAREST:])
        if own_split and _nearest_split(written[-1 - _NEAREST : -1]) not in (None, own_split):
            return True
        # The file that it would be if only the folders that differ were taken as written.
        start = path.parents[min(shared + 1, len(path.parents) - 1)]
        twin = start.joinpath(*written[-shared - 2 :])
        return os.path.isfile(twin) and path.is_file() and not twin.samefile(path)  # noqa: PTH113  (any name)


def _nearest_split(folders: list[str]) -> str | None:
    return next(filter(None, map(split_in, reversed(folders))), None)
