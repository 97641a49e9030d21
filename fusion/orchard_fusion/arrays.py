"""Names for the arrays that pictures and masks travel in, and how they change size."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

# OpenCV's own annotations do not say which element type a function returns.
Bytes = NDArray[Any]  # uint8: (H, W, 3) RGB pictures and (H, W) masks.
Floats = NDArray[Any]


def stretch(picture: Bytes, side_px: int) -> Bytes:
    """The whole picture as a square, antialiased, as models take it."""
    if picture.shape[:2] == (side_px, side_px):
        return picture
    return np.asarray(Image.fromarray(picture).resize((side_px, side_px), Image.Resampling.BICUBIC))


def fit_mask(mask: Bytes, picture: Bytes) -> Bytes:
    """The mask at the picture's size."""
    return cv2.resize(mask, picture.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
