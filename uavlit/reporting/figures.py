"""Pictures of what went right and wrong."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from uavlit.boxes import Detections, areas, centres, sides
from uavlit.data.frames import read_frame
from uavlit.data.records import Records
from uavlit.evaluation.confusion import NONE
from uavlit.evaluation.diagnosis import Diagnosis
from uavlit.io import drawing
from uavlit.io.files import write_json
from uavlit.io.images import crop_around, write_image
from uavlit.io.listing import CAPTIONS, FIGURES
from uavlit.io.thermal import ThermalRange

FIGURE_NAMES = ("predictions", "misses", "false_alarms", "feature_maps")
_CROP = 144  # pixels on the page
_SAMPLES, _SAMPLE_SIDE = 6, 640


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
        return drawing.sheet([self._sample(frame) for frame in chosen], 2)

    def _sample(self, frame: int) -> np.ndarray:
        image, found = read_frame(self.records, frame, self.thermal_range), self._found(frame)
        small = drawing.thumbnail(image, _SAMPLE_SIDE, self._layers(frame))
        if len(self.records.classes) == 1:
            return small
        scaled = replace(found, boxes=found.boxes * _SAMPLE_SIDE / max(image.shape))
        return drawing.annotated(small, scaled, self.records.classes)

    def misses(self, count: int) -> list[tuple[np.ndarray, str]]:
        """Evenly spread over each class's sizes, so that tiny misses show as often as they happen."""
        matches, crops = self.diagnosis.matches, []
        boxes = self.records.boxes[matches.objects]
        by_size = np.argsort(areas(boxes), kind="stable")
        missed = by_size[matches.object_scores[by_size] < self.threshold]
        for label, places in _places_by_class(matches.object_labels[missed], count).items():
            own = missed[matches.object_labels[missed] == label]
            for row in own[((np.arange(places) + 0.5) * len(own) / places).astype(int)]:
                crops.append(self._crop(matches.object_frames[row], boxes[row], label, self._why_missed(row)))
        return crops

    def _why_missed(self, row: int) -> str:
        matches = self.diagnosis.matches
        if (other := self.diagnosis.confusion.taken_for[row]) != NONE:
            return f"taken for {self.records.classes[matches.found.labels[other]]} {matches.found.scores[other]:.2f}"
        score = matches.object_scores[row]
        return f"best score {score:.2f}" if np.isfinite(score) else "never found"

    def false_alarms(self, count: int) -> list[tuple[np.ndarray, str]]:
        """The surest of each class."""
        matches, crops = self.diagnosis.matches, []
        found = matches.found
        alarms = np.flatnonzero(matches.false_alarms[0] & (found.scores >= self.threshold))
        true_label = dict(zip(self.diagnosis.confusion.taken_for.tolist(), matches.object_labels.tolist(), strict=True))
        for label, places in _places_by_class(found.labels[alarms], count).items():
            for row in alarms[found.labels[alarms] == label][:places]:
                really = f", really {self.records.classes[true_label[row]]}" if row in true_label else ""
                note = f"score {found.scores[row]:.2f}{really}"
                crops.append(self._crop(matches.frames[row], found.boxes[row], label, note))
        return crops

    def _found(self, frame: int) -> Detections:
        found = self.diagnosis.detections[frame]
        return found[found.scores >= self.threshold]

    def _layers(self, frame: int) -> list[tuple[np.ndarray, drawing.Colour]]:
        span, shown = self.records.span(frame), self._found(frame).boxes
        boxes, ignored = self.records.boxes[span], self.records.ignored[span]
        return [(boxes[ignored], drawing.IGNORED), (boxes[~ignored], drawing.LABELLED), (shown, drawing.FOUND)]

    def _crop(self, frame: int, box: np.ndarray, label: int, note: str) -> tuple[np.ndarray, str]:
        image = read_frame(self.records, frame, self.thermal_range)
        crop, corner = crop_around(image, centres(box), int(np.clip(2.5 * sides(box).max(), 48, max(image.shape))))
        layers = [(boxes - np.tile(corner, 2), colour) for boxes, colour in self._layers(frame)]
        width, height = sides(box)
        picture, name = drawing.thumbnail(crop, _CROP, layers), self.records.classes[label]
        caption = f"{self.records.names[frame]}, {width:.0f}x{height:.0f} px, {note}"
        if len(self.records.classes) == 1:
            return picture, caption
        return drawing.titled(picture, name), f"{name}: {caption}"


def _places_by_class(labels: np.ndarray, count: int) -> dict[int, int]:
    """Shares out a gallery's places. Each class gets one, the commonest first, and the rest go by their numbers."""
    totals = Counter(labels.tolist())
    claims = [(turn / total, -total, label) for label, total in totals.items() for turn in range(min(total, count))]
    return dict(Counter(label for _, _, label in sorted(claims)[:count]))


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
