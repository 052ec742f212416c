"""Unlabelled frames: from an image, a folder, a video, a stream or a camera."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import repeat, takewhile
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import numpy as np
from PIL import ExifTags, Image

from uavlit.errors import UserError, some_of
from uavlit.inference.prefetch import mapped_ahead
from uavlit.io.images import MAX_PIXELS, TOO_LARGE, ThermalRange, capture_time, is_image, list_images, read_image
from uavlit.io.video import Video


@dataclass(frozen=True)
class Frame:
    pixels: np.ndarray
    fields: dict[str, Any]  # what each of its detections says about it


class Footage:
    def __init__(self, source: str | Path | int, every: int, thermal_range: ThermalRange) -> None:
        self._every, self._thermal_range = every, thermal_range
        self.path = Path(str(source)).expanduser()
        self.is_live = isinstance(source, int) or (
            not self.path.exists() and ("://" in str(source) or str(source).isdecimal())
        )
        self.video: Video | None = None
        self.unreadable: list[str] = []
        if self.is_live:
            self.video = Video(int(str(source)) if str(source).isdecimal() else str(source))
            self.name = (
                str(source).replace(urlsplit(str(source)).netloc.rpartition("@")[0] + "@", "").partition("?")[0]
            )  # no password
        elif not self.path.exists():
            raise UserError(
                f"The source {source} does not exist. Give an image, a folder, a video or a stream's address."
            )
        elif self.path.is_dir() or is_image(self.path.name):
            self._images = (list_images(self.path) if self.path.is_dir() else [str(self.path)])[::every]
            if not self._images:
                raise UserError(f"There are no images in {source}. For a video, give its file.")
        else:
            self.video, self.name = Video(str(self.path)), self.path.name

    @property
    def count(self) -> int | None:
        return len(self._images) if self.video is None else -(-self.video.frame_count // self._every) or None

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    def __iter__(self) -> Iterator[Frame]:
        if self.video is None:
            yield from filter(None, mapped_ahead(self._still, enumerate(self._images)))
            return
        following = partial(next, self._moving(self.video), None)
        yield from filter(None, takewhile(bool, mapped_ahead(lambda _: following(), repeat(None), threads=1)))

    def check_all_were_read(self) -> None:
        if self.unreadable:
            raise UserError(
                f"{len(self.unreadable)} of {self.count} images were skipped: {some_of(sorted(self.unreadable))}"
            )

    def _moving(self, video: Video) -> Iterator[Frame]:
        for number, seconds, pixels in video.frames(self._every):
            arrival = {"timestamp": datetime.now(UTC).isoformat(timespec="milliseconds")} if self.is_live else {}
            yield Frame(
                pixels,
                {"file_name": self.name, "image_id": number, "frame": number, "time_s": round(seconds, 3)} | arrival,
            )

    def _still(self, numbered: tuple[int, str]) -> Frame | None:
        """One bad file does not cost the results of all the others."""
        number, path = numbered
        fields = {"file_name": Path(os.path.relpath(path, self.folder)).as_posix(), "image_id": number * self._every}
        try:
            with Image.open(path) as header:
                if header.width * header.height > MAX_PIXELS:
                    raise Image.DecompressionBombError
                pixels = read_image(path, self._thermal_range)
                # Pillow finds a PNG's EXIF only by decoding the image again, unless it came before the pixels.
                return Frame(
                    pixels,
                    fields
                    | (_exif_fields(header.getexif()) if header.format != "PNG" or "exif" in header.info else {}),
                )
        except Image.DecompressionBombError:
            self.unreadable.append(f"{path}: {TOO_LARGE}.")
        except (UserError, OSError, SyntaxError):
            self.unreadable.append(f"{path} is not a readable image.")
        return None


def _exif_fields(exif: Image.Exif) -> dict[str, Any]:
    taken, gps, tag = capture_time(exif), exif.get_ifd(ExifTags.IFD.GPSInfo), ExifTags.GPS
    fields: dict[str, Any] = {"timestamp": taken.isoformat()} if taken else {}
    for name, value, reference, negative in [
        ("latitude", tag.GPSLatitude, tag.GPSLatitudeRef, "S"),
        ("longitude", tag.GPSLongitude, tag.GPSLongitudeRef, "W"),
        ("gps_altitude_m", tag.GPSAltitude, tag.GPSAltitudeRef, b"\x01"),
    ]:
        parts = gps.get(value, ())  # degrees, minutes and seconds, or one number
        number = sum(
            float(part) / 60**place for place, part in enumerate(parts if isinstance(parts, tuple) else [parts])
        )
        if value in gps and np.isfinite(number):
            fields[name] = round(-number if gps.get(reference) in (negative, 1) else number, 7)
    return fields
