"""The one way from a file to pixels: upright, (height, width, 3), RGB, 8 bits."""

from datetime import datetime
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from uavlit.errors import UserError
from uavlit.io.files import write_atomically
from uavlit.io.names import suffix_of
from uavlit.io.thermal import ThermalRange, to_eight_bits

OPENCV_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp")  # which it reads fastest, and writes
IMAGE_SUFFIXES = (
    *OPENCV_SUFFIXES,
    *(".jfif", ".jpe", ".mpo", ".apng", ".avif", ".avifs", ".gif", ".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".fit", ".fits", ".dib", ".tga", ".icb", ".vda", ".vst", ".pcx", ".dcx"),
    *(".qoi", ".psd", ".sgi", ".rgb", ".rgba", ".bw", ".ras", ".im", ".dds", ".blp", ".ftc", ".ftu", ".gbr", ".msp"),
    *(".pcd", ".pxr", ".xbm", ".xpm", ".ico", ".icns", ".cur"),
)
MAX_PIXELS = 170_000_000
TOO_LARGE = f"the image has more than {MAX_PIXELS // 10**6} megapixels, the limit"
PADDING_GREY = 114
_IS_IMAGE = frozenset(IMAGE_SUFFIXES)


def is_image(name: str) -> bool:
    return suffix_of(name) in _IS_IMAGE


def read_image(path: Path | str, thermal_range: ThermalRange = None) -> np.ndarray:
    """Decodes colour, grey or 16-bit files, turned as their EXIF orientation says."""
    pixels = _by_opencv(path) if suffix_of(str(path)) in OPENCV_SUFFIXES else None
    if pixels is None:
        pixels = _by_pillow(path)
    if pixels.dtype != np.uint8:
        pixels = to_eight_bits(pixels, thermal_range)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB if pixels.ndim == 2 else cv2.COLOR_BGR2RGB)


def _by_opencv(path: Path | str) -> np.ndarray | None:
    content = np.fromfile(path, np.uint8)
    return cv2.imdecode(content, cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH) if content.size else None


def _by_pillow(path: Path | str) -> np.ndarray:
    """Grey or BGR, as OpenCV gives them."""
    with Path(path).open("rb") as file:
        try:
            image = Image.open(file)
            exif_of(image)  # which settles the orientation
            upright = ImageOps.exif_transpose(image)
            return np.asarray(upright) if is_deep(upright) else np.asarray(upright.convert("RGB"))[..., ::-1]
        except Exception:  # each of Pillow's decoders fails in ways of its own
            raise UserError(
                f"{path} is not a readable image: it is empty, cut short or damaged. Replace or remove it."
            ) from None


def is_deep(image: Image.Image) -> bool:
    """Whether it has more than 8 bits of grey."""
    return image.mode[0] in "IF"


def exif_of(image: Image.Image) -> Image.Exif:
    """Pillow would add an orientation that stands only in XMP. Browsers, labelling tools and OpenCV pass over that."""
    for key in ("xmp", "XML:com.adobe.xmp"):
        image.info.pop(key, None)
    return image.getexif()


def capture_time(exif: Image.Exif) -> datetime | None:
    """By the camera's own clock."""
    stamp = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    try:
        return datetime.strptime(str(stamp), "%Y:%m:%d %H:%M:%S") if stamp else None
    except ValueError:
        return None


def scaled_size(size_wh: np.ndarray, scale: np.ndarray | float) -> np.ndarray:
    return np.maximum(np.round(size_wh * scale), 1).astype(np.int64)


def resized(image: np.ndarray, size_wh: np.ndarray) -> np.ndarray:
    width, height = map(int, size_wh)
    if (height, width) == image.shape[:2]:
        return image
    return cv2.resize(
        image, (width, height), interpolation=cv2.INTER_AREA if width < image.shape[1] else cv2.INTER_LINEAR
    )


def crop_around(image: np.ndarray, centre: np.ndarray, side: int) -> tuple[np.ndarray, np.ndarray]:
    """A square, grey where it leaves the image, and the place of its top left corner."""
    corner = np.round(centre - side / 2)
    shift = np.array([[1, 0, -corner[0]], [0, 1, -corner[1]]], np.float64)
    return cv2.warpAffine(image, shift, (side, side), flags=cv2.INTER_NEAREST, borderValue=(PADDING_GREY,) * 3), corner


def encoded(image: np.ndarray, suffix: str = ".jpg", quality: int = 92) -> bytes:
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix.lower() in (".jpg", ".jpeg") else []
    return cv2.imencode(suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR), options)[1].tobytes()


def write_image(path: Path, image: np.ndarray, quality: int = 92) -> None:
    write_atomically(path, encoded(image, path.suffix, quality))
