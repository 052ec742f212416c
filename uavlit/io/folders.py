"""Output folders: one job to a folder, and nothing of the user's is overwritten."""

import itertools
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from uavlit.config.recipes import flattened, to_yaml
from uavlit.errors import UserError
from uavlit.io.files import write_atomically

RUN_ID = ".run_id"
_LOCK_PATIENCE_SECONDS = 7  # the loader workers of a killed run hold its lock until they notice, within five


def new_folder(name: str) -> Path:
    """runs/NAME, or else runs/NAME-2 and so on."""
    for number in itertools.count(1):
        folder = Path("runs", name if number == 1 else f"{name}-{number}").resolve()
        try:
            folder.mkdir(parents=True)
        except FileExistsError:
            continue
        break
    return folder


def check_free(folder: Path, resume: bool, marker: str, results: Sequence[str]) -> None:
    """`marker` is the file that shows a folder to be this kind of job's, and `results` those that must not be lost."""
    present = {path.name for path in folder.iterdir()}
    is_ours = marker in present and RUN_ID in present  # a job that ended before it had any result
    if present & set(results) and marker in present:
        if not resume:
            raise UserError(f"{folder} already holds a run. Pass --resume to continue it, or give another --out.")
    elif present & {marker, "report.html", *results} and not is_ours:
        raise UserError(f"{folder} holds other files that a run would overwrite. Give another --out.")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Keeps other processes out of a folder. It is removed again if nothing came to be in it."""
    if folder.is_file():
        raise UserError(f"{folder} is a file. Give a folder for --out.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(_LOCK_PATIENCE_SECONDS)
    except Timeout:
        raise UserError(f"Another run is using {folder}. Wait for it, or give another --out.") from None
    try:
        yield
    finally:
        lock.release()
        if {path.name for path in folder.iterdir()} <= {".lock"}:
            (folder / ".lock").unlink(missing_ok=True)
            folder.rmdir()


def run_id(folder: Path) -> str:
    """Marks a folder as a job's, with an id that a resumed job keeps."""
    if not (folder / RUN_ID).exists():
        write_atomically(folder / RUN_ID, uuid.uuid4().hex[:12])
    return (folder / RUN_ID).read_text()


def record_settings(path: Path, settings: BaseModel) -> None:
    run_id(path.parent)
    write_atomically(path, to_yaml(settings))


def check_same_settings(saved: BaseModel, given: BaseModel, folder: Path, may_change: tuple[str, ...]) -> None:
    old, new = (dict(flattened(settings.model_dump(mode="json"))) for settings in (saved, given))
    for key in {**old, **new}:
        if old.get(key) != new.get(key) and not key.startswith(may_change):
            raise UserError(
                f"Cannot resume {folder}: it was started with {key} = {old.get(key)}, not {new.get(key)}. "
                "Leave out --config to continue with the saved settings, or give another --out."
            )
