"""Decodes a photo of any size into a small, upright sRGB picture."""

import io
import mmap
import struct
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageCms
from PIL.ImageFile import ImageFile

from orchard_core.errors import InputError
from orchard_fusion.arrays import Bytes
from orchard_fusion.media import photo_format

DRAWN_MARK = "Orchardwatch drawing, not a photograph"
MAX_PIXELS = 210_000_000  # A "200 MP" sensor has up to 201.4 million.
MAX_FILE_BYTES = 1_000_000_000
LARGE_PIXELS = 30_000_000
# A large file with fewer bytes than this is blank: it is small only until decoded.
BOMB_BYTES_PER_1000_PIXELS = {"PNG": 8, "TIFF": 8, "JPEG": 3.5, "WEBP": 2, "HEIF": 0.5, "AVIF": 0.5}
JPEG_END = b"\xff\xd9"
JPEG_SIDE_PX = 300  # JPEG decodes at 1/2, 1/4 or 1/8 scale, as long as this much is left.
PICTURE_SIDE_PX = 512  # Other formats are reduced, after decoding, to no less than this.

_UPRIGHTING = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_DECODING_ERRORS = (
    IndexError,
    OSError,
    OverflowError,
    ValueError,
    SyntaxError,
    EOFError,
    RuntimeError,
    struct.error,
)
_one_large_photo = threading.Lock()

# Pillow refuses at twice its limit. Its warnings, on size and on odd tags, need no action.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings("ignore", module=r"PIL\.")


class Photo(NamedTuple):
    picture: Bytes
    exif: Image.Exif

    @property
    def drawn(self) -> bool:
        return self.exif.get(ExifTags.Base.Software) == DRAWN_MARK


def load_photo(path: Path) -> Photo:
    with _open_photo(path) as image:
        exif = _read_exif(image)
        image.draft(None, (JPEG_SIDE_PX, JPEG_SIDE_PX))
        with _one_large_photo if image.width * image.height > LARGE_PIXELS else nullcontext():
            small = _to_srgb(_reduced(image), image.info.get("icc_profile"))
        # HEIF and TIFF come out of their decoders upright, and then no longer carry the tag.
        turn = _UPRIGHTING.get(_read_exif(image).get(ExifTags.Base.Orientation, 1))
        return Photo(np.asarray(small if turn is None else small.transpose(turn)), exif)


@contextmanager
def _open_photo(path: Path) -> Iterator[Image.Image]:
    """Open without decoding. Whatever is wrong with the file, now or later, is an InputError."""
    kind = photo_format(path)
    if kind is None:
        raise InputError(f"{path} is no JPEG, PNG, WebP or HEIC photo.")
    if kind == "HEIF":
        _register_heif()
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over 1 GB, too large for a photo. Save it as JPEG.")
    try:
        if kind == "HEIF":
            _check_boxes(path)
        with Image.open(path, formats=[kind]) as image:
            if image.width * image.height > LARGE_PIXELS:
                _check_before_decoding(path, image, kind)
            yield image
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} has too many pixels. Photos may have up to 200 MP.") from error
    except _DECODING_ERRORS as error:
        raise InputError(f"{path} is cut off or damaged. Copy it from the camera again.") from error


def _check_before_decoding(path: Path, image: ImageFile, kind: str) -> None:
    """Find a bomb or a cut before memory is spent on the pixels."""
    file_bytes = path.stat().st_size
    if file_bytes < image.width * image.height / 1000 * BOMB_BYTES_PER_1000_PIXELS.get(kind, 0):
        raise InputError(
            f"{path} claims {image.width}x{image.height} pixels in {file_bytes:,} bytes, "
            "too few for a photo of that size."
        )
    if kind == "PNG":
        with Image.open(path) as copy:
            copy.verify()
    elif kind == "JPEG" and image.fp:
        with mmap.mmap(image.fp.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data.find(JPEG_END, image.fp.tell()) < 0:
                raise EOFError


def _check_boxes(path: Path) -> None:
    """A phone's HEIC is a grid of tiles, and libheif leaves the missing ones blank in silence."""
    with path.open("rb") as file:
        while len(header := file.read(16)) == 16:
            size, name, long_size = struct.unpack(">I4sQ", header)
            size = long_size if size == 1 else size
            if size < 8 or not name.isalnum():  # The last box, or a maker's trailer.
                return
            if file.seek(size - 16, io.SEEK_CUR) > path.stat().st_size:
                raise EOFError


def _read_exif(image: Image.Image) -> Image.Exif:
    """The tags, or none if they are damaged: the picture is still of use."""
    try:
        # PNG's own method would decode the whole picture to look for tags behind it.
        exif = Image.Image.getexif(image)
        dict(exif)  # A TIFF's tags are read on first use, which needs its file open.
        exif.get_ifd(ExifTags.IFD.Exif)
        exif.get_ifd(ExifTags.IFD.GPSInfo)
    except _DECODING_ERRORS:
        return Image.Exif()
    return exif


@cache
def _register_heif() -> None:
    import pillow_heif

    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def _reduced(image: Image.Image) -> Image.Image:
    """Reduce strip by strip, so that changing the mode never copies the full-sized picture."""
    image.load()
    factor = max(1, min(image.size) // PICTURE_SIDE_PX, max(image.size) // (8 * PICTURE_SIDE_PX))
    if factor == 1:
        return _opaque(image)
    strips = [
        _opaque(image.crop((0, top, image.width, min(top + 32 * factor, image.height)))).reduce(
            factor
        )
        for top in range(0, image.height, 32 * factor)
    ]
    small = Image.new(strips[0].mode, (strips[0].width, sum(strip.height for strip in strips)))
    for index, strip in enumerate(strips):
        small.paste(strip, (0, 32 * index))
    return small


def _opaque(image: Image.Image) -> Image.Image:
    """As 8-bit RGB or CMYK, on white where it is transparent."""
    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode in ("RGB", "CMYK") else image.convert("RGB")


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    transform = _srgb_transform(profile, image.mode) if profile else None
    return transform.apply(image) if transform else image.convert("RGB")


@lru_cache(maxsize=8)
def _srgb_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Phones save in Display P3, whose numbers would read as duller colours."""
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if ImageCms.getProfileDescription(source).startswith("sRGB"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None
