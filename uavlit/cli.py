"""The command line: a thin shell round the functions in `uavlit.commands`."""

import argparse
import io
import json
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import uavlit
from uavlit.errors import TERMINATED, UserError, suggestion
from uavlit.io.process import logging_to_terminal, tune_own_process
from uavlit.reporting import terminal

_KEYS_HELP = "Any key can be set as --any.key VALUE, with VALUE in YAML. docs/configuration.md lists the keys."
_TAKE_KEYS = ("fit", "validate", "score", "inspect", "sim", "sweep")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}. See '{self.prog} --help'.")


def _parser() -> tuple[_Parser, dict[str, set[str]]]:
    """With the flags of each command."""
    parser = _Parser(prog="uavlit", description="Train detectors of tiny objects in UAV imagery.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"uavlit {uavlit.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    ckpt = (
        "--ckpt",
        {"metavar": "FILE", "help": "a checkpoint, an .onnx file or a YOLOv5 file; default: the shipped detector"},
    )
    data = ("--data", {"required": True, "metavar": "PATH", "help": "a folder, a data.yaml or a COCO file"})
    split = ("--split", {"help": "default: val, or the only one"})
    device = ("--device", {"help": "such as cpu or cuda:1; default: a GPU if there is one"})
    config = (
        "--config",
        {"action": "append", "default": [], "metavar": "FILE", "help": "a file or shipped recipe; later ones win"},
    )
    out = ("--out", {"metavar": "DIR", "help": "default: a new folder in runs/"})
    page = ("--out", {"metavar": "DIR", "help": "where to write the results and report.html"})
    resume = ("--resume", {"action": "store_true", "help": "continue what is in --out"})
    address = ("--address", {"metavar": "RAY", "help": "a Ray cluster to work on"})
    overwrite = (
        "--overwrite",
        {"action": "store_true", "help": "replace files that uavlit did not write, or could not write again"},
    )
    allow = (
        "--allow",
        {
            "action": "append",
            "default": [],
            "metavar": "CLASS_PATH",
            "help": "a part of your own that --ckpt may import",
        },
    )

    flags: dict[str, set[str]] = {}

    def command(name: str, summary: str, *options: tuple[str, Any]) -> None:
        epilog = _KEYS_HELP if name in _TAKE_KEYS else None
        subparser = commands.add_parser(name, help=summary, description=summary, epilog=epilog, allow_abbrev=False)
        for flag, settings in options:
            subparser.add_argument(flag, **settings)
        flags[name] = {"--help", *(flag for flag, _ in options if flag.startswith("--"))}

    command("fit", "train a detector", config, out, resume, overwrite)
    command("validate", "score a detector, and show where it fails", ckpt, data, split, page, device, overwrite, allow)
    command(
        "score",
        "the same for any detector's COCO results",
        data,
        split,
        ("--predictions", {"required": True, "metavar": "FILE"}),
        page,
        overwrite,
    )
    command(
        "predict",
        "detect objects in images, video or a stream",
        ckpt,
        (
            "--source",
            {"required": True, "help": "an image, a folder, a video, a stream's address or a camera's number"},
        ),
        ("--out", {"metavar": "FILE", "help": ".json, or .jsonl to have it written as it goes"}),
        ("--conf", {"type": float, "help": "the lowest score kept; default: the detector's stored threshold"}),
        ("--draw", {"metavar": "DIR", "help": "write annotated images or video here"}),
        ("--every", {"type": int, "default": 1, "metavar": "N", "help": "take every N-th frame"}),
        ("--tile", {"type": int, "metavar": "PIXELS", "help": "default: only frames above 4.2 megapixels are tiled"}),
        device,
        (
            "--reconnect",
            {"type": float, "default": 30, "metavar": "SECONDS", "help": "how long a lost stream is tried again"},
        ),
        overwrite,
        allow,
    )
    command(
        "export",
        "write a detector as ONNX",
        ckpt,
        ("--out", {"required": True, "metavar": "FILE.onnx"}),
        ("--size", {"type": int, "nargs": 2, "metavar": ("H", "W"), "help": "a fixed input size; default: any size"}),
        ("--half", {"action": "store_true", "help": "float16 weights"}),
        overwrite,
        allow,
    )
    command(
        "inspect",
        "show what is in a data set, and what is wrong with it",
        ("path", {"metavar": "PATH"}),
        ("synthetic", {"nargs": "?", "metavar": "SYNTHETIC", "help": "a second set to compare it with"}),
        ("--json", {"action": "store_true"}),
        ("--out", {"metavar": "DIR", "help": "write a page with a contact sheet here"}),
        overwrite,
    )
    command(
        "sim",
        "render synthetic data",
        config,
        out,
        ("--limit", {"type": int, "metavar": "N", "help": "the number of frames"}),
        ("--backend", {"choices": ["embedded", "airsim"]}),
        ("--backgrounds", {"metavar": "PATH", "help": "render into the training frames of this set, or into footage"}),
        ("--workers", {"type": int, "metavar": "N"}),
        address,
        resume,
    )
    command(
        "sweep",
        "run a study on Ray",
        config,
        out,
        address,
        ("--gpus-per-trial", {"type": float, "metavar": "X"}),
        ("--dry-run", {"action": "store_true", "help": "check and list the trials, and run none"}),
        resume,
        overwrite,
    )
    command(
        "report",
        "write one report.html for a run, a sweep, or several runs",
        ("folders", {"nargs": "+", "metavar": "DIR"}),
        ("--out", {"metavar": "FILE", "help": "default: in the folder; for several, in the current one"}),
        overwrite,
    )
    return parser, flags


def _parsed(words: Sequence[str]) -> dict[str, Any]:
    """A command's own options, and every other `--key VALUE` as an override."""
    parser, flags = _parser()
    if not words or words[0] not in _TAKE_KEYS:
        if words and not words[0].startswith("-") and words[0] not in flags:
            raise UserError(f"There is no command '{words[0]}'. {suggestion(words[0], flags)}")
        return vars(parser.parse_args(words or ["--help"]))
    own_flags = flags[words[0]]
    own, texts, rest = [], {}, iter(words)
    for word in rest:
        flag, has_value, value = word.partition("=")
        if not flag.startswith("--") or flag in own_flags:
            own.append(word)
        elif has_value or not (value := next(rest, "--")).startswith("--"):
            texts[flag[2:]] = value
        else:
            raise UserError(f"{flag} is not an option, or is a key without a value. {suggestion(flag, own_flags)}")
    arguments = vars(parser.parse_args(own))
    return arguments | {"overrides": {key: _value(key, text) for key, text in texts.items()}}


def _value(key: str, text: str) -> Any:
    from uavlit.config.recipes import parse_yaml

    is_plain = key.endswith(("path", "folder", "init_from", "name_pattern", "name", "split")) and text != "null"
    if is_plain and (key.endswith("name_pattern") or not (text.startswith("[") and text.endswith("]"))):
        return text  # YAML would read "flight #2" as "flight", and 007 as 7
    return parse_yaml(text, f"--{key}")


def main(words: Sequence[str] | None = None) -> int:
    """Returns the exit code. Without `words` this is the process's own command, and it is set up to suit uavlit."""
    if words is not None:
        return _run(words)
    tune_own_process()
    if sys.argv[1:2] != ["fit"]:  # where Lightning waits for the end of the step
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))  # so that open files are finished
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a class's name need not fit the terminal's encoding
    try:
        try:
            return _run(sys.argv[1:])
        finally:
            sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has all that it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's own last flush fails too
        return 0


def _run(words: Sequence[str]) -> int:
    try:
        with logging_to_terminal():
            arguments = _parsed(words)
            command, as_json = arguments.pop("command"), arguments.pop("json", False)
            if command == "predict" and not (arguments["out"] or arguments["draw"]):
                raise UserError(
                    "predict needs somewhere to put what it finds. Give --out FILE.json, --draw DIR, or both."
                )
            result = getattr(uavlit, command)(*arguments.pop("folders", ()), **arguments)
    except UserError as error:
        print(f"uavlit: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("uavlit: interrupted.", file=sys.stderr)
        return 130
    print(json.dumps(result, indent=1) if as_json else terminal.summary(command, result, arguments))
    return int(command == "sweep" and any(row.get("status") == "failed" for row in result))
