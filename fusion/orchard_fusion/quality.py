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
MIN_SHARPNESS = {"leaf": 1.8, "fruit": 1.5}  # A fruit's skin is smooth.
MIN_CHROMA = 2
# Down to these, small lesions are lost but a disease that does show is still named rightly.
GRAVE_BRIGHTNESS = 32
GRAVE_SHARPNESS = 1.4

BLUR_SIGMAS_PX = (1.3, 2.5)  # At a finer scale, the grain of a shaken photo passes for detail.
_ANGLES = np.linspace(0, np.pi, 8, endpoint=False, dtype=np.float32)
# (directions, 3): takes the second derivatives xx, yy and xy to the one along each direction.
_STEERING = np.column_stack([np.cos(_ANGLES) ** 2, np.sin(_ANGLES) ** 2, np.sin(2 * _ANGLES)])


class Limits(NamedTuple):
    min_brightness: int  # Of 255, reached by the brightest tenth of the tissue.
    max_clipped_share: float
    min_tissue_share: dict[str, float]


USUAL_LIMITS = Limits(56, 0.35, {"leaf": 0.05, "fruit": 0.04})
# A faint lesion is lost long before a plain one, so "healthy" needs a better picture.
HEALTHY_LIMITS = Limits(64, 0.25, {"leaf": 0.06, "fruit": 0.04})


class Flaws(NamedTuple):
    names: tuple[str, ...]  # Keys of ADVICE.
    grave: bool  # The model's choice of disease can't be trusted.


def find_flaws(
    picture: Bytes, mask: Bytes | None, organ: str | None, *, looks_healthy: bool = False
) -> Flaws:
    """Only the leaf or fruit is looked at: a blurred background does no harm."""
    if min(picture.shape[:2]) < MIN_SIDE_PX:
        return Flaws(("small",), grave=True)
    organ = organ or "fruit"  # Its limits are the more lenient.
    limits = HEALTHY_LIMITS if looks_healthy else USUAL_LIMITS
    picture, tissue = _at_common_scale(picture, mask)
    share = tissue[::2, ::2].mean()
    if share < 0.004:  # Too little to measure.
        tissue = np.ones_like(tissue)
    red, green, blue = picture[::2, ::2][tissue[::2, ::2] > 0].T
    brightest = np.maximum(np.maximum(red, green), blue)
    if (brightness := _quantile(brightest, 0.9)) < limits.min_brightness:
        return Flaws(("dark",), grave=brightness < GRAVE_BRIGHTNESS)
    if share and (green >= 250).mean() > limits.max_clipped_share:
        return Flaws(("bright",), grave=True)
    sharp = sharpness(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), tissue)
    found = {
        "blurred": sharp < MIN_SHARPNESS[organ],
        # Heavy blur shrinks the outline, which then says nothing of distance.
        "far": 0 < share < limits.min_tissue_share[organ] and sharp >= GRAVE_SHARPNESS,
        "grey": (brightest - np.minimum(np.minimum(red, green), blue)).mean() < MIN_CHROMA,
    }
    names = tuple(flaw for flaw, present in found.items() if present)
    return Flaws(names, grave=bool(sharp < GRAVE_SHARPNESS or found["far"] or found["grey"]))


def sharpness(grey: Bytes, tissue: Bytes) -> float:
    """How much the strongest edges lose when blurred further, in the worst of eight directions.

    An edge that is blurred already loses little, so 1 is the least. Contrast cancels out.
    """
    grey = grey.astype(np.float32)
    near = cv2.dilate(tissue, np.ones((9, 9), np.uint8))[::2, ::2] > 0
    fine, coarse = (_bends(cv2.GaussianBlur(grey, (0, 0), sigma), near) for sigma in BLUR_SIGMAS_PX)
    return float((fine / (coarse + 0.08)).min())


def _bends(grey: Floats, near: Bytes) -> Floats:
    """The strong second derivatives along each direction."""
    derivatives = [
        cv2.Sobel(grey, cv2.CV_32F, dx, dy)[::2, ::2][near] for dx, dy in ((2, 0), (0, 2), (1, 1))
    ]
    return np.array([_quantile(bend, 0.98) for bend in np.abs(_STEERING @ derivatives)])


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
