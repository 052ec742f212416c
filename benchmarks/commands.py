"""Times every command on a small and a large input: in a new process, and from Python in one that has run it before.

python benchmarks/commands.py RUN DATA OUT     # a finished run, and the YOLO set that it was trained on
"""

import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import uavlit
from uavlit.io.listing import list_images
from uavlit.reporting.terminal import table

POSITIONAL = ("path", "folders")


def cases(run: Path, data: Path) -> list[tuple[str, str, dict[str, Any]]]:
    """A command, what its input is, and its arguments. "out" is a name within the folder of each attempt."""
    ckpt, frames = {"ckpt": run / "last.ckpt"}, data / "images/val"
    tenth = {"overrides": {"fraction": 0.1}}
    return [
        ("inspect", "the set", {"path": data}),
        ("inspect", "the set, with a page", {"path": data, "out": "page"}),
        ("validate", "a tenth of val", ckpt | tenth | {"data": data}),
        ("validate", "val, with a report", ckpt | {"data": data, "out": "report"}),
        ("score", "val", {"data": data, "predictions": run / "predictions.json"}),
        ("predict", "a frame", ckpt | {"source": list_images(frames)[0], "out": "found.json"}),
        ("predict", "val", ckpt | {"source": frames, "out": "found.json"}),
        ("export", "any size", ckpt | {"out": "model.onnx"}),
        ("report", "a run", {"folders": run, "out": "report.html"}),
        ("sim", "4 frames", {"config": "conf/sim/archangel.yaml", "limit": 4, "out": "frames"}),
    ]


def by_command_line(command: str, arguments: dict[str, Any]) -> None:
    keys = arguments | arguments.get("overrides", {})
    words = [
        str(value) if key in POSITIONAL else f"--{key}={value}" for key, value in keys.items() if key != "overrides"
    ]
    subprocess.run([sys.executable, "-m", "uavlit", command, *words], check=True, capture_output=True)


def by_python(command: str, arguments: dict[str, Any]) -> None:
    positional = [value for key, value in arguments.items() if key in POSITIONAL]
    getattr(uavlit, command)(*positional, **{key: value for key, value in arguments.items() if key not in POSITIONAL})


def main(run: Path, data: Path, out: Path) -> None:
    rows = [["command", "input", "command line, s", "Python, s"]]
    for number, (command, given, arguments) in enumerate(cases(run, data)):
        seconds = []
        for attempt, call in enumerate([by_command_line, by_python, by_python]):
            place = {"out": out / f"{number}-{attempt}" / arguments["out"]} if "out" in arguments else {}
            started = time.monotonic()
            call(command, arguments | place)
            seconds.append(f"{time.monotonic() - started:.2f}")
        rows.append([command, given, seconds[0], seconds[2]])
    print("\n".join(table(rows)))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
