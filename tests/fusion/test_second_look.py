import numpy as np
import pytest

from orchard_fusion.second_look import look_again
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
