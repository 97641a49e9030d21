import numpy as np
import pytest

from orchard_fusion.second_look import look_again, outline_again
from orchard_models.runtime import Prediction


class CornerReader:
    """Its probability of disease is the photo's first pixel."""

    def predict(self, image, _window):
        disease = np.float32([image[0, 0, 0] / 100])
        return Prediction(np.float32([1, 0, 0, 0]), 1 - disease[0], disease, tissue=image)


@pytest.mark.parametrize(("first_pct", "final"), [(60, 0.75), (99, 0.99), (2, 0.02)])
def test_only_an_unclear_photo_is_judged_from_other_sides(first_pct, final):
    image = np.full((4, 4, 3), 90, np.uint8)
    image[0, 0] = first_pct
    model = CornerReader()
    found = look_again(model, image, None, model.predict(image, None))
    assert found.diseases[0] == pytest.approx(final)
    assert found.tissue is image


class CornerBlind:
    """Its logits are the photo's channels, but for the first pixel."""

    def predict(self, image):
        tissue = image.transpose(2, 0, 1).astype(np.float32)
        tissue[:, 0, 0] = 0
        return Prediction(tissue=tissue)


def test_the_masks_of_four_views_are_turned_back_and_averaged():
    image = np.arange(1, 49, dtype=np.uint8).reshape(4, 4, 3)
    model = CornerBlind()
    expected = image.transpose(2, 0, 1).astype(float)
    expected[:, [0, -1], [0, -1]] /= 2  # Each of these corners comes first in two views.
    assert outline_again(model, image, model.predict(image)).tissue == pytest.approx(expected)
