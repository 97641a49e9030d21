"""Tells whether a picture is good enough to judge, and how to take it again if not."""

from typing import NamedTuple

import cv2
import numpy as np

from orchard_fusion.arrays import Bytes, Floats, fit_mask

ADVICE = {
    "dark": "The picture is too dark: retake it in daylight, with the sun behind you.",
    "bright": "The picture is washed out: retake it in shade, or lower the exposure.",
    "blurred": "The picture is blurred: hold still, tap the leaf or fruit to focus, and retake it.",
    "far": "The leaf or fruit is too far away: retake it closer, so that it fills the frame.",
    "small": "The picture has too few pixels: send the original, or retake it.",
    "grey": "The picture has no colour, which tells diseases apart: retake it in colour.",
}
NOTHING_FOUND = "If there is one, retake it closer, so that it fills the frame."

# Each limit lies at the edge of the range of the sound training photos.
SIDE_PX = 256
MIN_SIDE_PX = 48
MIN_BRIGHTNESS = 56  # Of 255, reached by the brightest tenth of the tissue.
MAX_CLIPPED_SHARE = 0.35
MIN_SHARPNESS = {"leaf": 2.5, "fruit": 1.9}  # A fruit's skin is smooth.
MIN_TISSUE_SHARE = {"leaf": 0.06, "fruit": 0.04}
MIN_CHROMA = 2
# Down to these, small lesions are lost but a disease that does show is still named rightly.
GRAVE_BRIGHTNESS = 32
GRAVE_SHARPNESS = 1.65


class Flaws(NamedTuple):
    names: tuple[str, ...]  # Keys of ADVICE.
    grave: bool  # The model's choice of disease can't be trusted.


def find_flaws(picture: Bytes, mask: Bytes | None, organ: str | None) -> Flaws:
    """Only the leaf or fruit is looked at: a blurred background does no harm."""
    if min(picture.shape[:2]) < MIN_SIDE_PX:
        return Flaws(("small",), grave=True)
    organ = organ or "fruit"  # Its limits are the more lenient.
    picture, tissue = _at_common_scale(picture, mask)
    share = tissue[::2, ::2].mean()
    if share < 0.004:  # Too little to measure.
        tissue = np.ones_like(tissue)
    red, green, blue = picture[::2, ::2][tissue[::2, ::2] > 0].T
    brightest = np.maximum(np.maximum(red, green), blue)
    if (brightness := _quantile(brightest, 0.9)) < MIN_BRIGHTNESS:
        return Flaws(("dark",), grave=brightness < GRAVE_BRIGHTNESS)
    if share and (green >= 250).mean() > MAX_CLIPPED_SHARE:
        return Flaws(("bright",), grave=True)
    sharp = sharpness(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), tissue)
    found = {
        "blurred": sharp < MIN_SHARPNESS[organ],
        # Heavy blur shrinks the outline, which then says nothing of distance.
        "far": 0 < share < MIN_TISSUE_SHARE[organ] and sharp >= GRAVE_SHARPNESS,
        "grey": (brightest - np.minimum(np.minimum(red, green), blue)).mean() < MIN_CHROMA,
    }
    names = tuple(flaw for flaw, present in found.items() if present)
    return Flaws(names, grave=bool(sharp < GRAVE_SHARPNESS or found["far"] or found["grey"]))


def sharpness(grey: Bytes, tissue: Bytes) -> float:
    """How much the strongest edges lose when blurred further, in the worst of four directions.

    An edge that is blurred already loses little, so 1 is the least. Contrast cancels out.
    """
    grey = grey.astype(np.float32)
    near = cv2.dilate(tissue, np.ones((9, 9), np.uint8))[::2, ::2] > 0
    fine, coarse = (_bends(cv2.GaussianBlur(grey, (0, 0), sigma), near) for sigma in (0.8, 2.5))
    return float((fine / (coarse + 0.08)).min())


def _bends(grey: Floats, near: Bytes) -> Floats:
    """The strong second derivatives: across, down, and along both diagonals."""
    xx, yy, xy = (
        cv2.Sobel(grey, cv2.CV_32F, dx, dy)[::2, ::2][near] for dx, dy in ((2, 0), (0, 2), (1, 1))
    )
    mean = (xx + yy) / 2
    return np.array([_quantile(np.abs(bend), 0.98) for bend in (xx, yy, mean + xy, mean - xy)])


def _quantile(values: Floats, share: float) -> float:
    rank = int(share * (len(values) - 1))
    return float(np.partition(values, rank)[rank])


def _at_common_scale(picture: Bytes, mask: Bytes | None) -> tuple[Bytes, Bytes]:
    """As the model sees it, but never enlarged: a small photo is not a blurred one."""
    size = min(picture.shape[1], SIDE_PX), min(picture.shape[0], SIDE_PX)
    picture = cv2.resize(picture, size, interpolation=cv2.INTER_AREA)
    if mask is None:
        return picture, np.zeros(picture.shape[:2], np.uint8)
    return picture, (fit_mask(mask, picture) > 0).astype(np.uint8)
