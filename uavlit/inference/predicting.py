"""`uavlit predict`, in memory that does not grow with the footage."""

import logging
from collections.abc import Generator
from contextlib import closing
from pathlib import Path

import cv2
from tqdm import tqdm

from uavlit.boxes import Detections
from uavlit.config.recipes import load
from uavlit.config.schema import EvalConfig
from uavlit.errors import UserError
from uavlit.inference.detector import Detector
from uavlit.inference.footage import Footage, Frame
from uavlit.inference.loading import load_trained
from uavlit.inference.prefetch import batched
from uavlit.inference.results import Row, result_rows, write_results
from uavlit.io.drawing import annotated
from uavlit.io.images import write_image

log = logging.getLogger(__name__)


def predict(
    checkpoint: Path,
    source: str | Path | int,
    out: Path | None,
    conf: float | None,
    draw: Path | None,
    every: int,
    tile: int | None,
    device: str | None,
) -> list[Row] | Path:
    if out and out.suffix.lower() not in (".json", ".jsonl"):
        raise UserError(f"--out must end in .json or .jsonl, not '{out.suffix}'.")
    if every < 1:
        raise UserError("--every must be at least 1.")
    trained = load_trained(checkpoint, device)
    card = trained.card
    config = load(
        EvalConfig, trained.settings.get("eval", {}), {"conf": card.threshold if conf is None else conf, "tile": tile}
    )
    footage = Footage(source, every, card.thermal_range)
    with closing(_rows(Detector(trained.engine, card, config), footage, _Drawer(draw, footage, every))) as frames:
        rows = [row for found in frames for row in found] if out is None else []
        if out:
            log.info("%d detections with a score of at least %.3g.", write_results(out, frames), config.conf)
    footage.check_all_were_read()
    return out or rows


def _rows(detector: Detector, footage: Footage, drawer: "_Drawer") -> Generator[list[Row]]:
    card = detector.card
    batch_pixels = 0 if footage.is_live else detector.engine.batch_pixels  # a live frame must not wait for the next
    with closing(drawer):
        frames = tqdm(footage, total=footage.count, unit=" frames", disable=None, leave=False)
        for batch in batched(frames, lambda frame: frame.pixels.size // 3, batch_pixels):
            for frame, found in zip(batch, detector([frame.pixels for frame in batch]), strict=True):
                drawer.draw(frame, found, card.classes)
                yield result_rows(found, frame.fields, card.classes, card.category_ids)


class _Drawer:
    def __init__(self, folder: Path | None, footage: Footage, every: int) -> None:
        self._folder, self._footage, self._every = folder, footage, every
        self._writer: cv2.VideoWriter | None = None
        own = footage.folder.resolve()
        if folder and not footage.is_live and (folder == own or (footage.path.is_dir() and folder.is_relative_to(own))):
            raise UserError(f"--draw {folder} would write among the source's own files. Give another folder.")

    def draw(self, frame: Frame, found: Detections, classes: tuple[str, ...]) -> None:
        if self._folder is None:
            return
        picture, video = annotated(frame.pixels, found, classes), self._footage.video
        if video is None:
            write_image(self._folder / frame.fields["file_name"], picture)
            return
        if self._writer is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            path = self._folder / f"{'stream' if self._footage.is_live else self._footage.path.stem}.mp4"
            self._writer = cv2.VideoWriter(
                str(path), cv2.VideoWriter.fourcc(*"mp4v"), round(video.fps / self._every, 2), picture.shape[1::-1]
            )
            if not self._writer.isOpened():
                raise UserError(f"Cannot write the video {path}.")
        self._writer.write(cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))

    def close(self) -> None:
        if self._writer is not None:
            self._writer.release()
