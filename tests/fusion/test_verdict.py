import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchard_fusion.verdict import judge
from orchard_models.runtime import Prediction
from orchard_models.spec import ModelSpec

ORGANS = {"scab": ("leaf", "fruit"), "rust": ("leaf",), "fruit_rot": ("fruit",)}
SPEC = ModelSpec("fusion", tuple(ORGANS), ORGANS)
LEAF = (1, 0, 0, 0)


def prediction(healthy, diseases, lesion_columns=(), organ=LEAF):
    """A 20 x 20 leaf; scab's map is high on its left, and rust's on its right."""
    tissue = np.zeros((3, 32, 32), np.float32)
    tissue[0] = 5
    tissue[1, 6:26, 6:26] = 9
    tissue[2, 6:26, list(lesion_columns)] = 14
    maps = np.zeros((3, 4, 4), np.float32)
    maps[0, :, :2] = maps[1, :, 2:] = 5
    return Prediction(np.float32(organ), np.float32(healthy), np.float32(diseases), tissue, maps)


def test_each_of_several_diseases_gets_its_own_area():
    verdict = judge(prediction(0, [0.8, 0.9, 0], [7, 22, 23]), SPEC)
    assert [(f.name, f.area_pct) for f in verdict.diseases] == [("rust", 10), ("scab", 5)]
    assert (verdict.mask[10, 22], verdict.mask[10, 7], verdict.severity_pct) == (2, 3, 15)


@pytest.mark.parametrize(
    ("outputs", "status"),
    [
        (prediction(0.95, [0.01, 0, 0]), "healthy"),
        (prediction(0.1, [0.1, 0.1, 0]), "unsure"),  # No disease is no evidence of health.
        (prediction(0.95, [0.01, 0, 0], [7, 8, 9]), "unsure"),  # The mask disagrees.
        (prediction(0, [0.1, 0, 0.99], [7]), "unsure"),  # A leaf can't have fruit rot.
        (prediction(0, [0.99, 0, 0], [7], organ=(0, 0, 1, 0)), "unsure"),
        (prediction(0, [0.99, 0, 0], [7], organ=(0, 0, 0, 1)), "rejected"),
    ],
)
def test_status(outputs, status):
    assert judge(outputs, SPEC).status == status


probability = st.floats(0, 1, width=32)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(probability, st.tuples(*[probability] * 3), st.floats(-12, 6), st.integers(0, 2**16))
def test_status_diseases_mask_and_severity_never_disagree(healthy, diseases, lesion_bias, seed):
    random = np.random.default_rng(seed)
    tissue = random.normal(0, 2, (3, 32, 32)).astype(np.float32)
    tissue[2] += lesion_bias
    organ = random.dirichlet((3, 1, 0.3, 0.3)).astype(np.float32)
    maps = random.normal(random.normal(0, 9, (3, 1, 1)), 1, (3, 4, 4)).astype(np.float32)
    found = judge(Prediction(organ, np.float32(healthy), np.float32(diseases), tissue, maps), SPEC)
    if found.status == "rejected":
        assert (found.diseases, found.severity_pct, found.mask.any()) == ([], None, False)
        return
    assert found.severity_pct == pytest.approx(
        100 * (found.mask > 1).sum() / (found.mask > 0).sum()
    )
    assert found.severity_pct == pytest.approx(sum(f.area_pct for f in found.diseases))
    assert found.mask.max() <= 1 + len(found.diseases)
    assert all(found.organ in ORGANS[f.name] for f in found.diseases)
    assert found.diseases == sorted(found.diseases, key=lambda f: -f.probability)
    assert (found.status == "healthy") == (not found.diseases)
    if found.status == "diseased":
        assert all(f.area_pct > 0 for f in found.diseases)
