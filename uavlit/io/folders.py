"""Output folders: one job to a folder, and nothing of the user's is overwritten."""

import itertools
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from uavlit.errors import UserError, some_of
from uavlit.io.files import write_atomically
from uavlit.io.listing import RUN_ID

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


def check_free(
    folder: Path, marker: str, results: Sequence[str], others: Sequence[str], *, resume: bool, overwrite: bool
) -> None:
    """Refuses a folder in which a job would replace anything.

    `marker` is the file that shows a folder to be this kind of job's. Its `results` are never replaced, not even
    with `overwrite`. `others` are the patterns of the further names that it writes.
    """
    present = {path.name for path in folder.iterdir()}
    if marker in present and present & set(results):
        if not resume:
            raise UserError(f"{folder} already holds a run. Pass --resume to continue it, or give another --out.")
    elif not {marker, RUN_ID} <= present:  # or else it is a job that ended before it had any result
        if RUN_ID in present or present & set(results):
            raise UserError(f"{folder} holds other results that a run would overwrite. Give another --out.")
        taken = [path.name for pattern in (marker, *others) for path in folder.glob(pattern)]
        if taken and not overwrite:
            raise UserError(
                f"{folder} holds {some_of(taken)}, which a run would replace. Give another --out, or pass --overwrite."
            )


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
