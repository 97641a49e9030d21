import cv2
import numpy as np
import pytest

from orchard_fusion.arrays import fit_mask, stretch
from orchard_fusion.drawn import draw_leaf
from orchard_fusion.examiner import Examiner
from orchard_fusion.quality import find_flaws

PICTURE, MASK = draw_leaf("healthy", 2)
SPOILED = {
    "blurred": cv2.GaussianBlur(PICTURE, (0, 0), 6),
    "dark": PICTURE // 6,
    "bright": cv2.multiply(PICTURE, (2.6,) * 3),
    "grey": np.dstack([PICTURE[..., 1]] * 3),
    "small": PICTURE[::16, ::16],
}


@pytest.mark.parametrize("size", [(80, 60), (256, 256), (1600, 1200)])
def test_a_sound_photo_of_any_size_has_no_flaw(size):
    assert (
        find_flaws(cv2.resize(PICTURE, size, interpolation=cv2.INTER_AREA), MASK, "leaf").names
        == ()
    )


@pytest.mark.parametrize("flaw", SPOILED)
def test_a_spoiled_photo_gets_advice_and_is_never_healthy(flaw):
    answer, _ = Examiner().examine(np.ascontiguousarray(SPOILED[flaw]), None)
    assert answer.retake == (flaw,)
    assert answer.status in ("unsure", "rejected")
    assert "retake" in answer.message


@pytest.mark.parametrize("streak", [np.ones((1, 31)), np.ones((31, 1)), np.eye(23)])
def test_shake_in_any_direction_is_blur(streak):
    assert find_flaws(cv2.filter2D(PICTURE, -1, streak / streak.sum()), MASK, "leaf").names == (
        "blurred",
    )


@pytest.mark.parametrize("angle_deg", [22, 68, 112, 158])
def test_grain_does_not_hide_a_slanting_shake(angle_deg):
    turn = cv2.getRotationMatrix2D((7, 7), angle_deg, 1)
    streak = cv2.warpAffine(np.pad(np.ones((1, 15)), ((7, 7), (0, 0))), turn, (15, 15))
    shaken = cv2.filter2D(stretch(PICTURE, 256), -1, streak / streak.sum())
    grain = np.random.default_rng(0).normal(0, 3, shaken.shape)
    grainy = (shaken + grain).clip(0, 255).astype(np.uint8)
    assert find_flaws(grainy, MASK, "leaf").names == ("blurred",)


def test_healthy_needs_better_light_than_a_disease_does():
    dim = cv2.convertScaleAbs(PICTURE, alpha=60 / np.quantile(PICTURE.max(2)[MASK > 0], 0.9))
    glaring = cv2.convertScaleAbs(PICTURE, alpha=250 / np.quantile(PICTURE[MASK > 0, 1], 0.72))
    for flaw, picture in ("dark", dim), ("bright", glaring):
        assert find_flaws(picture, MASK, "leaf").names == ()
        assert find_flaws(picture, MASK, "leaf", looks_healthy=True).names == (flaw,)


def test_a_sharp_background_does_not_excuse_a_blurred_leaf():
    near = cv2.dilate(MASK, np.ones((51, 51), np.uint8))[..., None] > 0
    gravel = np.random.default_rng(0).integers(0, 255, PICTURE.shape, np.uint8)
    assert find_flaws(np.where(near, SPOILED["blurred"], gravel), MASK, "leaf").names == (
        "blurred",
    )


def test_a_distant_leaf_is_too_far():
    picture, mask = PICTURE[::-1].copy(), np.zeros_like(MASK)
    small = cv2.resize(PICTURE, (100, 100), interpolation=cv2.INTER_AREA)
    picture[:100, :100], mask[:100, :100] = small, fit_mask(MASK, small)
    assert find_flaws(picture, mask, "leaf").names == ("far",)
