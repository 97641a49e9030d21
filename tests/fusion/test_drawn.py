from datetime import UTC, datetime

import numpy as np
import pytest

from orchard_fusion.capture import photo_capture
from orchard_fusion.drawn import SYMPTOMS, draw_leaf, save_drawn
from orchard_fusion.photo import load_photo
from tests.fusion.films import lesion_pct


@pytest.mark.parametrize("disease", SYMPTOMS)
def test_mask_marks_the_asked_share_where_the_leaf_changed(disease):
    sound, sound_mask = draw_leaf("healthy", 3, size_px=192)
    picture, mask = draw_leaf(disease, 3, severity_pct=7, size_px=192)
    assert lesion_pct(sound_mask) == 0
    assert lesion_pct(mask) == pytest.approx(7, abs=0.1)
    change = np.abs(picture.astype(int) - sound).sum(axis=2)
    assert change[mask == 2].mean() > 5 * change[mask == 1].mean()


def test_a_saved_leaf_is_marked_and_keeps_its_time_and_place(tmp_path):
    time, path = datetime(2024, 6, 1, 9, 30, tzinfo=UTC), tmp_path / "leaf.jpg"
    save_drawn(path, draw_leaf("scab", 1, size_px=64)[0], time, (42.4491, -72.6803))
    assert load_photo(path).drawn
    capture = photo_capture(load_photo(path).exif, None)
    assert capture.time == time
    assert capture.place == pytest.approx((42.4491, -72.6803))
