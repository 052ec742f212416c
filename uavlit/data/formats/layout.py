"""Finding things in a data folder, whatever their letter case and whichever system wrote the paths."""

import os
import re
from pathlib import Path

UNSPLIT = "all"
_SPLIT_WORD = re.compile(r"(?<![a-z])(?:(trainval)|(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)(?![a-z])")


def split_in(name: str) -> str | None:
    """The split that a name such as instances_val2017, valid or VisDrone2019-DET-test-dev stands for."""
    found = _SPLIT_WORD.findall(name.casefold())
    return "".join(found[-1]) if found else None


def by_split(paths: list[Path], names: list[str]) -> dict[str, Path]:
    """Keys files or folders by the split in their names, or by the whole name where that is not unique."""
    splits = [split_in(name) or UNSPLIT for name in names]
    return {
        split if splits.count(split) == 1 else name: path
        for split, name, path in zip(splits, names, paths, strict=True)
    }


def _names(folder: Path) -> list[str]:
    """As strings: a folder may hold a few hundred thousand files, and making a Path of each takes seconds."""
    return [name for name in os.listdir(folder) if name[0] != "."] if folder.is_dir() else []  # noqa: PTH208


def subfolders(folder: Path) -> list[Path]:
    return (
        sorted(Path(entry) for entry in os.scandir(folder) if entry.is_dir() and entry.name[0] != ".")
        if folder.is_dir()
        else []
    )


def files(folder: Path, suffix: str) -> list[Path]:
    return [folder / name for name in sorted(_names(folder)) if name.lower().endswith(suffix)]


def child(folder: Path, *names: str) -> Path | None:
    """The entry with the first of these names that is there."""
    for name in names:
        if (folder / name).exists():
            return folder / name
    present = {name.casefold(): name for name in _names(folder)}
    return next((folder / present[name.casefold()] for name in names if name.casefold() in present), None)


def locate(written: str, folder: Path) -> Path | None:
    """A path written on another machine or from another folder: the longest tail of it that exists in `folder`."""
    written = written.strip().replace("\\", "/")
    parts = [part for part in written.split("/") if part not in ("", ".", "..")]
    tails = [folder.joinpath(*parts[start:]) for start in range(len(parts))]
    return next((path for path in [*tails[:1], folder / written, *tails[1:]] if path.exists()), None)


def stem(path: str) -> str:
    name = path.replace("\\", "/").rpartition("/")[2]
    return name.rpartition(".")[0] or name


def relative_name(path: str, root: Path) -> str:
    return path.removeprefix(str(root)).replace("\\", "/").lstrip("/")
