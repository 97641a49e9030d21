"""Draws what was found on a photo, or on a fruit's surface map."""

import io

import cv2
import numpy as np
from PIL import Image

from orchard_fusion.arrays import Bytes, fit_mask
from orchard_fusion.results import Diagnosis, Surface
from orchard_models.spec import LESION

# In the order of a diagnosis's diseases. Leaves, fruit and lesions have none of these colours.
LESION_COLOURS = ((255, 0, 200), (0, 200, 255), (130, 70, 255), (0, 70, 255))
OUTLINE_COLOUR = (255, 255, 255)
TINT = 0.22  # Light, so that the lesion itself can still be judged.
SHORT_SIDE_PX = 512
LONG_SIDE_PX = 1280


def overlay(picture: Bytes, mask: Bytes | None) -> Bytes:
    """The picture with the measured tissue outlined, and each disease's lesions in a colour."""
    shown = _resized(picture)
    if mask is not None:
        mask = fit_mask(mask, shown)
        _outline(shown, mask > 0, OUTLINE_COLOUR, 1)
        _mark_lesions(shown, mask)
    return shown


def overlay_jpeg(diagnosis: Diagnosis) -> bytes:
    if diagnosis.picture is None:
        raise ValueError(f"{diagnosis.file} was not read, so there is nothing to show.")
    return encode_jpeg(overlay(diagnosis.picture, diagnosis.mask))


def surface_jpeg(surface: Surface) -> bytes:
    """The map with its lesions outlined and its generated pixels hatched."""
    shown = _resized(surface.picture)
    rows, columns = np.indices(shown.shape[:2])
    generated = fit_mask(surface.generated.astype(np.uint8), shown) > 0
    hatched = generated & ((rows + columns) % 8 < 2)
    shown[hatched] = shown[hatched] // 2 + 127
    _mark_lesions(shown, fit_mask(surface.mask, shown))
    return encode_jpeg(shown)


def encode_jpeg(picture: Bytes) -> bytes:
    encoded = io.BytesIO()
    Image.fromarray(picture).save(encoded, "JPEG", quality=88)
    return encoded.getvalue()


def _resized(picture: Bytes) -> Bytes:
    height, width = picture.shape[:2]
    scale = min(max(1, SHORT_SIDE_PX / min(height, width)), LONG_SIDE_PX / max(height, width))
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return np.array(Image.fromarray(picture).resize(size, Image.Resampling.BICUBIC))


def _mark_lesions(shown: Bytes, mask: Bytes) -> None:
    for value in range(LESION, int(mask.max()) + 1):
        colour = LESION_COLOURS[(value - LESION) % len(LESION_COLOURS)]
        lesion = mask == value
        shown[lesion] = (1 - TINT) * shown[lesion] + np.multiply(TINT, colour)
        _outline(shown, lesion, colour, 2)


def _outline(shown: Bytes, area: Bytes, colour: tuple[int, int, int], width_px: int) -> None:
    contours, _ = cv2.findContours(area.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    smoothed = [cv2.approxPolyDP(contour, 1.0, closed=True) for contour in contours]
    cv2.polylines(shown, smoothed, True, colour, width_px, cv2.LINE_AA)
