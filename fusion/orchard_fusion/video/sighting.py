"""One examined frame, and whether two frames show the same leaf or fruit."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from orchard_fusion.arrays import Bytes, Floats, fit_mask
from orchard_fusion.quality import sharpness
from orchard_fusion.results import Diagnosis

TRACKED_SIDE_PX = 160
MIN_TRACKED_SHARE = 0.3
MIN_MATCHES = 14
MIN_FRUIT_OVERLAP = 0.6
MAX_COLOUR_CHANGE = 0.55  # Bhattacharyya distance.


@dataclass(frozen=True, eq=False)
class Sighting:
    time_s: float
    picture: Bytes
    answer: Diagnosis
    attention: Floats | None

    @cached_property
    def grey(self) -> Bytes:
        grey = cv2.cvtColor(self.picture, cv2.COLOR_RGB2GRAY)
        scale = TRACKED_SIDE_PX / max(min(grey.shape), max(grey.shape) / 3)
        size = [max(16, round(side * scale)) for side in grey.shape[::-1]]
        return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)

    @cached_property
    def tissue(self) -> Bytes:
        """1 on the leaf or fruit, at the size of `grey`."""
        return _tissue(self.answer.mask, self.grey)

    @cached_property
    def centre_px(self) -> Floats:
        moments = cv2.moments(self.tissue)
        return np.array([moments["m10"], moments["m01"]]) / moments["m00"]

    @cached_property
    def width_px(self) -> float:
        return float(np.clip(np.sqrt(self.tissue.sum()), 0.4 * TRACKED_SIDE_PX, TRACKED_SIDE_PX))

    @cached_property
    def sharpness(self) -> float:
        return sharpness(self.grey, self.tissue)

    @cached_property
    def colours(self) -> Floats:
        small = cv2.resize(self.picture, self.grey.shape[::-1], interpolation=cv2.INTER_NEAREST)
        hues = cv2.cvtColor(small, cv2.COLOR_RGB2LAB)
        counts = cv2.calcHist([hues], [1, 2], self.tissue, [24, 24], [0, 256, 0, 256])
        return cv2.GaussianBlur(counts, (3, 3), 0)


def movement_px(before: Sighting, after: Sighting) -> Floats | None:
    """How far the subject moved between two close frames; None if it is not there any more."""
    if before.grey.shape != after.grey.shape:
        return None
    if before.answer.organ == after.answer.organ == "fruit":
        # A turning fruit's skin moves while the fruit stays, so go by its outline.
        overlap = (before.tissue & after.tissue).sum() / (before.tissue | after.tissue).sum()
        change = cv2.compareHist(before.colours, after.colours, cv2.HISTCMP_BHATTACHARYYA)
        if overlap > MIN_FRUIT_OVERLAP and change < MAX_COLOUR_CHANGE:
            return after.centre_px - before.centre_px
    return _flow_px(before, after)


def _flow_px(before: Sighting, after: Sighting) -> Floats | None:
    """The median shift of the corners that can be followed there and back."""
    near = cv2.dilate(before.tissue, np.ones((9, 9), np.uint8))
    corners = cv2.goodFeaturesToTrack(before.grey, 60, 0.01, 6, mask=near)
    if corners is None:
        return None
    # Phones change their exposure as they go.
    levelled = cv2.convertScaleAbs(after.grey, alpha=before.grey.mean() / (after.grey.mean() + 0.1))
    there, found, _ = cv2.calcOpticalFlowPyrLK(before.grey, levelled, corners, corners.copy())
    back, returned, _ = cv2.calcOpticalFlowPyrLK(levelled, before.grey, there, there.copy())
    astray_px = np.linalg.norm((back - corners).reshape(-1, 2), axis=1)
    followed = np.logical_and(found, returned).ravel() & (astray_px < 1)
    if followed.mean() < MIN_TRACKED_SHARE:
        return None
    return np.median((there - corners).reshape(-1, 2)[followed], axis=0)


class Landmarks:
    """Marks on a leaf or fruit by which it is known again, from another angle or distance."""

    def __init__(self, picture: Bytes, mask: Bytes | None) -> None:
        grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
        inner = cv2.erode(_tissue(mask, grey), np.ones((5, 5), np.uint8))
        left, top, width, height = cv2.boundingRect(_tissue(mask, grey))
        box = np.s_[top : top + height, left : left + width]
        finder = cv2.SIFT.create(400, contrastThreshold=0.01)
        marks, self._looks = finder.detectAndCompute(grey[box], inner[box])
        self._places = np.array([mark.pt for mark in marks], np.float32)

    def same_as(self, other: "Landmarks") -> bool:
        if min(len(self._places), len(other._places)) < MIN_MATCHES:
            return False
        pairs = cv2.BFMatcher().knnMatch(self._looks, other._looks, k=2)
        matches = {a.trainIdx: a.queryIdx for a, b in pairs if a.distance < 0.8 * b.distance}
        if len(matches) < MIN_MATCHES:
            return False
        ours, theirs = self._places[list(matches.values())], other._places[list(matches)]
        _, agreeing = cv2.estimateAffine2D(ours, theirs, ransacReprojThreshold=5)
        return agreeing is not None and int(agreeing.sum()) >= MIN_MATCHES


def _tissue(mask: Bytes | None, grey: Bytes) -> Bytes:
    """The whole frame where the model outlined nothing."""
    tissue = np.zeros_like(grey) if mask is None else (fit_mask(mask, grey) > 0).astype(np.uint8)
    return tissue if tissue.any() else np.ones_like(grey)
