"""The geometry of a turned fruit, given true masks."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image

from orchard_fusion.overlay import surface_jpeg
from orchard_fusion.video.sphere import angle_deg, make_view, match_views, to_rotation
from orchard_fusion.video.surface import fill_by_diffusion, refill, unwrap
from orchard_fusion.video.turn import Turn
from tests.fusion.films import DISTANCE, Fruit, lesion_pct, survey_with_true_masks

FRUIT = Fruit(0)


@pytest.fixture(scope="module")
def frames():
    """One and a half turns, 36 frames to a turn."""
    return list(FRUIT.turn(1.5, 55, side_px=160))


@pytest.fixture(scope="module")
def one_turn(frames):
    return survey_with_true_masks(frames[:37])


@pytest.mark.parametrize("turn_deg", [(0, 14, 0), (-20, 0, 0), (0, 0, 8), (8, -22, 3)])
def test_rotation_is_found_about_any_axis_despite_shake_and_light(turn_deg):
    rotation, light = to_rotation(np.radians(turn_deg)), np.array([0.3, -0.3, -0.9])
    first = make_view(*FRUIT.render(np.eye(3), (80, 80), 58, light, 1.0, 160))
    second = make_view(*FRUIT.render(rotation, (86, 75), 63, light, 0.8, 160))
    match = match_views(first, second, np.eye(3), search=True)
    near = 1 + 1 / DISTANCE  # Perspective overstates a turn, until the whole turn is settled.
    assert angle_deg(match.rotation @ to_rotation(-np.radians(turn_deg) * (near, near, 1))) < 2


def test_the_surface_figure_is_true_where_single_frames_are_not(frames, one_turn):
    error = abs(one_turn.severity_pct - FRUIT.lesion_pct)
    assert error < 2
    assert error < np.mean([abs(lesion_pct(mask) - FRUIT.lesion_pct) for _, mask in frames]) / 2
    assert one_turn.surface.closed
    assert one_turn.surface.seen_pct > 90


def test_one_and_a_half_turns_count_each_lesion_once(frames, one_turn):
    found = survey_with_true_masks(frames)
    assert len(found.findings) == 1
    assert found.severity_pct == pytest.approx(one_turn.severity_pct, abs=0.5)


def test_turning_to_and_fro_sees_only_a_part_and_says_so(frames):
    found = survey_with_true_masks(frames[:9] + frames[7::-1] + frames[1:9])
    assert not found.surface.closed
    assert 50 < found.surface.seen_pct < 75
    assert "of the fruit was seen" in found.message


def test_a_fruit_rotten_on_one_side_is_diseased():
    fruit = Fruit(4, lesions=1)
    found = survey_with_true_masks(fruit.turn(1, 36, side_px=128))
    assert found.status == "diseased"
    assert found.severity_pct == pytest.approx(fruit.lesion_pct, abs=1)


def test_frames_that_cannot_be_stitched_still_get_an_answer(frames):
    found = survey_with_true_masks([frames[index * 13 % 36] for index in range(12)])
    assert (found.status, found.surface) == ("diseased", None)
    assert "could not be stitched" in found.message


def test_generated_pixels_are_marked_and_never_count(frames):
    turn = Turn(make_view(*frames[0]))
    for frame in frames[1:12]:
        turn.follow(make_view(*frame), 0.1)
    turn.finish()
    plain = unwrap(turn, [view.mask for view in turn.views])
    drawn = refill(plain, fill_by_diffusion)
    np.testing.assert_array_equal(drawn.mask, plain.mask)
    np.testing.assert_array_equal(drawn.mask == 0, drawn.generated)
    differs = (drawn.picture != plain.picture).any(axis=2)
    assert differs[drawn.generated].mean() > 0.9
    assert not differs[~drawn.generated].any()
    shown = np.asarray(Image.open(io.BytesIO(surface_jpeg(plain))).convert("L"))
    stripes = np.abs(cv2.Laplacian(shown, cv2.CV_32F))
    stripes = cv2.resize(stripes, plain.mask.shape[::-1], interpolation=cv2.INTER_AREA)
    assert stripes[plain.generated].mean() > 5 * stripes[~plain.generated].mean()
