"""Pictures of what went right and wrong."""

from pathlib import Path

import cv2
import numpy as np

from uavlit.boxes import areas, centres, sides
from uavlit.data.frames import read_frame
from uavlit.data.records import Records
from uavlit.evaluation.diagnosis import Diagnosis
from uavlit.io import drawing
from uavlit.io.files import write_json
from uavlit.io.images import crop_around, write_image
from uavlit.io.listing import CAPTIONS, FIGURES
from uavlit.io.thermal import ThermalRange

FIGURE_NAMES = ("predictions", "misses", "false_alarms", "feature_maps")
_CROP = 144  # pixels on the page
_SAMPLES = 6


def write_figures(
    folder: Path,
    records: Records,
    diagnosis: Diagnosis,
    gallery: int,
    thermal_range: ThermalRange = None,
    feature_maps: tuple[np.ndarray, np.ndarray] | None = None,
) -> dict[str, Path]:
    """Returns the pictures by name. `gallery` is the number of misses and of false alarms to show; 0 draws nothing."""
    if not gallery:
        (folder / FIGURES / CAPTIONS).unlink(missing_ok=True)
        return {}
    painter = _Painter(records, diagnosis, thermal_range)
    mistakes = {"misses": painter.misses(gallery), "false_alarms": painter.false_alarms(gallery)}
    pictures = {"predictions": painter.samples()}
    pictures |= {name: drawing.sheet([crop for crop, _ in crops], 6) for name, crops in mistakes.items() if crops}
    if feature_maps:
        pictures["feature_maps"] = _feature_sheet(*feature_maps)
    for name, picture in pictures.items():
        write_image(folder / FIGURES / f"{name}.jpg", picture, quality=88)
    write_json(folder / FIGURES / CAPTIONS, {name: [text for _, text in mistakes.get(name, [])] for name in pictures})
    return {name: folder / FIGURES / f"{name}.jpg" for name in pictures}


class _Painter:
    def __init__(self, records: Records, diagnosis: Diagnosis, thermal_range: ThermalRange) -> None:
        self.records, self.diagnosis, self.thermal_range = records, diagnosis, thermal_range
        self.threshold = diagnosis.threshold or 0.25

    def samples(self) -> np.ndarray:
        frames = (
            np.flatnonzero(np.diff(self.records.offsets)) if len(self.records.boxes) else np.arange(len(self.records))
        )
        chosen = np.unique(frames[np.linspace(0, len(frames) - 1, _SAMPLES).astype(int)])
        images = ((read_frame(self.records, frame, self.thermal_range), self._layers(frame)) for frame in chosen)
        return drawing.sheet([drawing.thumbnail(image, 640, layers) for image, layers in images], 2)

    def misses(self, count: int) -> list[tuple[np.ndarray, str]]:
        """The worst are the least seen, and among those the largest."""
        matches = self.diagnosis.matches
        boxes = self.records.boxes[matches.objects]
        order = np.lexsort((-areas(boxes), matches.object_scores))
        order = order[matches.object_scores[order] < self.threshold][:count]
        notes = [
            f"best score {score:.2f}" if np.isfinite(score) else "never found" for score in matches.object_scores[order]
        ]
        return [
            self._crop(matches.object_frames[row], boxes[row], note) for row, note in zip(order, notes, strict=True)
        ]

    def false_alarms(self, count: int) -> list[tuple[np.ndarray, str]]:
        matches = self.diagnosis.matches
        worst = np.flatnonzero(matches.false_alarms[0] & (matches.found.scores >= self.threshold))[:count]
        return [
            self._crop(matches.frames[row], matches.found.boxes[row], f"score {matches.found.scores[row]:.2f}")
            for row in worst
        ]

    def _layers(self, frame: int) -> list[tuple[np.ndarray, drawing.Colour]]:
        span, found = self.records.span(frame), self.diagnosis.detections[frame]
        boxes, ignored = self.records.boxes[span], self.records.ignored[span]
        shown = found.boxes[found.scores >= self.threshold]
        return [(boxes[ignored], drawing.IGNORED), (boxes[~ignored], drawing.LABELLED), (shown, drawing.FOUND)]

    def _crop(self, frame: int, box: np.ndarray, note: str) -> tuple[np.ndarray, str]:
        image = read_frame(self.records, frame, self.thermal_range)
        crop, corner = crop_around(image, centres(box), int(np.clip(2.5 * sides(box).max(), 48, max(image.shape))))
        layers = [(boxes - np.tile(corner, 2), colour) for boxes, colour in self._layers(frame)]
        width, height = sides(box)
        caption = f"{self.records.names[frame]}, {width:.0f}x{height:.0f} px, {note}"
        return drawing.thumbnail(crop, _CROP, layers), caption


def _feature_sheet(image: np.ndarray, maps: np.ndarray) -> np.ndarray:
    """A channel has one colour scale in both rows."""
    low, high = maps.min((0, 2, 3), keepdims=True), maps.max((0, 2, 3), keepdims=True)
    levels = (255 * (maps - low) / np.maximum(high - low, 1e-6)).astype(np.uint8)
    side = 112
    pictures = []
    for row in levels:
        enlarged = (cv2.resize(channel, (side, side), interpolation=cv2.INTER_NEAREST) for channel in row)
        pictures.append(drawing.thumbnail(image, side, []))
        pictures += [cv2.applyColorMap(channel, cv2.COLORMAP_VIRIDIS)[..., ::-1] for channel in enlarged]
    return drawing.sheet(pictures, len(pictures) // 2)
