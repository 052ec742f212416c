"""A photograph's pixels, and the time and place that its camera recorded."""

from contextlib import suppress
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from uavlit.errors import UserError
from uavlit.io.images import MAX_PIXELS, TOO_LARGE, capture_time, read_image
from uavlit.io.thermal import ThermalRange


def is_animation(path: str) -> bool:
    """One with several frames is searched as a video is."""
    if not path.lower().endswith((".gif", ".apng")):
        return False
    with suppress(Exception), Image.open(path) as image:  # a damaged one is reported when it is read as a photograph
        return getattr(image, "is_animated", False)
    return False


def read_photograph(path: str, thermal_range: ThermalRange) -> tuple[np.ndarray, dict[str, Any]]:
    try:
        with Image.open(path) as header:
            if header.width * header.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            # Pillow finds a PNG's EXIF only by decoding the image again, unless it came before the pixels.
            has_exif = header.format != "PNG" or "exif" in header.info
            return read_image(path, thermal_range), _exif_fields(header.getexif()) if has_exif else {}
    except Image.DecompressionBombError:
        raise UserError(f"{path}: {TOO_LARGE}.") from None
    except (OSError, SyntaxError, ValueError, RuntimeError):
        raise UserError(f"{path} is not a readable image.") from None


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
