"""Phones film in HDR by default. Read as it is, that gives duller colours than a photo's."""

import cv2
import numpy as np

from orchard_fusion.arrays import Bytes

HLG_TRANSFER = 18  # Its number in a stream's colour tags.
DIFFUSE_WHITE = 0.265  # The scene light of a 75 % signal.
WHITE_STEPS = 4095
_BT2020_TO_SRGB = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
)
_SIGNAL = np.arange(256) / 255
_LIGHT = np.where(  # The inverse of the hybrid log-gamma curve.
    _SIGNAL <= 0.5, _SIGNAL**2 / 3, (np.exp((_SIGNAL - 0.559911) / 0.178833) + 0.284669) / 12
)
_TO_STEPS = (_LIGHT / DIFFUSE_WHITE * WHITE_STEPS).round().astype(np.uint16)
_TO_SRGB = (255 * np.linspace(0, 1, WHITE_STEPS + 1) ** (1 / 2.2)).round().astype(np.uint8)


def hlg_to_srgb(picture: Bytes) -> Bytes:
    """Highlights brighter than white paper are clipped."""
    light: Bytes = cv2.transform(_TO_STEPS[picture], _BT2020_TO_SRGB)
    return _TO_SRGB.take(light, mode="clip")
