"""`uavlit report`"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from uavlit.commands.arguments import PathLike, absolute
from uavlit.errors import UserError, explained_os_errors
from uavlit.io.outputs import Guard, made_from
from uavlit.io.text import read_json
from uavlit.reporting.page import REPORT, write_report


@explained_os_errors()
def report(*folders: PathLike | Sequence[PathLike], out: PathLike | None = None, overwrite: bool = False) -> Path:
    """Writes one self-contained page for a run, a sweep, or the differences between runs. Returns its path.

    Args:
        folders: Those of finished runs, of `validate` or of `score`; or that of one sweep.
        out: The page, or a folder for it. By default the one folder given, or for several the current one.
        overwrite: Replaces a file that uavlit did not write, or could not write again.
    """
    paths = [Path(folder) for given in folders for folder in ([given] if isinstance(given, str | Path) else given)]
    page = Path(out or (paths[0] if len(paths) == 1 else ""))
    page = page if page.suffix.lower() in (".html", ".htm") else page / REPORT
    write: Callable[[], object]
    if len(paths) == 1 and (paths[0] / "sweep.yaml").is_file():
        from uavlit.tuning.summary import write_sweep_results

        write = partial(write_sweep_results, paths[0], page)
    else:
        for path in paths:
            if not (path / "metrics.json").is_file():
                raise UserError(
                    f"{path} has no metrics.json. Give the folder of a finished fit, validate, score or sweep."
                )
        write = partial(write_report, {path: read_json(path / "metrics.json") for path in paths}, page)

    is_own_page = len(paths) == 1 and absolute(page) == absolute(paths[0] / REPORT)
    guard = Guard("scores" if is_own_page else "report", overwrite or is_own_page)
    guard.check(page)
    with guard.writing(made_from(*paths), page):
        write()
    return page
