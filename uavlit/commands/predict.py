"""`uavlit predict`, in memory that does not grow with the footage."""

import logging
from collections.abc import Collection, Generator
from contextlib import ExitStack, closing
from pathlib import Path

from tqdm import tqdm

from uavlit.commands.arguments import PathLike, absolute, required
from uavlit.errors import IncompleteError, UserError, explained_os_errors
from uavlit.inference.detector import Detector
from uavlit.inference.drawn import Drawer
from uavlit.inference.footage import Footage
from uavlit.inference.predictor import load
from uavlit.inference.results import Row, result_rows, write_results
from uavlit.io.outputs import LIVE, Guard, made_from
from uavlit.io.prefetch import batched

log = logging.getLogger(__name__)


@explained_os_errors()
def predict(
    ckpt: PathLike | None = None,
    source: PathLike | int | None = None,
    out: PathLike | None = None,
    conf: float | None = None,
    draw: PathLike | None = None,
    every: int = 1,
    tile: int | None = None,
    device: str | None = None,
    reconnect: float = 30,
    overwrite: bool = False,
    allow: Collection[str] = (),
) -> list[Row] | Path:
    """Detects objects in footage. Returns the detections or, with `out`, the file that they went to.

    If any of the footage could not be searched, the rest is done first, and then `uavlit.IncompleteError` is raised.

    Args:
        ckpt: A checkpoint, an ONNX file or a YOLOv5 release file. By default the shipped detector.
        source: An image, a video, a folder of both, a stream's address or a camera's number.
        out: A .json file, or a .jsonl file that is written as it goes.
        conf: The lowest score kept. By default the detector's stored threshold.
        draw: A folder for annotated images and video.
        every: Takes every n-th frame.
        tile: The longest side of a tile. By default only frames above 4.2 megapixels are tiled.
        device: Such as "cpu" or "cuda:1". By default a GPU if there is one.
        reconnect: For how many seconds a lost stream is tried again.
        overwrite: Replaces files that uavlit did not write, or could not write again.
        allow: The class_path of each part of your own that the checkpoint may import.
    """
    target = None if out is None else absolute(out)
    if target and target.suffix.lower() not in (".json", ".jsonl"):
        raise UserError(f"--out must end in .json or .jsonl, not '{target.suffix}'.")
    if every < 1:
        raise UserError("--every must be at least 1.")
    detector = load(ckpt, conf=conf, tile=tile, device=device, allow=allow).detector
    footage = Footage(required(source, "source"), every, detector.card.thermal_range, reconnect)

    guard = Guard("predict", overwrite)
    is_log = footage.live is not None and target is not None and target.suffix.lower() == ".jsonl"
    if target and not (is_log and guard.is_stream_log(target)):
        guard.check(target)
    drawer = None if draw is None else Drawer(absolute(draw), footage, guard)

    result: list[Row] | Path
    with closing(_rows(detector, footage, drawer)) as frames:
        if target is None:
            result = [row for rows in frames for row in rows]
        else:
            files = footage.images[:1] + footage.images[-1:] + footage.videos  # enough to tell one card from the next
            with guard.writing(LIVE if footage.live else made_from(*files, same_size=True), target):
                count = write_results(target, frames, is_live=footage.live is not None)
            log.info("%d detections with a score of at least %.3g.", count, detector.config.conf)
            result = target
    if missed := footage.what_was_missed():
        raise IncompleteError(missed + (f" The results of the rest are in {target}" if target else ""), result)
    return result


def _rows(detector: Detector, footage: Footage, drawer: Drawer | None) -> Generator[list[Row], None, None]:
    card = detector.card
    batch_pixels = 0 if footage.live else detector.engine.batch_pixels  # a live frame must not wait for the next
    with ExitStack() as stack:
        frames = stack.enter_context(closing(footage.frames()))
        if drawer:
            stack.callback(drawer.close)
        progress = tqdm(frames, total=footage.count, unit=" frames", disable=None, leave=False)
        for batch in batched(progress, lambda frame: frame.pixels.size // 3, batch_pixels):
            for frame, found in zip(batch, detector([frame.pixels for frame in batch]), strict=True):
                if drawer:
                    drawer.draw(frame, found, card.classes)
                yield result_rows(found, frame.fields, card.classes, card.category_ids)
